"""Where the time, the tokens and the money go."""

import streamlit as st

from ..tracing import units
from ..tracing.analysis.prices import PRICES, Price
from ..tracing.records import Json
from ..tracing.store.database import Database, open_database
from ..tracing.store.documents import Collection
from ..tracing.store.editing import set_price
from ..tracing.store.filters import RunFilter
from ..tracing.store.queries import slowest_steps
from ..tracing.store.summaries import call_stats, context_growth, largest_savings, run_overview
from .parts import filters, html, run_views, view
from .parts.charts import chart, label
from .parts.empty import stop_if_no_runs
from .parts.times import local

_MOST_BARS = 12
_PERCENTILES = {"p50": 1.0, "p95": 0.6, "p99": 0.3}


def show() -> None:
    database = open_database()
    st.title("Performance")
    stop_if_no_runs(database)
    with st.container(horizontal=True, gap="xsmall"):
        filters.common_filters(database)
        filters.prompt_filter(database)
    where = filters.current_filter()
    overview = run_overview(database, where)
    chips = filters.other_filters("performance", ("project", "hours", "model", "prompt"))
    if not overview["runs"]:
        return view.show(
            chips, html.notice("No runs match. ", html.link("Clear the filters", "performance")), key="totals"
        )
    view.show(
        chips,
        _totals(overview),
        run_views.savings_list(largest_savings(database, where), filters.in_url()),
        key="totals",
    )
    stats = call_stats(database, where)
    _charts(database, where, stats, overview)
    st.subheader("Models and tools")
    view.show(_stats_table(stats), key="stats")
    _prices(database, [row["name"] for row in stats if row["kind"] == "model"])
    st.subheader("Slowest steps")
    view.show(_slowest_table(slowest_steps(database, where, 20)), key="slowest")


def _runs(**more: object) -> str:
    return html.href("runs", **filters.in_url() | more)


def _totals(overview: Json) -> object:
    times = [(name, units.duration(overview[f"{name.lower()}_ms"]), _runs()) for name in ("Mean", *_PERCENTILES)]
    cost = "Known cost" if overview["unpriced"] else "Cost"
    return html.tiles([
        ("Runs", units.number(overview["runs"]), _runs()),
        ("Failed", f"{overview['failed'] / overview['runs']:.0%}", _runs(verdict="failed")),
        *times,
        ("Tokens", units.number(overview["tokens"]), _runs()),
        (cost, units.dollars(overview["cost_usd"]), _runs()),
    ])  # fmt: skip


@st.fragment
def _charts(database: Database, where: RunFilter, stats: list[Json], overview: Json) -> None:
    timed = [row for row in stats if row["total_ms"] is not None]
    latency, total, trend, growth = st.tabs(
        ["Time a call", "Time in all", "Trend", "Context growth"], on_change="rerun", key="charts"
    )
    if latency.open:
        for kind, column in zip(("model", "tool"), latency.columns(2, gap="medium"), strict=True):
            with column:
                st.caption(f"By {kind}")
                _percentile_chart(
                    [row for row in timed if (row["kind"] == "model") == (kind == "model")][:_MOST_BARS], kind
                )
    if total.open:
        with total:
            _total_chart(timed[:_MOST_BARS])
    if trend.open:
        with trend:
            _trend_chart(overview)
    if growth.open:
        with growth:
            _growth_chart(context_growth(database, where))


def _bars(rows: list[Json], field: str, unit_ms: float) -> Json:
    return {
        "type": "bar",
        "orientation": "h",
        "y": [
            label(
                html.model_name(row["name"])
                + (f" ({row['provider']})" if sum(r["name"] == row["name"] for r in rows) > 1 else "")
            )
            for row in rows
        ],
        "x": [row[field] / unit_ms for row in rows],
        "hovertext": [units.duration(row[field]) for row in rows],
        "hoverinfo": "text+name",
        "customdata": [_runs(called=row["name"]) for row in rows],
    }


def _bar_chart(traces: list[Json], key: str, count: int, unit_ms: float, row_height: int) -> None:
    axes: Json = {
        "xaxis": {"ticksuffix": " s" if unit_ms > 1 else " ms", "showgrid": True},
        "yaxis": {"autorange": "reversed", "type": "category"},
    }
    chart(traces, key, 70 + row_height * max(count, 2), **axes)


def _unit_ms(rows: list[Json], field: str) -> float:
    return 1e3 if max((row[field] for row in rows), default=0) >= 1e3 else 1


def _percentile_chart(rows: list[Json], kind: str) -> None:
    if not rows:
        st.caption(f"No timed {kind} calls in these runs.")
        return
    unit = _unit_ms(rows, "p99_ms")
    traces = [
        _bars(rows, f"{name}_ms", unit) | {"name": name, "marker": {"color": html.TONES[kind], "opacity": opacity}}
        for name, opacity in _PERCENTILES.items()
    ]
    _bar_chart(traces, f"latency-{kind}", len(rows), unit, 44)


