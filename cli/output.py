"""Printing. Recorded text is untrusted, so its control characters never reach the terminal."""

import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated, Any

import msgspec
import typer

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON value and nothing else.")]
COLOURS = {"failed": "red", "error": "red", "recovered": "yellow", "warning": "yellow", "clean": "green"}

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def harmless(text: str) -> str:
    return _CONTROL.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def print_json(value: Any) -> None:
    text = msgspec.json.format(msgspec.json.encode(value), indent=2).decode()
    sys.stdout.buffer.write(harmless(text).encode() + b"\n")  # Its escapes are JSON's own.
    sys.stdout.flush()


def styled(text: str, colour: str | None = None, bold: bool = False) -> str:
    return typer.style(harmless(text), fg=colour, bold=bold)


def say(*parts: str) -> None:
    """Each part must come from `styled` or `harmless`, or be our own text."""
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    typer.echo(" ".join(parts))


def warn(message: str) -> None:
    typer.echo(harmless(message), err=True)


def print_table(heads: Sequence[str], rows: Iterable[Sequence[str]], right: Iterable[str] = ()) -> None:
    from rich.cells import cell_len

    cells = [list(heads), *([harmless(cell).replace("\n", " ") for cell in row] for row in rows)]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    for number, row in enumerate(cells):
        padded = []
        for head, cell, width in zip(heads, row, widths, strict=True):
            space, text = " " * (width - cell_len(cell)), styled(cell, COLOURS.get(cell), bold=number == 0)
            padded.append(space + text if head in right else text + space)
        say("  ".join(padded).rstrip())


@contextmanager
def users_output_to_stderr() -> Iterator[None]:
    """While the user's code runs, so that standard output holds only our result."""
    sys.stdout.flush()
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        sys.stdout.flush()
        os.dup2(saved, 1)
        os.close(saved)
