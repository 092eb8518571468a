import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from ..agent_core.setup import Setup
from .approval import ask_in_terminal
from .options import takes_setup
from .output import COLOURS, harmless, say, styled, users_output_to_stderr, warn

if TYPE_CHECKING:
    from ..tracing.records import Run

_QUIT = ("quit", "exit", "退出")
_CLEAR = ("clear", "清空", "清除")


@takes_setup
def command(
    setup: Setup,
    conversation: Annotated[
        str | None, typer.Option(metavar="NAME", help="Go on with this conversation, or start it under this name.")
    ] = None,
) -> None:
    """Talk to an agent. Each turn is traced. Type clear to start over, forget to empty long-term memory, or quit."""
    from ..agent_core.agents import build_agent
    from ..agent_core.conversations import answered_turns, clear_conversation, forget_project
    from ..agent_core.running import RunContext, finished_run, run_agent
    from ..tracing.diagnosis.evidence import counted
    from ..tracing.records import new_id
    from ..tracing.store.database import default_project, open_database

    database, name = open_database(), conversation or new_id()
    with users_output_to_stderr():
        agent = build_agent(setup)
    earlier = counted(len(answered_turns(database, name)), "earlier turn")
    warn(f"Conversation {name}, with {earlier}. Type clear to start over, or quit.")
    for line in _lines():
        if line.lower() in _CLEAR:
            clear_conversation(database, name)
            say("Cleared. The traces stay.")
        elif line.lower() == "forget":
            say(f"Long-term memory forgot {counted(forget_project(database, default_project()), 'turn')}.")
        else:
            context = RunContext(database, conversation=name, approve=ask_in_terminal)
            try:
                with users_output_to_stderr():
                    run_id = run_agent(setup, line, context, answered_turns(database, name), agent)
                _print_turn(finished_run(database, run_id))
            except KeyboardInterrupt:
                warn("\nStopped.")
    warn(f"To go on later, add: --conversation {name}")


def _lines() -> Iterator[str]:
    sys.stdin.reconfigure(errors="replace")  # type: ignore[union-attr]
    while True:
        try:
            line = input("\nYou: " if sys.stdin.isatty() else "").strip()
        except EOFError, KeyboardInterrupt:
            return
        if line.lower() in _QUIT:
            return
        if line:
            yield line


def _print_turn(run: Run) -> None:
    from ..tracing import units
    from ..tracing.analysis.agents import memory_of
    from ..tracing.diagnosis.headline import headline

    for step in run.of_kind("tool"):
        call = f"{step.name} {units.shorten(units.as_shown(step.input), 80)}"
        say(" ", styled(call, "cyan"), harmless(f"→ {units.shorten(step.output or step.error, 160)}"))
    if run.output:
        say(styled("Agent:", bold=True), harmless(run.output))
    if run.verdict != "clean":
        say(styled(headline(run), COLOURS.get(run.verdict or "")))
    if memory := memory_of(run):
        say(" ", harmless(memory.sentence()))
    tokens = units.total_tokens(run.input_tokens, run.output_tokens)
    facts = [units.duration(run.duration_ms), tokens and f"{tokens:,} tokens", f"steplens show {run.id}"]
    say(" ", " · ".join(map(str, filter(None, facts))))
