"""A team's members: sub-agents that their supervisor calls as tools."""

from collections.abc import Callable
from functools import cache
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.tools import BaseTool, StructuredTool, ToolException
from pydantic import Field, create_model

from ..tracing.capture.payloads import answer_in
from .loops import Answerer, Briefing, build_loop
from .overrides import changed_tools, only_about
from .presets import Member
from .setup import Setup
from .tools.catalog import built_in_tools
from .tools.guard import RUNS_ONCE, as_observation


def member_tool(name: str, member: Member, setup: Setup, model: Callable[[], BaseChatModel]) -> BaseTool:
    """The member is built when it is first asked, so that its description can be read without a model."""

    @cache
    def loop() -> Answerer:
        tools = built_in_tools(member.tools)
        own = only_about(setup, [tool.name for tool in tools], offer=None)
        return build_loop(model(), changed_tools(own, tools), member.prompt, own, name)

    def ask(*positional: str, **named: str) -> str:
        answer = answer_in(loop()(positional[0] if positional else named[member.argument], Briefing(), None))
        if not (answer and answer.strip()):
            raise ToolException(f"the {name} gave an empty answer.")
        return answer

    fields: dict[str, Any] = {member.argument: (str, Field(description="In full: the member knows nothing else"))}
    return StructuredTool(
        name=name,
        description=member.description,
        args_schema=create_model(name, **fields),
        func=ask,
        handle_tool_error=as_observation,
        metadata={RUNS_ONCE: True},
    )
