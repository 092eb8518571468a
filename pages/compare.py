"""Two runs, with their steps aligned. A fork lands here, and is followed until it ends."""

from collections.abc import Callable

import streamlit as st

from ..agent_core.jobs import Job, get_job
from ..agent_core.replay.plan import waiting_step
from ..tracing import units
from ..tracing.analysis.diff import Difference, RunDiff, StepPair, diff_runs
from ..tracing.records import Json, Run
from ..tracing.store.database import Database, open_database
from ..tracing.store.filters import RunFilter
from ..tracing.store.queries import get_run, list_runs, run_state
from .parts import filters, html, live, run_views, view
from .parts.approvals import show_approval
from .parts.empty import stop_if_no_runs
from .parts.fork_form import paused_form
from .parts.times import when

_PAIRS_A_PAGE = 60
_FIGURES: dict[str, tuple[str, Callable[[float | None], str]]] = {
    "duration_ms": ("Time", units.duration),
    "model_calls": ("Model calls", units.number),
    "tool_calls": ("Tool calls", units.number),
    "input_tokens": ("Tokens in", units.number),
    "output_tokens": ("Tokens out", units.number),
    "cost_usd": ("Cost", units.dollars),
}


def show() -> None:
    database = open_database()
    st.title("Compare")
    stop_if_no_runs(database)
    job = get_job(database, st.query_params["job"]) if "job" in st.query_params else None
    if job and not job.has_ended:
        return _follow(database, job.id)
    if job and job.error:
        view.show_error(job.error)
    if job and job.result:
        if "b" not in st.query_params:
            st.query_params["b"] = job.result[0]
        if len(job.result) > 1:
            view.show(_tally([get_run(database, run_id) for run_id in job.result], job), key="tally")
    before_id, after_id = _pickers(database)
    if not (before_id and after_id):
        st.caption("Choose two runs, or fork one on its Trace page.")
        return
    before, after = get_run(database, before_id), get_run(database, after_id)
    if after.origin and (waiting := waiting_step(after)):
        paused_form(database, after, waiting, before.id)
    _show_diff(before, after, diff_runs(before, after))


@st.fragment(run_every=live.POLL_SECONDS)
def _follow(database: Database, job_id: str) -> None:
    job = get_job(database, job_id)
    if job is None or job.has_ended:
        st.rerun()
    started = [run_id for run_id in job.progress.get("runs", ()) if run_state(database, run_id)]
    shown: list[object] = [html.faint("Starting the fork…")]
    if started:
        run = get_run(database, started[-1])
        shown = [
            html.faint(f"Fork {len(started)}"),
            run_views.transcript(run, run.outline()[-12:], 600),
            run_views.verdict_line(run),
        ]
    view.show(shown, key="fork")
    show_approval(database, job_id)
    live.stop_button(database, [job_id])


def _tally(forks: list[Run], job: Job) -> list[object]:
    clean = sum(fork.verdict == "clean" for fork in forks)
    addresses = {fork.id: html.href("compare", a=st.query_params.get("a"), b=fork.id, job=job.id) for fork in forks}
    rows = [
        (
            addresses[fork.id],
            [
                html.state_badge(fork.verdict or fork.status),
                ", ".join(a.tool for s in fork.steps if not s.reused for a in s.actions)[:80],
                units.shorten(fork.output, 140),
                units.duration(fork.duration_ms),
            ],
        )
        for fork in forks
    ]
    summary = html.notice(
        html.tag("b", f"{clean} of {len(forks)} ran clean."),
        " Clean is not the same as right: read the answers.",
        tone="clean" if clean == len(forks) else "warning",
    )
    return [
        summary,
        html.table(
            ["Verdict", "Tools asked for", "Answer", "Time"],
            rows,
            ["Time"],
            "Answer",
            addresses.get(st.query_params["b"]),
        ),
    ]


def _label(run: Json) -> str:
    question = units.shorten(run["input"] or run["name"], 50)
    return f"{when(run['started_at'])} · {question} · {html.model_name(run['model'])} · {run['id'][-4:]}"


def _pickers(database: Database) -> list[str | None]:
    labels = {run["id"]: _label(run) for run in list_runs(database, RunFilter(), 100)}
    with st.container(horizontal=True):
        return [
            filters.choose(label, key, labels, lambda id_: labels.get(id_, id_), "stretch")
            for label, key in (("Run A", "a"), ("Run B", "b"))
        ]


def _show_diff(before: Run, after: Run, diff: RunDiff) -> None:
    view.show(html.div(_run_card("A", before), _run_card("B", after), css="pair"), key="sides")
    st.subheader("What differs in the setup")
    view.show(html.div(_differences(diff.setup), css="card") if diff.setup else html.faint("Nothing."), key="setup")
    st.subheader("Steps")
    first = 0 if diff.parts_at is None else diff.parts_at // _PAIRS_A_PAGE
    pages = -(-len(diff.steps) // _PAIRS_A_PAGE)
    page = st.pagination(pages, default=first + 1, key=f"pairs-{before.id}-{after.id}") if pages > 1 else 1
    shown = list(enumerate(diff.steps))[(page - 1) * _PAIRS_A_PAGE : page * _PAIRS_A_PAGE]
    same = html.faint("Both runs took the same steps.") if diff.parts_at is None else None
    view.show(same, [_pair(before, after, pair, position == diff.parts_at) for position, pair in shown], key="pairs")
    st.subheader("From A to B")
    reused = (
        html.faint("Steps that a fork reused are left out on both sides.")
        if any(step.reused for step in before.steps + after.steps)
        else None
    )
    view.show(html.tiles(_change(diff.outcome[field], *_FIGURES[field]) for field in _FIGURES), reused, key="outcome")


def _run_card(side: str, run: Run) -> object:
    title = html.tag("b", f"{side} · ", html.link(units.shorten(run.input or run.name, 80), "trace", run=run.id))
    answer = html.text_block(run.output, most=500) if run.output else None
    return html.div(
        title,
        html.div(run_views.run_facts(run), css="row"),
        run.verdict != "clean" and run_views.verdict_line(run),
        answer,
        css="card stack",
    )


def _differences(differences: list[Difference]) -> object:
    return html.fields(((difference.field, html.diff_block(difference.pieces)) for difference in differences), "long")


def _pair(before: Run, after: Run, pair: StepPair, is_parting: bool) -> object:
    sides = [
        html.faint("no such step")
        if index is None
        else run_views.step_title(run.steps[index], html.faint(html.link("open", "trace", run=run.id, step=index)))
        for run, index in ((before, pair.before), (after, pair.after))
    ]
    body = _differences(pair.differences) if pair.differences else None
    if pair.before is None or pair.after is None:
        run, index = (after, pair.after) if pair.before is None else (before, pair.before)
        body = run_views.step_fields(run, run.steps[index or 0], False, 600)
    parting = html.div(html.badge("Here they part", "model")) if is_parting else None
    return html.div(
        parting,
        html.div([html.div(side) for side in sides], css="pair"),
        body,
        css="card stack" if pair.differs else "card faint",
    )


def _change(
    figures: dict[str, float | None], name: str, show: Callable[[float | None], str]
) -> tuple[str, object, None]:
    change = figures["change"]
    delta = html.div(html.badge(f"{'+' if change > 0 else '−'}{show(abs(change))}")) if change else None
    return (
        name,
        [html.tag("span", f"{show(figures['before'])} → ", css="faint small"), show(figures["after"]), delta],
        None,
    )
