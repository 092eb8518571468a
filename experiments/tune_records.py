"""Tunings, as they are stored."""

from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from ..agent_core.setup import Setup
from ..tracing.store.database import Database
from ..tracing.store.documents import Collection
from .records import StoredSetup, Study
from .statistics import Comparison

DEFAULT_BUDGET = 400
PARTS = ("descriptions", "arguments", "names", "order", "prompt")


class TuneOptions(Struct, forbid_unknown_fields=True):
    budget: Annotated[int, Meta(ge=1)] = DEFAULT_BUDGET
    seed: int = 0
    lock: list[str] = []  # Any of PARTS, or a tool's name.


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
    runs: dict[int, tuple[str | None, str | None]]  # By case, before and after.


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

    def writer_setup(self, launched: Setup) -> Setup | None:
        return self.writer and self.writer.restored(launched)


def tunings_in(database: Database) -> Collection[Tuning]:
    return Collection(database, "tunings", Tuning)
