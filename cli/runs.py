from typing import Annotated

import typer

from .options import Project
from .output import AsJson, print_json, print_table, say

Text = str | None


def command(
    search: Annotated[Text, typer.Option(help="Text anywhere in the run.")] = None,
    status: Annotated[Text, typer.Option(help="How it ended, such as ok, error or limit.")] = None,
    verdict: Annotated[Text, typer.Option(help="clean, recovered or failed.")] = None,
    finding: Annotated[Text, typer.Option(help="A kind of finding, such as parse_error.")] = None,
    project: Project = None,
    model: Annotated[Text, typer.Option(help="The name of the run's main model.")] = None,
    tag: Text = None,
    conversation: Text = None,
    mark: Annotated[Text, typer.Option(help="right or wrong.")] = None,
    limit: Annotated[int, typer.Option(min=0)] = 50,
    as_json: AsJson = False,
) -> None:
    """List runs, newest first."""
    from ..tracing import units
    from ..tracing.store.database import open_database
    from ..tracing.store.filters import RunFilter
    from ..tracing.store.queries import list_runs

    where = RunFilter(
        search=search,
        status=status,
        verdict=verdict,
        finding=finding,
        project=project,
        model=model,
        tag=tag,
        conversation=conversation,
        mark=mark,
    )
    runs = list_runs(open_database(), where, limit)
    if as_json:
        return print_json(runs)
    if not runs:
        return say("No runs match." if where.given else 'No runs yet. Try: steplens run "What is 17 * 23?"')
    rows = [
        [
            run["id"],
            run["verdict"] or run["status"],
            run["problem"] or "",
            units.shorten(run["model"], 24),
            units.duration(run["duration_ms"]),
            units.number(units.total_tokens(run["input_tokens"], run["output_tokens"])),
            units.shorten(run["input"] or run["name"], 50),
        ]
        for run in runs
    ]
    print_table(["run", "verdict", "problem", "model", "time", "tokens", "input"], rows, right=["time", "tokens"])
