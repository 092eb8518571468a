"""An agent that is ready to run, and our own loop of model and tools."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.runnables import Runnable, RunnableConfig
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool

from .react_prompt import render_history, whole_prompt
from .setup import Setup

Turns = list[tuple[str, str]]


@dataclass
class Briefing:
    """What an agent is told beside its task. Notes stay out of its prompt, so that the prompt keeps one version."""

    turns: Turns = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


Answerer = Callable[[str, Briefing, RunnableConfig | None], Any]
"""Takes the task. With no config, it joins the run that it is called in."""


@dataclass
class Agent:
    name: str
    answer: Answerer
    model: BaseChatModel | None = None  # None if the user's code builds its own.


def answerer_of(runnable: Runnable[Any, Any], has_text_history: bool = False) -> Answerer:
    def answer(task: str, briefing: Briefing, config: RunnableConfig | None) -> Any:
        messages = [("system", "\n".join(briefing.notes))] if briefing.notes else []
        for asked, answered in briefing.turns:
            messages += [("user", asked), ("assistant", answered)]
        if getattr(runnable, "input_keys", None) is None:
            return runnable.invoke({"messages": [*messages, ("user", task)]}, config)
        history = render_history(briefing.turns, briefing.notes) if has_text_history else messages
        return runnable.invoke({"input": task, "chat_history": history}, config)

    return answer


def build_loop(
    model: BaseChatModel, tools: list[BaseTool], prompt: str, setup: Setup, name: str | None = None
) -> Answerer:
    if setup.dialect:
        from .react import build_react_agent

        schemas = [convert_to_openai_tool(tool) for tool in tools]
        return answerer_of(build_react_agent(model, tools, whole_prompt(prompt, setup, schemas), setup), True)
    from langchain.agents import create_agent

    return answerer_of(create_agent(model, tools, system_prompt=whole_prompt(prompt, setup, []) or None, name=name))
