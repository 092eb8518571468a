import os

import pytest
from support.commands import refusal, steplens_command, steplens_json
from support.records import reply, run_of, turn

import steplens
from steplens.tracing.records import now_us
from steplens.tracing.store import housekeeping
from steplens.tracing.store.database import open_database
from steplens.tracing.store.derived import add_runs
from steplens.tracing.store.documents import Collection
from steplens.tracing.store.filters import RunFilter

DAY_US = 86_400_000_000


@pytest.fixture
def runs(database):
    """One a day, oldest first, 100 KB each."""
    made = [
        run_of(
            *turn("t", {}, f"day{age:02} " + os.urandom(50_000).hex()), reply("Hi."), started_us=now_us() - age * DAY_US
        )
        for age in range(30, 0, -1)
    ]
    add_runs(database, made)
    return made


def test_prune_shows_first_keeps_what_is_noted_and_gives_space_back(either_database, runs, traces):
    traces.review(runs[0].id, note="Keep this")
    assert "--older-than" in refusal("prune")
    shown = steplens_command("prune", "--older-than", 10.5, stdin="").stdout
    assert "To delete: 19 runs" in shown and "Nothing was deleted" in shown and len(traces.runs()) == 30
    done = steplens_json("prune", "--older-than", 10.5, "--yes")
    assert done["deleted"] == 19 and done["bytes_after"] < done["bytes_before"] - 1_500_000
    assert set(traces.runs()["id"]) == {run.id for run in [runs[0], *runs[20:]]}
    assert (len(traces.runs(search="day20")), traces.stats()["calls"].max()) == (0, 22)


def test_pruning_by_size_takes_the_oldest_that_nothing_refers_to(runs, database):
    plan = housekeeping.plan_pruning(database, RunFilter(), 1_500_000, {runs[1].id})
    assert plan.ids[:2] == [runs[0].id, runs[2].id] and plan.kept == 1
    housekeeping.prune(database, plan.ids)
    assert database.path.stat().st_size == pytest.approx(1_500_000, rel=0.15)


def test_copying_to_postgresql_and_back_keeps_everything(postgres, runs, database, traces):
    traces.review(runs[0].id, note="看这个")
    Collection(database, "setups", dict).put("mine", {"prompt": "你好"})
    url = postgres.new_database()
    assert steplens_json("copy", url)["runs"] == 30
    assert "not empty" in refusal("copy", url)
    housekeeping.copy_database(open_database(url), open_database("back.db"))
    for copied in (steplens.connect(url), steplens.connect("back.db")):
        assert [copied.run(run.id) for run in runs] == [traces.run(run.id) for run in runs]
        assert copied.stats().equals(traces.stats())
        assert Collection(copied.database, "setups", dict).all() == {"mine": {"prompt": "你好"}}
