"""The jobs that workers do for the Experiments and Tune pages."""

from ..agent_core.jobs import JobContext
from ..agent_core.running import RunContext
from .definition import Definition
from .preview import preview
from .runner import Runner
from .tune_records import TuneRequest
from .tuner import Tuner


def _context(job: JobContext) -> RunContext:
    return RunContext(job.database, stop=job.stop)


def preview_experiment(definition: Definition, job: JobContext) -> list[str]:
    return preview(job.database, definition, Runner(definition, _context(job)).subjects).sentences()


def run_experiment(request: tuple[str, Definition], job: JobContext) -> None:
    experiment_id, definition = request
    Runner(definition, _context(job)).run(
        experiment_id, lambda progress: job.report(share=progress.done / progress.total, text=str(progress))
    )


def preview_tuning(request: TuneRequest, job: JobContext) -> list[str]:
    return Tuner(request, _context(job)).sentences()


def run_tuning(request: tuple[str, TuneRequest], job: JobContext) -> None:
    Tuner(request[1], _context(job)).run(request[0])
