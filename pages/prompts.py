"""Every prompt and tool description seen in any run, with how each version did."""

import streamlit as st
from msgspec.structs import replace

from ..agent_core.saved import as_python
from ..tracing import units
from ..tracing.analysis.diff import diff_text
from ..tracing.analysis.versions import VERSION_NAMES, Version
from ..tracing.records import Json
from ..tracing.store.database import Database, open_database
from ..tracing.store.documents import Collection
from ..tracing.store.summaries import problem_groups, version_rows
from .parts import filters, html, view
from .parts.empty import stop_if_no_runs
from .parts.times import when

_MOST_VERSIONS = 100


def show() -> None:
    database = open_database()
    st.title("Prompts")
    stop_if_no_runs(database)
    with st.container(horizontal=True, gap="xsmall"):
        filters.common_filters(database)
    histories: dict[tuple[str, str], list[Json]] = {}
    for row in version_rows(database, replace(filters.current_filter(), version=None)):
        history = histories.setdefault((row["kind"], row["name"]), [])
        history.append(row | {"number": len(history) + 1})
    if not histories:
        st.caption(
            "These runs have no system prompt and no tool descriptions. Any that a run uses appear here by themselves."
        )
        return
    rows = [row for history in histories.values() for row in history]
    latest = max(rows, key=lambda row: (row["number"] > 1, row["first_us"]))
    chosen = next((row for row in rows if row["id"] == st.query_params.get("version")), latest)
    history = histories[chosen["kind"], chosen["name"]]
    left, right = st.columns([1, 3], gap="medium")
    with left:
        subjects = [
            (_address(each[-1]), [[html.badge(kind, "model" if kind == "prompt" else "tool"), " ", name], len(each)])
            for (kind, name), each in sorted(histories.items())
        ]
        view.show(
            html.table(["Text", "Versions"], subjects, ["Versions"], "Text", _address(history[-1])), key="subjects"
        )
    with right:
        names = Collection(database, VERSION_NAMES, str).all()
        view.show(_history_table(history[-_MOST_VERSIONS:], chosen, names), key="history")
        _version(database, history, chosen, names)


def _address(row: Json, page: str = "prompts", **more: str) -> str:
    return html.href(page, **filters.in_url() | {"version": row["id"]} | more)


def _label(row: Json, names: dict[str, str]) -> str:
    return f"v{row['number']} {names.get(row['id'], '')}".strip()


def _history_table(history: list[Json], chosen: Json, names: dict[str, str]) -> object:
    heads = ["Version", "Text", "Runs", "Failed", "Mean time", "Mean tokens", "First used"]
    rows = [
        (
            _address(row),
            [
                html.tag("b", _label(row, names)),
                units.shorten(row["text"], 140) or "(empty)",
                html.tag("a", units.number(row["runs"]), href=_address(row, "runs")),
                html.tag("a", f"{row['failed'] / row['ended']:.0%}", href=_address(row, "runs", verdict="failed"))
                if row["ended"]
                else units.UNKNOWN,
                *(units.duration(row["mean_ms"]), units.number(row["mean_tokens"]), html.faint(when(row["first_us"]))),
            ],
        )
        for row in reversed(history)
    ]
    return html.table(heads, rows, heads[2:6], "Text", _address(chosen))


def _version(database: Database, history: list[Json], chosen: Json, names: dict[str, str]) -> None:
    version = Version(chosen["id"], chosen["kind"], chosen["name"], chosen["text"])
    groups = problem_groups(database, replace(filters.current_filter(), version=version.id))
    found = [
        html.tag(
            "a",
            html.state_badge(g["severity"], f"{g['kind']} × {g['runs']:,}"),
            href=_address(chosen, "runs", finding=g["kind"], cause=g["cause"]),
        )
        for g in groups
    ]
    view.show(
        html.div(html.tag("b", _label(chosen, names)), found or html.faint("No findings in its runs."), css="row"),
        html.text_block(version.text, "boxed"),
        key="version",
    )
    with st.container(horizontal=True, vertical_alignment="bottom"):
        key = f"name-{version.id}"
        st.text_input(
            "Name this version",
            names.get(version.id, ""),
            key=key,
            width=260,
            on_change=lambda: Collection(database, VERSION_NAMES, str).put(version.id, st.session_state[key].strip()),
        )
        if st.button("Open in the Playground", icon=":material/play_arrow:"):
            from .parts.setup_form import open_version

            open_version(version)
        with st.popover("Copy as Python", icon=":material/content_copy:"):
            st.code(as_python(version), wrap_lines=True)
    if others := {row["id"]: row for row in reversed(history) if row is not chosen}:
        earlier = next((n for n, row in enumerate(others.values()) if row["number"] < chosen["number"]), 0)
        other = others[
            st.selectbox(
                "Changes since",
                list(others),
                earlier,
                lambda id_: _label(others[id_], names),
                width=260,
                key=f"since-{version.id}",
            )
        ]
        view.show(html.div(html.diff_block(diff_text(other["text"], version.text)), css="card"), key="changes")
