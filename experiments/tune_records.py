"""Tunings, as they are stored."""

from typing import Annotated, Literal

from msgspec import Meta, Struct, field
from msgspec.structs import replace

from ..agent_core.setup import Setup
from ..tracing.records import Json
from ..tracing.store.database import Database
from ..tracing.store.documents import Collection
from .definition import Definition, ExperimentFile, converted, digest, helper_model
from .records import StoredSetup, Study, create
from .statistics import Comparison

DEFAULT_BUDGET = 400
PARTS = ("descriptions", "arguments", "names", "order", "prompt")


class TuneOptions(Struct, forbid_unknown_fields=True):
    budget: Annotated[int, Meta(ge=1)] = DEFAULT_BUDGET
    seed: int = 0
    lock: list[str] = []  # Any of PARTS, or a tool's name.


class TuneRequest(Struct):
    definition: Definition  # With the baseline as its only variant.
    options: TuneOptions
    writer: Setup | None = None

    @staticmethod
    def of(file: ExperimentFile, flags: Json) -> TuneRequest:
        """`flags` are laid over the file's [tune] table."""
        given, baseline = file.tune | flags, file.definition.variants[0]
        writer = given.pop("writer", None)
        return TuneRequest(
            replace(file.definition, variants=[baseline]),
            converted(given, TuneOptions),
            None if writer is None else helper_model(baseline.setup, writer, file.folder),
        )

    def fingerprint(self) -> str:
        return digest([self.definition.fingerprint(), self.options, self.writer])


class ToolText(Struct, frozen=True):
    tool: str  # Its own name.
    name: str  # As the model sees it.
    description: str
    arguments: tuple[tuple[str, str], ...] = ()  # Each one's name and description.


class Wording(Struct, frozen=True):
    """All the text that the search may change. The tools are in the order that the model sees."""

    prompt: str
    tools: tuple[ToolText, ...]
    examples: tuple[str, ...] = ()  # The users' requests that are quoted in it.


class Attempt(Struct):
    what: str
    calls: int  # Spent in all, once it was settled.
    tried: int  # On how many training cases.
    is_kept: bool
    best_score: float  # On the training cases, so no measure of the gain.


class Proof(Struct):
    """What the held-out cases say."""

    before: float | None
    after: float | None
    comparison: Comparison
    fixed: list[int]
    broken: list[int]
    unscored: int
    runs: list[tuple[int, str | None, str | None]]  # Each case, with its run before and after.


class Tuning(Study, kw_only=True):
    options: TuneOptions = field(default_factory=TuneOptions)
    writer: StoredSetup | None = None
    stage: Literal["searching", "checking", "done"] = "searching"
    calls: int = 0
    attempts: list[Attempt] = []
    original: Wording | None = None
    best: Wording | None = None
    proof: Proof | None = None
    replies: dict[str, str] = {}  # The writer's, by a digest of the request, so that resuming asks for none again.

    def request(self, database: Database, launched: Setup) -> TuneRequest:
        writer = self.writer.restored(launched) if self.writer else None
        return TuneRequest(self.definition(database, launched), self.options, writer)

    def progress(self) -> str:
        doing = {"searching": "Searching", "checking": "Checking on the held-out cases", "done": "Done"}[self.stage]
        return f"{doing}: {self.calls:,} of at most {self.options.budget:,} calls"


def tunings_in(database: Database) -> Collection[Tuning]:
    return Collection(database, "tunings", Tuning)


def create_tuning(database: Database, request: TuneRequest) -> Tuning:
    writer = StoredSetup.of("writer", request.writer) if request.writer else None
    more = {"options": request.options, "writer": writer, "fingerprint": request.fingerprint()}
    return create(database, tunings_in(database), Tuning, request.definition, **more)
