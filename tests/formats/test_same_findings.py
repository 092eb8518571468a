"""A failing agent gets the same findings from our handler, from OpenInference over OTLP, and from its console log."""

import re
import subprocess
import traceback
from importlib.util import find_spec

import pytest
from langchain.agents import create_agent
from langchain_classic.agents import AgentExecutor, create_react_agent
from langchain_core.prompts import PromptTemplate
from langchain_core.tools import tool
from langchain_ollama import ChatOllama
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from support.browser import serving
from support.commands import missing
from support.model_server import Say, ask_for
from support.spans import kinds

import steplens
from steplens.tracing.formats.exporting import export

PROMPT = PromptTemplate.from_template(
    "Tools:\n{tools}\n\nAction: one of [{tool_names}]\nAction Input: its input\n\nQuestion: {input}\n{agent_scratchpad}"
)
LOOK_UP = "I will look.\nAction: look_up\nAction Input: order"


@tool
def look_up(what: str) -> str:
    """Looks something up."""
    if what == "nothing":
        raise KeyError("no such thing")
    return "It is on its way."


@tool
def refund(order: int, reason: str) -> str:
    """Refunds an order."""
    return "Done."


def react(model, **options):
    agent = create_react_agent(model, [look_up], PROMPT)
    return AgentExecutor(agent=agent, tools=[look_up], max_iterations=5, verbose=True, **options), {"input": "Where?"}


def patient_react(model):
    return react(model, handle_parsing_errors=True)


def tools_agent(model):
    return create_agent(model, [look_up, refund]).with_config(recursion_limit=8), {"messages": [("user", "Where?")]}


CASES = {
    "everything at once": (
        patient_react,
        ["行动：look_up\n行动输入：order", "Action: track\nAction Input: order", LOOK_UP, LOOK_UP, LOOK_UP],
        {"parse_error", "unknown_tool", "loop", "limit"},
    ),
    "parser raises": (react, [LOOK_UP, "It is coming."], {"parse_error"}),
    "text tool raises": (react, ["Action: look_up\nAction Input: nothing"], {"tool_error"}),
    "bad arguments": (tools_agent, [ask_for("refund", order="soon"), "I give up."], {"invalid_args"}),
    "unknown tool": (tools_agent, [ask_for("track", order=1), "I cannot."], {"unknown_tool"}),
    "tool raises": (tools_agent, [ask_for("look_up", what="nothing")], {"tool_error"}),
    "loop": (tools_agent, [ask_for("look_up", what="order")] * 5, {"loop", "limit"}),
    "cut off": (
        tools_agent,
        [Say("It is", finish="length", load_ms=3000)],
        {"truncated", "cold_start", "no_tool_used"},
    ),
    "model fails": (tools_agent, [Say("model 'tiny' not found", status=404)], {"model_error"}),
    "empty": (tools_agent, [ask_for("look_up", what="order"), ""], {"empty_answer"}),
}


def diagnosis(run):
    """A loaded machine can make any step slow."""
    found = {(f.kind, f.cause, f.tool, tuple(f.steps)) for f in run.findings if f.kind != "slow_step"}
    return run.status, run.verdict, found, [(step.kind, step.status, step.requested_by) for step in run.steps]


def record(traces, model_server, case):
    build, script, expected = CASES[case]
    model_server.script = list(script)
    agent, question = build(ChatOllama(model="tiny", base_url=model_server.url))
    error = None
    try:
        agent.invoke(question, {"callbacks": [steplens.TraceHandler()]})
    except Exception as raised:
        error = raised
    steplens.flush()
    run = traces.run("last")
    assert set(kinds(run)) - {"slow_step"} == expected
    return run, error


@pytest.fixture(scope="module")
def receiver(tmp_path_factory):
    if not find_spec("openinference"):
        missing("openinference-instrumentation-langchain is not installed.")
    folder = tmp_path_factory.mktemp("receiver")
    with serving(env={"STEPLENS_DB": str(folder / "otlp.db")}, cwd=folder, stdout=subprocess.DEVNULL) as server:
        yield server.url, steplens.connect(folder / "otlp.db")


@pytest.mark.parametrize("case", CASES)
def test_through_openinference_and_the_official_exporter(traces, model_server, receiver, case):
    from openinference.instrumentation.langchain import LangChainInstrumentor

    url, received = receiver
    provider = TracerProvider(shutdown_on_exit=False)
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(f"{url}/v1/traces", timeout=60)))
    LangChainInstrumentor().instrument(tracer_provider=provider)
    try:
        ours, _ = record(traces, model_server, case)
    finally:
        LangChainInstrumentor().uninstrument()
        provider.shutdown()
    theirs = received.run("last")
    assert diagnosis(theirs) == diagnosis(ours)
    assert (theirs.input, theirs.output, theirs.input_tokens) == (ours.input, ours.output, ours.input_tokens)


@pytest.mark.parametrize("case", CASES)
def test_through_our_own_otlp_export(traces, model_server, bring, case):
    ours, _ = record(traces, model_server, case)
    [again] = bring(b"".join(export([ours], "otlp")))
    assert diagnosis(again) == diagnosis(ours)
    assert (again.input, again.output, again.input_tokens) == (ours.input, ours.output, ours.input_tokens)


@pytest.mark.parametrize("has_colours", [True, False])
@pytest.mark.parametrize("case", ["everything at once", "parser raises", "text tool raises"])
def test_through_the_console_log(traces, model_server, bring, capsys, case, has_colours):
    ours, error = record(traces, model_server, case)
    log = capsys.readouterr().out + ("".join(traceback.format_exception(error)) if error else "")
    [pasted] = bring(log if has_colours else re.sub(r"\x1b\[[\d;]*m", "", log))
    assert diagnosis(pasted) == diagnosis(ours)
