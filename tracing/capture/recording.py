"""One run while it is being recorded: its steps, and which tool requests still wait for an Observation."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from .. import dialects
from ..outcomes import status_of_error
from ..prompts import PromptHistory
from ..records import Action, Json, Message, Run, Status, Step, StepKind, now_us
from ..store.packing import Packer
from .model_calls import split_thinking
from .snapshot import MessageCopies, as_text, printed, snapshot

_MOST_UNANSWERED = 64  # Structured answers are tool calls that nothing ever answers.
_SCHEMA_ERRORS = ("Error: Failed to parse structured output", "Error: Model incorrectly returned multiple structured")
_REFUSALS = ("User rejected the tool call", "Execution stopped before this tool call")


@dataclass(eq=False)
class Request:
    action: Action
    asked_by: Step | None
    step: Step | None = None


@dataclass(eq=False)
class Scope:
    """One agent's turn-taking. A sub-agent has its own, and so have the model calls made inside a tool."""

    step: Step | None = None
    last_reply: Step | None = None
    requests: list[Request] = field(default_factory=list)
    is_executor: bool = False
    parsed_reply: Step | None = None  # The latest reply whose actions came from the executor's own parser.
    limit: str | None = None


def describe_error(record: Run | Step, error: BaseException) -> Status:
    status = status_of_error(*(kind.__name__ for kind in type(error).__mro__))
    if status == "interrupted":
        record.error = pause_question(error.args[0] if error.args else ())
    elif status in ("error", "limit"):
        record.error, record.error_type = printed(error) or type(error).__name__, type(error).__name__
    return status


def pause_question(interrupts: Any) -> str | None:
    asked = interrupts if isinstance(interrupts, list | tuple) else [interrupts]
    return "\n".join(as_text(getattr(interrupt, "value", interrupt)) for interrupt in asked) or None


