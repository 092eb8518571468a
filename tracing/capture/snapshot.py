"""Copies live objects into plain data, without consuming, changing or getting lost in them."""

import dataclasses
import json
import math
from collections.abc import Mapping
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from itertools import islice
from operator import attrgetter, is_
from pathlib import PurePath
from typing import Any
from uuid import UUID

from langchain_core.messages import BaseMessage
from pydantic import BaseModel

from ..records import Action, Message
from ..redaction import cut_note, media_note

MOST_DEPTH = 32
MOST_ITEMS = 20_000

_ROLES = {"human": "user", "ai": "assistant", "AIMessageChunk": "assistant", "HumanMessageChunk": "user"}
_MEDIA = {"image", "image_url", "audio", "input_audio", "video", "file", "document"}
_CONTENT = attrgetter("content")
_PRINTABLE = (date, time, timedelta, Decimal, UUID, PurePath, complex, range)


def snapshot(value: Any) -> Any:
    if type(value) is dict and len(value) < 100 and {*map(type, value), *map(type, value.values())} <= {str}:
        return value.copy()  # As most tools' arguments are.
    return _Walker().copy(value)


class _Walker:
    def __init__(self) -> None:
        self.items_left = MOST_ITEMS
        self.path: list[int] = []

    def copy(self, value: Any) -> Any:
        self.items_left -= 1
        if value is None or type(value) in (str, bool):
            return value
        if id(value) in self.path:
            return "[cycle]"
        if len(self.path) >= MOST_DEPTH:
            return cut_note(1, "level")
        self.path.append(id(value))
        try:
            return self._convert(value)
        except Exception:  # Users' classes can fail anywhere, and containers can change under us.
            return f"<{type(value).__name__}>"
        finally:
            self.path.pop()

    def _convert(self, value: Any) -> Any:
        if isinstance(value, dict):
            return self._mapping(value)
        if isinstance(value, list | tuple | set | frozenset):
            return self._sequence(value)
        if isinstance(value, Enum):
            return self.copy(value.value)
        if isinstance(value, int):
            return int(value) if value.bit_length() < 64 else str(value)
        if isinstance(value, float):
            return float(value) if math.isfinite(value) else str(value)
        if isinstance(value, (str, *_PRINTABLE)):
            return str(value)
        if isinstance(value, bytes | bytearray):
            return media_note("binary", len(value))
        if isinstance(value, BaseMessage):
            return {"role": role_of(value), "content": text_of(value.content)}
        if isinstance(value, BaseModel):
            return self._mapping(vars(value))
        if dataclasses.is_dataclass(value):
            return self._mapping({field.name: getattr(value, field.name) for field in dataclasses.fields(value)})
        if type(value).__module__ == "numpy" and value.shape == ():
            return self.copy(value.item())
        return f"<{type(value).__name__}>"

    def _mapping(self, value: Mapping[Any, Any]) -> dict[str, Any]:
        copied = {}
        for key, item in list(islice(value.items(), max(self.items_left, 0))):
            if self.items_left <= 0:
                break
            copied[key if type(key) is str else str(self.copy(key))] = self.copy(item)
        if len(copied) < len(value) and self.items_left <= 0:
            copied["…"] = cut_note(len(value) - len(copied), "items")
        return copied

    def _sequence(self, value: Any) -> list[Any]:
        copied: list[Any] = []
        for item in value:
            if self.items_left <= 0:
                return [*copied, cut_note(len(value) - len(copied), "items")]
            copied.append(self.copy(item))
        return copied


def as_text(value: Any) -> str:
    """Text as it is, and anything else as JSON."""
    plain = snapshot(value)
    return plain if isinstance(plain, str) else json.dumps(plain, ensure_ascii=False)


def printed(value: Any) -> str:
    """`str(value)`, which is what a text agent shows its model."""
    try:
        return str(value)
    except Exception:
        return as_text(value)


