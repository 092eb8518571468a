"""Records to rows and back. Every text passes redaction here, and is stored once."""

from collections.abc import Callable
from hashlib import sha256
from typing import Any

import msgspec
from msgspec.structs import replace

from ..records import Json, Run, Step
from ..redaction import clean, clean_data

_LONGEST_INLINE = 200
_RUN_TEXTS = ("input", "output", "error")
_STEP_TEXTS = ("output", "error", "thought", "rejection", "feedback")
_STEP_DATA = ("input", "failed_attempts", "labels")
_OUR_WORDS = frozenset({"kind", "status"})
_STEP_SETUP = ("tools", "settings")

_encode, _decode = msgspec.json.Encoder().encode, msgspec.json.Decoder().decode


class Packer:
    """Numbers one run's texts. It lives as long as the run is being written, and hands out each new text once."""

    def __init__(self, run_id: str) -> None:
        self.run_id = run_id
        self.is_new = True
        self.start_over()

    def start_over(self) -> None:
        self.is_in_step = False  # Whether the database holds everything that was handed out.
        self.links: list[tuple[str, int, str | None, bytes | None]] = []
        self.shared: dict[bytes, str] = {}
        self._numbers: dict[Any, int] = {}
        self._setup: dict[str, tuple[Any, Any]] = {}

    def text(self, text: str) -> int:
        return self._numbers.get(text) or self._add(text, clean(text), 1)

    def data(self, value: Any, sign: int = 1) -> int | list[int]:
        """Text is stored as text, so that search finds it as it was written. Its number then comes in a list."""
        if isinstance(value, str):
            return [self.text(value)]
        try:
            key: Any = _encode(value)
        except UnicodeEncodeError:
            key = (repr(value),)
        return self._numbers.get(key) or self._add(key, _encode(clean_data(value)).decode(), sign)

    def _add(self, key: Any, body: str, sign: int) -> int:
        number = self._numbers[key] = sign * (len(self._numbers) + 1)
        if len(body) <= _LONGEST_INLINE:
            self.links.append((self.run_id, number, body, None))
        else:
            digest = sha256(body.encode()).digest()[:16]
            self.shared[digest] = body
            self.links.append((self.run_id, number, None, digest))
        return number

    def pack_run(self, run: Run) -> str:
        plain: Json = msgspec.to_builtins(
            replace(run, steps=[], findings=[], verdict=None, resumes=None, mark=None, note=None)
        )
        for searchable in (run.name, run.conversation, *run.tags):
            if searchable:
                self.text(searchable)
        _convert(plain, _RUN_TEXTS, self.text)
        return _encode(clean_data(plain)).decode()

    def pack_step(self, step: Step) -> str:
        plain: Json = msgspec.to_builtins(replace(step, tools=[], settings={}))
        del plain["index"]
        self.text(step.name)
        for field in _STEP_SETUP:
            if value := getattr(step, field):
                if self._setup.get(field, (None,))[0] is not value:  # Most calls share these with the call before.
                    self._setup[field] = value, self.data(value, sign=-1)
                plain[field] = self._setup[field][1]
        _convert_step(plain, self.text, self.data, clean)
        return _encode(plain).decode()


def _convert(plain: Json, fields: tuple[str, ...], convert: Callable[[Any], Any]) -> None:
    for field in fields:
        if field in plain:
            plain[field] = convert(plain[field])


def _convert_step(
    plain: Json, text: Callable[[Any], Any], data: Callable[[Any], Any], word: Callable[[str], str]
) -> None:
    """The one list of where a step holds text, for both directions."""
    _convert(plain, _STEP_TEXTS, text)
    _convert(plain, _STEP_DATA, data)
    messages = plain["prompt"]["added"] if "prompt" in plain else ()
    for message in messages:
        _convert(message, ("content",), text)
        _convert(message, ("blocks",), data)
    for holder in (plain, *messages):
        for action in holder.get("actions", ()):
            _convert(action, ("arguments",), data)
            _convert_words(action, word)
        _convert_words(holder, word)


def _convert_words(plain: Json, word: Callable[[str], str]) -> None:
    """Names and ids, which stay where they are."""
    if word is not str:
        for field, value in plain.items():
            if type(value) is str and field not in _OUR_WORDS:
                plain[field] = word(value)


def unpack_run(detail: str, step_details: list[str], bodies: dict[int, str]) -> Run:
    decoded: dict[int, Any] = {}

    def data(number: int | list[int]) -> Any:
        if isinstance(number, list):
            return bodies[number[0]]
        if number not in decoded:
            decoded[number] = _decode(bodies[number])
        return decoded[number]

    plain = _decode(detail)
    _convert(plain, _RUN_TEXTS, bodies.__getitem__)
    plain["steps"] = _decode(f"[{','.join(step_details)}]")
    for index, step in enumerate(plain["steps"]):
        step["index"] = index
        _convert(step, _STEP_SETUP, data)
        _convert_step(step, bodies.__getitem__, data, str)
    return msgspec.convert(plain, Run, strict=False)
