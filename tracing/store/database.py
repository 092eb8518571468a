"""Opens a database, brings its schema up to date, and gives out transactions."""

import os
import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import platformdirs
from sqlalchemy import URL, Connection, Engine, Table, create_engine, event, exc, inspect, make_url

from ..errors import StoreBusy, StoreError
from .schema import metadata

SCHEMA_VERSION = "0001"
VERSION_TABLE = "steplens_version"
PATIENCE_SECONDS = 35.0  # How long a command or a page waits for another writer.

_LOCK_NUMBER = 0x5739_1E45
_ROWS_A_STATEMENT = 200
_SQLITE_PRAGMAS = (
    "busy_timeout = 500",  # Short, because writers retry, and a fork has to wait for the attempt.
    "synchronous = NORMAL",  # With WAL, a commit survives the death of its process.
    "secure_delete = ON",  # Deleted text leaves the file.
    "cache_size = -16000",
    "journal_size_limit = 67108864",
)

_databases: dict[str, "Database"] = {}


def default_project() -> str:
    return os.environ.get("STEPLENS_PROJECT") or "default"


def open_database(db: str | os.PathLike[str] | None = None) -> "Database":
    """Never fails and touches no file: that happens in the first transaction."""
    location = os.fspath(db or os.environ.get("STEPLENS_DB") or _default_path())
    if location.startswith(("sqlite:///", "sqlite+pysqlite:///")):
        location = location.partition(":///")[2].partition("?")[0]
    if "://" not in location:
        location = os.path.abspath(os.path.expanduser(location))
    return _databases.get(location) or _databases.setdefault(location, Database(location))


def _default_path() -> Path:
    return platformdirs.user_data_path("steplens", appauthor=False) / "steplens.db"


