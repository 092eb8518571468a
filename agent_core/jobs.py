"""Work that a page hands to a worker. Its progress, its result and Stop pass through the store."""

import threading
from dataclasses import dataclass, field
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from ..tracing.records import Json
from ..tracing.store.database import Database
from ..tracing.store.documents import Collection
from ..tracing.store.liveness import is_alive


class Job(Struct, omit_defaults=True):
    id: str
    state: Literal["waiting", "running", "done", "failed"] = "waiting"
    progress: Json = {}
    result: Any = None
    error: str | None = None
    stop: bool = False
    owner: str | None = None  # Whose lock shows that it is still being worked on.

    @property
    def has_ended(self) -> bool:
        return self.state in ("done", "failed")


def jobs_in(database: Database) -> Collection[Job]:
    return Collection(database, "jobs", Job)


def change_job(database: Database, job_id: str, **fields: Any) -> None:
    jobs_in(database).change(job_id, lambda job: job if job.has_ended else replace(job, **fields))


def get_job(database: Database, job_id: str) -> Job | None:
    job = jobs_in(database).get(job_id)
    if job and not job.has_ended and job.owner and not is_alive(database, job.owner):
        change_job(database, job_id, state="failed", error="The worker process died. Try again.")
        return jobs_in(database).get(job_id)
    return job


def stop_job(database: Database, job_id: str) -> None:
    change_job(database, job_id, stop=True)


@dataclass
class JobContext:
    """What a task function is given beside its request."""

    database: Database
    job_id: str
    typed_key: str | None = None
    stop: threading.Event = field(default_factory=threading.Event)

    def report(self, **progress: Any) -> None:
        jobs_in(self.database).change(self.job_id, lambda job: replace(job, progress=job.progress | progress))
