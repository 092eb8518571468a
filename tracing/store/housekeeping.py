"""Making room, and moving to another database."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, LargeBinary, cast, delete, exists, func, select

from ..errors import SteplensError
from .database import Database, insert_rows
from .derived import settle_abandoned
from .editing import delete_runs
from .filters import RunFilter
from .schema import metadata, run_texts, runs, steps, texts

_ROWS_A_BATCH = 1000
_BYTES_A_STEP = 150  # Its derived rows and index entries.


@dataclass
class Pruning:
    """What would go, oldest first."""

    ids: list[str]
    by_project: dict[str, int]
    first_us: int | None
    last_us: int | None
    kept: int  # They matched, but are running, reviewed or referred to.
    size: int


def size_in_bytes(database: Database) -> int:
    with database.read() as connection:
        return _size(connection)


def _size(connection: Connection) -> int:
    if connection.dialect.name == "sqlite":
        return int(
            connection.exec_driver_sql(
                "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
            ).scalar_one()
        )
    return sum(connection.scalar(select(func.pg_total_relation_size(name))) or 0 for name in metadata.tables)


def plan_pruning(database: Database, where: RunFilter, most_bytes: int | None, referred_to: set[str]) -> Pruning:
    """With `most_bytes`, only as many of the oldest matching runs as it takes to get there."""
    settle_abandoned(database)
    is_held = (runs.c.status == "running") | runs.c.mark.is_not(None) | runs.c.note.is_not(None)
    with database.read() as connection:
        query = select(runs.c.id, runs.c.project, runs.c.at_us, is_held.label("is_held")).where(
            *where.conditions(connection)
        )
        matching = connection.execute(query.order_by(runs.c.at_us, runs.c.id)).all()
        size = _size(connection)
        excess = None if most_bytes is None else size - _free_bytes(connection) - most_bytes
        weights = {} if excess is None or excess <= 0 else _shares(connection, size - _free_bytes(connection))
    going, kept = [], 0
    for run in matching:
        if excess is not None and excess <= 0:
            break
        if run.is_held or run.id in referred_to:
            kept += 1
        else:
            going.append(run)
            excess = None if excess is None else excess - weights.get(run.id, 0)
    first, last = (going[0].at_us, going[-1].at_us) if going else (None, None)
    return Pruning([run.id for run in going], dict(Counter(run.project for run in going)), first, last, kept, size)


def _free_bytes(connection: Connection) -> int:
    query = "SELECT freelist_count * page_size FROM pragma_freelist_count, pragma_page_size"
    return int(connection.exec_driver_sql(query).scalar_one()) if connection.dialect.name == "sqlite" else 0


def _shares(connection: Connection, size: int) -> dict[str, int]:
    """Each run's part of the size. A text that runs share counts for the newest, with which it goes."""
    is_sqlite = connection.dialect.name == "sqlite"

    def length(column: Any) -> Any:
        return func.length(cast(column, LargeBinary)) if is_sqlite else func.octet_length(column)

    owners = (
        select(run_texts.c.hash, func.max(run_texts.c.run_id).label("run_id"))
        .where(run_texts.c.hash.is_not(None))
        .group_by(run_texts.c.hash)
        .subquery()
    )
    weights: Counter[str] = Counter()
    for query in (
        select(steps.c.run_id, func.sum(length(steps.c.detail)) + func.count() * _BYTES_A_STEP).group_by(
            steps.c.run_id
        ),
        select(run_texts.c.run_id, func.sum(length(run_texts.c.body))).group_by(run_texts.c.run_id),
        select(owners.c.run_id, func.sum(length(texts.c.body)))
        .join(texts, texts.c.hash == owners.c.hash)
        .group_by(owners.c.run_id),
    ):
        weights.update({run_id: int(weight or 0) for run_id, weight in connection.execute(query)})
    total = weights.total() or 1
    return {run_id: weight * size // total for run_id, weight in weights.items()}


def prune(database: Database, ids: list[str]) -> int:
    """Deletes the runs, and gives the space back to the disk. Returns how many went."""
    count = delete_runs(database, ids)
    with database.write(alone=True) as connection:  # Also those of runs that were replaced.
        connection.execute(delete(texts).where(~exists().where(run_texts.c.hash == texts.c.hash)))
    database.run_alone(
        *(
            ["VACUUM", "PRAGMA wal_checkpoint(TRUNCATE)"]
            if database.path
            else [f"VACUUM FULL {', '.join(metadata.tables)}"]
        )
    )
    return count


def copy_database(source: Database, target: Database) -> dict[str, int]:
    """Everything, or nothing if it fails. Returns the rows copied, by table."""
    if source is target:
        raise SteplensError("That is the database in use: name another one.")
    settle_abandoned(source)
    counts = {}
    with source.read() as reading, target.write(alone=True) as writing:
        if any(writing.execute(select(table).limit(1)).first() for table in metadata.sorted_tables):
            raise SteplensError(
                f"{target} is not empty: copy into a new database, or merge runs with export and import."
            )
        for table in metadata.sorted_tables:
            counts[table.name] = 0
            for rows in reading.execute(
                select(table), execution_options={"yield_per": _ROWS_A_BATCH} if source.path else {}
            ).partitions(_ROWS_A_BATCH):
                insert_rows(writing, table, [tuple(row) for row in rows])
                counts[table.name] += len(rows)
    return counts
