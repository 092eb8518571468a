"""One recorder for each database and process, shared by all handlers, and its life across exit and fork."""

import atexit
import multiprocessing
import multiprocessing.util
import os
import sys
import threading
import time

from ..store.database import Database
from .events import Events
from .writer import Writer, warn_once

FLUSH_SECONDS = 60.0
_CHILD_FLUSH_SECONDS = 2.0

_recorders: dict[Database, "Recorder"] = {}
_registry_lock = threading.Lock()
_was_forked = False


class Recorder:
    def __init__(self, database: Database) -> None:
        self.database = database
        self.lock = threading.RLock()  # Re-entrant, because the garbage collector can close a stream in mid-callback.
        self.writer = Writer(database, self.lock)
        self.events = Events(self.writer.note_change)
        # Unlike `atexit`, this also runs when a multiprocessing worker ends.
        multiprocessing.util.Finalize(None, self.close, exitpriority=0)
        atexit.register(self.close)
        self._pid: int | None = os.getpid()

    def run_ended(self) -> None:
        """Pools kill their workers as soon as the results are in, so a worker commits before it returns."""
        if (_was_forked or multiprocessing.parent_process()) and not self.writer.is_stalled:
            self.writer.flush(_CHILD_FLUSH_SECONDS)

    def close(self) -> None:
        if self._pid != os.getpid():
            return
        self._pid = None
        with self.lock:
            for recording in list(self.events.open_runs):
                recording.run.output = recording.answer()
                recording.finish("ok" if recording.has_answered() else "cancelled")
        if not self.writer.flush(FLUSH_SECONDS):
            warn_once(
                "exit", f"the last runs were not recorded: {self.database} stayed busy for {FLUSH_SECONDS:.0f} s."
            )
        self.writer.close()
        if forwarding := sys.modules.get("steplens.tracing.formats.forwarding"):
            forwarding.wait_until_forwarded()


def recorder_for(database: Database) -> Recorder:
    recorder = _recorders.get(database)
    if recorder is None:
        with _registry_lock:
            recorder = _recorders.get(database) or _recorders.setdefault(database, Recorder(database))
    return recorder


def flush(timeout: float = FLUSH_SECONDS) -> bool:
    """Waits until everything so far is committed. False if the database stayed busy for `timeout` seconds."""
    deadline = time.monotonic() + timeout
    done = [recorder.writer.flush(max(deadline - time.monotonic(), 0)) for recorder in list(_recorders.values())]
    return all(done)


def _start_afresh() -> None:
    """A forked child has no writer thread, and the runs in progress are its parent's to finish."""
    global _registry_lock, _was_forked
    _recorders.clear()
    _registry_lock, _was_forked = threading.Lock(), True


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_afresh)
