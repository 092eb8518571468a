import socket
from pathlib import Path

from support.commands import refusal, steplens_command, steplens_json
from support.model_server import ask_for
from support.records import reply, run_of

from steplens.tracing.records import Step
from steplens.tracing.store.derived import add_runs

NOISY_TOOLS = """
import time
print("loading")
def wait(seconds: int):
    "Wait for some seconds."
    print("waiting")
    time.sleep(seconds)
TOOLS = [wait]
"""


def test_the_commands_and_the_api_give_the_same_data(traces):
    run = steplens_json("run", "北京明天天气怎么样？", "--tag", "first")
    assert run == steplens_json("show", "last") == traces.run(run["id"]).to_dict()
    [listed] = steplens_json("runs", "--search", "北京", "--verdict", "clean", "--tag", "first")
    assert all(run[key] == value for key, value in listed.items() if key in run)
    assert [(row["name"], row["p50_ms"]) for row in steplens_json("stats")] == list(
        traces.stats()[["name", "p50_ms"]].itertuples(False, None)
    )
    assert "Observation" in steplens_command("show", run["id"]).stdout


def test_fork_and_diff(model_server):
    model_server.script = ["", ask_for("calculator", expression="1+1"), "It is 2."]
    failed = steplens_json("run", "1+1?", *model_server.flags("ollama"), code=1)
    paused = steplens_json("fork", failed["id"], "--describe", "calculator=Use for sums, such as 1+1=2.")
    done = steplens_json("fork", paused["id"], "--live", "calculator")
    assert (failed["verdict"], paused["status"], done["output"]) == ("failed", "interrupted", "It is 2.")
    diff = steplens_json("diff", failed["id"], done["id"])
    assert [(each["field"], each["after"]) for each in diff["setup"]] == [
        ("description of calculator", "Use for sums, such as 1+1=2.")
    ]
    assert "here they part" in steplens_command("diff", failed["id"], done["id"]).stdout


def test_a_hung_tool_ends_at_the_time_limit_and_its_prints_stay_out_of_the_json(model_server):
    Path("data.py").write_text(NOISY_TOOLS)
    model_server.script = [ask_for("wait", seconds=500)]
    run = steplens_json(
        "run", "Wait.", "--tools", "data.py:TOOLS", "--timeout", 6, *model_server.flags("openai"), code=1
    )
    assert (run["status"], run["steps"][1]["name"]) == ("limit", "wait")


def test_lint_exits_with_one_on_an_error():
    assert steplens_json("lint") == []
    [finding] = steplens_json("lint", "--prompt", "必须调用get_wheather工具", code=1)
    assert {"kind", "severity", "step", "message", "fix"} <= set(finding) and "get_weather" in finding["fix"]


def test_recorded_text_cannot_control_the_terminal(database):
    attack = "\x1b]0;title\x07\x9b2J[bold]"
    add_runs(database, [run_of(reply(attack, name=attack), input=attack)])
    for command in (["runs"], ["show", "last"], ["stats"], ["show", "last", "--json"]):
        printed = steplens_command(*command).stdout
        assert "[bold]" in printed and not {"\x1b", "\x07", "\x9b"} & set(printed)
    assert steplens_json("show", "last")["input"] == attack


def test_bad_input_gets_one_line_and_exit_code_two(monkeypatch):
    assert "OPENAI_API_KEY" in refusal("run", "Hi", "--model", "openai:gpt-4o-mini", "--json")
    assert "steplens runs" in refusal("show", "nope")
    assert "TOOL=TEXT" in refusal("run", "Hi", "--describe", "calculator")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "in use" in refusal("serve", "--port", taken.getsockname()[1])
    Path("bad.db").write_text("not a database " * 100)
    monkeypatch.setenv("STEPLENS_DB", "bad.db")
    assert "damaged" in refusal("run", "Hi")
    assert steplens_json("doctor", code=2)[1]["ok"] is False


def test_a_dot_env_file_is_read(monkeypatch, model_server):
    monkeypatch.delenv("OLLAMA_HOST")
    Path(".env").write_text(f"\ufeffOLLAMA_HOST={model_server.url}\r\n", encoding="utf-8")
    assert "has tiny" in steplens_json("doctor")[2]["message"]


def test_agents_that_worked_side_by_side_keep_their_own_steps(database):
    agents = [Step(0, "agent", "researcher"), Step(0, "agent", "coder")]
    run = run_of(*agents, reply("Ran it.", parent=1), reply("Found it.", parent=0), output="Both done.")
    add_runs(database, [run])
    shown = steplens_command("show", run.id).stdout
    assert shown.index("researcher") < shown.index("Found it.") < shown.index("coder") < shown.index("Ran it.")
