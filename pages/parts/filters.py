"""Filters that live in the URL, under the names of `RunFilter`'s fields, so that any page can link to any other."""

from collections.abc import Callable, Iterable
from typing import Any

import streamlit as st

from ...tracing import units
from ...tracing.analysis.versions import VERSION_NAMES
from ...tracing.errors import SteplensError
from ...tracing.records import Json, now_us
from ...tracing.store.database import Database
from ...tracing.store.documents import Collection
from ...tracing.store.filters import RunFilter
from ...tracing.store.queries import distinct_values
from ...tracing.store.summaries import get_versions
from . import html
from .times import when

_PERIODS = {"1": "Last hour", "24": "Last 24 hours", "168": "Last 7 days", "720": "Last 30 days"}
_KEYS = (*RunFilter.__struct_fields__, "hours")


def in_url() -> Json:
    return {key: st.query_params[key] for key in _KEYS if st.query_params.get(key)}


def number_in_url(key: str) -> int | None:
    text = st.query_params.get(key, "")
    if text and not (text.isascii() and text.isdigit() and len(text) < 19):
        raise SteplensError(f"The address has a bad value for {key}: it must be a whole number.")
    return int(text) if text else None


def current_filter() -> RunFilter:
    given: Json = (
        in_url() | {key: number_in_url(key) for key in ("since_us", "until_us")} | {"noted": "noted" in in_url()}
    )
    if given.pop("hours", None):
        given["since_us"] = max(now_us() - (number_in_url("hours") or 0) * 3_600_000_000, given["since_us"] or 1)
    return RunFilter(**given)


def bound(key: str, empty: Any = None) -> Json:
    """Arguments that tie a widget to the URL. Streamlit's own binding would put a choice's label there, not its value."""

    def store() -> None:
        kept = {name: value for name, value in st.query_params.items() if name not in (key, "page")}
        value = st.session_state[f"url-{key}"]
        st.query_params.from_dict(kept | ({key: value} if value else {}))

    st.session_state[f"url-{key}"] = st.query_params.get(key) or empty
    return {"key": f"url-{key}", "on_change": store}


def choose(
    label: str, key: str, options: Iterable[str], show: Callable[[str], str] = str, width: Any = 150
) -> str | None:
    listed = list(dict.fromkeys([*options, *filter(None, [st.query_params.get(key)])]))
    chosen: str | None = st.selectbox(
        label, listed, None, show, placeholder=label, label_visibility="collapsed", width=width, **bound(key)
    )
    return chosen


def common_filters(database: Database) -> None:
    choose("Project", "project", distinct_values(database, "project"), width=130)
    choose("Any time", "hours", _PERIODS, lambda hours: _PERIODS.get(hours, f"Last {hours} hours"), width=140)
    choose("Model", "model", distinct_values(database, "model"), html.model_name, width=170)


def prompt_labels(database: Database, ids: list[str] | None = None) -> Callable[[str], str]:
    versions, names = get_versions(database, ids), Collection(database, VERSION_NAMES, str).all()
    return lambda id_: (
        names.get(id_) or (f"{id_[:6]} {units.shorten(versions[id_].text, 60)}" if id_ in versions else id_)
    )


def prompt_filter(database: Database) -> None:
    choose("Prompt", "prompt", get_versions(database), prompt_labels(database), width=260)


def other_filters(page: str, with_widgets: Iterable[str]) -> list[Any]:
    """The filters that a link brought and no widget shows, each as a link that removes it."""
    given, chips = in_url(), []
    for key in (key for key in given if key not in with_widgets):
        value = when(number_in_url(key)) if key.endswith("_us") else units.shorten(given[key], 40)
        chips.append(
            html.link(html.badge(f"{key.removesuffix('_us')}: {value} ✕", "model"), page, **given | {key: None})
        )
    return [html.div(chips, css="row")] if chips else []
