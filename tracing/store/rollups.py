"""Figures by model and tool. Whole hours come from rollups, and the rest from the calls themselves."""

from array import array
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Connection, Text, case, cast, delete, func, select

from .database import insert_rows
from .filters import Condition, RunFilter
from .schema import calls, changed_hours, rollups, runs

HOUR_US = 3_600_000_000

_call = calls.c
_is_timed = _call.duration_ms.is_not(None) & _call.output_tokens.is_not(None)
TOTALS = {
    "calls": func.count(),
    "errors": func.sum(_call.failed),
    "counted": func.count(_call.input_tokens),
    "input_tokens": func.sum(_call.input_tokens),
    "output_tokens": func.sum(_call.output_tokens),
    "priced": func.count(_call.cost_usd),
    "cost_usd": func.sum(_call.cost_usd),
    "streamed": func.count(_call.first_token_ms),
    "first_token_ms": func.sum(_call.first_token_ms),
    "split": func.count(_call.decode_ms),
    "load_ms": func.sum(_call.load_ms),
    "prefill_ms": func.sum(_call.prefill_ms),
    "decode_ms": func.sum(_call.decode_ms),
    "timed_tokens": func.sum(case((_is_timed, _call.output_tokens))),
    "writing_ms": func.sum(case((_is_timed, func.coalesce(_call.decode_ms, _call.duration_ms)))),
}
_SERIES = (_call.kind, _call.name, _call.provider)
_ROLLED_UP_BY = ("project", "model", "prompt")


@dataclass
class Series:
    """The calls of one model or tool, in pieces that are still to be added up."""

    totals: list[bytes] = field(default_factory=list)  # Doubles, in the order of `TOTALS`.
    durations: list[bytes] = field(default_factory=list)  # Floats.


def note_changes(connection: Connection, ids: list[str]) -> set[int]:
    hours = set(connection.scalars(select(runs.c.at_us // HOUR_US).where(runs.c.id.in_(ids))))
    # An update, not "do nothing": its row lock keeps a roll-up from passing over this transaction's calls.
    insert_rows(
        connection,
        changed_hours,
        [(hour,) for hour in sorted(hours)],
        on_conflict="(hour) DO UPDATE SET hour=excluded.hour",
    )
    return hours


def hours_behind(connection: Connection) -> list[int]:
    """Oldest first."""
    return list(connection.scalars(select(changed_hours.c.hour).order_by(changed_hours.c.hour)))


def roll_up(connection: Connection, leave: set[int]) -> None:
    """`leave` are hours that are likely to change again at once."""
    waiting = select(changed_hours.c.hour).where(changed_hours.c.hour.not_in(leave)).with_for_update(skip_locked=True)
    for hour in connection.scalars(waiting).all():
        within = [_between(hour * HOUR_US, (hour + 1) * HOUR_US)]
        rows = [(hour, *row) for row in _summed(connection, within, *runs.c[_ROLLED_UP_BY])]
        connection.execute(delete(changed_hours).where(changed_hours.c.hour == hour))
        connection.execute(delete(rollups).where(rollups.c.hour == hour))
        insert_rows(connection, rollups, rows)


def _between(since_us: int, until_us: int) -> Condition:
    return (runs.c.at_us >= since_us) & (runs.c.at_us < until_us)


def _summed(connection: Connection, conditions: list[Condition], *more_keys: Any) -> Iterator[tuple[Any, ...]]:
    keys = (*more_keys, *_SERIES)
    durations = func.aggregate_strings(cast(_call.duration_ms, Text), ",")
    query = select(*keys, *TOTALS.values(), durations).join_from(runs, calls, _call.run_id == runs.c.id)
    for row in connection.execute(query.where(*conditions).group_by(*keys)).all():
        totals = array("d", [float(total or 0) for total in row[len(keys) : -1]])
        yield (
            *row[: len(keys)],
            totals.tobytes(),
            array("f", map(float, row[-1].split(",") if row[-1] else ())).tobytes(),
        )


def series_of(connection: Connection, where: RunFilter) -> dict[tuple[str, str, str], Series]:
    """By kind, name and provider."""
    conditions = where.conditions(connection)
    rows: list[Any] = []
    if where.given <= {*_ROLLED_UP_BY, "since_us", "until_us"}:
        first, last = (where.since_us or 0) // HOUR_US, (where.until_us or 2**61) // HOUR_US
        loose = {hour for hour in hours_behind(connection) if first <= hour <= last}
        loose |= {hour for hour, bound in ((first, where.since_us), (last, where.until_us)) if bound}
        whole = select(*rollups.c["kind", "name", "provider", "totals", "durations"]).where(
            rollups.c.hour.between(first, last),
            rollups.c.hour.not_in(loose),
            *(rollups.c[key] == getattr(where, key) for key in _ROLLED_UP_BY if getattr(where, key)),
        )
        rows += connection.execute(whole).all()
        for hour in loose:
            rows += _summed(connection, [*conditions, _between(hour * HOUR_US, (hour + 1) * HOUR_US)])
    else:
        rows += _summed(connection, conditions)
    found: dict[tuple[str, str, str], Series] = {}
    for kind, name, provider, totals, durations in rows:
        series = found.get((kind, name, provider)) or found.setdefault((kind, name, provider), Series())
        series.totals.append(totals)
        series.durations.append(durations)
    return found
