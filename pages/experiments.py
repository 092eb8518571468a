"""Compare variants of an agent on a dataset, and learn whether the difference is real."""

from functools import partial

import streamlit as st
from msgspec.structs import replace

from ..experiments import exports
from ..experiments.definition import BASELINE_NAME, MOST_REPEATS, Variant
from ..experiments.records import Progress, Study, create, experiments_in, trials_in
from ..experiments.starting import is_busy, job_of, start
from ..experiments.summary import Summary, summary_of
from ..tracing.errors import SteplensError
from ..tracing.records import Json
from ..tracing.store.database import Database, open_database
from .parts import experiment_form as form
from .parts import experiment_status as status
from .parts import filters, html, launch, view
from .parts.experiment_datasets import add_run_view, datasets_view
from .parts.experiment_report import show_report
from .parts.times import when

_VIEWS = {"new": "New experiment", "results": "Results", "datasets": "Datasets"}
_MOST_VARIANTS = 8
_VARIANTS_A_ROW = 4
_MOST_LISTED = 200


def show() -> None:
    database = open_database()
    st.title("Experiments")
    if experiment_id := st.query_params.get("experiment"):
        return _experiment(database, summary_of(database, experiment_id))
    if run_id := st.query_params.get("add_run"):
        return add_run_view(database, run_id)
    chosen = st.segmented_control(
        "View",
        list(_VIEWS),
        required=True,
        format_func=_VIEWS.__getitem__,
        label_visibility="collapsed",
        **filters.bound("view", "new"),
    )
    {"results": _results, "datasets": datasets_view}.get(chosen or "", _new)(database)


def _new(database: Database) -> None:
    if running := [each for each in experiments_in(database).all().values() if is_busy(database, each)]:
        links = [html.div(html.link(f"{each.name} is running", "experiments", experiment=each.id)) for each in running]
        view.show(html.notice(links, tone="running"), key="running")
    subject = form.subject_form(database)
    with st.container(horizontal=True):
        count = st.number_input("Variants", 1, _MOST_VARIANTS, 2, width=152)
        repeats = st.number_input(
            "Repeats", 1, MOST_REPEATS, 3, width=152, help="How often each variant tries each case."
        )
        name = st.text_input("Name of the experiment", subject.name, width=320)
    definition = replace(subject.definition(_variants(subject, count), repeats, form.judge_form(subject)), name=name)
    if form.is_confirmed(database, definition):
        experiment = create(database, experiments_in(database), Study, definition)
        start(database, experiments_in(database), experiment.id, definition)
        view.go(html.href("experiments", experiment=experiment.id))


def _variants(subject: form.Subject, count: int) -> list[Variant]:
    width = min(max(count, 2), _VARIANTS_A_ROW)
    places = [column for _ in range(0, count, width) for column in st.columns(width)]
    variants, problems = [], []
    first_model: Json = {}
    for number, place in enumerate(places[:count]):
        key = f"variant-{number}"
        with place.container(border=True, key=key):
            name = st.text_input("Name", f"variant {number + 1}" if number else BASELINE_NAME, key=f"{key}-name")
            is_same = number > 0 and st.toggle("Same model as the baseline", True, key=f"{key}-same")
            try:
                model = first_model if is_same else form.model_choice(key, subject)
                first_model = first_model or model
                variants.append(Variant(name, form.variant_form(key, subject, model)))
            except SteplensError as error:  # The other variants' widgets must still be drawn, or they are forgotten.
                problems.append(f"{name}: {error}")
    if problems:
        raise SteplensError(problems[0])
    return variants


def _results(database: Database) -> None:
    rows = [
        (
            html.href("experiments", experiment=each.id),
            [
                [html.tag("b", each.name), " ", html.state_badge("running") if is_busy(database, each) else None],
                " · ".join(variant.name for variant in each.variants),
                each.case_count,
                each.repeats,
                html.faint(when(each.created_us)),
            ],
        )
        for each in list(reversed(experiments_in(database).all().values()))[:_MOST_LISTED]
    ]
    if rows:
        view.show(
            html.table(
                ["Experiment", "Variants", "Cases", "Repeats", "Started"], rows, ["Cases", "Repeats"], "Variants"
            ),
            key="list",
        )
    else:
        st.caption("No experiment yet. Start one under New experiment, or with `steplens experiment FILE.toml`.")


def _experiment(database: Database, summary: Summary) -> None:
    experiment = summary.experiment
    status.heading(experiment, "experiments?view=results", "All experiments")
    if is_busy(database, experiment):
        return _follow(database, experiment.id)
    summary = summary_of(database, experiment.id)  # Its last trials may have ended since it was read.
    if summary.left or summary.retriable:
        status.show_failure(database, experiment)
    with st.container(horizontal=True):
        label = "Resume" if summary.left else "Retry what was not scored" if summary.retriable else None
        if label and st.button(label, type="primary"):
            definition = replace(experiment.definition(database, launch.setup), typed_keys=form.typed_keys())
            start(database, experiments_in(database), experiment.id, definition)
            st.rerun()
        for kind in ("html", "csv"):
            content = partial(exports.file_of, summary, kind)
            st.download_button(
                kind.upper(), content, f"experiment.{kind}", on_click="ignore", icon=":material/download:"
            )
        if st.button("Tune the baseline"):
            view.go(html.href("tune", experiment=experiment.id))
        status.delete_button(database, experiments_in(database), experiment, "experiments?view=results")
    show_report(summary)


@st.fragment(run_every=1)
def _follow(database: Database, experiment_id: str) -> None:
    experiment = experiments_in(database).get(experiment_id)
    if experiment is None or not is_busy(database, experiment):
        st.rerun()
    job = job_of(database, experiment)
    if job and not job.has_ended:
        return status.show_progress(
            database, experiment, job.progress.get("share", 0), job.progress.get("text", "Starting…")
        )
    total = experiment.case_count * experiment.repeats * len(experiment.variants)
    progress = Progress(len(trials_in(database, experiment_id).all()), total)
    status.show_progress(database, experiment, progress.done / total, str(progress))
