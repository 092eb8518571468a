"""Other programs' values, made safe: anything of the wrong type or out of range becomes unknown."""

import ast
import json
import warnings
from datetime import UTC, datetime
from hashlib import sha256
from typing import Any

import msgspec

from ..capture.snapshot import MOST_DEPTH, as_text, snapshot
from ..records import Json

_MOST_COUNT = 10**12
_LAST_US = 7_258_118_400 * 10**6  # The year 2200.
_LONGEST_LITERAL = 100_000
_decode = msgspec.json.Decoder().decode


def as_dict(value: Any) -> Json:
    """Also takes JSON text, since attributes cannot hold objects."""
    value = parsed(value) if type(value) is str else value
    return value if isinstance(value, dict) else {}


def as_list(value: Any) -> list[Any]:
    value = parsed(value)
    return value if isinstance(value, list) else []


def dicts_in(value: Any) -> list[Json]:
    return [item for item in as_list(value) if isinstance(item, dict)] if value else []


def first(record: Json, *keys: str) -> Any:
    for key in keys:
        if key in record and (value := record[key]) is not None and value != "":
            return value
    return None


def word(value: Any) -> str | None:
    """A name or an id."""
    return str(value) if type(value) in (str, int) and value != "" else None


def text(value: Any) -> str | None:
    return value if value is None or isinstance(value, str) else as_text(value)


def number(value: Any) -> float | None:
    if value is None or isinstance(value, bool):
        return None
    try:
        return float(value) if 0 <= float(value) < 1e19 else None
    except (TypeError, ValueError, OverflowError):
        return None


def count(value: Any) -> int | None:
    found = number(value)
    return None if found is None or found > _MOST_COUNT else int(found)


def checked_us(time_us: int) -> int | None:
    return time_us if 0 < time_us < _LAST_US else None


def time_us(value: Any) -> int | None:
    """Takes ISO 8601, where no zone means UTC, or milliseconds since 1970."""
    if type(value) in (int, float):
        return checked_us(int((number(value) or 0) * 1000))
    try:
        moment = datetime.fromisoformat(value)
        return checked_us(round(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 1e6))
    except (TypeError, ValueError, OverflowError):
        return None


def parsed(value: Any) -> Any:
    """The object or list that a text holds as JSON. Anything else comes back as it is."""
    if type(value) is not str or not value[:20].lstrip().startswith(("{", "[")):
        return value
    try:
        return _decode(value)
    except (ValueError, RecursionError):
        try:  # Real traces hold NaN and halves of emoji, which strict JSON forbids.
            return json.loads(value, parse_constant=str)
        except (ValueError, RecursionError):
            return value


def data(value: Any) -> Any:
    """Like `parsed`, and cut to the depth and size that a step may hold."""
    if type(value) is str and len(value) < 2 * MOST_DEPTH:
        return parsed(value)
    return snapshot(parsed(value))


def arguments(value: Any) -> Any:
    """Like `data`, and also reads a dict as Python prints it, which is how LangChain logs a tool's input."""
    value = data(value)
    if isinstance(value, str) and value.startswith("{") and len(value) < _LONGEST_LITERAL:
        try:
            with warnings.catch_warnings(action="ignore"):
                return snapshot(ast.literal_eval(value))
        except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
            pass
    return value


def run_id_for(key: str) -> str:
    """The same key always gives the same id, so importing twice adds nothing. A trace id stays recognisable."""
    plain = key.replace("-", "").lower()
    if len(plain) == 32 and not plain.strip("0123456789abcdef"):
        return plain
    return sha256(key.encode(errors="replace")).hexdigest()[:32]
