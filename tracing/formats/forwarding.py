"""Sends finished runs on to the OTLP endpoint in STEPLENS_FORWARD, from a thread that recording never waits for."""

import logging
import os
import threading
from collections import deque
from collections.abc import Iterator
from functools import cache
from typing import Any
from urllib.parse import urlsplit

from ..endpoints import without_credentials
from ..errors import SteplensError
from ..records import Run
from ..store.database import Database
from ..store.queries import get_run

MOST_WAITING = 10_000  # Only their ids wait in memory. Beyond this, the oldest are not forwarded.
EXIT_SECONDS = 5.0
_RUNS_A_REQUEST = 10

_log = logging.getLogger("steplens")
_waiting: deque[tuple[str, Database, str]] = deque(maxlen=MOST_WAITING)
_changed = threading.Condition()
_sender: threading.Thread | None = None
_is_sending = False
_warned: set[str] = set()


def forward(database: Database, run_ids: list[str]) -> None:
    """Returns at once."""
    global _sender
    with _changed:
        _waiting.extend((os.environ["STEPLENS_FORWARD"], database, run_id) for run_id in run_ids)
        if _sender is None:
            _sender = threading.Thread(target=_send_forever, name="steplens-forwarder", daemon=True)
            _sender.start()
        _changed.notify_all()


def wait_until_forwarded(timeout: float = EXIT_SECONDS) -> bool:
    with _changed:
        return _changed.wait_for(lambda: not (_waiting or _is_sending), timeout)


def _send_forever() -> None:
    global _is_sending
    while True:
        with _changed:
            _is_sending = False
            _changed.notify_all()
            _changed.wait_for(lambda: _waiting)
            batch, _is_sending = [_waiting.popleft()], True
            while _waiting and len(batch) < _RUNS_A_REQUEST and _waiting[0][0] == batch[0][0]:
                batch.append(_waiting.popleft())
        try:
            _send(batch[0][0], [get_run(database, run_id) for _, database, run_id in batch])
        except Exception as error:
            if batch[0][0] not in _warned:
                _warned.add(batch[0][0])
                _log.warning("Steplens: runs are recorded, but some were not forwarded. %s", error)


def _send(address: str, runs: list[Run]) -> None:
    if _exporter(address).export([span for run in runs for span in _sdk_spans(run)]).name != "SUCCESS":
        raise SteplensError(f"{without_credentials(address)} did not take them: check STEPLENS_FORWARD.")


@cache
def _exporter(address: str) -> Any:
    try:
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    except ImportError:
        raise SteplensError('Forwarding needs the OpenTelemetry SDK: run pip install "steplens[forward]".') from None
    parts = urlsplit(address)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise SteplensError("STEPLENS_FORWARD must be an address such as http://localhost:4318.")
    return OTLPSpanExporter(address if parts.path.strip("/") else parts._replace(path="/v1/traces").geturl())


def _sdk_spans(run: Run) -> Iterator[Any]:
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import ReadableSpan
    from opentelemetry.sdk.util.instrumentation import InstrumentationScope
    from opentelemetry.trace import SpanContext, Status, StatusCode

    from .spans_out import LIBRARY, resource_of, spans_of

    resource, scope = Resource(resource_of(run)), InstrumentationScope(LIBRARY)
    for span in spans_of(run):
        yield ReadableSpan(
            span.name,
            SpanContext(int(span.trace, 16), int(span.id, 16), False),
            SpanContext(int(span.trace, 16), int(span.parent, 16), False) if span.parent else None,
            resource,
            span.attributes,
            status=Status(StatusCode.OK) if span.failure is None else Status(StatusCode.ERROR, span.failure),
            start_time=span.start_ns,
            end_time=span.end_ns,
            instrumentation_scope=scope,
        )


def _start_over_in_child() -> None:
    global _changed, _sender, _is_sending
    _waiting.clear()
    _exporter.cache_clear()
    _changed, _sender, _is_sending = threading.Condition(), None, False


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_over_in_child)
