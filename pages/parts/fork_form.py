"""Changing one thing and running again, and going on with a fork that has paused."""

from typing import NoReturn

import streamlit as st
from msgspec.structs import replace

from ...agent_core import workers
from ...agent_core.models import endpoint_of, same_endpoint
from ...agent_core.replay.fixes import suggested_changes
from ...agent_core.replay.observations import observations_in
from ...agent_core.replay.plan import limits_of, lineage_of, plan_fork, question_of, recorded_model, starting_point
from ...agent_core.requests import FORK_TASK, ForkRequest
from ...agent_core.setup import Setup
from ...tracing import units
from ...tracing.analysis.versions import function_of
from ...tracing.diagnosis.lint import recorded_text
from ...tracing.endpoints import without_credentials
from ...tracing.errors import SteplensError
from ...tracing.records import Finding, Json, Run, Step
from ...tracing.store.database import Database
from ...tracing.store.queries import get_run
from . import html, launch, view
from .model_form import model_form
from .tools_form import tools_form


@st.dialog("Fork: change something and run again", width="large")
def fork_dialog(database: Database, run: Run, step: int | None, fix: Finding | None = None) -> None:
    workers.warm_up()
    try:
        _fork_form(database, run, step, fix)
    except SteplensError as error:
        view.show_error(error, key="fork-error")


def _fork_form(database: Database, run: Run, step: int | None, fix: Finding | None) -> None:
    call, edited = starting_point(run, ForkRequest(run.id, step=step))
    text, key = recorded_text(run, call), f"fork-{run.id}-{step}-{fix and fix.kind}"
    tools = {
        run.own_tool_names.get(name, name): tool for tool in text.tools for name in [str(function_of(tool)["name"])]
    }
    recorded = recorded_model(run, call) | {name: call.settings.get(name) for name in ("temperature", "num_ctx")}
    recorded["max_tokens"] = call.settings.get("max_tokens") or call.settings.get("num_predict")
    recorded = {
        name: value
        for name, value in recorded.items()
        if value is not None and not (isinstance(value, int) and value < 0)
    }
    start = recorded | (suggested_changes(fix, run, text.prompt or "", tools) if fix else {})
    begins = (
        "Every step runs again."
        if call.index == 0 and not edited
        else f"Steps 0 to {call.index - (edited is None)} are reused."
    )
    notes = [html.notice(limit, tone="warning") for limit in limits_of(run, call)]
    view.show(
        html.faint(f"{begins} Tools do not run: their results come from the recording."),
        fix and html.notice("Filled in: ", fix.fix),
        notes,
        key="fork-notes",
    )

    request = ForkRequest(run.id, step=step)
    left, right = st.columns([3, 2], gap="medium")
    with left:
        if edited:
            request.observation = _edited("Observation", edited.output, edited.output, key)
        if question := question_of(run, call):
            request.question = _edited("Question", question, question, key)
        changes: Json = {"prompt": _edited("Prompt", text.prompt, start.get("prompt", text.prompt), key)}
        changes |= tools_form(key, tools, start) if tools else {}
    with right:
        model, typed_key = model_form(key, start, own=None if "model" in recorded else "Choose")
        changes |= {name: value for name, value in model.items() if value != recorded.get(name)}
        changes["max_steps"] = st.number_input(
            "Most model calls", 1, None, start.get("max_steps"), placeholder="as before", key=f"{key}-steps"
        )
        if tools and _has_code(run):
            request.live = st.multiselect(
                "May run live",
                list(tools),
                key=f"{key}-live",
                help="Only for a call that the recording has no result for.",
            )
        with st.container(horizontal=True):
            clicks = {
                1: st.button("Run fork", type="primary"),
                5: st.button("Run 5 times", help="One sample proves little."),
            }
    for request.times in (times for times, is_clicked in clicks.items() if is_clicked):
        is_moved = "model" in changes or "base_url" in changes
        changes = {name: value for name, value in changes.items() if value is not None}
        if is_moved and model["model"] not in (None, "demo"):  # What the form shows is where it goes.
            changes |= {
                "model": model["model"],
                "base_url": model["base_url"] or endpoint_of(Setup().changed({"model": model["model"]})),
            }
        _start(database, run, replace(request, setup=Setup().changed(changes)), typed_key)


def _edited(label: str, original: str | None, start: str | None, key: str) -> str | None:
    """None if the text is as recorded."""
    text = st.text_area(label, start or "", height=260 if len(start or "") > 700 else "content", key=f"{key}-{label}")
    return None if text.replace("\r\n", "\n") == (original or "").replace("\r\n", "\n") else text


def _has_code(run: Run) -> bool:
    return bool(
        launch.setup.tools
        or launch.setup.agent
        or (run.source == "handler" and "preset" in run.labels.get("setup", ()))
    )


def _start(
    database: Database, run: Run, request: ForkRequest, typed_key: str | None, versus: str | None = None
) -> NoReturn:
    plan = plan_fork(
        request, lambda run_id: run if run_id == run.id else get_run(database, run_id)
    )  # Refuses before anything runs.
    own = launch.setup
    names_key = own.api_key_env and own.provider == plan.setup.provider and same_endpoint(own, plan.setup)
    setup = replace(request.setup, tools=own.tools, agent=own.agent, api_key_env=own.api_key_env if names_key else None)
    st.session_state["fork-key"] = (endpoint_of(plan.setup), typed_key)
    job = workers.submit(database, FORK_TASK, replace(request, setup=setup), typed_key)
    view.go(html.href("compare", a=versus or run.id, job=job))


def paused_form(database: Database, run: Run, waiting: Step, versus: str | None) -> None:
    workers.warm_up()
    lineage = lineage_of(run.id, lambda run_id: get_run(database, run_id))
    recorded = [found for each in lineage for found in observations_in(each) if found.tool == waiting.name]
    results = {
        units.shorten(f"{units.as_shown(found.arguments)} → {found.output}", 160): found.output for found in recorded
    }
    call = run.steps[waiting.requested_by or 0]
    endpoint, typed_key = st.session_state.get("fork-key", (None, None))
    typed_key = typed_key if endpoint and without_credentials(endpoint) == call.endpoint else None
    with st.container(border=True):
        view.show(
            html.tag("b", "The fork needs a result for this call"),
            html.text_block(f"{waiting.name} {units.as_shown(waiting.input)}", "mono boxed"),
            key="paused",
        )
        picked = (
            st.selectbox("Start from another call's result", list(results), None, key=f"pick-{run.id}")
            if results
            else None
        )
        typed = st.text_area("Result", results.get(picked or "", ""), key=f"result-{run.id}-{picked}")
        with st.container(horizontal=True):
            request = ForkRequest(run.id, step=waiting.index)
            if st.button("Go on with this result", type="primary"):
                _start(database, run, replace(request, observation=typed), typed_key, versus)
            why_not = None if _has_code(run) else "Start Steplens with --tools FILE.py:NAME to give it the tool's code."
            if st.button("Run the tool live", disabled=bool(why_not), help=why_not):
                _start(database, run, replace(request, live=[waiting.name]), typed_key, versus)
