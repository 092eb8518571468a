"""An experiment's report, as data that the page, the terminal and the exports all draw from."""

from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean, median

from msgspec import Struct, to_builtins

from ..tracing.errors import SteplensError
from ..tracing.records import Json
from ..tracing.store.database import Database
from .cases import NO_TOOL, Case
from .records import APART, Study, Trial, cases_in, experiments_in, trials_in
from .statistics import Rates, fixed_and_broken, rates_of


class Measures(Struct):
    """Of one variant. Time, tokens and cost are those of one scored trial. Cases are numbered from 1."""

    median_ms: float | None
    tokens: float | None
    cost_usd: float | None
    findings: dict[str, int]  # How many trials have each kind.
    apart: dict[str, int]  # The trials that were not scored, by outcome.
    not_run: int
    fixed: list[int]
    broken: list[int]
    flaky: list[int]
    tool_choices: dict[str, dict[str, int]]  # By the tools expected, then by those chosen.


@dataclass
class Summary:
    experiment: Study
    cases: list[Case]
    trials: list[Trial]

    @property
    def names(self) -> list[str]:
        return [variant.name for variant in self.experiment.variants]

    @cached_property
    def grid(self) -> list[dict[int, list[Trial]]]:
        """For each variant, its trials by case."""
        grid: list[dict[int, list[Trial]]] = [{} for _ in self.names]
        for trial in sorted(self.trials, key=lambda trial: (trial.case, trial.repeat)):
            grid[trial.variant].setdefault(trial.case, []).append(trial)
        return grid

    @cached_property
    def _outcomes(self) -> list[dict[Hashable, list[bool]]]:
        return [
            {
                case: scored
                for case, trials in row.items()
                if (scored := [t.passed for t in trials if t.passed is not None])
            }
            for row in self.grid
        ]

    @cached_property
    def rates(self) -> list[Rates]:
        rates = rates_of(dict(enumerate(self._outcomes)))
        for each, name in zip(rates, self.names, strict=True):
            each.name = name
        return rates

    @cached_property
    def measures(self) -> list[Measures]:
        return [self._measures(variant) for variant in range(len(self.names))]

    @property
    def left(self) -> int:
        """Trials that have yet to be run or judged."""
        return sum(each.not_run + each.apart.get("unjudged", 0) for each in self.measures)

    @property
    def retriable(self) -> int:
        return sum(trial.outcome in ("outage", "scorer_error") for trial in self.trials)

    def _measures(self, variant: int) -> Measures:
        trials = [trial for row in self.grid[variant].values() for trial in row]
        scored = [trial for trial in trials if trial.passed is not None]
        outcomes, cases = self._outcomes[variant], range(len(self.cases))
        fixed, broken = fixed_and_broken(self._outcomes[0], outcomes, cases)
        times = [trial.duration_ms for trial in scored if trial.duration_ms is not None]
        return Measures(
            median_ms=median(times) if times else None,
            tokens=_mean(trial.tokens for trial in scored),
            cost_usd=_mean(trial.cost_usd for trial in scored),
            findings=dict(Counter(kind for trial in scored for kind in trial.findings).most_common()),
            apart=dict(Counter(trial.outcome for trial in trials if trial.outcome in APART)),
            not_run=len(self.cases) * self.experiment.repeats - len(trials),
            fixed=[case + 1 for case in fixed],
            broken=[case + 1 for case in broken],
            flaky=[case + 1 for case in cases if len(set(outcomes.get(case, ()))) > 1],
            tool_choices=self._tool_choices(trial for trial in trials if trial.outcome != "outage"),
        )

    def _tool_choices(self, trials: Iterable[Trial]) -> dict[str, dict[str, int]]:
        choices: dict[str, dict[str, int]] = {}
        for trial in trials:
            if (expected := self.cases[trial.case].expected_tools) is not None:
                row = choices.setdefault(_joined(expected), {})
                row[_joined(trial.tools)] = row.get(_joined(trial.tools), 0) + 1
        return choices

    def variants_as_json(self) -> list[Json]:
        return [
            to_builtins(rates) | {"unscored": sum(measures.apart.values())} | to_builtins(measures)
            for rates, measures in zip(self.rates, self.measures, strict=True)
        ]


def _joined(tools: list[str]) -> str:
    return " + ".join(sorted(set(tools))) or NO_TOOL


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None


def summary_of(database: Database, experiment_id: str) -> Summary:
    if (experiment := experiments_in(database).get(experiment_id)) is None:
        raise SteplensError("There is no such experiment. It may have been deleted.")
    trials = list(trials_in(database, experiment_id).all().values())
    return Summary(experiment, cases_in(database).get(experiment_id) or [], trials)
