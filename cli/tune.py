import sys
from typing import TYPE_CHECKING, Annotated

import typer

from .experiment import STOPPED, ExperimentPath, Fresh
from .output import AsJson, harmless, print_json, say, styled, users_output_to_stderr, warn

if TYPE_CHECKING:
    from ..experiments.tune_records import Tuning
    from ..experiments.tune_report import TuneResult


def command(
    file: ExperimentPath,
    budget: Annotated[
        int | None, typer.Option(metavar="CALLS", help="The most model calls in all. Default: 400.")
    ] = None,
    writer: Annotated[str | None, typer.Option(metavar="MODEL", help="A model that proposes text too.")] = None,
    lock: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PART", help="Leave alone: descriptions, arguments, names, order, prompt or a tool. Repeatable."
        ),
    ] = None,
    seed: Annotated[int | None, typer.Option(help="Decides which cases are held out. Default: 0.")] = None,
    fresh: Fresh = False,
    as_json: AsJson = False,
) -> None:
    """Search for better tool descriptions and a better prompt, and prove the gain on cases that the search never saw."""
    from ..agent_core.running import RunContext
    from ..experiments.definition import read_experiment_file
    from ..experiments.tune_records import TuneRequest, create_tuning, tunings_in
    from ..experiments.tune_report import TuneResult
    from ..experiments.tuner import Tuner, unfinished_tuning
    from ..tracing.store.database import open_database

    database = open_database()
    flags = {"budget": budget, "writer": writer, "lock": lock, "seed": seed}
    request = TuneRequest.of(read_experiment_file(database, file), {k: v for k, v in flags.items() if v is not None})
    with users_output_to_stderr():
        tuner = Tuner(request, RunContext(database))
        warn("\n".join(tuner.sentences()))
        tuning = None if fresh else unfinished_tuning(database, request)
        if tuning:
            warn(f"Resuming tuning {tuning.id} after {tuning.calls:,} calls; --fresh starts anew.")
        tuning = tuning or create_tuning(database, request)
        try:
            tuner.run(tuning.id, _show_progress)
        except KeyboardInterrupt:
            warn("\nStopped. Run the same command again to resume.")
            raise typer.Exit(STOPPED) from None
    result = TuneResult.of(tunings_in(database).get(tuning.id) or tuning)
    print_json(result.as_json()) if as_json else _print_result(result)


def _show_progress(tuning: Tuning) -> None:
    if sys.stderr.isatty():
        typer.echo(f"\r\x1b[K{tuning.progress()}", err=True, nl=tuning.stage == "done")


def _print_result(result: TuneResult) -> None:
    say(styled(result.headline(), bold=True))
    for label, old, new in result.texts():
        say(f"\n{styled(label, bold=True)}\n{styled(f'- {old}', 'red')}\n{styled(f'+ {new}', 'green')}")
    if result.advised.examples:
        say("\nThe text quotes these requests. Check that every user may see them:")
        say(harmless("\n".join(f"  {example}" for example in result.advised.examples)))
    say(f"\n{result.footnote()}\nIt is in the dashboard, at /tune?tuning={result.tuning.id}")
