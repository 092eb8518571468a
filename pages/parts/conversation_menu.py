"""Going back to an earlier conversation of the Playground, and clearing one."""

import streamlit as st

from ...agent_core.conversations import clear_conversation, forget_project, recent_conversations
from ...tracing import units
from ...tracing.store.database import Database, default_project
from . import html, view

_MOST_LISTED = 15


def conversation_menu(database: Database, chat: str, lanes: str) -> None:
    """A chat has a conversation for each of its lanes."""
    menu = st.popover("History", icon=":material/history:", on_change="rerun", key=f"history-{chat}")
    if not menu.open:
        return
    with menu:
        suffix = f"-{lanes[0]}"
        links = [
            html.div(html.link(units.shorten(question, 60), "playground", chat=name.removesuffix(suffix)))
            for name, question in recent_conversations(database).items()
            if name.endswith(suffix) and name != chat + suffix
        ]
        view.show(links[:_MOST_LISTED] or html.faint("There is no other conversation yet."), key="history")
        if st.button("Clear this conversation", help="No kind of memory recalls it again. Its traces stay."):
            for lane in lanes:
                clear_conversation(database, f"{chat}-{lane}")
            st.session_state.pop("asked", None)
        if st.button("Empty long-term memory"):
            st.text(f"Turns forgotten: {forget_project(database, default_project()):,}.")
