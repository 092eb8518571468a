"""Whether a writer is alive, by a lock that the system frees when its process dies. Silence proves nothing."""

import secrets
import sqlite3
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from ..errors import StoreBusy, StoreError
from .database import Database

_held: list[Any] = []  # Never collected, so that a forked child does not close its parent's lock.


class Heartbeat:
    """On SQLite, the lock is a transaction on an empty file beside the database: portable, and not inherited."""

    RENEW_SECONDS = 2.0

    def __init__(self, database: Database) -> None:
        self.id = secrets.token_hex(7)
        self._database = database
        self._lock: Any = None

    def start(self) -> None:
        """Takes the lock, unless it is still held."""
        if self._lock is not None and self._is_held():
            return
        self._database.prepare(patience=0)
        self._lock = (
            _lock_file(self._database, self.id) if self._database.path else _lock_on_server(self._database, self.id)
        )
        _held.append(self._lock)

    def renew(self) -> None:
        """A restart of the server frees the lock, although the process lives."""
        if self._lock is not None and self._database.path is None:
            with suppress(StoreError):
                self.start()

    def _is_held(self) -> bool:
        if self._database.path:
            return _path_of(self._database, self.id).exists()
        try:
            return bool(self._lock.cursor().execute("SELECT 1").fetchone())
        except Exception:
            return False

    def stop(self) -> None:
        if self._lock is not None:
            self._lock.close()
            self._lock = None
            forget(self._database, self.id)


def _path_of(database: Database, writer: str) -> Path:
    return Path(f"{database.path}-writers", f"{int(writer, 16):014x}")


def _lock_file(database: Database, writer: str) -> sqlite3.Connection:
    path = _path_of(database, writer)
    try:
        path.parent.mkdir(mode=0o700, exist_ok=True)
        lock = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
        lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
    except (OSError, sqlite3.Error) as error:
        raise StoreError(
            f"Cannot write beside {database} ({error}): set STEPLENS_DB to a folder that you can write."
        ) from error
    return lock


def _lock_on_server(database: Database, writer: str) -> Any:
    """A connection outside the pool: the lock lasts as long as its session."""
    dialect = database.engine.dialect
    try:
        lock = dialect.connect(
            **{**dialect.create_connect_args(database.engine.url)[1], "autocommit": True, "connect_timeout": 5}
        )
        lock.cursor().execute(f"SELECT pg_advisory_lock({int(writer, 16)})")
    except dialect.loaded_dbapi.Error as error:
        raise StoreBusy(f"Cannot reach {database}: check the server and STEPLENS_DB.") from error
    return lock


def is_alive(database: Database, writer: str) -> bool:
    if database.path is None:
        with database.read() as connection:
            return not connection.exec_driver_sql(
                f"SELECT pg_try_advisory_xact_lock_shared({int(writer, 16)})"
            ).scalar()
    try:
        with closing(sqlite3.connect(f"{_path_of(database, writer).as_uri()}?mode=ro", uri=True, timeout=0)) as probe:
            probe.execute("PRAGMA schema_version")
    except sqlite3.OperationalError as error:
        return "locked" in str(error)
    return False


def forget(database: Database, writer: str) -> None:
    if database.path:
        with suppress(OSError):
            _path_of(database, writer).unlink()
