import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from ..tracing.errors import SteplensError
from .options import Project
from .output import harmless, say

Text = str | None


def command(
    runs: Annotated[list[str] | None, typer.Argument(metavar="[RUN]...", help="Default: all that match.")] = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Default: standard output.")] = None,
    kind: Annotated[
        Literal["jsonl", "csv", "otlp", "html"] | None,
        typer.Option("--format", help="Default: by the file's ending, or jsonl."),
    ] = None,
    project: Project = None,
    search: Annotated[Text, typer.Option(help="Text anywhere in the run.")] = None,
    status: Text = None,
    verdict: Text = None,
    finding: Text = None,
    tag: Text = None,
) -> None:
    """Export runs: JSONL that imports again, CSV, OTLP/JSON, or one run as an HTML file."""
    from ..tracing.diagnosis.evidence import counted
    from ..tracing.formats import exporting
    from ..tracing.store.database import open_database
    from ..tracing.store.filters import RunFilter

    database = open_database()
    if output and output.resolve() == database.path:
        raise SteplensError(f"{output} is the database itself: choose another --output.")
    where = RunFilter(project=project, search=search, status=status, verdict=verdict, finding=finding, tag=tag)
    ids = exporting.chosen_ids(database, where, runs or [])
    pieces = exporting.export(exporting.stored_runs(database, ids), kind or exporting.format_of(str(output)))
    if output is not None:
        exporting.write_file(output, pieces)
        return say(harmless(f"Wrote {counted(len(ids), 'run')} to {output}."))
    for piece in pieces:
        sys.stdout.buffer.write(harmless(piece.decode()).encode() if sys.stdout.isatty() else piece)
