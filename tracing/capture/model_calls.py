"""Reads what LangChain reports about a model call: the request's settings, and the reply."""

import ast
import re
from functools import lru_cache
from typing import Any

from ..endpoints import ollama_url, openai_url, without_credentials
from ..records import Json, Step
from .snapshot import actions_of, reasoning_of, snapshot, text_of

# Only these are kept: headers, bodies and client options hold credentials in the clear.
_SETTINGS = frozenset({
    "temperature", "top_p", "top_k", "seed", "stop", "max_tokens", "max_completion_tokens", "frequency_penalty",
    "presence_penalty", "reasoning_effort", "tool_choice", "parallel_tool_calls", "response_format", "num_ctx",
    "num_predict", "repeat_penalty", "repeat_last_n", "mirostat", "format", "reasoning", "verbosity", "logit_bias",
})  # fmt: skip
_ENDPOINT_KEYS = ("base_url", "openai_api_base", "api_base", "azure_endpoint", "anthropic_api_url")
_THINKING = re.compile(r"\s*<think>(.*?)</think>\s*", re.S)
_REPR_FIELD = re.compile(r"""[(, ](\w+)=|'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\"""")  # Strings are matched to be skipped.


def describe_request(step: Step, serialized: Json, metadata: Json, parameters: Json, earlier: Json) -> None:
    """`earlier` are the settings of the call before, which are shared if they are the same."""
    built_with = serialized.get("kwargs") or {}
    step.provider = metadata.get("ls_provider")
    if step.provider == "ollama":
        built_with = _fields_in_repr(serialized.get("repr") or "") | (parameters.get("options") or {})
    step.name = str(
        metadata.get("ls_model_name")
        or parameters.get("model")
        or parameters.get("model_name")
        or serialized.get("name")
        or "model"
    )
    given = [*built_with.items(), ("temperature", metadata.get("ls_temperature")), *parameters.items()]
    settings = {key: value for key, value in given if key in _SETTINGS and value is not None}
    if "max_completion_tokens" in settings:
        settings["max_tokens"] = settings.pop("max_completion_tokens")
    if isinstance(schema := settings.get("response_format"), type):
        settings["response_format"] = _response_format(schema)
    step.settings = earlier if settings == earlier else snapshot(settings)
    step.endpoint = _endpoint(step.provider, built_with)
    step.purpose = metadata.get("lc_source")


def _response_format(schema: type) -> Json:
    from langchain_core.utils.function_calling import convert_to_openai_function

    function = convert_to_openai_function(schema, strict=True)
    return {
        "type": "json_schema",
        "json_schema": {"name": function["name"], "schema": function["parameters"], "strict": True},
    }


@lru_cache(maxsize=32)
def _fields_in_repr(text: str) -> Json:
    """ChatOllama shows its settings nowhere else. The repr need not be valid Python, so each value is read alone."""
    fields: Json = {}
    starts = [found for found in _REPR_FIELD.finditer(text) if found[1]]
    for found, following in zip(starts, [*starts[1:], None], strict=True):
        if found[1] in _SETTINGS or found[1] == "base_url":
            try:
                value = text[found.end() : following.start() if following else -1]
                fields.setdefault(found[1], ast.literal_eval(value.rstrip(", ")))
            except (SyntaxError, ValueError):
                continue
    return fields


def _endpoint(provider: str | None, built_with: Json) -> str | None:
    url = next((built_with[key] for key in _ENDPOINT_KEYS if isinstance(built_with.get(key), str)), None)
    if url is None and provider == "ollama":
        url = ollama_url()
    if url is None and provider == "openai" and built_with:
        url = openai_url()
    return url and without_credentials(url)


def tools_offered(parameters: Json) -> list[Any]:
    functions = parameters.get("functions") or ()
    return parameters.get("tools") or [{"type": "function", "function": function} for function in functions]


def describe_reply(step: Step, result: Any, chunk_usage: list[Json]) -> None:
    """`result` is an LLMResult, and `chunk_usage` the usage that its streamed chunks carried."""
    if not (result and result.generations and result.generations[0]):
        return
    generation = result.generations[0][0]
    message = getattr(generation, "message", None)
    facts = (generation.generation_info or {}) | (message.response_metadata if message else {})
    step.output = text_of(message.content) if message else generation.text
    step.finish_reason = _text(facts.get("finish_reason") or facts.get("done_reason") or facts.get("stop_reason"))
    step.response_model = _text(facts.get("model_name") or facts.get("model"))
    if message:
        step.actions = actions_of(message)
        thinking, said = split_thinking(step.output)
        parts = [reasoning_of(message), thinking, said if step.actions and not step.purpose else ""]
        step.thought = "\n".join(part.strip() for part in parts if part.strip()) or None
    usage = getattr(message, "usage_metadata", None) or _older_usage(result.llm_output or {}, facts)
    if usage.get("total_cost") == 0:
        step.cache_hit, step.input_tokens, step.output_tokens = True, 0, 0
        return
    _count_tokens(step, usage, chunk_usage)
    if "eval_duration" in facts:
        times_ns = map(facts.get, ("load_duration", "prompt_eval_duration", "eval_duration"))
        step.load_ms, step.prefill_ms, step.decode_ms = (None if ns is None else ns / 1e6 for ns in times_ns)


def split_thinking(reply: str) -> tuple[str, str]:
    """Local reasoning models put their thinking into the text."""
    found = _THINKING.match(reply)
    return (found[1], reply[found.end() :]) if found else ("", reply)


def _text(value: Any) -> str | None:
    return None if value is None else str(value)


def _older_usage(llm_output: Json, facts: Json) -> Json:
    """Text models have no message to carry their usage."""
    usage = llm_output.get("token_usage") or {}
    return {
        "input_tokens": usage.get("prompt_tokens", facts.get("prompt_eval_count")),
        "output_tokens": usage.get("completion_tokens", facts.get("eval_count")),
    }


def _count_tokens(step: Step, usage: Json, chunk_usage: list[Json]) -> None:
    repeated = [chunk for chunk in chunk_usage if chunk.get("input_tokens")]
    if len(repeated) > 1:  # The server sent its running total with each chunk, and LangChain added them up.
        usage = repeated[-1]
    details = usage.get("input_token_details") or {}
    step.input_tokens, step.output_tokens = usage.get("input_tokens"), usage.get("output_tokens")
    step.cached_tokens, step.cache_write_tokens = details.get("cache_read"), details.get("cache_creation")
