"""Lists of runs and steps, and single runs. Each is current when it is returned."""

from functools import lru_cache
from typing import Any, NamedTuple

from msgspec.structs import replace
from sqlalchemy import CTE, Connection, Select, bindparam, func, select

from ..analysis.prices import price_run
from ..diagnosis.rules import RULES_VERSION, diagnose
from ..errors import SteplensError
from ..public import iso_time
from ..records import Json, Run
from ..redaction import storable
from .database import Database
from .derived import own_prices, refresh, settle_abandoned
from .filters import RunFilter
from .reading import load_runs, paused_before, stored_costs
from .schema import calls, runs

RUN_COLUMNS = (
    *("id", "name", "project", "conversation", "status", "verdict", "input", "output", "started_us", "duration_ms"),
    *("model_calls", "tool_calls", "input_tokens", "output_tokens", "cost_usd", "model", "problem", "prompt"),
    *("origin", "mark", "note", "tags"),
)
STEP_COLUMNS = (
    *("run_id", "index", "kind", "name", "duration_ms", "input_tokens", "output_tokens"),
    *("load_ms", "prefill_ms", "decode_ms", "first_token_ms", "run_input"),
)
_RECENT_RUNS = 1000
_NEWEST_FIRST = (runs.c.at_us.desc(), runs.c.id.desc())
_LISTED = select(*runs.c[RUN_COLUMNS], runs.c.rules).order_by(*_NEWEST_FIRST)
_STATE = select(runs.c.id, runs.c.rules, runs.c.status, runs.c.revision).where(runs.c.id == bindparam("id"))


def run_rows(database: Database, where: RunFilter, limit: int | None = 50, offset: int = 0) -> list[tuple[Any, ...]]:
    """Newest first, in the order of `RUN_COLUMNS`."""
    if limit is not None and limit < 0:
        raise SteplensError("The limit cannot be negative.")
    if where.reads_derived_data:
        refresh(database)
    else:
        settle_abandoned(database)
    with database.read() as connection:
        rows = _listed(connection, where, limit, offset)
    if stale := [row[0] for row in rows if row[-1] != RULES_VERSION]:
        refresh(database, stale)
        with database.read() as connection:
            fresh = {
                row[0]: row
                for ids in _in_batches(stale)
                for row in connection.execute(_LISTED.where(runs.c.id.in_(ids)))
            }
        rows = [fresh.get(row[0], row) for row in rows]
    return [(*row[:-2], row[-2].split("\n")[1:-1]) for row in rows]


def _in_batches(ids: list[str]) -> list[list[str]]:
    return [ids[start : start + 500] for start in range(0, len(ids), 500)]


def _listed(connection: Connection, where: RunFilter, limit: int | None, offset: int) -> list[Any]:
    if where.search and limit is not None:  # A common word fills the page from the newest runs alone.
        edge = connection.scalar(select(runs.c.at_us).order_by(*_NEWEST_FIRST).offset(_RECENT_RUNS).limit(1))
        recent = _LISTED.where(runs.c.at_us > (edge or -1), *where.conditions(connection, few_runs=True))
        rows = connection.execute(recent.limit(limit).offset(offset)).all()
        if len(rows) == limit or edge is None:
            return list(rows)
    if not where.given:
        return list(connection.execute(_page(limit, offset)).all())
    if not where.search:
        return list(connection.execute(_LISTED.where(*where.conditions(connection)).limit(limit).offset(offset)).all())
    found = _matches(connection, where)
    page = select(found.c.id).order_by(found.c.at_us.desc(), found.c.id.desc()).limit(limit).offset(offset)
    return list(connection.execute(_LISTED.where(runs.c.id.in_(page))).all())


def _matches(connection: Connection, where: RunFilter) -> CTE:
    """All of them, since PostgreSQL, hoping to stop early, would compare every run with every match."""
    conditions = where.conditions(connection)
    if _searches_few(connection, where):
        few = select(runs.c.id).where(*replace(where, search=None).conditions(connection)).correlate(None)
        conditions = [runs.c.id.in_(few), *RunFilter(search=where.search).conditions(connection, few_runs=True)]
    return select(runs.c.id, runs.c.at_us).where(*conditions).cte().prefix_with("MATERIALIZED")


def _searches_few(connection: Connection, where: RunFilter) -> bool:
    """Searching run by run takes about four times as long a run as one scan of all text."""
    if where.given == {"search"}:
        return False
    return _count(connection, replace(where, search=None)) * 4 < _count(connection, RunFilter())


def _count(connection: Connection, where: RunFilter) -> int:
    return connection.scalar(select(func.count()).select_from(runs).where(*where.conditions(connection))) or 0


@lru_cache(maxsize=16)
def _page(limit: int | None, offset: int) -> Select[Any]:
    return _LISTED.limit(limit).offset(offset)


