import subprocess
import threading
from itertools import count
from pathlib import Path

import pandas as pd
from support.commands import STEPLENS, refusal, steplens_json, wait_for

import steplens
from steplens.experiments.records import experiments_in, trials_in

ROWS = [{"input": f"Question {n}", "expected": "42"} for n in range(10)]


def test_the_gate_fails_on_a_worse_variant_and_the_csv_gives_the_same_report(lab):
    lab.server.script = lambda body: "142" if body["messages"][0]["content"] == "Guess." else "42"
    file = lab.write(ROWS, '[[variant]]\nname = "as is"\n[[variant]]\nname = "guess"\nprompt = "Guess."')
    printed = steplens_json("experiment", file, "--fail-if-worse", "--csv", "out.csv", "--html", "out.html", code=1)
    assert printed["gate_failures"] == ["“guess” is worse than the baseline."]
    for again, first in zip(steplens.report(pd.read_csv("out.csv"))["variants"], printed["variants"], strict=True):
        assert again.items() <= first.items()
    assert "Keep “as is”" in Path("out.html").read_text("utf-8")


def test_a_killed_experiment_resumes_without_repeating_finished_trials(lab):
    number, killed = count(), threading.Event()
    lab.server.script = lambda body: (next(number) < 6 or killed.wait(120)) and "42"
    file = lab.write(ROWS, repeats=2)
    with subprocess.Popen([STEPLENS, "experiment", file], stderr=subprocess.DEVNULL) as process:
        try:
            [experiment_id] = wait_for(experiments_in(lab.database).all)
            wait_for(lambda: len(trials_in(lab.database, experiment_id).all()) == 6 and len(lab.server.requests) == 14)
        finally:
            process.kill()
    killed.set()
    printed = steplens_json("experiment", file, "--min-pass-rate", 1)
    assert (printed["id"], len(printed["trials"]), len(lab.server.requests)) == (experiment_id, 20, 14 + 14)


def test_the_report_is_not_written_over_the_dataset(lab):
    assert "own files" in refusal("experiment", lab.write(ROWS), "--csv", "cases.csv")
