"""The thread that commits recordings in small batches, so that the agent never waits for the database."""

import logging
import os
import threading
import time
from contextlib import suppress
from copy import copy
from itertools import islice

from ..errors import SteplensError, StoreBusy
from ..store.database import Database
from ..store.liveness import Heartbeat
from ..store.writing import Change, save_changes
from .recording import Recording

BATCH_SECONDS = 0.1
MOST_QUEUED_CHARACTERS = 128_000_000
_MOST_RUNS_A_BATCH = 200
_WEIGHT_OF_AN_EVENT = 500

_log = logging.getLogger("steplens")
_warned: set[str] = set()


def warn_once(subject: str, message: str) -> None:
    if subject not in _warned:
        _warned.add(subject)
        _log.warning("Steplens: %s", message)


class Writer:
    def __init__(self, database: Database, lock: threading.RLock) -> None:
        self.is_stalled = False
        self._database = database
        self._heartbeat = Heartbeat(database)
        self._lock = lock
        self._progress = threading.Condition(lock)
        self._queue: dict[Recording, int] = {}
        self._queued_weight = 0
        self._writing: set[Recording] = set()
        self._has_work, self._is_urgent = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._work, name="steplens-writer", daemon=True)
        self._thread.start()

    def note_change(self, recording: Recording, size: int) -> None:
        """Called with the lock held."""
        weight = size + _WEIGHT_OF_AN_EVENT
        if recording not in self._queue:
            if recording.is_dropped or (self._queued_weight > MOST_QUEUED_CHARACTERS and recording.packer.is_new):
                recording.is_dropped = True
                return warn_once(
                    f"{self._database} full", f"new runs are not recorded until {self._database} catches up."
                )
            self._queue[recording] = 0
            self._has_work.set()
        self._queue[recording] += weight
        self._queued_weight += weight

    def flush(self, timeout: float) -> bool:
        """Waits for what is queued now, and not for what other threads add meanwhile."""
        with self._progress:
            wanted = {recording: recording.writes + 1 for recording in self._writing}
            for recording in self._queue:
                wanted[recording] = wanted.get(recording, recording.writes) + 1
            if wanted:
                self._is_urgent.set()
            return self._progress.wait_for(lambda: all(r.writes >= n for r, n in wanted.items()), timeout)

    def close(self) -> None:
        self._heartbeat.stop()

    def _work(self) -> None:
        with suppress(Exception):  # Ready before the first step. Any fault shows again when that is written.
            self._heartbeat.start()
        while True:
            if not self._has_work.wait(self._heartbeat.RENEW_SECONDS):
                self._heartbeat.renew()
                continue
            if len(self._queue) < _MOST_RUNS_A_BATCH:
                self._is_urgent.wait(BATCH_SECONDS)
            self._save(self._take())
            with self._progress:
                for recording in self._writing:
                    recording.writes += 1
                self._writing = set()
                self._progress.notify_all()

    def _take(self) -> list[Change]:
        with self._lock:
            batch = list(islice(self._queue, _MOST_RUNS_A_BATCH))
            self._writing = set(batch)
            self._queued_weight -= sum(self._queue.pop(recording) for recording in batch)
            if not self._queue:
                self._has_work.clear()
                self._is_urgent.clear()
            return [_change_of(recording) for recording in batch]

    def _save(self, changes: list[Change]) -> None:
        while True:
            try:
                self._heartbeat.start()
                save_changes(self._database, changes, self._heartbeat.id)
                self.is_stalled = False
                return self._forward(changes)
            except StoreBusy:
                self.is_stalled = True
                time.sleep(0.1)
            except SteplensError as error:
                return warn_once(str(self._database), f"runs are not being recorded. {error}")
            except Exception as error:
                if len(changes) == 1:
                    return warn_once("unwritable run", f"run {changes[0].run.id} was not recorded: {error!r}")
                for change in changes:  # One bad run must not cost the others.
                    self._save([change])
                return

    def _forward(self, changes: list[Change]) -> None:
        if os.environ.get("STEPLENS_FORWARD"):
            try:
                from ..formats.forwarding import forward

                forward(self._database, [change.run.id for change in changes if change.run.status != "running"])
            except Exception as error:
                warn_once("forwarding", f"runs are recorded, but not forwarded: {error}")


def _change_of(recording: Recording) -> Change:
    """Shallow copies are enough: callbacks replace a step's fields, and never change one in place."""
    run = copy(recording.run)
    run.steps = list(run.steps)
    for index, step in recording.changed_steps.items():
        run.steps[index] = copy(step)
    changed, recording.changed_steps = list(recording.changed_steps), {}
    return Change(run, changed, recording.packer)
