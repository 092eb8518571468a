"""CSV that is safe to open in a spreadsheet."""

import csv
import io
from collections.abc import Iterable, Sequence
from typing import Any

from ..units import as_shown

_FORMULA_STARTS = tuple("=+-@＝＋－＠")


def csv_text(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    """Numbers stay numbers, None is an empty cell, and lists and dicts become JSON.

    Save it as "utf-8-sig", without which Excel garbles Chinese.
    """
    return "".join(map(csv_line, (header, *rows)))


def csv_line(row: Sequence[Any]) -> str:
    text = io.StringIO()
    csv.writer(text).writerow(map(_cell, row))
    return text.getvalue()


def _cell(value: Any) -> Any:
    if isinstance(value, int | float):
        return value if value == value else ""  # NaN is how a DataFrame says unknown.
    text = as_shown(value) if value is None or isinstance(value, list | dict) else str(value)
    is_formula = text.lstrip().startswith(_FORMULA_STARTS) or text.startswith(("\t", "\r"))
    return "'" + text if is_formula else text
