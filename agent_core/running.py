"""Runs an agent once, recorded and within its limits."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import set_config_context
from msgspec.structs import replace

from ..tracing.capture.context import Block, record_block
from ..tracing.capture.handler import TraceHandler
from ..tracing.capture.payloads import answer_in
from ..tracing.capture.recorder import flush
from ..tracing.errors import SteplensError
from ..tracing.records import Json, Run
from ..tracing.store.database import Database
from ..tracing.store.queries import get_run
from . import user_code
from .agents import build_agent, with_preset_settings
from .current import CurrentRun, current_run
from .limits import RunLimits
from .loops import Agent, Turns
from .memory import briefing_for
from .presets import DEFAULT_PRESET
from .setup import Setup
from .threads import Background

_POLL_SECONDS = 0.05

Approver = Callable[[str], bool | None]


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
    approve: Approver | None = None  # Asks the user before an email or a refund. Without it, none is approved.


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
    setup = with_preset_settings(setup)
    built = agent or build_agent(setup, context.typed_key)

    def invoke(block: Block, config: RunnableConfig) -> None:
        block.root.wraps_agent, run = True, current_run.get()
        with set_config_context(config) as within_limits:
            briefing = within_limits.run(briefing_for, run, setup, built.model, task, history or [])
        block.output = built.answer(task, briefing, config)
        if setup.memory == "long_term" and not context.dry_run and (answer := answer_in(block.output)):
            from .long_term import remember

            remember(run, task, answer)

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
        is_demo = setup.provider == "demo" or not (setup.provider or setup.agent)
        current = CurrentRun(context.database, block, limits, is_demo, context.dry_run, context.typed_key)
        block.end(_outcome(lambda: work(block, config), setup, current, context.approve))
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


def _answer_questions(run: CurrentRun, approve: Approver | None) -> None:
    while not (run.questions.empty() or run.limits.has_ended()):
        question, answer = run.questions.get()
        with run.limits.clock_stopped():
            answer.set_result(approve(question) if approve else None)


def _outcome(work: Callable[[], Any], setup: Setup, run: CurrentRun, approve: Approver | None) -> BaseException | None:
    def within_run() -> None:
        current_run.set(run)
        work()

    running, limits = Background(within_run), run.limits
    try:
        while not running.wait(_POLL_SECONDS):
            _answer_questions(run, approve)
            if limits.has_ended():
                running.wait(_POLL_SECONDS * 2)
                break
    except BaseException as error:  # Ctrl-C, or a question that could not be asked. The work must not go on alone.
        limits.reason = error
        raise
    if isinstance(running.error, SystemExit) and (reference := setup.agent or setup.tools):
        return SteplensError(user_code.explain(running.error, user_code.file_of(reference)))
    if running.error is not None and "Timeout" in type(running.error).__name__:
        limits.has_ended()  # The client's timeout is the run's, and may come first.
    return limits.reason or running.error
