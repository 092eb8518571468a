"""How two runs differ: in their setup, step by step, and in their outcome."""

import json
import re
from difflib import SequenceMatcher
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from ..diagnosis.evidence import request_key, turns
from ..diagnosis.lint import recorded_text
from ..records import Json, Run, Step
from .timing import critical_path
from .versions import function_of

Piece = tuple[Literal["same", "removed", "added"], str]

_TOKEN = re.compile(r"[\u2e80-\u9fff\uac00-\ud7af]|[^\W\u2e80-\u9fff\uac00-\ud7af]+|\s+|.", re.S)
_MOST_TOKEN_PAIRS = 4_000_000
_MOST_PAIRS_A_RUN = 20_000_000
_LEAST_SHARED = 0.15  # Texts that share less than this do so by chance: a "the" here, a "to" there.
_FIGURES = ("duration_ms", "model_calls", "tool_calls", "input_tokens", "output_tokens", "cost_usd")


class Difference(Struct):
    field: str
    before: str | None
    after: str | None
    pieces: list[Piece]


class StepPair(Struct):
    before: int | None
    after: int | None
    kind: str
    name: str
    differences: list[Difference]
    duration_change_ms: float | None

    @property
    def differs(self) -> bool:
        return bool(self.differences) or None in (self.before, self.after)


class RunDiff(Struct):
    before: str
    after: str
    setup: list[Difference]
    parts_at: int | None  # The position in `steps` of the first pair that differs.
    steps: list[StepPair]
    outcome: Json


class _Differ:
    """Word diffs are quadratic at worst, so each comparison has a budget, past which whole stretches count as replaced."""

    def __init__(self) -> None:
        self.pairs_left = _MOST_PAIRS_A_RUN

    def pieces(self, before: str, after: str) -> list[Piece]:
        by_line = len(before) + len(after) > 4000
        old, new = (text.splitlines(keepends=True) if by_line else _TOKEN.findall(text) for text in (before, after))
        pieces: list[Piece] = []
        for stretch in self._stretches(old, new):
            is_refined = by_line and not stretch[0] and len(stretch[1]) + len(stretch[2]) < 200_000
            for is_same, removed, added in (
                self._stretches(*map(_TOKEN.findall, stretch[1:])) if is_refined else [stretch]
            ):
                pieces += [("same", removed)] if is_same else [("removed", removed), ("added", added)]
        return [piece for piece in pieces if piece[1]]

    def _stretches(self, old: list[str], new: list[str]) -> list[tuple[bool, str, str]]:
        head = next((n for n, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), min(len(old), len(new)))
        ends = zip(reversed(old[head:]), reversed(new[head:]), strict=False)
        tail = next((n for n, (a, b) in enumerate(ends) if a != b), min(len(old), len(new)) - head)
        left, right = old[head : len(old) - tail], new[head : len(new) - tail]
        middle = [(False, "".join(left), "".join(right))]
        if 0 < len(left) * len(right) <= min(_MOST_TOKEN_PAIRS, self.pairs_left):
            self.pairs_left -= len(left) * len(right)
            opcodes = SequenceMatcher(str.isspace, left, right, autojunk=False).get_opcodes()
            stretches = _without_stray_spaces(
                [(tag == "equal", "".join(left[i:j]), "".join(right[k:m])) for tag, i, j, k, m in opcodes]
            )
            shared = sum(len(text) for is_same, text, _ in stretches if is_same)
            if shared >= _LEAST_SHARED * min(map(len, middle[0][1:])):
                middle = stretches
        start, end = "".join(old[:head]), "".join(old[len(old) - tail :])
        return [(True, start, start), *middle, (True, end, end)]

    def differences(self, before: dict[str, str | None], after: dict[str, str | None]) -> list[Difference]:
        return [
            Difference(
                field, before.get(field), after.get(field), self.pieces(before.get(field) or "", after.get(field) or "")
            )
            for field in {**before, **after}
            if before.get(field) != after.get(field)
        ]


def _without_stray_spaces(stretches: list[tuple[bool, str, str]]) -> list[tuple[bool, str, str]]:
    """A space that two different phrases happen to share would break each into confetti."""
    joined: list[tuple[bool, str, str]] = []
    for is_same, old, new in stretches:
        if joined and not joined[-1][0] and (not is_same or old.isspace()):
            joined[-1] = (False, joined[-1][1] + old, joined[-1][2] + new)
        else:
            joined.append((is_same, old, new))
    return joined


def diff_text(before: str, after: str) -> list[Piece]:
    """By word, and by character for Chinese, Japanese and Korean."""
    return _Differ().pieces(before, after)


