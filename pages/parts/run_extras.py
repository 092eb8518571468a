"""The Trace page's sections that only some runs have."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any

from markupsafe import Markup

from ...tracing import units
from ...tracing.analysis.agents import MemoryUse, Share, memory_of, path_of, shares_of
from ...tracing.records import Run, Step
from ...tracing.store.database import Database
from . import html, view
from .path_chart import path_chart

_MOST_ROWS = 50


def extra_sections(database: Database, run: Run) -> dict[str, Callable[[], None]]:
    """What draws each section, by its tab's title."""
    sections: dict[str, Callable[[], None]] = {}
    if len(shares := shares_of(run)) > 1:
        sections["Who did what"] = partial(_who_did_what, run, shares)
    if memory := memory_of(run):
        sections["Memory"] = partial(_memory, memory)
    return sections


def _who_did_what(run: Run, shares: list[Share]) -> None:
    handed_over = sorted((step for share in shares for step in share.turns), key=lambda step: step.index)
    view.show(
        shares_table(run, shares),
        html.faint("Each row counts its own model and tool calls, and not those of an agent that it asked."),
        html.div(html.tag("b", "Path taken"), html.faint("Each number is a step. Click it to open it."), css="row"),
        path_chart(path_of(run), run.id),
        [_hand_over(step) for step in handed_over[:_MOST_ROWS]],
        key="who",
    )


def shares_table(run: Run, shares: list[Share]) -> Markup:
    heads = ("Who", "Tools used", "Model calls", "Time", "Tokens", "Cost")
    rows = [(html.href("trace", run=run.id, step=share.first_step), _cells(share)) for share in shares[:_MOST_ROWS]]
    return html.table(heads, rows, right=heads[2:], wide="Tools used")


def _cells(share: Share) -> list[Any]:
    used = Counter(step.name for step in share.tools)
    return [
        html.tag("b", units.shorten(share.name, 40)),
        ", ".join(name + f" × {count}" * (count > 1) for name, count in used.items()) or "none",
        len(share.models),
        units.duration(share.duration_ms),
        units.number(share.tokens),
        units.dollars(share.cost_usd),
    ]


def _hand_over(step: Step) -> Markup:
    texts = (("Was asked", units.as_shown(step.input)), ("Gave", step.output or step.error))
    return html.div(
        html.div(
            html.tag("b", step.name), html.faint(f"step {step.index} · {units.duration(step.duration_ms)}"), css="row"
        ),
        html.fields((label, text and html.text_block(text, most=600)) for label, text in texts),
        css="turn stack",
        tone="agent",
    )


def _memory(memory: MemoryUse) -> None:
    rows = [
        ("Summary", memory.summary and html.text_block(memory.summary)),
        ("Recalled", _listed(memory.recalled, len(memory.recalled))),
        ("Kept", _listed(memory.kept, memory.kept_turns)),
        ("Summarized" if memory.summary else "Dropped", _listed(memory.dropped, memory.dropped_turns)),
    ]
    cost = (
        f"Memory added about {memory.tokens:,} tokens to each of the agent's prompts."
        + f" The turns left out would have added about {memory.dropped_tokens:,}." * bool(memory.dropped_turns)
        + " These are estimates from the text's length."
    )
    view.show(html.tag("b", memory.sentence()), html.fields(rows), html.div(html.faint(cost)), key="memory")


def _listed(texts: list[str], count: int) -> Markup | None:
    earlier = html.faint(f"{count - len(texts):,} earlier, and:") if count > len(texts) else None
    return html.div(earlier, [html.text_block(text) for text in texts], css="stack") if texts else None
