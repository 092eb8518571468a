"""What a run could have done without, and what that would have saved."""

from collections import defaultdict
from collections.abc import Iterator

from msgspec import Struct

from ..diagnosis.evidence import request_key
from ..diagnosis.speed import COLD_START_MS, OVERSIZED_TOKENS, SLOW_TOOL_MS, carried_observations
from ..records import Run, Step
from .timing import critical_path

_ADVICE = {
    "cold_start": "Keep {subject} loaded (OLLAMA_KEEP_ALIVE)",
    "parse_errors": "Avoid the turns that {subject} lost to replies that could not be used",
    "repeated_calls": "Stop asking {subject} the same thing again",
    "large_observation": "Shorten the result of {subject}, which every later prompt carries",
    "slow_tool": "Speed up or cache {subject}",
}
_MS_A_TOKEN = 1.0  # Only for ranking a saving whose time is unknown against the others.


class Saving(Struct):
    kind: str
    subject: str
    ms: float
    tokens: int
    runs: int = 1
    advice: str = ""


def largest(savings: list[Saving], count: int = 3) -> list[Saving]:
    for saving in savings:
        saving.advice = _ADVICE[saving.kind].format(subject=saving.subject)
    return sorted(savings, key=lambda saving: -(saving.ms or saving.tokens * _MS_A_TOKEN))[:count]


def run_savings(run: Run) -> list[Saving]:
    return largest(all_savings(run))


def all_savings(run: Run) -> list[Saving]:
    """Takes a diagnosed run. Only time on the critical path counts, and none of it twice."""
    totals: dict[tuple[str, str], list[float]] = defaultdict(lambda: [0.0, 0])
    for kind, subject, ms, tokens in _waste(run):
        totals[kind, subject][0] += ms
        totals[kind, subject][1] += tokens
    return [Saving(*key, round(ms, 3), int(tokens)) for key, (ms, tokens) in totals.items() if ms >= 1 or tokens]


def _waste(run: Run) -> Iterator[tuple[str, str, float, int]]:
    left_ms = defaultdict(float, {step.index: ms for step, ms in critical_path(run)})
    own = [step for step in run.steps if not step.reused]
    lost: set[int] = set()

    def whole(step: Step) -> tuple[float, int]:
        if step.index in lost or step.reused:
            return 0.0, 0
        lost.add(step.index)
        return left_ms.pop(step.index, 0.0), (step.input_tokens or 0) + (step.output_tokens or 0)

    for step in own:
        if step.load_ms and step.load_ms >= COLD_START_MS:
            saved = min(step.load_ms, left_ms[step.index])
            left_ms[step.index] -= saved
            yield "cold_start", step.name, saved, 0
        if step.rejected_by:
            yield "parse_errors", step.name, *whole(step)
    for step, asked_by in _repeats(run):
        yield "repeated_calls", step.name, *whole(step)
        if asked_by:
            yield "repeated_calls", step.name, *whole(asked_by)
    for step, tokens, later in carried_observations(run):
        excess = tokens - OVERSIZED_TOKENS // 2
        read = [call for call in later if call.index not in lost]
        ms = sum((call.prefill_ms or 0) * min(excess / call.input_tokens, 1) for call in read if call.input_tokens)
        yield "large_observation", step.name, ms, excess * len(read)
    for step in own:
        if step.kind != "model" and left_ms[step.index] >= SLOW_TOOL_MS:
            yield "slow_tool", step.name, left_ms[step.index], 0


def _repeats(run: Run) -> Iterator[tuple[Step, Step | None]]:
    """Calls that brought nothing new, each with the model call that asked for nothing else."""
    seen = set()
    for step in run.of_kind("tool"):
        key = (request_key(step.name, step.input), step.output)
        if key in seen and step.output is not None:
            asked_by = None if step.requested_by is None else run.steps[step.requested_by]
            yield step, asked_by if asked_by and len(asked_by.actions) == 1 else None
        seen.add(key)
