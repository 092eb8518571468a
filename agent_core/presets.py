"""Ready agents. Each is a file in `data/presets`."""

from functools import cache
from importlib.resources import files

import msgspec
from msgspec import Struct

from ..tracing.errors import SteplensError

DEFAULT_PRESET = "weather"


class Preset(Struct, forbid_unknown_fields=True):
    title: str
    about: str
    prompt: str
    tools: list[str]
    examples: list[str]


@cache
def all_presets() -> dict[str, Preset]:
    found = sorted(files("steplens.data").joinpath("presets").iterdir(), key=lambda file: file.name)
    return {
        file.name.removesuffix(".toml"): msgspec.toml.decode(file.read_bytes(), type=Preset)
        for file in found
        if file.name.endswith(".toml")
    }


def get_preset(name: str | None) -> Preset:
    if (name or DEFAULT_PRESET) not in all_presets():
        raise SteplensError(f"There is no preset {name!r}: choose from {', '.join(all_presets())}.")
    return all_presets()[name or DEFAULT_PRESET]
