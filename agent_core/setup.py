"""Setup: one typed value for how an agent is run, shared by pages, flags and experiment files."""

import re
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import urlsplit

import msgspec
from msgspec import Meta, Struct

from ..tracing.endpoints import without_credentials
from ..tracing.errors import SteplensError
from ..tracing.records import Dialect, Json

DEFAULT_MAX_STEPS = 15
DEFAULT_TIMEOUT = 600.0
DEFAULT_MEMORY_TURNS = 3
LONGEST_PROMPT_BYTES = 10_000_000

TRUSTED_KEYS = ("tools", "agent", "prompt_file", "api_key_env")
"""These run code, read a file or send a key. They never come from a page, a URL, a saved setup or a trace."""

NOT_IN_FORKS = (
    *("faults", "tool_timeout", "tool_retries", "tool_cache"),
    *("memory", "memory_turns", "embeddings", "starter", "language", "max_rounds"),
)
"""These shape a prompt or a result before it is recorded, and a fork starts from the recording."""

Positive = Annotated[int, Meta(ge=1)]
Seconds = Annotated[float, Meta(gt=0, le=1e6)]
Starter = Literal["react", "conversational", "json", "few_shot", "strict"]
MemoryKind = Literal["none", "all", "last", "summary", "long_term"]

_DIALECTS: dict[str | None, Dialect] = {
    "react": "react",
    "few_shot": "react",
    "conversational": "conversational",
    "json": "json",
}
_FAULT = re.compile(r"none|hang|empty|fail(?::[1-9]\d{0,5})?|slow(?::\d{1,5}(?:\.\d+)?)?", re.ASCII)


