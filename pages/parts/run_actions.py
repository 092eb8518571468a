"""What can be done with a run on the Trace page, and the runs that it is tied to."""

import streamlit as st

from ...tracing.diagnosis.evidence import counted
from ...tracing.errors import SteplensError
from ...tracing.records import Run
from ...tracing.store import editing
from ...tracing.store.database import Database
from ...tracing.store.queries import relatives_of
from . import html, view

_MARKS = {"right": ":material/thumb_up: Right", "wrong": ":material/thumb_down: Wrong"}


def related_runs(database: Database, run: Run) -> object:
    relatives, links = relatives_of(database, run), []
    if run.origin:
        links += [
            html.link("Forked from this run", "trace", run=run.origin),
            html.link("Compare with it", "compare", a=run.origin, b=run.id),
        ]
    if run.resumes:
        links.append(html.link("Resumes a paused run", "trace", run=run.resumes))
    if relatives.forks:
        links.append(html.link(counted(relatives.forks, "fork"), "runs", origin=run.id))
    if relatives.previous:
        links.append(html.link("← Previous turn", "trace", run=relatives.previous))
    if relatives.turns > 1:
        links.append(
            html.link(f"Conversation of {counted(relatives.turns, 'turn')}", "runs", conversation=run.conversation)
        )
    if relatives.following:
        links.append(html.link("Next turn →", "trace", run=relatives.following))
    return html.div(links, css="row small") if links else None


def run_actions(database: Database, run: Run) -> None:
    key = f"mark-{run.id}"
    st.session_state[key] = run.mark
    st.segmented_control(
        "Was it right?",
        list(_MARKS),
        format_func=_MARKS.__getitem__,
        key=key,
        label_visibility="collapsed",
        on_change=lambda: editing.review(database, run.id, mark=st.session_state[key]),
    )
    if st.button("Note", icon=":material/edit:", help="Write a note, name the run, or tag it."):
        _edit_dialog(database, run)
    more = st.popover("More", on_change="rerun", key=f"more-{run.id}")
    if more.open:
        with more:
            _more(database, run)


def _more(database: Database, run: Run) -> None:
    from .exporting import export_run

    if st.button("Compare with another run", icon=":material/compare_arrows:", type="tertiary"):
        view.go(html.href("compare", a=run.id))
    if st.button("Add to a dataset", icon=":material/science:", type="tertiary"):
        view.go(html.href("experiments", add_run=run.id))
    export_run(run)
    if st.button("Delete this run", icon=":material/delete:", type="tertiary", disabled=run.status == "running"):
        _delete_dialog(database, run)


@st.dialog("Note, name and tags")
def _edit_dialog(database: Database, run: Run) -> None:
    with st.form("edit", border=False):
        note = st.text_area("Note", run.note or "")
        name = st.text_input("Name", run.name)
        tags = st.multiselect("Tags", run.tags, run.tags, accept_new_options=True, placeholder="Type a tag")
        if not st.form_submit_button("Save", type="primary"):
            return
    try:
        editing.review(database, run.id, note=note.strip())
        if (name, tags) != (run.name, run.tags):
            editing.rename(database, run.id, name.strip(), tags)
    except SteplensError as error:
        return view.show_error(error, key="edit-error")
    st.rerun()


@st.dialog("Delete this run?")
def _delete_dialog(database: Database, run: Run) -> None:
    if st.button("Delete for good", type="primary"):
        editing.delete_runs(database, [run.id])
        view.go("runs")
