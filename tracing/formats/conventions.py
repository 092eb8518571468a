"""What a span is, by its attributes. Every span-like source is read here, so all of them give the same runs."""

import re
from typing import Any

import msgspec
from msgspec import Struct

from ..capture import classic, payloads
from ..outcomes import status_of_error
from ..records import Json, Message, Step, StepKind
from ..store.spans import Role, Span
from . import chat, values
from .flattened import nested, split_lists
from .model_spans import MODEL_KEYS, Events, read_model_span, read_tokens
from .spans_out import OWN_ATTRIBUTE, OWN_FIELDS
from .values import as_dict, dicts_in, first, word

_KINDS: dict[str, StepKind] = {
    **dict.fromkeys(("llm", "chat", "text_completion", "generate_content", "call_llm", "completion"), "model"),
    **dict.fromkeys(("tool", "execute_tool", "ai.toolcall"), "tool"),
    **dict.fromkeys(("retriever", "retrieval"), "retriever"),
    **dict.fromkeys(("agent", "invoke_agent", "invoke_workflow"), "agent"),
}
_KIND_KEYS = (
    "openinference.span.kind",
    "gen_ai.operation.name",
    "traceloop.span.kind",
    "llm.request.type",
    "ai.operationId",
)
_PLUMBING = re.compile(r"Runnable[A-Z]|\w*(?:PromptTemplate|OutputParser)$|Channel(?:Write|Read)|__\w+__$|_write$")
_INPUT_KEYS = (
    *("gen_ai.tool.call.arguments", "gcp.vertex.agent.tool_call_args", "input.value", "gen_ai.input.messages"),
    *(
        "tool_arguments",
        "gen_ai.tool.args",
        "ai.toolCall.args",
        "traceloop.entity.input",
        "gen_ai.retrieval.query.text",
    ),
)
_OUTPUT_KEYS = (
    *("gen_ai.tool.call.result", "gcp.vertex.agent.tool_response", "final_result", "output.value"),
    *("gen_ai.output.messages", "tool_response", "gen_ai.output", "ai.toolCall.result", "traceloop.entity.output"),
)
_READ_ELSEWHERE = {*_INPUT_KEYS, *_OUTPUT_KEYS, "input.mime_type", "output.mime_type", "metadata", OWN_ATTRIBUTE}
_TOOL_IN_NAME = re.compile(r"^(?:execute_tool |running tool: |tool\.)")
_RAISED = re.compile(r"^(?:\w+\.)*(\w*(?:Error|Exception|Interrupt|Exit|Command|Reached|Stopped))(?:: |\(|$)", re.M)


class RawSpan(Struct):
    trace: str
    id: str
    parent: str | None
    name: str
    started_us: int | None
    ended_us: int | None
    attributes: Json
    failure: str | None = None  # Empty if it failed and does not say why.
    events: Events = []
    library: str = ""  # The instrumentation that made it.
    project: str | None = None
    is_unfinished: bool = False


def span_from(raw: RawSpan) -> Span:
    attributes = raw.attributes
    metadata = as_dict(attributes.get("metadata"))
    kind, role = _kind_and_role(raw, metadata)
    step = Step(0, kind, raw.name, "abandoned" if raw.is_unfinished else "ok", started_us=raw.started_us)
    if raw.started_us is not None and raw.ended_us is not None and raw.ended_us >= raw.started_us:
        step.duration_ms = (raw.ended_us - raw.started_us) / 1e3
    span = Span(raw.id, raw.parent, role, step, library=raw.library, project=raw.project)
    conversation = first(attributes, "session.id", "gen_ai.conversation.id") or first(
        metadata, "thread_id", "session_id"
    )
    span.conversation = word(conversation)
    if raw.parent is None:
        span.tags = [tag for tag in map(word, values.as_list(attributes.get("tag.tags"))) if tag]
    if kind == "model":
        span.messages = read_model_span(step, attributes, raw.events, metadata)
    elif kind == "tool":
        _read_tool(step, attributes, metadata)
    elif kind == "retriever":
        _read_retriever(step, attributes)
    else:
        _read_container(span, raw)
    if raw.failure is not None or "error.type" in attributes:
        _read_failure(step, raw)
    if OWN_ATTRIBUTE in attributes:
        span.step = _with_own_fields(step, as_dict(attributes[OWN_ATTRIBUTE]))
    return span


