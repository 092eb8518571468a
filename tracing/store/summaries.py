"""Figures over a filtered set of runs: speed, problems, savings and prompt versions."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sqlalchemy import BigInteger, Connection, Select, Text, case, cast, func, select

from ..analysis.savings import Saving, largest
from ..analysis.versions import Version
from ..records import Json
from .database import Database
from .derived import refresh
from .filters import Condition, RunFilter
from .rollups import HOUR_US, TOTALS, series_of
from .schema import calls, findings, run_versions, runs, savings, versions

_FAILED = func.sum(case((runs.c.verdict == "failed", 1), else_=0))
_MOST_TREND_POINTS = 60


@contextmanager
def _current(database: Database, where: RunFilter) -> Iterator[tuple[Connection, list[Condition]]]:
    refresh(database)
    with database.read() as connection:
        yield connection, where.conditions(connection)


def _dicts(connection: Connection, query: Select[*tuple[Any, ...]]) -> list[Json]:
    """PostgreSQL returns sums and means as decimals."""
    rows = connection.execute(query).mappings()
    return [{key: float(value) if hasattr(value, "as_tuple") else value for key, value in row.items()} for row in rows]


def call_stats(database: Database, where: RunFilter) -> list[Json]:
    """A row for each model and tool, those that took the most time first."""
    import numpy as np

    from ..analysis.stats import series_row

    with _current(database, where) as (connection, _):
        found = series_of(connection, where)
    rows = []
    for (kind, name, provider), series in found.items():
        totals, durations = dict(zip(TOTALS, series.summed(), strict=True)), b"".join(series.durations)
        rows.append(series_row(kind, name, provider, totals, np.frombuffer(durations, np.float32)))
    return sorted(rows, key=lambda row: -(row["total_ms"] or 0))


def run_overview(database: Database, where: RunFilter) -> Json:
    """Totals, the spread of the runs' times, and its trend."""
    import numpy as np

    from ..analysis.stats import spread, trend_of

    def joined(column: Any) -> Any:
        """One text for a whole column is far quicker to fetch than a row for each run."""
        is_timed = runs.c.duration_ms.is_not(None) & runs.c.started_us.is_not(None) & (runs.c.status != "abandoned")
        return func.aggregate_strings(case((is_timed, cast(cast(column, BigInteger), Text))), ",")

    totals = select(
        func.count().label("runs"),
        func.coalesce(_FAILED, 0).label("failed"),
        func.sum(runs.c.input_tokens + runs.c.output_tokens).label("tokens"),
        func.sum(runs.c.cost_usd).label("cost_usd"),
        func.count(case((runs.c.cost_usd.is_(None) & (runs.c.model_calls > 0), 1))).label("unpriced"),
        joined(runs.c.started_us).label("starts"),
        joined(runs.c.duration_ms * 1000).label("durations"),
    )
    with _current(database, where) as (connection, conditions):
        [overview] = _dicts(connection, totals.where(*conditions))
    starts, durations = (np.fromstring(overview.pop(key) or "", np.int64, sep=",") for key in ("starts", "durations"))
    width = trend_width_us(int(np.ptp(starts)) if len(starts) else 0)
    return overview | spread(durations / 1e3) | {"trend": trend_of(starts, durations / 1e3, width)}


def context_growth(database: Database, where: RunFilter, most_runs: int = 500) -> list[Json]:
    """The mean prompt size of the first, second, … model call, by model, over the newest runs."""
    with _current(database, where) as (connection, conditions):
        newest = select(runs.c.id).where(*conditions).order_by(runs.c.at_us.desc()).limit(most_runs)
        turn = func.row_number().over(partition_by=calls.c.run_id, order_by=calls.c.number).label("call")
        numbered = (
            select(calls.c.name, calls.c.input_tokens, turn)
            .where(calls.c.run_id.in_(newest), calls.c.input_tokens > 0, calls.c.kind == "model")
            .subquery()
        )
        means = select(numbered.c.name, numbered.c.call, func.avg(numbered.c.input_tokens).label("input_tokens"))
        return _dicts(connection, means.group_by(numbered.c.name, numbered.c.call).order_by(numbered.c.call))


