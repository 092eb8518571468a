from typing import Annotated

import typer

from .output import AsJson, harmless, print_json, say


def command(
    target: Annotated[str, typer.Argument(help="An empty database: a file path, or a postgresql:// URL.")],
    as_json: AsJson = False,
) -> None:
    """Copy everything to another database: to move to PostgreSQL, or to back up."""
    from ..tracing.store.database import open_database
    from ..tracing.store.housekeeping import copy_database

    counts = copy_database(open_database(), open_database(target))
    if as_json:
        return print_json(counts)
    say(harmless(f"Copied {counts['runs']:,} runs and all else to {open_database(target)}. Set STEPLENS_DB to use it."))
