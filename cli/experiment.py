import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..tracing.errors import SteplensError
from .output import AsJson, harmless, print_json, print_table, say, styled, users_output_to_stderr, warn

if TYPE_CHECKING:
    from ..experiments.records import Progress
    from ..experiments.summary import Summary

ExperimentPath = Annotated[Path, typer.Argument(metavar="FILE.toml", help="The dataset and the variants.")]
Fresh = Annotated[bool, typer.Option("--fresh", help="Start anew, even if an earlier start is unfinished.")]
STOPPED = 130
_MOST_ROWS = 20


def command(
    file: ExperimentPath,
    min_pass_rate: Annotated[
        float | None, typer.Option(min=0, max=1, help="Exit 1 if a variant passes less than this fraction.")
    ] = None,
    fail_if_worse: Annotated[bool, typer.Option("--fail-if-worse", help="Exit 1 if a variant is worse.")] = False,
    html: Annotated[Path | None, typer.Option(dir_okay=False, help="Write the report as one HTML file.")] = None,
    csv: Annotated[Path | None, typer.Option(dir_okay=False, help="Write every trial as CSV.")] = None,
    plan: Annotated[bool, typer.Option("--plan", help="Show the calls, the cost and the tools, and stop.")] = False,
    retry: Annotated[
        bool, typer.Option("--retry", help="Redo only the last result's outages and scorer errors.")
    ] = False,
    fresh: Fresh = False,
    as_json: AsJson = False,
) -> None:
    """Compare variants of an agent on a dataset. Run it again to resume after a stop or a crash."""
    from ..agent_core.running import RunContext
    from ..experiments import exports, phrases
    from ..experiments.definition import Gate, read_experiment_file
    from ..experiments.preview import preview
    from ..experiments.records import Study, create, experiments_in
    from ..experiments.runner import Runner, earlier_attempt
    from ..experiments.summary import summary_of
    from ..tracing.store.database import open_database

    database = open_database()
    read = read_experiment_file(database, file)
    for path in filter(None, (html, csv)):
        _check_output(path, [file, read.dataset_path])
    with users_output_to_stderr():
        runner = Runner(read.definition, RunContext(database))
        ahead = preview(database, read.definition, runner.subjects)
    if plan:
        return print_json(ahead) if as_json else say(harmless("\n".join(ahead.sentences())))
    warn("\n".join(ahead.sentences()))
    experiment = None if fresh else earlier_attempt(database, read.definition, retry)
    if experiment:
        warn(f"Resuming experiment {experiment.id}. Finished trials are kept; --fresh starts anew.")
    elif retry:
        raise SteplensError("There is no earlier result of this very experiment to retry: leave out --retry.")
    experiment = experiment or create(database, experiments_in(database), Study, read.definition)
    try:
        with users_output_to_stderr():
            runner.run(experiment.id, _show_progress)
    except KeyboardInterrupt:
        warn("\nStopped. Run the same command again to resume.")
        raise typer.Exit(STOPPED) from None
    summary = summary_of(database, experiment.id)
    gate = Gate(
        read.gate.min_pass_rate if min_pass_rate is None else min_pass_rate, fail_if_worse or read.gate.fail_if_worse
    )
    failures = phrases.gate_failures(summary, gate)
    print_json(exports.as_json(summary) | {"gate_failures": failures}) if as_json else _print_report(summary)
    hints = ["Add --retry to redo the trials that were not scored."] if summary.retriable else []
    for line in (*phrases.caveats(summary), *hints, *(f"Failed: {failure}" for failure in failures)):
        warn(line)
    for target, kind in ((html, "html"), (csv, "csv")):
        if target:
            _write(target, exports.file_of(summary, kind))
    raise typer.Exit(bool(failures))


def _check_output(path: Path, inputs: list[Path]) -> None:
    if not path.resolve().parent.is_dir():
        raise SteplensError(f"There is no folder {path.parent} to write {path.name} in.")
    if path.resolve() in (each.resolve() for each in inputs):
        raise SteplensError(f"{path} is one of the experiment's own files: write the report to another.")


def _write(path: Path, content: bytes) -> None:
    try:
        path.write_bytes(content)
    except OSError as error:
        raise SteplensError(f"Cannot write {path}: {error.strerror}. The result is on the Experiments page.") from None


def _show_progress(progress: Progress) -> None:
    if sys.stderr.isatty():
        typer.echo(f"\r\x1b[K{progress}", err=True, nl=progress.done == progress.total)


def _print_report(summary: Summary) -> None:
    from ..experiments import phrases

    say(styled(phrases.headline(summary), bold=True), "\n")
    print_table(*phrases.variant_table(summary), right=("time", "tokens", "cost"))
    for header, rows in (phrases.tool_table(summary), phrases.change_table(summary), phrases.failure_table(summary)):
        if rows:
            say()
            print_table(header, rows[:_MOST_ROWS])
        if len(rows) > _MOST_ROWS:
            say(f"… and {len(rows) - _MOST_ROWS:,} more.")
    say(f"\nThe whole report is in the dashboard, at /experiments?experiment={summary.experiment.id}")
