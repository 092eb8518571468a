"""The LangChain callback handler."""

import os
import sys
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from functools import cache, wraps
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler

from ..records import Json
from ..store.database import default_project, open_database
from . import classic
from .events import Event, Events, Options, Span
from .hook import OurHandler
from .recorder import recorder_for
from .recording import pause_question
from .writer import warn_once

open_block: ContextVar[Span | None] = ContextVar("steplens_block", default=None)
"""The root span of the `trace()` block that the caller is in."""


def _callback(method: Callable[..., None]) -> Any:
    """Runs under the recorder's lock, and keeps our own faults away from the agent."""

    @wraps(method)
    def guarded(handler: "TraceHandler", *args: Any, **kwargs: Any) -> None:
        try:
            recorder = recorder_for(handler.database)
            with recorder.lock:
                open_before = len(recorder.events.open_runs)
                method(handler, recorder.events, *args, **kwargs)
                run_ended = len(recorder.events.open_runs) < open_before
            if run_ended:
                recorder.run_ended()
        except Exception as error:
            if handler.raise_error:
                raise
            warn_once(method.__name__, f"an event ({method.__name__}) was not recorded: {error!r}")

    return guarded


class TraceHandler(BaseCallbackHandler, OurHandler):
    """Records each run that it is passed to: `agent.invoke(question, {"callbacks": [TraceHandler()]})`.

    `db` and `project` default to STEPLENS_DB and STEPLENS_PROJECT. One handler can serve any number of runs at once.
    """

    run_inline = True  # It never blocks, and under asyncio the hop to a thread would cost more than the work.

    def __new__(cls, *args: Any, **kwargs: Any) -> "TraceHandler":
        hears_graphs = cls is TraceHandler and "langgraph.callbacks" in sys.modules
        return super().__new__(_graph_aware() if hears_graphs else cls)

    def __init__(
        self,
        db: str | os.PathLike[str] | None = None,
        project: str | None = None,
        name: str | None = None,
        tags: Iterable[str] = (),
        conversation: str | None = None,
    ) -> None:
        self.database = open_database(db)
        listed = (tags,) if isinstance(tags, str) else tuple(map(str, tags))
        self.options = Options(project or default_project(), name, listed, conversation)
        self.raise_error = bool(os.environ.get("STEPLENS_STRICT"))
        recorder_for(self.database)

    def __reduce__(self) -> tuple[Any, ...]:
        options = self.options
        return TraceHandler, (self.database.location, options.project, options.name, options.tags, options.conversation)

    def _event(self, events: Events, serialized: Json | None, given: Json) -> Event | None:
        """None if the start is already known, as when a handler is attached twice."""
        if given["run_id"] in events.spans:
            return None
        block = open_block.get()
        return Event(
            given["run_id"],
            given.get("parent_run_id"),
            str(given.get("name") or (serialized or {}).get("name") or "chain"),
            given.get("tags") or [],
            given.get("metadata") or {},
            self.options,
            block if block and block.recording in events.open_runs else None,
        )

    @_callback
    def on_chain_start(self, events: Events, serialized: Json | None, inputs: Any, **kwargs: Any) -> None:
        if event := self._event(events, serialized, kwargs):
            events.chain_start(event, inputs, kwargs.get("run_type"))

    @_callback
    def on_chain_end(self, events: Events, outputs: Any, *, run_id: UUID, **kwargs: Any) -> None:
        if span := events.close(run_id):
            events.chain_end(span, outputs, None, kwargs.get("inputs"))

    @_callback
    def on_chain_error(self, events: Events, error: BaseException, *, run_id: UUID, **kwargs: Any) -> None:
        if span := events.close(run_id):
            events.chain_end(span, None, error, kwargs.get("inputs"))

    @_callback
    def on_chat_model_start(self, events: Events, serialized: Json | None, messages: list[Any], **kwargs: Any) -> None:
        if event := self._event(events, serialized, kwargs):
            events.model_start(event, messages[0], serialized or {}, kwargs.get("invocation_params") or {})

    @_callback
    def on_llm_start(self, events: Events, serialized: Json | None, prompts: list[str], **kwargs: Any) -> None:
        if event := self._event(events, serialized, kwargs):
            events.model_start(event, prompts[0], serialized or {}, kwargs.get("invocation_params") or {})

    def on_llm_new_token(self, token: Any, *, run_id: UUID, chunk: Any = None, **kwargs: Any) -> None:
        """Takes no lock: it is called for every token, and touches only its own call's span."""
        span = recorder_for(self.database).events.spans.get(run_id)
        if span is None or span.step is None:
            return
        message = getattr(chunk, "message", None)
        if span.step.first_token_ms is None and (token or message is None or _carries_output(message)):
            span.step.first_token_ms = span.recording.elapsed_ms(span.step)
        if usage := getattr(message, "usage_metadata", None):
            span.chunk_usage[:] = [*span.chunk_usage[:1], dict(usage)]

    def on_stream_event(self, event: Any, *, run_id: UUID, **kwargs: Any) -> None:
        if isinstance(event, dict) and str(event.get("event")).startswith("content-block"):
            self.on_llm_new_token(True, run_id=run_id)

    @_callback
    def on_llm_end(self, events: Events, response: Any, *, run_id: UUID, **kwargs: Any) -> None:
        if span := events.close(run_id):
            events.model_end(span, response, None)

    @_callback
    def on_llm_error(self, events: Events, error: BaseException, *, run_id: UUID, **kwargs: Any) -> None:
        if span := events.close(run_id):
            events.model_end(span, kwargs.get("response"), error)

    @_callback
    def on_tool_start(self, events: Events, serialized: Json | None, input_str: str, **kwargs: Any) -> None:
        kwargs["name"] = (serialized or {}).get("name") or kwargs.get("name")
        if event := self._event(events, serialized, kwargs):
            arguments = input_str if kwargs.get("inputs") is None else kwargs["inputs"]
            events.tool_start(event, arguments, kwargs.get("tool_call_id"))

    @_callback
    def on_tool_end(self, events: Events, output: Any, *, run_id: UUID, **kwargs: Any) -> None:
        if span := events.close(run_id):
            events.tool_end(span, output, None, isinstance(output, str) and classic.tool_error_was_handled())

    @_callback
    def on_tool_error(self, events: Events, error: BaseException, *, run_id: UUID, **kwargs: Any) -> None:
        if span := events.close(run_id):
            events.tool_end(span, None, error)

    @_callback
    def on_retriever_start(self, events: Events, serialized: Json | None, query: str, **kwargs: Any) -> None:
        if event := self._event(events, serialized, kwargs):
            events.retriever_start(event, query)

    @_callback
    def on_retriever_end(self, events: Events, documents: Any, *, run_id: UUID, **kwargs: Any) -> None:
        if span := events.close(run_id):
            events.retriever_end(span, documents, None)

    @_callback
    def on_retriever_error(self, events: Events, error: BaseException, *, run_id: UUID, **kwargs: Any) -> None:
        if span := events.close(run_id):
            events.retriever_end(span, (), error)

    @_callback
    def on_agent_action(self, events: Events, action: Any, *, run_id: UUID, **kwargs: Any) -> None:
        if (span := events.spans.get(run_id)) and span.inputs is not action:  # Attached twice, it is told twice.
            span.inputs = action
            if span.scope.last_reply is None:
                warn_once("executor only", "model calls were not seen. Pass the handler in invoke()'s config instead.")
            classic.read_action(span.recording, span.scope, action)

    @_callback
    def on_agent_finish(self, events: Events, finish: Any, *, run_id: UUID, **kwargs: Any) -> None:
        if span := events.spans.get(run_id):
            span.is_agent = True
            classic.read_finish(span.recording, span.scope, finish)

    @_callback
    def on_interrupt(self, events: Events, event: Any) -> None:
        if span := events.spans.get(event.run_id):
            span.recording.pause(pause_question(event.interrupts))

    def on_resume(self, event: Any) -> None:
        """A resume is already known by its input."""


def _carries_output(chunk: Any) -> bool:
    """OpenAI's first chunk holds only the role."""
    return bool(getattr(chunk, "tool_call_chunks", None) or chunk.additional_kwargs)


@cache
def _graph_aware() -> type[TraceHandler]:
    """LangGraph tells only its own handlers of a pause. It is optional, and slow to import for those without graphs."""
    return type("TraceHandler", (TraceHandler, sys.modules["langgraph.callbacks"].GraphCallbackHandler), {})
