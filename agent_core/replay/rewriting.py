"""Applies a fork's changes to a recorded prompt."""

import re

from msgspec.structs import replace

from ...tracing.analysis.versions import instructions_in
from ...tracing.dialects import dialect_of, tools_in_prompt
from ...tracing.errors import SteplensError
from ...tracing.records import Message, Step
from ..overrides import names_offered
from ..react_prompt import is_template
from ..setup import Setup


def _with_text(message: Message, text: str) -> Message:
    return message if text == message.content else replace(message, content=text, blocks=None)


def with_question(messages: list[Message], old: str | None, new: str, is_text_agent: bool) -> list[Message]:
    users = [n for n, message in enumerate(messages) if message.role == "user"]
    holding = [n for n in users if old and old in messages[n].content]
    if not holding and (is_text_agent or not users):
        raise SteplensError("The question does not stand in this step's prompt, so it cannot be changed here.")
    exact = [n for n in holding if messages[n].content == old]
    position = (exact or holding or users)[-1]
    text = messages[position].content
    if old and holding:
        labelled = (
            re.search(rf"(?:Question|input|问题)[:：] *({re.escape(old)})$", text, re.M) if is_text_agent else None
        )
        start = labelled.start(1) if labelled else text.rfind(old)
        new = text[:start] + new + text[start + len(old) :]
    return [*messages[:position], _with_text(messages[position], new), *messages[position + 1 :]]


def with_system_prompt(messages: list[Message], prompt: str) -> list[Message]:
    if messages and messages[0].role in ("system", "developer"):
        return [_with_text(messages[0], prompt), *messages[1:]] if prompt else messages[1:]
    return [Message("system", prompt), *messages] if prompt else messages


def with_renamed_calls(messages: list[Message], renames: dict[str, str]) -> list[Message]:
    """Earlier calls have to agree with the tools' new names."""
    return [
        replace(
            message,
            actions=[replace(action, tool=renames.get(action.tool, action.tool)) for action in message.actions],
            name=renames.get(message.name or "", message.name) if message.role == "tool" else message.name,
        )
        for message in messages
    ]


def rewrite_text_prompt(
    step: Step, messages: list[Message], question: str | None, setup: Setup, own_names: dict[str, str]
) -> tuple[list[Message], dict[str, str]]:
    """A text agent has its tools in its prompt. Also returns the names that the model sees, by the tools' own."""
    if setup.prompt is not None:
        old = instructions_in(step, messages, question) or ""
        text = _new_instructions(old, setup.prompt) + messages[0].content[len(old) :]
        messages = [_with_text(messages[0], text), *messages[1:]]
    holder = max(range(len(messages)), key=lambda n: len(tools_in_prompt(messages[n].content)))
    text = messages[holder].content
    tools = {own_names.get(tool.name, tool.name): tool for tool in tools_in_prompt(text)}
    offered = names_offered(setup, {name: tool.parameters or () for name, tool in tools.items()})
    if tools:
        entries = {
            name: _entry(text[tool.start : tool.end], name, tool.description, setup) for name, tool in tools.items()
        }
        first, last = min(tool.start for tool in tools.values()), max(tool.end for tool in tools.values())
        if setup.offer is not None or setup.describe or setup.describe_argument:
            joint = "\n\n" if "\n\n" in text[first:last] else "\n"
            rest = text[last:].replace(
                ", ".join(tool.name for tool in tools.values()), ", ".join(tools[name].name for name in offered), 1
            )
            text = text[:first] + joint.join(entries[name] for name in offered) + rest
    messages = [*messages[:holder], _with_text(messages[holder], text), *messages[holder + 1 :]]
    if renames := {tools[name].name: shown for name, shown in setup.rename.items() if tools[name].name != shown}:
        messages = [_with_text(message, _renamed(message.content, renames)) for message in messages]
    return messages, {name: setup.rename.get(name, tools[name].name) for name in offered}


def _new_instructions(old: str, new: str) -> str:
    """Whole instructions replace the old ones. Plain ones replace only what comes before the tools."""
    tools = tools_in_prompt(old)
    if is_template(new):
        listing = old[tools[0].start : tools[-1].end] if tools else ""
        new = new[: new.rfind("\n", 0, new.find("{input}")) + 1] if "{input}" in new else new
        return new.replace("{tool_names}", ", ".join(tool.name for tool in tools)).replace("{tools}", listing)
    if dialect_of(new) or not tools:
        return new.rstrip("\n") + old[len(old.rstrip("\n")) :]
    lead_in = re.search(r"[^\n.。]*[:：]\s*\Z", old[: tools[0].start])
    return f"{new}\n\n{old[lead_in.start() if lead_in else tools[0].start :].lstrip()}".lstrip()


def _entry(text: str, name: str, description: str, setup: Setup) -> str:
    new = setup.describe.get(name, description)
    notes = [
        f" {key.rpartition('.')[2]}: {note}"
        for key, note in setup.describe_argument.items()
        if key.rpartition(".")[0] == name
    ]
    head, marker, schema = text.partition(", args: {")
    return head[: len(head) - len(description)] + new + "".join(notes) + marker + schema


def _renamed(text: str, renames: dict[str, str]) -> str:
    """Only where the word is a tool's name: `search` may also be a plain verb, or a part of the question."""
    names = "|".join(map(re.escape, renames))
    as_entry = rf"^(?:> |- )?(?P<a>{names})(?=\(| - |: )"
    as_action = rf"(?:Action: ?|\"action\": ?\"|<tool>)(?P<b>{names})(?![\w-])"
    text = re.sub(
        f"{as_entry}|{as_action}",
        lambda f: f[0].removesuffix(f["a"] or f["b"]) + renames[f["a"] or f["b"]],
        text,
        flags=re.M,
    )

    def in_list(line: re.Match[str]) -> str:
        return re.sub(rf"(?<![\w-])(?:{names})(?![\w-])", lambda found: renames[found[0]], line[0])

    return re.sub(r"(?:one of|values:)[^\n]*", in_list, text)
