"""`POST /v1/traces`, as the OTLP/HTTP specification describes it. A 200 means that the spans are committed."""

import asyncio
import gc
import gzip
import io
import json
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from typing import Any

from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response

from ..tracing.errors import SteplensError

MOST_BYTES = 128 * 2**20  # Of one request, unpacked too. A full batch of long prompts has tens of megabytes.
MOST_WAITING = 16
MOST_WAITING_BYTES = 2 * MOST_BYTES
_PATIENCE_SECONDS = 4.0  # Exporters give up after ten, so it is better to ask them to come back.
_PROTOBUF, _JSON = "application/x-protobuf", "application/json"
_PROTOBUF_MESSAGES = "opentelemetry.proto.collector.trace.v1.trace_service_pb2"
# A package comes before its module, or a page that imports it at the same moment could deadlock.
_LIBRARIES = (
    "..tracing.formats.ingest",
    "..tracing.formats.otlp",
    "genai_prices",
    "genai_prices.data",
    _PROTOBUF_MESSAGES,
)
_WARM_UP_DELAY_SECONDS = 0.5  # The first page comes first.
_TOO_LARGE = f"The request is larger than {MOST_BYTES // 2**20} MB: lower OTEL_BSP_MAX_EXPORT_BATCH_SIZE."


class _Refusal(Exception):
    def __init__(self, status: int, message: str) -> None:
        self.status, self.message = status, message


class Receiver:
    """One thread stores the requests in turn, which leaves the event loop and the other threads to the pages."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "steplens-otlp")
        self._waiting = self._waiting_bytes = 0

    def warm_up(self) -> None:
        """Loads the readers and the price list in the background, so that the first request does not wait for them."""
        self._thread.submit(_load_libraries)

    async def receive(self, request: Request) -> Response:
        kind = request.headers.get("content-type", "").partition(";")[0].strip().lower()
        encoding = request.headers.get("content-encoding", "identity").lower()
        try:
            if kind not in (_PROTOBUF, _JSON) or encoding not in ("identity", "gzip", "deflate"):
                raise _Refusal(415, f"Send {_PROTOBUF} or {_JSON}, as it is or in gzip.")
            rejected, problem = await self._store_in_turn(await _body_of(request), kind, encoding)
        except _Refusal as refusal:
            return _refused(refusal, kind)
        return _accepted(rejected, problem, kind)

    async def _store_in_turn(self, body: bytes, kind: str, encoding: str) -> tuple[int, str]:
        if self._waiting >= MOST_WAITING or self._waiting_bytes + len(body) > MOST_WAITING_BYTES:
            raise _Refusal(503, "Steplens is busy: send the spans again in a moment.")
        self._waiting, self._waiting_bytes = self._waiting + 1, self._waiting_bytes + len(body)
        try:
            return await asyncio.wrap_future(self._thread.submit(_store, body, kind, encoding))
        finally:
            self._waiting, self._waiting_bytes = self._waiting - 1, self._waiting_bytes - len(body)


async def _body_of(request: Request) -> bytes:
    declared = request.headers.get("content-length", "")
    if declared.isdecimal() and int(declared) > MOST_BYTES:
        raise _Refusal(413, _TOO_LARGE)
    chunks, size = [], 0
    try:
        async for chunk in request.stream():
            chunks.append(chunk)
            if (size := size + len(chunk)) > MOST_BYTES:
                raise _Refusal(413, _TOO_LARGE)
    except ClientDisconnect:
        raise _Refusal(400, "The request was cut off.") from None
    return b"".join(chunks)


def _unpacked(body: bytes, encoding: str) -> bytes:
    try:
        if encoding == "gzip":
            body = gzip.GzipFile(fileobj=io.BytesIO(body)).read(MOST_BYTES + 1)
        elif encoding == "deflate":
            body = zlib.decompressobj().decompress(body, MOST_BYTES + 1)
    except OSError, EOFError, zlib.error:
        raise _Refusal(400, f"The request is not valid {encoding}.") from None
    if len(body) > MOST_BYTES:
        raise _Refusal(413, _TOO_LARGE)
    return body


def _load_libraries() -> None:
    time.sleep(_WARM_UP_DELAY_SECONDS)
    for name in _LIBRARIES:
        import_module(name, __package__)
    gc.freeze()  # Otherwise each full collection walks every library's objects, which takes longer than a request.


def _store(body: bytes, kind: str, encoding: str) -> tuple[int, str]:
    """How many spans were rejected, and why the first was."""
    from ..tracing.formats import otlp
    from ..tracing.formats.ingest import Intake, reason_for
    from ..tracing.store.database import open_database

    body = _unpacked(body, encoding)
    intake = Intake(open_database(), "otlp", is_live=True)
    try:
        intake.add(otlp.spans_in_protobuf(body) if kind == _PROTOBUF else otlp.spans_in_json(_json_request(body)))
    except (ValueError, RecursionError) as error:
        raise _Refusal(400, f"The request was not stored: {reason_for(error)}.") from None
    try:
        intake.commit(_PATIENCE_SECONDS)
    except SteplensError as error:  # A locked database or a full disk may pass, and the client still has the spans.
        raise _Refusal(503, str(error)) from None
    return intake.rejected_spans, intake.problems[0] if intake.problems else ""


def _json_request(body: bytes) -> Any:
    request = json.loads(body, parse_constant=str)
    if not isinstance(request, dict) or not isinstance(request.get("resourceSpans", []), list):
        raise ValueError("it is not an OTLP trace request")
    return request


def _accepted(rejected: int, problem: str, kind: str) -> Response:
    from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as messages

    if kind == _JSON:
        partly = {"partialSuccess": {"rejectedSpans": str(rejected), "errorMessage": problem}}
        return JSONResponse(partly if rejected else {})
    partial = messages.ExportTracePartialSuccess(rejected_spans=rejected, error_message=problem) if rejected else None
    return Response(messages.ExportTraceServiceResponse(partial_success=partial).SerializeToString(), media_type=kind)


def _refused(refusal: _Refusal, kind: str) -> Response:
    """The body is a `google.rpc.Status`, of which OTLP uses only the message."""
    from google.rpc.status_pb2 import Status

    headers = {"retry-after": "1"} if refusal.status == 503 else {}
    if kind == _PROTOBUF:
        return Response(Status(message=refusal.message).SerializeToString(), refusal.status, headers, kind)
    return JSONResponse({"message": refusal.message}, refusal.status, headers)