def list_runs(database: Database, where: RunFilter, limit: int | None = 50, offset: int = 0) -> list[Json]:
    listed = [dict(zip(RUN_COLUMNS, row, strict=True)) for row in run_rows(database, where, limit, offset)]
    for run in listed:
        run["started_at"] = iso_time(run.pop("started_us"))
    return listed


def run_ids(database: Database, where: RunFilter) -> list[str]:
    """Newest first."""
    refresh(database)
    with database.read() as connection:
        return list(connection.scalars(select(runs.c.id).where(*where.conditions(connection)).order_by(*_NEWEST_FIRST)))


def count_runs(database: Database, where: RunFilter) -> int:
    if where.reads_derived_data:
        refresh(database)
    with database.read() as connection:
        return _count(connection, where)


def has_runs(database: Database) -> bool:
    with database.read() as connection:
        return connection.scalar(select(runs.c.id).limit(1)) is not None


def distinct_values(database: Database, column: str) -> list[str]:
    """Hops along the column's index, so that the time depends on the values and not on the runs."""
    values: list[str] = []
    following = select(func.min(runs.c[column])).where(runs.c[column] > bindparam("last"))
    with database.read() as connection:
        while len(values) < 500 and (value := connection.scalar(following, {"last": values[-1] if values else ""})):
            values.append(value)
    return values


def run_state(database: Database, run_id: str) -> tuple[str, int] | None:
    """A run's status, and a number that changes when the run does. Cheap enough to poll."""
    settle_abandoned(database)
    with database.read() as connection:
        state = connection.execute(_STATE, {"id": run_id}).first()
    return None if state is None else (state.status, state.revision)


def newest_change(database: Database) -> list[Any]:
    """Changes when the first page of runs does. Cheap enough to poll."""
    settle_abandoned(database)
    with database.read() as connection:
        return list(connection.execute(select(runs.c.id, runs.c.revision).order_by(*_NEWEST_FIRST).limit(50)).all())


class Relatives(NamedTuple):
    forks: int
    turns: int = 0  # Of its conversation.
    previous: str | None = None
    following: str | None = None


def relatives_of(database: Database, run: Run) -> Relatives:
    with database.read() as connection:
        forks = connection.scalar(select(func.count()).where(runs.c.origin == run.id)) or 0
        if run.conversation is None:
            return Relatives(forks)
        same = select(runs.c.id).where(
            runs.c.conversation == run.conversation, runs.c.project.concat("") == run.project
        )
        turns: list[str | None] = [None, *connection.scalars(same.order_by(runs.c.at_us, runs.c.id)), None]
    position = turns.index(run.id) if run.id in turns else 1
    return Relatives(forks, len(turns) - 2, turns[position - 1], turns[min(position + 1, len(turns) - 1)])


def get_run(database: Database, run_id: str) -> Run:
    """Takes an id, a start of one that no other shares, or `last`."""
    settle_abandoned(database)
    with database.read() as connection:
        state = connection.execute(_STATE, {"id": storable(run_id)}).first()
        state = state or connection.execute(_STATE, {"id": _completed(connection, storable(run_id))}).one()
        [run] = load_runs(connection, [state.id])
        if state.rules == RULES_VERSION:  # This spares us loading the price list.
            for index, cost in stored_costs(connection, run.id).items():
                run.steps[index].cost_usd = cost
        else:
            price_run(run, own_prices(connection))
        if run.resumed and run.conversation:
            run.resumes = paused_before(connection, run)
    return diagnose(run)


def _completed(connection: Connection, start: str) -> str:
    if start == "last":
        ids = connection.scalars(select(runs.c.id).order_by(*_NEWEST_FIRST).limit(1)).all()
    else:
        ids = connection.scalars(select(runs.c.id).where(runs.c.id.startswith(start, autoescape=True)).limit(2)).all()
    if len(ids) > 1 and start:
        raise SteplensError(f"Several runs begin with {start!r}: give more of the id.")
    if not (ids and start):
        raise SteplensError(f"There is no run {start!r}: list the runs with `steplens runs`.")
    return str(ids[0])


def slowest_steps(database: Database, where: RunFilter, limit: int = 50) -> list[Json]:
    refresh(database)
    shown = (calls.c.run_id, calls.c.number, *calls.c[STEP_COLUMNS[2:-1]], runs.c.input)
    with database.read() as connection:
        leading = select(runs.c.id).where(runs.c.slowest_ms.is_not(None), *where.conditions(connection))
        ids = leading.order_by(runs.c.slowest_ms.desc()).limit(limit).correlate(None)
        query = (
            select(*shown)
            .join(runs, runs.c.id == calls.c.run_id)
            .where(calls.c.run_id.in_(ids), calls.c.duration_ms.is_not(None))
        )
        rows = connection.execute(query.order_by(calls.c.duration_ms.desc()).limit(limit))
        return [dict(zip(STEP_COLUMNS, row, strict=True)) for row in rows]