def _with_own_fields(step: Step, given: Json) -> Step:
    """Our own spans also carry what the conventions have no name for."""
    own = {field: given[field] for field in OWN_FIELDS if field in given}
    return msgspec.convert(msgspec.structs.asdict(step) | own, Step)


def _kind_and_role(raw: RawSpan, metadata: Json) -> tuple[StepKind, Role]:
    attributes, name = raw.attributes, raw.name
    declared = [str(attributes[key]).lower() for key in _KIND_KEYS if key in attributes]
    kind = next((_KINDS[each] for each in declared if each in _KINDS), None)
    if kind in ("model", "tool", "retriever"):
        return kind, "step"
    if metadata.get("langgraph_node") == name:
        in_create_agent = metadata.get("ls_integration") == "langchain_create_agent"
        is_frameworks = name.startswith("__") or (in_create_agent and (name in ("model", "tools") or "." in name))
        return "node", "framework_node" if is_frameworks else "graph_node"
    if name == "AgentExecutor":
        return "agent", "step"
    if "langchain" in raw.library or "langgraph_node" in metadata or _PLUMBING.match(name):
        return "node", "plumbing"  # OpenInference calls every chain with "agent" in its name an AGENT.
    if kind is None and set(declared) <= {"unknown"} | {each for each in declared if each.startswith("ai.")}:
        if "gen_ai.tool.name" in attributes or "tool.name" in attributes or _is_tool_by_name(raw):
            return "tool", "step"
        if first(attributes, *MODEL_KEYS) and "embed" not in name.lower():
            return "model", "step"
    return kind or "node", "step"


def _is_tool_by_name(raw: RawSpan) -> bool:
    return bool(_TOOL_IN_NAME.match(raw.name)) and raw.name.count(".") <= 1


def _read_tool(step: Step, attributes: Json, metadata: Json) -> None:
    named = first(attributes, "gen_ai.tool.name", "tool.name", "ai.toolCall.name", "traceloop.entity.name")
    step.name = word(named) or _TOOL_IN_NAME.sub("", step.name)
    step.input = values.arguments(first(attributes, *_INPUT_KEYS))
    call_id = first(attributes, "gen_ai.tool.call.id", "tool.id", "tool_call.id", "ai.toolCall.id")
    step.call_id = word(call_id or first(metadata, "lc_tool_call_id", "tool_call_id"))
    given = first(attributes, *_OUTPUT_KEYS)
    result = values.parsed(given)
    if isinstance(result, dict) and list(result) == ["output"]:
        given = result = result["output"]
    fields = chat.unwrapped(result) if isinstance(result, dict) else {}
    if "tool_call_id" in fields and "content" in fields:  # A ToolMessage.
        step.output, step.call_id = chat.messages_in([fields])[0].content, word(fields["tool_call_id"])
        has_failed = fields.get("status") == "error"
    else:
        step.output, has_failed = values.text(given), False
    if has_failed or step.name == classic.UNKNOWN_TOOL:
        step.status, step.error = "error", step.output


def _read_retriever(step: Step, attributes: Json) -> None:
    step.input = values.data(first(attributes, *_INPUT_KEYS))
    given = first(attributes, "gen_ai.retrieval.documents", *_OUTPUT_KEYS)
    listed = [nested(pairs) for pairs in split_lists(attributes)[1].get("retrieval.documents", ())]
    documents = listed or as_dict(given).get("documents") or given
    contents = [first(document, "content", "page_content") for document in dicts_in(documents)]
    step.output = "\n\n".join(map(str, contents)) if contents and all(contents) else values.text(given)


