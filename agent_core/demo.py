"""A rule-based stand-in for a model, for people who have none yet. It goes through the real agent loop."""

import json
import re
from collections.abc import Callable, Sequence
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.utils.function_calling import convert_to_openai_tool

from ..tracing.dialects import dialect_of, tools_in_prompt
from ..tracing.records import Json, new_id
from .demo_rules import Asked, calls_for, intent_of, is_about_the_past, is_chinese, mood_of

_WORDS = {  # In English, then in Chinese.
    "sign": ("(Demo model) ", "（演示模型）"),
    "result": ("Result: ", "结果："),
    "past": ("Earlier you said: ", "你之前说过："),
    "no past": ("I was told of no earlier turn.", "我没有收到之前的对话。"),
    "draft": ("A first try at: ", "初稿："),
    "revised": ("A second try, as the reviewer asked, at: ", "按审稿意见改过的稿件："),
    "unknown": (
        "I follow a few rules, and none fits that. Try an example, or choose a real model.",
        "我只会按几条规则办事，这个问题不在其中。请试试示例，或换用真实的模型。",
    ),
}
_WRITING = re.compile(r"(?i)write|draft|compose|写")
_REVISION = re.compile(r"reviewer says|审稿人的意见")
_SAID = re.compile(r"^(?:User: |Summary of [^:\n]+: )(.+)", re.M)


def _said_in(text: str) -> list[str]:
    return [line for line in _SAID.findall(text) if not is_about_the_past(line)]


def _answer(asked: Asked) -> str:
    said, is_revision = _said_in(asked.earlier), _REVISION.search(asked.question)
    subject = said[-1] if is_revision and said else asked.question
    words = {key: texts[is_chinese(subject)] for key, texts in _WORDS.items()}
    if asked.results:
        own_words = "|".join(
            re.escape(sign + result) for sign, result in zip(_WORDS["sign"], _WORDS["result"], strict=True)
        )
        return words["sign"] + words["result"] + re.sub(own_words, "", " ".join(asked.results))
    if is_about_the_past(asked.question):
        return words["sign"] + (words["past"] + " ".join(said) if said else words["no past"])
    if _WRITING.search(asked.question):
        return words["sign"] + words["revised" if is_revision else "draft"] + subject
    return words["sign"] + words["unknown"]


def _critique(text: str) -> str:
    """It sends every first try back, so that the loop can be seen."""
    is_first_try = any(mark in text.rpartition("Draft:")[2] for mark in _WORDS["draft"])
    return "REVISE: make it more concrete." if is_first_try else "ACCEPT"


def _summary(text: str) -> str:
    return " ".join([text.partition("User: ")[0].strip(), *_said_in(text)]).strip()[-600:]


_ASIDES: dict[str, Callable[[str], str]] = {
    "intent": intent_of,
    "mood": mood_of,
    "critique": _critique,
    "summarization": _summary,
}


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
        if aside := _ASIDES.get(run_manager and run_manager.metadata.get("lc_source")):
            reply = AIMessage(aside(messages[-1].text))
        else:
            reply = _text_reply(messages[-1].text) if stop else _tool_reply(messages, kwargs.get("tools") or [])
        return ChatResult(generations=[ChatGeneration(message=reply)])


def _tool_reply(messages: list[BaseMessage], tools: list[Json]) -> AIMessage:
    turn = max((n for n, message in enumerate(messages) if message.type == "human"), default=0)
    earlier = "\n".join("User: " * (message.type == "human") + message.text for message in messages[:turn])
    results = [str(message.text) for message in messages[turn:] if message.type == "tool"]
    asked = Asked(messages[turn].text, earlier, results)
    offered = {
        tool["function"]["name"]: list(tool["function"].get("parameters", {}).get("properties", ())) for tool in tools
    }
    for name, arguments in calls_for(asked, offered)[len(results) :]:
        return AIMessage(
            f"I should use {name}.", tool_calls=[{"name": name, "args": arguments, "id": f"call_{new_id()}"}]
        )
    return AIMessage(_answer(asked))


def _text_reply(prompt: str) -> AIMessage:
    instructions, _, turn = prompt.rpartition("Question:")
    results = re.findall(r"\nObservation: (.*?)\nThought:", turn, re.S)
    asked = Asked(turn.partition("\nThought:")[0].strip(), instructions.partition("Conversation so far:")[2], results)
    offered = {tool.name: tool.parameters or [] for tool in tools_in_prompt(instructions)}
    calls, dialect = calls_for(asked, offered)[len(results) :], dialect_of(instructions)
    if dialect == "json":
        name, given = calls[0] if calls else ("Final Answer", _answer(asked))
        return AIMessage(f"```json\n{json.dumps({'action': name, 'action_input': given}, ensure_ascii=False)}\n```")
    for name, arguments in calls:
        return AIMessage(
            f"I should use {name}.\nAction: {name}\nAction Input: {json.dumps(arguments, ensure_ascii=False)}"
        )
    return AIMessage(f"I can answer now.\n{'AI' if dialect == 'conversational' else 'Final Answer'}: {_answer(asked)}")
