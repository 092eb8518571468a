"""Builds the agent that a setup describes: a preset, the user's tools in our loop, or the user's own agent."""

import inspect
from dataclasses import dataclass
from typing import Any

from langchain_core.runnables import Runnable
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool

from ..tracing.diagnosis.lint import AgentText
from ..tracing.errors import SteplensError
from ..tracing.records import Json
from . import user_code
from .models import build_model
from .overrides import changed_tools, changes_tools
from .presets import DEFAULT_PRESET, get_preset
from .react_prompt import render_history
from .setup import Setup
from .tools import BUILT_IN

PLAIN_PROMPT = "You are a helpful assistant. Use a tool when one fits."
_MODEL_KEYS = ("model", "base_url", "api_key_env", "temperature", "num_ctx", "max_tokens")

Turns = list[tuple[str, str]]


@dataclass
class Agent:
    name: str
    runnable: Runnable[Any, Any]
    has_text_history: bool = False

    def input_for(self, task: str, history: Turns) -> Json:
        messages = [message for asked, answered in history for message in (("user", asked), ("assistant", answered))]
        keys = getattr(self.runnable, "input_keys", None)
        if keys is None:
            return {"messages": [*messages, ("user", task)]}
        return {"input": task, "chat_history": render_history(history) if self.has_text_history else messages}


def build_agent(setup: Setup, typed_key: str | None = None) -> Agent:
    prompt, tools = parts_of(setup)
    if setup.agent:
        return _users_agent(setup, setup.agent, typed_key, prompt, tools)
    name = user_code.file_of(setup.tools).stem if setup.tools else setup.preset or DEFAULT_PRESET
    model, offered = build_model(setup, typed_key), changed_tools(setup, tools or [])
    if setup.style == "react":
        from .react import build_react_agent

        return Agent(name, build_react_agent(model, offered, prompt or "", setup.on_parse_error != "stop"), True)
    from langchain.agents import create_agent

    return Agent(name, create_agent(model, offered, system_prompt=prompt or None))


def parts_of(setup: Setup) -> tuple[str | None, list[BaseTool] | None]:
    """The prompt, and the tools before any change to them. None where the user's factory keeps its own."""
    prompt: str | None
    if setup.agent:
        defaults = {name: parameter.default for name, parameter in _parameters(setup.agent).items()}
        prompt = defaults["prompt"] if isinstance(defaults.get("prompt"), str) else None
        listed = defaults.get("tools")
        tools = _as_tools(listed, setup.agent) if isinstance(listed, list | tuple) else None
    else:
        preset = get_preset(setup.preset)
        prompt = PLAIN_PROMPT if setup.tools and not setup.preset else preset.prompt
        tools = [BUILT_IN[name] for name in preset.tools]
    if setup.tools:
        tools = _as_tools(user_code.load(setup.tools), setup.tools)
    return prompt if setup.prompt is None else setup.prompt, tools


def text_of(setup: Setup) -> AgentText:
    """What the model would be shown, without building a model."""
    prompt, tools = parts_of(setup)
    schemas = [convert_to_openai_tool(tool) for tool in changed_tools(setup, tools or [])]
    return AgentText(prompt, schemas, "react" if setup.style == "react" else None, knows_tools=tools is not None)


def _as_tools(value: Any, reference: str) -> list[BaseTool]:
    from langchain_core.tools import tool

    listed = list(value) if isinstance(value, list | tuple) else [value]
    if not all(isinstance(item, BaseTool) or (inspect.isfunction(item) and item.__doc__) for item in listed):
        raise SteplensError(f"{reference} must give a list of LangChain tools, or of functions with docstrings.")
    tools = [item if isinstance(item, BaseTool) else tool(item) for item in listed]
    names = [each.name for each in tools]
    if repeated := next((name for name in names if names.count(name) > 1), None):
        raise SteplensError(f"{reference} has two tools called {repeated}: give each a name of its own.")
    return tools


def _parameters(reference: str) -> dict[str, inspect.Parameter]:
    factory = user_code.load(reference)
    if isinstance(factory, Runnable):
        return {}
    if not callable(factory):
        raise SteplensError(
            f"{reference} must be a function that returns an agent, such as `def build(model, prompt, tools)`."
        )
    return dict(inspect.signature(factory).parameters)


def _users_agent(
    setup: Setup, reference: str, typed_key: str | None, prompt: str | None, tools: list[BaseTool] | None
) -> Agent:
    """The factory is given those of `model`, `prompt` and `tools` that it names."""
    path, parameters, given = user_code.file_of(reference), _parameters(reference), setup.given()
    if refused := next((key for key in ("style", "preset", "on_parse_error") if key in given), None):
        raise SteplensError(f"{refused} cannot be applied to your own agent, which has its own loop: leave it out.")
    wanted = {
        "model": any(key in given for key in _MODEL_KEYS),
        "prompt": "prompt" in given,
        "tools": bool(setup.tools) or changes_tools(setup),
    }
    for name in wanted:
        if wanted[name] and name not in parameters:
            raise SteplensError(f"Cannot change the {name} of {reference}: give the factory a `{name}` parameter.")
    if wanted["tools"] and tools is None:
        raise SteplensError(f"Cannot change the tools of {reference}: make them the default of its `tools` parameter.")
    arguments: Json = {}
    if "model" in parameters and (setup.model or parameters["model"].default is inspect.Parameter.empty):
        arguments["model"] = build_model(setup, typed_key)
    elif wanted["model"]:
        raise SteplensError(
            f"Cannot change the settings of the model that {reference} builds itself: name a model too."
        )
    if "prompt" in parameters and (prompt is not None or parameters["prompt"].default is inspect.Parameter.empty):
        arguments["prompt"] = PLAIN_PROMPT if prompt is None else prompt
    if "tools" in parameters and tools is not None:
        arguments["tools"] = changed_tools(setup, tools)
    factory = user_code.load(reference)
    built = factory if isinstance(factory, Runnable) else user_code.call_user_code(path, lambda: factory(**arguments))
    if not isinstance(built, Runnable):
        raise SteplensError(
            f"{reference} returned {type(built).__name__}, not an agent: return what create_agent or AgentExecutor gives."
        )
    return Agent(path.stem, built)
