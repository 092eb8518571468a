"""Pass rates, their intervals and verdicts. The case is the unit: its repeats are not independent evidence.

docs/experiments.md explains the method, and benchmarks/statistics_simulation.py checks it.
"""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from fractions import Fraction
from math import ceil, comb, lcm, sqrt
from statistics import fmean
from typing import TYPE_CHECKING, Any, Literal

from msgspec import Struct, to_builtins

from ..tracing.errors import SteplensError
from ..tracing.records import Json

if TYPE_CHECKING:
    from pandas import DataFrame

ALPHA = 0.05
POWER = 0.8
SMALLEST_GAIN = 0.05  # Below this, "more cases" is worked out for a difference of this size.
FEWEST_CASES = 6  # With fewer, even a clean sweep could be chance: 2 / 2**5 is more than ALPHA.

_COLUMNS = ("variant", "case", "repeat", "passed")
_WORDS = {"true": True, "1": True, "1.0": True, "false": False, "0": False, "0.0": False}
_PRIOR_SPREAD = 0.2
_MOST_EXACT_STEPS = 20_000

Outcomes = Mapping[Hashable, Sequence[bool]]
"""A variant's scored trials, by case."""


class Comparison(Struct):
    difference: float | None  # None, like the interval, if the two share no case.
    low: float | None
    high: float | None
    verdict: Literal["better", "worse", "unclear"]
    cases: int
    more_cases: int | None = None


class Rates(Struct):
    name: Any
    pass_rate: float | None  # None if no trial was scored.
    low: float | None
    high: float | None
    pass_k: list[float]
    versus_baseline: Comparison | None
    cases: int
    trials: int


def report(results: DataFrame) -> Json:
    """Takes a row a trial, with `variant`, `case`, `repeat` and `passed`. The variant that comes first is the baseline.

    A row whose `passed` is missing was not scored: it is left out of the rates, and counted in `unscored`.
    """
    if missing := [name for name in _COLUMNS if name not in getattr(results, "columns", ())]:
        raise SteplensError(f"The results have no column {missing[0]}: give a DataFrame with {', '.join(_COLUMNS)}.")
    table = results[list(_COLUMNS)]
    if table.empty or table[list(_COLUMNS[:3])].isna().to_numpy().any():
        raise SteplensError("The results need at least one row, and a variant, a case and a repeat in each.")
    if (twice := table.duplicated(list(_COLUMNS[:3]))).any():
        variant, case, repeat, _ = table[twice].iloc[0]
        raise SteplensError(f"Variant {variant}, case {case}, repeat {repeat} stands twice: number the repeats apart.")
    outcomes: dict[Any, dict[Hashable, list[bool]]] = {}
    unscored: dict[Any, int] = {}
    columns = (table["variant"].tolist(), table["case"].tolist(), table["passed"].tolist(), table["passed"].isna())
    for variant, case, passed, is_missing in zip(*columns, strict=True):
        by_case = outcomes.setdefault(variant, {})
        unscored[variant] = unscored.get(variant, 0) + is_missing
        if not is_missing:
            by_case.setdefault(case, []).append(_as_bool(passed))
    return {"variants": [to_builtins(each) | {"unscored": unscored[each.name]} for each in rates_of(outcomes)]}


def _as_bool(value: Any) -> bool:
    if (word := str(value).strip().lower()) not in _WORDS:
        raise SteplensError(f"passed must be true or false, or 1 or 0, not {value!r}.")
    return _WORDS[word]


def rates_of(variants: Mapping[Any, Outcomes]) -> list[Rates]:
    """The first is the baseline."""
    baseline, found = next(iter(variants.values())), []
    for position, (name, outcomes) in enumerate(variants.items()):
        trials = list(outcomes.values())
        rate, low, high = pass_rate(trials) if trials else (None, None, None)
        versus = compare(baseline, outcomes, comparisons=len(variants) - 1) if position else None
        found.append(Rates(name, rate, low, high, pass_k(trials), versus, len(trials), sum(map(len, trials))))
    return found


