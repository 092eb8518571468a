"""Ends a run at its limits on steps, tokens and time, or when the user says so."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler

from ..tracing.diagnosis.evidence import counted
from ..tracing.outcomes import LimitReached, Stopped
from .setup import DEFAULT_MAX_STEPS, DEFAULT_TIMEOUT, Setup

# LangChain logs every exception that a handler raises, also those that are meant.
logging.getLogger("langchain_core.callbacks.manager").addFilter(lambda record: "RunLimits" not in record.getMessage())


class RunLimits(BaseCallbackHandler):
    """Goes before the trace handler, so that a call which it refuses is not recorded as made."""

    raise_error = True
    run_inline = True

    def __init__(self, setup: Setup, stop: threading.Event, first_reply_only: bool) -> None:
        self.reason: BaseException | None = None
        self._setup, self._stop, self._first_reply_only = setup, stop, first_reply_only
        self._seconds = setup.timeout or DEFAULT_TIMEOUT
        self._deadline = time.monotonic() + self._seconds
        self._calls = self._tokens = 0
        self._asides: set[Any] = set()  # Calls such as a summary, which are not the agent's reply.

    @contextmanager
    def clock_stopped(self) -> Iterator[None]:
        """The time that a person takes to answer is not the agent's."""
        left, self._deadline = self._deadline - time.monotonic(), float("inf")
        try:
            yield
        finally:
            self._deadline = time.monotonic() + left

    def has_ended(self) -> bool:
        if self.reason is None and self._stop.is_set():
            self.reason = Stopped()
        if self.reason is None and time.monotonic() > self._deadline:
            self.reason = LimitReached(f"The time limit of {self._seconds:g} s ran out. Raise timeout to allow more.")
        return self.reason is not None

    def check(self, *args: Any, **kwargs: Any) -> None:
        if self.has_ended():
            assert self.reason is not None
            raise self.reason

    on_chain_start = on_tool_start = on_retriever_start = on_llm_new_token = check

    def on_chat_model_start(self, *args: Any, **kwargs: Any) -> None:
        most_calls, most_tokens = self._setup.max_steps or DEFAULT_MAX_STEPS, self._setup.max_total_tokens
        if self._calls >= most_calls:
            self.reason = self.reason or LimitReached(f"max_steps allows {counted(most_calls, 'model call')}.")
        elif most_tokens and self._tokens >= most_tokens:
            self.reason = self.reason or LimitReached(
                f"max_total_tokens allows {most_tokens:,}, and {self._tokens:,} are used."
            )
        self.check()
        self._calls += 1
        if (kwargs.get("metadata") or {}).get("lc_source"):
            self._asides.add(kwargs.get("run_id"))

    on_llm_start = on_chat_model_start

    def on_llm_end(self, response: Any, **kwargs: Any) -> None:
        if self._first_reply_only and kwargs.get("run_id") not in self._asides:
            self.reason = self.reason or Stopped()
        for generation in response.generations[0][:1]:
            usage = getattr(getattr(generation, "message", None), "usage_metadata", None) or {}
            self._tokens += usage.get("total_tokens", 0)
