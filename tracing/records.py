"""The one record model. Every source becomes these, and everything else reads only these."""

import os
import time
from base64 import b32hexencode
from typing import Any, Literal

from msgspec import Struct

Status = Literal["running", "ok", "error", "limit", "interrupted", "cancelled", "abandoned"]
Verdict = Literal["clean", "recovered", "failed"]
StepKind = Literal["model", "tool", "retriever", "agent", "node"]
Severity = Literal["error", "warning"]
Dialect = Literal["react", "conversational", "json", "xml", "self_ask", "freeform"]
Json = dict[str, Any]


class Action(Struct, omit_defaults=True):
    """A model's request for a tool."""

    tool: str
    arguments: Any = None
    id: str | None = None
    malformed: bool = False  # The arguments were not valid JSON, and are kept as text.


class Message(Struct, omit_defaults=True):
    role: str  # system, user, assistant, tool or function
    content: str = ""
    actions: list[Action] = []
    call_id: str | None = None
    name: str | None = None
    blocks: list[Any] | None = None  # The content as sent, when that was a list. Media is replaced by a note.


class Prompt(Struct, omit_defaults=True):
    """What a model was sent, as a change to an earlier prompt, so that a run's size is linear in its length.

    `tracing.prompts` makes these, and turns them back into messages.
    """

    added: list[Message]
    base: int | None = None  # The earlier step's index.
    kept: int = 0  # How many of its messages come first.
    dropped_lines: int | None = None  # If set, `added[0]` continues its next message, less this many last lines.


class Step(Struct, omit_defaults=True):
    """One thing that the user wrote or paid for. What is unknown is None, never 0."""

    index: int
    kind: StepKind
    name: str
    status: Status = "ok"
    parent: int | None = None
    started_us: int | None = None
    duration_ms: float | None = None
    input: Any = None  # Plain JSON data. A model's input is in `prompt`.
    output: str | None = None  # For a tool, the Observation as the model saw it.
    error: str | None = None
    error_type: str | None = None
    reused: bool = False  # Copied into a fork, where its time, tokens and cost do not count again.
    labels: Json = {}

    # Model calls
    prompt: Prompt | None = None
    tools: list[Json] = []  # OpenAI's format. A text agent has its tools only in the prompt.
    settings: Json = {}
    provider: str | None = None
    endpoint: str | None = None  # Without credentials.
    response_model: str | None = None
    dialect: Dialect | None = None  # How a text agent writes its actions.
    purpose: str | None = None  # Set for housekeeping calls, such as a summary, which are no Thought.
    thought: str | None = None
    actions: list[Action] = []
    finish_reason: str | None = None
    rejected_by: Literal["parser", "schema"] | None = None  # What could not read the reply.
    rejection: str | None = None
    feedback: str | None = None  # What the model was told about the rejection.
    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_tokens: int | None = None  # A part of `input_tokens`.
    cache_write_tokens: int | None = None  # Also a part of `input_tokens`.
    cache_hit: bool = False  # Answered by LangChain's cache: no request was made.
    cost_usd: float | None = None
    first_token_ms: float | None = None
    load_ms: float | None = None
    prefill_ms: float | None = None
    decode_ms: float | None = None

    # Tool calls
    call_id: str | None = None
    requested_by: int | None = None  # The model step that asked.
    failed_attempts: list[str] = []  # The errors of earlier tries of this one request.

    def mentions(self, text: str) -> bool:
        parts = (self.name, self.input, self.output, self.error, self.thought, *(a.arguments for a in self.actions))
        return any(text.casefold() in str(part).casefold() for part in parts if part is not None)


class Finding(Struct):
    kind: str
    severity: Severity
    step: int | None
    message: str
    fix: str
    cause: str = ""  # Tells apart findings of one kind that have different fixes.
    tool: str | None = None
    evidence: str | None = None  # The exact text that shows it.
    steps: list[int] = []  # Every step where it happened.
    change: Json = {}  # The fix as setup keys, where it can be put that way.


class Run(Struct, omit_defaults=True):
    id: str
    name: str
    project: str
    status: Status = "ok"
    source: str = "handler"  # Only the handler's word on an endpoint is trusted.
    conversation: str | None = None
    tags: list[str] = []
    started_us: int | None = None
    duration_ms: float | None = None
    input: str | None = None
    output: str | None = None
    error: str | None = None  # Also what a limit said, or what a pause asks.
    error_type: str | None = None
    resumed: bool = False  # It continues its conversation's paused run.
    origin: str | None = None  # The run that it was forked from.
    labels: Json = {}
    steps: list[Step] = []

    # Derived, or added by the user. The store fills these in when it reads a run.
    verdict: Verdict | None = None
    findings: list[Finding] = []
    resumes: str | None = None
    mark: str | None = None
    note: str | None = None

    def of_kind(self, kind: StepKind) -> list[Step]:
        return [step for step in self.steps if step.kind == kind]

    @property
    def model(self) -> str | None:
        return next((step.name for step in self.steps if step.kind == "model" and not step.reused), None)

    @property
    def model_calls(self) -> int:
        return sum(step.kind == "model" and not step.reused for step in self.steps)

    @property
    def tool_calls(self) -> int:
        """Requests, run or not. Some sources show only the requests, and some only the runs."""
        own = [step for step in self.steps if not step.reused]
        return max(sum(len(step.actions) for step in own), sum(step.kind == "tool" for step in own))

    @property
    def input_tokens(self) -> int | None:
        return self._tokens("input_tokens")

    @property
    def output_tokens(self) -> int | None:
        return self._tokens("output_tokens")

    @property
    def cost_usd(self) -> float | None:
        """Unknown if any answered call has no price, since a part would pass for the whole."""
        costs = [s.cost_usd for s in self.steps if s.kind == "model" and not s.reused and s.status == "ok"]
        return None if not costs or None in costs else sum(cost or 0.0 for cost in costs)

    @property
    def own_tool_names(self) -> dict[str, str]:
        """For renamed tools, by the name that the model saw."""
        setup = self.labels.get("setup")
        return {shown: own for own, shown in setup.get("rename", {}).items()} if isinstance(setup, dict) else {}

    def _tokens(self, field: str) -> int | None:
        counted = [s for s in self.steps if not s.reused and getattr(s, field) is not None]
        calls = [step for step in counted if step.kind == "model"]
        if not calls:  # Parents often repeat their children's figures, so only the innermost count.
            parents = {parent.index for step in counted for parent in self.ancestors(step)}
            calls = [step for step in counted if step.index not in parents]
        return sum(getattr(step, field) for step in calls) if calls else None

    def ancestors(self, step: Step) -> list[Step]:
        """Nearest first. A parent always has a lower index than its child."""
        found = []
        while step.parent is not None:
            step = self.steps[step.parent]
            found.append(step)
        return found

    def outline(self) -> list[Step]:
        """Children follow their parent, so that agents working side by side are not interleaved."""
        paths: dict[int | None, tuple[int, ...]] = {None: ()}
        for step in self.steps:
            paths[step.index] = (*paths[step.parent], step.index)
        return sorted(self.steps, key=lambda step: paths[step.index])

    def to_dict(self) -> Json:
        """The run as `steplens show --json` prints it."""
        from .public import run_as_json

        return run_as_json(self)


def now_us() -> int:
    return time.time_ns() // 1000


def new_id() -> str:
    """Sixteen characters that sort by time, so that new rows land at the end of every index."""
    bits = time.time_ns() // 1_000_000 << 36 | int.from_bytes(os.urandom(5)) >> 4
    return b32hexencode(bits.to_bytes(10)).decode().lower()
