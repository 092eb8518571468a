"""Makes a run of a trace's spans. It starts over whenever more of them come, so their order cannot matter."""

from dataclasses import dataclass

from ..capture.recording import Scope
from ..outcomes import is_limit_notice
from ..records import Run, Status, Step
from ..store.spans import Assembled, Span
from .builder import Builder
from .span_tree import Node, tree_events

_NODE_ROLES = ("graph_node", "framework_node")


@dataclass(slots=True)
class _Place:
    """Where the spans within a span go."""

    scope: Scope
    holder: Step | None
    step: Step | None = None  # The span's own.


def assemble(run: Run, spans: list[Span], is_whole: bool) -> Assembled:
    """Fills in `run`. Unless the trace `is_whole`, a run without its root is still running."""
    events = tree_events(spans)
    tops = [node for node, starts in events if starts and node.parent is None]
    assembly = _Assembly(run, tops, spans)
    for node, starts in events:
        assembly.start(node) if starts else assembly.end(node)
    assembly.describe_run(tops, spans)
    status = assembly.status(tops)
    is_waiting = not is_whole and all(top.span.parent is not None for top in tops)
    assembly.builder.finish("running" if is_waiting else status)
    if is_waiting:
        return Assembled(run, "limit" if status == "ok" and is_limit_notice(run.output) else status)
    return Assembled(run, None)


class _Assembly:
    def __init__(self, run: Run, tops: list[Node], spans: list[Span]) -> None:
        self.builder = Builder(run)
        self.places: dict[Node | None, _Place] = {None: _Place(self.builder.top, None)}
        self.has_counted_calls = any(s.step.kind == "model" and s.step.input_tokens is not None for s in spans)
        self.root = tops[0] if len(tops) == 1 and tops[0].span.step.kind in ("agent", "node") else None
        self.answer: str | None = None

    def start(self, node: Node) -> None:
        outer, span = self.places[node.parent], node.span
        if span.step.kind == "model":
            step = self.builder.add_model_call(outer.scope, outer.holder, span.step, span.messages)
            place = _Place(outer.scope, outer.holder, step)  # Some frameworks put a tool under the call that asked.
        elif span.step.kind == "tool" or self._was_asked_for(node, outer.scope):
            ran = self.builder.add_tool_call(outer.scope, outer.holder, span.step)
            place = _Place(Scope(ran), ran or outer.holder, ran)
        elif self._is_step(node):
            step = self.builder.add(span.step, outer.holder)
            step.kind = "agent" if _is_graph(node) else step.kind
            has_own_turns = step.kind != "node" and node is not self.root
            place = _Place(Scope(step) if has_own_turns else outer.scope, step, step)
        else:
            place = _Place(outer.scope, outer.holder)
        place.scope.is_executor |= span.step.name == "AgentExecutor"
        self.places[node] = place

    def _was_asked_for(self, node: Node, scope: Scope) -> bool:
        """Some sources do not mark their tools."""
        span = node.span
        if span.step.kind != "node" or span.role in _NODE_ROLES or not scope.requests:
            return False
        request = self.builder.find_request(scope, None, span.step.name)
        return bool(request and request.step is None) and not any(c.span.step.kind == "tool" for c in node.children)

    def _is_step(self, node: Node) -> bool:
        span = node.span
        if span.step.input_tokens is not None and not self.has_counted_calls:
            return True  # Its figures are the only ones.
        if node is self.root:
            return False
        if span.role == "graph_node":  # A node's function may have a span too, under the same name.
            return not (node.parent and node.parent.span.step.name == span.step.name) or _is_graph(node)
        return span.role == "step" or _is_graph(node)

    def end(self, node: Node) -> None:
        place, given = self.places[node], node.span.step
        if given.status == "interrupted":
            self.builder.pause(given.error)
        if given.kind not in ("agent", "node"):
            return
        for result in node.span.messages:
            if request := self.builder.find_request(place.scope, result.call_id):
                self.builder.observe(place.scope, request, result.content, True, place.holder)
        if given.status == "error":
            self._read_rejection(place.scope, given)
        if (step := place.step) and step.kind == "agent" and node is not self.root:
            if step.status == "ok" and is_limit_notice(step.output):
                step.status, step.error = "limit", step.output
            self.builder.close_requests(place.scope, step.status)
            self.answer = self.builder.answer_of(place.scope) or step.output

    def _read_rejection(self, scope: Scope, failed: Step) -> None:
        kind, message, name = failed.error_type or "", failed.error or "", failed.name
        if kind == "OutputParserException" or message.startswith("An output parsing error"):
            is_agent = scope.is_executor or "Agent" in name or "ReAct" in name
            self.builder.reject(scope, "parser" if is_agent else "schema", message)
        elif "StructuredOutput" in kind or (kind == "ValidationError" and name.endswith("Parser")):
            self.builder.reject(scope, "schema", message)

    def describe_run(self, tops: list[Node], spans: list[Span]) -> None:
        run = self.builder.run
        main = (self.root or next((top for top in tops if top.span.parent is None), tops[0])).span
        run.name, run.tags = main.step.name, main.tags
        run.conversation = next((span.conversation for span in (main, *spans) if span.conversation), None)
        run.project = run.project or next((span.project for span in (main, *spans) if span.project), "")
        timed = [span.step for span in spans if span.step.started_us]
        run.started_us = min((step.started_us or 0 for step in timed), default=None)
        if run.started_us and all(top.span.step.duration_ms is not None for top in tops):
            run.duration_ms = max(max(top.end_us for top in tops) - run.started_us, 0) / 1e3
        if self.root:
            run.input, run.output, run.labels = main.step.input, main.step.output, main.step.labels
        if _is_dump(run.input):
            run.input = _question_in(run, spans) or run.input
        if run.output is None and main.step.status == "ok":
            run.output = self.builder.answer() if self.builder.top.last_reply else self.answer

    def status(self, tops: list[Node]) -> Status:
        """Without a root, the last span to end speaks for the run, if it can be an ending."""
        run = self.builder.run
        last = max(tops, key=lambda top: (top.span.parent is None, top.end_us)).span
        if last.step.status != "ok":
            run.error, run.error_type = last.step.error, last.step.error_type
            return last.step.status
        has_ended = last.parent is None or run.output is not None or not run.of_kind("model")
        return "ok" if has_ended else "abandoned"


def _is_graph(node: Node) -> bool:
    name = node.span.step.name
    return any(child.span.role in _NODE_ROLES and child.span.step.name != name for child in node.children)


def _is_dump(given: object) -> bool:
    """Many frameworks give a run's input only as their own objects, in JSON or as Python prints them."""
    return not isinstance(given, str) or given.startswith(("{", "content="))


def _question_in(run: Run, spans: list[Span]) -> str | None:
    """The first plain input that was given before the first model call, or else what the user said in that call."""
    call = next((step for step in run.steps if step.prompt), None)
    for span in sorted(spans, key=lambda span: span.step.started_us or 0):
        if span.step.kind in ("model", "tool"):
            break
        if not _is_dump(span.step.input):
            return str(span.step.input)
    sent = call.prompt.added if call and call.prompt else []
    return next((message.content for message in reversed(sent) if message.role == "user"), None)
