"""The pool of worker processes. They start on first need and stay warm."""

import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import msgspec

from ..tracing.errors import SteplensError
from ..tracing.records import new_id
from ..tracing.store.database import Database
from .jobs import Job, change_job, get_job, jobs_in

MOST_IDLE = 4
_GRACE_SECONDS = 5.0  # After a Stop, before a worker that does not react is killed.
_KEPT_JOBS = 200

_idle: list[subprocess.Popen[bytes]] = []
_lock = threading.Lock()


def _start() -> subprocess.Popen[bytes]:
    # -P keeps the current folder off the path, so that a user's `json.py` or `tracing.py` cannot replace ours.
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "steplens.agent_core.worker"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    )


def warm_up() -> None:
    """Starts a worker ahead of a click that is likely to come."""
    with _lock:
        _idle[:] = [worker for worker in _idle if worker.poll() is None]
        if not _idle:
            _idle.append(_start())


def submit(database: Database, task: Callable[..., Any] | str, request: Any, typed_key: str | None = None) -> str:
    """Runs `task(request, JobContext)` in a worker, and returns the job's id at once.

    The task is a module's function, or its "module:name", which spares this process the import. Its first parameter's
    annotation says how to decode the request. The request and the key go by pipe, and are never stored.
    """
    job = Job(new_id())
    jobs_in(database).put(job.id, job)
    reference = task if isinstance(task, str) else f"{task.__module__}:{task.__name__}"
    order = {"db": database.location, "job": job.id, "task": reference, "request": request, "key": typed_key}
    warm_up()
    with _lock:
        worker = _idle.pop() if _idle else _start()
    threading.Thread(
        target=_supervise, args=(database, job.id, worker, msgspec.json.encode(order)), daemon=True
    ).start()
    return job.id


def call_in_worker(database: Database, task: str, request: Any) -> Any:
    """Waits for the result."""
    job_id = submit(database, task, request)
    while (job := get_job(database, job_id)) and not job.has_ended:
        time.sleep(0.05)
    if job is None or job.error:
        raise SteplensError(job.error if job else "The job was lost. Try again.")
    return job.result


def _supervise(database: Database, job_id: str, worker: subprocess.Popen[bytes], order: bytes) -> None:
    assert worker.stdin is not None and worker.stdout is not None
    finished = threading.Event()
    threading.Thread(target=_enforce_stop, args=(database, job_id, worker, finished), daemon=True).start()
    with suppress(OSError):
        worker.stdin.write(order + b"\n")
        worker.stdin.flush()
    is_ready = worker.stdout.readline() == b"ready\n"
    finished.set()
    with _lock:
        is_kept = is_ready and len(_idle) < MOST_IDLE
        if is_kept:
            _idle.append(worker)
    with suppress(SteplensError):
        if not is_kept:
            worker.communicate()
            change_job(
                database, job_id, state="failed", error=f"The worker process ended with code {worker.returncode}."
            )
        _forget_old_jobs(database)


def _enforce_stop(database: Database, job_id: str, worker: subprocess.Popen[bytes], finished: threading.Event) -> None:
    """Code that holds the GIL keeps the worker's own threads from running."""
    while not finished.wait(1):
        with suppress(SteplensError):
            job = jobs_in(database).get(job_id)
            if job and job.stop and not finished.wait(_GRACE_SECONDS):
                change_job(database, job_id, state="failed", error="Stopped.")
                return worker.kill()


def _forget_old_jobs(database: Database) -> None:
    for job in list(jobs_in(database).all().values())[:-_KEPT_JOBS]:
        if job.has_ended:
            jobs_in(database).delete(job.id)
