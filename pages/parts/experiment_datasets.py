"""Making and editing datasets: from a file, by typing, or from recorded runs."""

import streamlit as st

from ...experiments import datasets
from ...experiments.case_files import FILE_TYPES, MOST_BYTES, read_cases
from ...experiments.cases import READERS, Case, cells_of
from ...experiments.definition import digest
from ...tracing.diagnosis.evidence import counted
from ...tracing.errors import SteplensError
from ...tracing.formats.spreadsheet import csv_text
from ...tracing.store.database import Database
from ...tracing.store.queries import get_run, run_ids
from . import filters, html, view
from .experiment_form import dataset_label

_USUAL_COLUMNS = ("input", "expected", "expected_tools")
_SOURCES = {"edit": "Edit", "file": "From a file", "type": "Type cases", "runs": "From runs"}


def datasets_view(database: Database) -> None:
    source = st.segmented_control(
        "Source",
        list(_SOURCES),
        required=True,
        format_func=_SOURCES.__getitem__,
        label_visibility="collapsed",
        **filters.bound("source", "edit"),
    )
    {"file": _from_file, "type": _typed, "runs": _from_runs}.get(source or "", _edit)(database)


def _open(reference: str) -> None:
    view.go(html.href("experiments", view="datasets", dataset=reference))


def _from_file(database: Database) -> None:
    text = "It needs a column called input, and may have expected, expected_tools and the other checks."
    if file := st.file_uploader("CSV, Excel or JSONL", FILE_TYPES, help=text, max_upload_size=MOST_BYTES // 10**6):
        cases = read_cases(file.name, file.getvalue())
        name = st.text_input("Name", file.name.rpartition(".")[0], width=320)
        if st.button(f"Save {counted(len(cases), 'case')}", type="primary"):
            _open(datasets.save_dataset(database, name, cases))


def _typed(database: Database) -> None:
    name = st.text_input("Name", width=320)
    rows = _editor([], "new")
    if st.button("Save", type="primary"):
        _open(datasets.save_dataset(database, name, datasets.edited_cases(rows, [])))


def _edit(database: Database) -> None:
    references, asked = datasets.dataset_references(database), st.query_params.get("dataset")
    with st.container(horizontal=True):
        reference = st.selectbox(
            "Dataset", references, references.index(asked) if asked in references else 0, dataset_label, width=320
        )
        is_saved, old_name = reference.startswith(datasets.SAVED), datasets.name_of(reference)
        name = st.text_input("Save as", old_name if is_saved else f"my {old_name}", width=320, key=f"name-{reference}")
    cases = datasets.load_dataset(database, reference)
    rows = _editor(cases, reference)
    with st.container(horizontal=True):
        if st.button("Save", type="primary"):
            _open(
                datasets.save_dataset(database, name, datasets.edited_cases(rows, cases), is_saved and name == old_name)
            )
        if st.button("Use in an experiment"):
            view.go(html.href("experiments", dataset=reference))
        if rows:
            table = csv_text(list(rows[0]), [list(row.values()) for row in rows])
            st.download_button("CSV", table.encode("utf-8-sig"), "cases.csv", icon=":material/download:")
        if is_saved:
            with st.popover("Delete"):
                if st.button("Delete this dataset"):
                    datasets.saved_datasets(database).delete(old_name)
                    view.go(html.href("experiments", view="datasets"))


def _editor(cases: list[Case], key: str) -> list[dict[str, str | None]]:
    from pandas import DataFrame

    rows = [cells_of(case) | {"run": case.run or ""} for case in cases]
    used = dict.fromkeys(name for row in rows for name, cell in row.items() if cell)
    usual = list(dict.fromkeys([*_USUAL_COLUMNS, *used]))
    shows_all = st.toggle("Show every kind of check", key=f"all-{key}")
    table = DataFrame(rows or [{}], columns=list(dict.fromkeys([*usual, *READERS])), dtype="string").fillna("")
    edited = st.data_editor(
        table,
        num_rows="dynamic",
        hide_index=True,
        disabled=["run"],
        column_order=None if shows_all else usual,
        key=f"cases-{key}-{digest(cases)}",
    )
    st.caption(f"{counted(len(cases), 'case')} saved. Part tools with `;`, and write `none` if no tool may be called.")
    return [{str(name): cell for name, cell in row.items()} for row in edited.fillna("").to_dict("records")]


def _from_runs(database: Database) -> None:
    with st.container(horizontal=True, gap="xsmall"):
        st.text_input(
            "Search", placeholder="Search", label_visibility="collapsed", width=220, **filters.bound("search", "")
        )
        filters.common_filters(database)
        filters.choose("Verdict", "verdict", ("clean", "recovered", "failed"))
        filters.choose("Marked", "mark", ("right", "wrong"))
    ids = run_ids(database, filters.current_filter())
    view.show(html.link(f"{counted(len(ids), 'run')} to add", "runs", **filters.in_url()), key="matching")
    _add(database, ids)


def add_run_view(database: Database, run_id: str) -> None:
    run = get_run(database, run_id)
    st.subheader("Add this run to a dataset")
    view.show(html.text_block(run.input, "question"), html.link("Open its trace", "trace", run=run.id), key="adding")
    _add(database, [run.id])


def _add(database: Database, ids: list[str]) -> None:
    st.caption(
        "A case keeps its run's Observations, so the agent can be tested with no code. If the run went well, its tools become the expected ones."
    )
    names = list(reversed(datasets.saved_datasets(database).all())) or ["From runs"]
    name = st.selectbox("Dataset", names, accept_new_options=True, width=320, help="Type a name to make a new one.")
    if st.button("Add to the dataset", type="primary", disabled=not ids):
        if not datasets.add_runs(database, name, ids):
            raise SteplensError("Nothing was added: these runs are in the dataset already, or have no question.")
        _open(datasets.SAVED + name.strip())
