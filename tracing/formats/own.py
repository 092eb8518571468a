"""Our own export: a run a line, exactly as recorded."""

from typing import Any

import msgspec

from ..prompts import all_messages
from ..records import Json, Run, Step
from . import values

VERSION = 1
_LONGEST_ID = 100


def run_as_line(run: Run) -> bytes:
    return msgspec.json.encode({"steplens": VERSION, "run": run}) + b"\n"


def is_own_export(record: Json) -> bool:
    return "steplens" in record and "run" in record


def run_from_export(record: Json) -> Run:
    """Raises ValueError if the record is no sound run."""
    if record["steplens"] != VERSION:
        raise ValueError("it was exported by another version of Steplens: upgrade Steplens")
    run = msgspec.convert(record["run"], Run)
    if not (0 < len(run.id) <= _LONGEST_ID and run.id.isascii() and run.id.replace("-", "").isalnum()):
        raise ValueError("its id is not made of letters and digits")
    _check_figures(run)
    for position, step in enumerate(run.steps):
        _check_references(position, step)
        _check_figures(step)
    try:
        for _ in all_messages(run):
            pass
    except IndexError:
        raise ValueError("a prompt continues a message that is not there") from None
    if run.source == "handler":  # A file can claim anything, so its endpoints are not trusted.
        run.source = "export"
    if run.status == "running":  # Nothing will ever finish this copy.
        run.status = "abandoned"
    return run


def _check_figures(record: Run | Step) -> None:
    for field in record.__struct_fields__:
        if (value := getattr(record, field)) is not None and field.endswith(("_us", "_ms", "_tokens", "_usd")):
            check = values.checked_us if field.endswith("_us") else values.count
            if check(value) is None:
                raise ValueError(f"its {field} is out of range")


def _check_references(position: int, step: Step) -> None:
    references: list[Any] = [step.parent, step.requested_by, step.prompt and step.prompt.base]
    if step.index != position or any(index is not None and not 0 <= index < position for index in references):
        raise ValueError(f"step {position} is out of order, or refers to a step that does not come before it")
    if step.prompt and step.prompt.kept and step.prompt.base is None:
        raise ValueError(f"the prompt of step {position} continues no other")
