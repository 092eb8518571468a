"""The earlier turns of a conversation, read back from its runs, and what long-term memory keeps of them."""

from collections.abc import Callable

from msgspec import Struct

from ..tracing.public import iso_time
from ..tracing.records import Json, Run, now_us
from ..tracing.store.database import Database
from ..tracing.store.documents import Collection
from ..tracing.store.filters import RunFilter
from ..tracing.store.queries import get_run, list_runs, run_rows

_RECENT_RUNS = 300


class Memory(Struct, omit_defaults=True):
    namespace: tuple[str, ...]
    key: str
    value: Json
    at_us: int
    embedded_by: str | None = None
    vector: list[float] = []


def memories_in(database: Database) -> Collection[Memory]:
    return Collection(database, "memories", Memory)


def memory_namespace(project: str) -> tuple[str, ...]:
    return "turns", f"project {project.encode().hex()}"  # LangGraph allows no dot in it.


def _cleared_at(database: Database) -> Collection[int]:
    return Collection(database, "cleared conversations", int)


def runs_in(database: Database, conversation: str, last: int | None = None) -> list[Run]:
    """Those since it was last cleared, oldest first."""
    since = _cleared_at(database).get(conversation) or 0
    runs = (
        get_run(database, row[0]) for row in reversed(run_rows(database, RunFilter(conversation=conversation), last))
    )
    return [run for run in runs if (run.started_us or 0) >= since]


def answered_turns(database: Database, conversation: str) -> list[tuple[str, str]]:
    """A run that ended at a limit counts if it still gave an answer, as a writer's last draft is."""
    runs = runs_in(database, conversation)
    return [(run.input, run.output) for run in runs if run.status in ("ok", "limit") and run.input and run.output]


def clear_conversation(database: Database, conversation: str) -> None:
    """No agent is told of its turns again, by any kind of memory. Their traces stay."""
    _cleared_at(database).put(conversation, now_us())
    _forget(database, lambda memory: memory.value.get("conversation") == conversation)


def recent_conversations(database: Database) -> dict[str, str]:
    """Each with its earliest question among the recent runs. The one that was last used comes first."""
    runs = list_runs(database, RunFilter(), _RECENT_RUNS)
    cleared = _cleared_at(database).all()
    return {
        run["conversation"]: run["input"] or ""
        for run in runs
        if run["conversation"] and (run["started_at"] or "") > (iso_time(cleared.get(run["conversation"])) or "")
    }


def forget_project(database: Database, project: str) -> int:
    """Empties its long-term memory. Returns how many turns that held."""
    return _forget(database, lambda memory: memory.namespace == memory_namespace(project))


def _forget(database: Database, fits: Callable[[Memory], bool]) -> int:
    keys = [key for key, memory in memories_in(database).all().items() if fits(memory)]
    for key in keys:
        memories_in(database).delete(key)
    return len(keys)