def role_of(message: BaseMessage) -> str:
    if message.type == "chat":
        return str(getattr(message, "role", "user"))
    return _ROLES.get(message.type, message.type)


def text_of(content: Any) -> str:
    """A message's visible text. Media shows as its type and size."""
    if isinstance(content, str):
        return content
    return "".join(map(_block_text, content)) if isinstance(content, list) else as_text(content)


def _block_text(block: Any) -> str:
    if not isinstance(block, dict):
        return as_text(block)
    if block.get("type") in _MEDIA:
        return _describe_media(block)
    if "type" not in block:
        return as_text(block)
    return str(block.get("text") or "") if block["type"] in ("text", "text-plain", "output_text") else ""


def _describe_media(block: dict[str, Any]) -> str:
    inner = block.get(block["type"]) or block.get("source") or block
    source = inner if isinstance(inner, dict) else {"url": inner}
    data = str(source.get("url") or source.get("base64") or source.get("data") or source.get("file_data") or "")
    if data.startswith("http"):
        return f"{media_note('link', 0)} {data}"
    kind = (
        data[5:100].partition(";")[0]
        if data.startswith("data:")
        else source.get("mime_type") or source.get("media_type")
    )
    return media_note(kind or block["type"], len(data) * 3 // 4)


def reasoning_of(message: BaseMessage) -> str:
    if isinstance(message.content, str):
        return str(message.additional_kwargs.get("reasoning_content") or "")
    blocks = [b for b in message.content if isinstance(b, dict) and b.get("type") in ("reasoning", "thinking")]
    parts = [b.get("reasoning") or b.get("thinking") or _summary(b) for b in blocks]
    return "\n".join(str(part) for part in parts if part)


def _summary(block: dict[str, Any]) -> str:
    return "\n".join(part.get("text", "") for part in block.get("summary") or ())


def actions_of(message: Any) -> list[Action]:
    actions = [
        Action(call["name"], snapshot(call["args"]), call.get("id")) for call in getattr(message, "tool_calls", ())
    ]
    for call in getattr(message, "invalid_tool_calls", ()):
        actions.append(Action(call.get("name") or "", snapshot(call.get("args")), call.get("id"), malformed=True))
    if not actions and (call := message.additional_kwargs.get("function_call")):
        try:
            return [Action(call["name"], snapshot(json.loads(call["arguments"] or "{}")))]
        except ValueError:
            return [Action(call["name"], call["arguments"], malformed=True)]
    return actions


def message_of(message: BaseMessage) -> Message:
    content, role = message.content, role_of(message)
    copied = Message(role, text_of(content), name=message.name)
    if role == "tool":
        copied.call_id = getattr(message, "tool_call_id", None)
    if role == "assistant":
        copied.actions = actions_of(message)
    if not isinstance(content, str):
        copied.blocks = [_block_as_sent(block) for block in content]
    return copied


def _block_as_sent(block: Any) -> Any:
    if isinstance(block, dict) and block.get("type") in _MEDIA:
        return {"type": "text", "text": _describe_media(block)}
    return snapshot(block)


class MessageCopies:
    """Copies each message of a run once, although every later prompt repeats it."""

    def __init__(self) -> None:
        self._originals: list[BaseMessage] = []
        self._contents: list[Any] = []  # To notice an edit in place. A list could change unseen, so it never matches.
        self._copies: list[Message] = []

    def of(self, messages: list[BaseMessage]) -> list[Message]:
        known, contents = len(self._copies), list(map(_CONTENT, messages))
        if contents[:known] == self._contents and all(map(is_, messages, self._originals)):
            copies = self._copies + list(map(message_of, messages[known:]))
        else:
            earlier = zip(self._originals, self._contents, self._copies, strict=True)
            same = {id(original): copy for original, content, copy in earlier if original.content is content}
            copies, known = [same.get(id(message)) or message_of(message) for message in messages], 0
        self._contents[known:] = [content if type(content) is str else None for content in contents[known:]]
        self._originals, self._copies = list(messages), copies
        return copies
