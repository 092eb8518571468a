"""An experiment's report."""

import streamlit as st
from markupsafe import Markup

from ...experiments import phrases
from ...experiments.records import Trial
from ...experiments.summary import Summary
from ...tracing import units
from ...tracing.records import Json
from . import charts, filters, html, view

VERDICT_SIGNS = {"better": ("▲", "clean"), "worse": ("▼", "failed"), "unclear": ("≈", "quiet")}
_TRIAL_TONES = {True: "clean", False: "failed", None: "quiet"}
_SYMBOLS = ("circle", "square", "diamond", "triangle-up", "x", "star")
_CASES_A_PAGE = 50
_CHANGES = ("fixed", "broken", "flaky")


def verdict_badge(verdict: str) -> Markup:
    symbol, tone = VERDICT_SIGNS[verdict]
    return html.badge(f"{symbol} {verdict}", tone)


def show_report(summary: Summary) -> None:
    verdicts = [rates.versus_baseline.verdict for rates in summary.rates if rates.versus_baseline]
    tone = next(
        (VERDICT_SIGNS[verdict][1] for verdict in ("better", "unclear", "worse") if verdict in verdicts), "quiet"
    )
    view.show(
        html.notice(html.tag("b", phrases.headline(summary)), tone=tone),
        [html.notice(caveat, tone="warning") for caveat in phrases.caveats(summary)],
        _variants(summary),
        html.faint(
            "Time is a trial's median, without loading the model. Tokens and cost are its mean. pass^k is the chance that k tries all pass."
        ),
        key="variants",
    )
    for column, measure in zip(
        st.columns(2), [("median_ms", "Seconds a trial", 1e-3), ("cost_usd", "Dollars a trial", 1.0)], strict=True
    ):
        with column:
            _plot(summary, *measure)
    st.subheader("Cases")
    _cases(summary)
    header, rows = phrases.tool_table(summary)
    if rows:
        st.subheader("Choice of tool")
        view.show(html.table(header, [(None, _marked_choices(header, row)) for row in rows], header[2:]), key="tools")


def _runs_of(summary: Summary, variant: int, **more: str) -> str:
    return html.href("runs", tag=summary.experiment.tag_of(variant), **more)


def _variants(summary: Summary) -> Markup:
    header, rows = phrases.variant_table(summary)
    shown = []
    for number, (row, rates, measures) in enumerate(zip(rows, summary.rates, summary.measures, strict=True)):
        versus = rates.versus_baseline
        findings = [
            html.tag("a", html.badge(f"{kind} × {count}"), href=_runs_of(summary, number, finding=kind))
            for kind, count in measures.findings.items()
        ]
        cells = [
            html.div(
                html.tag("b", row[0]), html.div(html.faint(summary.experiment.variants[number].values.get("model")))
            ),
            row[1],
            " · ".join(map(phrases.percent, rates.pass_k[:5])),
            html.div(verdict_badge(versus.verdict), html.div(html.faint(phrases.gain_with_interval(versus))))
            if versus
            else html.faint("baseline"),
            *row[4:7],
            html.div(findings, css="row"),
        ]
        shown.append((_runs_of(summary, number), cells))
    heads = [head.capitalize() for head in header]
    heads[2] = " · ".join(f"pass^{k + 1}" for k in range(min(summary.experiment.repeats, 5)))
    return html.table(heads, shown, heads[4:7])


def _plot(summary: Summary, field: str, title: str, scale: float) -> None:
    points: list[Json] = []
    for number, (rates, measures) in enumerate(zip(summary.rates, summary.measures, strict=True)):
        value = getattr(measures, field)
        if not (value is None or rates.pass_rate is None or rates.low is None or rates.high is None):
            colour = html.TONES[VERDICT_SIGNS[rates.versus_baseline.verdict][1] if rates.versus_baseline else "model"]
            points.append(
                {
                    "type": "scatter",
                    "mode": "markers",
                    "name": charts.label(rates.name),
                    "x": [value * scale],
                    "y": [rates.pass_rate],
                    "error_y": {
                        "array": [rates.high - rates.pass_rate],
                        "arrayminus": [rates.pass_rate - rates.low],
                        "color": colour,
                    },
                    "marker": {"size": 12, "color": colour, "symbol": _SYMBOLS[number % len(_SYMBOLS)]},
                    "customdata": [_runs_of(summary, number)],
                }
            )
    if any(point["x"][0] for point in points):
        pass_rate = {"title": {"text": "Pass rate"}, "tickformat": ".0%", "range": [-0.04, 1.04]}
        charts.chart(
            points, field, showlegend=True, xaxis={"title": {"text": title}, "rangemode": "tozero"}, yaxis=pass_rate
        )


