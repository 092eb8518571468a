import pytest
from support.model_server import ask_for

TOOLS = '''
import time
from pathlib import Path
from langchain.tools import ToolRuntime, tool

@tool
def count(step: int, runtime: ToolRuntime) -> str:
    """Counts its own calls."""
    with Path("calls.txt").open("a") as calls:
        calls.write("x")
    made = len(Path("calls.txt").read_text())
    if step < 0 and made < 3:
        raise ConnectionError("down")
    time.sleep(step if step > 5 else 0)
    return f"call {made}, {len(runtime.state['messages'])} messages"

TOOLS = [count]
'''
both_styles = pytest.mark.parametrize("style", ["tools", "react"])


@pytest.fixture
def own(ask, tmp_path):
    (tmp_path / "counting.py").write_text(TOOLS)
    return lambda *steps, **changes: ask(
        "Count.", *(ask_for("count", step=step) for step in steps), "Done.", tools="counting.py:TOOLS", **changes
    ).of_kind("tool")


@both_styles
@pytest.mark.parametrize(
    ("fault", "status", "output"),
    [
        ("fail", "error", "Error: calculator is not available (injected fault)."),
        ("empty", "ok", ""),
        ("slow:0.05", "ok", "42"),
        ("hang", "error", "Error: calculator did not answer within 1 s."),
    ],
)
def test_an_injected_fault_is_marked_as_one(ask, style, fault, status, output):
    run = ask("6 * 7", style=style, faults={"calculator": fault}, tool_timeout=1 if fault == "hang" else None)
    [step] = run.of_kind("tool")
    assert (step.status, step.output, step.labels) == (status, output, {"injected": fault})
    assert run.status == "ok" and run.labels["setup"]["faults"] == {"calculator": fault}


def test_a_hang_with_no_tool_timeout_lasts_until_the_runs_limit(ask):
    ask("1 + 1")  # Imports would use up the limit.
    run = ask("6 * 7", faults={"calculator": "hang"}, timeout=2)
    assert (run.status, run.steps[1].labels, run.steps[1].output) == ("limit", {"injected": "hang"}, None)


def test_a_variant_can_take_a_fault_away(ask):
    assert ask("6 * 7", faults={"calculator": "none"}).steps[1].labels == {}


@both_styles
@pytest.mark.parametrize(("retries", "status"), [(1, "error"), (2, "ok")])
def test_retries_are_one_step_with_its_failed_tries(ask, style, retries, status):
    [step] = ask("6 * 7", style=style, faults={"calculator": "fail:2"}, tool_retries=retries).of_kind("tool")
    assert (step.status, len(step.failed_attempts)) == (status, retries)


def test_the_users_own_tool_is_retried_and_keeps_its_injected_arguments(own):
    [step] = own(-1, tool_retries=3, tool_timeout=100)
    assert (step.output, step.failed_attempts) == ("call 3, 2 messages", ["down", "down"])


def test_the_users_own_tool_is_timed_out(own):
    assert own(6, tool_timeout=0.1)[0].output == "Error: count did not answer within 0.1 s."


def test_a_tool_whose_slowness_timed_out_does_not_run_later(own, tmp_path):
    assert own(1, faults={"count": "slow:0.2"}, tool_timeout=0.05)[0].status == "error"
    assert own(1, faults={"count": "slow:0.4"})[0].output.startswith("call 1,")


def test_the_cache_answers_equal_calls_within_one_run(own):
    steps = own(1, 2, 1, tool_cache=True)
    assert [step.output[:6] for step in steps] == ["call 1", "call 2", "call 1"]
    assert [step.labels for step in steps] == [{}, {}, {"result_from": "cache"}]
    assert own(1, tool_cache=True)[0].output[:6] == "call 3"
