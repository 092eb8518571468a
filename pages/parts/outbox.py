"""The emails, memos, refunds and tickets that runs have left."""

import streamlit as st
from markupsafe import Markup

from ...agent_core.outbox import OutboxItem, outbox_in
from ...tracing.store.database import Database
from . import html, view
from .times import when

_ITEMS_A_PAGE = 10
_TONES = {"sent": "clean", "refunded": "clean", "failed": "failed"}


def outbox(database: Database, latest_runs: list[str]) -> None:
    """It is open if one of those runs left something in it."""
    items = list(reversed(outbox_in(database).all().values()))
    if not items:
        return
    with st.expander(f"Outbox ({len(items):,})", expanded=any(item.run in latest_runs for item in items)):
        pages = -(-len(items) // _ITEMS_A_PAGE)
        page = st.pagination(pages, key="outbox-page") if pages > 1 else 1
        view.show(
            [outbox_card(item) for item in items[(page - 1) * _ITEMS_A_PAGE : page * _ITEMS_A_PAGE]], key="outbox"
        )
        with st.popover("Empty the outbox"):
            st.caption("This also undoes the sample shop's refunds. The traces stay.")
            st.button("Yes, empty it", on_click=outbox_in(database).clear)


def outbox_card(item: OutboxItem) -> Markup:
    head = [
        html.badge(f"{item.kind} · {item.state}", _TONES.get(item.state, "quiet")),
        html.tag("b", item.title),
        html.faint(when(item.at_us), " · ", html.link("its run", "trace", run=item.run)),
    ]
    return html.div(html.div(head, css="row"), html.text_block(item.body), css="card stack")
