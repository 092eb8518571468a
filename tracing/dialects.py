"""Text agents: how a prompt asks for actions, and how a reply writes them."""

import ast
import json
import re
from typing import Any

from msgspec import Struct

from .records import Action, Dialect, Json

_ACTION = re.compile(r"^[ \t]*(?:Action|行动|动作)[ \t]*\d*[ \t]*[:：]", re.M)
_ACTION_AND_INPUT = re.compile(
    r"(?:Action|行动|动作)[ \t]*\d*[ \t]*[:：]\s{0,20}([^\n]{1,200})\n\s{0,20}"
    r"(?:Action[ \t]*\d*[ \t]*Input[ \t]*\d*|行动输入|动作输入)[ \t]*[:：](.*)",
    re.S,
)
_INLINE_ACTION = re.compile(r"[ \t]*([\w.-]+)[ \t]*(?:[:：][ \t]*(.*)|\[(.*)\]|\((.*)\))?[ \t]*$", re.M)
_XML_ACTION = re.compile(r"<tool>([^<]{0,200})</tool>\s*<tool_input>(.*?)(?:</tool_input>|\Z)", re.S)
_FOLLOW_UP = re.compile(r"Follow ?up:(.*)")
_THOUGHT_END = re.compile(
    r"Action[ \t]*\d*[ \t]*:|Final Answer[ \t]*:|```|<tool>|<final_answer>|Follow ?up:|So the final answer is:"
    r"|^(?:AI|Answer|行动|动作|最终答案|答案)[:：]|^\s*\{\s*\"action\"",
    re.M,
)
_THOUGHT_LABEL = re.compile(r"\s*(?:Thought|思考)[ \t]*\d*[:：]")
_ANSWER_LABEL = re.compile(
    r"Final Answer[ \t]*:|So the final answer is:|<final_answer>|^(?:AI|Answer|最终答案|答案)[:：]", re.M
)
OBSERVATION_LABEL = re.compile(r"(?:^|(?<=\s))(?:Observation|观察结果|观察)[ \t]*\d*[:：][ \t]?", re.M)
_NEXT_THOUGHT = re.compile(r"\s*(?:Thought|思考)[ \t]*\d*[:：]\s*\Z")

_OPENING_FENCE = re.compile(r"(\s*)```\w*[ \t]*(?=\r?\n)")

_SIGNED_TOOL = re.compile(r"^([^\s(][^\n(]{0,63})(\([^\n]*?\))(?: -> [^\n]+?)? - ", re.M)
_LISTED_TOOL = re.compile(r"^(?:> |- )?([\w][\w .-]{0,63}?)(?::| -) ", re.M)
_NAME_LIST = re.compile(r"(?:one of|values:|之一|中的一个|one of:)[ \t]*\[?([^\n\]]{1,2000})|\[([^\n\]]{1,2000})\]")


class TextTool(Struct):
    """A tool as a text agent's prompt lists it."""

    name: str
    description: str
    parameters: list[str] | None  # None if the prompt does not show them.
    required: list[str]
    start: int  # Where its entry lies in the prompt.
    end: int


def dialect_of(prompt: str, stop: list[str] | None = None) -> Dialect | None:
    if "action_input" in prompt:
        return "json"
    if "Action Input" in prompt:
        return "conversational" if "Do I need to use a tool?" in prompt else "react"
    if "<tool_input>" in prompt:
        return "xml"
    if "Intermediate answer:" in prompt:
        return "self_ask"
    if any("Observation" in word for word in stop or ()):
        return "react"
    return "freeform" if _ACTION.search(prompt) and OBSERVATION_LABEL.search(prompt) else None


def thought_in(reply: str) -> str | None:
    end = _THOUGHT_END.search(reply)
    thought = reply[: end.start()] if end else reply
    label = _THOUGHT_LABEL.match(thought)
    return thought[label.end() if label else 0 :].strip() or None


def answer_in(reply: str) -> str | None:
    labels = list(_ANSWER_LABEL.finditer(reply))
    return reply[labels[-1].end() :].partition("</final_answer>")[0].strip() if labels else None


