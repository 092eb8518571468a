"""LangSmith's run records, as spans. A record may be whole, or come as a post and a patch."""

from collections.abc import Iterator

from ..records import Json
from . import values
from .conventions import RawSpan
from .values import as_dict, dicts_in, first, word

_UUID_LENGTH = 36


def is_langsmith(record: Json) -> bool:
    return ("id" in record or "run_id" in record) and (
        "run_type" in record or "dotted_order" in record or record.get("operation") == "patch"
    )


class Records:
    """Collects a file's records, since a patch may come anywhere after its post."""

    def __init__(self) -> None:
        self._by_id: dict[str, Json] = {}
        self._roots: dict[str, str] = {}

    def add(self, record: Json) -> None:
        waiting = [record]
        while waiting:
            record = waiting.pop()
            if (own := word(first(record, "id", "run_id"))) is None:
                raise ValueError("the run record has no id")
            earlier = self._by_id.get(own, {})
            given = {key: value for key, value in record.items() if value not in (None, {}, []) and key != "child_runs"}
            extra = as_dict(earlier.get("extra")) | as_dict(record.get("extra")) | {"runtime": None}
            self._by_id[own] = earlier | given | {"extra": extra, "serialized": None}
            waiting += [child | {"parent_run_id": own} for child in reversed(dicts_in(record.get("child_runs")))]

    def traces(self) -> Iterator[Iterator[RawSpan]]:
        members: dict[str, list[str]] = {}
        for own in self._by_id:
            members.setdefault(self._trace_of(own), []).append(own)
        for trace, ids in members.items():
            yield (_span(trace, own, self._by_id.pop(own)) for own in ids)

    def _trace_of(self, own: str) -> str:
        """Older records name only their parent."""
        path: dict[str, None] = {}
        while own not in self._roots and own not in path:
            path[own] = None
            record = self._by_id.get(own, {})
            named = (
                word(record.get("trace_id")) or str(record.get("dotted_order", "")).partition(".")[0][-_UUID_LENGTH:]
            )
            if named:
                self._roots[own] = named
            own = own if named else word(record.get("parent_run_id")) or own
        root = self._roots.get(own, own)
        self._roots |= dict.fromkeys(path, root)
        return root


def _span(trace: str, own: str, record: Json) -> RawSpan:
    extra, kind = record["extra"], str(record.get("run_type"))
    metadata = as_dict(extra.get("metadata")) or as_dict(first(record, "metadata", "custom_metadata"))
    inputs, outputs = values.parsed(record.get("inputs")), values.parsed(record.get("outputs"))
    started_us = values.time_us(record.get("start_time"))
    attributes = {
        "openinference.span.kind": kind,
        "input.value": _only(inputs, "input", "query" if kind == "retriever" else "input") if kind != "llm" else inputs,
        "output.value": _only(outputs, "output", "outputs"),
        "metadata": metadata,
        "tag.tags": record.get("tags"),
        "tool.id": extra.get("tool_call_id"),
    }
    if kind == "llm":
        attributes |= _model_attributes(record, started_us)
    is_from_langchain = kind in ("prompt", "parser") or any(
        ":" in str(tag) for tag in values.as_list(record.get("tags"))
    )
    return RawSpan(
        trace,
        own,
        word(record.get("parent_run_id")),
        word(record.get("name")) or "run",
        started_us,
        values.time_us(record.get("end_time")),
        {key: value for key, value in attributes.items() if value is not None},
        values.text(record.get("error") or None),
        library="langchain" if is_from_langchain else "",
        is_unfinished="start_time" in record and not first(record, "end_time", "outputs", "error"),
    )


def _model_attributes(record: Json, started_us: int | None) -> Json:
    tokens = [event.get("time") for event in dicts_in(record.get("events")) if event.get("name") == "new_token"]
    first_token_us = values.time_us(record.get("first_token_time") or next(iter(tokens), None))
    usage = as_dict(record.get("token_usage")) | record
    return {
        "llm.invocation_parameters": record["extra"].get("invocation_params"),
        "llm.token_count.prompt": usage.get("prompt_tokens") or None,
        "llm.token_count.completion": usage.get("completion_tokens") if usage.get("prompt_tokens") else None,
        "llm.cost.total": record.get("total_cost") or None,
        "gen_ai.response.time_to_first_chunk": first_token_us and started_us and (first_token_us - started_us) / 1e6,
    }


def _only(value: object, *keys: str) -> object:
    """LangSmith wraps whatever is no dict in one."""
    return next(iter(value.values())) if isinstance(value, dict) and len(value) == 1 and value.keys() & keys else value
