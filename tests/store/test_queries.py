"""Each test runs on SQLite and on PostgreSQL."""

import random

import numpy as np
import pytest
from msgspec.structs import replace
from support.records import START_US, reply, result, run_of, turn
from support.scripted import FINAL, act, record_react

import steplens
from steplens.tracing.analysis.prices import Price
from steplens.tracing.store import derived, editing, queries, summaries
from steplens.tracing.store.derived import add_runs
from steplens.tracing.store.filters import RunFilter
from steplens.tracing.store.rollups import HOUR_US

pytestmark = pytest.mark.usefixtures("either_database")


def test_an_empty_database_answers_every_query(traces, database):
    assert [len(frame) for frame in (traces.runs(), traces.slowest(), traces.stats(), traces.problems())] == [0] * 4
    assert {"id", "started_at", "verdict"} <= set(traces.runs()) and "p99_ms" in traces.stats()
    assert summaries.run_overview(database, RunFilter())["runs"] == 0
    with pytest.raises(steplens.SteplensError, match="no run"):
        traces.run("last")


def test_a_run_comes_back_whole(traces, database):
    run = run_of(
        *turn("get_weather", {"city": "上海", "n": [1, 2.5, None]}, "rain " * 100),
        reply("Rain."),
        tags=["a"],
        labels={"k": 1},
    )
    add_runs(database, [run])
    assert traces.run(run.id[:-2]) == run
    assert traces.run(run.id).to_dict()["started_at"] == "2027-01-03T18:13:20.000000+00:00"


@pytest.mark.parametrize("recent_runs", [0, 1000])
@pytest.mark.parametrize(
    "needle", ["上海", "100%", "a_b", 'say "hi"', "C:\\temp", "ÉCOLE", "PARIS", "' OR 1=1 --", "[x]*é"]
)
def test_search_finds_plain_text_in_short_and_long_texts(traces, database, needle, recent_runs, monkeypatch):
    monkeypatch.setattr(queries, "_RECENT_RUNS", recent_runs)
    text = f"<{needle.lower()}>"
    holding = [
        run_of(reply("No."), input=text),
        run_of(*turn("t", {"q": text}, "x"), reply("No.")),
        run_of(*turn("t", {}, "long " * 100 + text), reply("No.")),
    ]
    add_runs(database, [*holding, run_of(reply("1000 axb 上 海 xé"))])
    assert set(traces.runs(search=needle)["id"]) == {run.id for run in holding}


def test_filters_and_paging(traces, database):
    failed = run_of(reply(""), started_us=START_US + 3, project="other", tags=["x%"], conversation="c")
    clean = [run_of(reply("Hi."), input="Hi", started_us=START_US + n) for n in range(3)]
    add_runs(database, [failed, *clean])
    traces.review(failed.id, mark="wrong", note="Look at this")
    for where in (
        {"verdict": "failed"},
        {"finding": "empty_answer"},
        {"project": "other"},
        {"tag": "x%"},
        {"mark": "wrong"},
        {"noted": True},
        {"search": "at this"},
        {"conversation": "c"},
    ):
        assert list(traces.runs(**where)["id"]) == [failed.id], where
    assert list(traces.runs(limit=2, offset=1)["id"]) == [clean[2].id, clean[1].id]
    with pytest.raises(steplens.SteplensError, match="choose from"):
        traces.runs(verdict="bad")


def test_renaming_keeps_the_review(traces, database):
    add_runs(database, [run := run_of(reply("Hi."))])
    traces.review(run.id, mark="right", note="Good")
    traces.rename(run.id, "checkout", ["v2"])
    [row] = traces.runs(tag="v2").itertuples()
    assert (row.name, row.mark, row.note) == ("checkout", "right", "Good")


