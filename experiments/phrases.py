"""A report in words and plain tables."""

from collections import Counter

from ..tracing import units
from ..tracing.diagnosis.evidence import counted
from .cases import Case
from .definition import Gate
from .records import APART, Trial
from .statistics import SMALLEST_GAIN, Comparison, Rates
from .summary import Summary

Table = tuple[list[str], list[list[str]]]
"""A header, and rows."""


def percent(share: float | None) -> str:
    return units.UNKNOWN if share is None else f"{share:.0%}"


def rate_with_interval(rates: Rates) -> str:
    return percent(rates.pass_rate) + ("" if rates.low is None else f" ({percent(rates.low)} to {percent(rates.high)})")


def gain_with_interval(versus: Comparison) -> str:
    if versus.difference is None or versus.low is None or versus.high is None:
        return "no case in common"
    gain, low, high = (round(share * 100) for share in (versus.difference, versus.low, versus.high))
    return f"{gain:+} points, 95% interval {low:+} to {high:+}"


def how_to_settle(versus: Comparison) -> str:
    if versus.more_cases is None:
        return "there is nothing to compare yet"
    is_tiny = abs(versus.difference or 0) < SMALLEST_GAIN
    what = f"show a difference of {SMALLEST_GAIN * 100:.0f} points" if is_tiny else "settle it"
    return f"about {versus.more_cases:,} more cases would {what}"


def headline(summary: Summary) -> str:
    baseline, *others = summary.rates
    if not any(rates.trials for rates in summary.rates):
        return "No trial has been scored, so there is nothing to report yet."
    if not others:
        return f"“{baseline.name}” passes {rate_with_interval(baseline)} on {counted(baseline.cases, 'case')}: add a variant to compare it with."
    compared = [(rates.name, versus) for rates in others if (versus := rates.versus_baseline) and versus.cases]
    if not compared:
        return f"No case was scored for both “{baseline.name}” and another variant, so they cannot be compared yet."
    by_verdict = {
        verdict: [each for each in compared if each[1].verdict == verdict] for verdict in ("better", "unclear", "worse")
    }
    name, versus = max(next(filter(None, by_verdict.values())), key=lambda each: each[1].difference or 0)
    gain = gain_with_interval(versus)
    if versus.verdict == "better":
        return f"Switch to “{name}”: it is better than “{baseline.name}” ({gain})."
    if versus.verdict == "worse":
        which = f"“{name}” is worse" if len(compared) == 1 else f"every other variant is worse, even “{name}”"
        return f"Keep “{baseline.name}”: {which} ({gain})."
    losers = " and ".join(f"“{loser}”" for loser, _ in by_verdict["worse"])
    opening = f"Drop {losers}; it is too" if losers else "Too"
    return f"{opening} close to call between “{name}” and “{baseline.name}” ({gain}): {how_to_settle(versus)}."


def caveats(summary: Summary) -> list[str]:
    """What the rates leave out."""
    said = []
    for variant, (name, measures) in enumerate(zip(summary.names, summary.measures, strict=True)):
        for outcome, count in measures.apart.items():
            problems = Counter(t.problem for t in summary.trials if (t.variant, t.outcome) == (variant, outcome))
            said.append(
                f"“{name}”: {counted(count, 'trial')} not scored ({APART[outcome]}). {problems.most_common(1)[0][0]}".strip()
            )
        if measures.not_run:
            said.append(f"“{name}”: {counted(measures.not_run, 'trial')} not run yet.")
    return said


def gate_failures(summary: Summary, gate: Gate) -> list[str]:
    """Trials that are missing fail a gate too: an outage must not let a change through."""
    failures = []
    for rates in summary.rates:
        if gate.min_pass_rate and rates.pass_rate is not None and rates.pass_rate < gate.min_pass_rate - 1e-9:
            failures.append(f"“{rates.name}” passes {rates.pass_rate:.1%}, which is below {gate.min_pass_rate:.1%}.")
        if gate.fail_if_worse and rates.versus_baseline and rates.versus_baseline.verdict == "worse":
            failures.append(f"“{rates.name}” is worse than the baseline.")
    if not any(rates.trials for rates in summary.rates):
        failures.append("No trial was scored.")
    elif gate != Gate() and (missing := summary.left + summary.retriable):
        failures.append(f"{counted(missing, 'trial')} could not be scored.")
    elif gate != Gate():
        failures += [f"No trial of “{rates.name}” was scored." for rates in summary.rates if not rates.trials]
    return failures


def variant_table(summary: Summary) -> Table:
    repeats = summary.experiment.repeats
    header = [
        "variant",
        "pass rate (95%)",
        f"pass^{repeats}",
        "against the baseline",
        "time",
        "tokens",
        "cost",
        "findings",
    ]
    rows = []
    for rates, measures in zip(summary.rates, summary.measures, strict=True):
        versus = rates.versus_baseline
        rows.append(
            [
                rates.name,
                rate_with_interval(rates),
                percent(rates.pass_k[-1] if len(rates.pass_k) == repeats else None),
                f"{versus.verdict}: {gain_with_interval(versus)}" if versus else "baseline",
                units.duration(measures.median_ms),
                units.number(measures.tokens),
                units.dollars(measures.cost_usd),
                ", ".join(f"{kind} ×{count}" for kind, count in measures.findings.items()),
            ]
        )
    return header, rows


def tool_table(summary: Summary) -> Table:
    """Which tool was chosen for which was expected."""
    choices = [(name, each.tool_choices) for name, each in zip(summary.names, summary.measures, strict=True)]
    chosen = sorted({tools for _, table in choices for row in table.values() for tools in row})
    rows = [
        [name, expected, *(str(table[expected].get(tools, "")) for tools in chosen)]
        for name, table in choices
        for expected in sorted(table)
    ]
    return ["variant", "expected", *(f"chose {tools}" for tools in chosen)], rows


def change_table(summary: Summary) -> Table:
    rows = [
        [name, change, str(number), units.shorten(summary.cases[number - 1].input, 100)]
        for name, measures in zip(summary.names, summary.measures, strict=True)
        for change in ("fixed", "broken", "flaky")
        for number in getattr(measures, change)
    ]
    return ["variant", "change", "case", "input"], rows


def failure_table(summary: Summary) -> Table:
    """One row for each case of a variant that did not always pass, with its first reason."""
    rows = []
    for name, by_case in zip(summary.names, summary.grid, strict=True):
        for case, trials in by_case.items():
            if bad := next((trial for trial in trials if not trial.passed), None):
                rows.append([name, case_label(case, summary.cases[case]), marks(trials), why(bad), bad.run or ""])
    return ["variant", "case", "trials", "why", "run"], rows


def case_label(position: int, case: Case, most: int = 50) -> str:
    return f"{position + 1}. {units.shorten(case.input, most)}"


def why(trial: Trial) -> str:
    return f"{APART[trial.outcome]}: {trial.reason}".strip(": ") if trial.outcome in APART else trial.reason


def marks(trials: list[Trial]) -> str:
    return "".join({True: "✓", False: "✗", None: "?"}[trial.passed] for trial in trials)
