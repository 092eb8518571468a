"""A rule-based stand-in for a model, for people who have none yet. It goes through the real agent loop."""

import json
import re
from collections.abc import Callable, Sequence
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.utils.function_calling import convert_to_openai_tool

from ..tracing.dialects import tools_in_prompt
from ..tracing.records import Json, new_id

_ARITHMETIC = re.compile(r"[(\d][\d.,\s()]*(?:(?:\*\*|[-+*/×÷^%])[\s(]*-?\d[\d.,\s()]*)+")
_SPOKEN_SIGNS = {
    "plus": "+",
    "minus": "-",
    "times": "*",
    "multiplied by": "*",
    "divided by": "/",
    "加上": "+",
    "加": "+",
    "减去": "-",
    "减": "-",
    "乘以": "*",
    "乘": "*",
    "除以": "/",
}
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_DAY = re.compile(rf"(?i)day after tomorrow|tomorrow|today|今天|明天|后天|{_DATE.pattern}")
_WEATHER = re.compile(r"(?i)weather|rain|forecast|temperature|snow|umbrella|sunny|天气|下雨|气温|下雪|带伞")
_CITY = re.compile(
    r"\b(?:in|for|at) ([A-Z][\w-]+(?: [A-Z][\w-]+)?)|(?:请问|查一下|查询)?([\u4e00-\u9fff]{2,5}?)(?:的|会|天气|下雨|气温)"
)


def _weather(question: str) -> Json | None:
    city = _CITY.search(_DAY.sub("", question))
    day = _DAY.search(question)
    return (
        {"city": city[1] or city[2], "day": day[0].lower() if day else "today"}
        if city and _WEATHER.search(question)
        else None
    )


def _arithmetic(question: str) -> Json | None:
    for words, sign in _SPOKEN_SIGNS.items():
        question = question.replace(words, sign)
    found = _ARITHMETIC.search(_DATE.sub("", question[:2000]))
    return {"expression": found[0].strip(" .,")} if found else None


# A rule finds its tool by its first argument, so that a renamed tool still works.
_RULES: dict[str, Callable[[str], Json | None]] = {"city": _weather, "expression": _arithmetic}


def _plan(question: str, tools: dict[str, list[str]]) -> list[tuple[str, Json]]:
    calls = []
    for name, parameters in tools.items():
        if parameters and parameters[0] in _RULES and (arguments := _RULES[parameters[0]](question)):
            calls.append((name, {key: value for key, value in arguments.items() if key in parameters}))
    return calls


def _answer(question: str, results: list[str]) -> str:
    is_chinese = re.search(r"[\u4e00-\u9fff]", question)
    if results:
        return ("（演示模型）结果：" if is_chinese else "(Demo model) Result: ") + " ".join(results)
    if is_chinese:
        return "（演示模型）我只会查天气和做算术。其他问题请换用真实的模型。"
    return (
        "(Demo model) I only know how to look up the weather and do arithmetic. Choose a real model for anything else."
    )


class DemoModel(BaseChatModel):
    @property
    def _llm_type(self) -> str:
        return "demo"

    def _get_ls_params(self, stop: list[str] | None = None, **kwargs: Any) -> Any:
        return {"ls_provider": "demo", "ls_model_name": "demo", "ls_model_type": "chat"}

    def bind_tools(self, tools: Sequence[Any], **kwargs: Any) -> Any:
        return self.bind(tools=[convert_to_openai_tool(tool) for tool in tools])

    def _generate(
        self, messages: list[BaseMessage], stop: list[str] | None = None, run_manager: Any = None, **kwargs: Any
    ) -> ChatResult:
        reply = _react_reply(messages[-1].text) if stop else _tool_reply(messages, kwargs.get("tools") or [])
        return ChatResult(generations=[ChatGeneration(message=reply)])


def _tool_reply(messages: list[BaseMessage], tools: list[Json]) -> AIMessage:
    asked = max((n for n, message in enumerate(messages) if message.type == "human"), default=0)
    question, results = (
        messages[asked].text,
        [str(message.text) for message in messages[asked:] if message.type == "tool"],
    )
    offered = {
        tool["function"]["name"]: list(tool["function"].get("parameters", {}).get("properties", ())) for tool in tools
    }
    for name, arguments in _plan(question, offered)[len(results) :]:
        return AIMessage(
            f"I should use {name}.", tool_calls=[{"name": name, "args": arguments, "id": f"call_{new_id()}"}]
        )
    return AIMessage(_answer(question, results))


def _react_reply(prompt: str) -> AIMessage:
    instructions, _, turn = prompt.rpartition("Question:")
    question, results = turn.partition("\nThought:")[0], re.findall(r"\nObservation: (.*?)\nThought:", turn, re.S)
    offered = {tool.name: tool.parameters or [] for tool in tools_in_prompt(instructions)}
    for name, arguments in _plan(question, offered)[len(results) :]:
        return AIMessage(
            f"I should use {name}.\nAction: {name}\nAction Input: {json.dumps(arguments, ensure_ascii=False)}"
        )
    return AIMessage(f"I can answer now.\nFinal Answer: {_answer(question, results)}")
