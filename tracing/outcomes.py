"""How frameworks say that a run hit a limit, paused or was stopped. Shared by every source of runs."""

import re

from .records import Status

_STATUS_BY_ERROR: dict[str, Status] = {
    "GraphInterrupt": "interrupted",
    "NodeInterrupt": "interrupted",
    "ParentCommand": "ok",  # A hand-off to another agent.
    "GraphBubbleUp": "ok",
    "CancelledError": "cancelled",
    "GeneratorExit": "cancelled",
    "KeyboardInterrupt": "cancelled",
    "Stopped": "cancelled",
    "GraphRecursionError": "limit",
    "ModelCallLimitExceededError": "limit",
    "ToolCallLimitExceededError": "limit",
    "LimitReached": "limit",
}
_LIMIT_NOTICE = re.compile(
    r"Agent stopped due to (?:iteration limit|max iterations)|Model call limits exceeded"
    r"|(?:Tool|'[^']{1,100}' tool) call limit reached|Sorry, need more steps to process this request"
)


class Stopped(Exception):
    """The user stopped the run."""


class LimitReached(Exception):
    """The run used up the steps, tokens or time that its setup allows."""


def status_of_error(*type_names: str) -> Status:
    """Takes an exception's class name, and those of its base classes if they are known."""
    return next((_STATUS_BY_ERROR[name] for name in type_names if name in _STATUS_BY_ERROR), "error")


def is_limit_notice(answer: str | None) -> bool:
    """Whether a framework wrote this in place of an answer."""
    return bool(answer and _LIMIT_NOTICE.match(answer))


def is_blocked_by_limit(observation: str | None) -> bool:
    return bool(observation and observation.startswith("Tool call limit exceeded"))


def is_failure_notice(answer: str | None) -> bool:
    """Whether a middleware wrote this in place of an answer, having given up on the model."""
    return bool(answer and answer.startswith("Model call failed after"))
