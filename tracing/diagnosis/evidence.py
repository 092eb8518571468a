"""What several rules need to know about a run."""

import json
import re
from typing import Any

from ..analysis.versions import function_of
from ..dialects import tools_in_prompt
from ..prompts import messages_of
from ..records import Json, Run, Step

_EXCERPT = 600
_WIDE = re.compile(r"[\u2e80-\u9fff\uac00-\ud7af\uf900-\ufaff\uff00-\uffef]+")


def excerpt(text: str | None, around: int = 0) -> str | None:
    """An exact piece of the text, short enough to show."""
    start = max(around - _EXCERPT // 6, 0)
    return None if text is None else text[start : start + _EXCERPT]


def first_line(text: str | None, most: int = 160) -> str:
    line = (text or "")[: most * 4].strip().partition("\n")[0]
    return line if len(line) <= most else line[: most - 1] + "…"


def listed(names: list[str], most: int = 8) -> str:
    return ", ".join(names[:most]) + (", …" if len(names) > most else "")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + "s" * (count != 1)


def estimate_tokens(text: str) -> int:
    """About right for most tokenizers: four characters a token, or one for Chinese, Japanese and Korean."""
    if text.isascii():
        return len(text) // 4
    sample = text[:20_000]
    wide = sum(map(len, _WIDE.findall(sample))) * len(text) // len(sample)
    return wide + (len(text) - wide) // 4


def request_key(tool: str, arguments: Any) -> str:
    """Equal for requests that mean the same."""
    text = (
        arguments.strip() if isinstance(arguments, str) else json.dumps(arguments, sort_keys=True, ensure_ascii=False)
    )
    return f"{tool}\n{text}"


def turns(run: Run) -> list[Step]:
    """The model calls in which an agent spoke."""
    return [step for step in run.steps if step.kind == "model" and not step.purpose]


def last_turn(run: Run) -> Step | None:
    """The last reply, leaving out those that a tool asked for."""
    in_tool: dict[int | None, bool] = {None: False}
    for step in run.steps:
        in_tool[step.index] = step.kind == "tool" or in_tool[step.parent]
    return next((step for step in reversed(turns(run)) if not in_tool[step.index]), None)


def opening_prompt(run: Run, step: Step) -> str:
    """The beginning of the first prompt that a text agent was sent, which holds its instructions."""
    while step.prompt and step.prompt.base is not None and run.steps[step.prompt.base].dialect:
        step = run.steps[step.prompt.base]
    return "\n\n".join(message.content[:100_000] for message in messages_of(run, step))


def offered_tools(run: Run, step: Step | None) -> dict[str, Json | None]:
    """The tools that a model call could ask for, each with its JSON Schema if that is known."""
    if step is None:
        return {}
    if step.tools:
        return {str(tool.get("name")): tool.get("parameters") for tool in map(function_of, step.tools)}
    if not step.dialect:
        return {}
    return {
        tool.name: None
        if tool.parameters is None
        else {"properties": {p: {} for p in tool.parameters}, "required": tool.required}
        for tool in tools_in_prompt(opening_prompt(run, step))
    }
