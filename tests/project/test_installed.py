"""Steplens as it is installed, away from the checkout."""

import json
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from support.browser import serving
from support.commands import ROOT
from support.packaging import built_wheel, source_copy
from support.pages import ask, see


def install(requirement):
    """Into an environment of its own, which borrows the tests' libraries but not their editable Steplens."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", "env"], check=True)
    pip = [sys.executable, "-m", "pip", "--python", "env/bin/python"]
    subprocess.run([*pip, "install", "-q", "--no-deps", requirement], check=True)
    packages = next(Path("env/lib").glob("*/site-packages"))
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    where = subprocess.check_output(["env/bin/python", "-c", "import steplens; print(steplens.__file__)"], text=True)
    assert Path(where.strip()).is_relative_to(packages.resolve())
    return str(Path("env/bin/steplens").resolve())


def answer_in_the_playground(page, url):
    page.goto(f"{url}/playground")
    ask(page, "What is 111 * 3?")
    see(page, "333")


@pytest.mark.parametrize("source", [built_wheel, lambda: f"git+{source_copy().as_uri()}"], ids=["wheel", "git"])
def test_it_runs_and_serves_beside_the_users_own_modules(source, page):
    steplens = install(source())
    for name in ("tracing", "agent_core"):
        Path(f"{name}.py").write_text(f"OWNER = 'my {name}'")
    Path("mine.py").write_text(
        "import agent_core, tracing\n"
        "def calculator(expression: str):\n"
        "    'Work out arithmetic.'\n"
        "    return f'{tracing.OWNER}, {agent_core.OWNER}'\n"
    )
    printed = subprocess.check_output([steplens, "run", "What is 6 * 7?", "--tools", "mine.py:calculator", "--json"])
    assert json.loads(printed)["steps"][1]["output"] == "my tracing, my agent_core"
    with serving(command=lambda port: [steplens, "--no-browser", "--port", str(port)]) as server:
        answer_in_the_playground(page, server.url)


def test_streamlit_run_works_in_the_checkout(page):
    command = [sys.executable, "-m", "streamlit", "run", "dashboard.py", "--server.headless=true", "--server.port"]
    with serving(command=lambda port: [*command, str(port)], cwd=ROOT) as server:
        answer_in_the_playground(page, server.url)
