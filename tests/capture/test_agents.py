"""create_agent, its middleware and users' own graphs."""

import asyncio
import threading
import uuid
from typing import Annotated

import pytest
from langchain.agents import create_agent
from langchain.agents import middleware as mw
from langchain.agents.structured_output import ToolStrategy
from langchain_core.callbacks import CallbackManager
from langchain_core.documents import Document
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.retrievers import BaseRetriever
from langchain_core.tools import InjectedToolCallId, ToolException, tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.errors import GraphRecursionError
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, interrupt
from pydantic import BaseModel
from support.scripted import QUESTION, TOOLS, agent, call, calls, errors, model, outline, record, recorded, traced

import steplens
from steplens.tracing.prompts import messages_of

pytestmark = pytest.mark.filterwarnings("ignore")
SEARCH = call("search", query="paris")
THREAD = {"configurable": {"thread_id": "t1"}}
ONE_ROUND = [("model", "scripted", None), ("tool", "search", None), ("model", "scripted", None)]


async def drain(stream):
    async for _ in stream:
        pass


WAYS = {
    "invoke": lambda graph: graph.invoke(QUESTION, traced()),
    "ainvoke": lambda graph: asyncio.run(graph.ainvoke(QUESTION, traced())),
    "stream": lambda graph: list(graph.stream(QUESTION, traced(), stream_mode="messages")),
    "astream_events": lambda graph: asyncio.run(drain(graph.astream_events(QUESTION, traced()))),
    "stream_events_v3": lambda graph: list(graph.stream_events(QUESTION, traced(), version="v3")),
    "batch": lambda graph: graph.batch([QUESTION], traced()),
    "attached_twice": lambda graph: graph.with_config(traced()).invoke(QUESTION, traced()),
    "unseen_parent": lambda graph: graph.invoke(
        QUESTION, {"callbacks": CallbackManager(*[traced()["callbacks"]] * 2, parent_run_id=uuid.uuid4())}
    ),
}


@pytest.mark.parametrize("way", WAYS)
def test_every_way_of_calling_gives_the_same_run(way):
    WAYS[way](agent(calls(("search", {"query": "paris"}), text="Look it up."), "Paris."))
    [run] = recorded()
    assert outline(run) == ONE_ROUND
    assert (run.input, run.output, run.verdict, run.input_tokens, run.findings) == (
        "What is the capital?",
        "Paris.",
        "clean",
        200,
        [],
    )
    assert (run.steps[0].thought, run.steps[0].actions[0].arguments, run.steps[1].output) == (
        "Look it up.",
        {"query": "paris"},
        "result for paris",
    )
    assert [message.role for message in messages_of(run, run.steps[2])] == ["system", "user", "assistant", "tool"]
    assert [tool["function"]["name"] for tool in run.steps[0].tools] == ["search", "add", "explode"]


def test_one_handler_keeps_concurrent_runs_apart():
    graph = create_agent(model(SEARCH, "Paris.", by_turn=True), TOOLS)
    asyncio.run(graph.abatch([{"messages": [("user", f"Q{n}")]} for n in range(5)], traced()))
    assert sorted((run.input, outline(run)) for run in recorded()) == [(f"Q{n}", ONE_ROUND) for n in range(5)]


def test_a_reused_run_id_gives_two_runs():
    same = uuid.uuid4()
    for _ in range(2):
        agent("Paris.").invoke(QUESTION, traced(run_id=same))
    assert len(recorded()) == 2


def test_a_call_with_an_unreported_parent_finds_its_node():
    @mw.wrap_model_call
    def hides_parent(request, handler):
        from langchain_core.runnables.config import var_child_runnable_config

        var_child_runnable_config.get()["callbacks"].parent_run_id = uuid.uuid4()
        return handler(request)

    agent(SEARCH, "Paris.", middleware=[hides_parent]).invoke(QUESTION, traced())
    assert [outline(run) for run in recorded()] == [ONE_ROUND]


@tool
def handled(query: str) -> str:
    """Fails politely."""
    raise ToolException("no such thing")


handled.handle_tool_error = True


class Capital(BaseModel):
    population: int