class Recording:
    """Not thread-safe: the recorder's lock guards it."""

    def __init__(self, run: Run, on_change: Callable[["Recording", int], None]) -> None:
        run.status, run.started_us = "running", now_us()
        self.run = run
        self.top = Scope()
        self.changed_steps: dict[int, Step] = {}
        self.packer = Packer(run.id)
        self.paused = False
        self.is_dropped = False  # The queue was full when it began.
        self.writes = 0
        self.own_names: dict[str, str] = {}  # By the name that the model sees, for renamed tools.
        self.prompts = PromptHistory()
        self.copies = MessageCopies()
        self._on_change = on_change
        self._began = time.perf_counter()
        self._waiting: dict[Scope, None] = {}
        self._tools: list[Json] = []

    def elapsed_ms(self, step: Step | None = None) -> float:
        """By the monotonic clock. Steps' start times come from it too, so they never go backwards."""
        since_run = (time.perf_counter() - self._began) * 1e3
        if step is None or step.started_us is None or self.run.started_us is None:
            return round(since_run, 3)
        return round(max(since_run - (step.started_us - self.run.started_us) / 1e3, 0.0), 3)

    def touch(self, step: Step | None = None, size: int = 0) -> None:
        if step is not None:
            self.changed_steps[step.index] = step
        self._on_change(self, size)

    def start(self, kind: StepKind, name: str, parent: Step | None) -> Step:
        started_us = (self.run.started_us or 0) + int((time.perf_counter() - self._began) * 1e6)
        step = Step(len(self.run.steps), kind, name, "running", parent.index if parent else None, started_us)
        self.run.steps.append(step)
        self.touch(step)
        return step

    def end(self, step: Step, error: BaseException | None = None) -> None:
        step.duration_ms = self.elapsed_ms(step)
        step.status = "ok" if error is None else describe_error(step, error)
        if step.status == "interrupted":
            self.pause(step.error)
        self.touch(step, len(step.output or ""))

    def pause(self, question: str | None) -> None:
        self.paused = True
        self.run.error = question or self.run.error

    def finish(self, status: Status) -> None:
        self.run.status, self.run.duration_ms = status, self.elapsed_ms()
        for step in self.run.steps:
            if step.status == "running":
                step.status = "interrupted" if status == "interrupted" else "cancelled"
                step.duration_ms = self.elapsed_ms(step)
                self.touch(step)
        self.touch()

    def answer(self) -> str | None:
        """The last reply, if it was an answer."""
        reply = self.top.last_reply
        if reply is None or reply.status != "ok" or reply.actions or reply.rejected_by or reply.output is None:
            return None
        answer = dialects.answer_in(reply.output) if reply.dialect else None
        return split_thinking(reply.output)[1] if answer is None else answer

    def has_answered(self) -> bool:
        """A stream that is closed after its answer has not failed."""
        calls = (step for step in reversed(self.run.steps) if step.kind in ("model", "tool", "retriever"))
        return bool(self.answer()) and next(calls) is self.top.last_reply

    # Model calls

    def ask(self, step: Step, scope: Scope, messages: list[Message], tools: list[Any]) -> None:
        prompt = step.prompt = self.prompts.add(step.index, messages)
        if tools and tools != self._tools:
            self._tools = snapshot(tools)
        if tools:
            step.tools = self._tools
        elif not step.purpose:
            inherited = None if prompt.base is None else self.run.steps[prompt.base].dialect
            text = "" if inherited else "\n".join(message.content for message in prompt.added)
            step.dialect = inherited or dialects.dialect_of(text, step.settings.get("stop"))
        self.touch(step, sum(len(message.content) for message in prompt.added))

    def read_observations(self, scope: Scope, messages: list[Message]) -> None:
        """A prompt shows each result as the model sees it, also where no tool was seen to run."""
        if scope.last_reply and scope.last_reply.dialect and not scope.is_executor:
            self._read_text_observation(scope, scope.last_reply, messages)
        if not self._waiting:
            return
        results = []
        for message in reversed(messages):
            if message.actions:
                break
            if message.role in ("tool", "function"):
                results.append(message)
        for result in reversed(results):
            if request := self.find_request(scope, result.call_id, None if result.call_id else result.name):
                self.observe(scope, request, result.content, failed=False)
        scope.requests = [request for request in scope.requests if not request.step or request.step.status == "running"]
        if not scope.requests:
            self._waiting.pop(scope, None)

    def _read_text_observation(self, scope: Scope, reply: Step, messages: list[Message]) -> None:
        """A hand-written loop runs plain functions and parses for itself. Only its next prompt tells what happened."""
        said = dialects.OBSERVATION_LABEL.split(reply.output or "", 1)[0].strip()
        text = "\n".join(message.content for message in messages[-3:])
        position = text.rfind(said) if said else -1
        if position < 0:
            return
        added = text[position + len(said) :]
        observation = dialects.observation_in(added)
        request = next((request for request in scope.requests if request.asked_by is reply), None)
        if request and (observation is not None or messages[-1].role == "user"):
            if request.step is None:
                self.observe(scope, request, added.strip() if observation is None else observation, failed=False)
        elif not reply.actions and reply.dialect == "react" and dialects.answer_in(reply.output or "") is None:
            self.reject(scope, "parser", "The reply held neither an action nor a final answer.")
            reply.feedback = observation or added.strip() or None

    def replied(self, step: Step, scope: Scope) -> None:
        if step.purpose or step.status != "ok":
            return
        if step.dialect and not step.actions:
            thinking, said = split_thinking(step.output or "")
            action = dialects.action_in(said, step.dialect)
            step.actions = [action] if action else []
            step.thought = "\n".join(filter(None, [step.thought or thinking, dialects.thought_in(said)])) or None
        scope.last_reply = step
        step.actions = [self.under_own_name(action) for action in step.actions]
        for action in step.actions:
            self.request(scope, action, step)

    def reject(self, scope: Scope, by: Any, reason: str) -> None:
        """The scope's last reply could not be read."""
        if (reply := scope.last_reply) and not reply.rejected_by:
            reply.rejected_by, reply.rejection = by, reason
            if reply.dialect:
                self.retract(scope)
            self.touch(reply)

    def retract(self, scope: Scope) -> None:
        """The agent's own parser saw no such action as our lenient reading did."""
        if (reply := scope.last_reply) and reply.actions:
            reply.actions = []
            scope.requests = [request for request in scope.requests if request.asked_by is not reply]
            self.touch(reply)

    # Tool calls

    def under_own_name(self, action: Action) -> Action:
        return replace(action, tool=self.own_names[action.tool]) if action.tool in self.own_names else action

    def request(self, scope: Scope, action: Action, asked_by: Step | None) -> Request:
        if scope.requests and scope.requests[-1].asked_by is not asked_by:
            del scope.requests[:-_MOST_UNANSWERED]
        scope.requests.append(Request(action, asked_by))
        self._waiting[scope] = None
        return scope.requests[-1]

    def find_request(self, scope: Scope, call_id: str | None, name: str | None = None) -> Request | None:
        """By its id, also in another agent's scope after a hand-off; without one, the scope's latest for that tool."""
        if call_id is None:
            named = [request for request in scope.requests if request.action.tool == name]
            latest = [request for request in named if request.asked_by is named[-1].asked_by]
            return next((request for request in latest if request.step is None), latest[-1] if latest else None)
        for candidate in (scope, *self._waiting):
            for request in reversed(candidate.requests):
                if request.action.id == call_id and (name is None or request.action.tool == name):
                    return request
        return None

    def start_tool(self, scope: Scope, parent: Step | None, action: Action) -> Step:
        request = self.find_request(scope, action.id, action.tool)
        tried = request and request.step
        if tried and tried.status == "error" and (action.id or tried.input == action.arguments):
            tried.failed_attempts = [*tried.failed_attempts, tried.error or ""]
            tried.status, tried.error, tried.error_type, tried.output = "running", None, None, None
            self.touch(tried)
            return tried
        if request is None or tried:
            request = self.request(scope, action, None)
        step = self._tool_step(request, parent)
        step.input = action.arguments
        return step

    def _tool_step(self, request: Request, parent: Step | None) -> Step:
        step = request.step = self.start("tool", request.action.tool, parent)
        step.input, step.call_id = request.action.arguments, request.action.id
        step.requested_by = request.asked_by.index if request.asked_by else None
        return step

    def observe(self, scope: Scope, request: Request, text: str, failed: bool, parent: Step | None = None) -> None:
        if request.step is None and text.startswith(("Returning structured response:", *_SCHEMA_ERRORS)):
            if text.startswith(_SCHEMA_ERRORS):
                self.reject(scope, "schema", text)
            return self.dismiss(scope, request)
        step = request.step or self._tool_step(request, parent or scope.step)
        if step.output == text and not (failed and step.status == "ok"):
            return
        if step.output is None and step.duration_ms is None:
            step.status = "ok"
        step.output = text
        if failed and step.status == "ok":
            step.status, step.error = "cancelled" if text.startswith(_REFUSALS) else "error", text
        self.touch(step, len(text))

    def dismiss(self, scope: Scope, request: Request) -> None:
        """The request was a structured answer, for which no tool runs."""
        scope.requests = [other for other in scope.requests if other is not request]

    def unanswered(self, scope: Scope) -> list[Request]:
        return [r for r in scope.requests if r.step is None and r.asked_by is scope.last_reply]

    def close_requests(self, scope: Scope, status: Status) -> None:
        """An agent has ended. What it asked for last and never ran still shows as a step."""
        for request in self.unanswered(scope):
            if request.action.malformed or status != "ok":
                step = self._tool_step(request, scope.step)
                step.status = "interrupted" if status == "interrupted" else "cancelled"
                if request.action.malformed:
                    step.status, step.error = "error", "The arguments are not valid JSON, so the tool did not run."
        if not self.unanswered(scope):
            self._waiting.pop(scope, None)
