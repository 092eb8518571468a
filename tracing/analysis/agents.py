"""Who did what in a run with several agents or graph nodes, and what its memory held."""

from dataclasses import dataclass, field

import msgspec
from msgspec import Struct

from .. import units
from ..records import Run, Step


@dataclass
class Share:
    """One agent's or node's own part. What it had another agent do is that one's."""

    name: str
    first_step: int
    turns: list[Step] = field(default_factory=list)  # Each time that it was given work. None for the run's own agent.
    models: list[Step] = field(default_factory=list)
    tools: list[Step] = field(default_factory=list)

    @property
    def duration_ms(self) -> float | None:
        known = [step.duration_ms for step in (*self.models, *self.tools) if step.duration_ms is not None]
        if not (self.models or self.tools):
            known = [step.duration_ms for step in self.turns if step.duration_ms is not None]
        return sum(known) if known else None

    @property
    def tokens(self) -> int | None:
        counts = [units.total_tokens(step.input_tokens, step.output_tokens) for step in self.models]
        return sum(filter(None, counts)) if any(count is not None for count in counts) else None

    @property
    def cost_usd(self) -> float | None:
        costs = [step.cost_usd for step in self.models if step.status == "ok"]
        return None if not costs or None in costs else sum(filter(None, costs))


@dataclass
class Hop:
    """A stop on the path: an agent or node had the turn, or a tool ran."""

    name: str
    is_tool: bool
    step: int
    failed: bool


def _actors(run: Run) -> dict[int | None, Step | None]:
    """For each step, the one that stands for whoever did it. None is the run's own agent.

    A tool or a node that runs an agent is that agent under a better name, so the two count as one.
    """
    runs_agent = {step.parent for step in run.steps if step.kind == "agent"}
    actors: dict[int | None, Step | None] = {None: None}
    for step in run.steps:
        is_wrapped = step.kind == "agent" and step.parent is not None and run.steps[step.parent].kind != "agent"
        is_actor = step.kind in ("agent", "node") or (step.kind == "tool" and step.index in runs_agent)
        actors[step.index] = step if is_actor and not is_wrapped else actors[step.parent]
    return actors


def _is_inner_call(run: Run, step: Step) -> bool:
    """Its time is already that of the tool around it."""
    return step.parent is not None and run.steps[step.parent].kind in ("tool", "retriever")


def shares_of(run: Run) -> list[Share]:
    """In order of appearance. The steps that a fork reused took no time and no tokens in it."""
    actors, shares = _actors(run), dict[str | None, Share]()
    for step in run.steps:
        if step.reused:
            continue
        actor = actors[step.index]
        share = shares.setdefault(actor.name if actor else None, Share(actor.name if actor else run.name, step.index))
        if actor is step:
            share.turns.append(step)
        elif step.kind == "model":
            share.models.append(step)
        elif step.kind in ("tool", "retriever") and not _is_inner_call(run, step):
            share.tools.append(step)
    return list(shares.values())


def path_of(run: Run) -> list[Hop]:
    """In order of start."""
    actors, hops = _actors(run), list[Hop]()
    holder: int | None = -1  # The step of whoever had the turn last.
    for step in run.steps:
        actor, failed = actors[step.index], step.status in ("error", "limit")
        if step.kind in ("tool", "retriever") and actor is not step:
            hops.append(Hop(step.name, True, step.index, failed))
            holder = -1
        elif holder != (actor and actor.index):
            hops.append(Hop(actor.name if actor else run.name, False, step.index, failed))
            holder = actor.index if actor else None
        elif failed:
            hops[-1].failed = True
    return hops


class MemoryUse(Struct, omit_defaults=True):
    """What one turn's model was told of earlier turns. Tokens are estimates, and the lists hold the latest turns."""

    kind: str
    kept: list[str] = []
    kept_turns: int = 0
    dropped: list[str] = []
    dropped_turns: int = 0
    summary: str | None = None
    summary_of: tuple[int, str] | None = None  # How many turns it covers, and their digest.
    recalled: list[str] = []
    searched_by: str | None = None
    tokens: int = 0
    dropped_tokens: int = 0

    def sentence(self) -> str:
        parts = [f"kept {self.kept_turns:,} of {self.kept_turns + self.dropped_turns:,} earlier turns"]
        if self.dropped_turns:
            parts.append(f"{'summarized' if self.summary else 'dropped'} {self.dropped_turns:,}")
        if self.searched_by:
            parts.append(f"recalled {len(self.recalled)} by {self.searched_by}")
        return f"Memory ({self.kind}): {', '.join(parts)}; about {self.tokens:,} tokens."


def memory_of(run: Run) -> MemoryUse | None:
    try:
        return msgspec.convert(run.labels.get("memory"), MemoryUse)
    except msgspec.ValidationError:  # It has none, or came from a file with some other label of that name.
        return None
