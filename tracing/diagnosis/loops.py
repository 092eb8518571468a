"""Runs that go round in circles, and the limits that end them."""

from collections import defaultdict
from collections.abc import Iterator

from ..outcomes import is_blocked_by_limit
from ..records import Finding, Run, Step
from .evidence import counted, excerpt, first_line, request_key, turns

_REPEATS = 3


def loops(run: Run) -> Iterator[Finding]:
    """Equal requests need not be neighbours, so this also finds a loop that alternates between two tools."""
    results = {(step.requested_by, step.call_id or step.name): step for step in run.of_kind("tool")}
    repeats: dict[tuple[int | None, str], list[tuple[Step, Step | None]]] = defaultdict(list)
    agent_of: dict[int | None, int | None] = {None: None}
    shows_only_tools = not any(step.actions for step in run.steps)
    for step in run.steps:
        agent_of[step.index] = step.index if step.kind in ("agent", "tool") else agent_of[step.parent]
        for action in step.actions:
            result = results.get((step.index, action.id or action.tool))
            repeats[agent_of[step.index], request_key(action.tool, action.arguments)].append((step, result))
        if step.kind == "tool" and shows_only_tools and step.input is not None:
            repeats[agent_of[step.parent], request_key(step.name, step.input)].append((step, step))
    for (_, key), requests in repeats.items():
        if len(requests) >= _REPEATS and not _shows_progress([result for _, result in requests]):
            tool, _, arguments = key.partition("\n")
            steps = sorted({step.index for request in requests for step in request if step})
            message = f"The model asked {tool} the same thing {len(requests)} times (steps {steps[0]} to {steps[-1]})."
            last = next((result for _, result in reversed(requests) if result and result.output is not None), None)
            if last and last.status == "error":
                fix = f"{tool} kept failing in the same way. Make its error say what to change, or when to give up."
            else:
                fix = f"The model does not see the result of {tool} as an answer. Make the result plainer, and tell it not to repeat a call."
            change = {"prompt_addition": "Never repeat a tool call. Once you have a result, use it to answer."}
            yield Finding(
                "loop",
                "error",
                requests[_REPEATS - 1][0].index,
                message,
                fix,
                "",
                tool,
                excerpt(arguments),
                steps,
                change,
            )


def _shows_progress(results: list[Step | None]) -> bool:
    """As in polling, or in a retry that works in the end: the last result is one not seen before."""
    seen = [result.output or result.error or "" for result in results if result and result.status in ("ok", "error")]
    last = next((result for result in reversed(results) if result and result.status in ("ok", "error")), None)
    return len(seen) > 1 and last is not None and last.status == "ok" and seen[-1] not in seen[:-1]


def limits(run: Run) -> Iterator[Finding]:
    calls = turns(run)
    last = calls[-1].index if calls else None
    fix = "If it was making progress, raise the limit. If not, fix what kept it going round."
    if run.status == "limit":
        message = (
            f"Stopped at a limit after {counted(len(calls), 'model call')}: {first_line(run.error).partition('. ')[0]}"
        )
        yield Finding("limit", "error", last, message.rstrip(": .") + ".", fix, "run", evidence=excerpt(run.error))
    elif run.status == "error" and "early_stopping_method" in (run.error or ""):
        message = "The agent reached its limit, and its early_stopping_method does not work for this kind of agent."
        fix = 'Use early_stopping_method="force", and raise max_iterations if it was making progress.'
        yield Finding("limit", "error", last, message, fix, "early_stopping", evidence=excerpt(run.error))
    for step in run.steps:
        if step.kind == "agent" and step.status == "limit" and run.status != "limit":
            message = f"The sub-agent {step.name} stopped at a limit."
            yield Finding("limit", "error", step.index, message, fix, "sub_agent", step.name, excerpt(step.error))
        elif step.kind == "tool" and is_blocked_by_limit(step.error or step.output) and run.status != "limit":
            message = f"A call to {step.name} was blocked by the tool call limit."
            yield Finding("limit", "error", step.index, message, fix, "tool_calls", step.name, excerpt(step.output))
