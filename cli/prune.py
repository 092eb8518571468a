import sys
from typing import TYPE_CHECKING, Annotated

import typer

from ..tracing.errors import SteplensError
from .options import Project
from .output import AsJson, harmless, print_json, say

if TYPE_CHECKING:
    from ..tracing.store.housekeeping import Pruning


def command(
    older_than: Annotated[
        float | None, typer.Option(metavar="DAYS", min=0, max=10_000, help="Only runs this old.")
    ] = None,
    project: Project = None,
    max_size: Annotated[
        float | None, typer.Option(metavar="MB", min=0, max=1e9, help="The oldest, until about this size is left.")
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Delete without asking.")] = False,
    as_json: AsJson = False,
) -> None:
    """Delete old runs, and give the space back. Keeps runs that are marked, noted, or in a dataset or experiment."""
    from ..experiments.references import referenced_runs
    from ..tracing.records import now_us
    from ..tracing.store import housekeeping
    from ..tracing.store.database import open_database
    from ..tracing.store.filters import RunFilter

    if older_than is None and not project and max_size is None:
        raise SteplensError("Say what to delete, with --older-than, --project or --max-size.")
    database = open_database()
    where = RunFilter(project=project, until_us=None if older_than is None else now_us() - int(older_than * 86_400e6))
    plan = housekeeping.plan_pruning(
        database, where, None if max_size is None else int(max_size * 1e6), referenced_runs(database)
    )
    if not as_json:
        _describe(plan)
    goes_ahead = yes or bool(plan.ids and not as_json and sys.stdin.isatty() and typer.confirm("Delete them?"))
    deleted = housekeeping.prune(database, plan.ids) if goes_ahead else 0
    size = housekeeping.size_in_bytes(database)
    if as_json:
        print_json(
            {"runs": plan.ids, "kept": plan.kept, "deleted": deleted, "bytes_before": plan.size, "bytes_after": size}
        )
    elif goes_ahead:
        say(f"Deleted {deleted:,}. The database went from {plan.size / 1e6:,.1f} MB to {size / 1e6:,.1f} MB.")
    elif plan.ids:
        say("Nothing was deleted. Add --yes to go ahead.")


def _describe(plan: Pruning) -> None:
    from ..tracing.diagnosis.evidence import counted
    from ..tracing.public import iso_time

    period = f", from {str(iso_time(plan.first_us))[:10]} to {str(iso_time(plan.last_us))[:10]}" if plan.ids else ""
    say(f"To delete: {counted(len(plan.ids), 'run')}{period}.")
    for project, count in plan.by_project.items():
        say(harmless(f"  {count:,} in {project}"))
    if plan.kept:
        say(f"Kept, because they are running, marked, noted, or in a dataset or experiment: {plan.kept:,}.")
