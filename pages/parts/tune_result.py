"""What a tuning tried, and what it found."""

import streamlit as st
from markupsafe import Markup

from ...experiments import phrases
from ...experiments.records import cases_in
from ...experiments.tune_records import Tuning
from ...experiments.tune_report import TuneResult
from ...tracing.analysis.diff import diff_text
from ...tracing.store.database import Database
from . import charts, html, view
from .experiment_report import VERDICT_SIGNS, verdict_badge
from .setup_form import open_in_playground


def show_result(database: Database, result: TuneResult) -> None:
    proof, runs = result.proof, html.href("runs", tag=result.tuning.tag)
    figures = [
        ("Before", phrases.percent(proof.before), None),
        ("After", phrases.percent(proof.after), None),
        ("Verdict", verdict_badge(proof.comparison.verdict), None),
        ("Tokens added to each call", f"{result.added_tokens:+,}", None),
        ("Model calls", f"{result.tuning.calls:,}", runs),
    ]
    view.show(
        html.notice(html.tag("b", result.headline()), tone=VERDICT_SIGNS[proof.comparison.verdict][1]),
        html.tiles(figures),
        html.faint(result.footnote()),
        key="verdict",
    )
    if not result.keeps_original:
        st.subheader("The new text")
        _texts(result)
        _actions(database, result)
    if proof.fixed or proof.broken:
        st.subheader("Held-out cases that changed")
        view.show(_changed_cases(database, result), key="changed")


def _texts(result: TuneResult) -> None:
    diffs = [(label, html.diff_block(diff_text(old, new))) for label, old, new in result.texts()]
    quoted = [html.div(f"“{example}”") for example in result.advised.examples]
    review = html.notice(
        html.tag("b", "It quotes these requests. Check that every user may see them."), quoted, tone="warning"
    )
    view.show(html.div(html.fields(diffs, "long"), css="card"), review if quoted else None, key="texts")


def _actions(database: Database, result: TuneResult) -> None:
    with st.container(horizontal=True):
        if result.tuning.recorded:
            st.caption("The Playground needs an agent's code, and this one was replayed from a recording.")
        elif st.button("Try it in the Playground", type="primary", icon=":material/play_arrow:"):
            open_in_playground(result.setup.shareable())
        if st.button("Save as a version", icon=":material/bookmark:"):
            result.save_as_version(database, f"{result.tuning.name}, tuned {result.tuning.id[-4:]}")
            st.toast("Saved. It is named on the Prompts page, and is among the Playground's saved setups.")
        with st.popover("Copy as Python", icon=":material/content_copy:"):
            st.code(result.as_python(), wrap_lines=True)


def _changed_cases(database: Database, result: TuneResult) -> Markup:
    cases, proof = cases_in(database).get(result.tuning.id) or [], result.proof
    diffs = {case: html.href("compare", a=before, b=after) for case, before, after in proof.runs}
    rows = [
        (diffs[case], [badge, phrases.case_label(case, cases[case], 200)])
        for changed, badge in (
            (proof.broken, html.badge("✗ broken", "failed")),
            (proof.fixed, html.badge("✓ fixed", "clean")),
        )
        for case in changed
    ]
    return html.table(["Change", "Case"], rows, wide="Case")


def show_attempts(tuning: Tuning) -> None:
    if not (attempts := tuning.attempts):
        return
    st.subheader("The search")
    st.caption("These scores are on the cases that the search learnt from, so they flatter it.")
    left, right = st.columns(2)
    line = {
        "type": "scatter",
        "mode": "lines+markers",
        "x": [attempt.calls for attempt in attempts],
        "y": [attempt.best_score for attempt in attempts],
        "text": [attempt.what for attempt in attempts],
        "line": {"shape": "hv", "color": html.TONES["model"]},
    }
    with left:
        score = {"title": {"text": "Best score"}, "tickformat": ".0%", "range": [0, 1.04]}
        charts.chart(
            [line], "attempts", xaxis={"title": {"text": "Model calls spent"}, "rangemode": "tozero"}, yaxis=score
        )
    rows = [
        (
            None,
            [
                each.what,
                html.badge("✓ kept", "clean") if each.is_kept else html.faint("dropped"),
                each.tried,
                phrases.percent(each.best_score),
            ],
        )
        for each in attempts
    ]
    with right:
        view.show(html.table(["Tried", "Result", "Cases", "Best"], rows, ["Cases", "Best"], "Tried"), key="attempts")
