import json
import re

import pytest
from langchain.agents import create_agent
from langchain_classic import agents as classic
from langchain_core.tools import tool
from langchain_ollama import ChatOllama
from langchain_openai import ChatOpenAI
from msgspec.structs import replace
from support import scripted
from support.model_server import Say, ask_for
from support.scripted import act, record

from steplens.agent_core.replay.engine import run_fork
from steplens.agent_core.replay.fixes import suggested_changes
from steplens.agent_core.replay.plan import plan_fork
from steplens.agent_core.requests import ForkRequest
from steplens.agent_core.running import RunContext, finished_run, run_agent
from steplens.agent_core.setup import Setup
from steplens.tracing.diagnosis.lint import recorded_text
from steplens.tracing.errors import SteplensError
from steplens.tracing.store.derived import add_runs

pytestmark = pytest.mark.filterwarnings("ignore")
sent = []


@tool
def send_email(to: str) -> str:
    """Send an email to someone."""
    sent.append(to)
    return f"sent to {to}"


TOOLS = [scripted.search, send_email]
SCRIPT = [ask_for("search", query="paris"), ask_for("send_email", to="bo"), "Done."]
REACT_SCRIPT = [act("search", "paris"), "Just musing.", act("send_email", "bo"), "Final Answer: Done."]


@pytest.fixture
def client(model_server):
    sent.clear()

    def build(provider="openai", script=SCRIPT, **options):
        model_server.script = list(script)
        url = model_server.setup(provider)["base_url"]
        if provider == "ollama":
            return ChatOllama(model="tiny", base_url=url, temperature=0.3, num_ctx=2048, seed=7, **options)
        return ChatOpenAI(
            model="tiny", base_url=url, api_key="unused", temperature=0.3, max_tokens=50, seed=7, **options
        )

    return build


@pytest.fixture
def origin(client):
    return record(create_agent(client(), TOOLS, system_prompt="Be brief."))


@pytest.fixture
def react_origin(client):
    return record(
        scripted.executor(client(script=REACT_SCRIPT), TOOLS, handle_parsing_errors=True), {"input": "Capital?"}
    )


@pytest.fixture
def fork(database, traces, model_server, tmp_path):
    def run(source, *script, changes=None, **request):
        model_server.script, model_server.requests = list(script), []
        plan = plan_fork(ForkRequest(source.id, Setup().changed(changes or {}, tmp_path), **request), traces.run)
        return finished_run(database, run_fork(plan, RunContext(database)))

    return run


def comparable(requests):
    """Without the ids that the server gives each call anew, and what only says how to stream."""
    return [
        json.loads(
            re.sub(r"call_\d+|[0-9a-f-]{36}", "id", json.dumps({k: v for k, v in r.items() if k != "stream_options"}))
        )
        for r in requests
    ]


@pytest.mark.parametrize("provider", ["openai", "ollama"])
@pytest.mark.parametrize("style", ["tools", "react"])
def test_an_unchanged_fork_sends_equal_requests_and_runs_no_tool(client, fork, model_server, provider, style):
    if style == "tools":
        script, run = SCRIPT, record(create_agent(client(provider), TOOLS, system_prompt="Be brief."))
    else:
        script = REACT_SCRIPT
        run = record(
            scripted.executor(client(provider, script), TOOLS, handle_parsing_errors=True), {"input": "Capital?"}
        )
    first = comparable(model_server.requests)
    forked = fork(run, *script)
    assert comparable(model_server.requests) == first
    assert (sent, forked.output, forked.origin, forked.verdict) == (["bo"], "Done.", run.id, run.verdict)
    assert scripted.outline(forked) == scripted.outline(run)


def blob(action, value):
    return f"Thinking.\nAction:\n```json\n{json.dumps({'action': action, 'action_input': value})}\n```"


