"""Our text agents: LangChain's ReAct, with a parser for each starting prompt, and JSON input for tools."""

import re
from typing import Any

from langchain_classic.agents import AgentExecutor, create_react_agent
from langchain_classic.agents.output_parsers import JSONAgentOutputParser, ReActSingleInputOutputParser
from langchain_core.agents import AgentAction, AgentFinish
from langchain_core.exceptions import OutputParserException
from langchain_core.language_models import BaseChatModel
from langchain_core.prompts import PromptTemplate
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool

from ..tracing.dialects import json_object_in
from ..tracing.errors import SteplensError
from ..tracing.units import as_shown
from .react_prompt import VARIABLES, render_tools
from .setup import Setup


class JsonInputParser(ReActSingleInputOutputParser):
    def parse(self, text: str) -> AgentAction | AgentFinish:
        parsed = super().parse(text)
        if isinstance(parsed, AgentFinish):
            return parsed
        given = str(parsed.tool_input).strip()
        arguments = json_object_in(given) if re.match(r"(?:`+(?:json)?\s*)?\{", given) else None
        return AgentAction(parsed.tool, given.strip('"') if arguments is None else arguments, parsed.log)


class ConversationalParser(JsonInputParser):
    def parse(self, text: str) -> AgentAction | AgentFinish:
        answer = re.search(r"(?:^|(?<=No)) *AI:(.*)", text, re.M | re.S)
        if answer and not re.search(r"^Action:", text[: answer.start()], re.M):
            return AgentFinish({"output": answer[1].strip()}, text)
        return super().parse(text)


class JsonActionParser(JSONAgentOutputParser):
    """Also reads an object that has a thought before it and no code fence around it."""

    def parse(self, text: str) -> AgentAction | AgentFinish:
        blob = json_object_in(text) or {}
        action, given = blob.get("action"), blob.get("action_input")
        if action == "Final Answer":
            return AgentFinish({"output": as_shown(given)}, text)
        if not isinstance(action, str):
            advice = 'Invalid Format: reply with one JSON object that has "action" and "action_input".'
            raise OutputParserException(f"Could not parse LLM output: {text}", advice, text, send_to_llm=True)
        return AgentAction(action, given if isinstance(given, dict) else as_shown(given), text)


PARSERS = {"react": JsonInputParser, "conversational": ConversationalParser, "json": JsonActionParser}


def build_react_agent(model: BaseChatModel, tools: list[BaseTool], template: str, setup: Setup) -> AgentExecutor:
    if missing := [name for name in VARIABLES if f"{{{name}}}" not in template]:
        raise SteplensError(
            f"The ReAct template lacks {{{missing[0]}}}: add it, or give plain instructions with no variables."
        )
    tools = [tool.model_copy(update={"handle_validation_error": _explainer(tool)}) for tool in tools]
    agent = create_react_agent(
        model,
        tools,
        PromptTemplate.from_template(_escaped(template)),
        PARSERS[setup.dialect or "react"](),
        tools_renderer=lambda _: render_tools([convert_to_openai_tool(tool) for tool in tools]),
    )
    retries_parse_errors = setup.on_parse_error != "stop"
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
