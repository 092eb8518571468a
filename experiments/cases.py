"""A case: one question, and what a good run of it looks like."""

import json
import math
import re
from collections.abc import Callable
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from ..agent_core.replay.observations import Observation
from ..tracing.errors import SteplensError
from ..tracing.records import Json

MOST_CASES = 10_000
NO_TOOL = "none"

_YES = {"true": True, "yes": True, "y": True, "1": True, "是": True}
_NO = {"false": False, "no": False, "n": False, "0": False, "否": False}


class Case(Struct, omit_defaults=True):
    """Each field from `expected` to `criteria` is a column of a dataset. None means that it is not checked."""

    input: str
    expected: str | None = None  # Text that the answer contains.
    expected_exact: str | None = None
    expected_pattern: str | None = None
    expected_number: float | None = None
    tolerance: float | None = None
    expected_tools: list[str] | None = None  # Empty: no tool may be called.
    in_order: bool | None = None
    no_other_tools: bool | None = None
    expected_arguments: dict[str, Json] | None = None  # By tool.
    no_errors: bool | None = None
    max_seconds: float | None = None
    max_cost: float | None = None
    criteria: str | None = None  # What the judge is asked.
    extra: dict[str, str] = {}  # Other columns, for the user's scorer.
    run: str | None = None  # The recorded run that it was taken from.
    observations: list[Observation] = []

    @property
    def checks_answer(self) -> bool:
        wanted = (self.expected, self.expected_exact, self.expected_pattern, self.expected_number, self.criteria)
        return any(each is not None for each in wanted)

    @property
    def checks_tools(self) -> bool:
        return self.expected_tools is not None or bool(self.expected_arguments)

    @property
    def checks_only_tools(self) -> bool:
        has_budget = self.max_seconds is not None or self.max_cost is not None
        return self.checks_tools and not (self.checks_answer or self.no_errors or has_budget)

    @property
    def named_tools(self) -> list[str]:
        return list(dict.fromkeys([*(self.expected_tools or ()), *(self.expected_arguments or ())]))

    def with_defaults(self, checks: Json) -> Case:
        return replace(self, **{name: value for name, value in checks.items() if getattr(self, name) is None})


def _text(value: Any) -> str:
    if isinstance(value, list | dict):
        raise ValueError("must be one text")
    return (str(value).lower() if isinstance(value, bool) else str(value)).replace("\r\n", "\n").strip()


def _pattern(value: Any) -> str:
    try:
        return re.compile(_text(value)).pattern
    except (re.error, OverflowError) as error:
        raise ValueError(f"is not a regular expression ({error})") from None


def _number(value: Any) -> float:
    text = _text(value).replace("−", "-")
    if "," in text:
        raise ValueError("has a comma, which may mean thousands or decimals: write it like 1234.5")
    if not re.fullmatch(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?", text) or not math.isfinite(float(text)):
        raise ValueError("is not a number: write it like 1234.5")
    return float(text)


def _amount(value: Any) -> float:
    if (number := _number(value)) < 0:
        raise ValueError("cannot be negative")
    return number


def _flag(value: Any) -> bool:
    if (word := _text(value).lower()) not in _YES | _NO:
        raise ValueError("must be yes or no")
    return word in _YES


def _tools(value: Any) -> list[str]:
    listed = map(_text, value) if isinstance(value, list) else re.split(r"[;；,，、\n]", _text(value))
    names = [name.strip() for name in listed if name.strip()]
    return [] if [name.lower() for name in names] == [NO_TOOL] else names


def _arguments(value: Any) -> dict[str, Json]:
    try:
        read = json.loads(value) if isinstance(value, str) else value
    except ValueError, RecursionError:
        read = None
    if not (isinstance(read, dict) and all(isinstance(each, dict) for each in read.values())):
        raise ValueError('must be JSON, by tool, like {"get_weather": {"city": "Paris"}}')
    return read


READERS: dict[str, Callable[[Any], Any]] = {
    "input": _text,
    "expected": _text,
    "expected_exact": _text,
    "expected_pattern": _pattern,
    "expected_number": _number,
    "tolerance": _amount,
    "expected_tools": _tools,
    "in_order": _flag,
    "no_other_tools": _flag,
    "expected_arguments": _arguments,
    "no_errors": _flag,
    "max_seconds": _amount,
    "max_cost": _amount,
    "criteria": _text,
}


def is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def read_fields(values: Json, place: str) -> Json:
    """Takes values by their column's name, as text or typed. `place` says where they stand, for a message."""
    fields = {}
    for name, value in values.items():
        if name in READERS and not is_blank(value):
            try:
                fields[name] = READERS[name](value)
            except ValueError as error:
                raise SteplensError(f"{place}: {name} {str(value)[:60]!r} {error}.") from None
    return fields


def read_case(values: Json, place: str) -> Case:
    fields = read_fields(values, place)
    if "input" not in fields:
        raise SteplensError(f"{place} has no input: fill it in, or delete the row.")
    others = {name: value for name, value in values.items() if name not in READERS and not is_blank(value)}
    return Case(**fields, extra={name: _cell(value).strip() for name, value in others.items()})


def _cell(value: Any) -> str:
    return value if isinstance(value, str) else "" if value is None else json.dumps(value, ensure_ascii=False)


def cells_of(case: Case) -> dict[str, str]:
    """The case as a row that `read_case` reads back."""
    cells = {name: _cell(getattr(case, name)) for name in READERS}
    if case.expected_tools is not None:
        cells["expected_tools"] = ";".join(case.expected_tools) or NO_TOOL
    return cells | case.extra
