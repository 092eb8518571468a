"""One run: what happened, and why."""

import streamlit as st

from ..agent_core.replay.fixes import has_suggestion
from ..agent_core.replay.plan import waiting_step
from ..tracing import units
from ..tracing.analysis.savings import run_savings
from ..tracing.analysis.timing import time_split
from ..tracing.diagnosis.evidence import turns
from ..tracing.diagnosis.lint import lint, recorded_text
from ..tracing.diagnosis.rules import main_finding
from ..tracing.records import Json, Run
from ..tracing.store.database import Database, open_database
from ..tracing.store.queries import get_run, run_state
from .parts import filters, html, live, run_views, view
from .parts.approvals import approval_form
from .parts.empty import stop_if_no_runs
from .parts.fork_form import fork_dialog, paused_form
from .parts.run_actions import related_runs, run_actions
from .parts.run_extras import extra_sections
from .parts.step_detail import step_detail
from .parts.times import when
from .parts.waterfall import waterfall, waterfall_rows

_STEPS_A_PAGE = 40


def show() -> None:
    database = open_database()
    stop_if_no_runs(database)
    run_id = st.query_params.get("run") or "last"
    seen = run_state(database, run_id)
    run = get_run(database, run_id)
    if run.id != run_id:
        st.query_params["run"] = run.id
    _header(database, run)
    _verdict(database, run)
    if run.status == "running" and "job" in run.labels:
        approval_form(database, run.labels["job"])
    if run.origin and (waiting := waiting_step(run)):
        paused_form(database, run, waiting, run.origin)
    if run.steps:
        _steps(database, run, waterfall_rows(run), _first_selected(run))
    _sections(database, run)
    if run.status == "running":
        live.rerun_on_change(lambda: run_state(database, run.id), seen)


def _header(database: Database, run: Run) -> None:
    title, actions = st.columns([3, 2], vertical_alignment="top")
    about = [
        html.faint(f"{units.shorten(run.name, 40)} · {when(run.started_us)}"),
        html.faint(html.link(run.project, "runs", project=run.project)),
        [html.link(html.badge(name), "runs", tag=name) for name in run.tags],
    ]
    with title:
        heading = html.div(units.shorten(run.input, 200) or run.name, css="title")
        view.show(
            heading, html.div(run_views.run_facts(run), about, css="row"), related_runs(database, run), key="header"
        )
    with actions.container(horizontal=True, horizontal_alignment="right", gap="xsmall"):
        run_actions(database, run)


def _verdict(database: Database, run: Run) -> None:
    main = main_finding(run)
    fixable = next((finding for finding in (main, *run.findings) if finding and has_suggestion(finding)), None)
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        with st.container(width="stretch"):
            note = html.div("Your note: ", run.note, css="faint text") if run.note else None
            view.show(
                run_views.verdict_line(run, main and html.div("Fix: ", main.fix, css="faint"), note), key="verdict"
            )
        if run.status == "running":
            if "job" in run.labels:
                live.stop_button(database, [run.labels["job"]])
        elif turns(run):
            if fixable and st.button("Fork with a fix", type="primary", icon=":material/build:"):
                fork_dialog(database, run, None, fixable)
            if st.button("Fork", icon=":material/call_split:", type="secondary" if fixable else "primary"):
                fork_dialog(database, run, None)


def _first_selected(run: Run) -> int:
    """The step asked for, the one that the run waits on, the one that went wrong, or the first model call."""
    asked, main = filters.number_in_url("step"), main_finding(run)
    waiting = [step.index for step in run.steps if step.status in ("running", "abandoned", "interrupted")]
    if asked is not None and asked < len(run.steps):
        return asked
    if waiting or run.status == "running":
        return waiting[-1] if waiting else len(run.steps) - 1
    if main and main.step is not None:
        return main.step
    return next((step.index for step in turns(run)), 0)


@st.fragment
def _steps(database: Database, run: Run, rows: list[Json], first_selected: int) -> None:
    left, right = st.columns([5, 6], gap="medium")
    with left:
        if len(rows) > 12 and (
            needle := st.text_input(
                "Find in this run",
                placeholder="Find in this run",
                label_visibility="collapsed",
                icon=":material/search:",
            )
        ):
            found = {step.index for step in run.steps if step.mentions(needle)}
            rows = [row for row in rows if row["index"] in found]
        step = run.steps[waterfall(rows, first_selected, key=f"steps-{run.id}-{st.query_params.get('step')}")]
        split = time_split(run)
        has_faded = any(
            row["look"] == "aside" and row["kind"] not in ("agent", "node") and row["bar"] and row["bar"][1]
            for row in rows
        )
        faded = html.faint("Solid bars are the critical path. Faded ones ran beside it.") if has_faded else None
        view.show(html.time_bar(split) if split else None, faded, run_views.savings_list(run_savings(run)), key="time")
    with right.container(border=True):
        step_detail(run, step)
        if run.status != "running" and turns(run) and st.button("Fork from here", icon=":material/call_split:"):
            fork_dialog(database, run, step.index)


@st.fragment
def _sections(database: Database, run: Run) -> None:
    extras = extra_sections(database, run)
    steps, findings, checks, *others = st.tabs(
        ["All steps", f"Findings ({len(run.findings)})", "Lint", *extras], on_change="rerun", key=f"sections-{run.id}"
    )
    if steps.open:
        with steps:
            _all_steps(run)
    if findings.open:
        with findings:
            cards = [html.div(run_views.finding_card(finding, run.id), css="card") for finding in run.findings[:100]]
            view.show(
                cards or html.faint("No rule found anything. That does not prove the answer right."), key="findings"
            )
    if checks.open:
        with checks:
            found = [finding for call in turns(run)[:1] for finding in lint(recorded_text(run, call))]
            cards = [html.div(run_views.finding_card(finding), css="card") for finding in found]
            view.show(cards or html.faint("Found nothing wrong with the recorded prompt and tools."), key="lint")
    for tab, draw in zip(others, extras.values(), strict=True):
        if tab.open:
            with tab:
                draw()


def _all_steps(run: Run) -> None:
    pages = -(-len(run.steps) // _STEPS_A_PAGE)
    page = st.pagination(pages, key=f"page-{run.id}") if pages > 1 else 1
    shown = run.outline()[(page - 1) * _STEPS_A_PAGE : page * _STEPS_A_PAGE]
    asked = html.fields([("Input", html.text_block(run.input))]) if run.input else None
    view.show(asked, run_views.transcript(run, shown), run_views.answer_block(run), key="transcript")
