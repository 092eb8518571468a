"""Setups and versions that users keep, and take back into their own code."""

import re

from ..tracing.analysis.versions import Version
from ..tracing.dialects import dialect_of, tools_in_prompt
from ..tracing.records import Json
from ..tracing.store.database import Database
from ..tracing.store.documents import Collection


def saved_setups(database: Database) -> Collection[Json]:
    """As `Setup.shareable` gives them. Load one with `Setup().changed`, which refuses paths of code and key variables."""
    return Collection(database, "setups", Json)


def as_python(version: Version) -> str:
    target = (
        re.sub(r"\W|^(?=\d)", "_", version.name, flags=re.ASCII) + ".description"
        if version.kind == "tool"
        else "SYSTEM_PROMPT"
    )
    lines = version.text.splitlines(keepends=True)
    if len(lines) < 2:
        return f"{target} = {version.text!r}"
    return f"{target} = (\n" + "".join(f"    {line!r}\n" for line in lines) + ")"


def prompt_as_changes(text: str) -> Json:
    """A text agent's prompt was recorded with its tools filled in. This makes it a template again."""
    tools = tools_in_prompt(text) if dialect_of(text) == "react" else []
    if not tools:
        return {"prompt": text}
    rest = text[tools[-1].end :].replace(", ".join(tool.name for tool in tools), "{tool_names}")
    template = text[: tools[0].start] + "{tools}" + rest + "{chat_history}Question: {input}\nThought:{agent_scratchpad}"
    return {"prompt": template, "style": "react"}
