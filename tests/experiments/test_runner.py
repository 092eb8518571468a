import threading
from itertools import count, groupby
from pathlib import Path

import pytest
from support.model_server import Say, ask_for

from steplens import SteplensError
from steplens.agent_core.running import RunContext, finished_run, run_agent
from steplens.agent_core.setup import Setup
from steplens.experiments import datasets, exports, phrases
from steplens.experiments.definition import Gate, address_of
from steplens.experiments.preview import preview
from steplens.experiments.records import StoredSetup, Study, create, experiments_in
from steplens.experiments.references import referenced_runs
from steplens.experiments.runner import Runner
from steplens.experiments.summary import summary_of
from steplens.tracing.analysis.prices import Price
from steplens.tracing.store.editing import set_price
from steplens.tracing.store.queries import get_run

TWO = '[[variant]]\nname = "old"\n[[variant]]\nname = "new"\nprompt = "Be exact."\n'


def questions(how_many):
    return [{"input": f"Question {n}", "expected": "42"} for n in range(how_many)]


def exact_when_told(body):
    return "42" if body["messages"][0]["content"] == "Be exact." else "142"


def calls(tool, **arguments):
    return lambda body: (
        body["messages"][-1]["content"] if body["messages"][-1]["role"] == "tool" else ask_for(tool, **arguments)
    )


def test_a_better_variant_is_named_and_every_trial_is_a_run(lab, traces):
    lab.server.script = exact_when_told
    lab.write(questions(8), TWO, repeats=2)
    summary = lab.run()
    assert phrases.headline(summary).startswith("Switch to “new”")
    assert summary.measures[1].fixed == list(range(1, 9)) and summary.measures[1].broken == []
    assert referenced_runs(lab.database) == set(traces.runs(limit=None)["id"]) and len(summary.trials) == 32
    Path("cases.csv").write_text("input\nEdited\n")
    assert summary_of(lab.database, summary.experiment.id).cases[0].input == "Question 0"


def test_flaky_cases_and_the_table_of_tools(lab):
    lab.server.script = [ask_for("lookup", order="1"), "Done.", "No idea."]
    lab.write([{"input": "a", "expected_tools": "lookup"}], '[rename]\nrefund = "pay"', repeats=2, concurrency=1)
    [measures] = lab.run().measures
    assert measures.flaky == [1] and measures.tool_choices == {"lookup": {"lookup": 1, "none": 1}}


def test_a_renamed_tool_is_scored_under_its_own_name(lab):
    lab.server.script = calls("find", order="1")
    lab.write([{"input": "a", "expected_tools": "lookup"}], '[rename]\nlookup = "find"')
    assert lab.run().rates[0].pass_rate == 1


def test_an_outage_is_set_apart_fails_a_gate_and_can_be_retried(lab):
    errors = {"Question 0": Say("Bad key", status=401), "Question 1": Say("Bad request", status=400)}
    lab.server.script = lambda body: errors.get(body["messages"][-1]["content"], "42")
    lab.write(questions(3))
    first = lab.run()
    assert [trials[0].outcome for trials in first.grid[0].values()] == ["outage", "failed", "passed"]
    assert "1 trial not scored (provider outage)" in phrases.caveats(first)[0]
    assert phrases.gate_failures(first, Gate(0.5)) == ["1 trial could not be scored."]
    errors.clear()
    assert lab.run(again=first).rates[0].pass_rate == pytest.approx(2 / 3) and len(lab.server.requests) == 4


def test_a_provider_that_never_answers_is_not_asked_for_every_trial(lab):
    lab.server.script = lambda body: Say("Bad key", status=401)
    lab.write(questions(60))
    assert lab.run().measures[0].apart == {"outage": 60} and len(lab.server.requests) < 30


def test_a_429_is_waited_out(lab):
    lab.server.script = [Say("Slow down", status=429)] * 3 + ["42"]
    lab.write(questions(1), **lab.server.setup("ollama"))  # Its client does not retry by itself.
    assert lab.run().rates[0].pass_rate == 1


def test_eight_trials_run_at_once_on_loopback(lab):
    together, busy, most = threading.Barrier(8, timeout=60), set(), []

    def model(body):
        busy.add(id(body))
        most.append(len(busy))
        together.wait()
        busy.remove(id(body))
        return "42"

    lab.server.script = model
    lab.write(questions(16))
    assert lab.run().rates[0].pass_rate == 1 and max(most) == 8


@pytest.mark.parametrize("provider", ["ollama", "openai"])
def test_ollama_gets_one_call_at_a_time_and_each_model_once(lab, provider):
    alone = threading.Lock()

    def model(body):
        if not alone.acquire(blocking=False):
            return "Queued"
        threading.Event().wait(0.02)
        alone.release()
        return "42"

    lab.server.script, lab.server.is_ollama = model, True
    variants = "".join(f'[[variant]]\nmodel = "{provider}:{name}"\n' for name in "aba")
    lab.write(questions(3), variants, **lab.server.setup(provider))
    assert [rates.pass_rate for rates in lab.run().rates] == [1, 1, 1]
    assert [name for name, _ in groupby(body["model"] for body in lab.server.requests)] == ["a", "b"]


def test_loading_the_model_is_left_out_of_a_trials_time(lab):
    lab.server.script = [Say("42", seconds=0.2, load_ms=150)]
    lab.write(questions(1), **lab.server.setup("ollama"))
    [trial] = lab.run().trials
    assert trial.duration_ms == pytest.approx(get_run(lab.database, trial.run).duration_ms - 150)


