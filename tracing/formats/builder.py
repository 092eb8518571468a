"""Builds a run that happened elsewhere, by the same turn-taking rules as a run that we record."""

from copy import copy

from ..capture import classic
from ..capture.recording import Recording, Scope
from ..outcomes import is_limit_notice
from ..records import Action, Message, Run, Status, Step, StepKind

MOST_STEPS = 50_000


class Builder(Recording):
    """Has no clock: a time that the source does not give stays unknown."""

    def __init__(self, run: Run) -> None:
        super().__init__(run, lambda recording, size: None)
        run.started_us = None

    def touch(self, step: Step | None = None, size: int = 0) -> None:
        """The run is stored whole, so changes need no tracking."""

    def start(self, kind: StepKind, name: str, parent: Step | None) -> Step:
        return self.add(Step(0, kind, name, "running"), parent)

    def add(self, given: Step, parent: Step | None) -> Step:
        if len(self.run.steps) >= MOST_STEPS:
            raise ValueError(f"the run has more than {MOST_STEPS:,} steps")
        step = copy(given)
        step.index, step.parent = len(self.run.steps), parent.index if parent else None
        self.run.steps.append(step)
        return step

    def add_model_call(self, scope: Scope, parent: Step | None, given: Step, prompt: list[Message]) -> Step:
        if prompt and not given.purpose:
            self.read_observations(scope, prompt)
        step = self.add(given, parent)
        if prompt:
            self._tools = given.tools or self._tools  # They are plain data already, and need no copy.
            self.ask(step, scope, prompt, given.tools)
        self.replied(step, scope)
        if step.rejected_by and step.dialect:
            self.retract(scope)
        return step

    def add_tool_call(self, scope: Scope, parent: Step | None, given: Step) -> Step | None:
        name = classic.requested_tool(given.name, given.input)
        if name is None:
            self.reject_reply(scope, "The agent's parser could not read the reply.", given.output)
            return None
        request = self.find_request(scope, given.call_id, name)
        call_id = given.call_id
        if request is None and (unnumbered := self.find_request(scope, None, name)) and not unnumbered.action.id:
            request, call_id = unnumbered, None  # Gemini's requests have no id, although their runs have one.
        asked = request.action if request and (request.step is None or call_id) else None
        step = self.start_tool(scope, parent, asked or Action(name, given.input, call_id))
        step.status, step.output = given.status, given.output
        step.error, step.error_type = given.error, given.error_type
        step.failed_attempts = step.failed_attempts + given.failed_attempts
        step.started_us, step.duration_ms = step.started_us or given.started_us, given.duration_ms
        if step.started_us and given.started_us and given.duration_ms is not None:  # Retries are one step.
            step.duration_ms = given.duration_ms + (given.started_us - step.started_us) / 1e3
        return step

    def reject_reply(self, scope: Scope, reason: str, feedback: str | None) -> None:
        self.reject(scope, "parser", reason)
        if scope.last_reply and feedback:
            scope.last_reply.feedback = feedback

    def answer_of(self, scope: Scope) -> str | None:
        top, self.top = self.top, scope
        answer = self.answer()
        self.top = top
        return answer

    def finish(self, status: Status) -> None:
        run = self.run
        if status == "ok" and self.paused:
            status = "interrupted"
        if status == "ok" and is_limit_notice(run.output):
            status, run.error = "limit", run.output
        if status != "running":
            self.close_requests(self.top, status)
        run.status = status
