"""Takes spans in, from a request or a file, and stores their runs. One bad span or trace does not cost the others."""

from collections import defaultdict
from collections.abc import Callable, Iterable

from ..errors import SteplensError
from ..records import Run
from ..store.database import PATIENCE_SECONDS, Database, default_project
from ..store.derived import save_traces
from ..store.spans import Assembled, Span
from .assembly import assemble
from .conventions import RawSpan, span_from
from .values import run_id_for

_RUNS_A_BATCH = 100


def reason_for(error: Exception) -> str:
    """Why something could not be read. We raise ValueError for what we foresaw."""
    if isinstance(error, RecursionError):
        return "it is nested too deeply"
    return str(error)[:300] if isinstance(error, ValueError) else f"it could not be read ({error!r:.200})"


def save_each(ids: list[str], save: Callable[[list[str]], None]) -> dict[str, Exception]:
    """Saves them together or, if that fails, one by one. Returns why each of those that still failed did."""
    try:
        if ids:
            save(ids)
    except SteplensError:
        raise
    except Exception as error:
        if len(ids) == 1:
            return {ids[0]: error}
        return {run_id: failure for each in ids for run_id, failure in save_each([each], save).items()}
    return {}


class Intake:
    def __init__(self, database: Database, source: str, project: str | None = None, is_live: bool = False) -> None:
        self.problems: list[str] = []
        self.rejected_spans = 0
        self._database, self._source, self._project, self._is_live = database, source, project, is_live
        self._traces: dict[str, list[Span]] = defaultdict(list)

    @property
    def is_full(self) -> bool:
        return len(self._traces) >= _RUNS_A_BATCH

    def add(self, spans: Iterable[RawSpan]) -> None:
        for raw in spans:
            try:
                if not raw.trace:
                    raise ValueError("it has no valid trace id or span id")
                span = span_from(raw)
            except Exception as error:
                self._reject(1, f"span {raw.name[:60]!r}", error)
            else:
                self._traces[raw.trace].append(span)

    def commit(self, patience: float = PATIENCE_SECONDS) -> list[str]:
        """Returns the ids of the runs that the spans belong to."""
        traces = {run_id_for(trace): spans for trace, spans in self._traces.items()}
        self._traces = defaultdict(list)

        def save(ids: list[str]) -> None:
            save_traces(self._database, {run_id: traces[run_id] for run_id in ids}, self._assemble, patience)

        ids = list(traces)
        for start in range(0, len(ids), _RUNS_A_BATCH):
            for run_id, error in save_each(ids[start : start + _RUNS_A_BATCH], save).items():
                self._reject(len(traces.pop(run_id)), f"trace {run_id}", error)
        return list(traces)

    def _assemble(self, run_id: str, spans: list[Span]) -> Assembled:
        assembled = assemble(Run(run_id, "", self._project or "", source=self._source), spans, not self._is_live)
        assembled.run.project = assembled.run.project or default_project()
        return assembled

    def _reject(self, spans: int, what: str, error: Exception) -> None:
        self.rejected_spans += spans
        self.problems.append(f"{what}: {reason_for(error)}")
