"""A model call's request and reply, as providers and frameworks write them down whole."""

from typing import Any

from msgspec.structs import replace

from ..capture.model_calls import split_thinking
from ..records import Json, Message, Step
from . import chat, values
from .values import as_dict, count, dicts_in, first, word

SETTINGS = (
    *("temperature", "top_p", "top_k", "seed", "stop", "max_tokens", "frequency_penalty", "presence_penalty"),
    *("reasoning_effort", "tool_choice", "parallel_tool_calls", "response_format", "num_ctx", "num_predict"),
)
_SETTING_NAMES = {name: name for name in SETTINGS} | {
    **dict.fromkeys(("max_completion_tokens", "max_output_tokens", "maxTokens", "maxOutputTokens"), "max_tokens"),
    "stop_sequences": "stop",
}
_FINISH_KEYS = ("finish_reason", "done_reason", "stop_reason", "finishReason")
_OLLAMA_TIMES = ("load_duration", "prompt_eval_duration", "eval_duration")


def read_settings(step: Step, given: Json) -> None:
    """Only known settings are kept: the others can hold credentials."""
    found = {_SETTING_NAMES[key]: value for key, value in given.items() if key in _SETTING_NAMES and value is not None}
    if "stop" in found:
        stop = values.parsed(found["stop"])
        found["stop"] = [str(each) for each in stop] if isinstance(stop, list) else [str(stop)]
    step.settings = {key: v if type(v) is int else values.data(v) for key, v in found.items()} | step.settings
    if not step.tools and (listed := first(given, "tools", "functions")):
        step.tools = chat.tools_in(listed)


def read_request(step: Step, request: Any) -> list[Message]:
    """Returns the prompt."""
    request = values.parsed(request)
    if not isinstance(request, dict) or chat.is_message(request):
        return _without_tool_list(step, request)
    config = as_dict(request.get("config"))
    read_settings(step, request | config)
    system = first(request | config, "system", "system_instruction", "instructions")
    opening = chat.messages_in([{"role": "system", "content": system}]) if system else []
    prompt = first(request, "messages", "contents", "input", "prompts", "prompt")
    return opening + chat.messages_in(values.text(request) if prompt is None and request else prompt)


def _without_tool_list(step: Step, items: Any) -> list[Message]:
    """Langfuse appends the tools on offer to the prompt, each as a message."""
    if not isinstance(items, list):
        return chat.messages_in(items)
    kept, offered = [], []
    for item in items:
        content = item.get("content") if isinstance(item, dict) and item.get("role") == "tool" else None
        if isinstance(content, dict) and ("function" in content or "input_schema" in content):
            offered.append(content)
        else:
            kept.append(item)
    step.tools = step.tools or chat.tools_in(offered)
    return chat.messages_in(kept)


def read_reply(step: Step, reply: Any) -> None:
    """Fills in what the step lacks."""
    whole = values.parsed(reply)
    items, facts = _reply_items(whole)
    if items and isinstance(items[0], dict):
        fields = chat.unwrapped(items[0])
        facts = facts | fields | as_dict(fields.get("response_metadata"))
        step.thought = step.thought or chat.reasoning_in(fields) or None
    if step.output is None and whole is not None:
        said = chat.messages_in(items) if items else [Message("assistant", values.text(reply) or "")]
        if str(step.finish_reason or first(facts, *_FINISH_KEYS)).startswith("tool_call"):
            said = [_with_calls_from_text(message) for message in said]
        read_said(step, [message for message in said if message.role != "tool"])
    _read_facts(step, facts)


def _reply_items(reply: Any) -> tuple[list[Any], Json]:
    """The reply's messages, and what is written around them."""
    if isinstance(reply, list):
        if all(isinstance(item, dict) and "toolName" in item for item in reply):
            return [{"role": "assistant", "tool_calls": reply}] if reply else [], {}
        return reply if all(map(chat.is_message, reply)) else [], {}
    if not isinstance(reply, dict):
        return [], {}
    choices = values.as_list(first(reply, "generations", "choices", "candidates"))
    choice = as_dict(choices[0][0] if choices and isinstance(choices[0], list) and choices[0] else (choices or [0])[0])
    facts = reply | as_dict(reply.get("llm_output")) | choice | as_dict(choice.get("generation_info"))
    for message in (facts.get("message"), facts.get("content"), reply):
        if chat.is_message(message):
            return [message], facts
    if output := [item for item in dicts_in(reply.get("output")) if chat.is_message(item)]:
        return output, facts
    said = first(facts, "text", "completion", "response")
    return [{"role": "assistant", "content": said}] if choice or isinstance(said, str) else [], facts


def read_said(step: Step, said: list[Message]) -> None:
    step.output = next((message.content for message in said if message.content), "")
    step.actions = [action for message in said for action in message.actions]
    thinking, spoken = split_thinking(step.output)
    parts = [step.thought or "", thinking, spoken if step.actions else ""]
    step.thought = "\n".join(part.strip() for part in parts if part.strip()) or None


def _with_calls_from_text(message: Message) -> Message:
    """Some instrumentations write real tool calls into the content, as JSON."""
    calls = [] if message.actions else [call for call in dicts_in(message.content) if "function" in call]
    return replace(message, content="", actions=[chat.action_from(call) for call in calls]) if calls else message


def _read_facts(step: Step, facts: Json) -> None:
    step.finish_reason = step.finish_reason or word(first(facts, *_FINISH_KEYS))
    step.response_model = step.response_model or word(first(facts, "model_name", "model"))
    if step.input_tokens is None and step.output_tokens is None:
        read_usage(step, as_dict(first(facts, "usage_metadata", "token_usage", "usage")) or facts)
    if "eval_duration" in facts:
        times = [values.number(facts.get(key)) for key in _OLLAMA_TIMES]
        step.load_ms, step.prefill_ms, step.decode_ms = (None if ns is None else ns / 1e6 for ns in times)


def read_usage(step: Step, usage: Json) -> None:
    step.input_tokens = count(first(usage, "input_tokens", "prompt_tokens", "prompt_token_count", "prompt_eval_count"))
    step.output_tokens = count(
        first(usage, "output_tokens", "completion_tokens", "candidates_token_count", "eval_count")
    )
    details = as_dict(first(usage, "input_token_details", "prompt_tokens_details", "input_tokens_details"))
    step.cached_tokens = count(first(details, "cache_read", "cached_tokens"))
    step.cache_write_tokens = count(details.get("cache_creation"))