def diff_runs(before: Run, after: Run) -> RunDiff:
    differ = _Differ()
    setup = differ.differences(_setup_of(before, after), _setup_of(after, before))
    aligned = _aligned(before.steps, after.steps)
    pairs = [_pair(differ, old, new) for old, new in aligned]
    reused = [(old, new) for old, new in aligned if old and new and (old.reused or new.reused)]
    before, after = (
        _without(before, {old.index for old, _ in reused}),
        _without(after, {new.index for _, new in reused}),
    )
    outcome: Json = {
        field: {"before": getattr(before, field), "after": getattr(after, field)}
        for field in ("status", "verdict", "output", *_FIGURES)
    }
    for field in _FIGURES:
        old, new = outcome[field].values()
        outcome[field]["change"] = None if old is None or new is None else new - old
    return RunDiff(
        before.id, after.id, setup, next((n for n, pair in enumerate(pairs) if pair.differs), None), pairs, outcome
    )


def _without(run: Run, indexes: set[int]) -> Run:
    """What one run reused is left out of the other's figures too, or a fork would pass for a saving."""
    if not indexes:
        return run
    skipped_ms = sum(ms for step, ms in critical_path(run) if step.index in indexes)
    return replace(
        run,
        steps=[replace(step, reused=True) if step.index in indexes else step for step in run.steps],
        duration_ms=None if run.duration_ms is None else round(max(run.duration_ms - skipped_ms, 0), 3),
    )


def _text(value: Any) -> str | None:
    return value if value is None or isinstance(value, str) else json.dumps(value, ensure_ascii=False, sort_keys=True)


def _setup_of(run: Run, other: Run) -> dict[str, str | None]:
    """As of the first call that is the run's own. An origin is taken at the call where its fork begins."""
    calls = turns(run)
    start = next((step.index for step in turns(other) if not step.reused), 0) if other.origin == run.id else None
    own = [step for step in calls if (not step.reused if start is None else step.index >= start)]
    call = next(iter(own or calls), None)
    setup = {"question": run.input}
    if call is None:
        return setup
    text = recorded_text(run, call)
    setup |= {"model": call.name, "endpoint": call.endpoint, "style": call.dialect or "tools", "prompt": text.prompt}
    setup |= {key: _text(value) for key, value in call.settings.items()}
    tools = [function_of(tool) for tool in text.tools]
    setup["tools"] = ", ".join(str(tool.get("name")) for tool in tools) or None
    own_names = run.own_tool_names
    for tool in tools:
        name = own_names.get(tool.get("name", ""), tool.get("name"))
        setup[f"description of {name}"] = tool.get("description")
        for argument, field in ((tool.get("parameters") or {}).get("properties") or {}).items():
            setup[f"argument {name}.{argument}"] = _text(field)
    return setup


def _aligned(before: list[Step], after: list[Step]) -> list[tuple[Step | None, Step | None]]:
    """First by what each step did, and within what is left by its kind."""
    pairs: list[tuple[Step | None, Step | None]] = []
    old_deeds, new_deeds = list(map(_deed, before)), list(map(_deed, after))
    for tag, i, j, k, m in SequenceMatcher(None, old_deeds, new_deeds, autojunk=len(before) > 600).get_opcodes():
        old, new = before[i:j], after[k:m]
        while old or new:
            if old and new and (tag == "equal" or old[0].kind == new[0].kind):
                pairs.append((old.pop(0), new.pop(0)))
            else:
                pairs.append((old.pop(0), None) if len(old) > len(new) else (None, new.pop(0)))
    return pairs


def _deed(step: Step) -> str:
    if step.kind == "model":
        return "\n".join(["model", *(request_key(action.tool, action.arguments) for action in step.actions)])
    return request_key(f"{step.kind} {step.name}", step.input if step.kind == "tool" else None)


def _fields(step: Step) -> dict[str, str | None]:
    fields = {"status": step.status, "error": None if step.error == step.output else step.error}
    if step.kind != "model":
        return {"name": step.name, "input": _text(step.input), "output": step.output, **fields}
    actions = "\n".join(f"{action.tool} {_text(action.arguments)}" for action in step.actions)
    return {"thought": step.thought, "actions": actions or None, "reply": None if actions else step.output, **fields}


def _pair(differ: _Differ, old: Step | None, new: Step | None) -> StepPair:
    step = new or old
    assert step is not None
    if not (old and new):
        return StepPair(old.index if old else None, new.index if new else None, step.kind, step.name, [], None)
    is_timed = old.duration_ms is not None and new.duration_ms is not None and not (old.reused or new.reused)
    change = round((new.duration_ms or 0) - (old.duration_ms or 0), 3) if is_timed else None
    return StepPair(old.index, new.index, step.kind, step.name, differ.differences(_fields(old), _fields(new)), change)
