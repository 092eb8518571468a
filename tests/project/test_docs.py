"""Runs the manual's examples, page by page, against a loopback model.

A `python` or `toml` block whose first line is `# NAME` is saved under that name, and a `csv` or `text` block under the
name in FILES. Other `python` blocks make up one program. Each line of an `sh` block is run. `shell` blocks install or
serve, and are not.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from support.commands import ROOT, STEPLENS
from support.model_server import ask_for

from steplens.agent_core.setup import Setup
from steplens.cli.main import COMMANDS
from steplens.tracing.diagnosis.rules import KINDS

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FILES = {"csv": "cases.csv", "text": "agent.log"}


def blocks_in(page):
    return re.findall(r"(?ms)^```(\w+)\n(.*?)^```", page.read_text("utf-8"))


def uses_a_tool_and_answers(body):
    if body.get("tools") and body["messages"][-1]["role"] != "tool":
        tool = body["tools"][0]["function"]
        return ask_for(tool["name"], **dict.fromkeys(tool["parameters"].get("required") or (), "7"))
    return "Final Answer: It is done."


@pytest.mark.parametrize(
    "page", [page for page in PAGES if {"sh", "python"} & dict(blocks_in(page)).keys()], ids=lambda page: page.stem
)
def test_the_examples_run(page, model_server, monkeypatch):
    model_server.script = uses_a_tool_and_answers
    monkeypatch.setenv("OLLAMA_HOST", model_server.url)
    monkeypatch.setenv("OPENAI_BASE_URL", model_server.url + "/v1")
    monkeypatch.setenv("OPENAI_API_KEY", "not-needed")
    monkeypatch.setenv("PATH", str(Path(STEPLENS).parent), prepend=os.pathsep)
    program, commands = "", []
    for language, text in blocks_in(page):
        if named := re.match(r"# (\w+\.(?:py|toml))\n", text):
            Path(named[1]).write_text(text, "utf-8")
        elif language in FILES:
            Path(FILES[language]).write_text(text, "utf-8")
        elif language == "python":
            program += text
        elif language == "sh":
            commands += text.splitlines()
    subprocess.run([sys.executable, "-c", program], check=True)
    for command in commands:
        done = subprocess.run(command, shell=True, capture_output=True, text=True, stdin=subprocess.DEVNULL)
        finds_an_error = command.startswith("steplens lint")
        assert done.returncode == finds_an_error and "Traceback" not in done.stderr, (command, done.stderr, done.stdout)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", path.read_text("utf-8"))
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


def test_every_command_setting_variable_and_finding_is_listed():
    sources = [path for path in ROOT.glob("[!.]*/**/*.py") if path.relative_to(ROOT).parts[0] not in ("tests", "build")]
    variables = {name for path in sources for name in re.findall(r"STEPLENS_[A-Z_]+", path.read_text("utf-8"))}
    names = [*(name.rstrip("_") for name in COMMANDS), *Setup.__struct_fields__, *variables]
    for page, wanted in (("reference", names), ("findings", KINDS)):
        text = (ROOT / f"docs/{page}.md").read_text("utf-8")
        assert [name for name in wanted if not re.search(rf"`{name}\b", text)] == []