@pytest.mark.parametrize(
    ("kind", "script"),
    [
        ("zero-shot-react-description", [act("search", "a"), act("search", "b"), "Final Answer: x"]),
        (
            "structured-chat-zero-shot-react-description",
            [blob("search", {"query": "a"}), blob("search", {"query": "b"}), blob("Final Answer", "x")],
        ),
        ("chat-zero-shot-react-description", [blob("search", "a"), blob("search", "b"), "Final Answer: x"]),
        (
            "chat-conversational-react-description",
            [blob("search", "a"), blob("search", "b"), blob("Final Answer", "x")],
        ),
        ("conversational-react-description", [act("search", "a"), act("search", "b"), "No.\nAI: x"]),
    ],
)
def test_older_agents_are_forked_with_equal_requests(client, fork, model_server, kind, script):
    run = record(
        classic.initialize_agent(TOOLS, client(script=script), agent=kind), {"input": "Capital?", "chat_history": []}
    )
    first = comparable(model_server.requests)
    assert fork(run, *script).output == run.output == "x"
    assert comparable(model_server.requests) == first


def test_our_own_react_agent_is_forked_with_equal_requests(database, fork, model_server):
    script = ['Action: calculator\nAction Input: {"expression": "1+1"}', "Hm.", "Final Answer: 2"]
    model_server.script = list(script)
    setup = Setup().changed(model_server.setup("openai") | {"style": "react", "max_tokens": 9})
    run, first = finished_run(database, run_agent(setup, "1+1?", RunContext(database))), model_server.requests
    assert fork(run, *script).steps[1].output == "2"
    assert model_server.requests == first


def test_steps_before_the_fork_are_reused_and_not_counted(origin, fork, model_server):
    first = model_server.requests[2]
    forked = fork(origin, "Again.", step=4)
    assert model_server.requests == [first]
    assert [step.reused for step in forked.steps] == [True] * 4 + [False]
    assert (forked.model_calls, forked.tool_calls, forked.input_tokens) == (1, 0, 100)


def test_changes_reach_the_model(origin, fork, model_server):
    changes = {
        "prompt": "Be kind.",
        "temperature": 1,
        "describe": {"search": "Finds."},
        "describe_argument": {"search.query": "Words."},
        "rename": {"search": "find"},
        "offer": ["search"],
    }
    forked = fork(origin, ask_for("find", query="paris"), "Done.", changes=changes, question="首都？")
    request = model_server.requests[0]
    assert [message["content"] for message in request["messages"]] == ["Be kind.", "首都？"]
    [offered] = [tool["function"] for tool in request["tools"]]
    assert (offered["name"], offered["description"], request["temperature"]) == ("find", "Finds.", 1)
    assert offered["parameters"]["properties"]["query"]["description"] == "Words."
    assert (forked.steps[1].name, forked.steps[1].output, forked.input) == ("search", "result for paris", "首都？")
    assert fork(forked, ask_for("find", query="paris"), "Done.").steps[1].name == "search"


def test_changes_reach_a_text_agents_prompt(react_origin, fork, model_server):
    changes = {
        "prompt": "Be kind.",
        "describe": {"search": "Finds."},
        "rename": {"search": "find"},
        "offer": ["search"],
    }
    forked = fork(react_origin, act("find", "paris"), "Final Answer: x", changes=changes, question="search 首都")
    prompt = model_server.requests[0]["messages"][0]["content"]
    assert prompt.startswith("Be kind.\n\nAnswer with these tools:\n\nfind(query: str) -> str - Finds.\n\nUse this")
    assert (
        "one of [find]" in prompt and "send_email" not in prompt and prompt.endswith("Question: search 首都\nThought:")
    )
    assert (forked.steps[1].name, forked.steps[1].output) == ("search", "result for paris")


@pytest.mark.parametrize("which", ["origin", "react_origin"])
def test_one_observation_is_changed(request, which, fork, model_server):
    forked = fork(request.getfixturevalue(which), "Final Answer: Rome", step=1, observation="It is Rome.")
    assert "It is Rome." in model_server.requests[0]["messages"][-1]["content"]
    assert [(step.reused, step.output) for step in forked.steps[1:]] == [
        (False, "It is Rome."),
        (False, "Final Answer: Rome"),
    ]