def pass_rate(cases: Sequence[Sequence[bool]]) -> tuple[float, float, float]:
    """The mean of the cases' own rates, and Wilson's interval for as many independent trials as they are worth."""
    rates, count = [fmean(case) for case in cases], len(cases)
    rate = fmean(rates)
    # 1 if a case's repeats always agree. A few failures say little about that, so it leans towards 1.
    share = (_squares(rates) + _PRIOR_SPREAD) / (count * rate * (1 - rate) + _PRIOR_SPREAD)
    worth = count / max(share, fmean(1 / len(case) for case in cases))
    z = _normal_quantile(1 - ALPHA / 2)
    middle = (rate + z * z / (2 * worth)) / (1 + z * z / worth)
    reach = z * sqrt(rate * (1 - rate) / worth + z * z / (4 * worth**2)) / (1 + z * z / worth)
    return rate, min(max(middle - reach, 0.0), rate), max(min(middle + reach, 1.0), rate)


def pass_k(cases: Sequence[Sequence[bool]]) -> list[float]:
    """The chance that k trials of one case all pass, over the cases that have that many."""
    counts = [(sum(case), len(case)) for case in cases]
    return [
        fmean(comb(passed, k) / comb(tried, k) for passed, tried in counts if tried >= k)
        for k in range(1, max(map(len, cases), default=0) + 1)
    ]


def compare(baseline: Outcomes, variant: Outcomes, comparisons: int = 1) -> Comparison:
    """On the cases that both have. The intervals of all `comparisons` hold together, by Bonferroni's rule."""
    exact = [_share(variant[case]) - _share(baseline[case]) for case in baseline if case in variant]
    if not exact:
        return Comparison(None, None, None, "unclear", 0)
    gains, alpha = [float(gain) for gain in exact], ALPHA / comparisons
    gain, count = float(sum(exact) / len(exact)), len(exact)
    # One more case that differs as the others do. Few differences would otherwise pass for certainty.
    squares = _squares(gains) + fmean([each**2 for each in gains if each] or [1.0])
    reach = _t_quantile(1 - alpha / 2, count - 1) * sqrt(max(squares, 1.0) / count / (count - 1)) if count > 1 else 2.0
    low, high = max(gain - reach, -1.0), min(gain + reach, 1.0)
    if (low > 0 or high < 0) and _chance_of_signs(exact) <= alpha:
        return Comparison(gain, low, high, "better" if gain > 0 else "worse", count)
    more = _more_cases(gain, squares / count, count, alpha)
    return Comparison(gain, min(low, 0.0), max(high, 0.0), "unclear", count, more)


def fixed_and_broken(baseline: Outcomes, variant: Outcomes, cases: Iterable[int]) -> tuple[list[int], list[int]]:
    """Of `cases`, those that pass in most trials of only the variant, and of only the baseline."""
    both = [case for case in cases if case in baseline and case in variant]
    moves = {case: (fmean(variant[case]) > 0.5) - (fmean(baseline[case]) > 0.5) for case in both}
    return [case for case in both if moves[case] > 0], [case for case in both if moves[case] < 0]


def _chance_of_signs(gains: list[Fraction]) -> float:
    """The exact two-sided p-value: how often a total this far from 0 arises if each case's sign is a coin's."""
    import numpy as np

    unit = lcm(*(gain.denominator for gain in gains))
    sizes, total = [int(abs(gain) * unit) for gain in gains if gain], int(abs(sum(gains, Fraction())) * unit)
    if sum(sizes) > _MOST_EXACT_STEPS:  # Hoeffding's bound, which is never too small.
        return 2 * float(np.exp(-(total**2) / (2 * sum(size**2 for size in sizes))))
    chances = np.zeros(sum(sizes) + 1)  # Of each sum of the sizes that come up positive.
    chances[0] = 1.0
    for size in sizes:
        chances[size:] += chances[:-size].copy()
        chances /= 2
    return 2 * float(chances[(sum(sizes) + total) // 2 :].sum())


def _more_cases(gain: float, variance: float, count: int, alpha: float) -> int:
    """For a 4 in 5 chance of a verdict, if the difference is what it now seems."""
    z = _normal_quantile(1 - alpha / 2) + _normal_quantile(POWER)
    needed = z * z * variance / max(abs(gain), SMALLEST_GAIN) ** 2
    more = max(needed - count, count / 4, FEWEST_CASES + 2 - count)
    step = 5 if more < 100 else 50
    return ceil(more / step) * step


def _share(trials: Sequence[bool]) -> Fraction:
    return Fraction(sum(trials), len(trials))


def _squares(values: Iterable[float]) -> float:
    listed = list(values)
    mean = fmean(listed)
    return sum((value - mean) ** 2 for value in listed)


def _normal_quantile(chance: float) -> float:
    from scipy.special import ndtri  # Far quicker to import than scipy.stats.

    return float(ndtri(chance))


def _t_quantile(chance: float, freedom: int) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(freedom, chance))
