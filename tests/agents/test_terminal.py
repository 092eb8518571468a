"""`steplens chat`, approvals in a terminal, and the example scripts."""

import os
import pty
import subprocess
import sys

import pytest
from support.commands import ROOT, STEPLENS, steplens_command, steplens_json
from support.model_server import ask_for


def test_a_chat_is_traced_survives_a_restart_and_can_be_cleared(traces):
    first = steplens_command("chat", "--conversation", "mine", stdin="我叫小林。\n\nWhat is 6 * 7?\n退出\nnot asked\n")
    assert first.returncode == 0 and "calculator" in first.stdout and "Result: 42" in first.stdout
    second = steplens_command("chat", "--conversation", "mine", stdin="我叫什么？\nclear\n我叫什么？\n")
    before, _, after = second.stdout.partition("Cleared.")
    assert "小林" in before and "kept 2 of 2 earlier turns" in before and "小林" not in after
    assert list(traces.runs()["conversation"]) == ["mine"] * 4


def test_without_a_terminal_nothing_is_approved(smtp):
    inbox = smtp()
    run = steplens_json("run", "Email me hello.", stdin="y\n")
    assert "nobody was there" in run["output"] and inbox == []


@pytest.mark.parametrize(
    ("arguments", "typed"),
    [(["chat"], "Email me one.\nn\nEmail me two.\ny\nquit\n"), (["run", "Email me two."], "y\n")],
)
def test_a_terminal_shows_the_email_and_sends_only_the_approved_one(smtp, arguments, typed):
    inbox, (keyboard, terminal) = smtp(), pty.openpty()
    os.write(keyboard, typed.encode())
    subprocess.run(
        [STEPLENS, *arguments], stdin=terminal, stderr=terminal, stdout=subprocess.PIPE, check=True, timeout=200
    )
    os.write(terminal, b"the end")
    shown = b""
    while b"the end" not in shown:
        shown += os.read(keyboard, 65536)
    os.close(keyboard), os.close(terminal)
    assert b"To: me@example.com" in shown and b"Approve?" in shown
    assert [message.get_content().strip() for message in inbox] == ["Email me two."]


@pytest.mark.parametrize("script", sorted((ROOT / "examples").glob("*.py")), ids=lambda path: path.stem)
def test_each_example_records_one_clean_run(script, model_server, traces):
    model_server.script = [ask_for("count_letters", word="strawberry"), "10"]
    if "react" in script.name:
        model_server.script = ["Count.\nAction: count_letters\nAction Input: strawberry", "Final Answer: 10"]
    printed = subprocess.check_output([sys.executable, script], env=os.environ | {"OLLAMA_HOST": model_server.url})
    [run] = map(traces.run, traces.runs()["id"])
    assert (printed.strip(), run.verdict, run.output, run.model_calls) == (b"10", "clean", "10", 2)
    assert [(step.name, step.output) for step in run.of_kind("tool")] == [("count_letters", "10")]
