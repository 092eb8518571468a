"""Turns LangChain's tree of callback events into runs and steps."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from langchain_core.messages import AIMessage, ToolMessage

from ..outcomes import is_limit_notice
from ..records import Action, Json, Message, Run, Status, Step, new_id
from . import classic, payloads
from .loose_calls import LooseCalls
from .model_calls import describe_reply, describe_request, tools_offered
from .recording import Recording, Scope, describe_error
from .snapshot import actions_of, as_text, printed, snapshot, text_of

_PLUMBING_TAGS = ("seq:", "graph:", "map:", "langsmith:", "branch:", "condition:", "retry:")
_CONVERSATION_KEYS = ("thread_id", "session_id", "conversation_id")


@dataclass(frozen=True)
class Options:
    """What the user said about the runs to come."""

    project: str
    name: str | None = None
    tags: tuple[str, ...] = ()
    conversation: str | None = None


@dataclass(slots=True)
class Event:
    """What every start callback reports."""

    id: UUID
    parent_id: UUID | None
    name: str
    tags: list[str]
    metadata: Json
    options: Options
    enclosing: "Span | None"  # The `trace()` block that it happens in.


@dataclass(slots=True, eq=False)
class Span:
    """One of LangChain's runs that has started and not ended. Most are plumbing, with no step of their own."""

    recording: Recording
    scope: Scope
    holder: Step | None  # The parent of the steps that start within it.
    name: str = ""
    step: Step | None = None
    parent: "Span | None" = None  # None for a run's root.
    is_agent: bool = False
    is_node: bool = False
    is_quiet: bool = False  # A lone prompt template or parser, which is no run.
    wraps_agent: bool = False
    namespace: str | None = None
    inputs: Any = None  # Read only if the chain turns out to be a graph.
    chunk_usage: list[Json] = field(default_factory=list)


