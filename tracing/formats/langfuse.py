"""Langfuse's trace downloads, API replies and observation exports, as spans."""

from collections.abc import Iterator

from ..records import Json
from . import values
from .conventions import RawSpan
from .values import as_dict, count, dicts_in, first, word

_KINDS = {"GENERATION": "LLM", **{kind: kind for kind in ("TOOL", "AGENT", "RETRIEVER", "EMBEDDING", "CHAIN")}}
_PARENT_KEYS = ("parentObservationId", "parent_observation_id")


def is_langfuse(record: Json) -> bool:
    trace = record["trace"] if isinstance(record.get("trace"), dict) else record
    listed = record.get("observations", trace.get("observations"))
    if isinstance(listed, list):
        is_trace = "id" in trace and "timestamp" in trace
        return is_trace or any(_is_observation(each) for each in dicts_in(listed))
    return _is_observation(record)


def _is_observation(record: Json) -> bool:
    has_place = first(record, "traceId", "trace_id") and first(record, "startTime", "start_time")
    return bool(has_place) and str(record.get("type")).isupper()


def spans_in(record: Json) -> Iterator[RawSpan]:
    if _is_observation(record):
        yield _span(record, None)
        return
    trace = as_dict(record.get("trace")) or record
    observations = dicts_in(record.get("observations")) or dicts_in(trace.get("observations"))
    spans = [_span(observation, word(trace.get("id"))) for observation in observations]
    roots = [span for span in spans if span.parent is None]
    own = {"input.value": _unquoted(trace.get("input")), "output.value": _unquoted(trace.get("output"))}
    own |= {"session.id": trace.get("sessionId"), "tag.tags": trace.get("tags")}
    if len(roots) != 1 and (trace_id := word(trace.get("id"))):  # The trace itself is then the root.
        started_us = values.time_us(trace.get("timestamp"))
        ended_us = max((span.ended_us for span in spans if span.ended_us), default=None)
        for span in roots:
            span.parent = "trace"
        yield RawSpan(trace_id, "trace", None, word(trace.get("name")) or "trace", started_us, ended_us, _known(own))
    elif roots:
        roots[0].attributes = _known(own) | roots[0].attributes
    yield from spans


def _span(observation: Json, trace_id: str | None) -> RawSpan:
    metadata, own = as_dict(observation.get("metadata")), word(observation.get("id")) or ""
    started_us = values.time_us(first(observation, "startTime", "start_time"))
    attributes = _known({
        "openinference.span.kind": _KINDS.get(str(observation.get("type"))),
        "input.value": _unquoted(observation.get("input")),
        "output.value": _unquoted(observation.get("output")),
        "metadata": {key: value for key, value in metadata.items() if key != "attributes"},
    })  # fmt: skip
    if observation.get("type") in ("GENERATION", "AGENT"):
        attributes |= _known(_model_attributes(observation, started_us))
    # It keeps the attributes of what came by OTLP. Those say more, and their tokens are no estimate.
    attributes |= as_dict(metadata.get("attributes"))
    if observation.get("type") == "GENERATION":
        attributes["openinference.span.kind"] = "LLM"
    has_failed = observation.get("level") == "ERROR"
    return RawSpan(
        own and (trace_id or word(first(observation, "traceId", "trace_id")) or ""),
        own,
        word(first(observation, *_PARENT_KEYS)),
        word(observation.get("name")) or "span",
        started_us,
        values.time_us(first(observation, "endTime", "end_time")),
        attributes,
        (values.text(first(observation, "statusMessage", "status_message")) or "") if has_failed else None,
        library=word(as_dict(metadata.get("scope")).get("name")) or "",
    )


def _model_attributes(observation: Json, started_us: int | None) -> Json:
    usage = as_dict(first(observation, "usageDetails", "usage_details"))
    older = {key: observation.get(key) for key in ("promptTokens", "completionTokens")}
    older |= as_dict(observation.get("usage"))
    first_token_us = values.time_us(first(observation, "completionStartTime", "completion_start_time"))
    costs = as_dict(first(observation, "costDetails", "cost_details"))
    return {
        "llm.model_name": first(observation, "model", "provided_model_name"),
        "llm.invocation_parameters": first(observation, "modelParameters", "model_parameters"),
        "llm.token_count.prompt": _tokens(usage, "input") or count(first(older, "input", "promptTokens")) or None,
        "llm.token_count.completion": _tokens(usage, "output")
        or count(first(older, "output", "completionTokens"))
        or None,
        "llm.token_count.prompt_details.cache_read": first(
            usage, "input_cache_read", "input_cached_tokens", "cache_read_input_tokens"
        ),
        "llm.cost.total": costs.get("total") or first(observation, "totalCost", "calculatedTotalCost") or None,
        "gen_ai.response.time_to_first_chunk": first_token_us and started_us and (first_token_us - started_us) / 1e6,
    }


def _tokens(usage: Json, side: str) -> int:
    """Langfuse takes cached and reasoning tokens out of `input` and `output`, and lists them apart."""
    return sum(count(tokens) or 0 for key, tokens in usage.items() if side in key)


def _unquoted(value: object) -> object:
    """Downloads hold inputs and outputs as JSON text, even those that are only a string."""
    listed = values.parsed(f"[{value}]") if isinstance(value, str) and value.startswith('"') else None
    return listed[0] if isinstance(listed, list) and len(listed) == 1 else value


def _known(attributes: Json) -> Json:
    return {key: value for key, value in attributes.items() if value is not None}
