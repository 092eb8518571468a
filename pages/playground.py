"""Run an agent, or up to four setups side by side, and watch the steps arrive."""

import streamlit as st
from markupsafe import Markup

from ..agent_core import workers
from ..agent_core.conversations import answered_turns, runs_in
from ..agent_core.jobs import Job, get_job
from ..agent_core.presets import get_preset
from ..agent_core.requests import RUN_TASK, RunRequest
from ..tracing.analysis.agents import memory_of, shares_of
from ..tracing.diagnosis.rules import main_finding
from ..tracing.errors import SteplensError
from ..tracing.records import Run, new_id
from ..tracing.store.database import Database, open_database
from .parts import html, launch, live, run_views, view
from .parts.approvals import show_approval
from .parts.conversation_menu import conversation_menu
from .parts.outbox import outbox
from .parts.run_extras import shares_table
from .parts.setup_form import ChosenSetup, setup_form

_LANES = "ABCD"
_MOST_STEPS = 30
_MOST_TURNS = 20


def show() -> None:
    database = open_database()
    with st.sidebar:
        chosen = _settings(database)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.title("Playground", width="stretch")
        if st.button("New conversation", icon=":material/add:"):
            st.session_state.pop("chat", None)
            st.session_state.pop("asked", None)
            st.query_params.clear()
        chat = st.session_state["chat"] = st.query_params.get("chat") or st.session_state.get("chat") or new_id()
        conversation_menu(database, chat, _LANES)
    _show_lint(chosen)
    is_busy = any(_is_busy(database, chat, lane) for lane in chosen)
    st.fragment(_conversations, run_every=live.POLL_SECONDS if is_busy else None)(database, chat, list(chosen), is_busy)
    ready = {lane: each for lane, each in chosen.items() if isinstance(each, ChosenSetup)}
    example = (
        None if is_busy or not ready or runs_in(database, f"{chat}-A", 1) else _example(next(iter(ready.values())))
    )
    outbox(database, [run.id for lane in chosen for run in runs_in(database, f"{chat}-{lane}", 1)])
    task = st.chat_input("Ask the agent", disabled=is_busy or len(ready) < len(chosen)) or example
    if task and task.strip():
        _ask(database, chat, ready, task)
    workers.warm_up()


def _settings(database: Database) -> dict[str, ChosenSetup | SteplensError]:
    count = st.segmented_control(
        "Setups side by side",
        [1, 2, 3, 4],
        default=st.session_state.get("lanes", 1),
        required=True,
        width="stretch",
        key="lane-count",
    )
    st.session_state["lanes"] = count
    chosen: dict[str, ChosenSetup | SteplensError] = {}
    for lane, place in zip(_LANES, st.tabs(list(_LANES[:count])) if count > 1 else [st.container()], strict=False):
        with place:
            try:
                chosen[lane] = setup_form(database, lane)
            except SteplensError as error:
                chosen[lane] = error
    return chosen


def _show_lint(chosen: dict[str, ChosenSetup | SteplensError]) -> None:
    notices = []
    for lane, each in chosen.items():
        name = html.tag("b", f"Setup {lane}: ") if len(chosen) > 1 else None
        if isinstance(each, SteplensError):
            notices.append(html.notice(name, str(each), tone="failed"))
        else:
            notices += [
                html.notice(
                    name, run_views.finding_card(found, with_evidence=False), tone=html.sign_of(found.severity)[1]
                )
                for found in each.findings[:5]
            ]
    view.show(notices, key="lint")


def _example(chosen: ChosenSetup) -> str | None:
    if launch.setup.tools or launch.setup.agent:
        return None
    preset = get_preset(chosen.setup.preset, chosen.setup.language)
    st.caption(f"{preset.about} Try one of these, or ask your own question below.")
    with st.container(horizontal=True):
        return next(iter([example for example in preset.examples if st.button(view.plain(example))]), None)


def _ask(database: Database, chat: str, ready: dict[str, ChosenSetup], task: str) -> None:
    asked = st.session_state["asked"] = {}
    for lane, each in ready.items():
        request = RunRequest(each.setup, task, f"{chat}-{lane}", answered_turns(database, f"{chat}-{lane}"))
        asked[f"{chat}-{lane}"] = task, workers.submit(database, RUN_TASK, request, each.typed_key)
    st.query_params["chat"] = chat
    st.rerun()


def _latest_job(database: Database, chat: str, lane: str) -> tuple[str | None, Job | None]:
    """The question and the job of this tab, or of a run that another tab left going."""
    task, job_id = st.session_state.get("asked", {}).get(f"{chat}-{lane}", (None, None))
    if job_id is None:
        job_id = next(
            (run.labels.get("job") for run in runs_in(database, f"{chat}-{lane}", 1) if run.status == "running"), None
        )
    return task, get_job(database, job_id) if job_id else None


def _is_busy(database: Database, chat: str, lane: str) -> bool:
    job = _latest_job(database, chat, lane)[1]
    return job is not None and not job.has_ended


def _conversations(database: Database, chat: str, lanes: list[str], was_busy: bool) -> None:
    jobs = {lane: _latest_job(database, chat, lane) for lane in lanes}
    working = [job.id for _, job in jobs.values() if job and not job.has_ended]
    if was_busy and not working:
        st.rerun()
    first_runs = runs_in(database, f"{chat}-A", 1)
    for lane, column in zip(lanes, st.columns(len(lanes), gap="medium"), strict=True):
        (task, job), runs = jobs[lane], runs_in(database, f"{chat}-{lane}", _MOST_TURNS)
        shown = [html.tag("b", f"Setup {lane}") if len(lanes) > 1 else None]
        shown += [_turn(run, run is runs[-1], first_runs[0].id if lane != "A" and first_runs else None) for run in runs]
        if job and not any(run.labels.get("job") == job.id for run in runs) and job.state != "done":
            shown += [html.text_block(task, "question"), None if job.error else html.faint("Starting…")]
        if job and job.error:
            shown.append(html.notice(job.error, tone="failed"))
        with column:
            view.show(shown, key=f"chat-{lane}")
            if job and not job.has_ended:
                show_approval(database, job.id)
    if working:
        live.stop_button(database, working)


def _turn(run: Run, is_last: bool, versus: str | None) -> Markup:
    main, memory, shares = main_finding(run), memory_of(run), shares_of(run) if is_last else []
    links = [
        html.link("Open trace", "trace", run=run.id),
        html.link("Compare with A", "compare", a=versus, b=run.id) if versus and is_last else None,
    ]
    return html.div(
        html.text_block(run.input, "question"),
        run_views.transcript(run, run.outline()[-_MOST_STEPS:], 600) if is_last else None,
        run_views.answer_block(run) if not is_last or not run.steps or run.steps[-1].output != run.output else None,
        run_views.verdict_line(run, main and html.div("Fix: ", main.fix, css="faint"))
        if run.verdict != "clean"
        else None,
        shares_table(run, shares) if len(shares) > 1 and run.status != "running" else None,
        html.div(run_views.run_facts(run), links, memory and html.faint(memory.sentence()), css="row"),
        css="stack",
    )
