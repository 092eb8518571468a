"""Proposals from a writer model, by the gepa library's reflective search. Our own loop judges them."""

import dataclasses
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

from msgspec.structs import replace

from ..agent_core.setup import Setup
from ..tracing.errors import SteplensError
from ..tracing.redaction import clean
from .definition import digest
from .judging import ask_model
from .records import Trial
from .tune_bench import Halt
from .tune_records import Wording
from .tune_search import Search
from .tune_terms import without_secrets

Texts = dict[str, str]
"""gepa's form of a wording: each text by what it is, such as "description of lookup"."""

_PROMPT = "system prompt"
_LONGEST_TEXT = 1500
_CASES_A_REFLECTION = 6
_TEMPLATE = """An assistant chooses among tools and answers requests. This is the {part}:
```
<curr_param>
```
The assistant's tools are: {tools}.

These are some requests, what the assistant did, and what was wrong:
```
<side_info>
```
Write a better {part}. Keep every fact in it. Say what is general, and quote no request. Keep it short.
Reply with only the new text, within ``` marks."""


def require_gepa() -> None:
    if find_spec("gepa") is None:
        raise SteplensError(
            'A writer model needs the gepa library, which needs Python 3.14: run pip install "gepa>=0.1.4" there, or name no writer.'
        )


class Writer:
    """Also the adapter, the component selector and the logger that gepa asks for."""

    propose_new_texts = None  # gepa's own reflection is used.

    def __init__(self, search: Search, setup: Setup, key: str | None, replies: Texts, keep: Callable[[str, str], None]):
        self._search, self._setup, self._replies, self._keep = search, setup, dict(replies), keep
        self._context = dataclasses.replace(search.bench.context, typed_key=key)
        self._start = search.best
        self._problem: str | None = None
        self._turn = 0

    def run(self, seed: int) -> None:
        from gepa.api import optimize

        texts, cases = self._texts(), self._search.sample
        if not (texts and self._search.failing):
            return
        tools = ", ".join(tool.name for tool in self._start.tools) or "none"
        options: dict[str, Any] = {
            "adapter": self,
            "reflection_lm": self._ask,
            "module_selector": self._select,
            "logger": self,
        }
        try:
            optimize(
                texts,
                cases,
                reflection_minibatch_size=min(_CASES_A_REFLECTION, len(cases)),
                reflection_prompt_template={part: _TEMPLATE.format(part=part, tools=tools) for part in texts},
                max_metric_calls=4 * self._search.bench.budget.limit,  # It counts known results too. The cap is ours.
                seed=seed,
                **options,
            )
        except Halt:
            if self._problem:
                raise SteplensError(f"The writer did not answer. {self._problem} The search can be resumed.") from None

    def _texts(self) -> Texts:
        allows, texts = self._search.freedom.allows, {}
        for tool in self._start.tools:
            if allows("descriptions", tool.tool):
                texts[f"description of {tool.name}"] = tool.description
            if allows("arguments", tool.tool):
                texts |= {f"description of {tool.name}.{name}": text for name, text in tool.arguments}
        is_free = allows("prompt") and not self._search.freedom.has_tools_in_prompt and "{" not in self._start.prompt
        return texts | ({_PROMPT: self._start.prompt} if is_free else {})

    def _wording(self, texts: Texts) -> Wording:
        def text(part: str, old: str) -> str:
            new = texts.get(part, old)
            return new if 0 < len(new) <= len(old) + _LONGEST_TEXT else old

        tools = tuple(
            replace(
                tool,
                description=text(f"description of {tool.name}", tool.description),
                arguments=tuple(
                    (name, text(f"description of {tool.name}.{name}", old)) for name, old in tool.arguments
                ),
            )
            for tool in self._start.tools
        )
        prompt = text(_PROMPT, self._start.prompt)
        whole = " ".join([prompt, *(tool.description for tool in tools)])
        return Wording(prompt, tools, tuple(case.input for case in self._search.cases.values() if case.input in whole))

    def evaluate(self, batch: list[int], candidate: Texts, capture_traces: bool = False) -> Any:
        from gepa.core.adapter import EvaluationBatch

        wording = self._wording(candidate)
        by_case = self._search.bench.trials(wording, batch)
        if set(batch) == set(self._search.sample):  # gepa tries on all cases only what did better on a few.
            self._search.consider("The writer's proposal", wording)
        if not self._search.failing:
            raise Halt
        trials = [by_case[case] for case in batch]
        return EvaluationBatch(trials, [float(bool(trial.passed)) for trial in trials], trials)

    def _select(self, state: Any, trials: list[Trial], scores: Any, number: int, candidate: Texts) -> list[str]:
        """In turn, each text that a failed trial points at."""
        shown = {tool.tool: tool.name for tool in self._start.tools}
        blamed = []
        for trial in (trial for trial in trials if not trial.passed):
            arguments = [check.subject.rpartition(".") for check in trial.checks if check.subject]
            blamed += [f"description of {shown.get(tool)}.{name}" for tool, _, name in arguments]
            blamed += [
                f"description of {shown.get(tool)}"
                for tool in (*self._search.cases[trial.case].named_tools, *trial.tools)
            ]
        parts = [part for part in dict.fromkeys([*blamed, _PROMPT]) if part in candidate] or list(candidate)
        self._turn += 1
        return [parts[(self._turn - 1) % len(parts)]]

    def make_reflective_dataset(self, candidate: Texts, results: Any, parts: list[str]) -> dict[str, list[Texts]]:
        shown = {tool.tool: tool.name for tool in self._start.tools}
        records = []
        for trial in results.trajectories:
            case = self._search.cases[trial.case]
            record = {
                "Request": case.input,
                "Tools expected": ", ".join(shown.get(tool, tool) for tool in case.named_tools),
                "Tools called": ", ".join(shown.get(tool, tool) for tool in trial.tools) or "none",
                "Answer": trial.answer,
                "Findings": ", ".join(trial.findings),
                "Result": "Right." if trial.passed else f"Wrong. {trial.reason}",
            }
            records.append({name: without_secrets(text) for name, text in record.items() if text})
        return dict.fromkeys(parts, records)

    def _ask(self, prompt: str) -> str:
        if (key := digest(prompt)) not in self._replies:
            run = self._search.bench.call(
                1, lambda _: ask_model("writer", self._setup, [("user", prompt)], self._context)
            )
            if run.status != "ok":
                self._problem = next((finding.message for finding in run.findings), run.error or run.status)
                raise Halt
            self._replies[key] = clean(run.output or "")
            self._keep(key, self._replies[key])
        return self._replies[key]

    def log(self, message: str) -> None:
        """gepa would print to standard output."""
