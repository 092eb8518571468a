import json
import re
from collections import Counter
from itertools import count, product
from pathlib import Path

import pytest
from support.commands import steplens_json
from support.model_server import Say, ask_for

from steplens import SteplensError
from steplens.agent_core.running import RunContext, finished_run, run_agent
from steplens.agent_core.setup import Setup
from steplens.experiments.references import referenced_runs
from steplens.experiments.tune_records import TuneRequest, create_tuning, tunings_in
from steplens.experiments.tune_report import TuneResult
from steplens.experiments.tune_split import split_cases
from steplens.experiments.tune_terms import Vocabulary
from steplens.experiments.tuner import Tuner, unfinished_tuning

TOPICS = {"lookup": ("parcel", "tracking"), "refund": ("money", "cancel")}
MARKS = ["zz" + "".join(letters) for letters in product("abcdef", repeat=2)]  # One for each case, to trace its text.
ROWS = [
    {"input": f"Please help with my {words[n % 2]} {MARKS[16 * number + n]}", "expected_tools": tool}
    for number, (tool, words) in enumerate(TOPICS.items())
    for n in range(16)
]


def functions(body):
    return [tool["function"] for tool in body["tools"]]


def question(body):
    return next(message["content"] for message in body["messages"] if message["role"] == "user")


def reader(body):
    """Chooses the tool whose description shares the request's topic, or else the first."""
    if body["messages"][-1]["role"] == "tool":
        return "All done."
    return ask_for(
        max(functions(body), key=lambda f: question(body).split()[-2] in f["description"])["name"], order="1"
    )


def ignorer(body):
    return ask_for(functions(body)[0]["name"], order="1")


def tune(lab, context=None, **flags):
    request = TuneRequest.of(lab.read(), flags)
    tuner = Tuner(request, context or RunContext(lab.database))
    tuning = unfinished_tuning(lab.database, request) or create_tuning(lab.database, request)
    tuner.run(tuning.id)
    tuning = tunings_in(lab.database).get(tuning.id)
    return TuneResult.of(tuning) if tuning.stage == "done" else None


def held_out_marks(lab, budget=400):
    return {ROWS[position]["input"].split()[-1] for position in split_cases(lab.read().definition, budget, 0).held_out}


def test_the_command_proves_a_gain_with_no_writer_and_no_tool_running(lab, traces):
    lab.server.script = reader
    printed = steplens_json("tune", lab.write(ROWS, temperature=0), "--budget", 200)
    assert (printed["before"], printed["after"], printed["verdict"]) == (0.5, 1, "better")
    assert "money" in printed["describe"]["refund"] and printed["describe"]["refund"].startswith("Refund an order.")
    assert (
        printed["added_tokens"] > 0
        and len(printed["fixed"]) == 8
        and (printed["rename"], printed["prompt"]) == ({}, None)
    )
    assert printed["model_calls"] == len(lab.server.requests) == len(referenced_runs(lab.database))
    assert max(Counter(map(json.dumps, lab.server.requests)).values()) == 1 and lab.refunds == []


def test_a_model_that_ignores_descriptions_is_not_reported_as_improved(lab):
    lab.server.script = ignorer
    lab.write(ROWS)
    result = tune(lab).as_json()
    assert (result["verdict"], result["describe"], result["rename"], result["prompt"]) == ("unclear", {}, {}, None)
    assert result["before"] == result["after"] == 0.5 and result["headline"].startswith("Nothing that was tried helped")


def test_text_that_only_memorises_the_training_cases_is_not_advised(lab):
    lab.server.script = lambda body: ask_for(
        max(functions(body), key=lambda f: question(body).split()[-1] in f["description"])["name"], order="1"
    )
    lab.write(ROWS)
    result = tune(lab, budget=120)
    assert result.found != result.original and result.keeps_original and result.as_json()["describe"] == {}


@pytest.mark.parametrize("budget, expected", [(20, ""), (45, ""), (70, "done")])
def test_the_budget_is_a_hard_cap(lab, budget, expected):
    lab.server.script = ignorer  # With a check on the answer, it calls tools until it is stopped.
    lab.write([row | {"expected": expected} for row in ROWS])
    assert tune(lab, budget=budget).tuning.calls == len(lab.server.requests) <= budget


