"""Prompts that Ollama cut without saying so."""

from collections.abc import Iterator
from itertools import accumulate

from ..records import Finding, Message, Run, Step
from .evidence import estimate_tokens, excerpt

_USUAL_CONTEXTS = {2**power for power in range(8, 19)}
_SURELY_MORE = 1.8  # How far an estimate must exceed the count. No tokenizer packs ordinary text that tightly.
_LEAST_MISSING = 100


def cut_prompts(run: Run) -> Iterator[Finding]:
    """One long message is cut to exactly `num_ctx`. In a conversation, old messages go, and the count is just small."""
    if not any(step.provider == "ollama" for step in run.steps):
        return
    for step, sent in prompt_sizes(run):
        read, window = step.input_tokens, step.settings.get("num_ctx")
        if step.provider != "ollama" or not read or step.cache_hit:
            continue
        is_full = read == window or (window is None and read in _USUAL_CONTEXTS and sent > read)
        could_overflow = sent * 2 > (window or 2048)
        if is_full or (could_overflow and sent > read * _SURELY_MORE and sent - read > _LEAST_MISSING):
            enough = context_for(max(sent, read + 1))
            about = f"of about {sent:,} " if sent > read else ""
            message = f"Ollama cut the prompt: the model read only {read:,} {about}tokens."
            fix = f"Set num_ctx to {enough}, or shorten the history and the tools' results."
            evidence = excerpt(step.prompt.added[0].content) if step.prompt and step.prompt.added else None
            yield Finding(
                "context_truncated", "error", step.index, message, fix, evidence=evidence, change={"num_ctx": enough}
            )


def context_for(tokens: int) -> int:
    """A power of two with room for a small model's tokenizer, and for the reply."""
    return 1 << (int(tokens * 1.5) + 256).bit_length()


def _tokens_in(message: Message) -> int:
    """Errs on the low side: runs of spaces and dashes pack tightly, and so does Chinese in some models."""
    text = message.content
    size = estimate_tokens(text) if text.isascii() else estimate_tokens(text) * 3 // 4
    return max(size - sum(text.count(run) for run in ("    ", "----", "====")), 0)


def prompt_sizes(run: Run) -> Iterator[tuple[Step, int]]:
    """Tools are left out, since some templates hide them after a result."""
    running_totals: dict[int | None, list[int]] = {None: [0]}
    for step in run.steps:
        if prompt := step.prompt:
            earlier = running_totals[prompt.base]
            sizes = [_tokens_in(message) for message in prompt.added]
            if prompt.dropped_lines is not None:
                sizes[0] += earlier[prompt.kept + 1] - earlier[prompt.kept]
            running_totals[step.index] = earlier[: prompt.kept] + list(accumulate(sizes, initial=earlier[prompt.kept]))
            yield step, running_totals[step.index][-1]