BROKEN = AIMessage("", invalid_tool_calls=[{"name": "search", "args": '{"query": "par', "id": "1", "error": None}])
LIMIT_ERRORS = (GraphRecursionError, mw.model_call_limit.ModelCallLimitExceededError)
ROME = call("search", query="rome")
CASES = {
    "unknown tool": (lambda: agent(call("serach", query="x"), "Sorry."), "ok", "recovered", ["unknown_tool"]),
    "bad arguments": (lambda: agent(call("add", a="x"), "Sorry."), "ok", "recovered", ["invalid_args"]),
    "malformed": (lambda: agent(BROKEN), "ok", "failed", ["malformed_tool_call"]),
    "tool raises": (lambda: agent(call("explode", query="x")), "error", "failed", ["tool_error"]),
    "handled": (lambda: agent(call("handled", query="x"), "No.", tools=[handled]), "ok", "recovered", ["tool_error"]),
    "model limit": (
        lambda: agent(SEARCH, middleware=[mw.ModelCallLimitMiddleware(run_limit=1)]),
        "limit",
        "failed",
        ["limit"],
    ),
    "model limit raises": (
        lambda: agent(SEARCH, middleware=[mw.ModelCallLimitMiddleware(run_limit=1, exit_behavior="error")]),
        "limit",
        "failed",
        ["limit"],
    ),
    "tool limit": (
        lambda: agent(SEARCH, ROME, "Paris.", middleware=[mw.ToolCallLimitMiddleware(run_limit=1)]),
        "ok",
        "recovered",
        ["limit"],
    ),
    "tool limit ends": (
        lambda: agent(SEARCH, ROME, middleware=[mw.ToolCallLimitMiddleware(run_limit=1, exit_behavior="end")]),
        "limit",
        "failed",
        ["limit"],
    ),
    "retries exhausted": (
        lambda: agent(
            call("explode", query="x"), "No.", middleware=[mw.ToolRetryMiddleware(initial_delay=0, max_retries=2)]
        ),
        "ok",
        "recovered",
        ["tool_error"],
    ),
    "fallback": (
        lambda: agent(ConnectionError("503"), middleware=[mw.ModelFallbackMiddleware(model("Paris."))]),
        "ok",
        "recovered",
        ["model_error"],
    ),
    "failure notice": (
        lambda: agent(
            OSError("503"), OSError("503"), middleware=[mw.ModelRetryMiddleware(max_retries=1, initial_delay=0)]
        ),
        "ok",
        "failed",
        ["model_error"],
    ),
    "structured": (
        lambda: agent(call("Capital", population=2), response_format=ToolStrategy(Capital)),
        "ok",
        "clean",
        [],
    ),
    "structured retry": (
        lambda: agent(
            call("Capital", population="many"), call("Capital", population=2), response_format=ToolStrategy(Capital)
        ),
        "ok",
        "recovered",
        ["structured_output_error"],
    ),
    "cut in mid-call": (
        lambda: agent(calls(("search", {"query": "pa"}), response_metadata={"finish_reason": "length"}), "Paris."),
        "ok",
        "recovered",
        ["truncated"],
    ),
    "empty": (lambda: agent(""), "ok", "failed", ["empty_answer"]),
}


@pytest.mark.parametrize("case", CASES)
def test_how_a_run_ended_and_why(case):
    build, *expected = CASES[case]
    try:
        build().invoke(QUESTION, traced())
    except (RuntimeError, *LIMIT_ERRORS):
        assert expected[0] != "ok"
    [run] = recorded()
    assert [run.status, run.verdict, errors(run)] == expected
    assert "running" not in {step.status for step in run.steps}
    assert "structured" in case or len(run.of_kind("tool")) == run.tool_calls


def test_the_recursion_limit_is_a_limit():
    run = record(agent(*[SEARCH] * 9), raises=GraphRecursionError, recursion_limit=6)
    assert (run.status, sorted(errors(run))) == ("limit", ["limit", "loop"])


def test_a_summary_costs_tokens_but_is_no_thought():
    summarise = mw.SummarizationMiddleware(model("So far."), trigger=("messages", 5), keep=("messages", 2))
    run = record(agent(SEARCH, ROME, "Paris.", middleware=[summarise]))
    [summary] = [step for step in run.steps if step.purpose]
    assert (summary.thought, run.input_tokens, run.output) == (None, 400, "Paris.")


def test_a_sub_agent_nests_under_its_tool_and_its_failure_counts_once():
    inner = agent(call("explode", query="x"), name="researcher")

    @tool
    def research(topic: str) -> str:
        """Delegate."""
        return inner.invoke({"messages": [("user", topic)]})

    run = record(agent(call("research", topic="capitals"), tools=[research]), raises=RuntimeError)
    assert outline(run)[1:] == [
        ("tool", "research", None),
        ("agent", "researcher", 1),
        ("model", "scripted", 2),
        ("tool", "explode", 2),
    ]
    assert [(finding.kind, finding.step) for finding in run.findings] == [("tool_error", 4)]


def graph_of(**nodes):
    builder = StateGraph(MessagesState)
    builder.add_sequence(list(nodes.items()))
    return builder.add_edge(START, next(iter(nodes)))


