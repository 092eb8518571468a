"""The Trace page's sections that only some runs have."""

from collections.abc import Callable

from ...tracing.records import Run
from ...tracing.store.database import Database


def extra_sections(database: Database, run: Run) -> dict[str, Callable[[], None]]:
    """What draws each section, by its tab's title."""
    return {}
