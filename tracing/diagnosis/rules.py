"""Applies every rule, each a pure function of the run's records, and gives the verdict."""

from collections.abc import Callable, Iterable

from ..records import Finding, Run, Verdict
from . import answers, context, loops, replies, speed, tools

RULES_VERSION = 1
"""Raise this whenever a rule or any other derived data changes: stored runs are then diagnosed again."""

ERROR_KINDS = (
    *("parse_error", "unknown_tool", "invalid_args", "malformed_tool_call", "tool_call_as_text", "tool_error"),
    *("model_error", "structured_output_error", "loop", "limit", "truncated", "context_truncated", "empty_answer"),
    "invented_observation",
)
KINDS = (*ERROR_KINDS, "no_tool_used", "ungrounded_answer", "cold_start", "context_growth", "slow_step")

_RULES: tuple[Callable[[Run], Iterable[Finding]], ...] = (
    replies.model_errors,
    replies.parse_errors,
    replies.schema_errors,
    replies.malformed_calls,
    replies.truncated_replies,
    replies.invented_observations,
    tools.tool_failures,
    tools.json_in_first_argument,
    loops.loops,
    loops.limits,
    context.cut_prompts,
    answers.empty_answers,
    answers.placeholder_answers,
    answers.tool_calls_as_text,
    answers.skipped_actions,
    answers.no_tool_used,
    answers.ungrounded_answers,
    speed.cold_starts,
    speed.context_growth,
    speed.slow_steps,
)


def diagnose(run: Run) -> Run:
    """Fills in the run's findings, errors first, and its verdict."""
    by_cause: dict[tuple[str, ...], Finding] = {}
    for rule in _RULES:
        for finding in rule(run):
            first = by_cause.setdefault((finding.kind, finding.severity, finding.cause, finding.tool or ""), finding)
            finding.steps = finding.steps or ([] if finding.step is None else [finding.step])
            if first is not finding:
                first.steps += finding.steps
    last = len(run.steps)
    run.findings = sorted(by_cause.values(), key=lambda f: (f.severity != "error", last if f.step is None else f.step))
    run.verdict = _verdict(run)
    return run


def _verdict(run: Run) -> Verdict | None:
    if run.status in ("running", "interrupted", "cancelled"):
        return None
    if run.status != "ok" or not answers.has_usable_answer(run):
        return "failed"
    return "recovered" if any(finding.severity == "error" for finding in run.findings) else "clean"


def main_finding(run: Run) -> Finding | None:
    """The error to fix first: for a failed run the last cause, and a limit or an empty answer only for want of one."""
    errors = [finding for finding in run.findings if finding.severity == "error"]
    causes = [finding for finding in errors if finding.kind not in ("limit", "empty_answer")] or errors
    if run.verdict == "failed":
        return max(
            causes,
            key=lambda f: (max(f.steps, default=-1), f.kind == "loop" or bool(f.change.get("max_tokens"))),
            default=None,
        )
    return causes[0] if causes else None
