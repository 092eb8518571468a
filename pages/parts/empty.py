"""What a page shows before there are any runs."""

from importlib.resources import as_file, files

import streamlit as st

from ...tracing.store.database import Database
from ...tracing.store.queries import has_runs
from .view import go

SAMPLES_PROJECT = "samples"
TRACING_LINE = 'agent.invoke(question, {"callbacks": [steplens.TraceHandler()]})'


def stop_if_no_runs(database: Database) -> None:
    if has_runs(database):
        return
    st.subheader("No runs yet")
    own, other = st.columns(2)
    with own.container(border=True, height="stretch"):
        st.markdown("**Trace your own agent** with one line:")
        st.code(f"import steplens\n\n{TRACING_LINE}", wrap_lines=True)
        st.markdown("Or leave it unchanged, and run `steplens exec your_script.py`.")
    with other.container(border=True, height="stretch"):
        st.markdown(
            "**Or look around first.** The sample runs were recorded from small real models, and stay in a project of their own."
        )
        with st.container(horizontal=True):
            if st.button("Load sample runs", type="primary"):
                _load_samples(database)
                st.rerun()
            if st.button("Open the Playground"):
                go("playground")
    _rerun_on_first_run(database)
    st.stop()


def _load_samples(database: Database) -> None:
    from ...tracing.formats.importing import import_file

    with as_file(files("steplens.data") / "samples.jsonl") as path:
        import_file(database, path, SAMPLES_PROJECT)


@st.fragment(run_every=2)
def _rerun_on_first_run(database: Database) -> None:
    if has_runs(database):
        st.rerun()