def _read_container(span: Span, raw: RawSpan) -> None:
    """Most containers repeat the whole conversation, so only what they add is kept."""
    step, attributes = span.step, raw.attributes
    if span.role in ("framework_node", "graph_node"):
        span.messages = _failed_results(attributes.get("output.value"))
    if raw.parent is not None and (span.role == "framework_node" or _PLUMBING.match(raw.name)):
        return
    outputs = _with_plain_messages(first(attributes, *_OUTPUT_KEYS))
    if span.role == "graph_node":
        step.output = payloads.update_as_text(outputs)
        return
    step.input = payloads.question_in(_with_plain_messages(first(attributes, *_INPUT_KEYS)))
    step.output = payloads.answer_in(outputs)
    read_tokens(step, attributes)
    if step.kind == "agent":
        step.name = word(first(attributes, "gen_ai.agent.name", "agent.name")) or step.name
    elif span.role == "step":  # We do not know what matters in it, so all of it is kept.
        unread = {key: value for key, value in attributes.items() if key not in _READ_ELSEWHERE}
        events = [details | {"name": name} for name, details in raw.events]
        step.labels = values.data({key: kept for key, kept in (("attributes", unread), ("events", events)) if kept})


def _with_plain_messages(value: Any) -> Any:
    """A chain's input or output, with its last messages in the form that `payloads` reads."""
    value = values.parsed(value)
    if isinstance(value, list) and len(value) == 1 and isinstance(as_dict(value[0]).get("update"), dict):
        value = as_dict(value[0])["update"]  # A Command.
    if isinstance(value, dict) and chat.is_message(inner := first(value, "new_message", "content") or value):
        value = [inner]
    elif isinstance(value, dict) and chat.is_message(value):
        value = [value]
    if isinstance(value, list) and value and all(map(chat.is_message, value)):
        value = {"messages": value}
    if isinstance(value, dict) and "messages" in value:
        listed = value["messages"]
        messages = chat.messages_in(listed[-2:] if isinstance(listed, list) else listed)
        return value | {"messages": [{"role": message.role, "content": message.content} for message in messages]}
    return value


def _failed_results(outputs: Any) -> list[Message]:
    """A tool that never ran has no span. Its failure shows only in the messages that a node returns."""
    if isinstance(outputs, str) and '"error"' not in outputs:
        return []
    outputs = values.parsed(outputs)
    failed: list[Json] = []
    for update in dicts_in(outputs) or [as_dict(outputs)]:
        update = as_dict(first(update, "update", "output")) or update
        for fields in map(chat.unwrapped, reversed(dicts_in(update.get("messages")))):
            if chat.role_of(fields) != "tool":
                break
            if fields.get("status") == "error":
                failed.append(fields)
    return chat.messages_in(failed[::-1])


def _read_failure(step: Step, raw: RawSpan) -> None:
    raised = next((details for name, details in reversed(raw.events) if name == "exception"), raw.attributes)
    kind = word(raised.get("exception.type") or raw.attributes.get("error.type"))
    said_kind, said = split_error(raw.failure or "")
    kind = kind.rpartition(".")[2] if kind else said_kind
    step.status = status_of_error(kind or "")
    if step.status not in ("ok", "cancelled"):
        step.error = values.text(raised.get("exception.message")) or said or kind or "It failed."
        step.error_type = None if step.status == "interrupted" else kind


def split_error(written: str) -> tuple[str | None, str]:
    """The exception's type and message, from `Type: message`, or from the end of a traceback."""
    start = max(written.rfind("Traceback (most recent call last)"), 0)
    found = _RAISED.search(written, start) if start or written.startswith("Traceback") else _RAISED.match(written)
    if found is None:
        return None, written.strip()
    return found[1], (written if found[0].endswith("(") else written[found.end() :]).strip()