def _marked_choices(header: list[str], row: list[str]) -> list[object]:
    def cell(head: str, count: str) -> object:
        is_right = head == f"chose {row[1]}"
        return count and html.badge(f"{'✓' if is_right else '✗'} {count}", _TRIAL_TONES[is_right])

    return [*row[:2], *map(cell, header[2:], row[2:], strict=True)]


def _cases(summary: Summary) -> None:
    groups = {"all": set(range(len(summary.cases)))}
    groups |= {change: {n - 1 for each in summary.measures for n in getattr(each, change)} for change in _CHANGES}
    groups["failed"] = {trial.case for trial in summary.trials if trial.passed is False}
    groups["not scored"] = {trial.case for trial in summary.trials if trial.passed is None}
    labels = {name: f"{name.capitalize()} ({len(cases):,})" for name, cases in groups.items()}
    chosen = st.segmented_control(
        "Show", list(groups), default="all", required=True, format_func=labels.__getitem__, label_visibility="collapsed"
    )
    cases = sorted(groups[chosen])
    pages = -(-len(cases) // _CASES_A_PAGE)
    start = (st.pagination(pages, key=f"page-{chosen}") - 1) * _CASES_A_PAGE if pages > 1 else 0
    opened = filters.number_in_url("case")
    rows = [
        (_address(summary, case), [phrases.case_label(case, summary.cases[case], 200), *_cells(summary, case)])
        for case in cases[start : start + _CASES_A_PAGE]
    ]
    detail = _detail(summary, opened - 1) if opened and opened <= len(summary.cases) else None
    table = html.table(["Case ", *summary.names], rows, wide="Case ", chosen=_address(summary, (opened or 0) - 1))
    view.show(detail, table, html.faint("A mark leads to its trace, and a row to its checks."), key="cases")


def _address(summary: Summary, case: int) -> str:
    return html.href("experiments", experiment=summary.experiment.id, case=case + 1)


def _mark(trial: Trial) -> Markup:
    to = trial.run and html.href("trace", run=trial.run)
    return html.tag(
        "a", html.badge(phrases.marks([trial]), _TRIAL_TONES[trial.passed]), href=to, title=phrases.why(trial)
    )


def _cells(summary: Summary, case: int) -> list[Markup]:
    cells, before = [], summary.grid[0].get(case, [])
    for number, (row, measures) in enumerate(zip(summary.grid, summary.measures, strict=True)):
        trials = row.get(case, [])
        pairs = [(old, new) for old in before for new in trials if old.run and new.run and number]
        pair = max(pairs, key=lambda pair: pair[0].passed != pair[1].passed, default=None)
        changes = [html.faint(" ", change) for change in _CHANGES if case + 1 in getattr(measures, change)]
        diff = pair and [" ", html.link("diff", "compare", a=pair[0].run, b=pair[1].run)]
        cells.append(html.join([[[_mark(trial), " "] for trial in trials], diff, changes]))
    return cells


def _detail(summary: Summary, position: int) -> Markup:
    case, rows = summary.cases[position], []
    for name, row in zip(summary.names, summary.grid, strict=True):
        for trial in row.get(position, []):
            checks = [
                html.div(
                    html.badge(check.name, _TRIAL_TONES[check.passed]),
                    " ",
                    check.reason or ("passed" if check.passed else "not decided"),
                )
                for check in trial.checks
            ]
            answer = html.div(_mark(trial), " ", units.shorten(trial.answer, 300) or html.faint("No answer"))
            judge = trial.judge_run and html.link("The judge's trace", "trace", run=trial.judge_run)
            rows.append(
                (
                    f"{name}, try {trial.repeat + 1}",
                    html.div(answer, trial.problem and html.div(phrases.why(trial)), checks, judge),
                )
            )
    return html.div(html.text_block(case.input, "question"), html.fields(rows, "long"), css="card stack")
