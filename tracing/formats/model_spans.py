"""A model call from a span's attributes: OpenInference, OpenTelemetry GenAI old and new, and their near relatives."""

from ..endpoints import without_credentials
from ..records import Json, Message, Step
from . import chat, values
from .flattened import Pairs, messages_from, nested, split_lists
from .model_calls import read_reply, read_request, read_settings
from .values import as_dict, count, dicts_in, first, word

MODEL_KEYS = ("gen_ai.request.model", "llm.request.model_name", "llm.model_name", "ai.model.id")
Events = list[tuple[str, Json]]
Lists = dict[str, list[Pairs]]

_REQUEST_KEYS = ("gen_ai.prompt", "ai.prompt.messages", "input.value", "gcp.vertex.agent.llm_request")
_REPLY_KEYS = ("output.value", "gcp.vertex.agent.llm_response", "gen_ai.completion", "gen_ai.output")
_INPUT_TOKENS = (
    *("llm.token_count.prompt", "gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens"),
    *("ai.usage.inputTokens", "ai.usage.promptTokens"),
)
_OUTPUT_TOKENS = (
    *("llm.token_count.completion", "gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens"),
    *("ai.usage.outputTokens", "ai.usage.completionTokens"),
)


def read_tokens(step: Step, attributes: Json) -> None:
    step.input_tokens = count(first(attributes, *_INPUT_TOKENS))
    step.output_tokens = count(first(attributes, *_OUTPUT_TOKENS))


def read_model_span(step: Step, attributes: Json, events: Events, metadata: Json) -> list[Message]:
    """Returns the prompt."""
    for name, details in events:
        if name.startswith(("gen_ai.client.inference", "gen_ai.content.")):
            attributes = details | attributes
    attributes, lists = split_lists(attributes)
    _read_model(step, attributes, metadata)
    _read_figures(step, attributes)
    step.tools = step.tools or _tools(attributes, lists)
    logged = [details | {"event.name": name} for name, details in events] + dicts_in(attributes.get("events"))
    prompt = _prompt(step, attributes, lists, logged)
    _read_reply(step, attributes, lists, logged)
    return prompt


def _read_model(step: Step, attributes: Json, metadata: Json) -> None:
    parameters = as_dict(attributes.get("llm.invocation_parameters"))
    asked = {key[15:]: value for key, value in attributes.items() if key.startswith("gen_ai.request.")}
    read_settings(
        step, {"temperature": metadata.get("ls_temperature")} | as_dict(parameters.get("options")) | parameters | asked
    )
    step.response_model = word(first(attributes, "gen_ai.response.model", "llm.response.model_name", "llm.model_name"))
    named = metadata.get("ls_model_name") or first(parameters, "model", "model_name") or first(attributes, *MODEL_KEYS)
    step.name = word(named) or step.response_model or step.name
    provider = first(attributes, "gen_ai.provider.name", "llm.provider", "gen_ai.system", "llm.system")
    provider = metadata.get("ls_provider") or provider or str(attributes.get("ai.model.provider", "")).partition(".")[0]
    step.provider = (word(provider) or "").lower() or None
    step.purpose = word(metadata.get("lc_source"))
    step.endpoint = _endpoint(word(attributes.get("server.address")), count(attributes.get("server.port")))


def _endpoint(address: str | None, port: int | None) -> str | None:
    if address and "://" not in address:
        address = f"https://{address}" if port in (None, 443) else f"http://{address}:{port}"
    try:
        return address and without_credentials(address)
    except ValueError:
        return None


def _read_figures(step: Step, attributes: Json) -> None:
    read_tokens(step, attributes)
    step.cached_tokens = count(
        first(attributes, "llm.token_count.prompt_details.cache_read", "gen_ai.usage.cache_read.input_tokens")
    )
    step.cache_write_tokens = count(
        first(attributes, "llm.token_count.prompt_details.cache_write", "gen_ai.usage.cache_creation.input_tokens")
    )
    step.cost_usd = values.number(first(attributes, "llm.cost.total", "gen_ai.usage.cost", "operation.cost"))
    if (seconds := values.number(attributes.get("gen_ai.response.time_to_first_chunk"))) is not None:
        step.first_token_ms = seconds * 1e3
    reason = first(attributes, "llm.finish_reason", "gen_ai.response.finish_reasons", "ai.response.finishReason")
    step.finish_reason = word((values.as_list(reason) or [reason])[0])


def _items(lists: Lists, *names: str) -> list[Json]:
    return [nested(pairs) for pairs in first(lists, *names) or ()]


def _tools(attributes: Json, lists: Lists) -> list[Json]:
    listed = [tool.get("json_schema", tool) for tool in _items(lists, "llm.tools", "llm.request.functions")]
    whole = listed or first(attributes, "gen_ai.tool.definitions", "ai.prompt.tools")
    return chat.tools_in(whole or as_dict(attributes.get("model_request_parameters")).get("function_tools"))


def _prompt(step: Step, attributes: Json, lists: Lists, logged: list[Json]) -> list[Message]:
    if whole := attributes.get("gen_ai.input.messages"):
        prompt = chat.messages_in(whole)
    elif items := first(lists, "llm.input_messages", "gen_ai.prompt"):
        prompt = messages_from(items)
    elif texts := attributes.get("llm.prompts") or _items(lists, "llm.prompts"):
        prompt, step.labels = chat.messages_in(texts), {"api": "completion"}
    else:
        prompt = chat.messages_in([message for message in map(_logged_message, logged) if message])
    prompt = prompt or read_request(step, first(attributes, *_REQUEST_KEYS))
    instructions = attributes.get("gen_ai.system_instructions")
    if instructions and not (prompt and prompt[0].role == "system"):
        return chat.messages_in([{"role": "system", "content": values.parsed(instructions)}]) + prompt
    return prompt


def _logged_message(event: Json) -> Json | None:
    """The older conventions log each message as an event, such as `gen_ai.user.message`."""
    parts = str(event.get("event.name")).split(".")
    if len(parts) != 3 or (parts[0], parts[2]) != ("gen_ai", "message"):
        return None
    return {"role": parts[1]} | event | as_dict(event.get("gen_ai.event.content"))


def _read_reply(step: Step, attributes: Json, lists: Lists, logged: list[Json]) -> None:
    whole = first(attributes, *_REPLY_KEYS)
    if isinstance(whole, str) and whole.startswith('{"generations"'):
        return read_reply(step, whole)  # LangChain's own record is the fuller one: only it has the malformed calls.
    listed = _items(lists, "llm.output_messages", "gen_ai.completion", "llm.choices")
    choice = next((event for event in logged if event.get("event.name") == "gen_ai.choice"), None)
    if listed := dicts_in(attributes.get("gen_ai.output.messages")) or listed:
        read_reply(step, [{"role": "assistant"} | message for message in listed])
    elif choice:
        choice = choice | as_dict(choice.get("gen_ai.event.content"))
        message = as_dict(choice.get("message")) or {"content": values.parsed(choice.get("message"))}
        read_reply(step, choice | {"message": {"role": "assistant"} | message})
    elif "ai.response.text" in attributes or "ai.response.toolCalls" in attributes:
        said = {"content": attributes.get("ai.response.text"), "tool_calls": attributes.get("ai.response.toolCalls")}
        read_reply(step, {"role": "assistant"} | said)
    read_reply(step, whole)
