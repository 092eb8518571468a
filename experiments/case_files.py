"""Reads cases from CSV, Excel and JSONL files, as people really save them."""

import csv
import io
import json
import re
import unicodedata
from collections.abc import Iterator
from difflib import get_close_matches
from itertools import islice
from pathlib import Path

from ..tracing.dialects import without_fence
from ..tracing.errors import SteplensError
from ..tracing.records import Json
from .cases import MOST_CASES, READERS, Case, is_blank, read_case
from .excel import Row, Unreadable, sheets_in

MOST_BYTES = 20_000_000
FILE_TYPES = ("csv", "tsv", "txt", "xlsx", "jsonl", "json")

_HEADER_ROWS = 30
_DELIMITERS = ",;\t"
# Read as these columns, unless the file has the column itself.
_OTHER_NAMES = {
    **dict.fromkeys(("question", "query", "task", "inputs", "问题", "输入"), "input"),
    **dict.fromkeys(("expected_output", "expected_answer", "期望", "预期", "期望答案", "预期答案"), "expected"),
    **dict.fromkeys(("expected_tool", "期望工具", "预期工具"), "expected_tools"),
}
_BY_LETTERS = {name.replace("_", ""): name for name in (*READERS, *_OTHER_NAMES)}


def read_case_file(path: Path) -> list[Case]:
    try:
        with path.open("rb") as file:
            return read_cases(path.name, file.read(MOST_BYTES + 1))
    except OSError as error:
        raise SteplensError(f"Cannot read the dataset {path}: {error.strerror}.") from None


def read_cases(name: str, data: bytes) -> list[Case]:
    if len(data) > MOST_BYTES:
        raise SteplensError(f"{name} is larger than {MOST_BYTES // 10**6} MB: split it, or keep fewer cases.")
    suffix = Path(name).suffix.lower()
    if suffix in (".xls", ".ods", ".numbers"):
        raise SteplensError(f"Cannot read {suffix} files: save {name} as .xlsx, or as CSV UTF-8.")
    if suffix in (".xlsx", ".xlsm"):
        records = _records_in(name, _sheet_of_cases(name, data))
    elif suffix in (".jsonl", ".ndjson", ".json"):
        records = _json_records(name, _decoded(name, data))
    else:
        records = _records_in(name, _csv_rows(name, _decoded(name, data)))
    cases = [read_case(values, place) for place, values in islice(records, MOST_CASES + 1)]
    if len(cases) > MOST_CASES:
        raise SteplensError(f"{name} has more than {MOST_CASES:,} cases: split it.")
    if not cases:
        raise SteplensError(f"{name} has no cases: add a row for each, under the header.")
    return cases


def _decoded(name: str, data: bytes) -> str:
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        text = error.object[: error.start].decode() + "\0"
    if "\0" in text:
        row = text.count("\n", 0, text.index("\0")) + 1
        raise SteplensError(
            f'{name}, row {row} is not in the UTF-8 encoding: save it as UTF-8 (in Excel, "CSV UTF-8").'
        )
    return without_fence(text)


