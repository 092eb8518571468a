import json
import os
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.model_server import Say, ask_for
from support.packaging import built_wheel

from steplens.agent_core.agents import build_agent, text_of
from steplens.agent_core.presets import all_presets
from steplens.agent_core.replay.engine import run_fork
from steplens.agent_core.replay.plan import plan_fork
from steplens.agent_core.requests import ForkRequest
from steplens.agent_core.running import RunContext, finished_run, run_agent
from steplens.agent_core.setup import Setup
from steplens.experiments.datasets import load_dataset
from steplens.tracing.analysis.agents import path_of, shares_of
from steplens.tracing.diagnosis.lint import lint
from steplens.tracing.errors import SteplensError
from steplens.tracing.prompts import messages_of
from steplens.tracing.store.queries import get_run

PRESETS = ["weather", "research", "support", "team", "review"]
STARTERS = ["react", "conversational", "json", "few_shot", "strict"]
every_preset = pytest.mark.parametrize("preset", PRESETS)


def tools_of(run):
    return [step.name for step in run.of_kind("tool")]


@every_preset
def test_the_examples_run_cleanly_on_demo_with_no_network(ask, preset, monkeypatch, no_connections):
    monkeypatch.delenv("STEPLENS_OFFLINE")
    for example in all_presets()[preset].examples:
        run = ask(example, preset=preset, language="en" if example.isascii() else "zh")
        assert run.verdict == "clean" and (run.tool_calls or preset == "review"), example


@every_preset
@pytest.mark.parametrize(
    ("task", "result"), [("What is 81 divided by 3?", "27"), ("请算一下 12 乘以 12", "144"), ("15% of 80?", "12")]
)
def test_arithmetic_goes_to_the_calculator(ask, preset, task, result):
    run = ask(task, preset=preset)
    assert tools_of(run)[-1] == "calculator" and run.output.endswith(result)


@every_preset
@pytest.mark.parametrize("language", ["en", "zh"])
def test_lint_is_clean(preset, language):
    text = text_of(Setup(preset=preset, language=language))
    assert lint(text) == [] and text.prompt.isascii() == (language == "en")


@every_preset
def test_the_dataset_is_in_both_languages_and_expects_only_tools_on_offer(database, preset):
    cases = load_dataset(database, f"bundled:{preset}")
    offered = {tool["function"]["name"] for tool in text_of(Setup(preset=preset)).tools}
    assert {case.input.isascii() for case in cases} == {True, False}
    assert set() < {name for case in cases for name in case.expected_tools} <= offered


@every_preset
def test_overrides_reach_the_model_and_a_fork_runs_again(ask, database, preset):
    tool = "analyst" if preset == "team" else "calculator"
    changes = {"offer": [tool], "rename": {tool: "maths"}, "describe": {tool: "Does sums."}, "fixed": {tool: "41"}}
    run = ask("What is 6 * 7?", preset=preset, prompt="Be exact.", **changes)
    call = next(step for step in run.steps if step.tools)
    assert [(each["function"]["name"], each["function"]["description"]) for each in call.tools] == [
        ("maths", "Does sums.")
    ]
    assert messages_of(run, call)[0].content == "Be exact." and run.output.endswith("41")
    request = ForkRequest(run.id, step=run.of_kind("tool")[0].index, observation="43")
    fork = finished_run(
        database, run_fork(plan_fork(request, lambda id_: get_run(database, id_)), RunContext(database))
    )
    assert fork.verdict == "clean" and fork.output.endswith("43")


@every_preset
def test_one_built_agent_serves_many_runs_at_once(database, preset):
    setup = Setup(preset=preset, faults={"calculator": "fail:1"}, tool_retries=1)
    agent = build_agent(setup)
    with ThreadPoolExecutor(4) as pool:
        ids = list(pool.map(lambda n: run_agent(setup, f"{n} * 100", RunContext(database), agent=agent), range(1, 5)))
    for n, run in enumerate((finished_run(database, id_) for id_ in ids), 1):
        assert run.output.endswith(f"{n}00") and len(run.of_kind("tool")[-1].failed_attempts) == 1


@every_preset
def test_the_first_reply_is_the_agents_own_choice(database, preset):
    context = RunContext(database, first_reply_only=True)
    run = finished_run(database, run_agent(Setup(preset=preset), "What is 6 * 7?", context))
    assert run.status == "cancelled" and run.of_kind("model")[-1].actions
    assert [step.output for step in run.of_kind("tool")] == [None]


def test_every_preset_runs_from_the_built_package(tmp_path):
    zipfile.ZipFile(built_wheel()).extractall(tmp_path / "site")
    script = """
import json, steplens
from steplens.agent_core.presets import all_presets
from steplens.agent_core.running import *
from steplens.tracing.store.database import open_database
db = open_database()
print(json.dumps([steplens.__file__, {name: finished_run(db, run_agent(Setup(preset=name, starter="few_shot"),
    preset.examples[1], RunContext(db))).verdict for name, preset in all_presets().items()}]))
"""
    printed = subprocess.check_output([sys.executable, "-c", script], env=os.environ | {"PYTHONPATH": "site"})
    file, verdicts = json.loads(printed)
    assert file.startswith(str(tmp_path)) and verdicts == dict.fromkeys(PRESETS, "clean")