def test_whole_runs_are_used_when_the_answer_is_scored(lab):
    lab.server.script = reader
    lab.write([row | {"expected": "done"} for row in ROWS], '[fixed]\nrefund = "Fine."')
    assert tune(lab).proof.comparison.verdict == "better" and lab.refunds == []


def writer_or_agent(body):
    """Only the writer knows the word to which the agent responds."""
    if body["model"] == "writer":
        return "```\nReimbursements.\n```" if "description of refund:" in question(body) else "```\nUseful.\n```"
    wants_refund = question(body).split()[-2] in TOPICS["refund"]
    chosen = [f for f in functions(body) if wants_refund and "Reimbursements" in f["description"]]
    return ask_for((chosen or functions(body))[0]["name"], order="1")


def test_a_writer_improves_a_description_and_never_sees_a_held_out_case(lab):
    lab.server.script = writer_or_agent
    lab.write(ROWS)
    result = tune(lab, writer="openai:writer", lock=["order"])
    assert result.changes["describe"]["refund"] == "Reimbursements." and result.proof.comparison.verdict == "better"
    assert result.tuning.calls == len(lab.server.requests) <= 400
    held_out, asked = held_out_marks(lab), []
    for body in lab.server.requests:
        is_writer = body["model"] == "writer"
        seen = json.dumps(body if is_writer else [body["tools"], body["messages"][0]])
        assert not held_out & set(re.findall(r"zz\w\w", seen))
        asked.append(not is_writer and question(body).split()[-1] in held_out)
    assert asked == sorted(asked) and sum(asked) == 2 * len(held_out)  # Only at the very end, and once for each side.


def test_the_writers_calls_count_against_the_cap(lab):
    number = count()
    lab.server.script = lambda body: f"```\nTry {next(number)}.\n```" if body["model"] == "writer" else ignorer(body)
    lab.write(ROWS)
    assert tune(lab, writer="openai:writer", budget=90).tuning.calls == len(lab.server.requests) == 90 - 16
    assert next(number) > 1


def test_a_stopped_search_resumes_without_repeating_a_finished_call(lab):
    context, number = RunContext(lab.database), count(1)
    lab.server.script = lambda body: (next(number) == 25 and context.stop.set()) or reader(body)
    lab.write(ROWS, concurrency=1)
    assert tune(lab, context) is None
    result = tune(lab)
    assert result.proof.comparison.verdict == "better" and result.tuning.calls == len(lab.server.requests)
    assert len(lab.server.requests) - len(set(map(json.dumps, lab.server.requests))) <= 1
    assert len(tunings_in(lab.database).all()) == 1


def test_an_outage_ends_the_search_and_is_not_scored(lab):
    lab.server.script = lambda body: Say("Bad key", status=401)
    lab.write(ROWS)
    with pytest.raises(SteplensError, match=r"refused the API key.*can be resumed"):
        tune(lab)
    lab.server.script = reader
    assert tune(lab).proof.before == 0.5


def test_opaque_names_are_replaced_also_in_the_prompt_unless_locked(lab):
    lab.server.script = lambda body: ask_for(
        max(functions(body), key=lambda f: question(body).split()[-2] in f["name"])["name"], order="1"
    )
    vague = '[rename]\nlookup = "fn_0"\nrefund = "fn_1"\n[describe]\nlookup = "Handles it."\nrefund = "Handles it."'
    lab.write(ROWS, vague, prompt="Prefer fn_1.")
    result = tune(lab)
    name = result.changes["rename"]["refund"]
    assert set(name.split("_")) == set(TOPICS["refund"]) and result.changes["prompt"] == f"Prefer {name}."
    assert f"refund.name = {name!r}" in result.as_python() and result.proof.after == 1
    lab.server.requests.clear()
    assert tune(lab, lock=["names", "prompt"], budget=100).keeps_original
    assert {f["name"] for body in lab.server.requests for f in functions(body)} == {"fn_0", "fn_1"}
    assert {body["messages"][0]["content"] for body in lab.server.requests} == {"Prefer fn_1."}


