from hypothesis import given
from hypothesis import strategies as st
from support.records import reply, result, run_of, schema, turn
from support.scripted import FINAL, executor, model, record

from steplens.agent_core.saved import as_python, prompt_as_changes
from steplens.tracing.analysis.diff import diff_runs, diff_text
from steplens.tracing.analysis.versions import Version, versions_in
from steplens.tracing.prompts import PromptHistory, all_messages, messages_of
from steplens.tracing.records import Message, Run, Step

PIECES = st.lists(st.sampled_from(["word ", "天", "气", "\n", "x" * 250, "Thought:"]), max_size=30).map("".join)


def test_words_for_english_and_characters_for_chinese():
    assert diff_text("Find an order.", "Find the order.") == [
        ("same", "Find "),
        ("removed", "an"),
        ("added", "the"),
        ("same", " order."),
    ]
    assert diff_text("查询今天天气", "查询明天天气") == [
        ("same", "查询"),
        ("removed", "今"),
        ("added", "明"),
        ("same", "天天气"),
    ]


def test_unrelated_texts_are_replaced_whole():
    before, after = "Sorry, I cannot reach the help desk from here", "Your parcel left the warehouse on Monday morning"
    assert diff_text(before, after) == [("removed", before), ("added", after)]


def test_reused_steps_do_not_pass_for_a_saving():
    def run(last_ms):
        return run_of(
            reply("", ("a", 1), ms=900, input_tokens=50),
            result("a", 1, "x"),
            reply("Done.", ms=last_ms, input_tokens=70),
        )

    origin, fork = run(100), run(130)
    fork.steps[0].reused = fork.steps[1].reused = True
    fork.steps[2].started_us, fork.duration_ms = fork.started_us, 130
    for diff, slower in ((diff_runs(origin, fork), 30), (diff_runs(fork, origin), -30)):
        changes = [
            diff.outcome[field]["change"] for field in ("duration_ms", "input_tokens", "model_calls", "tool_calls")
        ]
        assert changes == [slower, 0, 0, 0]


@given(PIECES, PIECES)
def test_a_diff_holds_both_texts(before, after):
    pieces = diff_text(before, after)
    assert "".join(text for change, text in pieces if change != "added") == before
    assert "".join(text for change, text in pieces if change != "removed") == after


def test_runs_are_aligned_around_an_extra_turn():
    before = run_of(*turn("a", 1, "x"), *turn("c", 3, "z"), reply("Old.", input_tokens=5))
    after = run_of(
        *turn("a", 1, "x"), *turn("b", 2, "y"), *turn("c", 3, "z"), reply("New.", input_tokens=9), prompt="Be kind."
    )
    after.steps[0].tools = [schema("get_weather", "Clearer.", ["city"], city="Its name")]
    diff = diff_runs(before, after)
    assert [difference.field for difference in diff.setup] == ["prompt", "description of get_weather"]
    assert [(pair.before, pair.after) for pair in diff.steps] == [
        (0, 0),
        (1, 1),
        (None, 2),
        (None, 3),
        (2, 4),
        (3, 5),
        (4, 6),
    ]
    assert (diff.parts_at, diff.outcome["input_tokens"]["change"], diff.outcome["cost_usd"]["change"]) == (2, 4, None)
    assert diff_runs(before, before).parts_at is None


@given(st.lists(st.tuples(st.integers(0, 3), PIECES, st.booleans()), max_size=8))
def test_any_series_of_prompts_comes_back_as_it_was(edits):
    history, run, sent, messages = PromptHistory(), Run("r", "", ""), [], [Message("system", "line\n" * 60)]
    for index, (position, text, grows) in enumerate(edits):
        kept, last = messages[:position], messages[min(position, len(messages) - 1)]
        messages = [*kept, Message("user", last.content[:-9] * grows + text)]
        sent.append(messages)
        run.steps.append(Step(index, "model", "m", prompt=history.add(index, messages)))
    assert [messages_of(run, step) for step in run.steps] == [each for _, each in all_messages(run)] == sent


def test_a_text_agents_prompt_is_one_version_whatever_the_question():
    first, second = (versions_in(record(executor(model(FINAL)), {"input": question})) for question in ("One?", "Two?"))
    assert first == second and [version.name for version in first[1:]] == ["search", "add", "explode"]
    assert "{tools}" in prompt_as_changes(first[0].text)["prompt"]


@given(st.text())
def test_a_version_copied_as_python_is_the_same_text(text):
    names = {}
    exec(as_python(Version("id", "prompt", "agent", text)), names)
    assert names["SYSTEM_PROMPT"] == text