def test_tools_are_added_singly_or_by_set(ask):
    run = ask("Who was Marie Curie? Where is order A1002?", preset="review", extra_tools=["lookup", "get_order"])
    offered = [tool["function"]["name"] for tool in run.of_kind("model")[0].tools]
    assert offered == ["calculator", "wikipedia", "web_search", "run_python", "get_order"]
    assert tools_of(run) == ["wikipedia", "get_order"]


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"extra_tools": ["shell"]}, "no built-in tool"),
        ({"max_rounds": 2}, "only to a preset with a critic"),
        ({"preset": "team", "describe": {"boss": "x"}}, "researcher, coder, analyst, wikipedia"),
        ({"starter": "json", "style": "tools"}, "leave out the style"),
        ({"embeddings": "bge"}, "ollama:NAME"),
        ({"faults": {"calculator": "explode"}}, "no fault"),
        ({"faults": {"abacus": "fail"}}, "no tool 'abacus'"),
    ],
)
def test_a_setting_that_cannot_apply_is_refused(ask, changes, said):
    with pytest.raises(SteplensError, match=said):
        ask("1 + 1", **changes)


# Starting prompts


@pytest.mark.parametrize("starter", STARTERS)
@pytest.mark.parametrize("preset", ["weather", "team"])
def test_each_starter_runs_on_demo(ask, preset, starter):
    run = ask("What is 6 * 7?", preset=preset, starter=starter)
    assert (run.verdict, run.findings, run.output) == ("clean", [], "(Demo model) Result: 42")


@pytest.mark.parametrize(
    ("starter", "shown", "action", "answer"),
    [
        ("react", "Final Answer: your answer", "Action: calculator\nAction Input: 6*7", "Final Answer: 42"),
        ("few_shot", '{"expression": "8 * 9"}', "Action: calculator\nAction Input: 6*7", "Final Answer: 42"),
        ("conversational", "AI: your reply", "For OpenAI: yes\nAction: calculator\nAction Input: 6*7", "No\nAI: 42"),
        (
            "json",
            '"action_input"',
            'I will count. {"action": "calculator", "action_input": {"expression": "6*7"}}',
            '```json\n{"action": "Final Answer", "action_input": 42}\n```',
        ),
    ],
)
def test_each_parser_reads_what_its_prompt_asks_for(ask, model_server, starter, shown, action, answer):
    run = ask("6 times 7?", "Hmm.", action, answer, starter=starter)
    assert shown in model_server.requests[0]["messages"][0]["content"]
    assert (run.output, run.of_kind("tool")[0].output) == ("42", "42")
    assert [finding.kind for finding in run.findings] == ["parse_error"]


def test_few_shot_examples_use_only_tools_on_offer_by_the_names_shown(ask, model_server):
    ask("?", "Final Answer: no", starter="few_shot", offer=["calculator"], rename={"calculator": "maths"})
    ask("?", "Final Answer: no", starter="few_shot", offer=["get_time"])
    first, second = (request["messages"][0]["content"] for request in model_server.requests)
    assert "Action: maths\n" in first and "get_weather" not in first and '{"zone": "(the zone)"}' in second


def test_strict_adds_its_rule_to_the_prompt(ask, model_server):
    ask("?", "No.", starter="strict", prompt="Be kind.")
    assert model_server.requests[0]["messages"][0]["content"].startswith("Be kind.\n\nAlways use a tool")


# The team


def test_time_and_tokens_are_told_apart_by_agent(ask):
    run = ask(
        "Two things.",
        ask_for("analyst", problem="6 times 7"),
        Say(calls=[("calculator", {"expression": "6*7"})], tokens=(20, 2)),
        Say("42", tokens=(30, 3)),
        ask_for("coder", task="Nothing"),
        Say("Done.", tokens=(5, 1)),
        "It is 42.",
        preset="team",
    )
    shares = shares_of(run)
    assert [(each.name, len(each.models), [tool.name for tool in each.tools], each.tokens) for each in shares] == [
        ("team", 3, [], 330),
        ("analyst", 2, ["calculator"], 55),
        ("coder", 1, [], 6),
    ]
    assert 0 < sum(share.duration_ms for share in shares) <= run.duration_ms
    assert [hop.name for hop in path_of(run)] == ["team", "analyst", "calculator", "analyst", "team", "coder", "team"]


def test_a_change_to_a_members_tool_reaches_that_member(ask):
    run = ask("What is 6 * 7?", preset="team", describe={"calculator": "Does sums."}, fixed={"calculator": "41"})
    assert run.of_kind("model")[1].tools[0]["function"]["description"] == "Does sums." and run.output.endswith("41")


def test_a_members_empty_answer_is_an_error_that_the_supervisor_sees(ask):
    run = ask("?", ask_for("coder", task="Go"), "", "It failed.", preset="team")
    assert (run.verdict, run.steps[1].output) == ("recovered", "Error: the coder gave an empty answer.")


def test_a_fork_can_run_a_member_live(ask, database):
    request = ForkRequest(ask("6 * 7", preset="team").id, question="5 * 5", live=["analyst"])
    fork = finished_run(
        database, run_fork(plan_fork(request, lambda id_: get_run(database, id_)), RunContext(database))
    )
    assert fork.output.endswith("25") and tools_of(fork) == ["analyst", "calculator"]


# The writer and the critic


def test_they_go_round_until_the_critic_accepts(ask, model_server):
    run = ask("A slogan.", "Ride.", "I cannot ACCEPT it: too short.", "Ride on.", "**Accept**", preset="review")
    assert (run.verdict, run.output) == ("clean", "Ride on.")
    assert [hop.name for hop in path_of(run)] == ["writer", "critic", "writer", "critic"]
    *_, draft, critique = model_server.requests[2]["messages"]
    assert draft["content"] == "Ride." and critique["content"].endswith("too short.")


def test_at_the_limit_of_rounds_the_last_draft_is_kept(ask):
    run = ask("A slogan.", "One.", "REVISE", "Two.", "REVISE", preset="review", max_rounds=2)
    assert (run.status, run.output) == ("limit", "Two.")
    assert any("accepted no draft in 2 rounds" in finding.message for finding in run.findings)