def test_a_wrong_argument_gets_example_values(lab):
    def model(body):
        said = functions(body)[0]["parameters"]["properties"]["order"].get("description", "")
        return ask_for(functions(body)[0]["name"], order="A-1" if "A-1" in said else "1")

    lab.server.script = model
    lab.write([{"input": row["input"], "expected_arguments": '{"lookup": {"order": "A-1"}}'} for row in ROWS[:16]])
    assert tune(lab).changes == {"describe_argument": {"lookup.order": 'For example: "A-1"'}}


def react_reader(body):
    prompt = body["messages"][-1]["content"]
    instructions, _, turn = prompt.rpartition("Question: ")
    if "Observation:" in turn:
        return "Final Answer: All done."
    [refund] = [line for line in instructions.splitlines() if line.startswith("refund")]
    tool = "refund" if turn.splitlines()[0].split()[-2] in refund else "lookup"
    return f'I act.\nAction: {tool}\nAction Input: {{"order": "1"}}'


@pytest.mark.parametrize("style, is_recorded", [("tools", True), ("react", True), ("react", False)])
def test_recorded_and_text_agents_can_be_tuned(lab, style, is_recorded):
    lab.server.script = react_reader if style == "react" else reader
    setup = Setup().changed({"tools": "shop.py:TOOLS", "style": style, **lab.server.setup("openai")}, Path.cwd())
    run = finished_run(lab.database, run_agent(setup, "Where is my parcel now", RunContext(lab.database)))
    lab.write(ROWS, **({"recorded": run.id, "tools": None} if is_recorded else {"style": style}))
    proof = tune(lab).proof
    assert (proof.before, proof.after) == (0.5, 1) and lab.refunds == []


def test_the_users_own_agent_can_be_tuned(lab):
    Path("mine.py").write_text(
        "from langchain.agents import create_agent\nfrom shop import TOOLS\n"
        "def build(model, tools=TOOLS):\n    return create_agent(model, tools)\n"
    )
    lab.server.script = reader
    lab.write(ROWS, tools=None, agent="mine.py:build")
    assert tune(lab).proof.after == 1 and lab.refunds == []


@pytest.mark.parametrize(
    "rows, flags, words",
    [
        (ROWS[:5] * 4, {}, "at least 12 different cases.*there are 5: add 7 more"),
        (ROWS, {"budget": 10}, "allow at least 20"),
        (ROWS, {"lock": ["nmes"]}, "Cannot lock 'nmes'"),
    ],
)
def test_what_cannot_work_is_refused_before_any_call(lab, rows, flags, words):
    lab.write(rows)
    with pytest.raises(SteplensError, match=words):
        tune(lab, **flags)
    assert lab.server.requests == []


def test_the_split_is_balanced_seeded_and_keeps_duplicates_together(lab):
    lab.write(ROWS + [{"input": row["input"].upper() + "?", "expected_tools": "lookup"} for row in ROWS])
    definition = lab.read().definition
    split = split_cases(definition, 400, 0)
    assert Counter(definition.cases[n].expected_tools[0] for n in split.held_out) == {"lookup": 8, "refund": 8}
    assert not {n % 32 for n in split.held_out} & {n % 32 for n in split.training}
    assert split == split_cases(definition, 400, 0) != split_cases(definition, 400, 1)


def test_chinese_requests_give_terms():
    vocabulary = Vocabulary(
        {"a": ["请问北京的天气怎么样", "帮我查上海天气", "明天天气好吗"], "b": ["帮我查订单", "我的订单到哪了"]}
    )
    assert (vocabulary.best_terms("a", 1), vocabulary.best_terms("b", 1)) == (["天气"], ["订单"])


def test_secrets_and_addresses_reach_neither_terms_nor_examples():
    private = ["Reset it, password=swordfish", "Write to quentin@example.com", "Reset card 4111 1111 1111 1111"]
    vocabulary = Vocabulary({"a": [*private, "Reset my login"]})
    assert vocabulary.typical_requests("a", 9) == ["Reset my login"]
    assert not {"swordfish", "quentin"} & set(vocabulary.best_terms("a", 99))
