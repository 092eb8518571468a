"""What is particular to AgentExecutor: its action events, its parsers and its two pseudo tools."""

import sys
from typing import Any

from .. import dialects
from ..records import Action
from .recording import Recording, Scope
from .snapshot import printed, snapshot

PARSE_ERROR_TOOL = "_Exception"
UNKNOWN_TOOL = "invalid_tool"


def requested_tool(name: str, arguments: Any) -> str | None:
    """The tool that the model asked for, or None if this run only carries a parse error."""
    if name == UNKNOWN_TOOL and isinstance(arguments, dict):
        return str(arguments.get("requested_tool_name", name))
    return None if name == PARSE_ERROR_TOOL else name


def read_action(recording: Recording, scope: Scope, action: Any) -> None:
    scope.is_executor = True
    reply = scope.last_reply
    if action.tool == PARSE_ERROR_TOOL:
        recording.reject(scope, "parser", printed(action.log))
        if reply:
            reply.feedback = printed(action.tool_input)
            recording.touch(reply)
        return
    parsed = recording.under_own_name(Action(action.tool, snapshot(action.tool_input)))
    if reply is None:  # The handler is on the executor alone, and sees no model or tool.
        step = recording.start_tool(scope, scope.step, parsed)
        step.status = "ok"
    elif not (reply.tools and reply.actions):  # A tool-calling agent only repeats what its model said.
        confirmed = list(reply.actions) if scope.parsed_reply is reply else []  # A parser may find several.
        scope.parsed_reply = reply
        recording.retract(scope)
        reply.dialect = reply.dialect or ("json" if "action_input" in action.log else "react")
        reply.thought = reply.thought or dialects.thought_in(reply.output or "")
        reply.actions = [*confirmed, parsed]
        for each in reply.actions:
            recording.request(scope, each, reply)
        recording.touch(reply)


def read_finish(recording: Recording, scope: Scope, finish: Any) -> None:
    reply = scope.last_reply
    if reply is None:
        return
    was_acted_on = reply.rejected_by or any(r.asked_by is reply and r.step for r in scope.requests)
    if was_acted_on and finish.log and reply.dialect:
        # `early_stopping_method="generate"`: the answer comes from a closing call that is not reported here.
        scope.limit = "The agent reached max_iterations, and was asked for a final answer."
    elif reply.dialect and not was_acted_on:
        recording.retract(scope)


def read_chain_error(recording: Recording, scope: Scope, chain: str, error: BaseException) -> None:
    kinds = {kind.__name__ for kind in type(error).__mro__}
    message = printed(error)
    if "OutputParserException" in kinds or (scope.is_executor and message.startswith("An output parsing error")):
        is_agent = scope.is_executor or "Agent" in chain or "ReAct" in chain
        recording.reject(scope, "parser" if is_agent else "schema", message)
    elif "StructuredOutputError" in kinds or ("ValidationError" in kinds and chain.endswith("Parser")):
        recording.reject(scope, "schema", message)


def tool_error_was_handled() -> bool:
    """With `handle_tool_error`, a tool that has no call id reports plain success. Only its own frame knows better."""
    frame: Any = sys._getframe(1)
    for _ in range(12):
        frame = frame.f_back
        if frame is None:
            break
        if frame.f_code.co_name in ("run", "arun") and frame.f_globals.get("__name__") == "langchain_core.tools.base":
            return bool(frame.f_locals.get("status") == "error")
    return False
