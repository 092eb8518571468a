"""Puts a trace's spans in order, however they came, and makes one span of a model call that was traced twice."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from msgspec.structs import replace

from ..store.spans import Span

_SHARED_FIELDS = (
    *("tools", "settings", "provider", "endpoint", "response_model", "finish_reason", "input_tokens", "output_tokens"),
    *("cached_tokens", "cost_usd", "first_token_ms", "load_ms", "prefill_ms", "decode_ms"),
)


@dataclass(slots=True, eq=False)
class Node:
    span: Span
    parent: "Node | None" = None
    children: list["Node"] = field(default_factory=list)
    start_us: int = 0  # For order only. Clocks differ, so a child is taken to lie within its parent.
    end_us: int = 0


def tree_events(spans: list[Span]) -> list[tuple[Node, bool]]:
    """Each span as it starts (True) and as it ends (False), in the order of time."""
    walked = list(_walk(spans))
    _merge_twins([node for node, starts in walked if starts])
    return sorted(walked, key=lambda event: event[0].start_us if event[1] else event[0].end_us)


def _walk(spans: list[Span]) -> Iterator[tuple[Node, bool]]:
    nodes = {span.id: Node(span) for span in sorted(spans, key=lambda span: span.step.started_us or 0)}
    children: dict[str | None, list[Node]] = defaultdict(list)
    for node in nodes.values():
        children[node.span.parent if node.span.parent in nodes else None].append(node)
    seen: set[Node] = set()
    for top in (*children[None], *nodes.values()):  # What the first lot does not reach lies on a cycle.
        waiting = [] if top in seen else [(top, True)]
        while waiting:
            node, starts = waiting.pop()
            if starts:
                seen.add(node)
                node.children = [child for child in children.get(node.span.id, ()) if child not in seen]
                _enter(node)
                waiting += [(node, False), *((child, True) for child in reversed(node.children))]
            elif node.parent:
                node.parent.end_us = max(node.parent.end_us, node.end_us)
            yield node, starts


def _enter(node: Node) -> None:
    step = node.span.step
    node.start_us = max(step.started_us or 0, node.parent.start_us if node.parent else 0)
    node.end_us = max(node.start_us, (step.started_us or 0) + round((step.duration_ms or 0) * 1e3))
    for child in node.children:
        child.parent = node


def _merge_twins(nodes: list[Node]) -> None:
    """A framework and the provider's client may each report the same call, one within the other or side by side."""
    within: dict[Node | None, Node | None] = {None: None}
    inner_calls: dict[Node, list[Node]] = defaultdict(list)
    for node in nodes:
        kind, outer = node.span.step.kind, within[node.parent]
        within[node] = node if kind == "model" else outer if kind == "node" else None
        if kind == "model" and outer:
            inner_calls[outer].append(node)
    for outer, inner in inner_calls.items():
        if len(inner) == 1:
            inner[0].span = _completed(inner[0].span, outer.span)
        _demote(outer)
    calls = sorted((node for node in nodes if node.span.step.kind == "model"), key=lambda node: node.start_us)
    for outer, twin in pairwise(calls):
        if twin.end_us <= outer.end_us and _is_same_call(outer.span, twin.span):
            outer.span = _completed(outer.span, twin.span)
            _demote(twin)


def _is_same_call(one: Span, other: Span) -> bool:
    replies = [(span.step.output, [action.tool for action in span.step.actions]) for span in (one, other)]
    return one.library != other.library and one.step.kind == "model" and replies[0] == replies[1]


def _completed(span: Span, twin: Span) -> Span:
    lacking = {name: getattr(twin.step, name) for name in _SHARED_FIELDS if not getattr(span.step, name)}
    if not span.step.actions and (twin.step.actions or not span.step.output):
        lacking |= {"output": twin.step.output, "actions": twin.step.actions, "thought": twin.step.thought}
    known = {name: value for name, value in lacking.items() if value is not None}
    return replace(span, step=replace(span.step, **known), messages=max(span.messages, twin.messages, key=len))


def _demote(node: Node) -> None:
    span = node.span
    question = next((message.content for message in reversed(span.messages) if message.role == "user"), None)
    step = replace(span.step, kind="node", input=question, output=span.step.output or None, actions=[], tools=[])
    node.span = replace(span, role="plumbing", step=step, messages=[])
