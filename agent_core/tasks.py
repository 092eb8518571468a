"""The jobs that workers do for the Playground and the Trace page."""

from ..tracing.diagnosis.lint import AgentText
from ..tracing.store.queries import get_run
from .agents import text_of
from .approvals import ask_in_page
from .jobs import JobContext
from .replay.engine import run_fork
from .replay.plan import plan_fork
from .requests import ForkRequest, RunRequest
from .running import RunContext, run_agent
from .setup import Setup


def _context(job: JobContext, conversation: str | None = None) -> RunContext:
    started: list[str] = []

    def on_start(run_id: str) -> None:
        started.append(run_id)
        job.report(runs=started)

    return RunContext(
        job.database,
        conversation=conversation,
        labels={"job": job.job_id},
        typed_key=job.typed_key,
        stop=job.stop,
        on_start=on_start,
        approve=lambda question: ask_in_page(job, question),
    )


def run_task(request: RunRequest, job: JobContext) -> list[str]:
    return [run_agent(request.setup, request.task, _context(job, request.conversation), request.history)]


def fork_task(request: ForkRequest, job: JobContext) -> list[str]:
    plan = plan_fork(request, lambda run_id: get_run(job.database, run_id))
    context = _context(job)
    return [run_fork(plan, context) for _ in range(request.times) if not job.stop.is_set()]


def text_task(setup: Setup, job: JobContext) -> AgentText:
    return text_of(setup)
