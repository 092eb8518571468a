"""Search for better tool descriptions and a better prompt, and see the gain on cases that the search never saw."""

import streamlit as st
from msgspec.structs import replace

from ..experiments import phrases
from ..experiments.definition import BASELINE_NAME, Definition, Variant
from ..experiments.starting import is_busy, start
from ..experiments.summary import summary_of
from ..experiments.tune_records import (
    DEFAULT_BUDGET,
    PARTS,
    TuneOptions,
    TuneRequest,
    Tuning,
    create_tuning,
    tunings_in,
)
from ..experiments.tune_report import TuneResult
from ..tracing.analysis.versions import function_of
from ..tracing.errors import SteplensError
from ..tracing.store.database import Database, open_database
from .parts import experiment_form as form
from .parts import experiment_status as status
from .parts import html, launch, view
from .parts.experiment_report import verdict_badge
from .parts.times import when
from .parts.tune_result import show_attempts, show_result

_MOST_LISTED = 50


def show() -> None:
    database = open_database()
    st.title("Tune")
    if tuning_id := st.query_params.get("tuning"):
        return _tuning(database, tuning_id)
    st.caption(
        "Searches for better wording on half of the cases, and proves the gain on the other half. It needs no model but the agent's own."
    )
    _earlier(database)
    _new(database)


def _earlier(database: Database) -> None:
    rows = []
    for tuning in list(reversed(tunings_in(database).all().values()))[:_MOST_LISTED]:
        if proof := tuning.proof:
            state = [
                verdict_badge(proof.comparison.verdict),
                f" {phrases.percent(proof.before)} → {phrases.percent(proof.after)}",
            ]
        else:
            state = [
                html.state_badge("running") if is_busy(database, tuning) else html.state_badge("cancelled", "stopped")
            ]
        rows.append(
            (
                html.href("tune", tuning=tuning.id),
                [tuning.name, state, tuning.calls, html.faint(when(tuning.created_us))],
            )
        )
    if rows:
        view.show(html.table(["Tuning", "Result", "Calls", "Started"], rows, ["Calls"], "Tuning"), key="earlier")


def _new(database: Database) -> None:
    top = st.container()
    left, right = st.columns(2)
    with top:
        stored = _from_experiment(database)
        subject = None if stored else form.subject_form(database)
    with right.container(border=True):
        budget = st.number_input(
            "Budget, in model calls",
            1,
            None,
            DEFAULT_BUDGET,
            100,
            help="A hard cap, the writer's calls and the final check included.",
        )
        tools = [function_of(tool)["name"] for tool in subject.text.tools] if subject else []
        lock = st.multiselect("Leave alone", [*PARTS, *tools], placeholder="Anything may change")
        seed = st.number_input("Seed", 0, None, 0, help="Decides which cases are held out.")
        with st.expander("A writer model, to propose text too"):
            writer = form.helper_form("writer")
    if subject:
        with left.container(border=True):
            baseline = Variant(BASELINE_NAME, form.variant_form("tune", subject, form.model_choice("tune", subject)))
            stored = subject.definition([baseline], 1, form.judge_form(subject))
    assert stored is not None
    request = TuneRequest(stored, TuneOptions(budget, seed, lock), writer)
    if form.is_confirmed(database, request):
        tuning = create_tuning(database, request)
        start(database, tunings_in(database), tuning.id, request)
        view.go(html.href("tune", tuning=tuning.id))


def _from_experiment(database: Database) -> Definition | None:
    if not (experiment_id := st.query_params.get("experiment")):
        return None
    experiment = summary_of(database, experiment_id).experiment
    baseline = replace(experiment, variants=experiment.variants[:1])
    source = html.link(experiment.name, "experiments", experiment=experiment.id)
    view.show(html.div(f"Starts from “{baseline.variants[0].name}” and the cases of ", source, "."), key="source")
    return replace(baseline.definition(database, launch.setup), typed_keys=form.typed_keys())


def _load(database: Database, tuning_id: str) -> Tuning:
    if (tuning := tunings_in(database).get(tuning_id)) is None:
        raise SteplensError("There is no such tuning. It may have been deleted.")
    return tuning


def _tuning(database: Database, tuning_id: str) -> None:
    is_running = is_busy(database, _load(database, tuning_id))
    tuning = _load(database, tuning_id)
    status.heading(tuning, "tune", "All tunings")
    if is_running:
        return _follow(database, tuning_id)
    if tuning.stage == "done":
        show_result(database, TuneResult.of(tuning))
    else:
        status.show_failure(database, tuning)
        view.show(
            html.notice(f"Stopped after {tuning.calls:,} calls. Nothing that was finished is lost.", tone="warning"),
            key="stopped",
        )
        if st.button("Resume", type="primary"):
            request = tuning.request(database, launch.setup)
            request.definition.typed_keys = form.typed_keys()
            start(database, tunings_in(database), tuning_id, request)
            st.rerun()
    show_attempts(tuning)
    status.delete_button(database, tunings_in(database), tuning, "tune")


@st.fragment(run_every=1.5)
def _follow(database: Database, tuning_id: str) -> None:
    tuning = tunings_in(database).get(tuning_id)
    if tuning is None or not is_busy(database, tuning):
        st.rerun()
    status.show_progress(database, tuning, tuning.calls / tuning.options.budget, tuning.progress())
    show_attempts(tuning)
