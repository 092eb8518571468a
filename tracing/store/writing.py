"""Writes runs: whole, or change by change while they are being recorded."""

import time
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, delete, exists, select

from ..records import Run, now_us
from ..redaction import clean, learn_environment
from . import schema
from .database import Database, insert_rows, placeholder, replacing
from .packing import Packer

_PREVIEW = 300
_RUN_COLUMNS = (
    *("id", "at_us", "project", "status", "rules", "revision", "model", "started_us", "duration_ms", "model_calls"),
    *("tool_calls", "input_tokens", "output_tokens", "conversation", "origin", "writer", "name", "tags"),
    *("input", "output", "detail"),
)
_REPLACE_RUN = replacing("id", _RUN_COLUMNS[1:])
_REPLACE_STEP = replacing("run_id, number", ["detail"])


class Change(NamedTuple):
    run: Run
    changed_steps: Sequence[int]
    packer: Packer


def save_changes(database: Database, changes: list[Change], writer: str) -> None:
    """Fails at once if the database is busy; the caller keeps the changes and tries again."""
    begun = [change.packer for change in changes if not change.packer.is_new]
    with database.write(patience=0) as connection:
        stored = stored_ids(connection, [packer.run_id for packer in begun])
        for packer in begun:  # It may have been deleted meanwhile, or its last write may have failed.
            if not (packer.is_in_step and packer.run_id in stored):
                packer.start_over()
        clear_contents(connection, [packer.run_id for packer in begun if not packer.is_in_step])
        write_changes(connection, changes, writer)
    for change in changes:
        change.packer.is_in_step = True


def write_changes(connection: Connection, changes: list[Change], writer: str | None = None) -> None:
    learn_environment()
    runs, steps, links = [], [], []
    shared: dict[bytes, str] = {}
    for run, changed, packer in changes:
        indexes = changed if packer.is_in_step else range(len(run.steps))
        packer.is_new = packer.is_in_step = False
        steps += [(run.id, index, packer.pack_step(run.steps[index])) for index in indexes]
        runs.append(_run_row(run, packer, writer))
        links += packer.links
        shared |= packer.shared
        packer.links, packer.shared = [], {}
    insert_rows(connection, schema.texts, sorted(shared.items()), on_conflict="DO NOTHING")  # Sorted against deadlocks.
    insert_rows(connection, schema.runs, runs, _RUN_COLUMNS, _REPLACE_RUN)
    insert_rows(connection, schema.steps, steps, on_conflict=_REPLACE_STEP)
    insert_rows(connection, schema.run_texts, links)


def _run_row(run: Run, packer: Packer, writer: str | None) -> tuple[Any, ...]:
    model = run.model
    return (
        *(run.id, run.started_us or now_us(), clean(run.project), run.status, 0, time.time_ns()),
        *(model and clean(model), run.started_us, run.duration_ms, run.model_calls, run.tool_calls),
        *(run.input_tokens, run.output_tokens, run.conversation and clean(run.conversation), run.origin, writer),
        *(
            clean(run.name),
            tags_column(map(clean, run.tags)),
            _preview(run.input),
            _preview(run.output),
            packer.pack_run(run),
        ),
    )


def tags_column(tags: Iterable[str]) -> str:
    return "".join(f"\n{tag}" for tag in tags) + "\n"


def _preview(text: str | None) -> str | None:
    shown = text and clean(text[: _PREVIEW + 4096])  # A secret may lie across the cut.
    return shown[:_PREVIEW] + "…" if shown and len(shown) > _PREVIEW else shown


def stored_ids(connection: Connection, ids: list[str]) -> set[str]:
    if not ids:
        return set()
    query = f"SELECT id FROM runs WHERE id IN ({','.join([placeholder(connection)] * len(ids))})"
    return {row[0] for row in connection.exec_driver_sql(query, tuple(ids)).all()}


def clear_contents(connection: Connection, ids: list[str], release_texts: bool = False) -> None:
    """Removes these runs' steps and texts. Releasing the texts that runs share takes a transaction that is `alone`."""
    if not ids:
        return
    links, texts = schema.run_texts.c, schema.texts.c
    if release_texts:
        own = select(links.hash).where(links.run_id.in_(ids), links.hash.is_not(None))
        others = schema.run_texts.alias()
        used_elsewhere = exists().where(others.c.hash == texts.hash, others.c.run_id.not_in(ids))
        connection.execute(delete(schema.texts).where(texts.hash.in_(own), ~used_elsewhere))
    connection.execute(delete(schema.run_texts).where(links.run_id.in_(ids)))
    connection.execute(delete(schema.steps).where(schema.steps.c.run_id.in_(ids)))
