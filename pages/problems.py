"""Findings across runs, grouped by cause."""

import streamlit as st
from msgspec.structs import replace

from ..tracing import units
from ..tracing.records import Finding, Json, Run
from ..tracing.store.database import Database, open_database
from ..tracing.store.filters import RunFilter
from ..tracing.store.queries import get_run, list_runs
from ..tracing.store.summaries import problem_groups, problem_split
from .parts import filters, html, run_views, view
from .parts.charts import chart
from .parts.empty import stop_if_no_runs
from .parts.times import local, when

_EXAMPLES = 5
_GROUP_KEYS = ("finding", "cause", "tool")


def show() -> None:
    database = open_database()
    st.title("Problems")
    stop_if_no_runs(database)
    with st.container(horizontal=True, gap="xsmall"):
        filters.common_filters(database)
        filters.prompt_filter(database)
        filters.choose("Mark", "mark", ("right", "wrong"), width=100)
        filters.choose("Note", "noted", ["yes"], lambda _: "Has a note", width=110)
    where = filters.current_filter()
    groups = problem_groups(database, replace(where, finding=None, cause=None, tool=None))
    chips = filters.other_filters(
        "problems", ("project", "hours", "model", "prompt", "mark", "noted", "finding", "cause")
    )
    if not groups:
        return view.show(
            chips,
            html.notice(
                "No findings in these runs. ", html.link("See the runs", "runs", **filters.in_url()), tone="clean"
            ),
            key="groups",
        )
    chosen = next(
        (g for g in groups if g["kind"] == where.finding and g["cause"] == (where.cause or g["cause"])), groups[0]
    )
    left, right = st.columns([2, 3], gap="medium")
    with left:
        view.show(chips, _group_table(groups, chosen), key="groups")
    with right:
        _group(database, replace(where, finding=chosen["kind"], cause=chosen["cause"]), chosen)


def _address(group: Json, page: str, **more: object) -> str:
    given = {key: value for key, value in filters.in_url().items() if key not in _GROUP_KEYS}
    return html.href(page, **given | {"finding": group["kind"], "cause": group["cause"]} | more)


def _title(group: Json) -> list[object]:
    return [html.state_badge(group["severity"], group["kind"]), " ", group["cause"].replace("_", " ")]


def _group_table(groups: list[Json], chosen: Json) -> object:
    rows = [
        (_address(group, "problems"), [_title(group), units.number(group["failed"]), units.number(group["runs"])])
        for group in groups
    ]
    return html.table(["Cause", "Failed", "Runs"], rows, ["Failed", "Runs"], "Cause", _address(chosen, "problems"))


def _group(database: Database, where: RunFilter, group: Json) -> None:
    split, prompt_label = problem_split(database, where), filters.prompt_labels(database)
    everything = html.tag("a", f"All {group['runs']:,} runs", href=_address(group, "runs"))
    tables = [
        html.table(
            [f"By {by}", "Runs"],
            [(_address(group, "runs", **{by: row[by]}), [show(row[by]), row["runs"]]) for row in split[by]],
            ["Runs"],
            f"By {by}",
        )
        for by, show in (("model", html.model_name), ("tool", str), ("prompt", prompt_label))
        if split[by]
    ]
    view.show(
        html.div(_title(group), everything, css="row"),
        html.div(tables, css="tiles", style="align-items:start"),
        key="split",
    )
    if len(trend := split["trend"]) > 1:
        width = split["width_us"]
        bars = {
            "type": "bar",
            "x": [f"{local(slot['since_us']):%Y-%m-%d %H:%M}" for slot in trend],
            "y": [slot["runs"] for slot in trend],
            "width": width / 1e3 * 0.85,
            "customdata": [
                _address(group, "runs", since_us=slot["since_us"], until_us=slot["since_us"] + width) for slot in trend
            ],
            "marker": {"color": html.TONES[html.sign_of(group["severity"])[1]]},
            "hovertemplate": "%{y} runs<extra></extra>",
        }
        chart([bars], "trend", 130, yaxis={"title": {"text": "runs"}})
    examples = [get_run(database, run["id"]) for run in list_runs(database, where, _EXAMPLES)]
    view.show([_example(run, found) for run in examples for found in _matching(run, where)[:1]], key="examples")


def _matching(run: Run, where: RunFilter) -> list[Finding]:
    return [
        f for f in run.findings if f.kind == where.finding and f.cause == where.cause and where.tool in (None, f.tool)
    ]


def _example(run: Run, finding: Finding) -> object:
    title = html.link(units.shorten(run.input or run.name, 90), "trace", run=run.id, step=finding.step)
    return html.div(
        html.div(html.tag("b", title), run_views.run_facts(run), html.faint(when(run.started_us)), css="row"),
        run_views.finding_card(finding, run.id),
        css="card stack",
    )
