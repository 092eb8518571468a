"""Keeps derived data current: verdicts, findings, costs, prompt versions and the rows that charts read.

Readers do this work, not the agent's process, and only for runs that changed since it was last done.
"""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

from sqlalchemy import Connection, Table, bindparam, delete, null, select, union, update

from ..analysis.prices import PRICES, Price, price_run
from ..analysis.savings import all_savings
from ..analysis.versions import versions_in
from ..diagnosis.rules import RULES_VERSION, diagnose, main_finding
from ..records import Run, now_us
from ..redaction import clean, learn_environment
from . import rollups, schema
from .database import Database, insert_rows
from .documents import read_collection
from .liveness import forget, is_alive
from .packing import Packer
from .reading import load_runs
from .schema import runs, spans
from .spans import Assembled, Span, load_spans, lock_traces, span_row, write_span_rows
from .writing import Change, clear_contents, stored_ids, write_changes

DERIVED_TABLES = (schema.calls, schema.findings, schema.savings, schema.run_versions)
_RUNS_A_BATCH = 200

_STALE = select(runs.c.id).where((runs.c.rules < RULES_VERSION) | (runs.c.rules > RULES_VERSION))
_IDLE = spans.c.settles_us < bindparam("now")
_UNSETTLED = union(  # The writers of running runs, and a NULL if any run has waited long enough for its root.
    select(runs.c.writer).where(runs.c.status == "running", runs.c.writer.is_not(None)),
    select(null()).where(_IDLE),
)
_SET_DERIVED = update(runs).where(runs.c.id == bindparam("run_id"))


def settle_abandoned(database: Database) -> None:
    with database.read() as connection:
        writers = connection.scalars(_UNSETTLED, {"now": now_us()}).all()
    for writer in writers:
        if writer is None:
            _settle_idle(database)
        elif not is_alive(database, writer):
            with database.write() as connection:
                left = update(runs).where(runs.c.status == "running", runs.c.writer == writer)
                connection.execute(left.values(status="abandoned", rules=0, revision=runs.c.revision + 1))
            forget(database, writer)


def _settle_idle(database: Database) -> None:
    with database.write() as connection:
        idle = update(spans).where(_IDLE).values(settles_us=None).returning(spans.c.run_id, spans.c.settles_as)
        for run_id, status in connection.execute(idle, {"now": now_us()}).all():
            settled = update(runs).where(runs.c.id == run_id)
            connection.execute(settled.values(status=status, rules=0, revision=runs.c.revision + 1))


def refresh(database: Database, ids: list[str] | None = None) -> None:
    """Brings these runs, or all, up to date."""
    if ids is None:
        settle_abandoned(database)
        with database.read() as connection:
            ids, hours = sorted(connection.scalars(_STALE)), rollups.hours_behind(connection)
        if len(hours) > 2:  # An import leaves many. Reading each from its calls, time after time, would be slow.
            with database.write() as connection:
                rollups.roll_up(connection, leave={hours[-1]})
    for start in range(0, len(ids), _RUNS_A_BATCH):
        _refresh_batch(database, ids[start : start + _RUNS_A_BATCH])


def _refresh_batch(database: Database, ids: list[str]) -> None:
    revisions = select(runs.c.id, runs.c.revision).where(runs.c.id.in_(ids)).order_by(runs.c.id)
    with database.read() as connection:
        seen = set(connection.execute(revisions).all())
        loaded, prices = load_runs(connection, ids), own_prices(connection)
    for run in loaded:
        price_run(run, prices)
        diagnose(run)
    with database.write() as connection:
        unchanged = {row.id for row in connection.execute(revisions.with_for_update()) if row in seen}
        clear_derived(connection, sorted(unchanged))
        _write_derived(connection, [run for run in loaded if run.id in unchanged])


def own_prices(connection: Connection) -> dict[str, Price]:
    return read_collection(connection, PRICES, Price)


def add_runs(database: Database, whole_runs: list[Run]) -> None:
    """Stores runs that arrive whole, but leaves alone those that are already stored. Committed and current on return."""
    with database.write() as connection:
        stored = stored_ids(connection, [run.id for run in whole_runs])
        write_runs(connection, [run for run in whole_runs if run.id not in stored])


def save_traces(
    database: Database,
    traces: dict[str, list[Span]],
    assemble: Callable[[str, list[Span]], Assembled],
    patience: float,
) -> None:
    """Adds spans to those that each run has, and stores the run that they make together. All or nothing."""
    learn_environment()
    with database.write(patience) as connection:
        lock_traces(connection, list(traces))
        earlier = load_spans(connection, list(traces))
        assembled, packers, rows = [], {}, []
        for run_id, arrived in traces.items():
            kept = list({span.id: span for span in (*earlier.get(run_id, ()), *arrived)}.values())
            run, settles_as = assemble(run_id, kept)
            assembled.append(run)
            packers[run_id] = Packer(run_id)
            rows.append(span_row(packers[run_id], kept, settles_as))
        write_span_rows(connection, rows)
        _write_whole(connection, assembled, packers)


