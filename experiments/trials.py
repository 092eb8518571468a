"""One trial: runs a case, tells an outage from the agent's failure, and scores the run."""

import dataclasses
import re
from collections.abc import Callable

from msgspec.structs import replace

from ..agent_core.models import build_model
from ..agent_core.running import RunContext, finished_run
from ..tracing import units
from ..tracing.provider_errors import explain_model_error
from ..tracing.records import Run, Step
from .cases import Case
from .definition import Definition
from .judging import ask_judge, judgement_in, load_scorer
from .pacing import Pace
from .records import Trial
from .scoring import Check, requests_in, score, working_ms

_MOST_TRIES = 6
_LONGEST_ANSWER = 300
_AGENTS_OWN_CAUSES = ("no_tools", "context")
_REFUSED_REQUEST = re.compile(r"(?:code|status):? 4(?:00|13|22)\b|BadRequest|InvalidRequest|error parsing tool call")


def _failed_call(run: Run) -> Step | None:
    last = next(reversed(run.of_kind("model")), None)
    return last if last and last.status == "error" and run.status != "limit" else None


def outage_in(run: Run) -> str | None:
    """What kept the provider from answering, unless the agent's own request was at fault."""
    if (call := _failed_call(run)) is None:
        return None
    cause, what, fix = explain_model_error(call)
    is_refused = cause == "other" and _REFUSED_REQUEST.search(f"{call.error_type} {call.error}")
    return None if cause in _AGENTS_OWN_CAUSES or is_refused else f"{what} {fix}"


def is_rate_limited(run: Run) -> bool:
    call = _failed_call(run)
    return call is not None and explain_model_error(call)[0] == "rate_limit"


def paced(pace: Pace, attempt: Callable[[], Run]) -> Run:
    """Tries again, more slowly, while the provider answers 429."""
    for _ in range(_MOST_TRIES):
        run = attempt()
        if not is_rate_limited(run):
            pace.speed_up()
            break
        pace.slow_down()
    return run


def run_in_slot(pace: Pace, context: RunContext, start: Callable[[], str]) -> Run:
    with pace.slot():
        run_id = start()
    return finished_run(context.database, run_id)


class Scorer:
    def __init__(self, definition: Definition) -> None:
        self._definition = definition
        self._own = load_scorer(definition.scorer) if definition.scorer else None
        if definition.judge:
            build_model(definition.judge, definition.key_for(definition.judge))  # A missing key is refused up front.

    def trial(self, case: Case, run: Run) -> Trial:
        """All but the judge's check, which leaves the trial `unjudged`."""
        trial = Trial(
            "outage",
            run=run.id,
            answer=units.shorten(run.output, _LONGEST_ANSWER),
            tools=[action.tool for action in requests_in(run)],
            findings=sorted({finding.kind for finding in run.findings}),
            bad_arguments=[each.tool for each in run.findings if each.kind == "invalid_args" and each.tool],
            model_calls=run.model_calls,
            duration_ms=working_ms(run),
            tokens=units.total_tokens(run.input_tokens, run.output_tokens),
            cost_usd=run.cost_usd,
        )
        if outage := outage_in(run):
            return replace(trial, problem=outage)
        checks, is_waiting = score(case, run, self._own is not None), run.status == "interrupted" and bool(run.origin)
        if self._own:
            checks.append(Check("scorer", None) if is_waiting else self._own(case, run))
        trial = _settled(trial, checks)
        if is_waiting and trial.outcome == "scorer_error":
            return replace(trial, outcome="no_observation", problem=run.error or "")
        return replace(trial, outcome="unjudged") if case.criteria and trial.outcome == "passed" else trial

    def judge(self, case: Case, run: Run, context: RunContext, pace: Pace) -> Run:
        judge = self._definition.judge
        assert judge is not None
        context = dataclasses.replace(context, typed_key=self._definition.key_for(judge))
        with pace.slot():
            return ask_judge(judge, case, run, context)


def with_judgement(trial: Trial, asked: Run) -> Trial:
    return _settled(replace(trial, judge_run=asked.id), [*trial.checks, judgement_in(asked)])


def _settled(trial: Trial, checks: list[Check]) -> Trial:
    """One failed check decides, whatever the open ones would say."""
    if any(check.passed is False for check in checks):
        return replace(trial, outcome="failed", checks=checks)
    if open_checks := [check for check in checks if check.passed is None]:
        return replace(trial, outcome="scorer_error", checks=checks, problem=open_checks[0].reason)
    return replace(trial, outcome="passed", checks=checks)
