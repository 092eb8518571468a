"""Injected faults, and the timeout, retries and cache that a setup puts around any tool."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, wraps
from typing import Any

from langchain_core.tools import BaseTool, ToolException

from ...tracing.diagnosis.evidence import request_key
from ...tracing.outcomes import status_of_error
from ...tracing.records import Step
from ..current import CurrentRun, current_run
from ..setup import Setup
from ..threads import Background

RUNS_ONCE = "steplens_runs_once"
"""In the metadata of a tool that changes something, or runs an agent. It is never timed out, repeated or cached."""

_SLOW_SECONDS = 3
_FIRST_PAUSE_SECONDS = 0.1
_LONGEST_PAUSE_SECONDS = 2


def as_observation(error: ToolException) -> str:
    return f"Error: {error}"


def guarded(tool: BaseTool, own_name: str, setup: Setup) -> BaseTool:
    """A copy that keeps the tool's class, so that its schema and its injected arguments stay as they are."""
    fault = setup.faults.get(own_name, "none")
    if fault == "none" and not (setup.tool_timeout or setup.tool_retries or setup.tool_cache):
        return tool

    @wraps(tool._run)
    def run(*args: Any, **kwargs: Any) -> Any:
        call = _Call(current_run.get(), setup, tool, own_name, fault)
        return call.result(partial(tool._run, *args, **kwargs))

    copy = tool.model_copy(update={"handle_tool_error": tool.handle_tool_error or as_observation})
    object.__setattr__(copy, "_run", run)
    return copy


@dataclass
class _Call:
    run: CurrentRun
    setup: Setup
    tool: BaseTool
    name: str
    fault: str

    def result(self, work: Callable[[], Any]) -> Any:
        if self.fault == "empty":
            self.run.label_step(injected=self.fault)
            return ("", None) if self.tool.response_format == "content_and_artifact" else ""
        if (self.tool.metadata or {}).get(RUNS_ONCE):
            self._with_retries(lambda: None)  # An injected fault comes before the tool starts, so it can be retried.
            return work()
        if not self.setup.tool_cache or (step := self.run.calling_step()) is None:
            return self._with_retries(work)
        key = request_key(self.name, step.input)
        if key in self.run.tool_results:
            self.run.label_step(result_from="cache")
        else:
            self.run.tool_results[key] = self._with_retries(work)
        return self.run.tool_results[key]

    def _with_retries(self, work: Callable[[], Any]) -> Any:
        for retry in range(self.setup.tool_retries or 0):
            try:
                return self._try(work)
            except Exception as error:
                if status_of_error(*(kind.__name__ for kind in type(error).__mro__)) != "error":
                    raise  # A stop, a limit or a pause.
                self.run.edit_step(partial(_note_failure, str(error) or type(error).__name__))
            self._wait(min(_FIRST_PAUSE_SECONDS * 2**retry, _LONGEST_PAUSE_SECONDS))
        return self._try(work)

    def _try(self, work: Callable[[], Any]) -> Any:
        deadline = time.monotonic() + (self.setup.tool_timeout or float("inf"))
        self._inject(deadline)
        if self.setup.tool_timeout is None:
            return work()
        running = Background(work)
        self._wait_for(lambda: running.wait(0.005), deadline)
        if running.error is not None:
            raise running.error
        return running.value

    def _inject(self, deadline: float) -> None:
        kind, _, amount = self.fault.partition(":")
        self.run.tool_tries[self.name] += 1
        has_recovered = kind == "fail" and amount and self.run.tool_tries[self.name] > int(amount)
        if kind == "none" or has_recovered:
            return
        self.run.label_step(injected=self.fault)
        if kind == "fail":
            raise ToolException(f"{self.tool.name} is not available (injected fault).")
        self._wait(float("inf") if kind == "hang" else float(amount or _SLOW_SECONDS), deadline)

    def _wait(self, seconds: float, deadline: float = float("inf")) -> None:
        end = time.monotonic() + seconds
        self._wait_for(lambda: end <= min(time.monotonic(), deadline), deadline)

    def _wait_for(self, is_done: Callable[[], bool], deadline: float) -> None:
        self.run.wait_until(lambda: is_done() or time.monotonic() > deadline)
        if not is_done():
            raise ToolException(f"{self.tool.name} did not answer within {self.setup.tool_timeout:g} s.")


def _note_failure(error: str, step: Step) -> None:
    step.failed_attempts = [*step.failed_attempts, error]
