import pytest
from langchain_core.tools import tool
from support.records import kinds, reply, result, run_of, turn
from support.scripted import FINAL, act, agent, call, errors, record, record_react

from steplens.tracing.diagnosis.headline import headline

TEXT_PROMPT = "get_weather(city: str) - Get the forecast.\n\nAction: one of [get_weather]\nAction Input: x\nFinal Answer: your answer\n"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("I think it is Paris.", "no_action"),
        ("Action: search", "no_action_input"),
        ("Action: search\nAction Input: x\nFinal Answer: Paris", "action_and_answer"),
        ("思考：查一下\n行动：search\n行动输入：巴黎", "translated"),
        ("最終答案：巴黎", "translated"),
        ("**Final Answer**: Paris", "decorated"),
        ("Action：search\nAction Input：x", "full_width_colon"),
        ("final answer: Paris", "letter_case"),
        ('{"action": "search", "action_input": "x"}', "json_for_text"),
        (" ", "empty"),
        ("Answer with these tools:\n\nsearch(query: str) -> str - Look up a fact by a query.\nadd(a: int, b", "echo"),
    ],
)
def test_parse_errors_are_told_apart(text, cause):
    [finding] = [f for f in record_react(text, FINAL, handle_parsing_errors=True).findings if f.severity == "error"]
    assert (finding.kind, finding.cause, finding.step, finding.evidence) == ("parse_error", cause, 0, text)


def test_a_reply_cut_short_names_the_limit_that_would_do():
    run = run_of(
        reply("I will now", dialect="react", rejected_by="parser", finish_reason="length", output_tokens=200),
        status="error",
    )
    assert [(f.kind, f.cause) for f in run.findings] == [("parse_error", "cut_short"), ("truncated", "")]
    assert run.findings[1].change == {"max_tokens": 800}


def test_one_cause_is_one_finding_with_all_its_steps():
    [finding, _] = record_react("Hm.", "Hm?", FINAL, handle_parsing_errors=True).findings
    assert finding.steps == [0, 1]


def test_fixes_are_specific():
    assert "meant search" in record(agent(call("serach", query="x"), "No.")).findings[0].fix
    assert "always give b" in record(agent(call("add", a=1), "No.")).findings[0].fix


def test_a_validation_error_from_inside_a_tool_is_the_tools():
    error = "1 validation error for Forecast\ntemperature\n  Field required"
    assert errors(run_of(*turn("get_weather", {}, None, status="error", error=error), reply("No."))) == ["tool_error"]


def test_json_that_lands_whole_in_the_first_argument():
    @tool
    def forecast(city: str, day: str = "today") -> str:
        """Get the forecast."""
        return "unknown city"

    @tool
    def post(body: str) -> str:
        """Send a JSON document."""
        return "sent"

    run = record_react(
        act("forecast", '{"city": "Oslo", "day": "Monday"}'), act("post", '{"a": 1}'), FINAL, tools=[forecast, post]
    )
    assert [(f.kind, f.cause, f.steps) for f in run.findings] == [("invalid_args", "json_unparsed", [1])]


@pytest.mark.parametrize(
    "text",
    [
        '{"name": "get_weather", "arguments": {"city": "Oslo"}}',
        'Sure.\n```json\n{"name": "get_weather", "parameters": {"city": "Oslo"}}\n```',
        '<tool_call>[{"name": "get_weather"',
        'get_weather(city="Oslo")',
        "get_weather{city} = Oslo",
        "Action: get_weather\nAction Input: Oslo",
        '<tool_response>{"sky": "clear"}</tool_response>',
    ],
)
def test_a_call_written_as_text_is_no_answer(text):
    run = run_of(reply(text))
    assert (errors(run), run.verdict) == (["tool_call_as_text"], "failed")


@pytest.mark.parametrize(
    "text",
    [
        'A call looks like this, for example: {"name": "get_weather", "arguments": {"city": "Oslo"}}',
        "I can use get_weather (city needed) if you tell me where.",
        '{"name": "Oslo", "parameters": {}}',
    ],
)
def test_an_answer_that_quotes_a_format_is_no_error(text):
    assert run_of(reply(text)).verdict == "clean"


@pytest.mark.parametrize(
    ("text", "answer", "expected"),
    [
        ("Final Answer: your answer", "your answer", ["empty_answer"]),
        ("Action: get_weather\nArgs: Oslo\nFinal Answer: Sunny.", "Sunny.", ["tool_call_as_text"]),
        (
            "Action: get_weather\nArgs: Oslo\nResult: sun\nFinal Answer: Sunny.",
            "Sunny.",
            ["invented_observation", "tool_call_as_text"],
        ),
        (
            "Final Answer: Agents write Action: x and get Observation: y back.",
            "Agents write Action: x and get Observation: y back.",
            [],
        ),
    ],
)
def test_what_a_text_parser_lets_through(text, answer, expected):
    assert errors(run_of(reply(text, dialect="react"), prompt=TEXT_PROMPT, output=answer)) == expected


