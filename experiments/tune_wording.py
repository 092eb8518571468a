"""Between an agent and its wording: reading it, what may change, and turning a change into setup keys."""

import re
from dataclasses import dataclass

from msgspec.structs import replace

from ..agent_core.setup import Setup
from ..tracing.analysis.versions import function_of
from ..tracing.diagnosis.evidence import estimate_tokens
from ..tracing.diagnosis.lint import AgentText
from ..tracing.errors import SteplensError
from ..tracing.records import Json
from .tune_records import PARTS, ToolText, Wording


def wording_of(text: AgentText, setup: Setup) -> Wording:
    own_names = {shown: own for own, shown in setup.rename.items()}
    tools = []
    for function in map(function_of, text.tools):
        fields = (function.get("parameters") or {}).get("properties") or {}
        arguments = tuple((name, field.get("description") or "") for name, field in fields.items())
        name = str(function["name"])
        tools.append(ToolText(own_names.get(name, name), name, function.get("description") or "", arguments))
    return Wording(text.prompt or "", tuple(tools))


@dataclass
class Freedom:
    """What the search may change."""

    original: Wording
    locked: set[str]
    has_tools_in_prompt: bool  # A recorded text agent's prompt, in which the replay itself renames the tools.

    @staticmethod
    def of(original: Wording, text: AgentText, setup: Setup, lock: list[str]) -> Freedom:
        tools = [tool.tool for tool in original.tools]
        if unknown := next((name for name in lock if name not in (*PARTS, *tools)), None):
            raise SteplensError(f"Cannot lock {unknown!r}: choose from {', '.join((*PARTS, *tools))}.")
        locked = set(lock)
        if setup.agent and text.prompt is None:
            locked.add("prompt")
        if not tools:
            locked |= set(PARTS) - {"prompt"}
        if locked >= set(PARTS):
            hint = "give the factory `prompt` and `tools` parameters with defaults" if setup.agent else "lock less"
            raise SteplensError(f"There is nothing that the search may change: {hint}.")
        return Freedom(original, locked, bool(text.is_rendered and text.dialect))

    def allows(self, part: str, tool: str = "") -> bool:
        return not {part, tool} & self.locked

    def applied(self, wanted: Wording) -> Wording:
        """Puts back what is locked, and carries new names into the texts that mention the old ones."""
        old = {tool.tool: tool for tool in self.original.tools}
        order = [tool.tool for tool in (wanted if self.allows("order") else self.original).tools]
        new = {tool.tool: tool for tool in wanted.tools}
        names = {old[own].name: new[own].name for own in order if self._may_rename(old[own])}

        def text(part: str, tool: str, before: str, after: str) -> str:
            return _renamed(after, names) if self.allows(part, tool) else before

        tools = tuple(
            ToolText(
                own,
                names.get(old[own].name, old[own].name),
                text("descriptions", own, old[own].description, new[own].description),
                (new if self.allows("arguments", own) else old)[own].arguments,
            )
            for own in order
        )
        keeps_names = self.has_tools_in_prompt and self.allows("prompt")
        prompt = wanted.prompt if keeps_names else text("prompt", "", self.original.prompt, wanted.prompt)
        quoting = " ".join([prompt, *(tool.description for tool in tools)])
        return replace(wanted, prompt=prompt, tools=tools, examples=tuple(e for e in wanted.examples if e in quoting))

    def _may_rename(self, tool: ToolText) -> bool:
        """Not if the name stands in a text that cannot follow: a locked one, or one where it may be a plain word."""
        texts = [
            (other.description, self.allows("descriptions", other.tool))
            for other in self.original.tools
            if other != tool
        ]
        texts += [] if self.has_tools_in_prompt else [(self.original.prompt, self.allows("prompt"))]
        mentions = [is_free for text, is_free in texts if re.search(_mention([tool.name]), text)]
        return self.allows("names", tool.tool) and all(mentions) and not (mentions and _is_word(tool.name))


def _is_word(name: str) -> bool:
    return name.isalpha() and name.islower()


def _mention(names: list[str]) -> str:
    return rf"(?a)(?<![\w-])(?:{'|'.join(map(re.escape, names))})(?![\w-])"


def _renamed(text: str, names: dict[str, str]) -> str:
    changed = [old for old, new in names.items() if old != new and not _is_word(old)]
    return re.sub(_mention(changed), lambda found: names[found[0]], text) if changed else text


def changes_between(original: Wording, new: Wording) -> Json:
    """As setup keys, with only what differs."""
    old = {tool.tool: tool for tool in original.tools}
    order = [tool.tool for tool in new.tools]
    changes = {
        "describe": {
            each.tool: each.description for each in new.tools if each.description != old[each.tool].description
        },
        "rename": {each.tool: each.name for each in new.tools if each.name != old[each.tool].name},
        "describe_argument": {
            f"{each.tool}.{name}": text
            for each in new.tools
            for name, text in each.arguments
            if (name, text) not in old[each.tool].arguments
        },
        "offer": order if order != list(old) else None,
        "prompt": new.prompt if new.prompt != original.prompt else None,
    }
    return {key: value for key, value in changes.items() if value not in (None, {})}


def tokens_in(wording: Wording) -> int:
    """An estimate, of what is sent with every call."""
    texts = [text for tool in wording.tools for text in (tool.name, tool.description, *dict(tool.arguments).values())]
    return estimate_tokens(" ".join([wording.prompt, *texts]))
