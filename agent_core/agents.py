"""Builds the agent that a setup describes: a preset, the user's tools in our loop, or the user's own agent."""

import inspect
from collections.abc import Callable
from functools import cache
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.runnables import Runnable
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool
from msgspec.structs import replace

from ..tracing.diagnosis.lint import AgentText
from ..tracing.errors import SteplensError
from ..tracing.records import Json
from . import user_code
from .current import current_run
from .loops import Agent, answerer_of, build_loop
from .models import build_model
from .overrides import changed_tools, changes_tools, names_offered, only_about
from .presets import DEFAULT_PRESET, NO_PRESET, Preset, get_preset
from .setup import Setup
from .team import member_tool
from .tools.catalog import built_in_tools

_MODEL_KEYS = ("model", "base_url", "api_key_env", "temperature", "num_ctx", "max_tokens")
_LOOP_KEYS = ("style", "starter", "preset", "on_parse_error", "language", "max_rounds")


def build_agent(setup: Setup, typed_key: str | None = None) -> Agent:
    setup, preset = with_preset_settings(setup), _preset_of(setup)
    model = cache(lambda: build_model(setup, typed_key))
    prompt, tools = parts_of(setup, model)
    if setup.agent:
        return _users_agent(setup, setup.agent, model, prompt, tools)
    if setup.max_rounds and not preset.critic:
        raise SteplensError("max_rounds applies only to a preset with a critic, such as review: leave it out.")
    answer = build_loop(model(), _offered(setup, tools or []), prompt or "", setup, "writer" if preset.critic else None)
    if preset.critic or preset.classifiers:
        from .graphs import with_classifiers, with_critic

        if preset.critic:
            answer = with_critic(answer, model(), preset.critic, setup.max_rounds or preset.critic.max_rounds)
        if preset.classifiers:
            answer = with_classifiers(answer, model(), preset.classifiers)
    return Agent(
        user_code.file_of(setup.tools).stem if setup.tools else setup.preset or DEFAULT_PRESET, answer, model()
    )


def _preset_of(setup: Setup) -> Preset:
    return NO_PRESET if setup.agent or (setup.tools and not setup.preset) else get_preset(setup.preset, setup.language)


def with_preset_settings(setup: Setup) -> Setup:
    """They are meant for the preset's own tools."""
    settings = {} if setup.tools else _preset_of(setup).settings
    return replace(setup, **{key: value for key, value in settings.items() if getattr(setup, key) is None})


def parts_of(
    setup: Setup, model: Callable[[], BaseChatModel] | None = None
) -> tuple[str | None, list[BaseTool] | None]:
    """The prompt, and the tools before any change to them. None where the user's factory keeps its own."""
    prompt: str | None
    if setup.agent:
        defaults = {name: parameter.default for name, parameter in _parameters(setup.agent).items()}
        prompt = defaults["prompt"] if isinstance(defaults.get("prompt"), str) else None
        listed = defaults.get("tools")
        tools = _as_tools(listed, setup.agent) if isinstance(listed, list | tuple) else None
    else:
        preset, model = _preset_of(setup), model or (lambda: build_model(setup, current_run.get().typed_key))
        members = [member_tool(name, member, setup, model) for name, member in preset.members.items()]
        prompt, tools = preset.prompt, [*members, *built_in_tools(preset.tools)]
    if setup.tools:
        tools = _as_tools(user_code.load(setup.tools), setup.tools)
    if tools is not None:
        tools += _not_among(tools, built_in_tools(setup.extra_tools))
    return prompt if setup.prompt is None else setup.prompt, tools


def _not_among(tools: list[BaseTool], others: list[BaseTool]) -> list[BaseTool]:
    return [other for other in others if all(other.name != tool.name for tool in tools)]


def members_tools(setup: Setup) -> list[BaseTool]:
    members = {} if setup.tools else _preset_of(setup).members
    return built_in_tools([name for member in members.values() for name in member.tools])


def runnable_tools(setup: Setup) -> list[BaseTool]:
    """Every tool that a run may call: the agent's own, and those of its team."""
    tools = parts_of(setup)[1] or []
    return tools + _not_among(tools, members_tools(setup))


def _offered(setup: Setup, tools: list[BaseTool]) -> list[BaseTool]:
    """A change may be meant for a tool of a team's member, and then passes the supervisor by."""
    if inner := members_tools(setup):
        names_offered(replace(setup, offer=None), {tool.name: tool.args for tool in (*tools, *inner)})
        setup = only_about(setup, [tool.name for tool in tools], setup.offer)
    return changed_tools(setup, tools)


def text_of(setup: Setup) -> AgentText:
    """What the model would be shown, without building a model. Of a team, that is what its supervisor sees."""
    prompt, tools = parts_of(setup)
    schemas = [convert_to_openai_tool(tool) for tool in _offered(setup, tools or [])]
    return AgentText(prompt, schemas, setup.dialect, knows_tools=tools is not None)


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
    setup: Setup, reference: str, model: Callable[[], BaseChatModel], prompt: str | None, tools: list[BaseTool] | None
) -> Agent:
    """The factory is given those of `model`, `prompt` and `tools` that it names."""
    path, parameters, given = user_code.file_of(reference), _parameters(reference), setup.given()
    if refused := next((key for key in _LOOP_KEYS if key in given), None):
        raise SteplensError(f"{refused} cannot be applied to your own agent, which has its own loop: leave it out.")
    wanted = {
        "model": any(key in given for key in _MODEL_KEYS),
        "prompt": "prompt" in given,
        "tools": bool(setup.tools or setup.extra_tools) or changes_tools(setup),
    }
    for name in wanted:
        if wanted[name] and name not in parameters:
            raise SteplensError(f"Cannot change the {name} of {reference}: give the factory a `{name}` parameter.")
    if wanted["tools"] and tools is None:
        raise SteplensError(f"Cannot change the tools of {reference}: make them the default of its `tools` parameter.")
    arguments: Json = {}
    if "model" in parameters and (setup.model or parameters["model"].default is inspect.Parameter.empty):
        arguments["model"] = model()
    elif wanted["model"]:
        raise SteplensError(
            f"Cannot change the settings of the model that {reference} builds itself: name a model too."
        )
    if "prompt" in parameters and (prompt is not None or parameters["prompt"].default is inspect.Parameter.empty):
        arguments["prompt"] = NO_PRESET.prompt if prompt is None else prompt
    if "tools" in parameters and tools is not None:
        arguments["tools"] = changed_tools(setup, tools)
    factory = user_code.load(reference)
    built = factory if isinstance(factory, Runnable) else user_code.call_user_code(path, lambda: factory(**arguments))
    if not isinstance(built, Runnable):
        raise SteplensError(
            f"{reference} returned {type(built).__name__}, not an agent: return what create_agent or AgentExecutor gives."
        )
    if setup.memory == "summary" and "model" not in arguments:
        raise SteplensError(f"A running summary needs a model, and {reference} builds its own: name a model too.")
    return Agent(path.stem, answerer_of(built), arguments.get("model"))
