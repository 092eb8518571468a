import re
import subprocess
import sys

import httpx
import psutil
import pytest
from starlette.responses import PlainTextResponse
from starlette.testclient import TestClient
from starlette.websockets import WebSocketDisconnect
from support.browser import serving
from support.commands import ROOT

from steplens.server import guard


def client(address="127.0.0.1", url="http://localhost:8501"):
    return TestClient(guard.Guard(PlainTextResponse("in")), url, client=(address, 50000), follow_redirects=False)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"host": "[::1]:8501"}, 200),
        ({"origin": "http://localhost:8501"}, 200),
        ({"host": "evil.example:8501"}, 403),
        ({"host": "localhost.evil.example"}, 403),
        ({"origin": "http://evil.example"}, 403),
        ({"origin": "http://localhost:3000"}, 403),
        ({"origin": "null"}, 403),
        ({"x-forwarded-for": "203.0.113.9"}, 401),
    ],
)
def test_a_local_client(headers, status):
    assert client().get("/", headers=headers).status_code == status


def test_the_websocket_is_guarded_too():
    with (
        pytest.raises(WebSocketDisconnect),
        client().websocket_connect("ws://localhost:8501/_stcore/stream", headers={"origin": "http://localhost:3000"}),
    ):
        pass


def test_another_machine_needs_the_token_which_becomes_a_cookie():
    remote = client("203.0.113.9", "http://203.0.113.1:8501")
    assert [remote.get(path).status_code for path in ("/", "/?token=wrong", "/?token=错")] == [401] * 3
    assert remote.post("/v1/traces", headers={"authorization": f"Bearer {guard.token()}"}).status_code == 200
    swap = remote.get(f"/trace?run=1&token={guard.token()}")
    assert swap.headers["location"] == "/trace?run=1" and guard.token() not in swap.headers["set-cookie"]
    assert remote.get("/").text == "in"


@pytest.mark.parametrize("variable", ["STEPLENS_TOKEN", "STEPLENS_HOSTS"])
def test_once_it_is_shared_every_client_needs_the_token(monkeypatch, variable):
    monkeypatch.setenv(variable, "traces.example")
    assert client().get("/").status_code == 401


def test_behind_a_proxy(monkeypatch):
    monkeypatch.setenv("STEPLENS_HOSTS", "traces.example")
    headers = {"authorization": f"Bearer {guard.token()}", "origin": "https://traces.example"}
    assert (
        client().get("/", headers=headers).status_code
        == client(url="http://traces.example").get("/", headers=headers).status_code
        == 200
    )


def streamlit_run(port):
    return [sys.executable, "-m", "streamlit", "run", ROOT / "dashboard.py", "--server.port", str(port)]


@pytest.mark.parametrize("command", [None, streamlit_run], ids=["serve", "streamlit run"])
def test_however_it_is_started_the_server_is_on_loopback_and_guarded(command):
    with serving(command=command) as server:
        assert "default-src 'self'" in httpx.get(server.url + "/runs").headers["content-security-policy"]
        assert httpx.get(server.url, headers={"host": "evil.example"}).status_code == 403
        assert {c.laddr.ip for c in psutil.Process(server.pid).net_connections() if c.status == "LISTEN"} == {
            "127.0.0.1"
        }


def test_a_generated_token_is_printed(monkeypatch):
    monkeypatch.setenv("STEPLENS_HOSTS", "traces.example")
    with serving(stdout=subprocess.PIPE) as server:
        address = next(found[0] for line in server.stdout if (found := re.search(r"http\S+token=\S+", line)))
        assert (httpx.get(server.url).status_code, httpx.get(address).status_code) == (401, 303)
