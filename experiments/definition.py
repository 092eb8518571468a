"""What an experiment is to run, and the TOML file that says so."""

import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from hashlib import sha256
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from ..agent_core.setup import Setup
from ..agent_core.user_code import file_of
from ..tracing.errors import SteplensError
from ..tracing.records import Json
from ..tracing.store.database import Database
from .cases import READERS, Case, read_fields
from .datasets import load_dataset

MOST_REPEATS = 100
MOST_TRIALS = 100_000
BASELINE_NAME = "baseline"

_MOST_FILE_BYTES = 10_000_000


class Variant(Struct):
    name: str
    setup: Setup


class Gate(Struct, forbid_unknown_fields=True, omit_defaults=True):
    min_pass_rate: Annotated[float, Meta(ge=0, le=1)] | None = None
    fail_if_worse: bool = False


class Definition(Struct, kw_only=True):
    """It may name code and keys, so it reaches a worker by pipe and is never stored whole."""

    name: str
    cases: list[Case]
    variants: list[Variant]
    repeats: int = 1
    recorded: bool | str = False  # Replays each case's own run, or the run with this id, in place of running code.
    judge: Setup | None = None
    scorer: str | None = None
    concurrency: int | None = None
    typed_keys: dict[str, str] = {}  # From a page, by `address_of` the model that each was typed for.

    def key_for(self, setup: Setup) -> str | None:
        return self.typed_keys.get(address_of(setup))

    @property
    def trial_count(self) -> int:
        return len(self.variants) * len(self.cases) * self.repeats

    def check(self) -> None:
        names = [variant.name for variant in self.variants]
        if not all(name.strip() for name in names):
            raise SteplensError("Every variant needs a name.")
        if twice := next((name for name in names if names.count(name) > 1), None):
            raise SteplensError(f"Two variants are called {twice!r}: give each a name of its own.")
        if self.trial_count > MOST_TRIALS:
            raise SteplensError(f"That is {self.trial_count:,} trials, and the most is {MOST_TRIALS:,}: use fewer.")
        if self.judge is None and any(case.criteria for case in self.cases):
            raise SteplensError('Some cases have criteria, which need a model as judge: name one, as judge = "MODEL".')
        if self.recorded is True and not any(case.run for case in self.cases):
            raise SteplensError('No case was taken from a run: name the run to replay, as recorded = "RUN".')

    def fingerprint(self) -> str:
        """Equal if trials of the one can stand for trials of the other. A scorer may be mended in between."""
        references = {each for variant in self.variants for each in (variant.setup.tools, variant.setup.agent) if each}
        code = [file_of(reference).read_bytes() for reference in sorted(references)]
        return digest([replace(self, name="", concurrency=None, typed_keys={}), code])


def address_of(setup: Setup) -> str:
    return f"{setup.provider} {setup.base_url}"


def digest(value: Any) -> str:
    return sha256(msgspec.json.encode(value, order="sorted")).hexdigest()[:24]


class ExperimentFile(Struct):
    definition: Definition
    gate: Gate
    tune: Json
    folder: Path
    dataset_path: Path


class _OwnKeys(Struct):
    dataset: str
    name: str | None = None
    repeats: Annotated[int, Meta(ge=1, le=MOST_REPEATS)] = 1
    concurrency: Annotated[int, Meta(ge=1, le=64)] | None = None
    recorded: bool | str | None = None
    scorer: str | None = None
    judge: str | Json | None = None
    checks: Json = {}
    gate: Gate = msgspec.field(default_factory=Gate)
    tune: Json = {}
    variant: list[Json] = []


