"""The one loop that judges every proposal. It is given the training cases, and no others."""

from collections.abc import Callable, Iterable

from .cases import Case
from .records import Trial
from .tune_bench import Bench
from .tune_proposals import FIRST, MOVES, Lessons, Proposal, simpler, vocabulary_of
from .tune_recipes import Builder, Recipe
from .tune_records import Attempt, Wording
from .tune_wording import Freedom, tokens_in

_PATIENCE = 8  # Failing cases of which a proposal has to fix at least one.
_MOST_ROUNDS = 4
_MUCH_LONGER = 1.5


class Search:
    def __init__(
        self,
        bench: Bench,
        freedom: Freedom,
        cases: dict[int, Case],
        sample_size: int,
        on_attempt: Callable[[Search], None],
    ) -> None:
        """Text is built from all of `cases`, which is free, and tried on the first `sample_size`."""
        self.bench, self.freedom, self.cases, self.sample = bench, freedom, cases, list(cases)[:sample_size]
        self.best, self._on_attempt = freedom.original, on_attempt
        self.attempts: list[Attempt] = []
        self._trials: dict[int, Trial] = {}
        self._seen = {self.best}
        self._recipe = Recipe()

    @property
    def failing(self) -> list[int]:
        return [case for case, trial in self._trials.items() if not trial.passed]

    def start(self) -> None:
        self._trials = self.bench.trials(self.best, self.sample)
        self._note("The original", len(self.sample), True)

    def propose_from_cases(self) -> None:
        vocabulary = vocabulary_of(self.cases, self._trials)
        builder = Builder(self.freedom, vocabulary)

        def try_all(proposals: Iterable[Proposal], may_tie: bool = False) -> bool:
            for what, recipe in proposals:
                if self.consider(what, builder.build(recipe), may_tie):
                    self._recipe = recipe
                    return True
            return False

        try_all(
            [("Describe and name each tool by its terms", FIRST), ("Only describe them", Recipe(terms=FIRST.terms))]
        )
        for _ in range(_MOST_ROUNDS):
            lessons = (move(Lessons(self.cases, self._trials, vocabulary, self.best), self._recipe) for move in MOVES)
            if not sum(map(try_all, lessons)):
                break
        while try_all(simpler(self._recipe), may_tie=True):
            pass

    def consider(self, what: str, wording: Wording, may_tie: bool = False) -> bool:
        """Races it against the best so far, case by case, and drops it as soon as it cannot win."""
        if wording in self._seen or not (self.failing or may_tie):
            return False
        self._seen.add(wording)
        is_long = self.best != self.freedom.original and tokens_in(wording) > tokens_in(self.best) * _MUCH_LONGER
        lead, tried = self._race(wording, needed := 0 if may_tie else 2 if is_long else 1)
        if lead >= needed:
            self.best = wording
            self._trials = self.bench.trials(wording, self.sample)
        self._note(what, tried, lead >= needed)
        return lead >= needed

    def _race(self, wording: Wording, needed: int) -> tuple[int, int]:
        """Its lead in cases, and how many it took to know. A case that either wording quotes proves nothing."""
        quoted = {*wording.examples, *self.best.examples}
        fair = [
            case
            for case in self.sample
            if self.cases[case].input not in quoted and self._trials[case].outcome != "outage"
        ]
        queue = sorted(fair, key=lambda case: bool(self._trials[case].passed))
        to_gain = sum(not self._trials[case].passed for case in queue)
        lead = tried = 0
        while tried < len(queue) and lead + max(to_gain - tried, 0) >= needed:
            if needed and not lead and tried >= max(_PATIENCE, to_gain // 2):
                break
            batch = self.bench.trials(wording, queue[tried : tried + self.bench.pace.most])
            scored = {case: trial for case, trial in batch.items() if trial.outcome != "outage"}
            lead += sum(bool(trial.passed) - bool(self._trials[case].passed) for case, trial in scored.items())
            tried += len(batch)
        return lead, tried

    def _note(self, what: str, tried: int, is_kept: bool) -> None:
        score = 1 - len(self.failing) / len(self.sample)
        self.attempts.append(Attempt(what, self.bench.budget.spent, tried, is_kept, score))
        self._on_attempt(self)
