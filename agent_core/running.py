"""Runs an agent once, recorded and within its limits."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from langchain_core.runnables import RunnableConfig
from msgspec.structs import replace

from ..tracing.capture.context import Block, record_block
from ..tracing.capture.handler import TraceHandler
from ..tracing.capture.recorder import flush
from ..tracing.errors import SteplensError
from ..tracing.records import Json, Run
from ..tracing.store.database import Database
from ..tracing.store.queries import get_run
from . import user_code
from .agents import Agent, Turns, build_agent
from .limits import RunLimits
from .presets import DEFAULT_PRESET
from .setup import Setup
from .threads import Background
from .tools.weather import offline

_POLL_SECONDS = 0.05


@dataclass
class RunContext:
    """Where a run is recorded, and how its caller follows and stops it."""

    database: Database
    project: str | None = None
    conversation: str | None = None
    tags: tuple[str, ...] = ()
    labels: Json = field(default_factory=dict)
    typed_key: str | None = None
    dry_run: bool = False  # Our own tools then have no side effects.
    first_reply_only: bool = False  # Stops as soon as the model has chosen, before any tool runs.
    stop: threading.Event = field(default_factory=threading.Event)
    on_start: Callable[[str], None] | None = None  # Told the run's id.


def run_agent(
    setup: Setup, task: str, context: RunContext, history: Turns | None = None, agent: Agent | None = None
) -> str:
    """Returns the run's id. Raises only for a setup that cannot run: whatever the agent does is in the run.

    Many runs of one setup can share an `agent` that was built from it.
    """
    if not task.strip():
        raise SteplensError("The task is empty: say what the agent should do.")
    if not (setup.tools or setup.agent):
        setup = replace(setup, preset=setup.preset or DEFAULT_PRESET)
    built = agent or build_agent(setup, context.typed_key)

    def invoke(block: Block, config: RunnableConfig) -> None:
        block.root.wraps_agent = True
        block.output = built.runnable.invoke(built.input_for(task, history or []), config)

    return record_run(built.name, task, setup, context, invoke)


def record_run(
    name: str, task: str | None, setup: Setup, context: RunContext, work: Callable[[Block, RunnableConfig], None]
) -> str:
    """`work` runs on a thread of its own, so that a hung tool or model cannot outlast a limit or a Stop."""
    context.database.prepare()
    handler = TraceHandler(
        context.database.location, context.project, tags=context.tags, conversation=context.conversation
    )
    limits = RunLimits(setup, context.stop, context.first_reply_only)
    config: RunnableConfig = {"callbacks": [limits, handler], "recursion_limit": 100_000}
    with record_block(handler, name) as block:
        run = block.recording.run
        run.input, run.labels = task, {"setup": _summary(setup), **context.labels}
        block.recording.own_names = {shown: own for own, shown in setup.rename.items()}
        if setup.agent:  # One with a checkpointer needs a thread. It is a new one, since we pass the history.
            config["configurable"] = {"thread_id": run.id}
        if context.on_start:
            context.on_start(run.id)
        block.end(_outcome(lambda: work(block, config), setup, limits))
    return block.id


def finished_run(database: Database, run_id: str) -> Run:
    flush()
    try:
        return get_run(database, run_id)
    except SteplensError as error:
        raise SteplensError(f"The run ended, but could not be stored in {database}. Try `steplens doctor`.") from error


def _summary(setup: Setup) -> Json:
    """The texts are in the run's own steps. A preset is named only if its tools are the ones that ran."""
    left_out = ("prompt", "describe", "describe_argument", "fixed", *(["preset"] if setup.tools or setup.agent else []))
    return {key: value for key, value in setup.shareable().items() if key not in left_out}


def _outcome(work: Callable[[], Any], setup: Setup, limits: RunLimits) -> BaseException | None:
    def with_setting() -> None:
        offline.set(setup.provider in (None, "demo"))
        work()

    running = Background(with_setting)
    try:
        while not running.wait(_POLL_SECONDS):
            if limits.has_ended():
                running.wait(_POLL_SECONDS * 2)
                break
    except KeyboardInterrupt as interrupt:
        limits.reason = interrupt
        raise
    if isinstance(running.error, SystemExit) and (reference := setup.agent or setup.tools):
        return SteplensError(user_code.explain(running.error, user_code.file_of(reference)))
    if running.error is not None and "Timeout" in type(running.error).__name__:
        limits.has_ended()  # The client's timeout is the run's, and may come first.
    return limits.reason or running.error
