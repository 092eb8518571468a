"""Takes spans in, from a request or a file, and stores their runs. One bad span or trace does not cost the others."""

from collections import defaultdict
from collections.abc import Iterable

from ..errors import SteplensError
from ..records import Run
from ..store.database import PATIENCE_SECONDS, Database, default_project
from ..store.derived import save_traces
from ..store.spans import Assembled, Span
from .assembly import assemble
from .conventions import RawSpan, span_from
from .values import run_id_for


def reason_for(error: Exception) -> str:
    """Why something could not be read. We raise ValueError for what we foresaw."""
    if isinstance(error, RecursionError):
        return "it is nested too deeply"
    return str(error)[:300] if isinstance(error, ValueError) else f"it could not be read ({error!r:.200})"


class Intake:
    def __init__(self, database: Database, source: str, project: str | None = None, is_live: bool = False) -> None:
        self.problems: list[str] = []
        self.rejected_spans = 0
        self._database, self._source, self._project, self._is_live = database, source, project, is_live
        self._traces: dict[str, list[Span]] = defaultdict(list)

    def add(self, spans: Iterable[RawSpan]) -> None:
        for raw in spans:
            try:
                if not raw.trace:
                    raise ValueError("it has no valid trace id or span id")
                span = span_from(raw)
            except Exception as error:
                self._reject(1, f"span {raw.name[:60]!r}", error)
            else:
                self._traces[run_id_for(raw.trace)].append(span)

    def commit(self, patience: float = PATIENCE_SECONDS) -> list[str]:
        """Returns the ids of the runs that the spans belong to."""
        traces, self._traces = list(self._traces.items()), defaultdict(list)
        batches = (dict(traces[start : start + 100]) for start in range(0, len(traces), 100))
        return [run_id for batch in batches for run_id in self._save(batch, patience)]

    def _save(self, traces: dict[str, list[Span]], patience: float) -> list[str]:
        try:
            save_traces(self._database, traces, self._assemble, patience)
        except SteplensError:
            raise
        except Exception as error:
            if len(traces) > 1:
                return [saved for run_id in traces for saved in self._save({run_id: traces[run_id]}, patience)]
            [(run_id, spans)] = traces.items()
            self._reject(len(spans), f"trace {run_id}", error)
            return []
        return list(traces)

    def _assemble(self, run_id: str, spans: list[Span]) -> Assembled:
        assembled = assemble(Run(run_id, "", self._project or "", source=self._source), spans, not self._is_live)
        assembled.run.project = assembled.run.project or default_project()
        return assembled

    def _reject(self, spans: int, what: str, error: Exception) -> None:
        self.rejected_spans += spans
        self.problems.append(f"{what}: {reason_for(error)}")
