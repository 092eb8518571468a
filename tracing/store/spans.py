"""The spans behind a run, kept so that it can be put together again when more of them come.

They are packed with their run and share its texts, so they are redacted as it is and take little more room.
"""

import zlib
from collections import defaultdict
from typing import Any, Literal, NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import replace
from sqlalchemy import Connection, func, select

from ..prompts import PromptHistory, all_messages
from ..records import Message, Run, Status, Step, now_us
from ..redaction import clean
from . import schema
from .database import insert_rows, replacing
from .packing import Packer, unpack_run
from .schema import run_texts, spans, texts

IDLE_SECONDS = 300  # After this long without a span, a run that has no root is taken to have ended.

Role = Literal["step", "graph_node", "framework_node", "plumbing"]

_REPLACE = replacing("run_id", ["settles_us", "settles_as", "body"])
_NO_RUN = '{"id":"","name":"","project":""}'


class Span(Struct):
    id: str
    parent: str | None
    role: Role
    step: Step  # What the span itself says. Its place in the run is worked out from all of them.
    messages: list[Message] = []  # A model's prompt, or the failed results that a graph node returned.
    library: str = ""
    project: str | None = None
    conversation: str | None = None
    tags: list[str] = []


class Assembled(NamedTuple):
    run: Run
    settles_as: Status | None  # Set while it waits for its root.


def lock_traces(connection: Connection, ids: list[str]) -> None:
    """Two servers may get parts of one trace. SQLite has only one writer anyway."""
    if connection.dialect.name != "sqlite":
        rows = [(run_id, b"") for run_id in sorted(ids)]
        insert_rows(connection, spans, rows, ("run_id", "body"), replacing("run_id", ["run_id"]))


def span_row(packer: Packer, kept: list[Span], settles_as: Status | None) -> tuple[Any, ...]:
    history = PromptHistory()
    heads, steps = [], []
    for index, span in enumerate(sorted(kept, key=lambda span: span.step.started_us or 0)):
        words = [text and clean(text) for text in (span.library, span.project, span.conversation)]
        heads.append((span.id, span.parent, span.role, *words, [clean(tag) for tag in span.tags]))
        step = replace(span.step, prompt=history.add(index, span.messages)) if span.messages else span.step
        steps.append(packer.pack_step(step))
    body = zlib.compress(msgspec.msgpack.encode((heads, steps)), 1)
    return packer.run_id, settles_as and now_us() + IDLE_SECONDS * 1_000_000, settles_as, body


def write_span_rows(connection: Connection, rows: list[tuple[Any, ...]]) -> None:
    insert_rows(connection, schema.spans, rows, on_conflict=_REPLACE)


def load_spans(connection: Connection, ids: list[str]) -> dict[str, list[Span]]:
    rows = connection.execute(select(spans.c.run_id, spans.c.body).where(spans.c.run_id.in_(ids))).all()
    packed = {run_id: body for run_id, body in rows if body}
    if not packed:
        return {}
    bodies: dict[str, dict[int, str]] = defaultdict(dict)
    query = select(run_texts.c.run_id, run_texts.c.number, func.coalesce(run_texts.c.body, texts.c.body))
    query = query.outerjoin(texts, texts.c.hash == run_texts.c.hash).where(run_texts.c.run_id.in_(packed))
    for run_id, number, text in connection.execute(query).all():
        bodies[run_id][number] = text
    return {run_id: _unpacked(body, bodies[run_id]) for run_id, body in packed.items()}


def _unpacked(body: bytes, bodies: dict[int, str]) -> list[Span]:
    heads, steps = msgspec.msgpack.decode(zlib.decompress(body))
    holder = unpack_run(_NO_RUN, steps, bodies)
    prompts = {step.index: messages for step, messages in all_messages(holder)}
    return [
        Span(own, parent, role, replace(step, prompt=None), prompts.get(step.index, []), *others)
        for (own, parent, role, *others), step in zip(heads, holder.steps, strict=True)
    ]
