from typing import TYPE_CHECKING

from .options import RunId
from .output import AsJson, harmless, print_json, say, styled

if TYPE_CHECKING:
    from ..tracing.analysis.diff import Difference

_CONTEXT = 60


def command(before: RunId, after: RunId, as_json: AsJson = False) -> None:
    """Compare two runs: their setup, their steps and their outcome."""
    from ..tracing import units
    from ..tracing.analysis.diff import diff_runs
    from ..tracing.store.database import open_database
    from ..tracing.store.queries import get_run

    database = open_database()
    diff = diff_runs(get_run(database, before), get_run(database, after))
    if as_json:
        return print_json(diff)
    say(styled("Setup" if diff.setup else "The setup is the same.", bold=True))
    for difference in diff.setup:
        _print_difference(difference)
    say(styled("Steps" if diff.parts_at is not None else "The steps are the same.", bold=True))
    for position, pair in enumerate(diff.steps):
        if pair.differs:
            sides = f"{'–' if pair.before is None else pair.before} → {'–' if pair.after is None else pair.after}"
            say(harmless(f"  {sides} {pair.kind} {pair.name}"), "(here they part)" if position == diff.parts_at else "")
            for difference in pair.differences:
                _print_difference(difference, "    ")
    say(styled("Outcome", bold=True))
    say(f"  verdict: {diff.outcome['verdict']['before']} → {diff.outcome['verdict']['after']}")
    for label, field, show in (
        ("time", "duration_ms", units.duration),
        ("tokens in", "input_tokens", units.number),
        ("tokens out", "output_tokens", units.number),
        ("cost", "cost_usd", units.dollars),
    ):
        say(f"  {label}: {show(diff.outcome[field]['before'])} → {show(diff.outcome[field]['after'])}")


def _print_difference(difference: Difference, margin: str = "  ") -> None:
    shown = []
    for change, text in difference.pieces:
        if change == "same":
            shown.append(harmless(text if len(text) < 3 * _CONTEXT else f"{text[:_CONTEXT]} … {text[-_CONTEXT:]}"))
        else:
            shown.append(styled(f"[-{text}-]", "red") if change == "removed" else styled(f"{{+{text}+}}", "green"))
    say(margin + harmless(f"{difference.field}:"), "".join(shown))
