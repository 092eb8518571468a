"""Where a run's wall time went."""

from bisect import bisect_right
from collections.abc import Iterator

from ..records import Run, Step

PARTS = ("load", "prefill", "decode", "first_token", "streaming", "model", "tools", "framework")
_CALLS = ("model", "tool", "retriever")
_SLACK_MS = 0.002  # Times are rounded to the microsecond.


def model_parts(step: Step) -> dict[str, float]:
    """Adds up to the step's time. What the provider does not explain stays plain `model` time."""
    left = step.duration_ms or 0.0
    known = {"load": step.load_ms, "prefill": step.prefill_ms, "decode": step.decode_ms}
    if step.decode_ms is None and step.first_token_ms is not None:
        known = {"first_token": step.first_token_ms, "streaming": left - step.first_token_ms}
    parts = {name: ms for name, ms in known.items() if ms is not None and ms > 0}
    explained = sum(parts.values())
    if explained > left:  # The server's clock is not ours.
        return {name: ms * left / explained for name, ms in parts.items()}
    return parts | {"model": left - explained}


def critical_path(run: Run) -> list[tuple[Step, float]]:
    """The calls that the run waited for, each with the time that is its own. Parallel work counts once."""
    if run.started_us is None or run.duration_ms is None:
        return []
    children: dict[int | None, list[Step]] = {}
    holder: dict[int | None, int | None] = {None: None}  # The nearest call above a step.
    for step in run.steps:
        is_timed_call = step.kind in _CALLS and not step.reused and None not in (step.started_us, step.duration_ms)
        holder[step.index] = step.index if is_timed_call else holder[step.parent]
        if is_timed_call:
            children.setdefault(holder[step.parent], []).append(step)
    path: list[tuple[Step, float]] = []
    pending: list[tuple[Step | None, float, float]] = [(None, 0.0, run.duration_ms)]
    while pending:
        step_or_run, start, end = pending.pop()
        waits = list(_waits(run.started_us, children.get(step_or_run.index if step_or_run else None, []), start, end))
        pending += waits
        if step_or_run is not None:
            path.append((step_or_run, end - start - sum(until - since for _, since, until in waits)))
    return sorted(path, key=lambda entry: entry[0].index)


def _waits(zero_us: int, steps: list[Step], start: float, end: float) -> Iterator[tuple[Step, float, float]]:
    """Walks back from the end, each time through the step that was the last to finish."""
    spans = [((step.started_us - zero_us) / 1e3, step) for step in steps if step.started_us is not None]
    spans.sort(key=lambda span: span[0])
    starts = [since for since, _ in spans]
    last_to_finish: list[tuple[float, float, Step]] = []  # Among those that started up to here.
    for since, step in spans:
        entry = (since + (step.duration_ms or 0.0), since, step)
        last_to_finish.append(entry if not last_to_finish or entry[0] > last_to_finish[-1][0] else last_to_finish[-1])
    while (count := bisect_right(starts, end - _SLACK_MS)) and end > start:
        until, since, step = last_to_finish[count - 1]
        if min(until, end) > max(since, start):
            yield step, max(since, start), min(until, end)
        end = since


def time_split(run: Run) -> dict[str, float] | None:
    """Milliseconds by part, adding up to the run's time."""
    if run.duration_ms is None or run.started_us is None:
        return None
    split = dict.fromkeys(PARTS, 0.0)
    for step, own_ms in critical_path(run):
        if step.kind != "model":
            split["tools"] += own_ms
        elif step.duration_ms:
            for part, ms in model_parts(step).items():
                split[part] += ms * own_ms / step.duration_ms
    split["framework"] = max(run.duration_ms - sum(split.values()), 0.0)
    return {part: round(ms, 3) for part, ms in split.items() if round(ms, 3)}
