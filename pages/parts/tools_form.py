"""Editing which tools the model sees, and what it reads about them."""

import streamlit as st

from ...tracing.analysis.versions import function_of
from ...tracing.records import Json
from . import view


def tools_form(key: str, tools: dict[str, Json], start: Json) -> Json:
    """Takes schemas by the tools' own names. Returns only what differs from them, as setup keys."""
    changes: Json = {"describe": {}, "rename": {}, "describe_argument": {}}
    first = [name for name in start.get("offer", tools) if name in tools]
    offered = st.multiselect("Tools offered", list(tools), first, key=f"{key}-offer")
    if offered != list(tools):
        changes["offer"] = offered
    shows_more = st.toggle(
        "Edit names and arguments too", bool(start.get("rename") or start.get("describe_argument")), key=f"{key}-more"
    )
    for name in offered:
        function = function_of(tools[name])
        _edit(changes, start, "describe", name, function.get("description") or "", f"Description of {name}", key)
        if shows_more:
            _edit(changes, start, "rename", name, function["name"], f"Name that the model sees for {name}", key)
            for argument, field in ((function.get("parameters") or {}).get("properties") or {}).items():
                _edit(
                    changes,
                    start,
                    "describe_argument",
                    f"{name}.{argument}",
                    field.get("description") or "",
                    f"Description of {name}.{argument}",
                    key,
                )
    return {field: value for field, value in changes.items() if value != {}}


def _edit(changes: Json, start: Json, field: str, name: str, original: str, label: str, key: str) -> None:
    value, key = start.get(field, {}).get(name, original), f"{key}-{field}-{name}"
    if field == "describe":
        text = st.text_area(view.plain(label), value, height="content", key=key)
    else:
        text = st.text_input(view.plain(label), value, key=key)
    if text != original:
        changes[field][name] = text
