"""LangGraph's store interface over the Steplens database, so that it lasts and works on PostgreSQL too."""

import asyncio
import json
import math
import operator
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

from langchain_core.embeddings import Embeddings
from langgraph.store.base import BaseStore, GetOp, Item, Op, PutOp, Result, SearchItem, SearchOp

from ..tracing.records import now_us
from ..tracing.store.database import Database
from .conversations import Memory, memories_in
from .keywords import best_matches

_TEXTS_A_REQUEST = 64


class MemoryStore(BaseStore):
    """Searches each value's `text`: by meaning if it is given a named embedding model, else by keywords."""

    def __init__(self, database: Database, embeddings: tuple[str, Embeddings] | None = None) -> None:
        self._memories, self._embeddings = memories_in(database), embeddings

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        return [self._do(op) for op in ops]

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return await asyncio.to_thread(self.batch, list(ops))

    def _do(self, op: Op) -> Result:
        if isinstance(op, SearchOp):
            return self._search(op)
        if isinstance(op, GetOp):
            memory = self._memories.get(_key(op.namespace, op.key))
            return Item(**_fields(memory)) if memory else None
        if not isinstance(op, PutOp):
            raise NotImplementedError("This store does not list its namespaces.")
        if op.value is None:
            self._memories.delete(_key(op.namespace, op.key))
        else:
            self._memories.put(_key(op.namespace, op.key), Memory(op.namespace, op.key, dict(op.value), now_us()))
        return None

    def _search(self, op: SearchOp) -> list[SearchItem]:
        memories = [
            memory
            for memory in reversed(self._memories.all().values())  # Of equal matches, the newer is the truer.
            if memory.namespace[: len(op.namespace_prefix)] == op.namespace_prefix
            and all(memory.value.get(name) == value for name, value in (op.filter or {}).items())
        ]
        if op.query and memories:
            memories = self._ranked(memories, op.query, op.offset + op.limit)
        return [SearchItem(**_fields(memory)) for memory in memories[op.offset : op.offset + op.limit]]

    def _ranked(self, memories: list[Memory], query: str, most: int) -> list[Memory]:
        if self._embeddings is None:
            return [memories[n] for n in best_matches(query, [memory.value["text"] for memory in memories], most)]
        self._embed_missing(memories, *self._embeddings)
        wanted = _unit(self._embeddings[1].embed_query(query))
        return sorted(memories, key=lambda memory: -sum(map(operator.mul, wanted, memory.vector, strict=False)))

    def _embed_missing(self, memories: list[Memory], name: str, embeddings: Embeddings) -> None:
        """At search time, so that memories outlive a change of the model."""
        missing = [memory for memory in memories if memory.embedded_by != name]
        for start in range(0, len(missing), _TEXTS_A_REQUEST):
            batch = missing[start : start + _TEXTS_A_REQUEST]
            for memory, vector in zip(batch, embeddings.embed_documents([m.value["text"] for m in batch]), strict=True):
                memory.embedded_by, memory.vector = name, _unit(vector)
            self._memories.put_all((_key(memory.namespace, memory.key), memory) for memory in batch)


def _key(namespace: tuple[str, ...], key: str) -> str:
    return json.dumps([*namespace, key])


def _unit(vector: list[float]) -> list[float]:
    length = math.hypot(*vector) or 1
    return [round(part / length, 5) for part in vector]


def _fields(memory: Memory) -> dict[str, Any]:
    at = datetime.fromtimestamp(memory.at_us / 1e6, UTC)
    return {"namespace": memory.namespace, "key": memory.key, "value": memory.value, "created_at": at, "updated_at": at}