def _column_names(cells: list[str]) -> list[str]:
    letters = [re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", cell[:100]).lower()) for cell in cells]
    names = [_BY_LETTERS.get(each, cell.strip()) for each, cell in zip(letters, cells, strict=True)]
    return [name if _OTHER_NAMES.get(name, name) in names else _OTHER_NAMES[name] for name in names]


def _header_of(rows: list[Row]) -> tuple[int, int]:
    """How many of our columns the likeliest header has, or 0 if there is none, and its position."""
    named = [_column_names([str(cell) for cell in cells]) for _, cells in rows[:_HEADER_ROWS]]
    counts = [len(set(names) & set(READERS)) if "input" in names else 0 for names in named] or [0]
    return max(counts), counts.index(max(counts))


def _checked_names(cells: list[str], place: str) -> list[str]:
    names = _column_names(cells)
    for name in filter(None, names):
        if names.count(name) > 1:
            raise SteplensError(f"{place} has two columns for {name}: delete or rename one.")
        close = get_close_matches(name.lower(), [each for each in READERS if each not in names], 1, 0.87)
        if close and name not in READERS and name not in _OTHER_NAMES:
            raise SteplensError(f"{place}: did you mean {close[0]} for the column {name!r}? Correct or rename it.")
    return names


def _records_in(name: str, rows: list[Row]) -> Iterator[tuple[str, Json]]:
    known, position = _header_of(rows)
    if not known:
        raise SteplensError(f"{name} has no column called input: start it with a header row such as input,expected.")
    number, header = rows[position]
    names = _checked_names([str(cell) for cell in header], f"{name}, row {number}")
    width = max(n for n, each in enumerate(names) if each) + 1
    for number, cells in rows[position + 1 :]:
        place = f"{name}, row {number}"
        if not all(map(is_blank, cells[width:])):
            raise SteplensError(f"{place} has more cells than the header: quote text that holds the separator.")
        values = {column: cell for column, cell in zip(names, cells, strict=False) if column}
        for column, cell in values.items():
            if isinstance(cell, Unreadable) and column in READERS:
                raise SteplensError(f"{place}: {column} {cell.reason}.")
        if cells != header:  # Joined files repeat it.
            yield place, values


def _csv_rows(name: str, text: str) -> list[Row]:
    """With the separator that gives the fullest header and, for a single column, splits no row."""
    csv.field_size_limit(MOST_BYTES)

    def merit(delimiter: str) -> tuple[int, int]:
        rows = list(islice(_split(name, text, delimiter, strict=False), MOST_CASES))
        known, position = _header_of(rows)
        if not known:
            return 0, 0
        return known, -sum(len(cells) > len(rows[position][1]) for _, cells in rows[position:])

    rows = _split(name, text, max(_DELIMITERS, key=merit), strict=True)
    return list(islice(rows, MOST_CASES + _HEADER_ROWS + 1))


def _split(name: str, text: str, delimiter: str, strict: bool) -> Iterator[Row]:
    """Leaves out empty rows. Rows are numbered as a spreadsheet shows them."""
    number = 0
    try:
        reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True, strict=strict)
        for number, cells in enumerate(reader, 1):
            if not all(map(is_blank, cells)):
                yield number, cells
    except csv.Error:
        raise SteplensError(
            f'{name}, row {number + 1} has a quote that does not close its cell: write a quote within quotes as "".'
        ) from None


def _sheet_of_cases(name: str, data: bytes) -> list[Row]:
    sheets = sheets_in(name, data, MOST_CASES + _HEADER_ROWS + 1)
    with_cases = [title for title, rows in sheets.items() if _header_of(rows)[0]]
    if len(with_cases) > 1:
        raise SteplensError(f"{name} has cases on the sheets {' and '.join(with_cases)}: keep one sheet a file.")
    return sheets[with_cases[0]] if with_cases else []


def _json_records(name: str, text: str) -> Iterator[tuple[str, Json]]:
    """One object a line, or one list of them."""
    is_list = text.lstrip().startswith("[")
    for number, line in [(1, text)] if is_list else enumerate(io.StringIO(text, newline=None), 1):
        if not line.strip():
            continue
        try:
            read = json.loads(line.rstrip(), parse_float=str)  # 1.50 stays as it was written.
        except (ValueError, RecursionError) as error:
            row = number + getattr(error, "lineno", 1) - 1
            raise SteplensError(f"{name}, row {row} is not JSON: write one object a line.") from None
        for count, record in enumerate(read if is_list else [read], number):
            place = f"{name}, {'item' if is_list else 'row'} {count}"
            if not isinstance(record, dict):
                raise SteplensError(f'{place} is not an object: write it like {{"input": "..."}}.')
            yield place, dict(zip(_checked_names(list(record), place), record.values(), strict=True))
