"""What an experiment will take and do, worked out before it starts."""

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING

from msgspec import Struct

from ..agent_core.models import endpoint_of
from ..agent_core.setup import Setup
from ..tracing import units
from ..tracing.analysis.prices import PRICES, Price, cost_of
from ..tracing.analysis.versions import function_of
from ..tracing.diagnosis.evidence import counted, estimate_tokens, listed
from ..tracing.records import Step
from ..tracing.store.database import Database
from ..tracing.store.documents import Collection
from .cases import Case
from .definition import Definition

if TYPE_CHECKING:
    from .subjects import Subject

_REPLY_TOKENS = 100
_OBSERVATION_TOKENS = 200
_JUDGE_TOKENS = 500


class Preview(Struct):
    trials: int
    model_calls: int
    cost_usd: float | None
    running_tools: list[str]
    notes: list[str]

    def sentences(self) -> list[str]:
        cost = "The cost is not known." if self.cost_usd is None else f"Likely cost: {units.dollars(self.cost_usd)}."
        size = f"{counted(self.trials, 'trial')}, about {counted(self.model_calls, 'model call')}. {cost}"
        return [size, *tools_warning(self.running_tools), *self.notes]


def tools_warning(running_tools: list[str]) -> list[str]:
    said = f"These tools of yours will really run: {', '.join(running_tools)}."
    return [f"{said} To keep one from running, give it a fixed Observation."] if running_tools else []


def likely_calls(case: Case) -> int:
    """One for each tool, and one to answer."""
    return 2 if case.expected_tools is None else len(case.expected_tools) + 1


def preview(database: Database, definition: Definition, subjects: Sequence[Subject]) -> Preview:
    cases, prices = definition.cases, Collection(database, PRICES, Price).all()
    calls = sum(map(likely_calls, cases))
    asked = sum(likely_calls(case) * estimate_tokens(case.input) for case in cases)
    observed = sum(_OBSERVATION_TOKENS * n for case in cases for n in range(likely_calls(case)))
    texts = [subject.text() for subject in subjects]
    uses = []
    for subject, text in zip(subjects, texts, strict=True):
        fixed = estimate_tokens((text.prompt or "") + json.dumps(text.tools, ensure_ascii=False))
        uses.append((subject.setup, calls, fixed + (asked + observed) // calls))
    if definition.judge and (judged := sum(bool(case.criteria) for case in cases) * len(subjects)):
        uses.append((definition.judge, judged, _JUDGE_TOKENS))
    costs = [_cost(setup, count, tokens, prices) for setup, count, tokens in uses]
    own_names = {own for subject in subjects for own in subject.setup.rename}
    shown = {function_of(tool)["name"] for text in texts for tool in text.tools}
    return Preview(
        definition.trial_count,
        sum(count for _, count, _ in uses) * definition.repeats,
        None if None in costs else sum(cost or 0 for cost in costs) * definition.repeats,
        list(dict.fromkeys(name for subject in subjects for name in subject.running_tools())),
        _notes(definition, own_names | shown if all(text.knows_tools for text in texts) else None),
    )


def _cost(setup: Setup, calls: int, tokens_a_call: int, prices: dict[str, Price]) -> float | None:
    if setup.agent and not setup.model:
        return None
    call = Step(0, "model", setup.model_name, input_tokens=tokens_a_call, output_tokens=_REPLY_TOKENS)
    call.provider, call.endpoint = setup.provider or "demo", endpoint_of(setup)
    cost = cost_of(call, prices.get(setup.model_name))
    return cost and cost * calls


def _notes(definition: Definition, tools: set[str] | None) -> list[str]:
    cases, notes = definition.cases, []
    if definition.recorded:
        notes.append("The agent is replayed from its recording, so none of its tools runs.")
    elif any(not (variant.setup.model or variant.setup.agent) for variant in definition.variants):
        notes.append("A variant names no model, so it uses the demo model, which follows rules and reads no prompt.")
    if not definition.scorer:
        if unchecked := sum(not (case.checks_answer or case.checks_tools) for case in cases):
            notes.append(f"{unchecked:,} of the cases expect no answer or tool, and so test only for errors.")
        if unused := list(dict.fromkeys(name for case in cases for name in case.extra)):
            notes.append(f"Columns that no check reads: {listed(unused)}.")
    if tools is not None and (unknown := sorted({name for case in cases for name in case.named_tools} - tools)):
        notes.append(f"Cases expect tools that no variant offers, so they will fail: {listed(unknown)}.")
    return notes