def action_in(reply: str, dialect: Dialect) -> Action | None:
    """A lenient reading, for when the agent's own parser is out of sight."""
    if dialect == "json":
        blob = json_object_in(reply)
        if blob and isinstance(blob.get("action"), str) and blob["action"] != "Final Answer":
            return Action(blob["action"], blob.get("action_input"))
    elif dialect == "xml":
        if found := _XML_ACTION.search(reply):
            return Action(found[1], found[2])
    elif dialect == "self_ask":
        if found := _FOLLOW_UP.search(reply):
            return Action("Intermediate Answer", found[1].strip())
    elif found := _ACTION_AND_INPUT.search(reply):
        return Action(found[1].strip(), OBSERVATION_LABEL.split(found[2], 1)[0].strip().strip('"'))
    elif dialect == "freeform" and (label := _ACTION.search(reply)):
        found = _INLINE_ACTION.match(reply, label.end())
        if found and found[1].lower() != "finish":
            return Action(found[1], found[2] or found[3] or found[4] or "")
    return None


def observation_in(added: str) -> str | None:
    """The Observation in the text that a hand-written loop added to its prompt."""
    label = OBSERVATION_LABEL.search(added)
    if label is None:
        return None
    text = added[label.end() :]
    ending = _NEXT_THOUGHT.search(text, max(len(text) - 40, 0))
    return (text[: ending.start()] if ending else text).strip()


def without_fence(text: str) -> str:
    """Without the Markdown code fence around it, if there is one. Its lines keep their numbers."""
    opening = _OPENING_FENCE.match(text)
    return opening[1] + text[opening.end() :].rstrip().removesuffix("```") if opening else text


def json_object_in(text: str) -> Json | None:
    """The JSON object that starts at the first brace, if there is one."""
    try:
        value: Json = json.JSONDecoder(strict=False).raw_decode(text, text.index("{"))[0]
    except (ValueError, RecursionError):
        return None
    return value


def tools_in_prompt(prompt: str) -> list[TextTool]:
    """Reads the tool list as LangChain renders it: `name(arguments) - text`, `name - text` or `name: text`."""
    named = {
        name.strip(" '\"`.")
        for found in _NAME_LIST.finditer(prompt)
        for name in re.split(r",|，| or ", found[1] or found[2])
    }
    heads = {found.start(): found for found in _LISTED_TOOL.finditer(prompt) if found[1] in named}
    heads |= {
        found.start(): found for found in _SIGNED_TOOL.finditer(prompt) if found[1] in named or " " not in found[1]
    }
    starts = sorted(heads)
    tools: dict[str, TextTool] = {}
    for start, following in zip(starts, [*starts[1:], None], strict=False):
        head = heads[start]
        text = prompt[head.end() : following] if following else _last_entry(prompt[head.end() :], head[1])
        description, _, schema = text.rstrip().partition(", args: {")
        parameters = _parameters(head[2] if head.re is _SIGNED_TOOL else None, schema)
        tools.setdefault(head[1], TextTool(head[1], description, *parameters, start, head.end() + len(text.rstrip())))
    return list(tools.values())


def _last_entry(text: str, name: str) -> str:
    """Ends where the instructions go on."""
    end = re.search(rf"\n(?:\n|Question:|Thought:|Action|[^\n]*{re.escape(name)})", text)
    return text[: end.start()] if end else text


def _parameters(signature: str | None, schema: str) -> tuple[list[str] | None, list[str]]:
    try:
        if schema:
            fields: dict[str, Any] = ast.literal_eval("{" + schema.split("\n")[0])
            return list(fields), [name for name, field in fields.items() if "default" not in field]
        if signature:
            function: Any = ast.parse(f"def f{signature}: ...").body[0]
            names = [argument.arg for argument in function.args.args]
            required = names[: len(names) - len(function.args.defaults)]
            own = [name for name in names if name not in ("callbacks", "run_manager", "config")]
            return own, [name for name in own if name in required]
    except (SyntaxError, ValueError, TypeError):
        pass
    return None, []
