"""Attributes cannot hold lists of objects, so instrumentations flatten those into numbered keys. This undoes it."""

import re
from functools import lru_cache
from typing import Any

from ..records import Json, Message
from . import chat

Pairs = list[tuple[str, Any]]

_ITEM = re.compile(
    r"(llm\.(?:input_messages|output_messages|tools|prompts|choices|request\.functions)"
    r"|gen_ai\.(?:prompt|completion)|retrieval\.documents)\.([0-9]{1,9})\.(.{1,200})"
)
_WRAPPERS = ("message", "tool_call", "message_content", "tool", "document", "prompt", "completion")
_DEEPEST_KEY = 12


@lru_cache(maxsize=65536)
def _place_of(key: str) -> tuple[tuple[str, int], str] | None:
    found = _ITEM.fullmatch(key)
    return None if found is None or key.count(".") > _DEEPEST_KEY else ((found[1], int(found[2])), found[3])


def split_lists(attributes: Json) -> tuple[Json, dict[str, list[Pairs]]]:
    """The plain attributes, and each list's items, such as `{"llm.tools": [[("tool.json_schema", …)], …]}`."""
    plain = {}
    items: dict[tuple[str, int], Pairs] = {}
    for key, value in attributes.items():
        place = _place_of(key)
        if place is None:
            plain[key] = value
        elif place[0] in items:
            items[place[0]].append((place[1], value))
        else:
            items[place[0]] = [(place[1], value)]
    lists: dict[str, list[Pairs]] = {}
    for name, number in sorted(items):
        lists.setdefault(name, []).append(items[name, number])
    return plain, lists


def nested(pairs: Pairs) -> Json:
    """`message.tool_calls.0.tool_call.id` becomes `{"tool_calls": [{"id": …}]}`."""
    holders: dict[tuple[str, ...], Json] = {(): {}}
    for key, value in pairs:
        *inner, last = key.split(".")
        _holder(holders, tuple(part for part in inner if part not in _WRAPPERS))[last] = value
    for place, holder in reversed(holders.items()):  # Inner ones come first.
        if place and next(iter(holder)).isdecimal():
            holders[place[:-1]][place[-1]] = [holder[key] for key in sorted(holder, key=lambda key: (len(key), key))]
    return holders[()]


def _holder(holders: dict[tuple[str, ...], Json], place: tuple[str, ...]) -> Json:
    if place not in holders:
        outer = _holder(holders, place[:-1])
        holders[place] = outer[place[-1]] = {}
    return holders[place]


def messages_from(items: list[Pairs]) -> list[Message]:
    try:
        return [message for pairs in items for message in _read_once(tuple(pairs))]
    except TypeError:  # A value is a list, which cannot be a cache's key.
        return chat.messages_in([nested(pairs) for pairs in items])


@lru_cache(maxsize=1024)
def _read_once(pairs: tuple[tuple[str, Any], ...]) -> list[Message]:
    """Every prompt of a run repeats the one before."""
    return chat.messages_in([nested(list(pairs))])
