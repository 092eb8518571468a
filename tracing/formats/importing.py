"""Imports a file or pasted text. The format is recognised record by record, from the content."""

import gzip
import io
import json
import logging
import os
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import sha256
from itertools import chain, islice
from typing import IO, Any

from msgspec import Struct

from ..dialects import without_fence
from ..errors import SteplensError
from ..records import Json, Run
from ..store.database import Database, default_project
from ..store.derived import add_runs
from . import console, console_text, langfuse, langsmith, message_lists, otlp, own
from .ingest import Intake, reason_for, save_each
from .records_in_file import Record, is_json_lines, records_in_lines, records_in_text, starts_as_json
from .values import parsed

MOST_BYTES = 1024 * 2**20  # Unpacked too.
KNOWN_FORMATS = (
    "OTLP/JSON, Langfuse trace downloads, LangSmith run records, lists of chat messages, "
    "its own JSONL export and LangChain's verbose=True output"
)
_MOST_PROBLEMS = 20
_DEEPEST_WRAPPING = 4
_RUNS_A_BATCH = 100
_LINES_TO_JUDGE_BY = 8

_log = logging.getLogger("steplens")


class Imported(Struct):
    ids: list[str]  # Of every run in the file, whether or not it was already stored.
    problems: list[str]  # What was left out, each with its place.


def import_file(database: Database, path: str | os.PathLike[str], project: str | None = None) -> list[str]:
    imported = import_path(database, path, project)
    for problem in imported.problems:
        _log.warning("Steplens: %s", problem)
    return imported.ids


def import_path(database: Database, path: str | os.PathLike[str], project: str | None = None) -> Imported:
    try:
        with open(os.path.expanduser(path), "rb") as stream:
            return import_stream(database, stream, os.fspath(path), project)
    except OSError as error:
        raise SteplensError(f"Cannot read {os.fspath(path)} ({error.strerror}): check the path.") from None


def import_stream(database: Database, stream: IO[bytes], name: str, project: str | None = None) -> Imported:
    """Raises SteplensError if nothing could be imported."""
    importer = _Importer(database, project)
    try:
        importer.read(_opened(stream, name))
    except UnicodeError:
        importer.problems.append("it is not UTF-8 text: save it as UTF-8")
    imported = importer.finish()
    if not imported.ids:
        reason = imported.problems[0] if imported.problems else "it holds no runs"
        known = "" if importer.is_recognised else f" Steplens reads {KNOWN_FORMATS}."
        raise SteplensError(f"Nothing was imported from {name}: {reason}.{known}")
    shown = [f"{name}, {problem}." for problem in imported.problems[:_MOST_PROBLEMS]]
    more = len(imported.problems) - len(shown)
    return Imported(imported.ids, [*shown, f"{name} has {more:,} more problems."] if more else shown)


def _opened(stream: IO[bytes], name: str) -> IO[str]:
    """Its size is checked first, so that a file that is too large is refused whole."""
    if not stream.seekable():
        stream = io.BytesIO(stream.read(MOST_BYTES + 1))
    unpacked: Any = stream
    size = stream.seek(0, os.SEEK_END)
    if _head(stream).startswith(b"\x1f\x8b") and size <= MOST_BYTES:
        unpacked = gzip.GzipFile(fileobj=stream, mode="rb")
        try:
            size = unpacked.seek(MOST_BYTES + 1)
        except (OSError, EOFError, zlib.error):
            raise SteplensError(f"{name} is a damaged gzip file: download it again.") from None
    if size > MOST_BYTES:
        raise SteplensError(f"{name} holds more than {MOST_BYTES // 2**20:,} MB: split it into smaller files.")
    return io.TextIOWrapper(unpacked, json.detect_encoding(_head(unpacked)))


def _head(stream: IO[bytes]) -> bytes:
    stream.seek(0)
    head = stream.read(4)
    stream.seek(0)
    return head