def test_an_invented_observation():
    run = record_react(act("search", "x") + "\nObservation: It is Rome.", FINAL)
    assert errors(run) == ["invented_observation"] and "It is Rome." in run.findings[0].evidence


@pytest.mark.parametrize(
    ("outputs", "is_loop"),
    [
        (["same"] * 3, True),
        (["10%", "60%", "done"], False),
        (["pending", "pending", "done"], False),
        (["same"] * 2, False),
        (["a", "b", "a", "b"], True),
    ],
)
def test_equal_requests_are_a_loop_unless_they_show_progress(outputs, is_loop):
    steps = [step for output in outputs for step in turn("get_weather", {"city": "Oslo"}, output)]
    assert ("loop" in kinds(run_of(*steps, reply("Done.")))) == is_loop


def test_an_alternating_loop_and_its_headline():
    steps = [step for name in ["get_weather", "search"] * 3 for step in turn(name, "x", "nothing")]
    run = run_of(*steps, status="limit", error="Too many steps.")
    assert [finding.tool for finding in run.findings if finding.kind == "loop"] == ["get_weather", "search"]
    assert headline(run) == "Stopped at the limit. The model asked search the same thing 3 times (steps 2 to 11)."


@pytest.mark.parametrize(
    ("question", "expected"),
    [("Hi there!", []), ("你好", []), ("Thanks, bye", []), ("Hi, will it rain?", ["no_tool_used"])],
)
def test_small_talk_needs_no_tool(question, expected):
    assert kinds(run_of(reply("Fine."), input=question)) == expected


@pytest.mark.parametrize(
    ("answer", "is_grounded"),
    [
        ("It is 12.6 °C, with 1,013 hPa and an 80% chance of rain.", True),
        ("About 13 degrees, or 55°F.", True),
        ("1. Take a coat\n2. There are 3 warnings", True),
        ("气温12.6度。", True),
        ("It is 25 degrees.", False),
        ("It is 7°C.", False),
        ("气温126度。", False),
    ],
)
def test_figures_need_support(answer, is_grounded):
    run = run_of(*turn("get_weather", {}, "temp=12.6 pressure=1013 rain=0.8"), reply(answer))
    assert (kinds(run), run.verdict) == ([] if is_grounded else ["ungrounded_answer"], "clean")


@pytest.mark.parametrize(
    ("fields", "words", "is_cut"),
    [
        ({"provider": "ollama", "input_tokens": 256, "settings": {"num_ctx": 256}}, 700, True),
        ({"provider": "ollama", "input_tokens": 33, "settings": {"num_ctx": 256}}, 700, True),
        ({"provider": "ollama", "input_tokens": 4096}, 7000, True),
        ({"provider": "ollama", "input_tokens": 750, "settings": {"num_ctx": 1024}}, 700, False),
        ({"provider": "ollama", "input_tokens": 33, "settings": {"num_ctx": 32768}}, 700, False),
        ({"provider": "openai", "input_tokens": 33}, 7000, False),
    ],
)
def test_a_prompt_that_ollama_cut(fields, words, is_cut):
    run = run_of(reply("Fine.", tools=[], **fields), input="word " * words)
    assert kinds(run) == ["context_truncated"] * is_cut
    assert not is_cut or run.findings[0].change["num_ctx"] > words


def test_warnings_about_speed():
    first = reply("", ("get_weather", {}), ms=2000, load_ms=1500, input_tokens=300)
    run = run_of(
        first, result("get_weather", {}, "rain " * 8000, ms=9000), reply("Rain.", load_ms=60, input_tokens=10_300)
    )
    assert [(f.kind, f.step) for f in run.findings] == [("cold_start", 0), ("slow_step", 1), ("context_growth", 2)]
    assert run.verdict == "clean" and "get_weather in step 1" in run.findings[2].fix


@pytest.mark.parametrize(
    ("name", "said", "found"),
    [
        ("get_wheather", "Unknown tool name: 'get_wheather'.", ["unknown_tool"]),
        ("get_wheather", "工具不存在", ["unknown_tool"]),
        ("get_weather", "City not found.", []),
        ("hidden_helper", "Rain.", []),
    ],
)
def test_an_unknown_tool_in_another_frameworks_words(name, said, found):
    assert kinds(run_of(*turn(name, {"city": "Paris"}, said), reply("No luck."))) == found
