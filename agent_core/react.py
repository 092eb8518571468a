"""Our ReAct agent: LangChain's, but with JSON input for tools that take several arguments."""

import re
from typing import Any

from langchain_classic.agents import AgentExecutor, create_react_agent
from langchain_classic.agents.output_parsers import ReActSingleInputOutputParser
from langchain_core.agents import AgentAction, AgentFinish
from langchain_core.language_models import BaseChatModel
from langchain_core.prompts import PromptTemplate
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool

from ..tracing.dialects import json_object_in
from ..tracing.errors import SteplensError
from .react_prompt import VARIABLES, react_template, render_tools


class JsonInputParser(ReActSingleInputOutputParser):
    def parse(self, text: str) -> AgentAction | AgentFinish:
        parsed = super().parse(text)
        if isinstance(parsed, AgentFinish):
            return parsed
        given = str(parsed.tool_input).strip()
        arguments = json_object_in(given) if re.match(r"(?:`+(?:json)?\s*)?\{", given) else None
        return AgentAction(parsed.tool, given.strip('"') if arguments is None else arguments, parsed.log)


def build_react_agent(
    model: BaseChatModel, tools: list[BaseTool], prompt: str, retries_parse_errors: bool
) -> AgentExecutor:
    template = react_template(prompt)
    if missing := [name for name in VARIABLES if f"{{{name}}}" not in template]:
        raise SteplensError(
            f"The ReAct template lacks {{{missing[0]}}}: add it, or give plain instructions with no variables."
        )
    tools = [tool.model_copy(update={"handle_validation_error": _explainer(tool)}) for tool in tools]
    agent = create_react_agent(
        model,
        tools,
        PromptTemplate.from_template(_escaped(template)),
        JsonInputParser(),
        tools_renderer=lambda _: render_tools([convert_to_openai_tool(tool) for tool in tools]),
    )
    return AgentExecutor(agent=agent, tools=tools, handle_parsing_errors=retries_parse_errors, max_iterations=None)


def _escaped(template: str) -> str:
    """Braces are text, except around our own variables. Doubled ones mean what they do in any LangChain template."""
    known = "|".join((*VARIABLES, "chat_history"))
    return re.sub(
        rf"\{{(?:{known})\}}|\{{\{{[^{{}}]*\}}\}}|([{{}}])",
        lambda found: found[0] * 2 if found[1] else found[0],
        template,
    )


def _explainer(tool: BaseTool) -> Any:
    keys = ", ".join(tool.args)
    return lambda error: (
        f"Error invoking tool '{tool.name}': {_brief(error)}\nThe input must be a JSON object with the keys {keys}."
    )


def _brief(error: Any) -> str:
    return "".join(f"\n {'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors())
