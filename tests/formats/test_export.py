import csv
import io
import json

import msgspec
import pytest
from support.commands import refusal, steplens_command
from support.spans import TRACE, request, weather_trace

import steplens
from steplens.tracing.errors import SteplensError
from steplens.tracing.formats.exporting import export
from steplens.tracing.formats.spreadsheet import csv_text

HOSTILE = '=1+1 <img src=x onerror="alert(1)"></pre> 上海'


@pytest.fixture
def recorded(traces):
    """By the handler, with a user's review."""
    from langchain_core.language_models import FakeListChatModel

    FakeListChatModel(responses=["Fine."]).invoke(HOSTILE, {"callbacks": [steplens.TraceHandler()], "tags": ["a"]})
    steplens.flush()
    traces.review("last", mark="wrong", note="Too short")
    return traces.run("last")


def test_jsonl_imports_again_with_nothing_lost_but_trust(recorded, bring, traces, tmp_path):
    [received] = bring(request(*weather_trace()))
    assert steplens_command("export", "-o", "all.jsonl").returncode == 0
    other = steplens.connect(tmp_path / "other.db")
    assert set(other.import_file("all.jsonl")) == {TRACE, recorded.id}
    assert other.run(TRACE) == received
    assert other.run(recorded.id) == msgspec.structs.replace(recorded, source="export")
    traces.import_file("all.jsonl")
    assert traces.run(recorded.id) == recorded, "a copy must not replace the original"


def test_a_given_project_wins(recorded, tmp_path):
    (tmp_path / "one.jsonl").write_bytes(b"".join(export([recorded], "jsonl")))
    other = steplens.connect(tmp_path / "other.db")
    assert other.run(other.import_file("one.jsonl", "samples")[0]).project == "samples"


def test_an_export_whose_steps_loop_is_refused(recorded, bring):
    line = json.loads(b"".join(export([recorded], "jsonl")))
    line["run"]["steps"][0]["parent"] = 0
    with pytest.raises(SteplensError, match="step 0"):
        bring(line)


def test_csv_keeps_text_as_text(recorded):
    [row] = csv.DictReader(io.StringIO(b"".join(export([recorded], "csv")).decode("utf-8-sig")))
    assert (row["input"], row["output"], row["model_calls"], row["cost_usd"]) == ("'" + HOSTILE, "Fine.", "1", "")
    assert csv_text(["=a"], [[-1], ["-1"], [" @x"], [float("nan")], [["é"]]]).split() == [
        *("'=a", "-1", "'-1", "'", "@x", '""', '"[""é""]"')
    ]


def test_the_html_file_shows_the_run_and_runs_nothing(bring, page, tmp_path):
    [run] = bring(request(*weather_trace(question=HOSTILE, observation="Error: no such city")))
    page.set_content(b"".join(export([run], "html")).decode())
    assert page.locator("h1").inner_text() == HOSTILE
    assert page.locator("img, script, link, iframe").count() == 0
    assert "reads as an error" in page.locator(".finding").inner_text()
    page.locator("#step-1 > summary").click()
    assert "Error: no such city" in page.locator("#step-1").inner_text()


def test_a_refused_export_leaves_files_alone(recorded, bring, traces, tmp_path):
    bring(request(*weather_trace()))
    (tmp_path / "old.html").write_text("kept")
    assert "holds one run" in refusal("export", "-o", "old.html")
    assert "database itself" in refusal("export", "-o", traces.database.path)
    assert (tmp_path / "old.html").read_text() == "kept" and len(traces.runs()) == 2
