"""A real dashboard process, and Chromium to drive it."""

import os
import shutil
import signal
import socket
import subprocess
from contextlib import contextmanager, suppress

import pytest

from .commands import STEPLENS, free_port, missing, wait_for

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


def chromium_path():
    names = ("chromium", "chromium-browser", "google-chrome")
    return os.environ.get("CHROMIUM") or next(filter(None, map(shutil.which, names)), None)


@contextmanager
def serving(*flags, command=None, **options):
    """Yields the server's process, with its address as `url`. `command` is a function of the port."""
    port = free_port()
    arguments = command(port) if command else [STEPLENS, "serve", "--no-browser", "--port", str(port), *map(str, flags)]
    server = subprocess.Popen(arguments, start_new_session=True, text=True, **options)
    server.url = f"http://127.0.0.1:{port}"

    def is_listening():
        assert server.poll() is None, "the server ended"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    try:
        wait_for(is_listening)
        yield server
    finally:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()


@pytest.fixture
def dashboard():
    """`dashboard(*flags)` starts a server on the test's database and environment, and returns its address."""
    started = []

    def start(*flags):
        started.append(serving(*flags))
        return started[-1].__enter__().url

    yield start
    for server in started:
        server.__exit__(None, None, None)


@pytest.fixture(scope="module")
def chromium():
    """Not for the whole session: Playwright's event loop would break later tests that call `asyncio.run`."""
    from playwright.sync_api import expect, sync_playwright

    if chromium_path() is None:
        missing("Chromium is not installed. Install it, or set CHROMIUM to its path.")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium_path(), args=QUIET)


@pytest.fixture
def page(chromium):
    """Fails the test if the page shows an exception, or asks any other machine for anything."""
    context = chromium.new_context(viewport={"width": 1440, "height": 1000}, timezone_id="Asia/Shanghai")
    context.set_default_timeout(60_000)
    tab, asked = context.new_page(), []
    tab.on("request", lambda request: asked.append(request.url))
    yield tab
    exceptions = tab.get_by_test_id("stException").all_inner_texts()
    context.close()
    assert exceptions == []
    assert [url for url in asked if not url.startswith(("http://127.0.0.1:", "blob:", "data:"))] == []
