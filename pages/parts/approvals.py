"""Approving or rejecting an email or a refund that a run waits on."""

import streamlit as st

from ...agent_core.approvals import decide, waiting_approval
from ...tracing.store.database import Database
from . import html, live, view


def approval_form(database: Database, job_id: str) -> None:
    """Looks for the job's question by itself, since that may come after the page was drawn."""
    st.fragment(show_approval, run_every=live.POLL_SECONDS)(database, job_id)


def show_approval(database: Database, job_id: str) -> None:
    """For a part of a page that is already drawn again and again."""
    if (approval := waiting_approval(database, job_id)) is None:
        return
    ask, _, details = approval.question.partition("\n")
    whole = html.text_block(details, "boxed", len(details))  # Nothing is approved unseen.
    view.show(html.notice(html.div(html.tag("b", ask), whole, css="stack"), tone="running"), key=f"approval-{job_id}")
    with st.container(horizontal=True):
        for label, granted in (("Approve", True), ("Reject", False)):
            st.button(
                label,
                type="primary" if granted else "secondary",
                key=f"{label}-{approval.id}",
                on_click=decide,
                args=(database, job_id, approval.id, granted),
            )
