"""Warnings about time and size."""

from collections.abc import Iterator
from statistics import median

from ..records import Finding, Run, Step
from .evidence import counted, estimate_tokens, excerpt, turns

COLD_START_MS = 1000
SLOW_TOOL_MS = 1000
OVERSIZED_TOKENS = 2000
_SLOW_STEP_MS = 5000
_GROWN_TIMES, _GROWN_TOKENS = 4, 4000


def cold_starts(run: Run) -> Iterator[Finding]:
    for step in run.of_kind("model"):
        if step.load_ms is not None and step.load_ms >= COLD_START_MS and not step.reused:
            message = f"Loading {step.name} took {step.load_ms / 1e3:.1f} s."
            fix = "Keep it loaded with OLLAMA_KEEP_ALIVE=1h. Switching the model or num_ctx loads it again."
            yield Finding("cold_start", "warning", step.index, message, fix)


def carried_observations(run: Run) -> Iterator[tuple[Step, int, list[Step]]]:
    """Oversized Observations, each with its tokens and the later calls that were large enough to hold it."""
    large = [
        step for step in run.steps if step.kind in ("tool", "retriever") and len(step.output or "") >= OVERSIZED_TOKENS
    ]
    calls = turns(run) if large else []
    for step in sorted(large, key=lambda step: -len(step.output or ""))[:20]:
        tokens = estimate_tokens(step.output or "")
        later = [
            call
            for call in calls
            if call.index > step.index and not call.reused and (call.input_tokens or tokens) >= tokens * 0.7
        ]
        if tokens >= OVERSIZED_TOKENS and later:
            yield step, tokens, later


def context_growth(run: Run) -> Iterator[Finding]:
    sizes = [(step.input_tokens, step.index) for step in turns(run) if step.input_tokens]
    if len(sizes) < 2:
        return
    first, (largest, index) = sizes[0][0], max(sizes)
    if largest >= first * _GROWN_TIMES and largest - first >= _GROWN_TOKENS:
        message = f"The prompt grew from {first:,} to {largest:,} tokens."
        if carried := next(carried_observations(run), None):
            step, tokens, later = carried
            fix = f"Shorten the result of {step.name} in step {step.index}: about {tokens:,} tokens, sent again in {counted(len(later), 'call')}."
            yield Finding(
                "context_growth", "warning", index, message, fix, "observation", step.name, excerpt(step.output)
            )
        else:
            yield Finding(
                "context_growth",
                "warning",
                index,
                message,
                "Summarise or trim the history as the run goes on.",
                "history",
            )


def slow_steps(run: Run) -> Iterator[Finding]:
    """A tool that takes most of the run, or a model call far slower than the run's others."""
    timed = {
        step.index: step.duration_ms - (step.load_ms or 0)
        for step in run.steps
        if step.duration_ms is not None and step.kind in ("model", "tool", "retriever") and not step.reused
    }
    if not timed or max(timed.values()) < _SLOW_STEP_MS or not run.duration_ms:
        return
    delegating = {parent.index for step in run.of_kind("model") for parent in run.ancestors(step)}
    replies = [ms for index, ms in timed.items() if run.steps[index].kind == "model"]
    usual = median(replies) if len(replies) > 2 else float("inf")
    for index, ms in timed.items():
        step = run.steps[index]
        if ms < _SLOW_STEP_MS or ms < run.duration_ms * 0.4 or index in delegating:
            continue
        message = f"{step.name} took {ms / 1e3:.1f} s, {min(ms / run.duration_ms, 1):.0%} of the run."
        if step.kind != "model":
            yield Finding(
                "slow_step", "warning", index, message, f"Cache {step.name}, or give it a timeout.", "tool", step.name
            )
        elif ms > usual * 3:
            reads_long = (step.prefill_ms or 0) > (step.decode_ms or ms)
            fix = (
                "Most of it went on reading the prompt: shorten that."
                if reads_long
                else "Ask for a shorter reply, or cap its tokens."
            )
            yield Finding("slow_step", "warning", index, message, fix, "model")
