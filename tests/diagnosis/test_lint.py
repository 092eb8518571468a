import pytest
from support.records import WEATHER, schema
from support.scripted import FINAL, REACT, record_react

from steplens.tracing.diagnosis.lint import AgentText, lint, recorded_text


def found(prompt="Be brief.", tools=WEATHER, **facts):
    return [(finding.kind, finding.severity) for finding in lint(AgentText(prompt, tools, **facts))]


@pytest.mark.parametrize(
    "prompt",
    [
        "必须调用get_wheather工具",
        "Always call `get_wether` first.",
        "Use the send_email tool.",
        "Use lookup_order to find it.",
        "请使用 search_web 工具",
    ],
)
def test_a_tool_that_does_not_exist(prompt):
    assert found(prompt) == [("unknown_tool", "error")]


@pytest.mark.parametrize(
    "prompt",
    [
        "必须调用get_weather工具",
        "Use the weather tool.",
        "Use snake_case keys, and call JavaScript a language.",
        "Use a tool. Call me Bo. Use city names.",
        "使用JSON格式回答",
    ],
)
def test_ordinary_words_are_no_tools(prompt):
    assert found(prompt) == []


@pytest.mark.parametrize(
    ("tools", "expected"),
    [
        ([schema("lookup", "")], ("empty_description", "error")),
        ([schema("lookup", "Handles requests.")], ("vague_description", "warning")),
        ([schema("lookup", "处理请求")], ("vague_description", "warning")),
        (
            [
                schema("a", "Search the product catalogue by name."),
                schema("b", "Search the product catalogue by a name!"),
            ],
            ("similar_descriptions", "warning"),
        ),
        ([schema("lookup", "Find an order quickly.", ref=None)], ("undocumented_argument", "warning")),
        ([schema("查天气", "查询城市的天气预报")], ("invalid_tool_name", "error")),
    ],
)
def test_faults_in_tools(tools, expected):
    assert found(tools=tools) == [expected]


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        (REACT, []),
        ("Be brief.", []),
        (REACT.replace("{agent_scratchpad}", ""), [("missing_variable", "error")]),
        (REACT.replace("Action:", "行动："), [("unreadable_format", "error")]),
        ("请这样回答：\n最终答案：……", [("unreadable_format", "error")]),
    ],
)
def test_react_templates(prompt, expected):
    assert found(prompt, dialect="react") == expected


def test_what_the_model_cannot_take():
    assert found(supports_tools=False) == [("no_tool_support", "error")]
    assert found(supports_tools=False, dialect="react") == []
    assert found("word " * 3000, num_ctx=2048) == [("prompt_too_long", "error")]


def test_a_recorded_react_agent_with_a_tool_of_several_arguments():
    run = record_react(FINAL)
    assert [(f.kind, f.tool) for f in lint(recorded_text(run, run.steps[0]))] == [("several_arguments", "add")]
