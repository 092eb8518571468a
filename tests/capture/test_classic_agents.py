import json

import pytest
from langchain_classic import agents as classic
from langchain_core.language_models import FakeListLLM
from langchain_core.messages import AIMessage
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.tools import ToolException, tool
from pydantic import ValidationError
from support.scripted import FINAL, TOOLS, act, calls, errors, executor, model, record, record_react, recorded, search

import steplens
from steplens.tracing.prompts import messages_of

pytestmark = pytest.mark.filterwarnings("ignore")
ASK = {"input": "What is the capital?", "chat_history": []}


def blob(action, value):
    return f"I should use search.\nAction:\n```json\n{json.dumps({'action': action, 'action_input': value})}\n```"


def with_prompt(create, *script, **options):
    prompt = ChatPromptTemplate([("human", "{input}"), ("placeholder", "{agent_scratchpad}")])
    return classic.AgentExecutor(agent=create(model(*script), [search], prompt), tools=[search], **options)


def older(kind, *script, **options):
    return classic.initialize_agent([search], model(*script), agent=kind, **options)


FUNCTION_CALL = AIMessage(
    "I should use search.", additional_kwargs={"function_call": {"name": "search", "arguments": '{"query": "paris"}'}}
)
XML = "I should use search.<tool>search</tool><tool_input>paris</tool_input>"
AGENTS = {
    "react": lambda: executor(model(act("search", "paris"), FINAL)),
    "text model": lambda: executor(FakeListLLM(responses=[act("search", "paris"), FINAL])),
    "tool calling": lambda: with_prompt(
        classic.create_tool_calling_agent, calls(("search", {"query": "paris"}), text="I should use search."), "Paris"
    ),
    "functions": lambda: with_prompt(
        classic.create_openai_functions_agent, FUNCTION_CALL, "Paris", stream_runnable=False
    ),
    "xml": lambda: classic.AgentExecutor(
        agent=classic.create_xml_agent(
            model(XML, "<final_answer>Paris</final_answer>"),
            [search],
            ChatPromptTemplate([("human", "{tools} Use <tool_input>. {input} {agent_scratchpad}")]),
        ),
        tools=[search],
    ),
    "zero shot": lambda: older("zero-shot-react-description", act("search", "paris"), FINAL),
    "conversational": lambda: older("conversational-react-description", act("search", "paris"), "AI: Paris"),
    "structured chat": lambda: older(
        "structured-chat-zero-shot-react-description", blob("search", {"query": "paris"}), blob("Final Answer", "Paris")
    ),
    "chat conversational": lambda: older(
        "chat-conversational-react-description", blob("search", "paris"), blob("Final Answer", "Paris")
    ),
}


@pytest.mark.parametrize("kind", AGENTS)
def test_every_kind_gives_thought_action_and_observation(kind):
    run = record(AGENTS[kind](), ASK)
    first, result, last = run.steps
    assert (first.thought, [action.tool for action in first.actions], last.actions) == (
        "I should use search.",
        ["search"],
        [],
    )
    assert (result.output, result.requested_by) == ("result for paris", 0)
    assert (run.input, run.output, run.verdict, run.findings) == ("What is the capital?", "Paris", "clean", [])
    assert "result for paris" in "".join(message.content for message in messages_of(run, last))


def test_a_handled_parse_error_keeps_the_reply_and_what_the_model_was_told():
    run = record_react("Just musing.", FINAL, handle_parsing_errors=True)
    assert [step.kind for step in run.steps] == ["model", "model"]
    assert (run.verdict, run.findings[0].evidence) == ("recovered", "Just musing.")
    assert run.steps[0].feedback.startswith("Invalid Format")


@pytest.mark.parametrize("build", [lambda: executor(model("Hm.")), lambda: older("zero-shot-react-description", "Hm.")])
def test_an_unhandled_parse_error(build):
    run = record(build(), ASK, raises=ValueError)
    assert (run.status, errors(run)) == ("error", ["parse_error"])


def test_an_unknown_tool_is_a_step_under_the_name_asked_for():
    run = record_react(act("Search", "paris"), FINAL)
    assert (run.steps[1].name, run.steps[1].input, run.steps[1].status) == ("Search", "paris", "error")
    assert "meant search" in run.findings[0].fix


def test_json_for_several_arguments_is_bad_arguments():
    run = record_react(act("add", '{"a": 1, "b": 2}'), raises=ValidationError)
    assert [(finding.kind, finding.cause) for finding in run.findings] == [("invalid_args", "one_string")]


def test_a_handled_tool_exception_is_a_tool_error():
    @tool
    def find(query: str) -> str:
        """Find."""
        raise ToolException("nothing there")

    find.handle_tool_error = True
    assert errors(record_react(act("find", "x"), FINAL, tools=[find])) == ["tool_error"]


@pytest.mark.parametrize(
    ("build", "raises", "status"),
    [
        (lambda: executor(model(act("search", "a")), max_iterations=1), (), "limit"),
        (
            lambda: executor(model(act("search", "a")), max_iterations=1, early_stopping_method="generate"),
            ValueError,
            "error",
        ),
        (
            lambda: older(
                "zero-shot-react-description",
                act("search", "a"),
                FINAL,
                max_iterations=1,
                early_stopping_method="generate",
            ),
            (),
            "limit",
        ),
    ],
)
def test_the_iteration_limit(build, raises, status):
    run = record(build(), ASK, raises)
    assert (run.status, run.verdict, errors(run)) == (status, "failed", ["limit"])


def test_a_tool_that_returns_directly_is_no_limit():
    direct = search.model_copy(update={"return_direct": True})
    assert record_react(act("search", "paris"), tools=[direct]).verdict == "clean"


def test_a_handler_on_the_executor_alone_still_shows_the_actions(caplog):
    executor(model(act("search", "paris"), FINAL), TOOLS, callbacks=[steplens.TraceHandler()]).invoke(ASK)
    [run] = recorded()
    assert ([step.name for step in run.steps], run.output) == (["search"], "Paris")
    assert "invoke()" in caplog.text
