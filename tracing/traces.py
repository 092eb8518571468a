"""The Python API for reading runs."""

import os
from typing import TYPE_CHECKING, Any

import msgspec

from .analysis.stats import STATS_COLUMNS
from .records import Json, Run
from .store import editing, queries, summaries
from .store.database import open_database
from .store.filters import RunFilter

if TYPE_CHECKING:
    import pandas as pd

_NUMBERS = ("_ms", "_tokens", "_usd", "_per_s")


def connect(db: str | os.PathLike[str] | None = None) -> "Traces":
    """Opens `db`, or STEPLENS_DB, or the default database. It may be new or empty, and later writes are seen."""
    return Traces(db)


class Traces:
    """Methods that take `**filters` take any field of `RunFilter`, such as `project`, `model` or `tag`."""

    def __init__(self, db: str | os.PathLike[str] | None = None) -> None:
        self.database = open_database(db)
        self.database.prepare()

    def runs(
        self,
        limit: int | None = 50,
        search: str | None = None,
        status: str | None = None,
        verdict: str | None = None,
        finding: str | None = None,
        offset: int = 0,
        **filters: Any,
    ) -> "pd.DataFrame":
        """Newest first. `input` and `output` hold the first 300 characters; `run()` has all."""
        where = RunFilter(search=search, status=status, verdict=verdict, finding=finding, **filters)
        return _frame(queries.RUN_COLUMNS, queries.run_rows(self.database, where, limit, offset))

    def run(self, run_id: str) -> Run:
        return queries.get_run(self.database, run_id)

    def slowest(self, limit: int = 50, **filters: Any) -> "pd.DataFrame":
        steps = queries.slowest_steps(self.database, RunFilter(**filters), limit)
        return _frame(queries.STEP_COLUMNS, [tuple(step.values()) for step in steps])

    def stats(self, **filters: Any) -> "pd.DataFrame":
        rows = summaries.call_stats(self.database, RunFilter(**filters))
        return _frame(STATS_COLUMNS, [tuple(row[column] for column in STATS_COLUMNS) for row in rows])

    def problems(self, **filters: Any) -> "pd.DataFrame":
        columns = ("kind", "cause", "severity", "runs", "failed")
        return _frame(
            columns, [tuple(group.values()) for group in summaries.problem_groups(self.database, RunFilter(**filters))]
        )

    def savings(self, **filters: Any) -> list[Json]:
        return list(msgspec.to_builtins(summaries.largest_savings(self.database, RunFilter(**filters))))

    def import_file(self, path: str | os.PathLike[str], project: str | None = None) -> list[str]:
        """Returns the ids of the file's runs. The format is recognised from the content."""
        from .formats.importing import import_file

        return import_file(self.database, path, project)

    def review(self, run_id: str, **fields: str | None) -> None:
        """Sets a run's `mark` ("right" or "wrong"), its `note`, or both."""
        editing.review(self.database, self.run(run_id).id, **fields)

    def rename(self, run_id: str, name: str | None = None, tags: list[str] | None = None) -> None:
        editing.rename(self.database, self.run(run_id).id, name, tags)

    def delete(self, *run_ids: str) -> int:
        return editing.delete_runs(self.database, list(run_ids))


def _frame(names: tuple[str, ...], rows: list[tuple[Any, ...]]) -> "pd.DataFrame":
    """Types are given, not inferred: that is faster, and the same whether or not a column is all unknown."""
    import numpy as np
    import pandas as pd

    columns: dict[str, Any] = {}
    for name, values in zip(names, zip(*rows, strict=True) if rows else [()] * len(names), strict=True):
        if name == "started_us":
            columns["started_at"] = pd.array(np.array(values, "datetime64[us]")).tz_localize("UTC")
        elif name.endswith(_NUMBERS):
            columns[name] = np.array(values, float)
        elif name.endswith("calls") or name in ("index", "errors", "runs", "failed"):
            columns[name] = np.array(values, int)
        else:
            columns[name] = pd.Index(np.fromiter(values, object, len(values)), dtype="object", copy=False)
    return pd.DataFrame(columns, copy=False)
