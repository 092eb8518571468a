"""What users change about stored runs: names, tags, marks, notes and prices; and deletion."""

from contextlib import suppress
from typing import Any

from sqlalchemy import delete, exc, exists, select, update

from ..analysis.prices import PRICES, Price
from ..errors import SteplensError
from ..redaction import clean, learn_environment
from . import rollups
from .database import Database
from .derived import clear_derived, settle_abandoned, write_runs
from .documents import Collection
from .reading import load_runs
from .schema import calls, loose_texts, run_texts, run_versions, runs, spans, texts, versions
from .writing import clear_contents

_RUNS_A_BATCH = 500


def review(database: Database, run_id: str, **fields: str | None) -> None:
    """Sets `mark`, `note` or both. Empty text clears one."""
    if fields.get("mark") not in (None, "", "right", "wrong"):
        raise SteplensError("A mark is 'right' or 'wrong'.")
    learn_environment()
    values: dict[str, Any] = {field: clean(value) if value else None for field, value in fields.items()}
    with database.write() as connection:
        connection.execute(update(runs).where(runs.c.id == run_id).values(values))


def rename(database: Database, run_id: str, name: str | None, tags: list[str] | None) -> None:
    with database.write() as connection:
        for run in load_runs(connection, [run_id]):
            if run.status == "running":
                raise SteplensError("The run is still being recorded: name or tag it once it has ended.")
            run.name, run.tags = name or run.name, run.tags if tags is None else tags
            write_runs(connection, [run])


def set_price(database: Database, model: str, price: Price | None) -> None:
    prices = Collection(database, PRICES, Price)
    if price is None:
        prices.delete(model)
    else:
        prices.put(model, price)
    with database.write() as connection:
        affected = runs.c.id.in_(select(calls.c.run_id).where(calls.c.name == model))
        connection.execute(update(runs).where(affected).values(rules=0, revision=runs.c.revision + 1))


def delete_runs(database: Database, ids: list[str]) -> int:
    """Leaves alone the runs that are still being recorded. Returns how many went."""
    settle_abandoned(database)
    count = 0
    for start in range(0, len(ids), _RUNS_A_BATCH):
        with database.write(alone=True) as connection:
            is_free = (runs.c.status != "running") | runs.c.writer.is_(None)
            ended = list(
                connection.scalars(select(runs.c.id).where(runs.c.id.in_(ids[start : start + _RUNS_A_BATCH]), is_free))
            )
            clear_derived(connection, ended)
            clear_contents(connection, ended, release_texts=True)
            connection.execute(delete(runs).where(runs.c.id.in_(ended)))
            connection.execute(delete(spans).where(spans.c.run_id.in_(ended)))
            count += len(ended)
    with database.write(alone=True) as connection:
        connection.execute(delete(versions).where(~exists().where(run_versions.c.version == versions.c.id)))
        is_unused = texts.c.hash.in_(select(loose_texts.c.hash)) & ~exists().where(run_texts.c.hash == texts.c.hash)
        connection.execute(delete(texts).where(is_unused))
        connection.execute(delete(loose_texts))
        rollups.roll_up(connection, leave=set())
    _empty_log(database)
    return count


def _empty_log(database: Database) -> None:
    """SQLite's write-ahead log still holds the deleted text. If a reader is in the way, a later write reuses it."""
    if database.path:
        with suppress(exc.OperationalError), database.engine.connect() as connection:
            connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")