def _total_chart(rows: list[Json]) -> None:
    unit = _unit_ms(rows, "total_ms")
    bars = _bars(rows, "total_ms", unit) | {"name": "", "marker": {"color": [html.TONES[row["kind"]] for row in rows]}}
    _bar_chart([bars], "total", len(rows), unit, 30)


def _trend_chart(overview: Json) -> None:
    slots = overview["trend"]
    shared = {
        "type": "scatter",
        "mode": "lines+markers",
        "x": [f"{local(slot['since_us']):%Y-%m-%d %H:%M}" for slot in slots],
        "customdata": [_runs(since_us=slot["since_us"], until_us=slot["until_us"]) for slot in slots],
        "hovertext": [f"{slot['runs']:,} runs" for slot in slots],
    }
    lines = [
        shared
        | {
            "name": name,
            "y": [slot[f"{name}_ms"] / 1e3 for slot in slots],
            "line": {"color": html.TONES["quiet"], "dash": dash},
        }
        for name, dash in (("p50", "solid"), ("p95", "dot"))
    ]
    chart(lines, "trend", yaxis={"ticksuffix": " s", "rangemode": "tozero", "title": {"text": "time a run"}})


def _growth_chart(points: list[Json]) -> None:
    dashes, lines = ("solid", "dash", "dot", "dashdot", "longdash"), []
    for name, dash in zip(dict.fromkeys(point["name"] for point in points), dashes, strict=False):
        own = [point for point in points if point["name"] == name]
        line = {
            "type": "scatter",
            "mode": "lines+markers",
            "name": label(name),
            "line": {"color": html.TONES["model"], "dash": dash},
        }
        lines.append(
            line
            | {
                "x": [p["call"] for p in own],
                "y": [round(p["input_tokens"]) for p in own],
                "customdata": [_runs(called=name)] * len(own),
            }
        )
    axes: Json = {
        "xaxis": {"title": {"text": "model call within a run (the newest 500 runs)"}},
        "yaxis": {"title": {"text": "mean prompt tokens"}, "rangemode": "tozero"},
    }
    chart(lines, "growth", showlegend=True, **axes)


def _stats_table(stats: list[Json]) -> object:
    heads = [
        "Name",
        "Calls",
        "Errors",
        "p50",
        "p95",
        "p99",
        "In all",
        "First token",
        "Load",
        "Prefill",
        "Decode",
        "Tokens/s",
        "Cost",
    ]
    times = ("p50", "p95", "p99", "total", "first_token", "load", "prefill", "decode")
    rows = [
        (
            _runs(called=row["name"]),
            [
                [
                    html.badge(row["kind"], row["kind"]),
                    " ",
                    html.model_name(row["name"]),
                    " ",
                    html.faint(row["provider"]),
                ],
                *(units.number(row["calls"]), units.number(row["errors"])),
                *(units.duration(row[f"{name}_ms"]) for name in times),
                *(units.number(row["tokens_per_s"]), units.dollars(row["cost_usd"])),
            ],
        )
        for row in sorted(stats, key=lambda row: row["kind"] != "model")[:100]
    ]
    return html.table(heads, rows, heads[1:], "Name")


def _slowest_table(steps: list[Json]) -> object:
    rows = [
        (
            html.href("trace", run=step["run_id"], step=step["index"]),
            [
                units.duration(step["duration_ms"]),
                [
                    html.badge(f"{step['index']} {step['kind']}", step["kind"]),
                    " ",
                    units.shorten(html.model_name(step["name"]), 40),
                ],
                units.shorten(step["run_input"], 120),
                *(units.duration(step[f"{part}_ms"]) for part in ("load", "prefill", "decode")),
            ],
        )
        for step in steps
    ]
    return html.table(
        ["Time", "Step", "Run", "Load", "Prefill", "Decode"], rows, ["Time", "Load", "Prefill", "Decode"], "Run"
    )


def _prices(database: Database, models: list[str]) -> None:
    box = st.expander("Set a model's price", on_change="rerun", key="prices")
    if not (box.open and models):
        return
    with box.container(horizontal=True, vertical_alignment="bottom"):
        model = st.selectbox("Model", list(dict.fromkeys(models)))
        known = Collection(database, PRICES, Price).get(model)
        read, written, cached = (
            st.number_input(
                f"{name.capitalize()}, $ a million",
                0.0,
                None,
                getattr(known, name, None),
                key=f"price-{model}-{name}",
                format="%.4f",
            )
            for name in ("input", "output", "cached")
        )
        if st.button("Save price", help="Leave the prices empty to use the listed one again."):
            set_price(
                database, model, None if read is None and written is None else Price(read or 0, written or 0, cached)
            )
            st.rerun()
