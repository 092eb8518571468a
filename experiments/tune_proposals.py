"""What to try next, from what went wrong in the best wording's own trials."""

from collections import Counter
from collections.abc import Callable, Iterator

from msgspec.structs import replace

from ..tracing.units import as_shown
from .cases import Case
from .records import Trial
from .tune_recipes import ADVICE_FOR_FINDINGS, ByTool, Recipe
from .tune_records import Wording
from .tune_terms import Vocabulary, is_quotable

FIRST = Recipe(terms=6, name_terms=2)
_MANY_TERMS, _FEW_TERMS, _MOST_VALUES = 12, 4, 3

Proposal = tuple[str, Recipe]


def vocabulary_of(cases: dict[int, Case], trials: dict[int, Trial]) -> Vocabulary:
    """A case that names no tool belongs to those with which it passed."""
    requests: dict[str, list[str]] = {}
    for position, case in cases.items():
        used = trials[position].tools if position in trials and trials[position].passed else []
        for tool in case.named_tools or dict.fromkeys(used) or [""]:
            requests.setdefault(tool, []).append(case.input)
    return Vocabulary(requests)


class Lessons:
    """Reads the trials of one wording. It is given training cases only."""

    def __init__(self, cases: dict[int, Case], trials: dict[int, Trial], vocabulary: Vocabulary, wording: Wording):
        self._cases, self._vocabulary = cases, vocabulary
        self._order = [tool.tool for tool in wording.tools]
        self._arguments = {tool.tool: list(dict(tool.arguments)) for tool in wording.tools}
        self._failed = [(cases[position], trial) for position, trial in trials.items() if trial.passed is False]
        self._missed: dict[str, list[str]] = {}  # The requests that a tool should have had.
        self._taken: dict[str, list[tuple[str, str]]] = {}  # Those that it took, each with the tool that they were for.
        for case, trial in self._failed:
            for tool in (tool for tool in case.named_tools if tool not in trial.tools):
                self._missed.setdefault(tool, []).append(case.input)
                for taker in (each for each in self._order if each in trial.tools and each not in case.named_tools):
                    self._taken.setdefault(taker, []).append((tool, case.input))

    def advice_on_calling(self, recipe: Recipe) -> Iterator[Proposal]:
        if any(case.named_tools and not trial.tools for case, trial in self._failed):
            key = "always" if all(case.named_tools for case in self._cases.values()) else "when_fits"
            yield "Tell the model to call a tool", _advised(recipe, key)
        if any(case.expected_tools == [] and trial.tools for case, trial in self._failed):
            yield "Tell the model when to use no tool", _advised(recipe, "only_if_fits")

    def advice_on_findings(self, recipe: Recipe) -> Iterator[Proposal]:
        found = Counter(kind for _, trial in self._failed for kind in trial.findings if kind in ADVICE_FOR_FINDINGS)
        for kind, _ in found.most_common(2):
            yield f"Advise against {kind}", _advised(recipe, kind)

    def argument_values(self, recipe: Recipe) -> Iterator[Proposal]:
        wrong = [check.subject for _, trial in self._failed for check in trial.checks if check.subject]
        refusing = [tool for _, trial in self._failed for tool in trial.bad_arguments]
        wrong += [f"{tool}.{name}" for tool in refusing for name in self._arguments.get(tool, ())]
        values: ByTool = {}
        for subject in dict.fromkeys(wrong):
            tool, _, name = subject.rpartition(".")
            expected = [(case.expected_arguments or {}).get(tool, {}) for case in self._cases.values()]
            shown = Counter(filter(is_quotable, (as_shown(each[name]) for each in expected if name in each)))
            values[subject] = tuple(value for value, _ in shown.most_common(_MOST_VALUES))
        yield (
            "Show values for the arguments that were wrong",
            replace(recipe, argument_values=recipe.argument_values | values),
        )

    def guide(self, recipe: Recipe) -> Iterator[Proposal]:
        yield "Say in the prompt which tool is for what", replace(recipe, has_guide=True)

    def missed_terms(self, recipe: Recipe) -> Iterator[Proposal]:
        terms = {tool: tuple(self._vocabulary.best_terms(tool, 4, texts)) for tool, texts in self._missed.items()}
        yield "Add the terms of the missed requests", replace(recipe, more_terms=_merged(recipe.more_terms, terms))

    def order(self, recipe: Recipe) -> Iterator[Proposal]:
        """Small models favour the tools that come first."""

        def need(tool: str) -> int:
            return len(self._taken.get(tool, ())) - len(self._missed.get(tool, ()))

        yield "Put the most missed tools first", replace(recipe, order=tuple(sorted(self._order, key=need)))

    def names(self, recipe: Recipe) -> Iterator[Proposal]:
        yield "Name every tool after three terms", replace(recipe, name_terms=3, renames_all=True)

    def examples(self, recipe: Recipe) -> Iterator[Proposal]:
        typical = {tool: tuple(self._vocabulary.typical_requests(tool, 2)) for tool in self._missed}
        yield "Add example requests to the missed tools", replace(recipe, examples=typical | recipe.examples)

    def not_for(self, recipe: Recipe) -> Iterator[Proposal]:
        terms = {
            taker: tuple(term for tool, text in taken for term in self._vocabulary.best_terms(tool, 1, [text]))[:4]
            for taker, taken in self._taken.items()
        }
        yield "Say what the confused tools are not for", replace(recipe, not_for=_merged(recipe.not_for, terms))

    def other_shapes(self, recipe: Recipe) -> Iterator[Proposal]:
        yield f"Use {_MANY_TERMS} terms a tool", replace(recipe, terms=_MANY_TERMS)
        yield (
            "Replace the original descriptions",
            replace(recipe, terms=recipe.terms or FIRST.terms, drops_original=True),
        )
        yield "Name every tool after one term", replace(recipe, name_terms=1, renames_all=True)


MOVES: tuple[Callable[[Lessons, Recipe], Iterator[Proposal]], ...] = (
    Lessons.advice_on_calling,
    Lessons.argument_values,
    Lessons.advice_on_findings,
    Lessons.guide,
    Lessons.names,
    Lessons.order,
    Lessons.missed_terms,
    Lessons.examples,
    Lessons.not_for,
    Lessons.other_shapes,
)


def simpler(recipe: Recipe) -> Iterator[Proposal]:
    """Each is kept if it does no worse."""
    yield "Leave out the example requests", replace(recipe, examples={})
    yield "Leave the guide out of the prompt", replace(recipe, has_guide=False)
    yield f"Use only {_FEW_TERMS} terms a tool", replace(recipe, terms=min(recipe.terms, _FEW_TERMS))


def _advised(recipe: Recipe, key: str) -> Recipe:
    return replace(recipe, advice=tuple(dict.fromkeys([*recipe.advice, key])))


def _merged(old: ByTool, new: ByTool) -> ByTool:
    return {tool: tuple(dict.fromkeys([*old.get(tool, ()), *new.get(tool, ())])) for tool in old | new}
