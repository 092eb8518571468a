"""The JSON values in a file, one at a time and each with its place, so that a large file need not be parsed at once."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from .message_lists import is_chat_message

_DECODER = json.JSONDecoder(parse_constant=str, strict=False)
_JSON_START = re.compile(r'\s*(?:\{\s*["}]|\[\s*[\[\]{"]|\[\s*(?:null|\d+)\s*,)')
_SPACE = re.compile(r"[\s,\ufeff]*")


class Record(NamedTuple):
    place: str
    value: Any
    problem: str | None = None


def starts_as_json(text: str) -> bool:
    """A log may start with a bracket too, as in `[INFO]` or `[12:00:01]`."""
    return bool(_JSON_START.match(text))


def is_json_lines(first_lines: list[str]) -> bool:
    """One whole value among the first lines is enough, since the very first may be the bad record."""
    lines = [line for line in first_lines if line.strip()]
    is_one_value = len(lines) < 2 or lines[0].strip() in ("[", "{")
    return not is_one_value and any(line.startswith(("{", "[")) and _is_whole_value(line) for line in lines)


def _is_whole_value(line: str) -> bool:
    try:
        return isinstance(_DECODER.decode(line), dict | list)
    except (ValueError, RecursionError):
        return False


def records_in_lines(lines: Iterable[str]) -> Iterator[Record]:
    for number, line in enumerate(lines, 1):
        yield from records_in_text(line, number)


def records_in_text(text: str, line: int = 1) -> Iterator[Record]:
    """The items of a list, or values that follow each other. After bad JSON, there is no telling where the next begins."""
    position = _after_space(text, 0)
    is_list = text.startswith("[", position) and not _begins_with_message(text, position)
    position, counted, item = _after_space(text, position + is_list), 0, 0
    while position < len(text):
        if is_list and text[position] == "]":
            position, is_list = _after_space(text, position + 1), False
            continue
        line, counted, item = line + text.count("\n", counted, position), position, item + 1
        place = f"line {line:,}" + (f", item {item:,}" if is_list else "")
        try:
            value, end = _DECODER.raw_decode(text, position)
        except (ValueError, RecursionError) as error:
            yield Record(place, None, _problem(error, text, line, position))
            return
        yield Record(place, value)
        position = _after_space(text, end)
    if is_list:
        yield Record(f"line {line:,}", None, "the list is not closed, so the file may be cut off")


def _begins_with_message(text: str, bracket: int) -> bool:
    """A list of messages is one record."""
    try:
        return is_chat_message(_DECODER.raw_decode(text, _after_space(text, bracket + 1))[0])
    except (ValueError, RecursionError):
        return False


def _after_space(text: str, position: int) -> int:
    found = _SPACE.match(text, position)
    return found.end() if found else position


def _problem(error: Exception, text: str, line: int, position: int) -> str:
    if not isinstance(error, json.JSONDecodeError):
        return "it is nested too deeply" if isinstance(error, RecursionError) else "a number in it is too long"
    line += text.count("\n", position, min(error.pos, len(text.rstrip())))
    return f"it is not valid JSON ({error.msg.removesuffix(' at')} at line {line:,}, column {error.colno:,})"
