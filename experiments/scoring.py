"""The checks that need only the run's own record."""

import re
from collections import Counter
from collections.abc import Iterator

from msgspec import Struct

from ..agent_core.replay.plan import waiting_step
from ..tracing import units
from ..tracing.diagnosis.evidence import listed, turns
from ..tracing.records import Action, Run
from . import matching
from .cases import Case

ONLY_ERRORS = "This case has nothing to check, so it tests only for errors."


class Check(Struct, omit_defaults=True):
    name: str
    passed: bool | None  # None if the run does not settle it.
    reason: str = ""
    subject: str | None = None  # The "tool.argument" that was wrong.


def requests_in(run: Run) -> list[Action]:
    return [action for step in turns(run) if not step.reused for action in step.actions]


def working_ms(run: Run) -> float | None:
    """Without the time that loading a model took, which says nothing about the variant."""
    return run.duration_ms and max(run.duration_ms - sum(step.load_ms or 0 for step in run.steps), 0.0)


def score(case: Case, run: Run, has_scorer: bool = False) -> list[Check]:
    """A paused run may yet call tools, answer, fail or run late, so those checks stay open."""
    checks = [*_tool_checks(case, run), *_answer_checks(case, run), *_budget_checks(case, run)]
    if case.no_errors or not (case.checks_answer or case.checks_tools or has_scorer):
        checks.append(_no_errors(run, is_only_check=not (checks or case.no_errors)))
    return checks


def _is_paused(run: Run) -> bool:
    return run.status == "interrupted" and run.origin is not None


def _so_far(run: Run, name: str, holds: bool, reason: str) -> Check:
    """For what more steps could spoil, but not mend."""
    return Check(name, None if _is_paused(run) else True) if holds else Check(name, False, reason)


def _answer_checks(case: Case, run: Run) -> Iterator[Check]:
    answer = "" if run.verdict == "failed" else run.output or ""

    def check(name: str, holds: bool, fault: str) -> Check:
        if _is_paused(run):
            return Check(name, None)
        if not answer:
            cause = next((finding.message for finding in run.findings if finding.severity == "error"), run.error or "")
            return Check(name, False, f"There was no usable answer. {units.shorten(cause, 200)}".strip())
        return Check(name, holds, "" if holds else f"The answer {fault}.")

    if case.expected is not None:
        yield check("contains", matching.contains(answer, case.expected), f"does not contain {case.expected!r}")
    if case.expected_exact is not None:
        yield check("equals", matching.equals(answer, case.expected_exact), f"is not {case.expected_exact!r}")
    if case.expected_pattern is not None:
        yield check(
            "matches", bool(re.search(case.expected_pattern, answer)), f"does not match {case.expected_pattern}"
        )
    if case.expected_number is not None:
        near = f"{case.expected_number:.15g}" + (f" ± {case.tolerance:g}" if case.tolerance else "")
        yield check("number", matching.has_number(answer, case.expected_number, case.tolerance or 0), f"lacks {near}")
    if case.criteria is not None and not answer:
        yield check("judge", False, "")


def _tool_checks(case: Case, run: Run) -> Iterator[Check]:
    requests, waiting = requests_in(run), waiting_step(run) if _is_paused(run) else None
    called = [action.tool for action in requests]
    # A pause at an unexpected tool counts as a wrong choice. Set apart, wrong choices would flatter the variant.
    may_go_on = waiting is not None and waiting.name in case.named_tools
    if (expected := case.expected_tools) is not None:
        remaining = iter(called)
        has_all = all(name in remaining for name in expected) if case.in_order else Counter(expected) <= Counter(called)
        has_others = bool((case.no_other_tools or not expected) and set(called) - set(expected))
        wanted = (" then " if case.in_order else " and ").join(expected) or "no tool"
        if has_all and not has_others:
            yield Check("tools", None if waiting and case.no_other_tools else True)
        elif may_go_on and not has_others:
            yield Check("tools", None)
        else:
            yield Check("tools", False, f"Expected {wanted}, and the model asked for {listed(called) or 'no tool'}.")
    for tool, arguments in (case.expected_arguments or {}).items():
        calls = [action for action in requests if action.tool == tool]
        yield Check("arguments", None) if may_go_on and not calls else _arguments(tool, arguments, calls)


def _arguments(tool: str, expected: dict[str, object], calls: list[Action]) -> Check:
    """Passes if any one call has them all."""
    if not calls:
        return Check("arguments", False, f"{tool} was not called.")
    # A text agent gives a tool with one argument a bare string.
    given = [
        call.arguments if isinstance(call.arguments, dict) else dict.fromkeys(list(expected)[:1], call.arguments)
        for call in calls
    ]
    faults = [[key for key in expected if not matching.same_value(each, {key: expected[key]})] for each in given]
    wrong, nearest = min(zip(faults, given, strict=True), key=lambda pair: len(pair[0]))
    if not wrong:
        return Check("arguments", True)
    key = wrong[0]
    got = repr(units.shorten(units.as_shown(nearest[key]), 100)) if key in nearest else "nothing"
    return Check(
        "arguments", False, f"{tool} got {got} for {key}, not {units.as_shown(expected[key])!r}.", f"{tool}.{key}"
    )


def _budget_checks(case: Case, run: Run) -> Iterator[Check]:
    if case.max_seconds is not None:
        ms = working_ms(run) or 0
        yield _so_far(
            run, "time", ms <= case.max_seconds * 1e3, f"It took {units.duration(ms)}, over {case.max_seconds:g} s."
        )
    if case.max_cost is not None and run.cost_usd is None:
        yield Check("cost", None, f"The cost is not known: set a price for {run.model} on the Performance page.")
    elif case.max_cost is not None and run.cost_usd is not None:
        reason = f"It cost {units.dollars(run.cost_usd)}, over {units.dollars(case.max_cost)}."
        yield _so_far(run, "cost", run.cost_usd <= case.max_cost, reason)


def _no_errors(run: Run, is_only_check: bool) -> Check:
    errors = [f"{finding.kind}: {finding.message}" for finding in run.findings if finding.severity == "error"]
    reason = errors[0] if errors else units.shorten(run.error, 200) or "There was no usable answer."
    check = _so_far(run, "no errors", not errors and run.verdict != "failed", reason)
    return Check(check.name, check.passed, f"{check.reason} {ONLY_ERRORS}".strip()) if is_only_check else check
