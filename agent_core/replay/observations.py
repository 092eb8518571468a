"""The results that a recording holds, by the call that got them."""

from collections import Counter
from typing import Any

from msgspec import Struct

from ...tracing.diagnosis.evidence import request_key
from ...tracing.dialects import json_object_in
from ...tracing.records import Run


class Observation(Struct, omit_defaults=True):
    tool: str
    arguments: Any
    output: str
    failed: bool = False


def observations_in(run: Run) -> list[Observation]:
    """By the arguments that the model gave, which a person or a middleware may have changed before the tool ran."""
    found = []
    for step in run.of_kind("tool"):
        if step.output is not None and step.status in ("ok", "error"):
            asked = () if step.requested_by is None else run.steps[step.requested_by].actions
            same = [action for action in asked if action.tool == step.name and action.id == step.call_id]
            found.append(
                Observation(
                    step.name, same[0].arguments if len(same) == 1 else step.input, step.output, step.status == "error"
                )
            )
    return found


def call_key(tool: str, arguments: Any) -> str:
    """JSON means the same whether or not an agent's parser has read it."""
    if isinstance(arguments, str) and arguments.lstrip().startswith("{") and arguments.rstrip().endswith("}"):
        arguments = json_object_in(arguments) or arguments
    return request_key(tool, arguments)


class RecordedResults:
    """A call that was made several times, as in polling, gets its results in turn, and then the last one again."""

    def __init__(self, recordings: list[list[Observation]], used: list[Observation]) -> None:
        self._results: dict[str, list[Observation]] = {}
        for observations in recordings:  # A fork comes before its origin, which may have gone further.
            by_call: dict[str, list[Observation]] = {}
            for observation in observations:
                by_call.setdefault(call_key(observation.tool, observation.arguments), []).append(observation)
            for key, results in by_call.items():
                known = self._results.setdefault(key, [])
                known += results[len(known) :]
        self._turns = Counter(call_key(observation.tool, observation.arguments) for observation in used)

    def take(self, tool: str, arguments: Any) -> Observation | None:
        key = call_key(tool, arguments)
        if key not in self._results:
            return None
        self._turns[key] += 1
        return self._results[key][min(self._turns[key], len(self._results[key])) - 1]

    def add(self, observation: Observation) -> None:
        self._results.setdefault(call_key(observation.tool, observation.arguments), []).append(observation)

    def replace(self, recorded: Observation | None, typed: Observation) -> None:
        results = self._results.setdefault(call_key(typed.tool, typed.arguments), [])
        results[:] = [typed if result is recorded else result for result in results] or [typed]
