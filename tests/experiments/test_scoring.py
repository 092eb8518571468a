import json
from pathlib import Path

import pytest
from support.model_server import Say, ask_for

from steplens.experiments import matching
from steplens.tracing.analysis.prices import Price
from steplens.tracing.store.editing import set_price


@pytest.mark.parametrize(
    "answer, expected",
    [
        ("It is 42.", "42"),
        ("答案是４２。", "42"),
        ("42.0 km", "42"),
        ("from 40-42", "42"),
        ("1,190 yuan", "1190"),
        ("依次是1，190", "190"),
        ("$3.50", "3.5"),
        ("It is RAINING", "rain"),
        ("New\n York", "new york"),
        ("首都是Paris市", "Paris"),
    ],
)
def test_contains(answer, expected):
    assert matching.contains(answer, expected)


@pytest.mark.parametrize("answer", ["142", "420", "4.42", "42.5", "-42", "42,000", "1,042", "是142个"])
def test_42_is_not_in_another_number(answer):
    assert not matching.contains(answer, "42") and not matching.has_number(answer, 42, 0.1)


@pytest.mark.parametrize("answer, expected", [("incorrect", "correct"), ("I know now", "no"), ("7", "007")])
def test_a_part_of_a_word_is_not_the_word(answer, expected):
    assert not matching.contains(answer, expected)


def shop_model(body):
    if body["messages"][-1]["role"] == "tool":
        return "It costs 42."
    return Say(calls=[("lookup", {"order": "007"}), ("refund", {"order": "007"})])


CHECKS = [
    ({"expected": "42"}, None),
    ({"expected": "4"}, "contains"),
    ({"expected_exact": "it costs 42"}, None),
    ({"expected_exact": "42"}, "equals"),
    ({"expected_pattern": r"costs \d+"}, None),
    ({"expected_pattern": r"^\d"}, "matches"),
    ({"expected_number": "42.3", "tolerance": "0.3"}, None),
    ({"expected_number": "42.3"}, "number"),
    ({"expected_tools": "refund;lookup"}, None),
    ({"expected_tools": "lookup;refund", "in_order": "yes"}, None),
    ({"expected_tools": "refund;lookup", "in_order": "yes"}, "tools"),
    ({"expected_tools": "lookup;lookup"}, "tools"),
    ({"expected_tools": "lookup", "no_other_tools": "yes"}, "tools"),
    ({"expected_tools": "none"}, "tools"),
    ({"expected_arguments": '{"lookup": {"order": "007"}}'}, None),
    ({"expected_arguments": '{"lookup": {"order": 7}}'}, "arguments"),
    ({"no_errors": "yes", "max_seconds": "500", "max_cost": "1"}, None),
    ({"max_seconds": "0"}, "time"),
    ({"max_cost": "0.0001"}, "cost"),
]


def test_each_failed_case_says_which_check_failed(lab):
    set_price(lab.database, "tiny", Price(10, 10))
    lab.server.script = shop_model
    lab.write([{"input": "Go"} | checks for checks, _ in CHECKS])
    found = [trials[0] for trials in lab.run().grid[0].values()]
    assert [[check.name for check in trial.checks if not check.passed] for trial in found] == [
        [name] if name else [] for _, name in CHECKS
    ]
    assert [trial.passed for trial in found] == [name is None for _, name in CHECKS]


def test_a_case_with_nothing_to_check_tests_only_for_errors(lab):
    lab.server.script = [ask_for("missing"), "Sorry.", "Hello."]
    lab.write([{"input": "a"}, {"input": "b"}], concurrency=1)
    first, second = (trials[0] for trials in lab.run().grid[0].values())
    assert first.passed is False and "unknown_tool" in first.reason
    assert second.passed and "only for errors" in second.checks[0].reason


def test_the_judge_keeps_its_reason_and_a_bad_reply_is_retried_without_the_agent(lab):
    verdicts = {"polite": '```json\n{"reason": "It says please.", "passed": true}\n```', "short": "Hard to say"}
    lab.server.script = lambda body: (
        verdicts[json.loads(body["messages"][-1]["content"])["criteria"]] if body["model"] == "judge" else "Please."
    )
    lab.write([{"input": "a", "criteria": name} for name in verdicts], judge="openai:judge")
    first = lab.run()
    assert first.grid[0][0][0].checks[0].reason == "It says please."
    assert first.measures[0].apart == {"scorer_error": 1} and first.rates[0].pass_rate == 1
    verdicts["short"] = '{"reason": "Too long.", "passed": false}'
    assert lab.run(again=first).grid[0][1][0].reason == "judge: Too long."
    assert [body["model"] for body in lab.server.requests] == ["tiny"] * 2 + ["judge"] * 3


def test_a_broken_scorer_is_set_apart_and_can_be_mended(lab):
    lab.server.script = lambda body: "Paris"
    Path("score.py").write_text("def score(case, run):\n    return case['town'] == run['output']\n")
    lab.write([{"input": "a", "city": "Paris"}, {"input": "b", "city": "Rome"}], scorer="score.py:score")
    first = lab.run()
    assert first.rates[0].pass_rate is None and "line 2: KeyError" in first.trials[0].problem
    Path("score.py").write_text("def score(case, run):\n    return case['city'] == run['output'], 'the city'\n")
    assert lab.run(again=first).rates[0].pass_rate == 0.5 and len(lab.server.requests) == 2
