from typing import Annotated

import typer

from .options import Project
from .output import AsJson, harmless, print_json, print_table, say


def command(
    project: Project = None,
    model: Annotated[str | None, typer.Option(help="Only runs whose main model has this name.")] = None,
    prompt: Annotated[str | None, typer.Option(help="Only runs with this version of the prompt.")] = None,
    days: Annotated[float | None, typer.Option(min=0, max=10_000, help="Only the last so many days.")] = None,
    as_json: AsJson = False,
) -> None:
    """Times, tokens and cost by model and by tool."""
    from ..tracing import units
    from ..tracing.records import now_us
    from ..tracing.store.database import open_database
    from ..tracing.store.filters import RunFilter
    from ..tracing.store.summaries import call_stats, largest_savings

    since_us = None if days is None else now_us() - int(days * 86_400e6)
    database, where = open_database(), RunFilter(project=project, model=model, prompt=prompt, since_us=since_us)
    stats = call_stats(database, where)
    if as_json:
        return print_json(stats)
    if not stats:
        return say("No calls have been recorded here yet.")
    heads = ["kind", "name", "calls", "errors", "p50", "p95", "p99", "total", "tokens/s", "cost"]
    rows = [
        [
            *(row["kind"], units.shorten(row["name"], 40), units.number(row["calls"]), units.number(row["errors"])),
            *(units.duration(row[f"{figure}_ms"]) for figure in heads[4:8]),
            *(units.number(row["tokens_per_s"]), units.dollars(row["cost_usd"])),
        ]
        for row in stats
    ]
    print_table(heads, rows, right=heads[2:])
    for saving in largest_savings(database, where):
        say(harmless(f"Could save {units.saved(saving.ms, saving.tokens)}: {saving.advice}."))
