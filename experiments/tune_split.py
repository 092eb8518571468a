"""Parts the cases into those that the search may see and those that judge it, and shares out the budget."""

import random
import re
from itertools import zip_longest
from math import ceil
from statistics import fmean

from msgspec import Struct
from msgspec.structs import replace

from ..tracing.errors import SteplensError
from .cases import Case
from .definition import Definition, digest
from .matching import plain
from .preview import likely_calls
from .statistics import FEWEST_CASES

FEWEST_TO_TUNE = 2 * FEWEST_CASES
_FEWEST_SEARCH_TRIALS = 8
_HELD_OUT_SHARE = 0.45  # Of the budget, at most.


class Split(Struct):
    """Positions in the dataset. Any start of either list is balanced too."""

    training: list[int]
    held_out: list[int]
    repeats: int  # Of the final check.
    calls_a_trial: float


def scores_only_choice(case: Case, definition: Definition) -> bool:
    return case.checks_only_tools and not definition.scorer


def needs_one_reply(case: Case, definition: Definition) -> bool:
    return scores_only_choice(case, definition) and len(case.named_tools) <= 1 and len(case.expected_tools or ()) <= 1


def split_cases(definition: Definition, budget: int, seed: int) -> Split:
    """Refuses, before anything is spent, what could not give a verdict."""
    cases = definition.cases
    by_tools: dict[tuple[str, ...], list[list[int]]] = {}
    for group in _duplicates(cases):
        by_tools.setdefault(tuple(sorted(cases[group[0]].named_tools)), []).append(group)
    count = sum(map(len, by_tools.values()))
    if count < FEWEST_TO_TUNE:
        raise SteplensError(
            f"Tuning needs at least {FEWEST_TO_TUNE} different cases, half of them to prove the gain, and there are"
            f" {count}: add {FEWEST_TO_TUNE - count} more. About 20 for each tool work well."
        )
    calls = fmean(1 if needs_one_reply(c, definition) else likely_calls(c) + bool(c.criteria) for c in cases)
    if budget < (least := ceil((2 * FEWEST_CASES + _FEWEST_SEARCH_TRIALS) * calls)):
        raise SteplensError(f"A budget of {budget} calls cannot both search and prove a gain: allow at least {least}.")
    chance = random.Random(seed)
    for groups in by_tools.values():
        chance.shuffle(groups)
    # Every second case of a tool is held out. If that gives too few, so are some of the odd ones left over.
    held = _in_turn([groups[1::2] for groups in by_tools.values()])
    held += [groups[-1] for groups in sorted(by_tools.values(), key=len, reverse=True) if len(groups) % 2]
    affordable = max(int(budget * _HELD_OUT_SHARE / 2 / calls), FEWEST_CASES)
    paired = sum(len(groups) // 2 for groups in by_tools.values())
    held_out = [group[0] for group in held[: min(max(paired, FEWEST_CASES), affordable)]]
    rest = _in_turn([[group for group in groups if group[0] not in held_out] for groups in by_tools.values()])
    repeats = (
        1 if definition.variants[0].setup.temperature == 0 else min(definition.repeats, affordable // len(held_out))
    )
    return Split([position for group in rest for position in group], held_out, repeats, calls)


def _duplicates(cases: list[Case]) -> list[list[int]]:
    """Cases that ask the same, whatever their letter case and punctuation. Of exact copies, only the first."""
    groups: dict[str, dict[str, int]] = {}
    for position, case in enumerate(cases):
        words = re.sub(r"[^\w+*/^%=<>-]", "", plain(case.input))
        checks = digest(replace(case, input="", extra={}, run=None, observations=[]))
        groups.setdefault(words, {}).setdefault(checks, position)
    return [list(group.values()) for group in groups.values()]


def _in_turn(lists: list[list[list[int]]]) -> list[list[int]]:
    return [group for turn in zip_longest(*lists) for group in turn if group is not None]
