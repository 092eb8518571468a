import gzip
import json
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx
import pytest
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from starlette.applications import Starlette
from starlette.testclient import TestClient
from support.browser import serving
from support.spans import TRACE, as_protobuf, outline, request, weather_trace

from steplens.server import otlp
from steplens.server.routes import ROUTES

PROTOBUF, JSON = {"content-type": "application/x-protobuf"}, {"content-type": "application/json; charset=utf-8"}
GZIP = {"content-encoding": "gzip"}


@pytest.fixture
def post():
    with TestClient(Starlette(routes=ROUTES)) as client:
        yield lambda body, headers: client.post("/v1/traces", content=body, headers=headers)


@pytest.mark.parametrize("is_packed", [False, True])
@pytest.mark.parametrize("headers", [PROTOBUF, JSON])
def test_spans_become_a_run(post, traces, headers, is_packed):
    body = as_protobuf(*weather_trace()) if headers is PROTOBUF else json.dumps(request(*weather_trace())).encode()
    reply = post(gzip.compress(body), headers | GZIP) if is_packed else post(body, headers)
    assert (reply.status_code, reply.content) == (200, b"" if headers is PROTOBUF else b"{}")
    assert headers["content-type"].startswith(reply.headers["content-type"])
    run = traces.run(TRACE)
    assert outline(run) == [("model", "tiny"), ("tool", "get_weather"), ("model", "tiny")]
    assert (run.name, run.conversation, run.source, run.duration_ms) == ("forecaster", "t1", "otlp", 61)
    assert (run.input, run.output, run.verdict) == ("Is it raining in 上海?", "Yes, it is raining.", "clean")
    assert run.input_tokens == 250, "the root repeats its children's tokens"


def test_an_empty_request_succeeds(post):
    assert (post(b"", PROTOBUF).status_code, post(b"{}", JSON).status_code) == (200, 200)


def test_a_bad_span_is_a_partial_success(post, traces):
    spans = [*weather_trace(), weather_trace("0" * 32)[0]]
    partial = ExportTraceServiceResponse.FromString(post(as_protobuf(*spans), PROTOBUF).content).partial_success
    assert partial.rejected_spans == 1 and "no valid trace id" in partial.error_message
    assert post(json.dumps(request(*spans)), JSON).json()["partialSuccess"]["rejectedSpans"] == "1"
    assert list(traces.runs()["id"]) == [TRACE]


@pytest.mark.parametrize(
    ("body", "headers", "status"),
    [
        (b"\xff\xff\xff", PROTOBUF, 400),
        (b"{", JSON, 400),
        (b"[]", JSON, 400),
        (b"[" * 100_000, JSON, 400),
        (b"not gzip", PROTOBUF | GZIP, 400),
        (b"", {"content-type": "text/plain"}, 415),
        (b"", JSON | {"content-encoding": "br"}, 415),
    ],
    ids=["protobuf", "json", "list", "deep", "gzip", "type", "encoding"],
)
def test_bad_requests_are_refused_for_good_and_say_why(post, body, headers, status):
    reply = post(body, headers)
    is_protobuf = headers["content-type"] == PROTOBUF["content-type"]
    assert reply.status_code == status and "retry-after" not in reply.headers
    assert Status.FromString(reply.content).message if is_protobuf else reply.json()["message"]


def test_the_size_limit_holds_for_unpacked_data_too(post, monkeypatch):
    monkeypatch.setattr(otlp, "MOST_BYTES", 1000)
    assert post(b"0" * 1001, PROTOBUF).status_code == 413
    assert post(iter([b"0" * 600] * 2), PROTOBUF).status_code == 413
    assert post(gzip.compress(b"0" * 100_000), PROTOBUF | GZIP).status_code == 413


def test_a_locked_database_and_a_full_queue_ask_for_a_retry(post, traces, monkeypatch):
    monkeypatch.setattr(otlp, "MOST_WAITING", 1)
    monkeypatch.setattr(otlp, "_PATIENCE_SECONDS", 2)
    body = as_protobuf(*weather_trace())
    with closing(sqlite3.connect(traces.database.path)) as other, ThreadPoolExecutor(3) as pool:
        other.execute("BEGIN IMMEDIATE")
        replies = list(pool.map(lambda _: post(body, PROTOBUF), range(3)))
    assert {(reply.status_code, reply.headers["retry-after"]) for reply in replies} == {(503, "1")}
    reasons = " ".join(Status.FromString(reply.content).message for reply in replies)
    assert "locked" in reasons and "busy" in reasons
    assert post(body, PROTOBUF).status_code == 200 and len(traces.runs()) == 1


def test_the_real_server_guards_the_endpoint_and_loses_nothing_when_killed(traces, monkeypatch):
    monkeypatch.setenv("STEPLENS_TOKEN", "a-token-for-this-test")
    spans = [each for number in range(1, 151) for each in weather_trace(f"{number:032x}")]
    with serving(stdout=subprocess.DEVNULL) as server:
        address, body = f"{server.url}/v1/traces", as_protobuf(*spans)
        assert httpx.post(address, content=as_protobuf(*weather_trace()), headers=PROTOBUF).status_code == 401
        allowed = PROTOBUF | {"authorization": "Bearer a-token-for-this-test"}
        reply = httpx.post(address, content=body, headers=allowed, timeout=120)
        server.kill()
    runs = traces.runs(limit=None)
    assert reply.status_code == 200
    assert (len(runs), runs["model_calls"].sum(), runs["tool_calls"].sum()) == (150, 300, 150)
