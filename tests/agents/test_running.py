import threading

import pytest
from support.model_server import Say, ask_for

from steplens.agent_core.running import RunContext, finished_run, run_agent
from steplens.agent_core.setup import Setup
from steplens.tracing.errors import SteplensError
from steplens.tracing.prompts import messages_of

both_clients = pytest.mark.parametrize("provider", ["openai", "ollama"])


@pytest.fixture
def run(database, model_server, tmp_path):
    def run_once(provider, *script, task="What is 6 * 7?", history=None, context=None, **changes):
        model_server.script = list(script)
        setup = Setup().changed((model_server.setup(provider) if provider else {}) | changes, tmp_path)
        return finished_run(database, run_agent(setup, task, context or RunContext(database), history))

    return run_once


@both_clients
def test_a_tool_run_through_the_real_client(run, provider, model_server):
    done = run(provider, ask_for("calculator", expression="6 * 7"), "It is 42.", temperature=0.5, prompt="Be exact.")
    assert (done.verdict, done.output, done.input_tokens, done.cost_usd) == ("clean", "It is 42.", 200, 0)
    assert [(step.kind, step.output) for step in done.steps] == [("model", ""), ("tool", "42"), ("model", "It is 42.")]
    request = model_server.requests[0]
    assert request["messages"][0] == {"role": "system", "content": "Be exact."}
    assert request.get("options", request)["temperature"] == done.steps[0].settings["temperature"] == 0.5
    assert done.steps[0].endpoint == model_server.setup(provider)["base_url"]
    assert done.steps[0].first_token_ms is not None
    assert (done.steps[0].load_ms is not None) == (provider == "ollama")


@both_clients
def test_react_takes_json_input_and_carries_on_after_a_parse_error(run, provider):
    action = 'Look.\nAction: get_weather\nAction Input: {"city": "上海", "day": "明天"}'
    done = run(
        provider, "Hmm.", action, "Final Answer: rain", style="react", prompt='Reply like {"a": {"b": 1}} or {x}.'
    )
    assert done.verdict == "recovered"
    assert [finding.cause for finding in done.findings] == ["no_action"]
    assert done.steps[2].input == {"city": "上海", "day": "明天"} and "Sample data" in done.steps[2].output
    assert messages_of(done, done.steps[0])[0].content.startswith('Reply like {"a": {"b": 1}} or {x}.')


def test_react_can_stop_at_a_parse_error(run):
    done = run("openai", "Hmm.", style="react", on_parse_error="stop")
    assert (done.status, done.findings[0].kind) == ("error", "parse_error")


def test_react_tells_the_model_of_bad_arguments(run):
    done = run("openai", 'Action: get_weather\nAction Input: {"town": "Oslo"}', "Final Answer: no", style="react")
    assert "city: Field required" in done.steps[1].output
    assert (done.verdict, done.findings[0].kind) == ("recovered", "invalid_args")


@pytest.mark.parametrize("style", ["tools", "react"])
def test_the_demo_model_goes_through_the_real_loop(run, style):
    done = run(None, task="What is 12 * 12?", style=style)
    assert (done.model, done.verdict, done.steps[1].output) == ("demo", "clean", "144")
    assert "Demo" in done.output


def test_the_model_sees_changed_tools_and_the_record_keeps_their_own_names(run, model_server):
    changes = {"rename": {"calculator": "maths"}, "describe": {"calculator": "Does sums."}, "offer": ["calculator"]}
    done = run(
        "openai",
        ask_for("maths", expression="1+1"),
        "2",
        describe_argument={"calculator.expression": "A sum."},
        **changes,
    )
    [offered] = [tool["function"] for tool in model_server.requests[0]["tools"]]
    assert (offered["name"], offered["description"]) == ("maths", "Does sums.")
    assert offered["parameters"]["properties"]["expression"]["description"] == "A sum."
    assert (done.steps[0].actions[0].tool, done.steps[1].name, done.steps[1].output) == (
        "calculator",
        "calculator",
        "2",
    )


def test_a_tool_with_a_fixed_result_does_not_run(run):
    done = run("openai", ask_for("calculator", expression="1+1"), "3", fixed={"calculator": "3"})
    assert (done.steps[1].output, done.steps[1].labels) == ("3", {"result_from": "fixed"})


@pytest.mark.parametrize("style", ["tools", "react"])
def test_earlier_turns_are_sent(run, model_server, style):
    run("openai", "Final Answer: Bo", history=[("My name is Bo.", "Hello, Bo.")], style=style)
    assert "Hello, Bo." in str(model_server.requests[0]["messages"])


@pytest.mark.parametrize("limit", [{"max_steps": 2}, {"max_total_tokens": 200}])
def test_limits_on_steps_and_tokens(run, model_server, limit):
    done = run("openai", *[ask_for("calculator", expression=f"{n}+1") for n in range(5)], **limit)
    assert (done.status, done.model_calls, len(model_server.requests)) == ("limit", 2, 2)
    assert [finding.kind for finding in done.findings] == ["limit"]


@both_clients
def test_the_time_limit_ends_a_hung_model_call(run, provider):
    done = run(provider, Say("late", seconds=20), timeout=1)
    assert (done.status, done.verdict) == ("limit", "failed") and "time limit of 1 s" in done.error


def test_stop_ends_a_run(run, database):
    stop = threading.Event()
    done = run(
        "openai", Say("late", seconds=20), context=RunContext(database, stop=stop, on_start=lambda _: stop.set())
    )
    assert (done.status, done.verdict) == ("cancelled", None)


@pytest.mark.parametrize(
    ("provider", "reply", "cause", "advice"),
    [
        ("openai", Say("Incorrect API key provided", status=401), "key", "Check the key"),
        ("ollama", Say("model 'tiny' not found", status=404), "no_model", "ollama pull tiny"),
        ("ollama", Say("tiny does not support tools", status=400), "no_tools", "react"),
    ],
)
def test_a_refused_call_is_recorded_with_the_next_thing_to_do(run, provider, reply, cause, advice):
    [finding] = run(provider, reply).findings
    assert (finding.kind, finding.cause) == ("model_error", cause) and advice in finding.fix


def test_ollama_not_running(run):
    assert "ollama serve" in run(None, model="ollama:tiny").findings[0].fix


def test_openai_without_a_key_is_refused_before_any_request(run):
    with pytest.raises(SteplensError, match="OPENAI_API_KEY"):
        run(None, model="openai:gpt-4o-mini")


@both_clients
def test_a_base_url_gets_no_key_unless_one_is_named(run, provider, model_server, monkeypatch):
    for name in ("OPENAI_API_KEY", "OLLAMA_API_KEY", "MY_GATEWAY"):
        monkeypatch.setenv(name, f"value-of-{name}")
    run(provider, "Hi.")
    run(provider, "Hi.", api_key_env="MY_GATEWAY")
    assert "value-of" not in str(model_server.headers_seen[0])
    assert model_server.headers_seen[1]["authorization"] == "Bearer value-of-MY_GATEWAY"


def test_the_openai_key_goes_to_the_users_own_openai_base_url(run, model_server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "value-of-the-key")
    monkeypatch.setenv("OPENAI_BASE_URL", model_server.url + "/v1")
    run(None, "Hi.", model="openai:tiny")
    assert model_server.headers_seen[0]["authorization"] == "Bearer value-of-the-key"
