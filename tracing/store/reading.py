"""Loads whole runs."""

from collections import defaultdict

from sqlalchemy import BindParameter, Connection, bindparam, func, select

from ..records import Run
from .packing import unpack_run
from .schema import calls, run_texts, runs, steps, texts

_IDS: BindParameter[list[str]] = bindparam("ids", expanding=True)
_RUNS = select(*runs.c["id", "status", "detail", "mark", "note"]).where(runs.c.id.in_(_IDS))
_STEPS = select(steps.c.run_id, steps.c.detail).where(steps.c.run_id.in_(_IDS)).order_by(*steps.primary_key)
_TEXTS = (
    select(run_texts.c.run_id, run_texts.c.number, func.coalesce(run_texts.c.body, texts.c.body))
    .outerjoin(texts, texts.c.hash == run_texts.c.hash)
    .where(run_texts.c.run_id.in_(_IDS))
)
_COSTS = select(calls.c.number, calls.c.cost_usd).where(calls.c.run_id == bindparam("id"), calls.c.kind == "model")


def load_runs(connection: Connection, ids: list[str]) -> list[Run]:
    """As recorded, with nothing derived. In the order of `ids`, less those that do not exist."""
    details: dict[str, list[str]] = defaultdict(list)
    bodies: dict[str, dict[int, str]] = defaultdict(dict)
    for run_id, detail in connection.execute(_STEPS, {"ids": ids}).all():
        details[run_id].append(detail)
    for run_id, number, body in connection.execute(_TEXTS, {"ids": ids}).all():
        bodies[run_id][number] = body
    loaded = {}
    for row in connection.execute(_RUNS, {"ids": ids}).all():
        run = loaded[row.id] = unpack_run(row.detail, details[row.id], bodies[row.id])
        run.status, run.mark, run.note = row.status, row.mark, row.note
        if run.status == "abandoned":
            for step in run.steps:
                step.status = "abandoned" if step.status == "running" else step.status
    return [loaded[run_id] for run_id in ids if run_id in loaded]


def stored_costs(connection: Connection, run_id: str) -> dict[int, float | None]:
    return {row.number: row.cost_usd for row in connection.execute(_COSTS, {"id": run_id})}


def paused_before(connection: Connection, run: Run) -> str | None:
    """The paused run that this one resumes, which another process may have recorded."""
    earlier = select(runs.c.id, runs.c.status).where(
        runs.c.conversation == run.conversation, runs.c.project == run.project, runs.c.at_us < run.started_us
    )
    last = connection.execute(earlier.order_by(runs.c.at_us.desc()).limit(1)).first()
    return last.id if last and last.status != "ok" else None
