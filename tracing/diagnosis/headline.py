"""One sentence on how a run went."""

from ..records import Run
from .evidence import counted, first_line
from .rules import main_finding


def headline(run: Run) -> str:
    waiting = [step for step in run.steps if step.status in ("running", "abandoned")]
    where = f"step {waiting[-1].index} ({waiting[-1].name})" if waiting else None
    main = main_finding(run)
    if run.status == "running":
        return f"Waiting on {where}." if where else "Running."
    if run.status == "abandoned":
        last = f" after step {run.steps[-1].index} ({run.steps[-1].name})" if run.steps else ""
        return f"Its process died during {where}." if where else f"Its process died{last}."
    if run.status == "interrupted":
        return f"Paused for a person: {first_line(run.error, 300)}" if run.error else "Paused for a person."
    if run.status == "cancelled":
        return first_line(run.error) if run.source == "log" and run.error else "Stopped before it answered."
    if run.status == "limit" and main and main.kind != "limit":
        return f"Stopped at the limit. {main.message}"
    if run.status == "error" and not _is_explained(run):
        failed = next(
            (step for step in reversed(run.steps) if step.status == "error" and step.error == run.error), None
        )
        named = f"{run.error_type}: " if run.error_type and run.error_type != "SteplensError" else ""
        return (
            (f"{failed.name} (step {failed.index}) raised " if failed else "")
            + named
            + (first_line(run.error, 400) or "It failed.")
        )
    if main:
        return main.message if run.verdict == "failed" else f"Answered after a problem. {main.message}"
    return f"Answered with no errors, in {counted(run.model_calls, 'model call')} and {counted(run.tool_calls, 'tool call')}."


def _is_explained(run: Run) -> bool:
    """Whether a finding is about the error that ended the run, and not about an earlier one that was handled."""
    main = main_finding(run)
    calls = [step for step in run.steps if step.kind in ("model", "tool", "retriever")]
    return bool(main and calls and any(run.steps[i].error == run.error or i == calls[-1].index for i in main.steps))
