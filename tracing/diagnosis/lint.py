"""Checks a prompt and its tools without calling a model. The results have the shape of findings."""

import json
import re
from collections.abc import Iterator
from difflib import get_close_matches
from itertools import combinations

from msgspec import Struct

from ..analysis.versions import function_of, instructions_in
from ..dialects import tools_in_prompt
from ..prompts import messages_of
from ..records import Dialect, Finding, Json, Run, Severity, Step
from .context import context_for
from .evidence import estimate_tokens, excerpt, listed

_VARIABLES = ("tools", "tool_names", "input", "agent_scratchpad")
_NAME = r"[A-Za-z][A-Za-z0-9_-]{1,63}"
_CALLED_A_TOOL = re.compile(
    rf"(?P<a>{_NAME})[`'\"”」]? ?(?:工具|函数)|(?:工具|调用) ?[`'\"“「]?(?P<b>{_NAME})|(?P<c>{_NAME})[`'\"]? (?:tool|function)\b"
    rf"|(?i:tool|call|use|invoke|using|calling)(?: the)? [`'\"]?(?P<d>{_NAME})|^Action: ?(?P<e>{_NAME})$",
    re.M | re.ASCII,
)
_CODE_LIKE = re.compile(r"[a-z0-9]_[a-z]|[a-z][A-Z]")
_VALID_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
_WORD = re.compile(r"[a-z0-9]+|[\u4e00-\u9fff]")
_EMPTY_WORDS = frozenset(
    _WORD.findall(
        """a an the this that it is are for to of and or with on in use used useful tool tools function helper general
        does do handles handle process processes request requests stuff thing things data input various some something
        get gets info information run runs todo tbd when you need call 一个这是用于的工具处理请求函数数据信息有做些事情东西"""
    )
)


class AgentText(Struct):
    """What an agent's model is shown, and what is known of that model."""

    prompt: str | None
    tools: list[Json]  # In OpenAI's format.
    dialect: Dialect | None = None
    knows_tools: bool = True
    passes_one_string: bool = False  # As LangChain's own ReAct parser does.
    is_rendered: bool = False  # The prompt is as it was sent, with its variables filled in.
    provider: str | None = None
    supports_tools: bool | None = None
    num_ctx: int | None = None


def recorded_text(run: Run, step: Step) -> AgentText:
    messages = messages_of(run, step)
    text = AgentText(instructions_in(step, messages, run.input), step.tools, step.dialect, is_rendered=True)
    text.provider, text.num_ctx, text.knows_tools = step.provider, step.settings.get("num_ctx"), bool(step.tools)
    if step.dialect:
        for tool in tools_in_prompt("\n\n".join(message.content for message in messages)):
            # A prompt shows at most the arguments' names, so their descriptions are not asked for.
            parameters = {
                "properties": {name: {"description": name} for name in tool.parameters or ()},
                "required": tool.required,
            }
            text.tools = [*text.tools, {"name": tool.name, "description": tool.description, "parameters": parameters}]
        text.knows_tools = bool(text.tools)
        text.passes_one_string = step.dialect != "json" and step.dialect != "freeform" and "setup" not in run.labels
    return text


def lint(agent: AgentText) -> list[Finding]:
    tools = [function_of(tool) for tool in agent.tools]
    found = [
        *_unknown_names(agent, [str(tool.get("name")) for tool in tools], tools),
        *_weak_descriptions(tools),
        *_similar_descriptions(tools),
        *_arguments(agent, tools),
        *_invalid_names(agent, tools),
        *_template(agent),
        *_model(agent, tools),
    ]
    return sorted(found, key=lambda finding: finding.severity != "error")


def _properties(tool: Json) -> Json:
    return (tool.get("parameters") or {}).get("properties") or {}


def _unknown_names(agent: AgentText, names: list[str], tools: list[Json]) -> Iterator[Finding]:
    """A word counts as a tool's name if it is spelt like a real one, or like code and is called a tool."""
    prompt = agent.prompt or ""
    known = {*names, *_VARIABLES, *(argument for tool in tools for argument in _properties(tool))}
    for found in _CALLED_A_TOOL.finditer(prompt if agent.knows_tools else ""):
        word = found[found.lastgroup or 0]
        is_code = bool(_CODE_LIKE.search(word))
        close = get_close_matches(word, names, 1, 0.75 if is_code else 0.85)
        is_plain_word = not is_code and any(word.lower().removesuffix("s") in name.lower() for name in names)
        if word in known or is_plain_word or not (close or ("_" in word and _is_about_tools(found))):
            continue
        known.add(word)
        fix = f"Write {close[0]}." if close else f"Add that tool, or name one of {listed(names) or 'no tools'}."
        change = {"prompt": prompt.replace(word, close[0])} if close else {}
        message = f"The prompt names {word}, which is not a tool."
        yield Finding(
            "unknown_tool", "error", None, message, fix, "prompt", word, excerpt(prompt, found.start()), change=change
        )


def _is_about_tools(found: re.Match[str]) -> bool:
    """After "use", only a word that begins like an action does: "use snake_case" names no tool."""
    verb = re.match(
        r"(?:get|set|send|search|find|look|fetch|query|create|list|check|read|write|calc|web|run)",
        found[found.lastgroup or 0],
    )
    return found.lastgroup != "d" or not found[0].lower().startswith("us") or bool(verb)


def _words(text: str) -> set[str]:
    return set(_WORD.findall(text.lower()))