def write_runs(connection: Connection, whole_runs: list[Run]) -> None:
    by_id = {run.id: run for run in whole_runs}
    packers = {run_id: Packer(run_id) for run_id in by_id}
    kept = load_spans(connection, list(by_id))  # They refer to their run's texts, which get new numbers.
    write_span_rows(connection, [span_row(packers[run_id], kept[run_id], None) for run_id in kept])
    _write_whole(connection, list(by_id.values()), packers)


def _write_whole(connection: Connection, whole_runs: list[Run], packers: dict[str, Packer]) -> None:
    replaced = sorted(stored_ids(connection, list(packers)))
    former_texts = _shared_texts(connection, replaced)
    clear_derived(connection, replaced)
    clear_contents(connection, replaced)
    write_changes(connection, [Change(run, (), packers[run.id]) for run in whole_runs])
    loose = sorted(former_texts - _shared_texts(connection, replaced))
    insert_rows(connection, schema.loose_texts, [(digest,) for digest in loose], on_conflict="DO NOTHING")
    prices = own_prices(connection)
    for run in whole_runs:
        price_run(run, prices)
        diagnose(run)
        if run.mark or run.note:
            connection.execute(_SET_DERIVED, {"run_id": run.id, "mark": run.mark, "note": run.note and clean(run.note)})
    _write_derived(connection, whole_runs)


def _shared_texts(connection: Connection, ids: list[str]) -> set[bytes]:
    links = schema.run_texts.c
    return set(connection.scalars(select(links.hash).where(links.run_id.in_(ids)))) - {None} if ids else set()


def clear_derived(connection: Connection, ids: list[str]) -> None:
    if ids:
        rollups.note_changes(connection, ids)
        for table in DERIVED_TABLES:
            connection.execute(delete(table).where(table.c.run_id.in_(ids)))


def _write_derived(connection: Connection, diagnosed: list[Run]) -> None:
    if not diagnosed:
        return
    rows: dict[Table, list[tuple[Any, ...]]] = defaultdict(list)
    summaries = []
    versions: dict[str, tuple[str, ...]] = {}
    for run in diagnosed:
        found, calls, main = versions_in(run), _call_rows(run), main_finding(run)
        versions |= {version.id: (version.id, version.kind, version.name, version.text) for version in found}
        rows[schema.calls] += calls
        rows[schema.run_versions] += [(run.id, version.id) for version in found]
        rows[schema.savings] += [(run.id, s.kind, clean(s.subject), s.ms, s.tokens) for s in all_savings(run)]
        for number, finding in enumerate(run.findings):
            row = (
                run.id,
                number,
                finding.kind,
                finding.severity,
                finding.cause,
                clean(finding.tool or ""),
                finding.step,
            )
            rows[schema.findings].append(row)
        summaries.append({
            "run_id": run.id,
            "rules": RULES_VERSION,
            "verdict": run.verdict,
            "cost_usd": run.cost_usd,
            "problem": main.kind if main else next((finding.kind for finding in run.findings), None),
            "prompt": next((version.id for version in found if version.kind == "prompt"), None),
            "slowest_ms": max((call[6] for call in calls if call[6] is not None), default=None),
        })  # fmt: skip
    insert_rows(connection, schema.versions, sorted(versions.values()), on_conflict="DO NOTHING")
    for table, new_rows in rows.items():
        insert_rows(connection, table, new_rows, on_conflict="DO NOTHING")
    connection.execute(_SET_DERIVED, summaries)
    rollups.roll_up(connection, leave=rollups.note_changes(connection, [run.id for run in diagnosed]))


def _call_rows(run: Run) -> list[tuple[Any, ...]]:
    """The calls that were really made. A cached or cancelled one has a time that says nothing about its speed."""
    names = {name: clean(name) for name in {step.name for step in run.steps}}
    return [
        (
            *(run.id, step.index, step.kind, names[step.name], step.provider or "", int(step.status == "error")),
            step.duration_ms if step.status in ("ok", "error") and not step.cache_hit else None,
            *(step.input_tokens, step.output_tokens, step.cost_usd),
            *(step.first_token_ms, step.load_ms, step.prefill_ms, step.decode_ms),
        )
        for step in run.steps
        if step.kind in ("model", "tool", "retriever") and not step.reused
    ]
