"""Messages and tool lists, in the shapes of OpenAI, Anthropic, Gemini, LangChain, OpenTelemetry and the AI SDK."""

from typing import Any

from ..capture.snapshot import text_of
from ..records import Action, Json, Message
from . import values
from .values import as_dict, as_list, dicts_in, first, word

_ROLES = {
    "human": "user",
    "ai": "assistant",
    "model": "assistant",
    "developer": "system",
    "aimessagechunk": "assistant",
    "tool-call": "assistant",
    "tool-response": "user",
    **{role: role for role in ("system", "user", "assistant", "tool", "function")},
}
_CALLS = ("tool_call", "tool_use", "tool-call", "function_call")
_RESULTS = ("tool_call_response", "tool_result", "tool-result", "function_call_output")
_THOUGHTS = ("reasoning", "thinking")


def unwrapped(message: Json) -> Json:
    """LangChain puts a message's fields under `kwargs` or `data`, and OpenInference under `message`."""
    if "role" in message or "content" in message:
        return message
    inner = first(message, "kwargs", "data", "message")
    if not isinstance(inner, dict):
        return message
    if "role" in inner or "type" in inner:
        return inner
    class_path = as_list(message.get("id")) or [message.get("type")]
    return inner | {"type": str(class_path[-1]).removesuffix("Chunk").removesuffix("Message")}


def role_of(message: Json) -> str | None:
    """None if this is no message."""
    if (role := message.get("role")) is not None:
        role = str(role).strip().lower().removeprefix("messagerole.")
        return _ROLES.get(role, role)
    kind = message.get("type")
    if kind in _CALLS or kind == "reasoning":  # The Responses API lists these beside messages.
        return "assistant"
    return "tool" if kind in _RESULTS else _ROLES.get(str(kind).lower())


def is_message(value: Any) -> bool:
    return isinstance(value, dict) and role_of(unwrapped(value)) is not None


def messages_in(items: Any) -> list[Message]:
    items = values.parsed(items)
    if isinstance(items, list) and len(items) == 1 and isinstance(items[0], list) and dicts_in(items[0]):
        items = items[0]  # LangChain's batch of one prompt.
    found: list[Message] = []
    for item in items if isinstance(items, list) else [] if items is None else [items]:
        if isinstance(item, dict):
            _add_message(found, unwrapped(item))
        elif isinstance(item, list) and len(item) == 2:
            _add_message(found, {"role": item[0], "content": item[1]})
        elif isinstance(item, str):
            found.append(Message("user", item))
    return found


def _add_message(found: list[Message], fields: Json) -> None:
    if "role" not in fields and fields.get("type") in (*_CALLS, *_RESULTS, "reasoning"):
        if fields["type"] in _CALLS and found and found[-1].role == "assistant":
            found[-1].actions = [*found[-1].actions, action_from(fields)]
            return
        if fields["type"] == "reasoning":
            return
        fields = {"role": role_of(fields), "content": [fields]}
    role = role_of(fields) or "user"
    message = Message(role, name=word(fields.get("name")))
    content = first(fields, "content", "parts", "contents", "text")
    results: list[Message] = []
    if isinstance(content, list):
        _read_parts(content, message, results)
    elif content is not None:
        message.content = values.text(content) or ""
    if role == "tool":
        message.call_id = word(first(fields, "tool_call_id", "toolCallId", "id"))
    elif role == "assistant":
        message.actions = _listed_actions(fields) or message.actions
    found += results
    if message.content or message.actions or not results:
        found.append(message)


def _read_parts(parts: list[Any], message: Message, results: list[Message]) -> None:
    texts, actions = [], []
    for part in parts:
        if not isinstance(part, dict):
            texts.append(values.text(part) or "")
            continue
        part = as_dict(part.get("message_content")) or part
        kind = part.get("type")
        if call := part if kind in _CALLS else first(part, "function_call", "functionCall", "toolUse"):
            actions.append(action_from(as_dict(call)))
        elif result := part if kind in _RESULTS else first(part, "function_response", "functionResponse", "toolResult"):
            results.append(_result_from(as_dict(result)))
        elif kind in ("text", "input_text", "output_text") or (kind is None and "text" in part):
            texts.append("" if part.get("thought") else values.text(first(part, "text", "content")) or "")
        elif kind not in _THOUGHTS:
            texts.append(text_of([values.data(part | {"type": word(kind)} if kind else part)]))
    message.content, message.actions = "".join(texts), actions


def _result_from(part: Json) -> Message:
    result = first(part, "response", "result", "content", "output")
    is_blocks = isinstance(result, list) and all(isinstance(block, dict) and "text" in block for block in result)
    content = "".join(str(block["text"]) for block in result) if is_blocks else values.text(result)
    call_id = word(first(part, "call_id", "tool_use_id", "toolCallId", "toolUseId", "id"))
    return Message("tool", content or "", call_id=call_id, name=word(first(part, "name", "toolName")))


def _listed_actions(fields: Json) -> list[Action]:
    actions = [action_from(call) for call in dicts_in(first(fields, "tool_calls", "toolCalls"))]
    for call in dicts_in(fields.get("invalid_tool_calls")):
        actions.append(Action(word(call.get("name")) or "", values.text(call.get("args")), word(call.get("id")), True))
    if actions:
        return actions
    if call := as_dict(fields.get("function_call")):
        return [action_from(call)]
    if "function_call_name" in fields:
        call = {"name": fields["function_call_name"], "arguments": fields.get("function_call_arguments_json")}
        return [action_from(call)]
    extra = as_dict(fields.get("additional_kwargs"))
    return _listed_actions(extra | {"additional_kwargs": None}) if extra else []


def action_from(call: Json) -> Action:
    call = as_dict(call.get("tool_call")) or call
    function = as_dict(call.get("function")) or call
    given = first(function, "arguments", "args", "input")
    arguments = {} if given is None else values.data(given)
    name, call_id = word(first(function, "name", "toolName")), word(first(call, "call_id", "toolCallId", "id"))
    return Action(name or "", arguments, call_id, malformed=isinstance(arguments, str) and "{" in arguments[:20])


def reasoning_in(fields: Json) -> str:
    own = first(fields, "reasoning_content") or as_dict(fields.get("additional_kwargs")).get("reasoning_content")
    content = first(fields, "content", "parts")
    parts = dicts_in(content) if isinstance(content, list) else []
    thoughts = [part for part in parts if part.get("type") in _THOUGHTS or part.get("thought")]
    said = [own, *(first(part, "thinking", "reasoning", "content", "text") for part in thoughts)]
    return "\n".join(thought for thought in said if isinstance(thought, str))


def tools_in(listed: Any) -> list[Json]:
    """In OpenAI's format."""
    tools = []
    for entry in map(as_dict, as_list(listed)):
        declared = dicts_in(first(entry, "function_declarations", "functionDeclarations"))
        for given in declared or [as_dict(entry.get("function")) or entry]:
            if name := word(given.get("name")):
                schema = first(given, "parameters", "input_schema", "inputSchema", "parameters_json_schema")
                function = {"name": name, "description": values.text(given.get("description")) or ""}
                tools.append({"type": "function", "function": function | {"parameters": as_dict(values.data(schema))}})
    return tools
