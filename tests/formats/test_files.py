import gzip
import json

import pytest
from support.commands import steplens_command
from support.spans import TRACE, kinds, outline, request, weather_trace
from support.trace_files import CHAT, CHATS, langfuse_download, langsmith_records

from steplens.tracing.errors import SteplensError
from steplens.tracing.formats import importing
from steplens.tracing.prompts import messages_of


def assert_is_the_chat(run):
    calls = [step for step in run.steps if step.kind in ("model", "tool")]
    assert [step.kind for step in calls] == ["model", "tool", "model"]
    assert (calls[1].name, calls[1].input, calls[1].output) == ("weather", {"city": "上海"}, "Rain")
    assert (calls[1].requested_by, run.input, run.output) == (calls[0].index, "上海下雨吗？", "下雨。")
    assert [message.content for message in messages_of(run, calls[2])] == ["Be brief.", "上海下雨吗？", "", "Rain"]


@pytest.mark.parametrize("shape", CHATS)
def test_a_list_of_messages_is_one_run(bring, traces, shape):
    [run] = bring(CHATS[shape])
    assert_is_the_chat(run)
    assert (run.duration_ms, run.input_tokens, bring.problems) == (None, None, [])
    assert bring(CHATS[shape]) == [run] and len(traces.runs()) == 1


def test_a_reused_call_id_and_a_malformed_call(bring):
    broken = {"role": "assistant", "tool_calls": [{"id": "c2", "function": {"name": "weather", "arguments": '{"ci'}}]}
    [run] = bring(
        {"model": "tiny", "score": 0.5, "messages": [*CHAT[:4], CHAT[2], CHAT[3] | {"content": "Sun"}, broken]}
    )
    assert [step.output for step in run.of_kind("tool")] == ["Rain", "Sun", None]
    assert (run.model, run.labels["record"]["score"], kinds(run)) == ("tiny", 0.5, ["malformed_tool_call"])


def test_a_langfuse_download(bring):
    [run] = bring(langfuse_download())
    assert_is_the_chat(run)
    assert (run.name, run.conversation, run.tags, run.duration_ms) == ("forecast", "s1", ["live"], 5000)
    assert (run.input_tokens, run.steps[0].cached_tokens, run.steps[1].duration_ms) == (200, 40, 1000)


def posts_and_patches(records):
    ending = ("outputs", "end_time")
    posts = [{key: value for key, value in record.items() if key not in ending} for record in records]
    patches = [{"operation": "patch", "id": record["id"]} | {key: record[key] for key in ending} for record in records]
    return "\n".join(map(json.dumps, patches + posts))


@pytest.mark.parametrize("shape", [list, posts_and_patches, lambda records: records[0] | {"child_runs": records[1:]}])
def test_langsmith_records(bring, shape):
    [run] = bring(shape(langsmith_records()))
    assert_is_the_chat(run)
    assert (run.input_tokens, run.duration_ms, run.verdict) == (18, 9000, "clean")


def test_a_langsmith_run_that_raised_and_one_that_never_ended(bring):
    root, call, tool, _ = langsmith_records()
    failure = {"outputs": None, "error": "KeyError('x')Traceback (most recent call last):\n\n  File\n\nKeyError: 'x'"}
    [run] = bring([root | {"outputs": None, "end_time": None}, call, tool | failure])
    assert (run.status, run.steps[1].error_type, run.steps[1].error) == ("abandoned", "KeyError", "'x'")


def test_one_trace_may_lie_in_several_lines_and_files(bring):
    lines = [json.dumps(request(each)) for each in weather_trace()]
    bring("\n".join(lines[2:]))
    [run] = bring(gzip.compress("\n".join(lines[:2]).encode()))
    assert (run.id, len(outline(run)), run.verdict) == (TRACE, 3, "clean")


def test_bad_records_are_named_and_cost_no_others(bring):
    lines = [
        '{"messages": [',
        json.dumps({"messages": CHAT}),
        '{"hello": 1}',
        "[" * 1_000_000,
        json.dumps(langfuse_download()),
    ]
    assert len(bring("\n".join(lines))) == 2
    assert [problem.partition(":")[0] for problem in bring.problems] == [
        "file, line 1",
        "file, line 3",
        "file, line 4, item 1",
    ]
    assert "not valid JSON" in bring.problems[0] and "nested too deeply" in bring.problems[2]


def test_json_that_was_copied_with_its_code_fence(bring):
    assert len(bring(f"```json\n{json.dumps(CHAT, indent=1)}\n```\n")) == 1


def test_a_list_that_is_cut_off_keeps_its_whole_items(bring):
    assert len(bring(json.dumps([{"chat": CHAT}] * 3, indent=1)[:-30])) == 2
    assert "item 3" in bring.problems[0]


@pytest.mark.parametrize(
    "content", ["", "a,b\n1,2\n", '{"name": "x"}', "[1, 2]", '[{"role": "admin"}]', b"\x89PNG\r\n\xff"]
)
def test_an_unknown_format_gets_the_list_of_known_ones(bring, content):
    with pytest.raises(SteplensError, match=r"OTLP/JSON, Langfuse.*LangSmith.*verbose=True"):
        bring(content)


def test_the_size_limit_holds_for_unpacked_data_and_imports_nothing(bring, traces, monkeypatch):
    monkeypatch.setattr(importing, "MOST_BYTES", 10_000)
    lines = (json.dumps({"chat": CHAT}) + "\n").encode() * 100
    for content in (lines, gzip.compress(lines)):
        with pytest.raises(SteplensError, match="split it"):
            bring(content)
    assert traces.runs().empty


def test_secrets_are_redacted_and_half_an_emoji_does_no_harm(bring, traces):
    key = "sk-proj-4f9aB7cD2eF1gH8iJ3kL6mN0"
    said = [{"role": "user", "content": f"Use {key} \ud83d"}, CHAT[4]]
    [run] = bring(json.dumps({"api_key": "plain-words", "loss": float("nan"), "messages": said}))
    assert run.input == "Use [REDACTED] \ufffd"
    stored = b"".join(path.read_bytes() for path in traces.database.path.parent.glob("traces.db*") if path.is_file())
    assert key.encode() not in stored and b"plain-words" not in stored


def test_the_command_goes_on_after_a_bad_file(tmp_path, traces):
    (tmp_path / "chat.json").write_text(json.dumps(CHAT))
    done = steplens_command(
        "import", "absent.json", "chat.json", "-", "--project", "old", "--json", stdin=json.dumps(langfuse_download())
    )
    assert done.returncode == 2 and done.stderr.startswith("Cannot read absent.json")
    assert set(json.loads(done.stdout)) == set(traces.runs(project="old")["id"]) and len(traces.runs()) == 2
