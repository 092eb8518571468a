"""Runs the real `steplens` command, and waits for things."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
STEPLENS = shutil.which("steplens", path=Path(sys.executable).parent)


def steplens_command(*arguments, stdin=None, **options):
    return subprocess.run(
        [STEPLENS, *map(str, arguments)], input=stdin, capture_output=True, text=True, timeout=200, **options
    )


def steplens_json(*arguments, code=0, **options):
    done = steplens_command(*arguments, "--json", **options)
    assert done.returncode == code, done.stderr + done.stdout[:2000]
    return json.loads(done.stdout)


def refusal(*arguments, **options):
    """The one plain line with which bad input is refused."""
    done = steplens_command(*arguments, **options)
    assert (done.returncode, done.stdout) == (2, ""), done.stderr
    assert "Traceback" not in done.stderr and len(done.stderr.splitlines()) == 1, done.stderr
    return done.stderr.strip()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.02)
    return value


def missing(reason):
    """Under CI nothing is skipped."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
