"""Figures by model and tool. Whole blocks and hours come from rollups, and the rest from the calls themselves."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Connection, Text, case, cast, delete, func, select

from ..redaction import storable
from .database import insert_rows
from .filters import Condition, RunFilter
from .schema import calls, changed_hours, rollups, runs

HOUR_US = 3_600_000_000
HOURS_A_BLOCK = 96
_LOCK_NUMBER = 0x5739_1E46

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

    def summed(self) -> "array[float]":
        pieces = array("d", b"".join(self.totals))
        return array("d", [sum(pieces[position :: len(TOTALS)]) for position in range(len(TOTALS))])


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
    """`leave` are hours that are likely to change again at once. Does nothing while another writer is at it."""
    if connection.dialect.name != "sqlite" and not connection.scalar(
        select(func.pg_try_advisory_xact_lock(_LOCK_NUMBER))
    ):
        return
    waiting = select(changed_hours.c.hour).where(changed_hours.c.hour.not_in(leave)).with_for_update(skip_locked=True)
    hours = connection.scalars(waiting).all()
    for hour in hours:
        _replace(connection, hour, 1, _summed(connection, [_within(hour)], *runs.c[_ROLLED_UP_BY]))
        connection.execute(delete(changed_hours).where(changed_hours.c.hour == hour))
    if hours:
        for block in set(map(_block_of, hours)) - set(map(_block_of, hours_behind(connection))):
            _merge_block(connection, block)


def _block_of(hour: int) -> int:
    return hour - hour % HOURS_A_BLOCK


def _merge_block(connection: Connection, block: int) -> None:
    hourly = _stored(connection, [_covers(1, block, block + HOURS_A_BLOCK)], *rollups.c[_ROLLED_UP_BY])
    rows = [(*key, each.summed().tobytes(), b"".join(each.durations)) for key, each in _grouped(hourly).items()]
    _replace(connection, block, HOURS_A_BLOCK, rows)


def _replace(connection: Connection, hour: int, hours: int, rows: Iterable[tuple[Any, ...]]) -> None:
    connection.execute(delete(rollups).where(_covers(hours, hour, hour + 1)))
    insert_rows(connection, rollups, [(hour, hours, *row) for row in rows])


def _covers(hours: int, since: int, until: int) -> Condition:
    return (rollups.c.hours == hours) & (rollups.c.hour >= since) & (rollups.c.hour < until)


def _within(hour: int) -> Condition:
    return (runs.c.at_us >= hour * HOUR_US) & (runs.c.at_us < (hour + 1) * HOUR_US)


def _stored(connection: Connection, conditions: list[Condition], *more_keys: Any) -> list[Any]:
    query = select(*more_keys, *rollups.c["kind", "name", "provider", "totals", "durations"])
    return list(connection.execute(query.where(*conditions)).all())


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


def _grouped(rows: Iterable[Any]) -> dict[tuple[Any, ...], Series]:
    """By all that comes before a row's totals and durations."""
    found: dict[tuple[Any, ...], Series] = defaultdict(Series)
    for row in rows:
        series = found[row[:-2]]
        series.totals.append(row[-2])
        series.durations.append(row[-1])
    return found


def series_of(connection: Connection, where: RunFilter) -> dict[tuple[Any, ...], Series]:
    """By kind, name and provider."""
    conditions = where.conditions(connection)
    if not where.given <= {*_ROLLED_UP_BY, "since_us", "until_us"}:
        return _grouped(_summed(connection, [_call.run_id.in_(select(runs.c.id).where(*conditions).correlate(None))]))
    first, last = (where.since_us or 0) // HOUR_US, (where.until_us or 2**61) // HOUR_US
    loose = {hour for hour in hours_behind(connection) if first <= hour <= last}
    loose |= {hour for hour, bound in ((first, where.since_us), (last, where.until_us)) if bound}
    broken = set(map(_block_of, loose))
    chosen = [rollups.c[key] == storable(getattr(where, key)) for key in _ROLLED_UP_BY if getattr(where, key)]
    rows = _stored(connection, [*chosen, _covers(HOURS_A_BLOCK, first, last), rollups.c.hour.not_in(broken)])
    for block in broken:
        hours = _covers(1, max(block, first), min(block + HOURS_A_BLOCK, last))
        rows += _stored(connection, [*chosen, hours, rollups.c.hour.not_in(loose)])
    for hour in loose:
        rows += _summed(connection, [*conditions, _within(hour)])
    return _grouped(rows)
