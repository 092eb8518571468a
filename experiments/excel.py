"""A workbook's cells as the text that Excel shows for them."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from datetime import datetime
from itertools import islice
from typing import Any

from ..tracing.errors import SteplensError

Row = tuple[int, list[str]]
"""A row's number, and its cells."""

_MOST_UNPACKED_BYTES = 200_000_000
_MOST_COLUMNS = 200


class Unreadable(str):
    """A cell whose text cannot be known. That matters only in a column that is used."""

    reason: str


def _unreadable(value: Any, reason: str) -> Unreadable:
    cell = Unreadable(value)
    cell.reason = reason
    return cell


def sheets_in(name: str, data: bytes, most_rows: int) -> dict[str, list[Row]]:
    """The visible sheets, without their empty rows."""
    from openpyxl import load_workbook

    try:
        if sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist()) > _MOST_UNPACKED_BYTES:
            raise SteplensError(f"{name} unpacks to more than {_MOST_UNPACKED_BYTES // 10**6} MB: keep only the cases.")
        with warnings.catch_warnings(action="ignore"):  # They are about styles and other parts that we do not read.
            values, formulas = (load_workbook(io.BytesIO(data), read_only=True, data_only=it) for it in (True, False))
            visible = [sheet for sheet in values.worksheets if sheet.sheet_state == "visible"]
            return {sheet.title: list(islice(_rows(sheet, formulas[sheet.title]), most_rows)) for sheet in visible}
    except SteplensError:
        raise
    except Exception as error:  # openpyxl raises whatever its parsers do.
        raise SteplensError(f"{name} is damaged, locked or no Excel workbook: save it again as .xlsx.") from error


def _rows(values: Any, formulas: Any) -> Iterator[Row]:
    for sheet in (values, formulas):
        sheet.reset_dimensions()  # Some programs write a wrong size.
    for number, (row, sources) in enumerate(zip(values.rows, formulas.rows, strict=True), 1):
        cells = [_shown(*pair) for pair in islice(zip(row, sources, strict=True), _MOST_COLUMNS)]
        if any(cell.strip() for cell in cells):
            yield number, cells


def _shown(cell: Any, source: Any) -> str:
    value, style = cell.value, cell.number_format or ""
    if value is None and source.data_type == "f" and cell.data_type != "str":
        return _unreadable(source.value, "is a formula with no saved result: open the file in Excel and save it")
    if cell.data_type == "e":
        return _unreadable(value, f"holds the error {value}: correct the cell")
    if value is None or isinstance(value, str | bool):
        return "" if value is None else str(value)
    if isinstance(value, datetime) and style.lower().replace("\\", "") == "yyyy-mm-dd":
        return value.date().isoformat()
    if not isinstance(value, int | float):
        return _unreadable(value, "is a date or time, which can be written in many ways: make the cell text")
    if fixed := re.fullmatch(r"(0+)(?:\.(0+))?(%?)", style):  # As in 007, 1.50 and 25%.
        decimals, scaled = len(fixed[2] or ""), value * 100 if fixed[3] else value
        return f"{scaled:0{len(fixed[1]) + decimals + bool(decimals)}.{decimals}f}{fixed[3]}"
    return str(value) if isinstance(value, int) else f"{value:.15g}"
