"""Small typed values by collection and key, for everything that is not a run."""

from collections.abc import Callable, Iterable
from typing import Generic, TypeVar

import msgspec
from sqlalchemy import ColumnElement, Connection, delete, select

from ..records import now_us
from ..redaction import clean_data, learn_environment, storable
from .database import Database, insert_rows, replacing
from .schema import documents

T = TypeVar("T")


def read_collection(connection: Connection, name: str, kind: type[T]) -> dict[str, T]:
    query = select(documents.c.key, documents.c.body).where(documents.c.collection == name)
    rows = connection.execute(query.order_by(documents.c.created_us, documents.c.key))
    return {key: msgspec.json.decode(body, type=kind) for key, body in rows}


class Collection(Generic[T]):
    """`kind` is any type that msgspec can decode. Values are redacted on the way in, as runs are."""

    def __init__(self, database: Database, name: str, kind: type[T]) -> None:
        self._database, self._name, self._kind = database, name, kind

    def all(self) -> dict[str, T]:
        """Oldest first."""
        with self._database.read() as connection:
            return read_collection(connection, self._name, self._kind)

    def get(self, key: str) -> T | None:
        with self._database.read() as connection:
            return self._get(connection, key)

    def put(self, key: str, value: T) -> None:
        self.put_all([(key, value)])

    def put_all(self, items: Iterable[tuple[str, T]]) -> None:
        with self._database.write() as connection:
            self._put(connection, items)

    def change(self, key: str, edit: Callable[[T], T]) -> T | None:
        """Reads, edits and writes with no other writer in between. None if there is no such key."""
        with self._database.write() as connection:
            value = self._get(connection, key, for_update=True)
            if value is not None:
                value = edit(value)
                self._put(connection, [(key, value)])
            return value

    def delete(self, key: str) -> None:
        with self._database.write() as connection:
            connection.execute(delete(documents).where(self._is(key)))

    def clear(self) -> None:
        with self._database.write() as connection:
            connection.execute(delete(documents).where(documents.c.collection == self._name))

    def _is(self, key: str) -> ColumnElement[bool]:
        return (documents.c.collection == self._name) & (documents.c.key == storable(key))

    def _get(self, connection: Connection, key: str, for_update: bool = False) -> T | None:
        query = select(documents.c.body).where(self._is(key))
        body = connection.scalar(query.with_for_update() if for_update else query)
        return None if body is None else msgspec.json.decode(body, type=self._kind)

    def _put(self, connection: Connection, items: Iterable[tuple[str, T]]) -> None:
        learn_environment()
        start = now_us()
        rows = [
            (
                self._name,
                storable(key),
                start + order,
                msgspec.json.encode(clean_data(msgspec.to_builtins(value))).decode(),
            )
            for order, (key, value) in enumerate(items)
        ]
        insert_rows(connection, documents, rows, on_conflict=replacing("collection, key", ["body"]))
