"""OTLP trace requests, in protobuf and in JSON, as spans."""

import base64
import re
from collections.abc import Iterator
from typing import Any

from ..records import Json
from . import values
from .conventions import RawSpan
from .values import as_dict, dicts_in, first, word

_STATUS_ERROR = 2
_PARENT_IS_REMOTE = 0x300  # Its parent is in another service, so it is the root of all that we will see.
_PROJECT_KEYS = ("steplens.project", "openinference.project.name")
_RESOURCE_KEYS = ("resourceSpans", "resource_spans", "batches")
_SCOPE_KEYS = ("scopeSpans", "scope_spans", "instrumentationLibrarySpans")


def spans_in_protobuf(body: bytes) -> Iterator[RawSpan]:
    """A span with no valid ids has an empty `trace`. Raises ValueError if the body is no trace request."""
    from google.protobuf.message import DecodeError
    from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

    try:
        request = ExportTraceServiceRequest.FromString(body)
    except DecodeError:
        raise ValueError("it is not an OTLP trace request in protobuf") from None
    for resource in request.resource_spans:
        project = word(first(_attributes(resource.resource.attributes), *_PROJECT_KEYS))
        for scope in resource.scope_spans:
            library = scope.scope.name
            for span in scope.spans:
                yield _protobuf_span(span, library, project)


def _protobuf_span(span: Any, library: str, project: str | None) -> RawSpan:
    trace, own, parent = _hex(span.trace_id, 16), _hex(span.span_id, 8), _hex(span.parent_span_id, 8)
    return RawSpan(
        own and trace,
        own,
        parent if parent and span.flags & _PARENT_IS_REMOTE != _PARENT_IS_REMOTE else None,
        span.name or "span",
        values.checked_us(span.start_time_unix_nano // 1000),
        values.checked_us(span.end_time_unix_nano // 1000),
        _attributes(span.attributes),
        span.status.message if span.status.code == _STATUS_ERROR else None,
        [(event.name, _attributes(event.attributes)) for event in span.events],
        library,
        project,
    )


def _hex(given: bytes, length: int) -> str:
    return given.hex() if len(given) == length and any(given) else ""


def _attributes(pairs: Any) -> Json:
    return {pair.key: pair.value.string_value or _value(pair.value) for pair in pairs}


def _value(value: Any) -> Any:
    kind = value.WhichOneof("value")
    if kind == "array_value":
        return [_value(item) for item in value.array_value.values]
    return _attributes(value.kvlist_value.values) if kind == "kvlist_value" else kind and getattr(value, kind)


def is_otlp(record: Json) -> bool:
    return any(isinstance(record.get(key), list) for key in _RESOURCE_KEYS)


def spans_in_json(request: Json) -> Iterator[RawSpan]:
    for resource in dicts_in(first(request, *_RESOURCE_KEYS)):
        project = word(first(_json_attributes(as_dict(resource.get("resource"))), *_PROJECT_KEYS))
        for scope in dicts_in(first(resource, *_SCOPE_KEYS)):
            library = word(as_dict(first(scope, "scope", "instrumentationLibrary")).get("name")) or ""
            for span in dicts_in(scope.get("spans")):
                yield _json_span(span, library, project)


def _json_span(span: Json, library: str, project: str | None) -> RawSpan:
    own, status = _json_id(first(span, "spanId", "span_id"), 8), as_dict(span.get("status"))
    is_remote = (values.count(span.get("flags")) or 0) & _PARENT_IS_REMOTE == _PARENT_IS_REMOTE
    has_failed = status.get("code") in (_STATUS_ERROR, "STATUS_CODE_ERROR")
    return RawSpan(
        own and _json_id(first(span, "traceId", "trace_id"), 16),
        own,
        None if is_remote else _json_id(first(span, "parentSpanId", "parent_span_id"), 8) or None,
        word(span.get("name")) or "span",
        _json_time(first(span, "startTimeUnixNano", "start_time_unix_nano")),
        _json_time(first(span, "endTimeUnixNano", "end_time_unix_nano")),
        _json_attributes(span),
        (values.text(status.get("message")) or "") if has_failed else None,
        [(word(event.get("name")) or "", _json_attributes(event)) for event in dicts_in(span.get("events"))],
        library,
        project,
    )


def _json_id(given: Any, length: int) -> str:
    """The specification says hex, and protobuf's own JSON says base64."""
    try:
        return _hex(bytes.fromhex(given) if len(given) == 2 * length else base64.b64decode(given, "-_"), length)
    except (TypeError, ValueError):
        return ""


def _json_time(nanoseconds: Any) -> int | None:
    try:
        return values.checked_us(int(nanoseconds) // 1000)
    except (TypeError, ValueError, OverflowError):
        return None


def _json_attributes(holder: Json, key: str = "attributes") -> Json:
    return {str(pair.get("key")): _json_value(pair.get("value")) for pair in dicts_in(holder.get(key))}


def _json_value(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    kind, given = next(iter(value.items()), ("", None))
    if kind.startswith("array"):
        return [_json_value(item) for item in values.as_list(as_dict(given).get("values"))]
    if kind.startswith("kvlist"):
        return _json_attributes(as_dict(given), "values")
    is_whole_number = kind.startswith("int") and re.fullmatch(r"-?[0-9]{1,20}", str(given))
    return int(str(given)) if is_whole_number else given
