"""The graphs that a preset can put around its agent: classifiers before it, and a critic after it."""

import operator
import re
from functools import partial
from typing import Annotated, Any, TypedDict

from langchain_core.language_models import BaseChatModel
from langchain_core.runnables import RunnableConfig
from langgraph.graph import END, START, StateGraph

from ..tracing.capture.payloads import answer_in
from ..tracing.diagnosis.evidence import counted
from .asides import ask_aside
from .current import current_run
from .loops import Answerer, Briefing
from .presets import Classifier, Critic

_ACCEPTED = re.compile(r"(?i:\A\W*(?:accept(?:ed)?\b|通过))|^\W*ACCEPT\W*\Z", re.M)


class _Sorting(TypedDict):
    task: str
    found: Annotated[dict[str, str], operator.or_]


def with_classifiers(agent: Answerer, model: BaseChatModel, classifiers: dict[str, Classifier]) -> Answerer:
    def classify(name: str, state: _Sorting) -> Any:
        choices = classifiers[name].choices
        prompt = f"{classifiers[name].prompt} Reply with one word: {', '.join(choices)}."
        reply = ask_aside(model, name, prompt, state["task"])
        chosen = re.search(rf"(?ai)\b(?:{'|'.join(map(re.escape, choices))})\b", reply)
        return {"found": {name: chosen[0].lower() if chosen else "unclear"}}

    steps: Any = [(name, partial(classify, name)) for name in classifiers]
    graph = StateGraph(_Sorting).add_sequence(steps).add_edge(START, steps[0][0]).compile()

    def answer(task: str, briefing: Briefing, config: RunnableConfig | None) -> Any:
        found = graph.invoke({"task": task, "found": {}}, config)["found"]
        note = f"About the latest message: {', '.join(f'its {name} is {choice}' for name, choice in found.items())}."
        return agent(task, Briefing(briefing.turns, [*briefing.notes, note]), config)

    return answer


class _Review(TypedDict, total=False):
    task: str
    briefing: Briefing
    output: str  # The latest draft.
    critique: str
    accepted: bool
    round: int


def with_critic(writer: Answerer, model: BaseChatModel, critic: Critic, max_rounds: int) -> Answerer:
    def write(state: _Review) -> _Review:
        task, briefing = state["task"], state["briefing"]
        if "critique" in state:
            briefing = Briefing([*briefing.turns, (task, state["output"])], briefing.notes)
            task = f"{critic.revision} {state['critique']}"
        return {"output": answer_in(writer(task, briefing, None)) or "", "round": state.get("round", 0) + 1}

    def review(state: _Review) -> _Review:
        asked = "\n".join([*(question for question, _ in state["briefing"].turns), state["task"]])
        critique = ask_aside(model, "critique", critic.prompt, f"Task: {asked}\nDraft: {state['output']}")
        return {"critique": critique, "accepted": bool(_ACCEPTED.search(critique))}

    def after_review(state: _Review) -> str:
        return END if state["accepted"] or state["round"] >= max_rounds else "writer"

    builder = StateGraph(_Review).add_sequence([("writer", write), ("critic", review)]).add_edge(START, "writer")
    graph = builder.add_conditional_edges("critic", after_review, ["writer", END]).compile()

    def answer(task: str, briefing: Briefing, config: RunnableConfig | None) -> Any:
        state = graph.invoke({"task": task, "briefing": briefing}, config)
        if not state["accepted"]:
            current_run.get().end_at_limit(
                f"The critic accepted no draft in {counted(max_rounds, 'round')}. Raise max_rounds to allow more."
            )
        return state["output"]

    return answer
