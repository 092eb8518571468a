import json
import socket
import ssl
import subprocess
import threading
import time
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import pytest
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult
from support.commands import free_port

from steplens.agent_core.conversations import answered_turns
from steplens.agent_core.running import RunContext, finished_run, run_agent
from steplens.agent_core.setup import Setup


@pytest.fixture
def ask(database, model_server, tmp_path):
    """Runs a task on the demo model or, if replies are given, on the loopback model server."""

    def run_once(task, *script, approve=None, conversation=None, dry_run=False, project=None, **changes):
        model_server.script = list(script)
        setup = Setup().changed((model_server.setup("openai") if script else {}) | changes, tmp_path)
        context = RunContext(database, project, conversation, dry_run=dry_run, approve=approve)
        history = answered_turns(database, conversation) if conversation else []
        return finished_run(database, run_agent(setup, task, context, history))

    return run_once


@pytest.fixture
def no_connections(monkeypatch):
    def refuse(*arguments):
        pytest.fail("it tried to open a connection")

    monkeypatch.setattr(socket.socket, "connect", refuse)
    monkeypatch.setattr(socket, "getaddrinfo", refuse)


class _Service(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        server.asked.append(json.loads(sent) if sent else dict(parse_qsl(urlsplit(self.path).query)))
        server.headers_seen.append(self.headers)
        time.sleep(server.seconds)
        body = server.body(server.asked[-1]) if callable(server.body) else server.body
        self.send_response(server.status)
        self.send_header("Content-Type", "text/html; charset=utf-8" if isinstance(body, str) else "application/json")
        self.end_headers()
        self.wfile.write((body if isinstance(body, str) else json.dumps(body)).encode())

    do_POST = do_GET

    def log_message(self, *arguments):
        pass


@pytest.fixture
def service():
    """A loopback web service that answers every request with `status` and `body`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Service) as server:
        server.url, server.status, server.body, server.seconds = f"http://127.0.0.1:{server.server_port}", 200, {}, 0
        server.asked, server.headers_seen, server.handle_error = [], [], lambda *arguments: None
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    """A file with a key and its certificate for 127.0.0.1."""
    path = tmp_path_factory.mktemp("tls") / "loopback.pem"
    request = "req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=127.0.0.1 -addext subjectAltName=IP:127.0.0.1"
    key = path.with_suffix(".key")
    subprocess.run(["openssl", *request.split(), "-keyout", key, "-out", path], check=True, capture_output=True)
    return path, key


class Inbox(list):
    async def handle_DATA(self, server, session, envelope):
        message = message_from_bytes(envelope.content, policy=policy.default)
        message.recipients = envelope.rcpt_tos
        self.append(message)
        return "250 OK"


@pytest.fixture
def smtp(certificate, monkeypatch):
    """`smtp(security)` starts a real mail server that wants a password, configures it, and returns its inbox."""
    started = []

    def check(server, session, envelope, mechanism, given):
        return AuthResult(success=given.password == b"open-sesame-1", handled=False)

    def start(security="starttls"):
        context, inbox, port = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH), Inbox(), free_port()
        context.load_cert_chain(*certificate)
        tls = {
            "ssl": {"ssl_context": context, "auth_require_tls": False},
            "starttls": {"tls_context": context, "require_starttls": True},
            "none": {"auth_require_tls": False},
        }[security]
        started.append(Controller(inbox, "127.0.0.1", port, ready_timeout=60, authenticator=check, **tls))
        started[-1].start()
        settings = {"HOST": "127.0.0.1", "PORT": port, "SECURITY": security, "USER": "agent@example.com"}
        for name, value in (settings | {"PASSWORD": "open-sesame-1"}).items():
            monkeypatch.setenv(f"STEPLENS_SMTP_{name}", str(value))
        monkeypatch.setenv("STEPLENS_EMAIL_TO", "me@example.com")
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate[0]))
        return inbox

    yield start
    for controller in started:
        controller.stop()
