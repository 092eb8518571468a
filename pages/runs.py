"""Every run, newest first."""

from typing import get_args

import streamlit as st

from ..tracing.diagnosis.evidence import counted
from ..tracing.diagnosis.rules import KINDS
from ..tracing.records import Status, Verdict
from ..tracing.store.database import Database, open_database
from ..tracing.store.editing import delete_runs
from ..tracing.store.filters import LONGEST_SEARCH, RunFilter
from ..tracing.store.queries import list_runs, newest_change, run_ids
from .parts import filters, html, live, run_views, view
from .parts.empty import stop_if_no_runs

_RUNS_A_PAGE = 50
_WITH_WIDGETS = ("search", "project", "hours", "model", "verdict", "status", "finding", "mark", "noted")


def show() -> None:
    database = open_database()
    header = st.container(horizontal=True, vertical_alignment="center")
    header.title("Runs", width="stretch")
    if header.button("Import", icon=":material/upload:", help="Upload a trace file, or paste a console log."):
        _import_dialog(database)
    stop_if_no_runs(database)
    _filter_bar(database)
    where, page = filters.current_filter(), max(min(filters.number_in_url("page") or 1, 10**9), 1)
    with header:
        _actions(database, where)
    seen = newest_change(database)
    runs = list_runs(database, where, _RUNS_A_PAGE + 1, (page - 1) * _RUNS_A_PAGE)
    listing = (
        run_views.runs_table(runs[:_RUNS_A_PAGE])
        if runs
        else html.notice("No runs match. ", html.link("Clear the filters", "runs"))
    )
    view.show(filters.other_filters("runs", _WITH_WIDGETS), listing, _pager(page, len(runs)), key="runs")
    if page == 1 and not where.search:
        live.rerun_on_change(lambda: newest_change(database), seen, seconds=2)


def _filter_bar(database: Database) -> None:
    with st.container(horizontal=True, gap="xsmall"):
        st.text_input(
            "Search",
            placeholder="Search all text",
            icon=":material/search:",
            max_chars=LONGEST_SEARCH,
            label_visibility="collapsed",
            **filters.bound("search", ""),
        )
        filters.common_filters(database)
        filters.choose("Verdict", "verdict", get_args(Verdict), width=120)
        filters.choose("Status", "status", get_args(Status), width=120)
        filters.choose("Finding", "finding", KINDS, width=170)
        filters.choose("Mark", "mark", ("right", "wrong"), width=100)
        filters.choose("Note", "noted", ["yes"], lambda _: "Has a note", width=110)


def _pager(page: int, count: int) -> object:
    first, given = (page - 1) * _RUNS_A_PAGE, filters.in_url()
    return html.div(
        html.faint(f"Runs {first + 1:,} to {first + min(count, _RUNS_A_PAGE):,}") if count else None,
        html.link("← Newer", "runs", **given, page=page - 1) if page > 1 else None,
        html.link("Older →", "runs", **given, page=page + 1) if count > _RUNS_A_PAGE else None,
        css="row",
    )


def _actions(database: Database, where: RunFilter) -> None:
    export = st.popover("Export", icon=":material/download:", on_change="rerun")
    if export.open:
        from .parts.exporting import export_runs

        with export:
            export_runs(database, where)
    if st.button("Delete", icon=":material/delete:", help="Delete all runs that match the filters."):
        _delete_dialog(database, run_ids(database, where), bool(where.given))


@st.dialog("Import runs", width="large", on_dismiss="rerun")
def _import_dialog(database: Database) -> None:
    from .parts.importing import import_box

    import_box(database)


@st.dialog("Delete runs")
def _delete_dialog(database: Database, ids: list[str], is_filtered: bool) -> None:
    which = "that match the filters" if is_filtered else "in this database"
    st.markdown(f"This deletes all runs {which} for good, except any that are still running.")
    if st.button(f"Delete {counted(len(ids), 'run')}", type="primary", disabled=not ids):
        delete_runs(database, ids)
        st.rerun()
