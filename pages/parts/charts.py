"""Plotly charts in the pages' look. A click on a point opens the address in its `customdata`."""

from html import escape
from typing import Any

import streamlit as st

from ...tracing import units
from ...tracing.records import Json
from .view import go


def label(text: str) -> str:
    """Plotly reads tags in its labels."""
    return escape(units.shorten(text, 40), quote=False)


def chart(traces: list[Json], key: str, height: int = 260, **layout: Any) -> None:
    from plotly.graph_objects import Figure

    look = {
        "height": height,
        "margin": {"l": 0, "r": 8, "t": 8, "b": 0},
        "legend": {"orientation": "h", "y": 1, "yanchor": "bottom", "x": 0, "traceorder": "normal"},
        "dragmode": False,
    }
    figure = Figure(
        {"data": traces, "layout": look | layout}, _validate=False
    )  # Validation takes most of a chart's time.
    event = st.plotly_chart(
        figure, key=key, on_select="rerun", selection_mode="points", config={"displayModeBar": False}
    )
    for point in event["selection"]["points"]:
        if address := point.get("customdata"):
            go(address if isinstance(address, str) else address[0])
