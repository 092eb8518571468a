from .options import RunId
from .output import AsJson


def command(run: RunId, as_json: AsJson = False) -> None:
    """Show a run's steps and findings."""
    from ..tracing.store.database import open_database
    from ..tracing.store.queries import get_run
    from .run_view import print_run

    print_run(get_run(open_database(), run), as_json)