@pytest.mark.parametrize("gap_us", [HOUR_US // 20, HOUR_US * 7], ids=["hours", "weeks"])
def test_percentiles_and_slowest_steps_are_exact_under_filters_and_follow_deletions(traces, database, gap_us):
    draw = random.Random(1)
    runs = [
        run_of(
            reply("", ms=draw.lognormvariate(5, 1)),
            result("t", {}, "x", ms=draw.lognormvariate(5, 1)),
            started_us=START_US + n * gap_us,
            project="ab"[n % 2],
        )
        for n in range(120)
    ]
    for start in range(0, 120, 30):
        add_runs(database, runs[start : start + 30])

    def check(kept, **where):
        times = [run.steps[1].duration_ms for run in kept]
        [row] = traces.stats(**where).query("kind == 'tool'").itertuples()
        assert [row.calls, row.p50_ms, row.p95_ms, row.p99_ms] == pytest.approx(
            [len(times), *np.percentile(times, [50, 95, 99])], rel=1e-4
        )
        slowest = sorted((step.duration_ms for run in kept for step in run.steps), reverse=True)
        assert list(traces.slowest(10, **where)["duration_ms"]) == slowest[:10]

    check(runs)
    check(runs[1::2], project="b")
    check(runs[7:93], since_us=runs[7].started_us, until_us=runs[93].started_us)
    traces.delete(*(run.id for run in runs[10:70]))
    check(runs[:10] + runs[70:])
    add_runs(database, [runs[40]])
    check([*runs[:10], runs[40], *runs[70:]])
    check([*runs[:10], runs[40], *runs[70:]], status="ok")


def test_problems_are_ranked_by_the_runs_that_they_broke(traces, database):
    recovered = [run_of(*turn("t", {}, "x", status="error", error="down"), reply("Sorry.")) for _ in range(3)]
    add_runs(database, [*recovered, run_of(reply("", name="small"), input="Hi")])
    assert traces.problems()[["kind", "runs", "failed"]].values.tolist() == [
        ["empty_answer", 1, 1],
        ["tool_error", 3, 0],
    ]
    split = summaries.problem_split(database, RunFilter(finding="tool_error"))
    assert (split["model"], split["tool"], split["trend"][0]["runs"]) == (
        [{"model": "tiny", "runs": 3}],
        [{"tool": "t", "runs": 3}],
        3,
    )


def test_old_runs_get_new_findings_when_the_rules_change(traces, monkeypatch):
    from steplens.tracing.diagnosis import rules as diagnosis

    with monkeypatch.context() as old_rules:
        old_rules.setattr(diagnosis, "_RULES", ())
        old_rules.setattr(derived, "RULES_VERSION", -1)
        record_react("Hm.", FINAL, handle_parsing_errors=True)
        assert len(traces.runs(finding="parse_error")) == 0
    assert len(traces.runs(finding="parse_error", verdict="recovered")) == 1


def test_a_users_price_applies_to_stored_runs(traces, database):
    run = run_of(
        reply("Hi.", input_tokens=10**6, output_tokens=0, provider="openai", endpoint="https://gateway.example")
    )
    add_runs(database, [run])
    assert traces.run(run.id).cost_usd is None
    editing.set_price(database, "tiny", Price(2, 0))
    assert traces.run(run.id).cost_usd == traces.stats()["cost_usd"][0] == traces.runs()["cost_usd"][0] == 2


def test_versions_have_their_runs_figures(database):
    add_runs(database, [run_of(reply(text), prompt=prompt) for text, prompt in (("", "A"), ("Hi.", "A"), ("Hi.", "B"))])
    rows = {row["text"]: (row["runs"], row["failed"]) for row in summaries.version_rows(database, RunFilter())}
    assert rows == {"A": (2, 1), "B": (1, 0), "Get the forecast for a city.": (3, 1)}


def test_deleting_a_run_keeps_the_text_that_another_shares(traces, database):
    first = run_of(*turn("t", {}, "shared " * 100), reply("Hi."))
    add_runs(database, [first, replace(first, id="second")])
    assert traces.delete(first.id) == 1
    assert traces.run("second").steps[1].output == "shared " * 100


def test_a_growing_prompt_takes_room_in_proportion_to_the_run(database):
    def stored_characters(calls):
        record_react(*[act("search", f"{calls} {n} " + "x" * 300) for n in range(calls)], FINAL, max_iterations=None)
        with database.read() as connection:
            tables = {"texts": "body", "run_texts": "body", "steps": "detail"}
            return sum(
                connection.exec_driver_sql(f"SELECT sum(length({column})) FROM {table}").scalar()
                for table, column in tables.items()
            )

    small = stored_characters(10)
    assert stored_characters(80) - small < 8 * small


@pytest.mark.parametrize("narrowed", [{}, {"project": "few"}, {"project": "many"}])
def test_search_pages_through_older_runs_in_order(traces, database, monkeypatch, narrowed):
    monkeypatch.setattr(queries, "_RECENT_RUNS", 2)
    stored = [
        run_of(
            reply("rain. " * 900 * (n % 2) + "下雨" * (n < 25)),
            project="many" if n % 5 else "few",
            started_us=START_US + n,
        )
        for n in range(30)
    ]
    add_runs(database, stored)
    wanted = [run.id for run in reversed(stored[:25]) if narrowed.get("project", run.project) == run.project]
    pages = [traces.runs(search="下雨", limit=4, offset=offset, **narrowed)["id"] for offset in range(0, 28, 4)]
    assert [run_id for page in pages for run_id in page] == wanted
