import json

import numpy as np
import pandas as pd
import pytest

import steplens
from steplens.experiments.statistics import compare, pass_rate, rates_of


def table(**variants):
    rows = [
        (name, case, repeat, passed)
        for name, cases in variants.items()
        for case, trials in enumerate(cases)
        for repeat, passed in enumerate(trials)
    ]
    return pd.DataFrame(rows, columns=["variant", "case", "repeat", "passed"])


def versus(**variants):
    return steplens.report(table(**variants))["variants"][1]["versus_baseline"]


def test_pass_k_is_the_chance_that_k_tries_all_pass():
    [only] = steplens.report(table(a=[[1, 1, 1], [1, 1, 0], [0, 0, 0]]))["variants"]
    assert only["pass_k"] == pytest.approx([5 / 9, (1 + 1 / 3) / 3, 1 / 3])
    assert only["pass_rate"] == pytest.approx(5 / 9) and only["versus_baseline"] is None


def test_the_variant_that_comes_first_is_the_baseline():
    report = json.loads(json.dumps(steplens.report(table(z=[[1]] * 20, a=[[0]] * 10 + [[1]] * 10))))
    assert [each["name"] for each in report["variants"]] == ["z", "a"]
    found = report["variants"][1]["versus_baseline"]
    assert (found["verdict"], found["difference"]) == ("worse", -0.5) and found["low"] < -0.5 < found["high"] < 0


def test_repeats_that_agree_add_no_evidence():
    once = steplens.report(table(a=[[0]] * 4 + [[1]] * 8, b=[[1]] * 12))["variants"]
    often = steplens.report(table(a=[[0] * 30] * 4 + [[1] * 30] * 8, b=[[1] * 30] * 12))["variants"]
    assert (often[0]["low"], often[0]["high"]) == pytest.approx((once[0]["low"], once[0]["high"]))
    assert often[1]["versus_baseline"] == once[1]["versus_baseline"]
    assert often[1]["versus_baseline"]["verdict"] == "unclear"


def test_a_clean_sweep_counts_from_six_cases():
    assert versus(a=[[0]] * 5, b=[[1]] * 5)["verdict"] == "unclear"
    assert versus(a=[[0]] * 6, b=[[1]] * 6)["verdict"] == "better"


def test_more_variants_need_more_evidence():
    assert versus(a=[[0]] * 6, b=[[1]] * 6, c=[[0]] * 6)["verdict"] == "unclear"


def test_equal_results_are_not_taken_for_certainty():
    [first, second] = steplens.report(table(a=[[1, 1]] * 12, b=[[1, 1]] * 12))["variants"]
    assert 0.7 < first["low"] < 0.8 and second["versus_baseline"]["low"] < -0.1


def test_the_cases_said_to_be_needed_do_settle_it():
    before, after = [[0]] * 3 + [[1]] * 7, [[1]] * 9 + [[0]]
    unclear = versus(a=before, b=after)
    times = 1 + -(-unclear["more_cases"] // 10)
    assert unclear["verdict"] == "unclear" and times < 15
    assert versus(a=before * times, b=after * times)["verdict"] == "better"


def test_unscored_trials_are_counted_and_only_shared_cases_compared():
    _, second = steplens.report(table(a=[[0], [1], [1]], b=[[None], [1], [1]]))["variants"]
    assert (second["unscored"], second["versus_baseline"]["cases"], second["versus_baseline"]["difference"]) == (
        1,
        2,
        0,
    )


def test_false_as_text_is_a_failure():
    assert steplens.report(table(a=[["False"], ["TRUE"]]))["variants"][0]["pass_rate"] == 0.5


@pytest.mark.parametrize(
    "results, words",
    [
        (table(a=[[1]]).drop(columns="case"), "no column case"),
        (table(a=[]), "at least one row"),
        (table(a=[[0.5]]), "true or false"),
        (pd.concat([table(a=[[1]])] * 2), "stands twice"),
    ],
)
def test_bad_results_are_refused(results, words):
    with pytest.raises(steplens.SteplensError, match=words):
        steplens.report(results)


def test_simulated_experiments_meet_the_targets():
    random = np.random.default_rng(1)

    def trials(chances, repeats):
        return dict(enumerate((random.random((len(chances), repeats)) < chances[:, None]).tolist()))

    false = covered = found = 0
    for _ in range(500):
        hard = random.beta(3, 2, 20)
        false += any(
            r.versus_baseline.verdict != "unclear" for r in rates_of({n: trials(hard, 5) for n in range(4)})[1:]
        )
        _, low, high = pass_rate(list(trials(random.beta(1.8, 0.2, 12), 3).values()))
        covered += low <= 0.9 <= high
        before = random.uniform(0.2, 0.8, 50)
        found += compare(trials(before, 3), trials(before + 0.2, 3)).verdict == "better"
    assert false <= 25 and 465 <= covered <= 495 and found >= 400
