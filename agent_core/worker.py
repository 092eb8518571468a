"""A worker process: takes one job a line on standard input, and says when it is ready for the next."""

import atexit
import os
import threading
import traceback
from contextlib import suppress
from functools import cache
from importlib import import_module
from typing import Any, get_type_hints

import msgspec

from ..tracing.capture.recorder import flush
from ..tracing.errors import SteplensError
from ..tracing.records import Json
from ..tracing.store.database import Database, open_database
from ..tracing.store.liveness import Heartbeat
from .jobs import JobContext, change_job, jobs_in
from .threads import has_left_work_behind

_POLL_SECONDS = 0.15
_SLOW_IMPORTS = (
    "steplens.agent_core.tasks",
    "langchain.agents",
    "langchain_ollama",
    "langchain_openai",
    "openai.resources.chat",
    "steplens.agent_core.react",
)


def main() -> None:
    # The pipes are ours alone: users' code may print, or ask for input.
    orders, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    for module in _SLOW_IMPORTS:
        import_module(module)
    for line in orders:
        _work(msgspec.json.decode(line))
        if has_left_work_behind():
            os._exit(0)
        replies.write(b"ready\n")


@cache
def _heartbeat(database: Database) -> Heartbeat:
    heartbeat = Heartbeat(database)
    atexit.register(heartbeat.stop)
    return heartbeat


def _work(order: Json) -> None:
    context = JobContext(open_database(order["db"]), order["job"], order["key"])
    heartbeat, finished = _heartbeat(context.database), threading.Event()
    heartbeat.start()
    change_job(context.database, context.job_id, state="running", owner=heartbeat.id)
    threading.Thread(target=_watch, args=(context, heartbeat, finished), daemon=True).start()
    outcome: Json
    try:
        outcome = {"state": "done", "result": msgspec.to_builtins(_call(order["task"], order["request"], context))}
    except SteplensError as error:
        outcome = {"state": "failed", "error": str(error)}
    except Exception as error:
        traceback.print_exc()
        outcome = {"state": "failed", "error": f"{type(error).__name__}: {error}"}
    finally:
        finished.set()
    flush()
    change_job(context.database, context.job_id, **outcome)


def _call(reference: str, request: Any, context: JobContext) -> Any:
    module, _, name = reference.partition(":")
    task = getattr(import_module(module), name)
    return task(msgspec.convert(request, next(iter(get_type_hints(task).values()))), context)


def _watch(context: JobContext, heartbeat: Heartbeat, finished: threading.Event) -> None:
    while not finished.wait(_POLL_SECONDS):
        heartbeat.renew()
        with suppress(SteplensError):
            job = jobs_in(context.database).get(context.job_id)
            if job is None or job.stop:
                return context.stop.set()


if __name__ == "__main__":
    with suppress(KeyboardInterrupt, BrokenPipeError):  # The dashboard has gone.
        main()
