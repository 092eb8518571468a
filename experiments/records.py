"""Experiments and their trials, as they are stored."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from ..agent_core.setup import Setup
from ..tracing import units
from ..tracing.errors import SteplensError
from ..tracing.records import Json, new_id, now_us
from ..tracing.store.database import Database
from ..tracing.store.documents import Collection
from ..tracing.store.liveness import Heartbeat, is_alive
from .cases import Case
from .definition import Definition, Variant, digest
from .scoring import Check

Outcome = Literal["passed", "failed", "outage", "scorer_error", "no_observation", "unjudged"]
STUDY_TAG = "study:"  # How the tags begin that tie a run to its experiment or tuning.
APART = {
    "outage": "provider outage",
    "scorer_error": "scorer error",
    "no_observation": "no recorded Observation",
    "unjudged": "waiting for the judge",
}
"""The outcomes that are neither a pass nor a failure, in words."""


class Trial(Struct, omit_defaults=True):
    outcome: Outcome
    variant: int = 0
    case: int = 0
    repeat: int = 0
    run: str | None = None
    checks: list[Check] = []
    problem: str = ""  # Why it was not scored.
    judge_run: str | None = None
    answer: str = ""  # Its start.
    tools: list[str] = []  # As requested, by their own names.
    findings: list[str] = []
    bad_arguments: list[str] = []  # The tools that refused theirs.
    model_calls: int = 0
    duration_ms: float | None = None
    tokens: int | None = None
    cost_usd: float | None = None

    @property
    def key(self) -> str:
        return f"{self.variant} {self.case} {self.repeat}"

    @property
    def passed(self) -> bool | None:
        return None if self.outcome in APART else self.outcome == "passed"

    @property
    def reason(self) -> str:
        return self.problem or " ".join(f"{each.name}: {each.reason}" for each in self.checks if each.passed is False)


class Progress(Struct):
    done: int
    total: int
    seconds_left: float | None = None
    doing: str = "trials"

    def __str__(self) -> str:
        left = f", about {units.duration((self.seconds_left or 0) * 1e3)} left" if (self.seconds_left or 0) >= 1 else ""
        return f"{self.done:,} of {self.total:,} {self.doing}{left}"


class StoredSetup(Struct):
    """A setup without its code and its key, and the means to tell when it has been put together again."""

    name: str
    values: Json
    digest: str

    @staticmethod
    def of(name: str, setup: Setup) -> StoredSetup:
        return StoredSetup(name, setup.shareable(), digest(setup))

    def restored(self, launched: Setup) -> Setup:
        """Code and keys can come only from how the server was started."""
        plain = Setup().changed(self.values)
        with_code = replace(plain, tools=launched.tools, agent=launched.agent)
        key = launched.changed(self.values).api_key_env
        for setup in (plain, with_code, replace(plain, api_key_env=key), replace(with_code, api_key_env=key)):
            if digest(setup) == self.digest:
                return setup
        raise SteplensError(
            "It uses code, a key or a secret that is not stored. Run its command again, or start the dashboard with"
            " the same --tools, --agent and --api-key-env."
        )


class Study(Struct, kw_only=True):
    """What an experiment and a tuning have in common. Its cases are stored beside it, and never change."""

    id: str
    name: str
    created_us: int
    fingerprint: str
    variants: list[StoredSetup]
    case_count: int
    repeats: int
    recorded: bool | str = False
    judge: StoredSetup | None = None
    has_scorer: bool = False
    concurrency: int | None = None
    owner: str | None = None  # Whose lock shows that it is being run.
    job: str | None = None  # If a page started it.

    @property
    def tag(self) -> str:
        """All of its runs have it."""
        return STUDY_TAG + self.id

    def tag_of(self, variant: int) -> str:
        return f"{self.tag}:{variant + 1}"

    def is_running(self, database: Database) -> bool:
        return self.owner is not None and is_alive(database, self.owner)

    def definition(self, database: Database, launched: Setup) -> Definition:
        if self.has_scorer:
            raise SteplensError("It uses your own scorer, which a page cannot load: run its command again.")
        return Definition(
            name=self.name,
            cases=cases_in(database).get(self.id) or [],
            variants=[Variant(each.name, each.restored(launched)) for each in self.variants],
            repeats=self.repeats,
            recorded=self.recorded,
            judge=self.judge.restored(launched) if self.judge else None,
            concurrency=self.concurrency,
        )


def experiments_in(database: Database) -> Collection[Study]:
    return Collection(database, "experiments", Study)


def cases_in(database: Database) -> Collection[list[Case]]:
    return Collection(database, "study cases", list[Case])


def trials_in(database: Database, study_id: str) -> Collection[Trial]:
    return Collection(database, f"trials {study_id}", Trial)


def create[S: Study](
    database: Database, studies: Collection[S], kind: type[S], definition: Definition, **more: Any
) -> S:
    more.setdefault("fingerprint", definition.fingerprint())
    study = kind(
        id=new_id(),
        name=definition.name,
        created_us=now_us(),
        variants=[StoredSetup.of(variant.name, variant.setup) for variant in definition.variants],
        case_count=len(definition.cases),
        repeats=definition.repeats,
        recorded=definition.recorded,
        judge=StoredSetup.of("judge", definition.judge) if definition.judge else None,
        has_scorer=bool(definition.scorer),
        concurrency=definition.concurrency,
        **more,
    )
    cases_in(database).put(study.id, definition.cases)
    studies.put(study.id, study)
    return study


def delete[S: Study](database: Database, studies: Collection[S], study: S) -> None:
    """Its runs stay."""
    if study.is_running(database):
        raise SteplensError("It is still running: stop it first.")
    studies.delete(study.id)
    cases_in(database).delete(study.id)
    trials_in(database, study.id).clear()


@contextmanager
def claimed[S: Study](database: Database, studies: Collection[S], study_id: str) -> Iterator[S]:
    """Keeps two processes from running the same trials."""
    heartbeat = Heartbeat(database)
    heartbeat.start()

    def claim(study: S) -> S:
        if study.is_running(database):
            raise SteplensError("It is already running.")
        return replace(study, owner=heartbeat.id)

    try:
        if (study := studies.change(study_id, claim)) is None:
            raise SteplensError("It has been deleted.")
        yield study
    finally:
        heartbeat.stop()
