"""Following work in progress."""

from collections.abc import Callable
from typing import Any

import streamlit as st

from ...agent_core.jobs import stop_job
from ...tracing.store.database import Database

POLL_SECONDS = 0.4


def rerun_on_change(state: Callable[[], Any], seen: Any, seconds: float = POLL_SECONDS) -> None:
    """Draws the page again when `state()` no longer gives `seen`, which must be read before what the page shows."""

    @st.fragment(run_every=seconds)
    def watch() -> None:
        if state() != seen:
            st.rerun()

    watch()


def stop_button(database: Database, job_ids: list[str]) -> None:
    if st.button("Stop", icon=":material/stop:", key="stop"):
        for job_id in job_ids:
            stop_job(database, job_id)
