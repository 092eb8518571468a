from typing import Annotated

import typer

from ..agent_core.setup import Setup
from .approval import ask_in_terminal
from .options import takes_setup
from .output import AsJson, users_output_to_stderr


@takes_setup
def command(
    task: Annotated[str, typer.Argument(help="What to ask the agent.")],
    setup: Setup,
    tag: Annotated[list[str] | None, typer.Option(help="A tag for the run. Repeatable.")] = None,
    as_json: AsJson = False,
) -> None:
    """Run an agent once."""
    from ..agent_core.running import RunContext, finished_run, run_agent
    from ..tracing.store.database import open_database
    from .run_view import print_new_run

    database = open_database()
    with users_output_to_stderr():
        run_id = run_agent(setup, task, RunContext(database, tags=tuple(tag or ()), approve=ask_in_terminal))
    print_new_run(finished_run(database, run_id), as_json)
