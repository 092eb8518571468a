"""A run as OpenInference spans, for other tracing systems."""

from hashlib import sha256
from typing import Any, NamedTuple

import msgspec

from ..prompts import all_messages
from ..records import Json, Message, Run, Step
from ..units import as_shown
from .values import run_id_for

LIBRARY = "steplens"
OWN_ATTRIBUTE = "steplens.step"  # What the conventions have no name for.
OWN_FIELDS = (
    *("status", "duration_ms", "dialect", "purpose", "rejected_by", "rejection", "feedback", "failed_attempts"),
    *("first_token_ms", "load_ms", "prefill_ms", "decode_ms", "endpoint"),
)
_KINDS = {"model": "LLM", "tool": "TOOL", "retriever": "RETRIEVER", "agent": "AGENT", "node": "CHAIN"}


class OutSpan(NamedTuple):
    trace: str
    id: str
    parent: str | None
    name: str
    start_ns: int  # 0 if unknown, as OTLP has it.
    end_ns: int
    attributes: Json
    failure: str | None


def spans_of(run: Run) -> list[OutSpan]:
    root = Step(-1, "agent", run.name, run.status, None, run.started_us, run.duration_ms, run.input, run.output)
    root.error, root.error_type = run.error, run.error_type
    about_run = {"session.id": run.conversation, "tag.tags": run.tags or None, "steplens.verdict": run.verdict}
    about_run |= {"steplens.findings": [finding.kind for finding in run.findings] or None, "steplens.run": run.id}
    prompts = {step.index: messages for step, messages in all_messages(run)}
    spans = [_span(run, root, about_run)]
    for step in run.steps:
        is_model = step.kind == "model"
        own = _model_attributes(step, prompts.get(step.index, [])) if is_model else {"tool.id": step.call_id}
        spans.append(_span(run, step, own | ({"tool.name": step.name} if step.kind == "tool" else {})))
    return spans


def _span(run: Run, step: Step, more: Json) -> OutSpan:
    def span_id(index: int) -> str:
        return sha256(f"{run.id} {index}".encode()).hexdigest()[:16]

    attributes = {
        "openinference.span.kind": _KINDS[step.kind],
        "input.value": None if step.input is None else as_shown(step.input),
        "output.value": step.output,
        "error.type": step.error_type,
        OWN_ATTRIBUTE: as_shown({field: getattr(step, field) for field in OWN_FIELDS}),
    } | more
    start_ns = (step.started_us or 0) * 1000
    return OutSpan(
        run_id_for(run.id),
        span_id(step.index),
        None if step.index < 0 else span_id(-1 if step.parent is None else step.parent),
        step.name,
        start_ns,
        start_ns and start_ns + round((step.duration_ms or 0) * 1e6),
        {key: value for key, value in attributes.items() if value is not None},
        (step.error or step.status) if step.status in ("error", "limit", "abandoned") else None,
    )


def _model_attributes(step: Step, prompt: list[Message]) -> Json:
    attributes: Json = {
        "llm.model_name": step.response_model or step.name,
        "llm.provider": step.provider,
        "llm.invocation_parameters": as_shown({"model": step.name} | step.settings),
        "llm.finish_reason": step.finish_reason,
    }
    if not step.reused:
        attributes |= {
            "llm.token_count.prompt": step.input_tokens,
            "llm.token_count.completion": step.output_tokens,
            "llm.token_count.prompt_details.cache_read": step.cached_tokens,
            "llm.token_count.prompt_details.cache_write": step.cache_write_tokens,
            "llm.cost.total": step.cost_usd,
        }
    for number, tool in enumerate(step.tools):
        attributes[f"llm.tools.{number}.tool.json_schema"] = as_shown(tool)
    for number, message in enumerate(prompt):
        attributes |= _flat_message(f"llm.input_messages.{number}.message", message)
    if step.output is not None:  # A text agent's actions are in its text.
        reply = Message("assistant", step.output, [] if step.dialect else step.actions)
        attributes |= _flat_message("llm.output_messages.0.message", reply)
    return attributes


def _flat_message(start: str, message: Message) -> Json:
    fields = {"role": message.role, "content": message.content, "tool_call_id": message.call_id, "name": message.name}
    for number, action in enumerate(message.actions):
        call = {"id": action.id, "function.name": action.tool, "function.arguments": as_shown(action.arguments)}
        fields |= {f"tool_calls.{number}.tool_call.{key}": value for key, value in call.items()}
    return {f"{start}.{key}": value for key, value in fields.items()}


def resource_of(run: Run) -> Json:
    return {"service.name": run.project, "openinference.project.name": run.project}


def run_as_otlp_line(run: Run) -> bytes:
    """One OTLP/JSON request, as the OpenTelemetry Collector's file exporter writes them."""
    scope = {"scope": {"name": LIBRARY}, "spans": [_json_span(span) for span in spans_of(run)]}
    resource = {"resource": {"attributes": _json_attributes(resource_of(run))}, "scopeSpans": [scope]}
    return msgspec.json.encode({"resourceSpans": [resource]}) + b"\n"


def _json_span(span: OutSpan) -> Json:
    return {
        "traceId": span.trace,
        "spanId": span.id,
        "parentSpanId": span.parent or "",
        "name": span.name,
        "kind": 1,
        "startTimeUnixNano": str(span.start_ns),
        "endTimeUnixNano": str(span.end_ns),
        "attributes": _json_attributes(span.attributes),
        "status": {"code": 1} if span.failure is None else {"code": 2, "message": span.failure},
    }


def _json_attributes(attributes: Json) -> list[Json]:
    return [{"key": key, "value": _json_value(value)} for key, value in attributes.items()]


def _json_value(value: Any) -> Json:
    if isinstance(value, list):
        return {"arrayValue": {"values": [_json_value(item) for item in value]}}
    if isinstance(value, int):
        return {"intValue": str(value)}
    return {"doubleValue": value} if isinstance(value, float) else {"stringValue": value}