def test_a_users_graph_shows_its_nodes_and_retrievers():
    class Notes(BaseRetriever):
        def _get_relevant_documents(self, query):
            return [Document("Paris is the capital.", metadata={"page": 1})]

    writer = model("Paris.")
    graph = graph_of(
        find=lambda state: {"messages": [("user", Notes().invoke("capital")[0].page_content)]},
        model=lambda state: {"messages": [writer.invoke(state["messages"])]},
    )
    run = record(graph.compile())
    assert outline(run) == [
        ("node", "find", None),
        ("retriever", "Notes", 0),
        ("node", "model", None),
        ("model", "scripted", 2),
    ]
    assert (run.steps[1].output, run.output) == ("Paris is the capital.", "Paris.")


def test_a_hand_off_is_no_failure():
    @tool
    def transfer(call_id: Annotated[str, InjectedToolCallId]) -> Command:
        """Hand over."""
        return Command(
            goto="second", graph=Command.PARENT, update={"messages": [ToolMessage("over", tool_call_id=call_id)]}
        )

    builder = (
        StateGraph(MessagesState)
        .add_node("first", agent(call("transfer"), tools=[transfer]))
        .add_node("second", agent("Paris."))
    )
    run = record(builder.add_edge(START, "first").compile())
    assert (run.verdict, run.output, {step.status for step in run.steps}) == ("clean", "Paris.", {"ok"})


@pytest.mark.parametrize(
    ("decision", "status"), [({"type": "approve"}, "ok"), ({"type": "reject", "message": "No."}, "cancelled")]
)
def test_a_pause_keeps_its_question_and_the_resumed_run_links_to_it(decision, status):
    graph = agent(
        SEARCH, "Paris.", middleware=[mw.HumanInTheLoopMiddleware({"search": True})], checkpointer=InMemorySaver()
    )
    paused = record(graph, **THREAD)
    resumed = record(graph, Command(resume={"decisions": [decision]}), **THREAD)
    assert (paused.status, paused.verdict, paused.steps[1].status) == (
        "interrupted",
        None,
        "interrupted",
    ) and "search" in paused.error
    assert (resumed.resumes, resumed.conversation, resumed.verdict) == (paused.id, "t1", "clean")
    assert (resumed.steps[0].input, resumed.steps[0].status) == ({"query": "paris"}, status)


def test_a_pause_within_a_tool_is_no_failure():
    @tool
    def confirm() -> str:
        """Ask."""
        return interrupt("May I pay?")

    run = record(agent(call("confirm"), tools=[confirm], checkpointer=InMemorySaver()), **THREAD)
    assert (run.status, run.error, run.findings) == ("interrupted", "May I pay?", [])


def test_a_breakpoint_in_a_graph_is_a_pause():
    graph = graph_of(one=lambda state: {}, two=lambda state: {}).compile(InMemorySaver(), interrupt_before=["two"])
    assert record(graph, **THREAD).status == "interrupted"


def test_a_breakpoint_before_tools_is_a_pause_without_a_handler_too():
    with steplens.trace():
        agent(SEARCH, checkpointer=InMemorySaver(), interrupt_before=["tools"]).invoke(QUESTION, THREAD)
    assert recorded()[0].status == "interrupted"


@pytest.mark.parametrize(("taken", "status", "output"), [(1, "cancelled", None), (3, "ok", "Paris.")])
def test_a_stream_closed_after_its_answer_has_not_failed(taken, status, output):
    stream = agent(SEARCH, "Paris.").stream(QUESTION, traced())
    for _ in range(taken):
        next(stream)
    stream.close()
    [run] = recorded()
    assert (run.status, run.output, errors(run)) == (status, output, [])


def test_a_tool_that_ends_after_its_cancelled_run_changes_nothing():
    started, release = threading.Event(), threading.Event()

    @tool
    def slow() -> str:
        """Take a while."""
        started.set()
        return str(release.wait(30))

    async def cancel():
        task = asyncio.create_task(agent(call("slow"), tools=[slow]).ainvoke(QUESTION, traced()))
        await asyncio.to_thread(started.wait)
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)
        release.set()

    asyncio.run(cancel())
    [run] = recorded()
    assert (run.status, run.steps[1].status, run.findings) == ("cancelled", "cancelled", [])


def test_runs_can_be_named_and_tagged():
    handler = steplens.TraceHandler(project="shop", tags=["a"], conversation="c")
    run = record(agent("Paris."), callbacks=[handler], run_name="checkout", tags=["b"])
    assert (run.name, run.project, run.tags, run.conversation) == ("checkout", "shop", ["a", "b"], "c")