class _Importer:
    def __init__(self, database: Database, project: str | None) -> None:
        self.problems: list[str] = []
        self.is_recognised = False
        self._database, self._project = database, project
        self._ids: dict[str, None] = {}
        self._intakes = {source: Intake(database, source, project) for source in ("otlp", "langfuse", "langsmith")}
        self._langsmith = langsmith.Records()
        self._runs: dict[str, tuple[Run, str]] = {}
        self._loose_messages: list[Json] = []  # One message a line.
        self._seen: Counter[bytes] = Counter()

    def read(self, text: IO[str]) -> None:
        head = list(islice(text, _LINES_TO_JUDGE_BY))
        if is_json_lines(head) and not any(map(console_text.begins_chain, head)):
            return self._read_records(records_in_lines(chain(head, text)))
        whole = without_fence("".join([*head, text.read()]))
        head.clear()
        if starts_as_json(whole):
            self._read_records(records_in_text(whole))
        elif console_text.looks_like_log(whole):
            self._read_log(whole)
        elif whole.strip():
            self.problems.append("its format is unknown")

    def _read_log(self, log: str) -> None:
        self.is_recognised = True
        with self._at("the log"):
            for number, found in enumerate(console_text.chains_in(log), 1):
                with self._at(place := f"run {number}"):
                    run = self._new_run(console_text.content_of(found), "", "log")
                    self._add_run(console.run_from_chain(run, found), place)

    def _read_records(self, records: Iterator[Record]) -> None:
        for place, value, problem in records:
            with self._at(place):
                if problem:
                    raise ValueError(problem)
                if message_lists.is_chat_message(value):
                    self._loose_messages.append(value)
                elif not self._read_value(value, {}, place, 0):
                    raise ValueError("its format is unknown")

    def _read_value(self, value: Any, around: Json, place: str, depth: int) -> bool:
        """Whether it held anything known. Exports and APIs wrap their records, under keys of their own."""
        if message_lists.is_message_list(value):
            run = self._new_run(json.dumps([value, around], sort_keys=True), "messages", "messages")
            self._add_run(message_lists.run_from_messages(run, value, around), place)
            return True
        if isinstance(value, dict) and self._read_known_record(value, place):
            self.is_recognised = True
            return True
        if depth >= _DEEPEST_WRAPPING or not isinstance(value, dict | list):
            return False
        is_known, around = False, _without_lists(value)
        for key, item in value.items() if isinstance(value, dict) else enumerate(value, 1):
            if isinstance(item := parsed(item), dict | list):
                inner = f"{place}, {f'item {key:,}' if isinstance(key, int) else key[:40]}"
                with self._at(inner):
                    is_known |= self._read_value(item, around, inner, depth + 1)
        return is_known

    def _read_known_record(self, record: Json, place: str) -> bool:
        if own.is_own_export(record):
            self.is_recognised = True
            run = own.run_from_export(record)
            run.project = self._project or run.project
            self._add_run(run, place)
        elif otlp.is_otlp(record):
            self._add_spans("otlp", otlp.spans_in_json(record), place)
        elif langfuse.is_langfuse(record):
            self._add_spans("langfuse", langfuse.spans_in(record), place)
        elif langsmith.is_langsmith(record):
            self._langsmith.add(record)
        else:
            return False
        return True

    def _new_run(self, content: str, name: str, source: str) -> Run:
        """Its id comes from its content. Equal runs in one file are different runs."""
        self.is_recognised = True
        digest = sha256(content.encode(errors="replace")).digest()
        self._seen[digest] += 1
        run_id = sha256(digest + str(self._seen[digest]).encode()).hexdigest()[:32]
        return Run(run_id, name, self._project or default_project(), source=source)

    def _add_run(self, run: Run, place: str) -> None:
        self._runs[run.id] = run, place
        if len(self._runs) >= _RUNS_A_BATCH:
            self._save_runs()

    def _save_runs(self) -> None:
        runs, self._runs = self._runs, {}
        failures = save_each(list(runs), lambda ids: add_runs(self._database, [runs[run_id][0] for run_id in ids]))
        self.problems += [f"{runs[run_id][1]}: {reason_for(error)}" for run_id, error in failures.items()]
        self._ids |= dict.fromkeys(run_id for run_id in runs if run_id not in failures)

    def _add_spans(self, source: str, spans: Iterator[Any], place: str) -> None:
        intake = self._intakes[source]
        intake.add(spans)
        self.problems += [f"{place}, {problem}" for problem in intake.problems]
        intake.problems = []
        if intake.is_full:
            self._save_spans(intake)

    def _save_spans(self, intake: Intake) -> None:
        self._ids |= dict.fromkeys(intake.commit())
        self.problems += intake.problems
        intake.problems = []

    def finish(self) -> Imported:
        if self._loose_messages:
            with self._at("the messages"):
                self._read_value(self._loose_messages, {}, "the messages", 0)
        for spans in self._langsmith.traces():
            self._add_spans("langsmith", spans, "a run record")
        for intake in self._intakes.values():
            self._save_spans(intake)
        self._save_runs()
        return Imported(list(self._ids), self.problems)

    @contextmanager
    def _at(self, place: str) -> Iterator[None]:
        """A bad record is noted, and costs no other."""
        try:
            yield
        except SteplensError:
            raise
        except Exception as error:
            self.problems.append(f"{place}: {reason_for(error)}")


def _without_lists(holder: Any) -> Json:
    """What a record says beside its messages."""
    if not isinstance(holder, dict) or len(holder) > 100:
        return {}
    return {key: value for key, value in holder.items() if not message_lists.is_message_list(parsed(value))}