class Database:
    def __init__(self, location: str) -> None:
        self.location = location
        self.path = None if "://" in location else Path(os.path.realpath(location))
        self._prepared_file: int | None = None
        self._writing = threading.RLock()  # Threads queue here, which is fairer and faster than polling SQLite.

    def __str__(self) -> str:
        with suppress(exc.ArgumentError, ValueError):
            return str(self.path or make_url(self.location).set(query={}).render_as_string(hide_password=True))
        return "the database in STEPLENS_DB"

    @cached_property
    def engine(self) -> Engine:
        """In autocommit mode, because we begin transactions ourselves."""
        if self.path is not None:
            engine = create_engine(
                URL.create("sqlite", database=str(self.path)), isolation_level="AUTOCOMMIT", max_overflow=-1
            )
            event.listen(engine, "connect", _configure_sqlite)
            return engine
        if not self.location.startswith(("postgresql", "postgres://")):
            raise StoreError("STEPLENS_DB must be a file path, or a sqlite:/// or postgresql:// URL.")
        try:
            url = make_url(self.location).set(drivername="postgresql+psycopg")
            options = {"connect_timeout": 5, "client_encoding": "utf8"}
            return create_engine(
                url, isolation_level="AUTOCOMMIT", pool_pre_ping=True, max_overflow=-1, connect_args=options
            )
        except ImportError:
            raise StoreError('PostgreSQL needs its driver: run pip install "psycopg[binary]".') from None
        except (exc.ArgumentError, ValueError):
            raise StoreError("STEPLENS_DB is not a valid URL: write postgresql://user:password@host/name.") from None

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """Sees one moment of the database, however many queries it takes."""
        self.prepare()
        with self._explained(), self.engine.connect() as connection:
            connection.exec_driver_sql("BEGIN" if self.path else "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
            try:
                yield connection
            finally:
                _roll_back(connection)

    @contextmanager
    def write(self, patience: float = PATIENCE_SECONDS, alone: bool = False) -> Iterator[Connection]:
        """`alone` keeps other writers out on PostgreSQL too, for work on rows that runs share."""
        self.prepare(patience)
        with self._transaction(patience, alone) as connection:
            yield connection

    def run_alone(self, *statements: str) -> None:
        """For those that cannot be in a transaction."""
        with self._writing, self._explained(), self.engine.connect() as connection:
            for statement in statements:
                _when_unlocked(connection, statement, PATIENCE_SECONDS)

    @contextmanager
    def _transaction(self, patience: float, alone: bool) -> Iterator[Connection]:
        if not self._writing.acquire(timeout=max(patience, 1.0)):
            raise self._busy()
        try:
            with self._explained(), self.engine.connect() as connection:
                try:
                    self._begin(connection, patience, alone)
                    yield connection
                    connection.exec_driver_sql("COMMIT")
                finally:
                    _roll_back(connection)
        finally:
            self._writing.release()

    def _begin(self, connection: Connection, patience: float, alone: bool) -> None:
        if self.path:
            _when_unlocked(connection, "BEGIN IMMEDIATE", patience)
        else:
            connection.exec_driver_sql("BEGIN")
            connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock{'' if alone else '_shared'}({_LOCK_NUMBER})")

    def prepare(self, patience: float = PATIENCE_SECONDS) -> None:
        """Creates or upgrades the schema, and does so again if the file has been deleted meanwhile."""
        if self._prepared_file is not None and self._prepared_file == self._file_number():
            return
        with self._writing, self._explained():
            self.engine.dispose()
            if self.path:
                _create_private_file(self.path)
            with self.engine.connect() as connection:
                version = self._version(connection)
                if self.path and version != SCHEMA_VERSION:
                    _when_unlocked(connection, "PRAGMA journal_mode = WAL", patience)
            if version != SCHEMA_VERSION:
                with self._transaction(patience, alone=True) as connection:
                    self._upgrade(connection)
            self._prepared_file = self._file_number()

    def _file_number(self) -> int | None:
        try:
            return os.stat(self.path).st_ino if self.path else 0
        except OSError:
            return None

    def _version(self, connection: Connection) -> str | None:
        tables = inspect(connection).get_table_names()
        if VERSION_TABLE not in tables:
            if tables and (self.path or set(tables) & set(metadata.tables)):
                raise StoreError(f"{self} belongs to another program: set STEPLENS_DB to a database of its own.")
            return None
        version = str(connection.exec_driver_sql(f"SELECT version_num FROM {VERSION_TABLE}").scalar())
        if version > SCHEMA_VERSION:
            raise StoreError(
                f"{self} was written by a newer Steplens: upgrade Steplens, or set STEPLENS_DB to another file."
            )
        return version

    def _upgrade(self, connection: Connection) -> None:
        """All in one transaction, so that a process killed halfway leaves the old schema whole."""
        version = self._version(connection)
        if version is None:  # Alembic is slow to import, and a test shows that it builds the same schema.
            metadata.create_all(connection, checkfirst=False)
            connection.exec_driver_sql(f"CREATE TABLE {VERSION_TABLE} (version_num VARCHAR(32) NOT NULL PRIMARY KEY)")
            connection.exec_driver_sql(f"INSERT INTO {VERSION_TABLE} VALUES ('{SCHEMA_VERSION}')")
        elif version != SCHEMA_VERSION:
            from .migrations.runner import migrate

            migrate(connection)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except exc.DBAPIError as error:
            if isinstance(error, exc.IntegrityError | exc.DataError) or "syntax error" in str(error.orig):
                raise  # Our fault, not the database's.
            raise self._explain(error) from error
        except OSError as error:
            if self.path is None or not str(error.filename or "").startswith(self.path.anchor):
                raise
            raise StoreError(
                f"Cannot write {self} ({error.strerror}): set STEPLENS_DB to a file that you can write."
            ) from error

    def _explain(self, error: exc.DBAPIError) -> StoreError:
        reason = str(error.orig).strip().partition("\n")[0]
        if self.path is None:
            is_lasting = any(
                words in reason for words in ("authentication", "does not exist", "permission", "No space")
            )
            kind = StoreBusy if isinstance(error, exc.OperationalError) and not is_lasting else StoreError
            return kind(f"Cannot use {self} ({reason}): check the server and STEPLENS_DB.")
        if "locked" in reason:
            return self._busy()
        if "malformed" in reason or "not a database" in reason:
            return StoreError(
                f"{self} is damaged or is no database: move it aside, or set STEPLENS_DB to another file."
            )
        if "full" in reason:
            return StoreError(
                f"The disk that holds {self} is full: free some space, or set STEPLENS_DB to another disk."
            )
        return StoreError(f"Cannot write {self} ({reason}): set STEPLENS_DB to a file that you can write.")

    def _busy(self) -> StoreBusy:
        return StoreBusy(f"{self} is locked by another program: close that program, or try again.")


def _configure_sqlite(connection: sqlite3.Connection, _: object) -> None:
    for pragma in _SQLITE_PRAGMAS:
        connection.execute(f"PRAGMA {pragma}")


def _when_unlocked(connection: Connection, statement: str, patience: float) -> None:
    deadline = time.monotonic() + patience
    while True:
        try:
            connection.exec_driver_sql(statement)
            return
        except exc.OperationalError as error:
            if "locked" not in str(error.orig) or time.monotonic() > deadline:
                raise
            time.sleep(0.005)


def _roll_back(connection: Connection) -> None:
    if not connection.invalidated:
        with suppress(Exception):  # The error that got us here is the one worth reporting.
            driver: Any = connection.connection.driver_connection
            driver.rollback()


def _create_private_file(path: Path) -> None:
    """SQLite gives its side files the same permissions. An existing file is left closed: closing it would drop our locks."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with suppress(FileExistsError):
        os.close(os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))


def placeholder(connection: Connection) -> str:
    """For the few statements of the write path, where building one in SQLAlchemy costs more than running it."""
    return "?" if connection.dialect.name == "sqlite" else "%s"


def insert_rows(
    connection: Connection,
    table: Table,
    rows: Sequence[tuple[Any, ...]],
    columns: tuple[str, ...] = (),
    on_conflict: str = "",
) -> None:
    """Many rows a statement. `executemany` gives up the GIL for each row, and a busy agent returns it only every 5 ms."""
    mark = placeholder(connection)
    for start in range(0, len(rows), _ROWS_A_STATEMENT):
        chunk = rows[start : start + _ROWS_A_STATEMENT]
        statement = _insert_statement(table, columns, len(chunk), mark, on_conflict)
        connection.exec_driver_sql(statement, tuple([value for row in chunk for value in row]))


@lru_cache(maxsize=512)
def _insert_statement(table: Table, columns: tuple[str, ...], count: int, mark: str, on_conflict: str) -> str:
    names = columns or tuple(table.columns.keys())
    values = ",".join([f"({','.join([mark] * len(names))})"] * count)
    return f"INSERT INTO {table.name} ({','.join(names)}) VALUES {values}" + (
        on_conflict and f" ON CONFLICT {on_conflict}"
    )


def replacing(key: str, columns: Sequence[str]) -> str:
    return f"({key}) DO UPDATE SET " + ",".join(f"{name}=excluded.{name}" for name in columns)


_held_over_fork: list[Database] = []


def _close_before_fork() -> None:
    """SQLite connections must not cross a fork: the child would believe that it holds its parent's locks."""
    for database in list(_databases.values()):
        if database._writing.acquire(timeout=10):
            _held_over_fork.append(database)
        if "engine" in vars(database):
            database.engine.dispose()


def _resume_in_parent() -> None:
    while _held_over_fork:
        _held_over_fork.pop()._writing.release()


def _resume_in_child() -> None:
    _held_over_fork.clear()
    for database in _databases.values():
        database._writing = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_close_before_fork, after_in_parent=_resume_in_parent, after_in_child=_resume_in_child)
