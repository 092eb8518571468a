"""A whole tuning: split, search on one part, then one check on the other."""

from collections.abc import Callable
from contextlib import suppress
from math import ceil
from statistics import fmean
from typing import Any

from msgspec.structs import replace

from ..agent_core.models import build_model
from ..agent_core.running import RunContext
from ..agent_core.setup import Setup
from ..tracing.errors import SteplensError
from ..tracing.store.database import Database
from .definition import Definition
from .preview import tools_warning
from .records import claimed
from .subjects import subject_maker
from .trials import Scorer
from .tune_bench import Bench, Budget, Halt
from .tune_proof import prove
from .tune_records import TuneRequest, Tuning, Wording, tunings_in
from .tune_search import Search
from .tune_split import needs_one_reply, scores_only_choice, split_cases
from .tune_wording import Freedom, wording_of
from .tune_writer import Writer, require_gepa

_TRIALS_A_SAMPLE_CASE = 4  # The search can afford to try at least this many wordings in full.
_FEWEST_IN_SAMPLE = 4
_SHARE_BEFORE_WRITER = 0.5
_SAFETY_MARGIN = 1.25  # A new wording may make the agent take more steps.


def unfinished_tuning(database: Database, request: TuneRequest) -> Tuning | None:
    fingerprint = request.fingerprint()
    same = [each for each in tunings_in(database).all().values() if each.fingerprint == fingerprint]
    return same[-1] if same and same[-1].stage != "done" and not same[-1].is_running(database) else None


class Tuner:
    def __init__(self, request: TuneRequest, context: RunContext) -> None:
        """Refuses what cannot work, before any call is made."""
        self._request, self._context = request, context
        self._definition: Definition = request.definition
        self._definition.check()
        self.split = split_cases(self._definition, request.options.budget, request.options.seed)
        self._subject = subject_maker(context.database, self._definition)(self._definition.variants[0].setup)
        text, setup = self._subject.text(), self._subject.setup
        self._freedom = Freedom.of(wording_of(text, setup), text, setup, request.options.lock)
        Scorer(self._definition)
        known = [tool.tool for tool in self._freedom.original.tools]
        named = {name for case in self._definition.cases for name in case.named_tools}
        if known and (unknown := sorted(named - set(known))):
            raise SteplensError(
                f"Some cases expect {unknown[0]}, which no wording can mend: the tools are {', '.join(known)}."
            )
        if request.writer:
            require_gepa()
            build_model(request.writer, self._definition.key_for(request.writer))

    def sentences(self) -> list[str]:
        """What it is about to do."""
        split, cases = self.split, self._definition.cases
        said = [
            f"At most {self._request.options.budget:,} model calls. The search sees {len(split.training):,} cases,"
            f" and {len(split.held_out):,} are held out to judge it."
        ]
        if all(scores_only_choice(case, self._definition) for case in cases):
            said.append("Only the choice of tool is scored, so no tool runs.")
        else:
            said += tools_warning(self._subject.running_tools())
        if self._subject.setup.temperature != 0:
            said.append("At temperature 0 the search would not mistake luck for a gain so easily.")
        return said

    def run(self, tuning_id: str, on_progress: Callable[[Tuning], None] = lambda tuning: None) -> None:
        """Resuming goes through the same search again, on stored results, and so costs no call."""
        database = self._context.database
        self._id, self._on_progress = tuning_id, on_progress
        with claimed(database, tunings_in(database), tuning_id) as tuning:
            budget = Budget(tuning.calls, lambda calls: self._change(calls=calls))
            bench = Bench(self._definition, self._freedom.original, self._context, budget, tuning)
            self._change(original=self._freedom.original)
            best = self._search(bench, tuning)
            if not self._context.stop.is_set():
                self._change(stage="checking", best=best)
                proof = prove(bench, self._freedom.original, best, self.split, self._request.options.budget)
                if not self._context.stop.is_set():
                    self._change(stage="done", proof=proof)

    def _change(self, **fields: Any) -> None:
        if tuning := tunings_in(self._context.database).change(self._id, lambda old: replace(old, **fields)):
            self._on_progress(tuning)

    def _search(self, bench: Bench, tuning: Tuning) -> Wording:
        if tuning.best is not None:
            return self._freedom.original if tuning.best == tuning.original else tuning.best
        split, earlier = self.split, tuning.attempts
        cases = {position: self._definition.cases[position] for position in split.training}
        limit = bench.budget.limit = self._search_limit(split.calls_a_trial)
        size = max(int(limit / split.calls_a_trial / _TRIALS_A_SAMPLE_CASE), _FEWEST_IN_SAMPLE)
        search = Search(
            bench, self._freedom, cases, size, lambda it: self._change(attempts=earlier + it.attempts[len(earlier) :])
        )
        with suppress(Halt):
            search.start()
            if not all(needs_one_reply(case, self._definition) for case in self._definition.cases):
                trials = bench.trials(search.best, search.sample).values()
                seen = fmean(trial.model_calls + bool(trial.judge_run) for trial in trials)
                limit = self._search_limit(max(seen, split.calls_a_trial) * _SAFETY_MARGIN)
            bench.budget.limit = int(limit * _SHARE_BEFORE_WRITER) if self._request.writer else limit
            with suppress(Halt):
                search.propose_from_cases()
            if self._request.writer:
                bench.budget.limit = limit
                self._writer(search, self._request.writer, tuning).run(self._request.options.seed)
        return search.best

    def _search_limit(self, calls_a_trial: float) -> int:
        """What is left once the final check has its share."""
        return self._request.options.budget - ceil(2 * len(self.split.held_out) * self.split.repeats * calls_a_trial)

    def _writer(self, search: Search, setup: Setup, tuning: Tuning) -> Writer:
        replies = dict(tuning.replies)

        def keep(key: str, reply: str) -> None:
            replies[key] = reply
            self._change(replies=replies)

        return Writer(search, setup, self._definition.key_for(setup), replies, keep)
