"""The flags that several commands share."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from ..agent_core.setup import DEFAULT_MAX_STEPS, DEFAULT_MEMORY_TURNS, DEFAULT_TIMEOUT, Setup
from ..tracing.errors import SteplensError

RunId = Annotated[str, typer.Argument(metavar="RUN", help="A run's id, the start of one, or `last`.")]
Project = Annotated[str | None, typer.Option(help="Only this project.")]

_SETUP_FLAGS: dict[str, tuple[Any, str, str]] = {
    "preset": (str, "NAME", "A ready agent. Default: weather."),
    "model": (str, "MODEL", "openai:NAME, ollama:NAME or demo."),
    "base_url": (str, "URL", "Another endpoint. It gets no key unless --api-key-env names one."),
    "api_key_env": (str, "VARIABLE", "The environment variable whose key goes to the endpoint."),
    "style": (str, "tools|react", "Native tool calls, or Thought and Action as text."),
    "temperature": (float, "T", "From 0 to 2."),
    "num_ctx": (int, "N", "Ollama's context size."),
    "prompt": (str, "TEXT", "The system prompt."),
    "prompt_file": (str, "PATH", "The system prompt, from a UTF-8 file."),
    "tools": (str, "FILE.py:NAME", "Your own list of LangChain tools."),
    "agent": (str, "FILE.py:FACTORY", "Your own agent."),
    "offer": (list[str], "TOOL", "Offer only these tools, in this order. Repeatable."),
    "describe": (dict, "TOOL=TEXT", "Another description. Repeatable."),
    "describe_argument": (dict, "TOOL.ARG=TEXT", "Another description of an argument. Repeatable."),
    "rename": (dict, "TOOL=NAME", "The name that the model sees. Repeatable."),
    "fixed": (dict, "TOOL=TEXT", "The tool does not run, and gives this Observation. Repeatable."),
    "on_parse_error": (str, "retry|stop", "Whether a ReAct agent is told of a parse error and carries on."),
    "max_steps": (int, "N", f"The most model calls. Default: {DEFAULT_MAX_STEPS}."),
    "max_tokens": (int, "N", "The most tokens in one reply."),
    "max_total_tokens": (int, "N", "The most tokens in the run."),
    "timeout": (float, "SECONDS", f"The most time for the run. Default: {DEFAULT_TIMEOUT:g}."),
    "language": (str, "en|zh", "The language of a preset's prompts."),
    "starter": (str, "NAME", "A starting prompt: react, conversational, json, few_shot or strict."),
    "extra_tools": (list[str], "TOOL", "Add a built-in tool, or a set: everyday, lookup or shop. Repeatable."),
    "faults": (dict, "TOOL=FAULT", "fail, fail:TIMES, hang, slow, slow:SECONDS or empty. Repeatable."),
    "tool_timeout": (float, "SECONDS", "The most time for one try of a tool."),
    "tool_retries": (int, "N", "How often a failed tool is tried again."),
    "tool_cache": (bool, "", "A repeated tool call gets the result that it got before in the run."),
    "memory": (str, "KIND", "none, all, last, summary or long_term. Default: all."),
    "memory_turns": (int, "N", f"The turns kept word for word, where not all are. Default: {DEFAULT_MEMORY_TURNS}."),
    "embeddings": (str, "MODEL", "For long_term: openai:NAME, ollama:NAME or keywords."),
    "max_rounds": (int, "N", "The most drafts that a critic sees."),
}


def takes_setup(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command the setup flags in place of its `setup` parameter."""

    @wraps(command)
    def with_setup(**given: Any) -> None:
        flags = {key: given.pop(key) for key in _SETUP_FLAGS}
        changes = {key: _value(key, value) for key, value in flags.items() if value is not None}
        command(setup=Setup().changed(changes, Path.cwd()), **given)

    own = [parameter for name, parameter in inspect.signature(command).parameters.items() if name != "setup"]
    for key, (kind, metavar, text) in _SETUP_FLAGS.items():
        option = typer.Option("--" + key.replace("_", "-"), metavar=metavar, help=text)
        annotation = Annotated[(list[str] if kind is dict else kind) | None, option]  # type: ignore[valid-type]
        own.append(inspect.Parameter(key, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation))
    with_setup.__signature__ = inspect.Signature(own)  # type: ignore[attr-defined]
    with_setup.__annotations__ = {parameter.name: parameter.annotation for parameter in own}
    return with_setup


def _value(key: str, given: Any) -> Any:
    kind, metavar, _ = _SETUP_FLAGS[key]
    if kind is not dict:
        return given
    if bad := next((pair for pair in given if "=" not in pair), None):
        raise SteplensError(f"Write --{key.replace('_', '-')} as {metavar}, not {bad!r}.")
    return {name.strip(): text for name, _, text in (pair.partition("=") for pair in given)}
