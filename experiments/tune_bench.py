"""Tries wordings on cases: never the same twice, and never beyond the budget."""

import dataclasses
import threading
from collections.abc import Callable
from functools import lru_cache, partial

from msgspec.structs import replace

from ..agent_core.running import RunContext
from ..agent_core.setup import DEFAULT_MAX_STEPS
from ..tracing.errors import SteplensError
from ..tracing.records import Run
from .definition import Definition, digest
from .pacing import Pace, concurrency_for, load_model
from .records import Trial, trials_in
from .subjects import Subject, subject_maker
from .trials import Scorer, paced, run_in_slot, with_judgement
from .tune_records import Tuning, Wording
from .tune_split import needs_one_reply, scores_only_choice
from .tune_wording import changes_between

TAG = "tune"
STAND_IN_OBSERVATION = "Done."
_OUTAGES_IN_A_ROW = 8


class Halt(BaseException):
    """The calls are used up, or the user stopped. No Exception, so that no library on the way swallows it."""


class Budget:
    """Calls are booked, and stored, before they are made. So not even a crash lets more through."""

    def __init__(self, spent: int, store: Callable[[int], None]) -> None:
        self.spent, self.limit = spent, 0
        self._store, self._open = store, 0
        self._changed = threading.Condition()

    def spend(self, most: int, make: Callable[[int], Run]) -> Run:
        """`make` is told how many calls it may use."""
        with self._changed:
            self._changed.wait_for(lambda: self.spent + most <= self.limit or not self._open)
            if (granted := min(most, self.limit - self.spent)) <= 0:
                raise Halt
            self._book(granted, 1)
        used = granted
        try:
            run = make(granted)
            used = run.model_calls
        finally:
            with self._changed:
                self._book(used - granted, -1)
        if run.status == "limit" and granted < most:  # Our limit, and not the agent's fault.
            raise Halt
        return run

    def _book(self, calls: int, opened: int) -> None:
        self.spent, self._open = self.spent + calls, self._open + opened
        self._changed.notify_all()
        if calls:
            self._store(self.spent)


class Bench:
    def __init__(self, definition: Definition, original: Wording, context: RunContext, budget: Budget, tuning: Tuning):
        self.budget, self._definition, self._original = budget, definition, original
        self.context = dataclasses.replace(context, tags=(TAG, tuning.tag), labels={TAG: tuning.id}, dry_run=True)
        self._make, self._scorer = subject_maker(context.database, definition), Scorer(definition)
        self._subject = lru_cache(maxsize=8)(self._build)
        self._store = trials_in(context.database, tuning.id)
        self._known = {
            key: trial for key, trial in self._store.all().items() if trial.outcome not in ("outage", "scorer_error")
        }
        self._outages = 0
        setup = self._subject(original, False).setup
        self.pace = Pace(concurrency_for(setup, definition.concurrency), context.stop)
        load_model(setup, context.stop)

    def _build(self, wording: Wording, stands_in: bool) -> Subject:
        baseline, changes = self._definition.variants[0].setup, changes_between(self._original, wording)
        if stands_in and not self._definition.recorded:
            changes["fixed"] = {tool.tool: STAND_IN_OBSERVATION for tool in wording.tools} | baseline.fixed
        return self._make(baseline.changed(changes))

    def known(self, wording: Wording, case: int, repeat: int = 0) -> Trial | None:
        return self._known.get(_key(wording, case, repeat))

    def trials(self, wording: Wording, cases: list[int], repeat: int = 0) -> dict[int, Trial]:
        """Raises Halt if any could not be run. Those that were are kept."""
        new = [case for case in dict.fromkeys(cases) if self.known(wording, case, repeat) is None]
        if not all(list(self.pace.each(partial(self._attempt, wording, repeat), new))):
            raise Halt
        return {case: self._known[_key(wording, case, repeat)] for case in cases}

    def _attempt(self, wording: Wording, repeat: int, position: int) -> bool:
        try:
            trial = replace(self._trial(wording, position), case=position, repeat=repeat)
        except Halt:
            return False
        self._store.put(_key(wording, position, repeat), trial)
        self._known[_key(wording, position, repeat)] = trial
        self._outages = self._outages + 1 if trial.outcome in ("outage", "scorer_error") else 0
        if self._outages >= _OUTAGES_IN_A_ROW:
            raise SteplensError(f"{trial.problem} The search is kept, and can be resumed.")
        return True

    def _trial(self, wording: Wording, position: int) -> Trial:
        case = self._definition.cases[position]
        # A user's agent that hides its tools cannot be given stand-ins, so it has to stop before the first one runs.
        is_choice, is_short = scores_only_choice(case, self._definition), needs_one_reply(case, self._definition)
        is_short = is_short or (is_choice and not wording.tools)
        subject = self._subject(wording, is_choice and not is_short)
        context = dataclasses.replace(self.context, first_reply_only=is_short)
        most = 1 if is_short else subject.setup.max_steps or DEFAULT_MAX_STEPS
        run = self.call(most, lambda steps: run_in_slot(self.pace, context, lambda: subject.run(case, context, steps)))
        # Calling every tool at once is no choice.
        trial = self._scorer.trial(replace(case, no_other_tools=True) if is_short else case, run)
        if trial.outcome == "unjudged":
            return with_judgement(trial, self.call(1, lambda _: self._scorer.judge(case, run, self.context, self.pace)))
        return trial

    def call(self, most: int, make: Callable[[int], Run]) -> Run:
        """Every model call of a tuning goes through here."""

        def attempt() -> Run:
            if self.context.stop.is_set():
                raise Halt
            return self.budget.spend(most, make)

        run = paced(self.pace, attempt)
        if run.status == "cancelled" and self.context.stop.is_set():
            raise Halt
        return run


def _key(wording: Wording, case: int, repeat: int) -> str:
    return f"{digest([wording.prompt, wording.tools])} {case} {repeat}"