def test_stop_keeps_what_finished_and_resuming_does_the_rest(lab):
    context, number = RunContext(lab.database), count(1)
    lab.server.script = lambda body: (next(number) == 4 and context.stop.set()) or "42"
    lab.write(questions(6), concurrency=1)
    stopped = lab.run(context=context)
    assert 3 <= len(stopped.trials) <= 4 and stopped.left == 6 - len(stopped.trials)
    resumed = lab.run(again=stopped)
    assert resumed.left == 0 and resumed.trials[: len(stopped.trials)] == stopped.trials


def test_the_users_tools_are_listed_and_run_unless_fixed(lab):
    set_price(lab.database, "tiny", Price(1, 1))
    lab.server.script = calls("refund", order="7")
    rows = [{"input": "a", "expected": "Refunded", "expected_tools": "refund"}]
    for more, listed, refunds in [('[fixed]\nrefund = "Refunded."', ["lookup"], []), ("", ["lookup", "refund"], ["7"])]:
        lab.write(rows, more)
        runner = Runner(lab.read().definition, RunContext(lab.database))
        ahead = preview(lab.database, runner.definition, runner.subjects)
        assert (ahead.running_tools, ahead.model_calls) == (listed, 2) and ahead.cost_usd > 0
        assert lab.run().rates[0].pass_rate == 1 and lab.refunds == refunds


def test_a_recorded_agent_is_tested_with_no_code_and_no_side_effect(lab):
    lab.server.script = calls("refund", order="7")
    setup = Setup().changed({"tools": "shop.py:TOOLS", **lab.server.setup("openai")}, Path.cwd())
    run = finished_run(lab.database, run_agent(setup, "Refund 7", RunContext(lab.database)))
    assert [datasets.add_runs(lab.database, "mine", [run.id]) for _ in range(2)] == [1, 0]
    models = {
        "same": calls("refund", order="7"),
        "other order": calls("refund", order="8"),
        "wrong": calls("lookup", order="7"),
    }
    lab.server.script = lambda body: models[body["messages"][0]["content"]](body)
    variants = "".join(f'[[variant]]\nprompt = "{name}"\n' for name in models)
    outcomes = []
    for checks in ("", '[checks]\nexpected = "Refunded"\n'):
        lab.write([{"input": "unused"}], checks + variants, dataset="saved:mine", tools=None, model=None, base_url=None)
        outcomes.append([row[0][0].outcome for row in lab.run().grid])
    assert outcomes == [["passed", "passed", "failed"], ["passed", "no_observation", "failed"]]
    assert lab.refunds == ["7"] and run.id in referenced_runs(lab.database)


def test_a_typed_key_goes_only_to_its_own_address_and_is_not_stored(lab):
    lab.server.script = lambda body: "42"
    lab.write(questions(1), f'[[variant]]\n[[variant]]\nmodel = "openai:other"\nbase_url = "{lab.server.url}/other"')
    definition = lab.read().definition
    definition.typed_keys = {address_of(definition.variants[1].setup): "typed-key-1234"}
    study = create(lab.database, experiments_in(lab.database), Study, definition)
    Runner(definition, RunContext(lab.database)).run(study.id)
    sent = {(body["model"]) for body in lab.server.requests}, [h["authorization"] for h in lab.server.headers_seen]
    assert sent[0] == {"tiny", "other"} and sorted(sent[1]) == ["Bearer not-needed", "Bearer typed-key-1234"]
    assert "typed-key" not in repr(experiments_in(lab.database).all())


def test_code_is_never_taken_from_a_stored_experiment(lab):
    setup = Setup().changed({"tools": "shop.py:TOOLS", "prompt": "Hi"}, Path.cwd())
    stored = StoredSetup.of("a", setup)
    assert stored.restored(Setup(tools=setup.tools)) == setup and "shop.py" not in repr(stored)
    with pytest.raises(SteplensError, match="not stored"):
        stored.restored(Setup())


def test_exports_keep_text_as_text(lab):
    lab.server.script = lambda body: "=1+1"
    lab.write([{"input": "<img src=x>", "expected": "42"}], '[[variant]]\nname = "<b>"')
    summary = lab.run()
    page = exports.as_html(summary)
    assert "&lt;img src=x&gt;" in page and "<img" not in page and "<b>" not in page and "//" not in page
    assert ",'=1+1," in exports.as_csv(summary)


@pytest.mark.parametrize(
    "more, words",
    [
        ("repeat = 2", "did you mean repeats"),
        ("repeats = 0", "Bad value for repeats"),
        ("[[variant]]\nrepeats = 2", "same for every variant"),
        ('[[variant]]\nname = "a"\n[[variant]]\nname = "a"', "Two variants are called 'a'"),
        ('[[variant]]\nname = "a"\ntemprature = 1', "variant 'a': There is no setting"),
        ('[[variant]]\n[[variant]]\ndescribe = { lokup = "x" }', "no tool 'lokup'"),
        ('[checks]\ncriteria = "polite"', "need a model as judge"),
        ("model = ", "not valid TOML"),
    ],
)
def test_a_bad_file_is_refused_before_any_call(lab, more, words):
    lab.write(questions(1), more)
    with pytest.raises(SteplensError, match=words):
        lab.run()
    assert lab.server.requests == [] and experiments_in(lab.database).all() == {}
