"""Runs, steps and diffs, cut down to pages that fit a model's context."""

from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from ..tracing.analysis.diff import Difference, RunDiff
from ..tracing.diagnosis.headline import headline
from ..tracing.errors import SteplensError
from ..tracing.prompts import messages_of
from ..tracing.public import iso_time, message_as_json
from ..tracing.records import Json, Run, Step
from ..tracing.units import as_shown, shorten

PAGE_BYTES = 8000
_LONGEST_TEXT = 300
_MOST_ITEMS = 8
_CONTEXT = 40
_LISTED = ("id", "status", "verdict", "problem", "model", "started_at", "duration_ms")
_RUN_FIELDS = (
    *("id", "name", "project", "status", "verdict", "input", "output", "error", "model", "duration_ms"),
    *("model_calls", "tool_calls", "input_tokens", "output_tokens", "cost_usd"),
)
_STEP_FIELDS = (
    *("index", "parent", "kind", "name", "status", "duration_ms", "input_tokens", "output_tokens"),
    *("input", "thought", "output", "error", "feedback"),
)


def brief(value: Any) -> Any:
    """Without what is unknown, and with long texts and lists cut."""
    if isinstance(value, dict):
        return {key: brief(item) for key, item in value.items() if item not in (None, [], "")}
    if isinstance(value, list):
        more = [f"… {len(value) - _MOST_ITEMS:,} more"] if len(value) > _MOST_ITEMS else []
        return [*map(brief, value[:_MOST_ITEMS]), *more]
    if isinstance(value, str) and len(value) > _LONGEST_TEXT:
        return f"{value[:_LONGEST_TEXT]}… [{len(value) - _LONGEST_TEXT:,} more characters]"
    return float(f"{value:.6g}") if isinstance(value, float) else value


def page(name: str, items: Iterable[Json], offset: int, limit: int = 50) -> Json:
    """`items` begin at `offset`."""
    shown: list[Json] = []
    size = 0
    for item in map(brief, items):
        size += len(msgspec.json.encode(item))
        if shown and (size > PAGE_BYTES or len(shown) == limit):
            return {name: shown, "next_offset": offset + len(shown)}
        shown.append(item)
    return {name: shown, "next_offset": None}


def listed_run(row: Json) -> Json:
    return {field: row[field] for field in _LISTED} | {"input": shorten(row["input"] or row["name"], 100)}


def run_page(run: Run, offset: int) -> Json:
    steps = page("steps", map(_step, run.steps[offset:]), offset)
    if offset:
        return steps
    findings = [
        {field: getattr(finding, field) for field in ("kind", "severity", "steps", "message", "fix", "evidence")}
        for finding in run.findings
    ]
    about = {field: getattr(run, field) for field in _RUN_FIELDS} | {"started_at": iso_time(run.started_us)}
    return dict(brief({"summary": headline(run), **about, "findings": findings})) | steps


def _step(step: Step) -> Json:
    shown = {field: getattr(step, field) for field in _STEP_FIELDS} | {"input": as_shown(step.input)}
    shown["thought"] = None if step.thought and step.thought in (step.output or "") else step.thought
    return shown | {"actions": [f"{action.tool} {as_shown(action.arguments)}" for action in step.actions]}


def step_text(run: Run, index: int, part: str, offset: int) -> Json:
    if index >= len(run.steps):
        raise SteplensError(f"The run has {len(run.steps)} steps, counted from 0.")
    step = run.steps[index]
    is_prompt = part == "input" and step.prompt is not None
    text = as_shown([message_as_json(m) for m in messages_of(run, step)] if is_prompt else getattr(step, part))
    shown = text[offset : offset + PAGE_BYTES].encode()[:PAGE_BYTES].decode(errors="ignore")
    end = offset + len(shown)
    return {"text": shown, "characters": len(text), "next_offset": end if end < len(text) else None}


def diff_page(diff: RunDiff, offset: int) -> Json:
    changes = list(_changes(diff))
    about = {} if offset else {"before": diff.before, "after": diff.after, "outcome": brief(diff.outcome)}
    return about | page("differences", changes[offset:], offset)


def _changes(diff: RunDiff) -> Iterator[Json]:
    for difference in diff.setup:
        yield {"setup": difference.field, "change": _marked(difference)}
    for pair in diff.steps:
        if pair.differs:
            steps = {"step_before": pair.before, "step_after": pair.after, "kind": pair.kind, "name": pair.name}
            yield steps | {difference.field: _marked(difference) for difference in pair.differences}


def _marked(difference: Difference) -> str:
    """As `git diff --word-diff` writes it."""
    marks = {"removed": "[-{}-]", "added": "{{+{}+}}", "same": "{}"}
    return "".join(
        marks[change].format(f"{text[:_CONTEXT]} … {text[-_CONTEXT:]}" if len(text) > 3 * _CONTEXT else text)
        for change, text in difference.pieces
    )
