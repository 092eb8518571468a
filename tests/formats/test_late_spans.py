from concurrent.futures import ThreadPoolExecutor
from itertools import permutations

import msgspec
import pytest
from sqlalchemy import func, select
from support.spans import TRACE, outline, request, span, weather_trace

from steplens.tracing.formats.ingest import Intake
from steplens.tracing.formats.otlp import spans_in_json
from steplens.tracing.store import schema, spans
from steplens.tracing.store.database import Database

pytestmark = pytest.mark.usefixtures("either_database")
KEY = "sk-proj-4f9aB7cD2eF1gH8iJ3kL6mN0"


def send(database, *given):
    intake = Intake(database, "otlp", is_live=True)
    intake.add(spans_in_json(request(*given)))
    intake.commit()
    assert intake.problems == []


def test_any_order_and_any_repeats_give_the_same_run(traces):
    send(traces.database, *weather_trace())
    whole = traces.run(TRACE)
    for number, order in enumerate(permutations(range(4)), 1):
        parts = weather_trace(f"{number:032x}")
        for position in (*order, order[1]):
            send(traces.database, parts[position])
        assert msgspec.structs.replace(traces.run(f"{number:032x}"), id=TRACE) == whole
    assert traces.stats()["calls"].sum() == 3 * 25


def test_two_servers_can_each_take_a_part(traces):
    servers = [Database(traces.database.location) for _ in range(4)]
    ids = [f"{number:032x}" for number in range(1, 9)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: [send(servers[n], weather_trace(each)[n]) for each in ids], range(4)))
    for server in servers:
        server.engine.dispose()
    assert {(len(run.steps), run.status) for run in map(traces.run, ids)} == {(3, "ok")}


def test_a_run_without_a_root_waits_then_settles_and_can_still_be_completed(traces, monkeypatch):
    first, tool, last, root = weather_trace()
    send(traces.database, first)
    assert (traces.run(TRACE).status, traces.run(TRACE).verdict) == ("running", None)
    monkeypatch.setattr(spans, "IDLE_SECONDS", -1)
    send(traces.database, tool)
    assert traces.runs()[["status", "verdict"]].to_numpy().tolist() == [["abandoned", "failed"]]
    send(traces.database, last)
    assert (traces.run(TRACE).status, traces.run(TRACE).output) == ("ok", "Yes, it is raining.")
    send(traces.database, root)
    assert (traces.run(TRACE).name, traces.run(TRACE).verdict) == ("forecaster", "clean")


def test_a_span_whose_parent_is_in_another_service_is_a_root(traces):
    *calls, root = weather_trace()
    send(traces.database, *calls, root | {"parentSpanId": "f" * 16, "flags": 0x301})
    assert traces.run(TRACE).status == "ok"


def test_a_late_span_keeps_the_users_review_and_follows_a_rename(traces):
    send(traces.database, *weather_trace())
    traces.review(TRACE, mark="wrong", note="Too short")
    traces.rename(TRACE, "Checked", ["seen"])
    send(traces.database, span(9, 1, "audit log", 62, 63))
    run = traces.run(TRACE)
    assert (run.mark, run.note, run.steps[1].output) == ("wrong", "Too short", "Rain, 18 degrees")
    assert outline(run)[3:] == [("node", "audit log")]


def test_kept_spans_are_redacted_and_go_with_their_run(traces):
    long_one = "A long forecast. " * 50
    send(traces.database, *weather_trace(question=f"My key is {KEY}", observation=long_one))
    send(traces.database, *weather_trace(question=f"My key is {KEY}", observation=long_one + "Corrected."))
    send(traces.database, span(9, 1, f"step {KEY}", 2, 3, {"session.id": KEY, "password": "hunter2"}))
    with traces.database.read() as connection:
        kept = repr(spans.load_spans(connection, [TRACE]))
    assert "[REDACTED]" in kept and KEY not in kept and "hunter2" not in kept
    assert traces.delete(TRACE) == 1
    with traces.database.read() as connection:
        left = [connection.scalar(select(func.count()).select_from(t)) for t in (schema.spans, schema.texts)]
    assert left == [0, 0]