def _weak_descriptions(tools: list[Json]) -> Iterator[Finding]:
    for tool in tools:
        name, text = str(tool.get("name")), (tool.get("description") or "").strip()
        fix = "Say what it does, when to use it, and what it returns."
        telling = _words(text) - _EMPTY_WORDS
        if not text:
            yield Finding("empty_description", "error", None, f"{name} has no description.", fix, tool=name)
        elif (len(telling) < 2 or not telling - _words(name)) and (
            text.isascii() or re.search(r"[\u4e00-\u9fff]", text)
        ):
            message = f"The description of {name} says too little to choose it by."
            yield Finding("vague_description", "warning", None, message, fix, tool=name, evidence=text)


def _similar_descriptions(tools: list[Json]) -> Iterator[Finding]:
    described = [
        (str(tool.get("name")), tool["description"], _words(tool["description"]))
        for tool in tools
        if tool.get("description")
    ]
    reported: set[str] = set()
    for (name, text, words), (other, _, other_words) in combinations(described, 2):
        if other not in reported and words and len(words & other_words) >= 0.8 * len(words | other_words):
            reported.add(other)
            message = f"{name} and {other} have nearly the same description."
            fix = "Say in each what sets it apart, and when to use the other."
            yield Finding("similar_descriptions", "warning", None, message, fix, tool=other, evidence=excerpt(text))


def _arguments(agent: AgentText, tools: list[Json]) -> Iterator[Finding]:
    for tool in tools:
        name, text, properties = str(tool.get("name")), (tool.get("description") or "").lower(), _properties(tool)
        bare = [
            key
            for key, field in properties.items()
            if isinstance(field, dict) and not (field.get("description") or field.get("enum") or key.lower() in text)
        ]
        if bare:
            message = f"{name} does not describe {listed(bare)}."
            fix = 'Describe each argument with its format, as in Annotated[str, "a date as YYYY-MM-DD"].'
            yield Finding("undocumented_argument", "warning", None, message, fix, tool=name)
        if agent.passes_one_string and len(properties) > 1:
            needs_several = len(tool["parameters"].get("required") or ()) > 1
            message = f"{name} takes {len(properties)} arguments, but this agent's parser passes one string."
            fix = "Use a tool-calling or structured-chat agent, or give the tool a single argument."
            yield Finding("several_arguments", "error" if needs_several else "warning", None, message, fix, tool=name)


def _invalid_names(agent: AgentText, tools: list[Json]) -> Iterator[Finding]:
    for name in (str(tool.get("name")) for tool in tools if not agent.dialect):
        if not _VALID_NAME.fullmatch(name):
            message = f"OpenAI and most other providers reject the tool name {name!r}."
            fix = "Use at most 64 ASCII letters, digits, _ and -. The description can be in any language."
            yield Finding(
                "invalid_tool_name", "warning" if agent.provider == "ollama" else "error", None, message, fix, tool=name
            )
        elif agent.provider == "ollama" and name.startswith("tool_c"):
            message = f"Ollama can mistake the tag <tool_call> for the name {name}."
            yield Finding(
                "invalid_tool_name",
                "warning",
                None,
                message,
                "Choose a name that does not begin with tool_c.",
                tool=name,
            )


def _template(agent: AgentText) -> Iterator[Finding]:
    prompt = agent.prompt or ""
    if agent.dialect != "react":
        return
    is_whole = agent.is_rendered or any(f"{{{name}}}" in prompt for name in _VARIABLES)
    if (
        is_whole
        and not agent.is_rendered
        and (missing := [f"{{{name}}}" for name in _VARIABLES if f"{{{name}}}" not in prompt])
    ):
        fix = "Add it: the agent fills in the tools, their names, the question and the steps so far."
        yield Finding("missing_variable", "error", None, f"The ReAct template lacks {listed(missing)}.", fix)
    other = re.search(
        r"(?m)^\W{0,4}(?:行[动動](?:输入)?|[动動]作|最[终終]答案)\W{0,2}[:：]|(?:Action|Action Input|Final Answer)(?:：|:?\*\*)|\"action\"\s*:",
        prompt,
    )
    absent = (
        [label for label in ("Action:", "Action Input:", "Final Answer:") if label not in prompt] if is_whole else []
    )
    if absent or (other and not is_whole):
        message = (
            f"The prompt asks for {other[0].strip()!r}, which the parser cannot read."
            if other
            else f"The template never shows {listed(absent)}"
        )
        fix = "The parser reads only Action:, Action Input: and Final Answer:, in English, plain, with the ASCII colon."
        yield Finding(
            "unreadable_format", "error", None, message, fix, evidence=excerpt(prompt, other.start()) if other else None
        )


def _model(agent: AgentText, tools: list[Json]) -> Iterator[Finding]:
    if agent.supports_tools is False and tools and not agent.dialect:
        fix = "Choose a model that does, or use the react style."
        yield Finding(
            "no_tool_support", "error", None, "The model does not support tools.", fix, change={"style": "react"}
        )
    listing = json.dumps(tools, ensure_ascii=False) if tools and not (agent.dialect and agent.is_rendered) else ""
    size = estimate_tokens((agent.prompt or "") + listing)
    if agent.num_ctx and size > agent.num_ctx * 0.75:
        message = f"The prompt and tools take about {size:,} tokens, of a context of {agent.num_ctx:,}."
        fix = f"Set num_ctx to {context_for(size)}, or shorten them: Ollama cuts what does not fit, in silence."
        severity: Severity = "error" if size >= agent.num_ctx else "warning"
        yield Finding("prompt_too_long", severity, None, message, fix, change={"num_ctx": context_for(size)})
