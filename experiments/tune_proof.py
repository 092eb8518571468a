"""The one look at the held-out cases."""

from collections.abc import Hashable
from contextlib import suppress
from statistics import fmean

from .records import Trial
from .statistics import compare, fixed_and_broken
from .tune_bench import Bench, Halt
from .tune_records import Proof, Wording
from .tune_split import Split


def prove(bench: Bench, original: Wording, best: Wording, split: Split, budget: int) -> Proof:
    """If the calls run out, on the cases that both wordings got to. So the first gets only half, to begin with."""
    for wording, limit in ((original, (bench.budget.spent + budget) // 2), (best, budget), (original, budget)):
        bench.budget.limit = limit
        with suppress(Halt):
            for repeat in range(split.repeats):
                bench.trials(wording, split.held_out, repeat)
    before, after = _scored(bench, original, split), _scored(bench, best, split)
    both = [case for case in split.held_out if before[case] and after[case]]
    old, new = _outcomes(before, both), _outcomes(after, both)
    fixed, broken = fixed_and_broken(old, new, sorted(both))
    return Proof(
        before=fmean(map(fmean, old.values())) if both else None,
        after=fmean(map(fmean, new.values())) if both else None,
        comparison=compare(old, new),
        fixed=fixed,
        broken=broken,
        unscored=len(split.held_out) - len(both),
        runs=[(case, before[case][0].run, after[case][0].run) for case in both],
    )


def _scored(bench: Bench, wording: Wording, split: Split) -> dict[int, list[Trial]]:
    trials = {case: [bench.known(wording, case, n) for n in range(split.repeats)] for case in split.held_out}
    return {case: [trial for trial in each if trial and trial.passed is not None] for case, each in trials.items()}


def _outcomes(trials: dict[int, list[Trial]], cases: list[int]) -> dict[Hashable, list[bool]]:
    return {case: [bool(trial.passed) for trial in trials[case]] for case in cases}