class Events:
    """Not thread-safe: the recorder's lock guards it."""

    def __init__(self, on_change: Callable[[Recording, int], None]) -> None:
        self.spans: dict[UUID, Span] = {}
        self.open_runs: dict[Recording, set[UUID]] = {}  # With their open spans.
        self._nodes: dict[str, Span] = {}
        self._loose = LooseCalls()
        self._on_change = on_change

    def begin_run(self, name: str, options: Options, tags: list[str], metadata: Json) -> Span:
        named = options.conversation or next(
            (metadata[k] for k in _CONVERSATION_KEYS if metadata.get(k) is not None), None
        )
        run = Run(new_id(), options.name or name, options.project, conversation=None if named is None else str(named))
        run.tags = list(
            dict.fromkeys([*options.tags, *(str(t) for t in tags if not str(t).startswith(_PLUMBING_TAGS))])
        )
        return self._root(Recording(run, self._on_change), name)

    def _root(self, recording: Recording, name: str) -> Span:
        recording.run.status = "running"
        self.open_runs.setdefault(recording, set())
        return Span(recording, recording.top, None, name)

    def _parent_of(self, event: Event) -> Span | None:
        if event.parent_id is None:
            return event.enclosing
        # With LangSmith on, middleware puts parents between a node and its calls that no callback reports.
        namespace = event.metadata.get("langgraph_checkpoint_ns", "")
        return self.spans.get(event.parent_id) or self._nodes.get(namespace) or event.enclosing

    def _open(self, event: Event, parent: Span | None, continues: Recording | None = None) -> Span:
        if parent is not None:
            span = Span(parent.recording, parent.scope, parent.holder, event.name, parent=parent)
        elif continues is not None:
            span = self._root(continues, event.name)
        else:
            span = self.begin_run(event.name, event.options, event.tags, event.metadata)
        self.spans[event.id] = span
        self.open_runs[span.recording].add(event.id)
        return span

    def close(self, span_id: UUID) -> Span | None:
        """None if the span has already ended, perhaps with its run."""
        span = self.spans.pop(span_id, None)
        if span is not None:
            self.open_runs.get(span.recording, set()).discard(span_id)
            self._nodes.pop(span.namespace or "", None)
        return span

    # Chains, graphs and agents

    def chain_start(self, event: Event, inputs: Any, run_type: str | None) -> None:
        parent = self._parent_of(event)
        is_node = event.metadata.get("langgraph_node") == event.name and any(
            tag.startswith("graph:step:") for tag in event.tags
        )
        if is_node and parent is not None:
            self._make_agent(parent)
        span = self._open(event, parent)
        span.inputs = inputs
        if parent is None or parent is event.enclosing:
            self._describe_entry(span, event, inputs, run_type)
        if event.name == "AgentExecutor":
            self._make_agent(span)
            span.scope.is_executor = True
        elif is_node:
            span.is_node, span.namespace = True, event.metadata.get("langgraph_checkpoint_ns")
            if span.namespace:
                self._nodes[span.namespace] = span
            if not _is_framework_node(event):
                span.step = span.holder = span.recording.start("node", event.name, span.holder)

    def _describe_entry(self, span: Span, event: Event, inputs: Any, run_type: str | None) -> None:
        run = span.recording.run
        span.is_quiet = run_type in ("prompt", "parser")
        if run.conversation is None and event.metadata.get("thread_id") is not None:
            run.conversation = str(event.metadata["thread_id"])
        if not run.steps and "thread_id" in event.metadata:
            run.resumed = inputs is None or (payloads.is_command(inputs) and inputs.resume is not None)
        if not span.is_quiet:
            run.input = run.input or payloads.question_in(inputs)
            span.recording.touch()

    def _make_agent(self, span: Span) -> None:
        """A graph shows what it is only when its first node starts."""
        if span.is_agent:
            return
        span.is_agent = True
        if span.parent is not None and span.step is None and not _is_whole_run(span):
            span.step = span.holder = span.recording.start("agent", span.name, span.holder)
            span.step.input = payloads.question_in(span.inputs)
            span.scope = Scope(span.step)

    def chain_end(self, span: Span, outputs: Any, error: BaseException | None, inputs: Any) -> None:
        recording = span.recording
        if span.is_node:
            self._read_node_update(span, outputs)
        if inputs is not None and span.parent is None and not span.is_quiet:  # A stream starts with a placeholder.
            recording.run.input = payloads.question_in(inputs) or recording.run.input
        if error is not None:
            classic.read_chain_error(recording, span.scope, span.name, error)
            if span.step is None and "Interrupt" in type(error).__name__:
                describe_error(recording.run, error)
                recording.paused = True
        answer = payloads.answer_in(outputs) if span.is_agent or span.parent is None else None
        if span.is_agent and is_limit_notice(answer):
            span.scope.limit = answer
        if span.is_agent and error is None and _ends_on_tool_calls(outputs) and recording.unanswered(span.scope):
            recording.pause(None)  # `interrupt_before` raises nothing, and tells only some handlers.
        if span.step is not None:
            self._end_chain_step(span, span.step, answer if span.is_agent else payloads.update_as_text(outputs), error)
        if span.parent is None:
            self.end_run(span, answer, error)
        elif span.is_agent and span.step is None:
            recording.run.output = answer

    def _end_chain_step(self, span: Span, step: Step, output: str | None, error: BaseException | None) -> None:
        step.output = output
        span.recording.end(step, error)
        if span.is_agent:
            if span.scope.limit and step.status == "ok":
                step.status, step.error = "limit", span.scope.limit
            span.recording.close_requests(span.scope, step.status)

    def _read_node_update(self, span: Span, outputs: Any) -> None:
        """Several failures show in no model or tool event, only in the messages that a node returns."""
        recording, scope = span.recording, span.scope
        resuming = recording.run.resumed and scope.last_reply is None
        if not (scope.requests or resuming):
            return
        results = []
        asked: list[Action] = []
        for message in reversed(payloads.messages_in(outputs)):
            if isinstance(message, ToolMessage):
                results.append(message)
            elif isinstance(message, AIMessage) and message.tool_calls:
                asked = actions_of(message) if resuming else []
                break
        is_structured = any(update.get("structured_response") is not None for update in payloads.updates_in(outputs))
        for result in reversed(results):
            request = recording.find_request(scope, result.tool_call_id)
            if request is None and resuming:  # The request is in the run that paused.
                action = next((a for a in asked if a.id == result.tool_call_id), None)
                request = recording.request(scope, action or Action(result.name or "", id=result.tool_call_id), None)
            if request and request.step is None and span.name == "model" and span.step is None:
                if not is_structured:
                    recording.reject(scope, "schema", text_of(result.content))
                recording.dismiss(scope, request)
            elif request:
                recording.observe(scope, request, text_of(result.content), result.status == "error", span.holder)
                if request.step and request.step.duration_ms is None and ".after_model" in span.name and resuming:
                    request.step.status = "cancelled"  # A person said no, in words of their own.

    def end_run(self, root: Span, answer: str | None, error: BaseException | None) -> None:
        recording, run = root.recording, root.recording.run
        for span_id in self.open_runs.pop(recording, ()):  # Some never end, and some end too late to count.
            self.close(span_id)
        if root.is_quiet:
            return
        status: Status = "ok" if error is None else describe_error(run, error)
        if status == "cancelled" and not isinstance(error, KeyboardInterrupt) and recording.has_answered():
            status, answer = "ok", recording.answer()
        if status == "ok" and recording.paused:
            status = "interrupted"
        if status == "ok" and recording.top.limit:
            status, run.error = "limit", recording.top.limit
        run.output = None if status == "interrupted" else answer
        if run.name.startswith("Runnable") and run.steps:
            run.name = run.steps[0].name
        if root.is_agent or status != "ok":
            recording.close_requests(recording.top, status)
        recording.finish(status)

    # Models

    def model_start(self, event: Event, prompt: list[Any] | str, serialized: Json, parameters: Json) -> None:
        parent = self._parent_of(event)
        continues = None if parent or isinstance(prompt, str) else self._loose.continued_by_prompt(prompt)
        span = self._open(event, parent, continues)
        recording = span.recording
        messages = [Message("user", prompt)] if isinstance(prompt, str) else recording.copies.of(prompt)
        if not event.metadata.get("lc_source"):
            recording.read_observations(span.scope, messages)
        step = span.step = recording.start("model", event.name, span.holder)
        describe_request(
            step,
            serialized,
            event.metadata,
            parameters,
            span.scope.last_reply.settings if span.scope.last_reply else {},
        )
        recording.ask(step, span.scope, messages, tools_offered(parameters))
        if isinstance(prompt, str):
            step.labels = {"api": "completion"}
        if recording.run.input is None:
            recording.run.input = next((m.content for m in reversed(messages) if m.role == "user"), None)

    def model_end(self, span: Span, result: Any, error: BaseException | None) -> None:
        assert span.step is not None
        describe_reply(span.step, result, span.chunk_usage)
        span.recording.end(span.step, error)
        span.recording.replied(span.step, span.scope)
        if span.parent is None:
            self.end_run(span, span.recording.answer() if error is None else None, error)
            self._loose.keep(span.recording, result)

    # Tools and retrievers

    def tool_start(self, event: Event, arguments: Any, call_id: str | None) -> None:
        parent = self._parent_of(event)
        span = self._open(event, parent, None if parent else self._loose.continued_by_tool(call_id, event.name))
        name = classic.requested_tool(event.name, arguments)
        if name is None:
            return
        action = span.recording.under_own_name(Action(name, snapshot(arguments), call_id))
        if name != event.name and (request := span.recording.find_request(span.scope, None, name)):
            action = request.action
        span.step = span.holder = span.recording.start_tool(span.scope, span.holder, action)
        if labels := event.metadata.get("steplens_step"):
            span.step.labels = snapshot(labels)
        span.scope = Scope(span.step)
        if span.recording.run.input is None and parent is None:
            span.recording.run.input = as_text(action.arguments)

    def tool_end(self, span: Span, output: Any, error: BaseException | None, was_handled: bool = False) -> None:
        if step := span.step:
            result = output if isinstance(output, ToolMessage) else None
            if payloads.is_command(output):
                result = next((m for m in reversed(payloads.messages_in(output)) if isinstance(m, ToolMessage)), None)
            if error is None:
                step.output = text_of(result.content) if result else printed(output)
            span.recording.end(step, error)
            if was_handled or span.name == classic.UNKNOWN_TOOL or (result and result.status == "error"):
                step.status, step.error = "error", step.output
        if span.parent is None and not self.open_runs.get(span.recording):  # A loop may run its tools side by side.
            self.end_run(span, step.output if step else None, error)

    def retriever_start(self, event: Event, query: Any) -> None:
        span = self._open(event, self._parent_of(event))
        span.step = span.holder = span.recording.start("retriever", event.name, span.holder)
        span.step.input = snapshot(query)
        span.scope = Scope(span.step)
        if span.recording.run.input is None:
            span.recording.run.input = as_text(query)

    def retriever_end(self, span: Span, documents: Any, error: BaseException | None) -> None:
        assert span.step is not None
        if error is None:
            span.step.output = "\n\n".join(as_text(getattr(found, "page_content", found)) for found in documents)
            span.step.labels = {"sources": [snapshot(getattr(found, "metadata", None)) for found in documents]}
        span.recording.end(span.step, error)
        if span.parent is None:
            self.end_run(span, span.step.output, error)


def _is_framework_node(event: Event) -> bool:
    if event.name.startswith("__"):
        return True
    in_create_agent = event.metadata.get("ls_integration") == "langchain_create_agent"
    return in_create_agent and (event.name in ("model", "tools") or "." in event.name)


def _is_whole_run(span: Span) -> bool:
    """An agent that Steplens itself runs is the run, not a step of it."""
    return span.parent is not None and span.parent.wraps_agent


def _ends_on_tool_calls(outputs: Any) -> bool:
    messages = payloads.messages_in(outputs)
    return bool(messages and getattr(messages[-1], "tool_calls", None))
