"""Chooses what an agent is told of earlier turns, and records that with the run."""

from hashlib import sha256

import msgspec
from langchain_core.language_models import BaseChatModel

from ..tracing.analysis.agents import MemoryUse, memory_of
from ..tracing.diagnosis.evidence import estimate_tokens
from ..tracing.units import shorten
from .asides import ask_aside
from .conversations import runs_in
from .current import CurrentRun
from .loops import Briefing, Turns
from .react_prompt import render_turns
from .setup import DEFAULT_MEMORY_TURNS, Setup

_SUMMARY_PROMPT = "Summarize this conversation in a few sentences, in its language. Keep names, numbers and wishes."
_LISTED_TURNS = 20
_RUNS_SEARCHED = 10  # For the latest summary. Turns that failed may lie between.


def briefing_for(run: CurrentRun, setup: Setup, model: BaseChatModel | None, task: str, history: Turns) -> Briefing:
    kind = setup.memory or "all"
    count = {"none": 0, "all": len(history)}.get(kind, setup.memory_turns or DEFAULT_MEMORY_TURNS)
    split = max(len(history) - count, 0)
    dropped, briefing = history[:split], Briefing(history[split:])
    use = MemoryUse(kind, _listed(briefing.turns), len(briefing.turns), _listed(dropped), len(dropped))
    if kind == "summary" and dropped and model:
        use.summary, use.summary_of = _summary(run, model, dropped), (len(dropped), _digest(dropped))
        briefing.notes.append(f"Summary of the earlier conversation: {use.summary}")
    if kind == "long_term":
        from .long_term import recall

        use.recalled, use.searched_by = recall(run, setup, task, briefing.turns)
        if use.recalled:
            briefing.notes.append("\n".join(["Remembered from earlier:", *use.recalled]))
    use.tokens = estimate_tokens("\n".join([*briefing.notes, render_turns(briefing.turns)]))
    use.dropped_tokens = estimate_tokens(render_turns(dropped))
    if history or setup.memory:
        run.label(memory=msgspec.to_builtins(use))
    return briefing


def _listed(turns: Turns) -> list[str]:
    return [f"{shorten(question, 100)} → {shorten(answer, 100)}" for question, answer in turns[-_LISTED_TURNS:]]


def _digest(turns: Turns) -> str:
    return sha256(ascii([list(turn) for turn in turns]).encode()).hexdigest()[:16]


def _summary(run: CurrentRun, model: BaseChatModel, turns: Turns) -> str:
    """The model reads only the last summary and the turns since."""
    covered, earlier = _latest_summary(run, turns)
    if covered == len(turns):
        return earlier
    text = "\n".join(filter(None, [earlier, render_turns(turns[covered:])]))
    return ask_aside(model, "summarization", _SUMMARY_PROMPT, text) or text  # An empty reply must lose nothing.


def _latest_summary(run: CurrentRun, turns: Turns) -> tuple[int, str]:
    """It is kept in its turn's run, and no longer fits once a turn that it covers is cleared or deleted."""
    conversation = run.block.recording.run.conversation
    for earlier in reversed(runs_in(run.database, conversation, _RUNS_SEARCHED) if conversation else []):
        use = memory_of(earlier)
        if use and use.summary and use.summary_of and use.summary_of[1] == _digest(turns[: use.summary_of[0]]):
            return use.summary_of[0], use.summary
    return 0, ""
