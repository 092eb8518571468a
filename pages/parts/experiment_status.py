"""The heading and the controls of an experiment or a tuning that has been started."""

import streamlit as st

from ...experiments import records
from ...experiments.starting import job_of
from ...tracing.diagnosis.evidence import counted
from ...tracing.store.database import Database
from ...tracing.store.documents import Collection
from . import html, live, view
from .times import when


def heading(study: records.Study, page: str, back: str) -> None:
    facts = f"{counted(study.case_count, 'case')} · {counted(study.repeats, 'repeat')} · {when(study.created_us)}"
    view.show(
        html.div(html.div(study.name, css="title"), html.faint(facts), html.link(back, page), css="row"), key="heading"
    )


def show_progress(database: Database, study: records.Study, share: float, text: str) -> None:
    st.progress(min(share, 1.0), text)
    job = job_of(database, study)
    if job and not job.has_ended:
        live.stop_button(database, [job.id])
        st.caption("It goes on if you close this tab.")
    else:
        st.caption("It was started from the command line, where Ctrl+C stops it.")


def show_failure(database: Database, study: records.Study) -> None:
    if (job := job_of(database, study)) and job.error:
        view.show_error(job.error, key="job")


def delete_button[S: records.Study](database: Database, studies: Collection[S], study: S, page: str) -> None:
    with st.popover("Delete"):
        if st.button("Delete it, and keep its runs"):
            records.delete(database, studies, study)
            view.go(page)
