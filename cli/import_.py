import sys
from typing import Annotated

import typer

from ..tracing.errors import SteplensError
from .output import AsJson, harmless, print_json, say, warn


def command(
    files: Annotated[list[str], typer.Argument(metavar="FILE...", help="Trace files or logs; - is standard input.")],
    project: Annotated[str | None, typer.Option(help="The project to put the runs in.")] = None,
    as_json: AsJson = False,
) -> None:
    """Import OTLP/JSON, Langfuse, LangSmith, message lists, verbose=True logs or a Steplens export."""
    from ..tracing.diagnosis.evidence import counted
    from ..tracing.diagnosis.headline import headline
    from ..tracing.formats.importing import import_path, import_stream
    from ..tracing.store.database import open_database
    from ..tracing.store.queries import get_run

    database, ids, is_complete = open_database(), [], True
    for name in files:
        try:
            if name == "-":
                imported = import_stream(database, sys.stdin.buffer, "standard input", project)
            else:
                imported = import_path(database, name, project)
        except SteplensError as error:  # One bad file does not cost the others.
            warn(str(error))
            is_complete = False
            continue
        for problem in imported.problems:
            warn(problem)
        ids += imported.ids
        if not as_json:
            say(harmless(f"{name}: {counted(len(imported.ids), 'run')}"))
    if as_json and ids:
        print_json(list(dict.fromkeys(ids)))
    elif len(ids) == 1:
        say(harmless(f"{headline(get_run(database, ids[0]))}\nSee it with: steplens show {ids[0][:12]}"))
    if not is_complete:
        raise typer.Exit(2)
