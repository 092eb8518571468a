"""What our tools wrote or did: emails, memos, refunds and tickets for a person."""

from typing import Literal

from msgspec import Struct

from ..tracing.store.database import Database
from ..tracing.store.documents import Collection

OutboxKind = Literal["email", "memo", "refund", "ticket"]


class OutboxItem(Struct):
    kind: OutboxKind
    title: str
    body: str
    state: str
    run: str
    at_us: int


def outbox_in(database: Database) -> Collection[OutboxItem]:
    return Collection(database, "outbox", OutboxItem)
