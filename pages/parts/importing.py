"""The box that takes pasted text or files, and opens what they hold."""

import io
from typing import IO

import streamlit as st

from ...tracing.diagnosis.evidence import counted
from ...tracing.errors import SteplensError
from ...tracing.formats.importing import KNOWN_FORMATS, import_stream
from ...tracing.store.database import Database
from . import html, view


def import_box(database: Database) -> None:
    with st.form("import", border=False):
        pasted = st.text_area("Paste a log or a trace", height=220, placeholder="> Entering new AgentExecutor chain...")
        files = st.file_uploader("Or choose files", accept_multiple_files=True)
        st.caption(f"Steplens reads {KNOWN_FORMATS}. Importing twice adds nothing.")
        is_sent = st.form_submit_button("Import", type="primary")
    if is_sent:
        sources: list[tuple[str, IO[bytes]]] = [(file.name, file) for file in files]
        if pasted.strip():
            sources.append(("the pasted text", io.BytesIO(pasted.encode(errors="replace"))))
        with st.spinner("Importing"):
            ids, problems = _import_all(database, sources)
        if ids and not problems:
            view.go(html.href("trace", run=ids[0]) if len(ids) == 1 else html.href("runs"))
        done = [html.notice(f"Imported {counted(len(ids), 'run')}.", tone="clean")] if ids else []
        view.show(*done, *(html.notice(problem, tone="failed") for problem in problems), key="imported")


def _import_all(database: Database, sources: list[tuple[str, IO[bytes]]]) -> tuple[list[str], list[str]]:
    ids, problems = [], [] if sources else ["Paste some text or choose a file first."]
    for name, stream in sources:
        try:
            imported = import_stream(database, stream, name)
        except SteplensError as error:
            problems.append(str(error))
        else:
            ids += imported.ids
            problems += imported.problems
    return list(dict.fromkeys(ids)), problems