def read_experiment_file(database: Database, path: Path) -> ExperimentFile:
    values, folder = _read_toml(path), path.resolve().parent
    with _within(path.name):
        own = _own_keys(values)
        base = Setup().changed({key: values[key] for key in values if key not in _OwnKeys.__struct_fields__}, folder)
        variants = [_variant(base, table, number, folder) for number, table in enumerate(own.variant, 1)]
        if unknown := next((name for name in own.checks if name not in READERS or name == "input"), None):
            raise SteplensError(f"There is no check {unknown!r}: choose from {', '.join(list(READERS)[1:])}.")
        checks = read_fields(own.checks, "[checks]")
        judge = None if own.judge is None else helper_model(base, own.judge, folder)
        scorer = own.scorer and _scorer(own.scorer, folder)
    cases = [case.with_defaults(checks) for case in load_dataset(database, own.dataset, folder)]
    variants = variants or [Variant(BASELINE_NAME, base)]
    has_code = any(each.setup.tools or each.setup.agent or each.setup.preset for each in variants)
    definition = Definition(
        name=own.name or path.stem,
        cases=cases,
        variants=variants,
        repeats=own.repeats,
        recorded=not has_code and any(case.run for case in cases) if own.recorded is None else own.recorded,
        judge=judge,
        scorer=scorer,
        concurrency=own.concurrency,
    )
    definition.check()
    return ExperimentFile(definition, own.gate, own.tune, folder, folder / own.dataset)


def helper_model(base: Setup, given: str | Json, folder: Path | None = None) -> Setup:
    """A judge or a writer. Like a variant, it keeps the experiment's address and key unless it changes them."""
    address = Setup(model=base.model, base_url=base.base_url, api_key_env=base.api_key_env)
    setup = address.changed({"model": given} if isinstance(given, str) else given, folder)
    if setup.provider in (None, "demo"):
        raise SteplensError("A judge or a writer has to be a real model: write openai:NAME or ollama:NAME.")
    return setup


def converted[T](values: Any, kind: type[T]) -> T:
    try:
        return msgspec.convert(values, kind)
    except msgspec.ValidationError as error:
        problem, _, place = str(error).replace("`", "").partition(" - at $.")
        raise SteplensError(f"Bad value{place and ' for '}{place}: {problem[0].lower()}{problem[1:]}.") from None


def _read_toml(path: Path) -> Json:
    try:
        if path.stat().st_size > _MOST_FILE_BYTES:
            raise SteplensError(f"{path} is larger than {_MOST_FILE_BYTES // 10**6} MB: put the cases in a dataset.")
        return tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise SteplensError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise SteplensError(f"{path} is not UTF-8 text: save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise SteplensError(f"{path} is not valid TOML: {error}.") from None


def _own_keys(values: Json) -> _OwnKeys:
    known = (*_OwnKeys.__struct_fields__, *Setup.__struct_fields__)
    for key in values:
        if key not in known and (close := get_close_matches(key, known, 1)):
            raise SteplensError(f"There is no setting {key!r}: did you mean {close[0]}?")
    if "dataset" not in values:
        raise SteplensError('It names no dataset: add dataset = "cases.csv" above the first [[variant]].')
    return converted(values, _OwnKeys)


def _variant(base: Setup, table: Json, number: int, folder: Path) -> Variant:
    name = str(table.get("name", f"variant {number}"))
    with _within(f"variant {name!r}"):
        if misplaced := next((key for key in table if key != "name" and key in _OwnKeys.__struct_fields__), None):
            raise SteplensError(f"{misplaced} is the same for every variant: move it above the first [[variant]].")
        return Variant(name, base.changed({key: value for key, value in table.items() if key != "name"}, folder))


def _scorer(reference: str, folder: Path) -> str:
    file, _, name = reference.rpartition(":")
    path = (folder / Path(file).expanduser()).resolve()
    if not (name.isidentifier() and path.is_file()):
        raise SteplensError(f"Cannot find the scorer {reference!r}: write it as FILE.py:FUNCTION.")
    return f"{path}:{name}"


@contextmanager
def _within(place: str) -> Iterator[None]:
    try:
        yield
    except SteplensError as error:
        raise SteplensError(f"{place}: {error}") from None
