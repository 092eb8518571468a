"""The run that a tool is called in. An agent is built once and run many times, so all that varies is here."""

import os
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import ContextVar
from dataclasses import dataclass, field
from queue import SimpleQueue
from typing import Any

from langchain_core.runnables import ensure_config

from ..tracing.capture.context import Block
from ..tracing.records import Step
from ..tracing.store.database import Database
from .limits import RunLimits

_POLL_SECONDS = 0.01


@dataclass
class CurrentRun:
    database: Database
    block: Block
    limits: RunLimits
    is_demo: bool
    dry_run: bool
    typed_key: str | None
    tool_tries: Counter[str] = field(default_factory=Counter)
    tool_results: dict[str, Any] = field(default_factory=dict)
    questions: SimpleQueue[tuple[str, Future[bool | None]]] = field(default_factory=SimpleQueue)

    def wait_until(self, is_over: Callable[[], bool]) -> None:
        """Raises what ended the run, if that comes first."""
        while not is_over():
            self.limits.check()
            time.sleep(_POLL_SECONDS)
        self.limits.check()

    def ask(self, question: str) -> bool | None:
        """None if nobody answered. The thread that started the run asks, since a terminal is that thread's."""
        answer: Future[bool | None] = Future()
        self.questions.put((question, answer))
        self.wait_until(answer.done)
        return answer.result()

    def label(self, **labels: Any) -> None:
        with self.block.recorder.lock:
            self.block.recording.run.labels = self.block.recording.run.labels | labels
            self.block.recording.touch()

    def end_at_limit(self, reason: str) -> None:
        """Unlike an exception, this lets the run keep its answer."""
        self.block.recording.top.limit = reason

    def calling_step(self) -> Step | None:
        """The step of the tool that calls this. None once the run has ended."""
        span_id: Any = getattr(ensure_config().get("callbacks"), "parent_run_id", None)
        span = self.block.recorder.events.spans.get(span_id)
        return span.step if span else None

    def edit_step(self, edit: Callable[[Step], None]) -> None:
        with self.block.recorder.lock:
            if step := self.calling_step():
                edit(step)
                self.block.recording.touch(step)

    def label_step(self, **labels: Any) -> None:
        self.edit_step(lambda step: setattr(step, "labels", step.labels | labels))


current_run: ContextVar[CurrentRun] = ContextVar("steplens_current_run")


def is_offline() -> bool:
    """If so, tools answer from sample data."""
    run = current_run.get(None)
    return bool((run and run.is_demo) or os.environ.get("STEPLENS_OFFLINE"))
