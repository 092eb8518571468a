"""The prompts and tool descriptions that a run used, each identified by its content."""

from functools import lru_cache
from hashlib import sha256

from msgspec import Struct

from ..dialects import TextTool, tools_in_prompt
from ..records import Json, Message, Run, Step
from ..redaction import clean

VERSION_NAMES = "version names"
_HISTORY_HEADS = ("Previous conversation history:", "Conversation so far:")


class Version(Struct, frozen=True):
    id: str
    kind: str  # prompt or tool
    name: str  # The tool's, or that of the agent that first used the prompt.
    text: str


@lru_cache(maxsize=1024)
def version_of(kind: str, name: str, text: str) -> Version:
    name, text = clean(name), clean(text)
    identity = f"{name}\n{text}" if kind == "tool" else text
    return Version(sha256(f"{kind}\n{identity}".encode()).hexdigest()[:12], kind, name, text)


def versions_in(run: Run) -> list[Version]:
    found: dict[str, Version] = {}
    offered: list[Json] = []
    for step in run.of_kind("model"):
        if step.purpose:
            continue
        new = []
        if step.prompt and step.prompt.kept == 0 and step.prompt.dropped_lines is None:
            agents = [parent for parent in run.ancestors(step) if parent.kind in ("agent", "node")]
            question = next((parent.input for parent in agents if isinstance(parent.input, str)), run.input)
            if text := instructions_in(step, step.prompt.added, question):
                new.append(version_of("prompt", agents[0].name if agents else run.name, text))
                new += [version_of("tool", tool.name, tool.description) for tool in text_tools(step, text)]
        if step.tools and step.tools != offered:
            offered = step.tools
            functions = map(function_of, offered)
            new += [version_of("tool", str(tool.get("name")), tool.get("description") or "") for tool in functions]
        for version in new:
            found.setdefault(version.id, version)
    return list(found.values())


def text_tools(step: Step, prompt: str) -> list[TextTool]:
    return tools_in_prompt(prompt) if step.dialect else []


def instructions_in(step: Step, messages: list[Message], question: str | None) -> str | None:
    """The system prompt or, for a text agent that has none, its prompt up to where the question goes."""
    if system := [message.content for message in messages if message.role in ("system", "developer")]:
        return system[0]
    if not (step.dialect and messages):
        return None
    text = messages[0].content
    ends = [text.find(head) for head in _HISTORY_HEADS if head in text]
    if question and question in text:
        ends.append(text.rfind("\n", 0, text.rfind(question)) + 1)
    return text[: min(ends, default=len(text))] or None


def function_of(tool: Json) -> Json:
    """A tool's `name`, `description` and `parameters`, also from the flat formats of other providers."""
    function: Json = tool.get("function") or tool
    return function | {"parameters": function["input_schema"]} if "input_schema" in function else function
