"""Hands experiments and tunings to workers. Light to import, unlike the code that does the work."""

from msgspec.structs import replace

from ..agent_core import workers
from ..agent_core.jobs import Job, get_job
from ..tracing.store.database import Database
from ..tracing.store.documents import Collection
from .definition import Definition
from .records import Study
from .tune_records import TuneRequest

_TASKS = "steplens.experiments.tasks"


def _kind(request: Definition | TuneRequest) -> str:
    return "experiment" if isinstance(request, Definition) else "tuning"


def sentences_ahead(database: Database, request: Definition | TuneRequest) -> list[str]:
    """What it will take and do. It may load the user's code, so a worker works it out."""
    return list(workers.call_in_worker(database, f"{_TASKS}:preview_{_kind(request)}", request))


def start[S: Study](
    database: Database, studies: Collection[S], study_id: str, request: Definition | TuneRequest
) -> None:
    job_id = workers.submit(database, f"{_TASKS}:run_{_kind(request)}", (study_id, request))
    studies.change(study_id, lambda study: replace(study, job=job_id))


def job_of(database: Database, study: Study) -> Job | None:
    return get_job(database, study.job) if study.job else None


def is_busy(database: Database, study: Study) -> bool:
    """Also while its worker is still starting."""
    job = job_of(database, study)
    return bool(job and not job.has_ended) or study.is_running(database)
