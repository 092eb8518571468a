import pytest
from support.commands import wait_for
from support.model_server import ask_for

from steplens.agent_core import workers
from steplens.agent_core.agents import text_of
from steplens.agent_core.jobs import get_job, stop_job
from steplens.agent_core.requests import RUN_TASK, RunRequest
from steplens.agent_core.running import RunContext, finished_run, run_agent
from steplens.agent_core.setup import Setup
from steplens.tracing.errors import SteplensError

TOOLS = '''
from langchain_core.tools import tool
from neighbour import ANSWER

@tool
def lookup(order: str) -> str:
    """Find an order."""
    return eval(ANSWER)

TOOLS = [lookup]
'''
FACTORY = (
    TOOLS
    + """
from langchain.agents import create_agent

def build(model, prompt="Be kind.", tools=TOOLS):
    return create_agent(model, tools, system_prompt=prompt)

def rigid(model):
    return create_agent(model, TOOLS)
"""
)


@pytest.fixture
def own(tmp_path, model_server):
    def setup(source=FACTORY, answer="'shipped'", **changes):
        (tmp_path / "neighbour.py").write_text(f"ANSWER = {answer!r}")
        (tmp_path / "mine.py").write_text(source)
        model_server.script = [ask_for("lookup", order="7"), "Done."]
        return Setup().changed(model_server.setup("openai") | changes, tmp_path)

    return setup


def run(database, setup):
    return finished_run(database, run_agent(setup, "Where is order 7?", RunContext(database)))


def test_own_tools_are_loaded_again_when_a_neighbour_is_edited(own, database):
    assert run(database, own(tools="mine.py:TOOLS")).steps[1].output == "shipped"
    assert run(database, own(answer="'delayed'", tools="mine.py:TOOLS")).steps[1].output == "delayed"


def test_a_factory_gets_the_model_the_prompt_and_the_descriptions(own, database, model_server):
    assert text_of(own(agent="mine.py:build")).prompt == "Be kind."
    done = run(
        database, own(agent="mine.py:build", prompt="Be quick.", describe={"lookup": "By number."}, temperature=1)
    )
    request = model_server.requests[0]
    assert (request["messages"][0]["content"], request["temperature"]) == ("Be quick.", 1)
    assert request["tools"][0]["function"]["description"] == "By number."
    assert (done.output, [step.kind for step in done.steps]) == ("Done.", ["model", "tool", "model"])


@pytest.mark.parametrize("change", [{"prompt": "x"}, {"describe": {"lookup": "x"}}, {"style": "react"}])
def test_an_override_that_cannot_be_applied_is_refused(own, database, change):
    with pytest.raises(SteplensError, match=r"[Cc]annot"):
        run(database, own(agent="mine.py:rigid", **change))


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("OTHER = 1", "defines no TOOLS. It has: OTHER"),
        ("\nimport not_installed", r"mine.py, line 2: there is no module 'not_installed'.*pip install"),
        ("import sys\nsys.exit(3)", r"mine.py, line 2: it called sys.exit\(3\)"),
        ("x = (", "mine.py, line 1"),
        ("\n\n1 / 0", "mine.py, line 3: ZeroDivisionError"),
        ("import time\ntime.sleep(8)", "mine.py, line 2: still running after 2 s"),
        ("TOOLS = [1]", "list of LangChain tools"),
    ],
)
def test_code_that_cannot_load_is_explained_with_its_line(own, source, said, monkeypatch):
    monkeypatch.setenv("STEPLENS_LOAD_SECONDS", "2")
    with pytest.raises(SteplensError, match=said):
        text_of(own(source, tools="mine.py:TOOLS"))


def test_sys_exit_in_a_tool_is_a_failed_run(own, database):
    done = run(database, own(answer="__import__('sys').exit(1)", tools="mine.py:TOOLS"))
    assert done.verdict == "failed" and "mine.py, line 8" in done.error


def ended(database, job_id):
    return wait_for(lambda: (job := get_job(database, job_id)).has_ended and job)


def test_workers_survive_a_crash_and_stop_a_hung_tool(own, database, traces, model_server):
    crash = workers.submit(
        database, RUN_TASK, RunRequest(own(answer="__import__('os')._exit(9)", tools="mine.py:TOOLS"), "?")
    )
    assert "worker process" in ended(database, crash).error

    hang = workers.submit(
        database,
        RUN_TASK,
        RunRequest(own(answer="__import__('time').sleep(99)", tools="mine.py:TOOLS"), "?"),
        "typed-key-123",
    )
    wait_for(lambda: len(running := traces.runs(status="running")) and traces.run(running["id"][0]).steps[1:])
    stop_job(database, hang)
    stopped = traces.run(ended(database, hang).result[0])
    assert (stopped.status, stopped.steps[1].status) == ("cancelled", "cancelled")
    assert model_server.headers_seen[-1]["authorization"] == "Bearer typed-key-123"
