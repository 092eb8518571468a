"""Applies a setup's changes to tools: which are offered, their names, and their descriptions."""

from collections.abc import Iterable
from copy import deepcopy
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from ..tracing.analysis.versions import function_of
from ..tracing.errors import SteplensError
from ..tracing.records import Json
from .setup import Setup

if TYPE_CHECKING:
    from langchain_core.tools import BaseTool


def changes_tools(setup: Setup) -> bool:
    by_tool = (setup.describe, setup.describe_argument, setup.rename, setup.fixed, setup.faults)
    return setup.offer is not None or any((*by_tool, setup.tool_timeout, setup.tool_retries, setup.tool_cache))


def _tools_named(setup: Setup) -> list[str]:
    with_arguments = (key.rpartition(".")[0] for key in setup.describe_argument)
    return [*setup.describe, *setup.rename, *setup.fixed, *setup.faults, *with_arguments]


def only_about(setup: Setup, names: list[str], offer: list[str] | None) -> Setup:
    """The setup for one agent of a team: without its changes to the others' tools."""
    kept: Json = {
        field: {name: text for name, text in getattr(setup, field).items() if name in names}
        for field in ("describe", "rename", "fixed", "faults")
    }
    arguments = {key: text for key, text in setup.describe_argument.items() if key.rpartition(".")[0] in names}
    return replace(setup, offer=offer, describe_argument=arguments, **kept)


def names_offered(setup: Setup, arguments: dict[str, Iterable[str]]) -> list[str]:
    """Takes each tool's argument names. Refuses any change that would have no effect."""
    about_arguments = [key.rpartition(".") for key in setup.describe_argument]
    for name in (*(setup.offer or ()), *_tools_named(setup)):
        if name not in arguments:
            raise SteplensError(f"There is no tool {name!r}: the tools are {', '.join(arguments) or 'none'}.")
    for tool, _, argument in about_arguments:
        if argument not in arguments[tool]:
            raise SteplensError(
                f"{tool} has no argument {argument!r}: its arguments are {', '.join(arguments[tool]) or 'none'}."
            )
    offered = list(arguments if setup.offer is None else dict.fromkeys(setup.offer))
    shown = [setup.rename.get(name, name) for name in offered]
    if clash := next((name for name in shown if shown.count(name) > 1 or not name.strip()), None):
        raise SteplensError(f"Two tools would be called {clash!r}: give each a name of its own.")
    if "" in shown:
        raise SteplensError("A tool's name cannot be empty.")
    return offered


def _argument_texts(setup: Setup, tool: str) -> dict[str, str]:
    return {
        key.rpartition(".")[2]: text for key, text in setup.describe_argument.items() if key.rpartition(".")[0] == tool
    }


def changed_schemas(setup: Setup, schemas: dict[str, Json]) -> dict[str, Json]:
    """For tools known only by their schemas, in OpenAI's format. Keys are the tools' own names."""
    functions = {name: deepcopy(function_of(schema)) for name, schema in schemas.items()}
    properties = {
        name: (function.get("parameters") or {}).get("properties") or {} for name, function in functions.items()
    }
    changed = {}
    for name in names_offered(setup, dict(properties)):
        function = {
            key: functions[name][key]
            for key in ("name", "description", "parameters", "strict")
            if key in functions[name]
        }
        function["name"] = setup.rename.get(name, function["name"])
        if name in setup.describe:
            function["description"] = setup.describe[name]
        for argument, text in _argument_texts(setup, name).items():
            properties[name][argument]["description"] = text
        changed[name] = {"type": "function", "function": function}
    return changed


def changed_tools(setup: Setup, tools: list[BaseTool]) -> list[BaseTool]:
    """Copies: the user's own objects stay as they are."""
    from .tools.guard import guarded

    by_name = {tool.name: tool for tool in tools}
    changed = []
    for name in names_offered(
        setup, {name: tool.args if setup.describe_argument else () for name, tool in by_name.items()}
    ):
        update: Json = {
            "name": setup.rename.get(name, name),
            "description": setup.describe.get(name, by_name[name].description),
        }
        if texts := _argument_texts(setup, name):
            update["args_schema"] = _with_descriptions(by_name[name], texts)
        tool = by_name[name].model_copy(update=update)
        changed.append(
            guarded(_with_fixed_result(tool, setup.fixed[name]) if name in setup.fixed else tool, name, setup)
        )
    return changed


def _with_fixed_result(tool: BaseTool, observation: str) -> BaseTool:
    from langchain_core.tools import StructuredTool
    from langchain_core.utils.function_calling import convert_to_openai_function

    return StructuredTool(
        name=tool.name,
        description=tool.description,
        args_schema=convert_to_openai_function(tool)["parameters"]
        if tool.args_schema is None
        else tool.tool_call_schema,
        func=lambda *args, **kwargs: observation,
        return_direct=tool.return_direct,
        metadata={"steplens_step": {"result_from": "fixed"}},
    )


def _with_descriptions(tool: BaseTool, texts: dict[str, str]) -> Any:
    from pydantic import create_model

    schema: Any = tool.args_schema
    if schema is None:
        raise SteplensError(f"{tool.name} has no argument schema, so its arguments cannot be described.")
    if isinstance(schema, dict):
        schema = deepcopy(schema)
        for argument, text in texts.items():
            schema["properties"][argument]["description"] = text
        return schema
    fields: Json = {}
    for argument, text in texts.items():
        field = deepcopy(schema.model_fields[argument])
        field.description = field._attributes_set["description"] = text
        fields[argument] = (field.annotation, field)
    return create_model(schema.__name__, __base__=schema, __doc__=schema.__doc__, **fields)
