"""Runs an experiment's trials, storing each as it ends, so that a Stop or a crash loses none that finished."""

import dataclasses
import time
from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial

from msgspec.structs import replace

from ..agent_core.running import RunContext
from ..agent_core.setup import Setup
from ..tracing.store.database import Database
from ..tracing.store.queries import get_run
from .definition import Definition
from .pacing import Pace, concurrency_for, load_model, ollama_behind
from .records import Progress, Study, Trial, claimed, experiments_in, trials_in
from .subjects import subject_maker
from .trials import Scorer, paced, run_in_slot, with_judgement

TAG = "experiment"
_OUTAGES_BEFORE_GIVING_UP = 16
_REPORT_SECONDS = 0.5


def earlier_attempt(database: Database, definition: Definition, retry: bool = False) -> Study | None:
    """The last experiment with this definition, if it has trials left to run, or if `retry` asks for it."""
    fingerprint = definition.fingerprint()
    same = [each for each in experiments_in(database).all().values() if each.fingerprint == fingerprint]
    if not same or same[-1].is_running(database):
        return None
    trials = trials_in(database, same[-1].id).all().values()
    return same[-1] if retry or sum(trial.outcome != "unjudged" for trial in trials) < definition.trial_count else None


class Runner:
    def __init__(self, definition: Definition, context: RunContext) -> None:
        """Refuses a variant that cannot run, before any call is made."""
        definition.check()
        self.definition, self._context = definition, context
        make = subject_maker(context.database, definition)
        self.subjects = [make(variant.setup) for variant in definition.variants]
        self._scorer = Scorer(definition)
        self._outages: Counter[int] = Counter()
        self._last_outage: dict[int, str] = {}
        self._answered: set[int] = set()

    def run(self, experiment_id: str, on_progress: Callable[[Progress], None] = lambda progress: None) -> None:
        """Runs what has no result yet, tries outages again, and scores again where a scorer broke."""
        database = self._context.database
        self._store = trials_in(database, experiment_id)
        with claimed(database, experiments_in(database), experiment_id) as self._study:
            known = self._store.all()
            for trial in known.values():
                if trial.outcome == "scorer_error" and trial.run:
                    self._keep(
                        trial, self._scorer.trial(self.definition.cases[trial.case], get_run(database, trial.run))
                    )
            finished = {key for key, trial in known.items() if trial.outcome != "outage"}
            self._follow(self._run_groups(finished), Progress(len(finished), self.definition.trial_count), on_progress)
            waiting = [trial for trial in self._store.all().values() if trial.outcome == "unjudged"]
            if waiting and self.definition.judge and not self._context.stop.is_set():
                judged = self._with_model(self.definition.judge, self._judge, waiting)
                self._follow(judged, Progress(0, len(waiting), doing="judgements"), on_progress)

    def _follow(self, work: Iterable[None], progress: Progress, on_progress: Callable[[Progress], None]) -> None:
        started = reported = time.monotonic()
        on_progress(progress)
        for count, _ in enumerate(work, 1):
            done, now = progress.done + count, time.monotonic()
            if (now - reported > _REPORT_SECONDS or done == progress.total) and not self._context.stop.is_set():
                reported = now
                on_progress(
                    replace(progress, done=done, seconds_left=(now - started) / count * (progress.total - done))
                )

    def _run_groups(self, finished: set[str]) -> Iterable[None]:
        for group in self._groups():
            slots = [
                Trial("outage", variant, case, repeat)
                for repeat in range(self.definition.repeats)
                for case in range(len(self.definition.cases))
                for variant in group
            ]
            if (left := [slot for slot in slots if slot.key not in finished]) and not self._context.stop.is_set():
                yield from self._with_model(self.subjects[group[0]].setup, self._try, left)

    def _groups(self) -> list[list[int]]:
        """Hosted variants take turns, so that a slow minute hits all alike. Ollama's run one by one, model by model."""
        hosted: list[int] = []
        by_model: dict[tuple[str | None, str], list[list[int]]] = {}
        for number, subject in enumerate(self.subjects):
            if concurrency_for(subject.setup, None) > 1:
                hosted.append(number)
            else:
                by_model.setdefault((ollama_behind(subject.setup), subject.setup.model_name), []).append([number])
        return [hosted] * bool(hosted) + [group for groups in by_model.values() for group in groups]

    def _with_model(self, setup: Setup, work: Callable[[Pace, Trial], None], trials: list[Trial]) -> Iterable[None]:
        load_model(setup, self._context.stop)
        pace = Pace(concurrency_for(setup, self.definition.concurrency), self._context.stop)
        return pace.each(partial(work, pace), trials)

    def _context_for(self, slot: Trial, tag: str = "") -> RunContext:
        place = {
            "variant": self.definition.variants[slot.variant].name,
            "case": slot.case + 1,
            "repeat": slot.repeat + 1,
        }
        tags = (TAG, self._study.tag, tag or self._study.tag_of(slot.variant))
        return dataclasses.replace(self._context, tags=tags, labels={TAG: self._study.id, **place}, dry_run=True)

    def _try(self, pace: Pace, slot: Trial) -> None:
        if pace.stop.is_set():
            return
        if slot.variant not in self._answered and self._outages[slot.variant] >= _OUTAGES_BEFORE_GIVING_UP:
            return self._keep(slot, Trial("outage", problem=self._last_outage[slot.variant]))
        case, subject, context = self.definition.cases[slot.case], self.subjects[slot.variant], self._context_for(slot)

        run = paced(pace, lambda: run_in_slot(pace, context, lambda: subject.run(case, context)))
        if run.status == "cancelled" and pace.stop.is_set():
            return
        trial = self._scorer.trial(case, run)
        if trial.outcome == "outage":
            self._last_outage[slot.variant] = trial.problem
            self._outages[slot.variant] += 1
        else:
            self._answered.add(slot.variant)
        self._keep(slot, trial)

    def _judge(self, pace: Pace, trial: Trial) -> None:
        if not pace.stop.is_set():
            case, run = self.definition.cases[trial.case], get_run(self._context.database, trial.run or "")
            asked = paced(pace, lambda: self._scorer.judge(case, run, self._context_for(trial, "judge"), pace))
            if asked.status != "cancelled":
                self._keep(trial, with_judgement(trial, asked))

    def _keep(self, slot: Trial, trial: Trial) -> None:
        self._store.put(slot.key, replace(trial, variant=slot.variant, case=slot.case, repeat=slot.repeat))