class Setup(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """None means "as the preset, the user's code or the recording has it". Build one with `Setup().changed(...)`."""

    preset: str | None = None
    model: str | None = None
    base_url: str | None = None
    api_key_env: str | None = None
    style: Literal["tools", "react"] | None = None
    temperature: Annotated[float, Meta(ge=0, le=2)] | None = None
    num_ctx: Positive | None = None
    prompt: str | None = None
    prompt_file: str | None = None
    tools: str | None = None
    agent: str | None = None
    offer: list[str] | None = None  # The tools that the model sees, in this order.
    describe: dict[str, str] = {}
    describe_argument: dict[str, str] = {}  # By "tool.argument".
    rename: dict[str, str] = {}
    fixed: dict[str, str] = {}  # Tools that do not run, each with the Observation that it gives instead.
    on_parse_error: Literal["retry", "stop"] | None = None
    max_steps: Positive | None = None  # Model calls.
    max_tokens: Positive | None = None  # Of one reply.
    max_total_tokens: Positive | None = None
    timeout: Seconds | None = None  # For the whole run.
    language: Literal["en", "zh"] | None = None  # Of a preset's prompts.
    starter: Starter | None = None  # The starting prompt: the form that replies take, and so their parser.
    extra_tools: list[str] = []  # Built-in tools, or sets of them, beside the preset's or the user's own.
    faults: dict[str, str] = {}  # By tool: fail, fail:TIMES, hang, slow, slow:SECONDS, empty or none.
    tool_timeout: Seconds | None = None
    tool_retries: Annotated[int, Meta(ge=0, le=10)] | None = None
    tool_cache: bool | None = None  # Within one run.
    memory: MemoryKind | None = None
    memory_turns: Positive | None = None  # How many turns are kept word for word, where not all are.
    embeddings: str | None = None  # For long-term memory: openai:NAME, ollama:NAME or keywords.
    max_rounds: Positive | None = None  # Of a writer and its critic.

    @property
    def dialect(self) -> Dialect | None:
        """How the model writes its actions. None for native tool calls."""
        return _DIALECTS.get(self.starter, "react" if self.style == "react" else None)

    @property
    def provider(self) -> str | None:
        return self.model and self.model.partition(":")[0]

    @property
    def model_name(self) -> str:
        return (self.model or "demo").partition(":")[2] or "demo"

    def given(self) -> Json:
        return dict(msgspec.to_builtins(self))

    def shareable(self) -> Json:
        """What may be stored, shown and loaded again."""
        shown = {key: value for key, value in self.given().items() if key not in TRUSTED_KEYS}
        return shown | ({"base_url": without_credentials(self.base_url)} if self.base_url else {})

    def changed(self, changes: Json, folder: Path | None = None) -> Setup:
        """Checks `changes` and lays them over this setup. Paths are relative to `folder`; without one they are refused."""
        new = _parse(changes)
        values = self.given()
        moves = bool(new.provider and self.provider and new.provider != self.provider)
        if moves:
            values.pop("base_url", None)
        if moves or ("base_url" in changes and not _same_address(new.base_url, self.base_url)):
            values.pop("api_key_env", None)  # A key goes only to the address that it was named for.
        for key, value in changes.items():
            if key in TRUSTED_KEYS and value is not None and folder is None:
                raise SteplensError(f"{key} can be set only on the command line or in a TOML file.")
            values[key] = values.get(key, {}) | value if isinstance(value, dict) else value
        for key in ("tools", "agent"):
            if folder is not None and changes.get(key):
                values[key] = _code_reference(key, changes[key], folder)
        if folder is not None and new.prompt_file:
            if new.prompt is not None:
                raise SteplensError("Give either a prompt or a prompt file, not both.")
            values["prompt"] = _read_prompt(folder / values.pop("prompt_file"))
        return _parse(values)


def _parse(values: Json) -> Setup:
    for key in values:
        if key not in Setup.__struct_fields__:
            close = get_close_matches(key, Setup.__struct_fields__, 1)
            raise SteplensError(f"There is no setting {key!r}" + (f": did you mean {close[0]}?" if close else "."))
    try:
        setup = msgspec.convert(values, Setup)
    except msgspec.ValidationError as error:
        problem, _, place = str(error).partition(" - at `$.")
        raise SteplensError(f"Bad value for {place.rstrip('`')}: {problem.replace('`', '').lower()}.") from None
    if setup.model not in (None, "demo") and not _names_model(setup.model):
        raise SteplensError(
            f"Cannot tell where the model {setup.model!r} runs: write openai:NAME, ollama:NAME or demo."
        )
    if setup.base_url is not None and not _is_address(setup.base_url):
        raise SteplensError("The base URL is not a web address: write it like http://localhost:8000/v1.")
    if setup.embeddings not in (None, "keywords") and not _names_model(setup.embeddings):
        raise SteplensError("Write embeddings as openai:NAME, ollama:NAME or keywords.")
    if setup.style == "tools" and setup.dialect:
        raise SteplensError(f"The starter {setup.starter} has actions written as text: leave out the style tools.")
    for tool, fault in setup.faults.items():
        if not _FAULT.fullmatch(fault):
            raise SteplensError(
                f"{fault!r} is no fault for {tool}: write fail, fail:TIMES, hang, slow, slow:SECONDS, empty or none."
            )
    return setup


def _names_model(text: str | None) -> bool:
    provider, _, name = (text or "").partition(":")
    return provider in ("openai", "ollama") and bool(name)


def _is_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def _same_address(one: str | None, other: str | None) -> bool:
    return (one and without_credentials(one)) == (other and without_credentials(other))


def _code_reference(key: str, reference: str, folder: Path) -> str:
    file, _, name = reference.rpartition(":")
    if not (file.endswith(".py") and name.isidentifier()):
        raise SteplensError(f"Write {key} as FILE.py:NAME, not {reference!r}.")
    path = (folder / Path(file).expanduser()).resolve()
    if not path.is_file():
        raise SteplensError(f"There is no file {path}: check the path given for {key}.")
    return f"{path}:{name}"


def _read_prompt(path: Path) -> str:
    try:
        if path.stat().st_size > LONGEST_PROMPT_BYTES:
            raise SteplensError(
                f"{path} is larger than {LONGEST_PROMPT_BYTES // 10**6} MB, which is too long for a prompt."
            )
        text = path.read_text("utf-8-sig")
    except OSError as error:
        raise SteplensError(f"Cannot read the prompt file {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise SteplensError(f"{path} is not UTF-8 text: save it as UTF-8.")
    return text.rstrip("\n")
