"""Runs as files. Each format is made piece by piece, so that a whole database need not fit in memory."""

import os
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Literal

from ..errors import SteplensError
from ..public import iso_time
from ..records import Run
from ..store.database import Database
from ..store.filters import RunFilter
from ..store.queries import get_run, run_ids
from .own import run_as_line
from .report import run_as_html
from .spans_out import run_as_otlp_line
from .spreadsheet import csv_line

Format = Literal["jsonl", "csv", "otlp", "html"]

ENDINGS: dict[Format, str] = {"otlp": ".otlp.jsonl", "jsonl": ".jsonl", "csv": ".csv", "html": ".html"}
_CSV_FIELDS = (
    *("id", "name", "project", "conversation", "status", "verdict", "model", "duration_ms", "model_calls"),
    *("tool_calls", "input_tokens", "output_tokens", "cost_usd", "input", "output", "error", "mark", "note"),
)


def format_of(file_name: str) -> Format:
    return next((kind for kind, ending in ENDINGS.items() if file_name.lower().endswith(ending)), "jsonl")


def chosen_ids(database: Database, where: RunFilter, named: Sequence[str] = ()) -> list[str]:
    """The named runs, or else all that match, oldest first."""
    if named and where.given:
        raise SteplensError("Name runs or give filters, not both.")
    ids = [get_run(database, name).id for name in named] or run_ids(database, where)[::-1]
    if not ids:
        raise SteplensError("There are no runs to export: see what there is with `steplens runs`.")
    return list(dict.fromkeys(ids))


def write_file(path: Path, pieces: Iterator[bytes]) -> None:
    """Opens the file only once there is something to write. A new one is as private as the database."""
    opening = next(pieces)
    try:
        with open(path, "wb", opener=partial(os.open, mode=0o600)) as file:
            file.writelines(chain([opening], pieces))
    except OSError as error:
        raise SteplensError(f"Cannot write {path} ({error.strerror}): choose another --output.") from None


def stored_runs(database: Database, ids: list[str]) -> Iterator[Run]:
    return (get_run(database, run_id) for run_id in ids)


def export(runs: Iterable[Run], kind: Format) -> Iterator[bytes]:
    if kind == "html":
        first_two = list(islice(runs, 2))
        if len(first_two) != 1:
            raise SteplensError("An HTML file holds one run: name it, as in `steplens export last --format html`.")
        yield run_as_html(first_two[0])
    elif kind == "csv":
        yield csv_line((*_CSV_FIELDS, "started_at", "findings", "tags")).encode("utf-8-sig")
        yield from (_csv_line(run).encode() for run in runs)
    else:
        yield from map(run_as_line if kind == "jsonl" else run_as_otlp_line, runs)


def _csv_line(run: Run) -> str:
    kinds = dict.fromkeys(finding.kind for finding in run.findings)
    listed = [iso_time(run.started_us), "; ".join(kinds), "; ".join(run.tags)]
    return csv_line([*(getattr(run, field) for field in _CSV_FIELDS), *listed])
