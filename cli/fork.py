from typing import Annotated

import typer

from ..agent_core.setup import Setup
from .approval import ask_in_terminal
from .options import RunId, takes_setup
from .output import AsJson, print_json, print_table, say, users_output_to_stderr, warn


@takes_setup
def command(
    run: RunId,
    setup: Setup,
    step: Annotated[int | None, typer.Option(help="Where to begin. Default: the first model call.")] = None,
    observation: Annotated[str | None, typer.Option(help="Another result for the tool call at --step.")] = None,
    question: Annotated[str | None, typer.Option(help="Another question.")] = None,
    live: Annotated[
        list[str] | None, typer.Option(metavar="TOOL", help="May run when the recording has no result.")
    ] = None,
    times: Annotated[int, typer.Option(min=1, max=100, help="Run it several times; --json then prints a list.")] = 1,
    as_json: AsJson = False,
) -> None:
    """Run a recorded agent again from a step, with something changed. No tool runs unless --live names it."""
    from ..agent_core.replay.engine import run_fork
    from ..agent_core.replay.plan import plan_fork, waiting_step
    from ..agent_core.requests import ForkRequest
    from ..agent_core.running import RunContext, finished_run
    from ..tracing import units
    from ..tracing.store.database import open_database
    from ..tracing.store.queries import get_run
    from .run_view import print_new_run

    database = open_database()
    plan = plan_fork(
        ForkRequest(run, setup, step, question, observation, live or []), lambda id_: get_run(database, id_)
    )
    for limit in plan.limits:
        warn(f"Note: {limit}")
    context = RunContext(database, approve=ask_in_terminal)
    with users_output_to_stderr():
        forks = [finished_run(database, run_fork(plan, context)) for _ in range(times)]
    if times == 1:
        if waiting := waiting_step(forks[0]):
            warn(
                f"Paused. Go on with `steplens fork {forks[0].id} --observation TEXT`, or with `--live {waiting.name}`."
            )
        return print_new_run(forks[0], as_json)
    if as_json:
        print_json([fork.to_dict() for fork in forks])
    else:
        print_table(
            ["run", "verdict", "answer"], [[f.id, f.verdict or f.status, units.shorten(f.output, 80)] for f in forks]
        )
        say(f"{sum(fork.verdict == 'clean' for fork in forks)} of {times} ran clean.")
    raise typer.Exit(any(fork.verdict == "failed" for fork in forks))
