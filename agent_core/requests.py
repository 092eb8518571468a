"""What pages ask of workers. Light to import, unlike the code that does the work."""

from msgspec import Struct

from .setup import Setup

RUN_TASK = "steplens.agent_core.tasks:run_task"
FORK_TASK = "steplens.agent_core.tasks:fork_task"
TEXT_TASK = "steplens.agent_core.tasks:text_task"


class RunRequest(Struct):
    setup: Setup
    task: str
    conversation: str | None = None
    history: list[tuple[str, str]] = []


class ForkRequest(Struct):
    run_id: str
    setup: Setup = Setup()
    step: int | None = None  # By default the first model call or, in a paused fork, the call that it waits on.
    question: str | None = None
    observation: str | None = None  # In place of the result of `step`.
    live: list[str] = []  # The tools that may run when the recording has no result for a call.
    times: int = 1
