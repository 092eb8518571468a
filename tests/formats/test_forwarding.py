import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from langchain_core.language_models import FakeListChatModel

import steplens
from steplens.tracing.formats.forwarding import wait_until_forwarded
from steplens.tracing.formats.otlp import spans_in_protobuf

KEY = "sk-proj-4f9aB7cD2eF1gH8iJ3kL6mN0"
SCRIPT = """
import steplens
from langchain_core.language_models import FakeListChatModel
FakeListChatModel(responses=["Bye."]).invoke("Hi", {"callbacks": [steplens.TraceHandler()]})
"""


class Collector(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.may_answer.wait()
        self.server.received += [(self.path, span) for span in spans_in_protobuf(body)]
        self.send_response(self.server.status)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *args):
        pass


@pytest.fixture
def collector(monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Collector) as server:
        server.received, server.status, server.may_answer = [], 200, threading.Event()
        server.may_answer.set()
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("STEPLENS_FORWARD", f"http://127.0.0.1:{server.server_port}")
        yield server
        server.may_answer.set()
        wait_until_forwarded(60)
        server.shutdown()


def ask(question):
    FakeListChatModel(responses=["Fine."]).invoke(question, {"callbacks": [steplens.TraceHandler()]})
    assert steplens.flush()


def test_a_finished_run_is_forwarded_redacted(collector, traces):
    ask(f"My key is {KEY}")
    assert wait_until_forwarded(60)
    (path, root), (_, call) = collector.received
    assert (path, root.attributes["steplens.run"], call.parent) == ("/v1/traces", traces.run("last").id, root.id)
    assert call.attributes["llm.input_messages.0.message.content"] == "My key is [REDACTED]"


def test_an_endpoint_that_hangs_and_fails_does_not_touch_recording(collector, traces, caplog):
    collector.status = 400
    collector.may_answer.clear()
    for number in range(3):
        ask(f"Question {number}")
    assert len(traces.runs(status="ok")) == 3 and collector.received == []
    collector.may_answer.set()
    assert wait_until_forwarded(60)
    assert caplog.text.count("some were not forwarded") == 1


def test_a_short_script_forwards_before_it_exits(collector):
    subprocess.run([sys.executable, "-c", SCRIPT], check=True, timeout=120)
    assert [span.attributes["output.value"] for _, span in collector.received] == ["Bye.", "Bye."]