def largest_savings(database: Database, where: RunFilter) -> list[Saving]:
    with _current(database, where) as (connection, conditions):
        query = select(
            savings.c.kind, savings.c.subject, func.sum(savings.c.ms), func.sum(savings.c.tokens), func.count()
        )
        if conditions:
            query = query.join(runs, runs.c.id == savings.c.run_id).where(*conditions)
        rows = connection.execute(query.group_by(savings.c.kind, savings.c.subject))
        return largest(
            [Saving(kind, subject, float(ms), int(tokens), count) for kind, subject, ms, tokens, count in rows]
        )


def _findings_of(*columns: Any) -> Select[*tuple[Any, ...]]:
    return select(*columns).join_from(findings, runs, runs.c.id == findings.c.run_id)


def problem_groups(database: Database, where: RunFilter) -> list[Json]:
    """Findings by cause: errors first, then by the runs that they broke."""
    cause = findings.c["kind", "cause", "severity"]
    with _current(database, where) as (connection, conditions):
        each_run = _findings_of(*cause, runs.c.id, runs.c.verdict).where(*conditions).distinct().subquery()
        keys = each_run.c["kind", "cause", "severity"]
        failed = func.sum(case((each_run.c.verdict == "failed", 1), else_=0))
        groups = _dicts(connection, select(*keys, func.count().label("runs"), failed.label("failed")).group_by(*keys))
    return sorted(
        groups, key=lambda group: (group["severity"] != "error", -group["failed"], -group["runs"], group["kind"])
    )


def problem_split(database: Database, where: RunFilter) -> Json:
    """The runs with the filter's finding, counted by model, tool, prompt and time."""
    count = func.count(runs.c.id.distinct()).label("runs")
    with _current(database, where) as (connection, conditions):
        chosen = [*conditions, *where.finding_conditions()]
        split: Json = {}
        for name, column in (("model", runs.c.model), ("tool", findings.c.tool), ("prompt", runs.c.prompt)):
            query = _findings_of(column.label(name), count).where(*chosen, column != "").group_by(column)
            split[name] = _dicts(connection, query.order_by(count.desc()).limit(8))
        first, last = connection.execute(
            _findings_of(func.min(runs.c.started_us), func.max(runs.c.started_us)).where(*chosen)
        ).one()
        width = split["width_us"] = trend_width_us((last or 0) - (first or 0))
        slots = (
            _findings_of((runs.c.started_us // width * width).label("since_us"), runs.c.id)
            .where(*chosen, runs.c.started_us.is_not(None))
            .subquery()
        )
        split["trend"] = _dicts(
            connection,
            select(slots.c.since_us, func.count(slots.c.id.distinct()).label("runs")).group_by(slots.c.since_us),
        )
        return split


def trend_width_us(span_us: float) -> int:
    widths = (HOUR_US // 60, HOUR_US // 6, HOUR_US, HOUR_US * 6, HOUR_US * 24, HOUR_US * 24 * 7, HOUR_US * 24 * 30)
    return next((width for width in widths if span_us / width <= _MOST_TREND_POINTS), widths[-1])


def version_rows(database: Database, where: RunFilter) -> list[Json]:
    """Every prompt and description in these runs, oldest first, with how its runs went."""
    figures = (
        func.count().label("runs"),
        func.count(runs.c.verdict).label("ended"),
        _FAILED.label("failed"),
        func.avg(runs.c.duration_ms).label("mean_ms"),
        func.avg(runs.c.input_tokens + runs.c.output_tokens).label("mean_tokens"),
        func.min(runs.c.at_us).label("first_us"),
        func.max(runs.c.at_us).label("last_us"),
    )
    with _current(database, where) as (connection, conditions):
        used = (
            select(run_versions.c.version, *figures).join(runs, runs.c.id == run_versions.c.run_id).where(*conditions)
        )
        counted = used.group_by(run_versions.c.version).subquery()
        query = select(*versions.c["id", "kind", "name"], versions.c.body.label("text"), counted)
        return _dicts(connection, query.join(counted, counted.c.version == versions.c.id).order_by(counted.c.first_us))


def get_versions(database: Database, ids: list[str] | None = None) -> dict[str, Version]:
    """These versions, or the first few hundred prompts."""
    query = (
        select(versions).where(versions.c.kind == "prompt").limit(300)
        if ids is None
        else select(versions).where(versions.c.id.in_(ids))
    )
    with database.read() as connection:
        return {row.id: Version(*row) for row in connection.execute(query)}
