"""A worker's question to the person at the page, and the answer. Both pass through the store."""

import time

from msgspec import Struct
from msgspec.structs import replace

from ..tracing.records import new_id
from ..tracing.store.database import Database
from ..tracing.store.documents import Collection
from .jobs import JobContext

PATIENCE_SECONDS = 1800
_POLL_SECONDS = 0.1


class Approval(Struct):
    id: str
    question: str
    granted: bool | None = None


def _approvals(database: Database) -> Collection[Approval]:
    """By job, since a job asks one thing at a time."""
    return Collection(database, "approvals", Approval)


def ask_in_page(job: JobContext, question: str) -> bool | None:
    """None if the job was stopped, or nobody answered in time."""
    approvals, deadline = _approvals(job.database), time.monotonic() + PATIENCE_SECONDS
    approvals.put(job.job_id, Approval(new_id(), question))
    try:
        while not job.stop.wait(_POLL_SECONDS) and time.monotonic() < deadline:
            if (approval := approvals.get(job.job_id)) and approval.granted is not None:
                return approval.granted
        return None
    finally:
        approvals.delete(job.job_id)


def waiting_approval(database: Database, job_id: str) -> Approval | None:
    approval = _approvals(database).get(job_id)
    return approval if approval and approval.granted is None else None


def decide(database: Database, job_id: str, approval_id: str, granted: bool) -> None:
    """Only the first answer counts, and only for the question that was shown."""
    _approvals(database).change(
        job_id,
        lambda asked: replace(asked, granted=granted) if (asked.id, asked.granted) == (approval_id, None) else asked,
    )
