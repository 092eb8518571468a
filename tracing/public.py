"""Runs in the JSON shape that the commands and the Python API promise."""

from datetime import UTC, datetime, timedelta
from typing import Any

import msgspec

from .analysis.savings import run_savings
from .analysis.timing import time_split
from .prompts import all_messages
from .records import Action, Json, Message, Run, Step

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_RUN_FIELDS = (
    *("id", "name", "project", "conversation", "status", "verdict", "input", "output", "error", "duration_ms"),
    *("model", "model_calls", "tool_calls", "input_tokens", "output_tokens", "cost_usd"),
    *("tags", "source", "origin", "resumes", "labels", "mark", "note"),
)
_STEP_FIELDS = ("index", "parent", "kind", "name", "status", "duration_ms", "input", "output", "error", "reused")
_FIELDS_BY_KIND = {
    "model": (
        *("thought", "input_tokens", "output_tokens", "cached_tokens", "cache_hit", "cost_usd"),
        *("first_token_ms", "load_ms", "prefill_ms", "decode_ms", "finish_reason", "rejection", "feedback"),
        *("provider", "endpoint", "response_model", "settings", "tools", "dialect", "purpose"),
    ),
    "tool": ("call_id", "requested_by", "failed_attempts"),
}


def as_datetime(time_us: int) -> datetime:
    return _EPOCH + timedelta(microseconds=time_us)


def iso_time(time_us: int | None) -> str | None:
    return None if time_us is None else as_datetime(time_us).isoformat(timespec="microseconds")


def run_as_json(run: Run) -> Json:
    steps = [_step_as_json(step) for step in run.steps]
    for step, messages in _prompts_as_json(run):
        steps[step.index]["input"] = messages
    return {field: getattr(run, field) for field in _RUN_FIELDS} | {
        "started_at": iso_time(run.started_us),
        "time_split": time_split(run),
        "savings": msgspec.to_builtins(run_savings(run)),
        "findings": msgspec.to_builtins(run.findings),
        "steps": steps,
    }


def _step_as_json(step: Step) -> Json:
    shown = {field: getattr(step, field) for field in _STEP_FIELDS + _FIELDS_BY_KIND.get(step.kind, ())}
    shown.update(started_at=iso_time(step.started_us), labels=step.labels)
    if step.kind == "model":
        shown["actions"] = [_action_as_json(action) for action in step.actions]
    return shown


def _action_as_json(action: Action) -> Json:
    return {"tool": action.tool, "arguments": action.arguments}


def _prompts_as_json(run: Run) -> list[tuple[Step, list[Json]]]:
    """Prompts share the dictionaries of the messages that they share."""
    done: dict[int | None, tuple[Step, list[Json]]] = {}
    for step, messages in all_messages(run):
        assert step.prompt is not None
        kept = done[step.prompt.base][1][: step.prompt.kept] if step.prompt.kept else []
        done[step.index] = step, kept + [message_as_json(message) for message in messages[len(kept) :]]
    return list(done.values())


def message_as_json(message: Message) -> Json:
    shown: dict[str, Any] = {"role": message.role, "content": message.content}
    if message.actions:
        shown["actions"] = [_action_as_json(action) | {"id": action.id} for action in message.actions]
    if message.call_id:
        shown["call_id"] = message.call_id
    return shown