def test_a_call_that_was_not_recorded_pauses_until_the_user_answers(origin, fork, model_server):
    both = Say(calls=[("send_email", {"to": "al"}), ("search", {"query": "paris"})])
    paused = fork(origin, both)
    assert (paused.status, paused.verdict, sent) == ("interrupted", None, ["bo"])
    assert {step.name: step.output for step in paused.of_kind("tool")} == {
        "send_email": None,
        "search": "result for paris",
    }
    resumed = fork(paused, ask_for("send_email", to="bo"), "Done.", observation="typed")
    assert [message["content"] for message in model_server.requests[0]["messages"][-2:]] == [
        "typed",
        "result for paris",
    ]
    assert (resumed.status, resumed.steps[-2].output, sent) == ("ok", "sent to bo", ["bo"])


def test_a_live_tool_runs_only_for_calls_that_are_new(origin, fork, tmp_path):
    (tmp_path / "t.py").write_text(
        'def send_email(to: str):\n    "Send."\n    open("log", "a").write(to)\n    return "ok"\nT = [send_email]'
    )
    script = [ask_for("send_email", to=name) for name in ("bo", "al", "al")]
    forked = fork(origin, *script, "Done.", live=["send_email"], changes={"tools": "t.py:T"})
    assert [step.output for step in forked.of_kind("tool")] == ["sent to bo", "ok", "ok"]
    assert (tmp_path / "log").read_text() == "al"


def test_unknown_tools_and_missing_arguments_are_answered_as_langchain_would(origin, fork):
    forked = fork(origin, ask_for("serach", query="x"), ask_for("search"), "Done.")
    assert scripted.errors(forked) == ["unknown_tool", "invalid_args"]


def test_a_suggested_fix_becomes_a_change(react_origin, fork, model_server):
    prompt = recorded_text(react_origin, react_origin.steps[0]).prompt
    fork(react_origin, "Final Answer: x", changes=suggested_changes(react_origin.findings[0], react_origin, prompt, {}))
    assert "then the answer.\n\nQuestion: Capital?" in model_server.requests[0]["messages"][0]["content"]


@pytest.mark.parametrize(
    ("request_", "said"),
    [
        ({"step": 9}, "no step 9"),
        ({"step": 0, "observation": "x"}, "only the result of a tool"),
        ({"live": ["search"]}, "needs its code"),
        ({"changes": {"describe": {"nope": "x"}}}, "no tool 'nope'"),
        ({"changes": {"style": "react"}}, "keeps the recorded agent's style"),
    ],
)
def test_what_cannot_be_done_is_refused(origin, fork, request_, said):
    with pytest.raises(SteplensError, match=said):
        fork(origin, **request_)


def test_a_fork_goes_to_the_recorded_endpoint_without_the_openai_key(origin, fork, model_server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "value-of-the-key")
    fork(origin, "Hi.", changes={"model": "openai:other"})
    assert model_server.requests[0]["model"] == "other" and "value-of" not in str(model_server.headers_seen)


def test_an_imported_endpoint_is_not_trusted(origin, fork, database, model_server):
    imported = replace(origin, id="imported", source="file")
    add_runs(database, [imported])
    with pytest.raises(SteplensError, match="not known"):
        fork(imported)
    assert fork(imported, "Hi.", changes={"base_url": model_server.url + "/v1"}).output == "Hi."


def test_limits_of_the_recording_are_said_before_running(client, traces):
    inner = create_agent(client(script=["password: hunter2!!"]), [], name="inner")

    @tool
    def delegate(task: str) -> str:
        """Hand a task over."""
        return inner.invoke({"messages": [("user", task)]})["messages"][-1].text

    run = record(scripted.agent(scripted.call("delegate", task="x"), "Done.", tools=[delegate]))
    limits = " ".join(plan_fork(ForkRequest(run.id, step=2), traces.run).limits)
    assert "inside inner" in limits and "[REDACTED]" in limits
