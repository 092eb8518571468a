"""Ready agents. Each is a file in `data/presets`."""

import tomllib
from functools import cache
from importlib.resources import files

import msgspec
from msgspec import Struct

from ..tracing.errors import SteplensError
from ..tracing.records import Json

DEFAULT_PRESET = "weather"


class Member(Struct, forbid_unknown_fields=True):
    """A sub-agent, which its supervisor sees as a tool with one argument."""

    description: str
    argument: str
    prompt: str
    tools: list[str]


class Classifier(Struct, forbid_unknown_fields=True):
    """A step before the agent, in which the model sorts the message. The agent is told the result."""

    prompt: str
    choices: list[str]


class Critic(Struct, forbid_unknown_fields=True):
    prompt: str
    revision: str  # What the writer is told, before the critic's words.
    max_rounds: int


class Preset(Struct, forbid_unknown_fields=True):
    title: str
    about: str
    prompt: str
    examples: list[str]
    tools: list[str] = []
    settings: Json = {}  # Setup keys, for where the user gives none.
    members: dict[str, Member] = {}
    classifiers: dict[str, Classifier] = {}
    critic: Critic | None = None


NO_PRESET = Preset("", "", "You are a helpful assistant. Use a tool when one fits.", [])
"""What the user's own tools start from."""


@cache
def all_presets(language: str | None = None) -> dict[str, Preset]:
    """A file's `zh` table holds the texts that differ in Chinese."""
    presets = {}
    for file in sorted(files("steplens.data").joinpath("presets").iterdir(), key=lambda file: file.name):
        if file.name.endswith(".toml"):
            table = tomllib.loads(file.read_text("utf-8"))
            chinese = table.pop("zh", {})
            presets[file.name.removesuffix(".toml")] = msgspec.convert(
                _overlaid(table, chinese) if language == "zh" else table, Preset
            )
    return {DEFAULT_PRESET: presets[DEFAULT_PRESET]} | presets


def _overlaid(table: Json, changes: Json) -> Json:
    return table | {key: _overlaid(table[key], new) if isinstance(new, dict) else new for key, new in changes.items()}


def get_preset(name: str | None, language: str | None = None) -> Preset:
    if (name or DEFAULT_PRESET) not in all_presets():
        raise SteplensError(f"There is no preset {name!r}: choose from {', '.join(all_presets())}.")
    return all_presets(language)[name or DEFAULT_PRESET]
