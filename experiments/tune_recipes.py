"""Wording built from the training cases themselves, with no model to write it."""

import re

from msgspec import Struct
from msgspec.structs import replace

from ..agent_core.react_prompt import is_template
from .tune_records import ToolText, Wording
from .tune_terms import Vocabulary, is_chinese, terms_in, terms_in_name
from .tune_wording import Freedom

_PHRASES = {
    "about": ("Use for requests about {}.", "用于有关{}的请求。"),
    "not_for": ("Not for {}.", "不用于{}。"),
    "examples": ("For example: {}", "例如：{}"),
    "guide": ("For {}, call {}.", "有关{}，调用 {}。"),
    "always": ("Always answer by calling the tool that fits the request best.", "总是调用最合适的工具来回答。"),
    "when_fits": (
        "If a tool fits the request, call it. Do not answer from memory.",
        "有合适的工具就调用，不要凭记忆回答。",
    ),
    "only_if_fits": ("If no tool fits the request, answer without one.", "没有合适的工具时，直接回答。"),
    "loop": ("Never repeat a tool call. Once you have a result, answer.", "不要重复调用工具。拿到结果后就回答。"),
    "unknown_tool": ("Call only the tools listed, by their exact names.", "只调用列出的工具，名称必须完全一致。"),
    "tool_call_as_text": ("Make real tool calls. Never write one as text.", "请真正调用工具，不要把调用写成文字。"),
    "parse_error": (
        "Keep exactly to the reply format, with its English keywords.",
        "严格遵守回复格式，关键词保持英文。",
    ),
    "ungrounded_answer": ("Give figures exactly as the tools return them.", "数字必须与工具返回的结果完全一致。"),
    "empty_answer": ("End with a short answer in plain words.", "最后用简短的话给出回答。"),
}
ADVICE_FOR_FINDINGS = ("loop", "unknown_tool", "tool_call_as_text", "parse_error", "ungrounded_answer", "empty_answer")
_EMPTY_WORDS = {
    "handle",
    "request",
    "tool",
    "function",
    "func",
    "api",
    "thing",
    "stuff",
    "general",
    "helper",
    "processe",
    "quer",
    "input",
}

ByTool = dict[str, tuple[str, ...]]


class Recipe(Struct, frozen=True):
    """How to build a wording from the original one. The empty recipe gives the original."""

    terms: int = 0  # In each description.
    name_terms: int = 0  # In each name that does not say what its tool is for.
    renames_all: bool = False
    drops_original: bool = False
    more_terms: ByTool = {}
    not_for: ByTool = {}
    examples: ByTool = {}
    argument_values: ByTool = {}  # By "tool.argument".
    advice: tuple[str, ...] = ()  # Sentences for the prompt, by their key.
    has_guide: bool = False  # The prompt says which tool is for what.
    order: tuple[str, ...] = ()


class Builder:
    def __init__(self, freedom: Freedom, vocabulary: Vocabulary) -> None:
        self._freedom, self._original, self._vocabulary = freedom, freedom.original, vocabulary
        self._is_chinese = is_chinese([text for texts in vocabulary.requests.values() for text in texts])

    def build(self, recipe: Recipe) -> Wording:
        tools: list[ToolText] = []
        for tool in self._original.tools:
            taken = {name for other in (*self._original.tools, *tools) for name in (other.name, other.tool)}
            name, arguments = self._name(recipe, tool), self._arguments(recipe, tool)
            tools.append(
                ToolText(tool.tool, tool.name if name in taken else name, self._description(recipe, tool), arguments)
            )
        if recipe.order:
            tools.sort(key=lambda tool: recipe.order.index(tool.tool))
        examples = tuple(text for texts in recipe.examples.values() for text in texts)
        wording = self._freedom.applied(Wording(self._original.prompt, tuple(tools), examples))
        return replace(wording, prompt=self._prompt(recipe, wording)) if self._freedom.allows("prompt") else wording

    def _say(self, phrase: str, items: tuple[str, ...] | list[str] = (), *more: str) -> str:
        return _PHRASES[phrase][self._is_chinese].format(("、" if self._is_chinese else ", ").join(items), *more)

    def _name(self, recipe: Recipe, tool: ToolText) -> str:
        terms = [term.lower() for term in self._vocabulary.best_terms(tool.tool, 8) if term.isascii()]
        has_meaning = bool(terms_in_name(tool.name) - _EMPTY_WORDS) and not self._says_nothing(tool)
        keeps = not recipe.renames_all and (has_meaning or self._vocabulary.says_what_it_is_for(tool.tool, tool.name))
        name = "_".join(terms[: recipe.name_terms])
        return (
            tool.name if keeps or not name or name.startswith("tool_c") else name
        )  # Ollama finds that in <tool_call>.

    def _description(self, recipe: Recipe, tool: ToolText) -> str:
        own = tool.tool
        terms = list(dict.fromkeys([*self._vocabulary.best_terms(own, recipe.terms), *recipe.more_terms.get(own, ())]))
        parts = {
            "about": terms,
            "not_for": list(recipe.not_for.get(own, ())),
            "examples": _quoted(recipe.examples.get(own, ())),
        }
        added = [self._say(phrase, items) for phrase, items in parts.items() if items]
        drops = terms and (recipe.drops_original or self._says_nothing(tool))
        return " ".join([*([] if drops else [tool.description]), *added]).strip() if added else tool.description

    def _says_nothing(self, tool: ToolText) -> bool:
        is_shared = sum(other.description == tool.description for other in self._original.tools) > 1
        return is_shared or not set(terms_in(tool.description)) - _EMPTY_WORDS

    def _arguments(self, recipe: Recipe, tool: ToolText) -> tuple[tuple[str, str], ...]:
        def with_values(name: str, text: str) -> str:
            values = recipe.argument_values.get(f"{tool.tool}.{name}")
            return (
                f"{re.sub(r'(?<=[A-Za-z0-9])$', '.', text)} {self._say('examples', _quoted(values))}".strip()
                if values
                else text
            )

        return tuple((name, with_values(name, text)) for name, text in tool.arguments)

    def _prompt(self, recipe: Recipe, wording: Wording) -> str:
        lines = [self._say(key) for key in recipe.advice]
        for tool in wording.tools if recipe.has_guide else ():
            if terms := self._vocabulary.best_terms(tool.tool, 4):
                lines.append(self._say("guide", terms, tool.name))
        if not lines:
            return wording.prompt
        goes_first = self._freedom.has_tools_in_prompt or is_template(wording.prompt)  # Those end with the question.
        return "\n".join([*lines, wording.prompt] if goes_first else [wording.prompt, *lines]).lstrip()


def _quoted(texts: tuple[str, ...]) -> list[str]:
    return [f'"{text}"' for text in texts]
