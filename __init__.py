"""Steplens: a local-first debugger for LLM agents."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from steplens.experiments.statistics import report as report
    from steplens.tracing.capture.context import instrument as instrument
    from steplens.tracing.capture.context import trace as trace
    from steplens.tracing.capture.handler import TraceHandler as TraceHandler
    from steplens.tracing.capture.recorder import flush as flush
    from steplens.tracing.errors import SteplensError as SteplensError
    from steplens.tracing.redaction import redact_pattern as redact_pattern
    from steplens.tracing.traces import connect as connect

__version__ = "0.1.0"

# Each name loads on first use, so that a program pays only for the part that it needs.
_HOMES = {
    "SteplensError": "tracing.errors",
    "TraceHandler": "tracing.capture.handler",
    "connect": "tracing.traces",
    "flush": "tracing.capture.recorder",
    "instrument": "tracing.capture.context",
    "redact_pattern": "tracing.redaction",
    "report": "experiments.statistics",
    "trace": "tracing.capture.context",
}
__all__ = list(_HOMES)

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'steplens' has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"steplens.{_HOMES[name]}"), name)
        return globals()[name]
