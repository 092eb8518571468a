"""The starting prompts, and the text that our text agents are sent."""

import json
import tomllib
from functools import cache
from importlib.resources import files

from ..tracing.analysis.versions import function_of
from ..tracing.records import Json
from .setup import Setup

VARIABLES = ("tools", "tool_names", "input", "agent_scratchpad")
STARTER_TITLES = {
    "react": "Plain ReAct",
    "conversational": "Conversational ReAct",
    "json": "JSON actions",
    "few_shot": "Few-shot ReAct",
    "strict": "Strict tool use",
}
_MOST_SHOTS = 2


@cache
def _starters() -> Json:
    return tomllib.loads(files("steplens.data").joinpath("starters.toml").read_text("utf-8"))


def is_template(prompt: str) -> bool:
    return any(f"{{{name}}}" in prompt for name in VARIABLES)


def whole_prompt(prompt: str, setup: Setup, tools: list[Json]) -> str:
    """The system prompt, or a text agent's template. A prompt with any of the variables is that already."""
    if setup.dialect and is_template(prompt):
        return prompt
    form = _starters()["formats"][setup.dialect] if setup.dialect else ""
    if setup.starter == "few_shot":
        form = form.replace("{chat_history}", _shots(setup, tools) + "{chat_history}")
    rule = _starters()["strict"] if setup.starter == "strict" else ""
    return "\n\n".join(filter(None, [prompt, "" if rule in prompt else rule, form]))


def _shots(setup: Setup, tools: list[Json]) -> str:
    """Only with tools that are on offer. One for which we have no example gets an outline."""
    own_names, written = {shown: own for own, shown in setup.rename.items()}, _starters()["shots"]
    functions = {function["name"]: function for function in map(function_of, tools)}
    shots = {name: written[own_names.get(name, name)] for name in functions if own_names.get(name, name) in written}
    shots = shots or {name: _outline(function) for name, function in functions.items()}
    return "".join(
        f"An example:\nQuestion: {shot['question']}\nThought: I should use {name}.\nAction: {name}\n"
        f"Action Input: {json.dumps(shot['arguments'], ensure_ascii=False)}\nObservation: {shot['result']}\n"
        f"Thought: I can answer now\nFinal Answer: {shot['answer']}\n\n"
        for name, shot in list(shots.items())[:_MOST_SHOTS]
    )


def _outline(function: Json) -> Json:
    return {
        "question": f"(one that needs {function['name']})",
        "arguments": {name: f"(the {name})" for name in _arguments(function)},
        "result": "(its result)",
        "answer": "(what the result says)",
    }


def _arguments(function: Json) -> Json:
    return (function.get("parameters") or {}).get("properties") or {}


def render_tools(tools: list[Json]) -> str:
    return "\n".join(
        f"{function['name']} - {function.get('description') or ''}, args: {_arguments(function)!r}"
        for function in map(function_of, tools)
    )


def render_turns(turns: list[tuple[str, str]]) -> str:
    return "\n".join(f"User: {question}\nAssistant: {answer}" for question, answer in turns)


def render_history(turns: list[tuple[str, str]], notes: list[str]) -> str:
    lines = "\n".join(filter(None, [*notes, render_turns(turns)]))
    return f"Conversation so far:\n{lines}\n\n" if lines else ""
