"""The earlier turns of a conversation, read back from its runs."""

from ..tracing.records import Run
from ..tracing.store.database import Database
from ..tracing.store.filters import RunFilter
from ..tracing.store.queries import get_run, run_rows


def runs_in(database: Database, conversation: str, last: int | None = None) -> list[Run]:
    """Oldest first."""
    return [
        get_run(database, row[0]) for row in reversed(run_rows(database, RunFilter(conversation=conversation), last))
    ]


def answered_turns(database: Database, conversation: str) -> list[tuple[str, str]]:
    runs = runs_in(database, conversation)
    return [(run.input, run.output) for run in runs if run.status == "ok" and run.input and run.output]
