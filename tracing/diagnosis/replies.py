"""Faults in a model's reply, or in getting one."""

import re
from collections.abc import Callable, Iterator
from functools import cache

from ..dialects import OBSERVATION_LABEL, action_in
from ..provider_errors import explain_model_error
from ..records import Finding, Run, Step
from .evidence import excerpt, first_line, opening_prompt, turns

_CUT_SHORT = ("length", "max_tokens", "max_output_tokens", "MAX_TOKENS")
_LABEL = r"(?:Action Input|Action|Final Answer)"
_TRANSLATED = re.compile(
    r"(?m)^[\s*#]{0,6}(行[动動]输入|行動輸入|[动動]作输入|行[动動]|[动動]作|操作|最[终終](?:答案|回答)|アクション|Acción|Aktion"
    r"|Respuesta final|Réponse finale|Действие|행동)\**[ \t]*[:：]"
)
_DECORATED = re.compile(rf"(?:\*\*|__){_LABEL}:?(?:\*\*|__)|^#{{1,4}} ?{_LABEL}\b", re.M)
_FULL_WIDTH = re.compile(rf"{_LABEL}[ \t]*：")
_OTHER_CASE = re.compile(rf"(?im)^(?!(?-i:{_LABEL})){_LABEL}[ \t]*:")
_JSON_CALL = re.compile(r"""["'](?:action|tool|name|function|tool_name|final_answer)["']\s*:""")
_ACTION = re.compile(r"Action[ \t]*\d*[ \t]*:")
_ACTION_INPUT = re.compile(r"Action[ \t]*\d*[ \t]*Input[ \t]*\d*[ \t]*:")
_RESULT_LABEL = re.compile(r"(?m)^(?:Result|Response|Output|Action Result|Action Output):")
_FINAL = re.compile("Final Answer:")
_KEEP_LABELS = "Write the labels Thought:, Action:, Action Input: and Final Answer: exactly so"

# cause: what happened, the fix, and a sentence for the prompt if that is the fix
_PARSE_ERRORS = {
    "empty": ("The reply was empty", "Check the stop words and the output limit, or try a larger model.", ""),
    "echo": (
        "The reply only copied the prompt",
        "The model is too small to follow this format. Try a larger one, or the tools style.",
        "",
    ),
    "cut_short": (
        "The reply was cut off before its action or answer",
        "Raise the output limit, or ask for shorter thoughts.",
        "Keep each Thought to one sentence.",
    ),
    "translated": (
        "The reply translated a label ({found})",
        "The parser reads only English labels: say so in the prompt.",
        f"{_KEEP_LABELS}, in English, whatever the language of the rest.",
    ),
    "decorated": (
        "The reply put a label in Markdown ({found})",
        "The parser reads only plain labels: forbid Markdown in the prompt.",
        f"{_KEEP_LABELS}, as plain text with no Markdown.",
    ),
    "full_width_colon": (
        "The reply used a full-width colon ({found})",
        "The parser reads only the ASCII colon: say so in the prompt.",
        f"{_KEEP_LABELS}, with the ASCII colon (:).",
    ),
    "letter_case": (
        "The reply changed a label's letter case ({found})",
        "The parser is case-sensitive: say so in the prompt.",
        f"{_KEEP_LABELS}, with the same capitals.",
    ),
    "action_and_answer": (
        "The reply held both an action and a final answer",
        "Stop the model at '\\nObservation', and tell it to wait for the result.",
        "After Action Input, stop and wait. Never write Final Answer in the same reply as an Action.",
    ),
    "json_for_text": (
        "The reply was JSON, but the parser reads labelled text",
        "Use the tools style, which this model seems trained for, or forbid JSON replies.",
        "Do not reply with a JSON object. Use the lines Action: and Action Input:.",
    ),
    "no_action_input": (
        "The reply had an Action but no Action Input",
        "Show one whole example in the prompt, or use the tools style.",
        "After Action: write only the tool's name. Put its input on the next line, after Action Input:.",
    ),
    "no_action": (
        "The reply had neither an Action nor a Final Answer",
        "Tell the model to label even a direct answer, or use the tools style.",
        "Every reply must contain either Action: or Final Answer:. If you need no tool, write Final Answer: and then the answer.",
    ),
    "bad_json": (
        "The reply held no valid JSON action",
        "Show one whole JSON action in the prompt, or use the tools style.",
        'Reply with one JSON object in a code block, with the keys "action" and "action_input".',
    ),
}


def is_cut_short(step: Step) -> bool:
    return step.finish_reason in _CUT_SHORT


def model_errors(run: Run) -> Iterator[Finding]:
    for step in run.of_kind("model"):
        if step.status == "error":
            cause, message, fix = explain_model_error(step)
            yield Finding("model_error", "error", step.index, message, fix, cause, evidence=excerpt(step.error))


def _echo_test(run: Run) -> Callable[[str], bool]:
    """Whether a reply begins by copying the prompt. More room would not help such a model."""

    @cache
    def prompt() -> str:
        first = next((step for step in run.steps if step.dialect), None)
        return " ".join(opening_prompt(run, first).split()) if first else ""

    return lambda reply: len(start := " ".join(reply[:200].split())[:80]) == 80 and start in prompt()


def parse_errors(run: Run) -> Iterator[Finding]:
    echoes = _echo_test(run)
    for step in turns(run):
        if step.rejected_by == "parser" and not any(action.malformed for action in step.actions):
            reply = step.output or ""
            cause, found = ("echo", None) if echoes(reply) else _why_unreadable(step, reply)
            what, fix, rule = _PARSE_ERRORS[cause]
            message = what.format(found=found and found[0].strip()) + "."
            change = {"prompt_addition": rule} if rule else {}
            evidence = excerpt(reply, found.start() if found else 0)
            yield Finding("parse_error", "error", step.index, message, fix, cause, evidence=evidence, change=change)


def _why_unreadable(step: Step, reply: str) -> tuple[str, re.Match[str] | None]:
    if not reply.strip():
        return "cut_short" if is_cut_short(step) else "empty", None
    if step.dialect == "json":
        return "cut_short" if is_cut_short(step) else "bad_json", None
    if _ACTION.search(reply) and _ACTION_INPUT.search(reply) and (final := _FINAL.search(reply)):
        return "action_and_answer", final
    labels = {
        "translated": _TRANSLATED,
        "decorated": _DECORATED,
        "full_width_colon": _FULL_WIDTH,
        "letter_case": _OTHER_CASE,
    }
    for cause, pattern in labels.items():
        if found := pattern.search(reply):
            return cause, found
    if is_cut_short(step):
        return "cut_short", None
    if found := _JSON_CALL.search(reply):
        return "json_for_text", found
    if found := _ACTION.search(reply):
        return "no_action_input", found
    return "no_action", None


def schema_errors(run: Run) -> Iterator[Finding]:
    for step in turns(run):
        if step.rejected_by == "schema":
            lines = (step.rejection or "").partition("validation error")[2].split("\n")[1:3]
            detail = ": ".join(first_line(line).partition(" [")[0] for line in lines) or first_line(step.rejection)
            message = f"The structured answer did not fit its schema ({detail})."
            fix = "Describe that field in the schema, make it optional, or use the provider's own structured output."
            yield Finding(
                "structured_output_error", "error", step.index, message, fix, evidence=excerpt(step.rejection)
            )


def malformed_calls(run: Run) -> Iterator[Finding]:
    for step in turns(run):
        for action in step.actions:
            if action.malformed:
                message = f"The arguments for {action.tool} were not valid JSON."
                fix = "Lower the temperature, simplify the tool's arguments, or try a larger model."
                fix = "Raise the output limit: the call was cut off." if is_cut_short(step) else fix
                evidence = excerpt(str(action.arguments))
                yield Finding(
                    "malformed_tool_call", "error", step.index, message, fix, tool=action.tool, evidence=evidence
                )


def truncated_replies(run: Run) -> Iterator[Finding]:
    echoes = _echo_test(run)
    for step in run.of_kind("model"):
        if not is_cut_short(step):
            continue
        setting = "num_predict" if step.provider == "ollama" else "max_tokens"
        used = step.output_tokens or step.settings.get(setting)
        message = "The reply was cut off by the output limit" + (
            f" after {used:,} tokens." if isinstance(used, int) else "."
        )
        if any(not action.malformed for action in step.actions) and not step.dialect:
            message += " Its tool call may have run on partial arguments."
        enough = max(4 * used, 512) if isinstance(used, int) else 4096
        fix = f"Raise {setting} to about {enough:,}, or ask for shorter replies."
        evidence = excerpt(step.output, len(step.output or "") - 400)
        if echoes(step.output or ""):
            fix = "It was only copying the prompt, so more room would not help."
            yield Finding("truncated", "error", step.index, message, fix, "echo", evidence=evidence)
            continue
        yield Finding("truncated", "error", step.index, message, fix, evidence=evidence, change={"max_tokens": enough})


def invented_observations(run: Run) -> Iterator[Finding]:
    """Only an Observation that follows the reply's own action counts: an answer may quote the format."""
    for step in turns(run):
        reply = step.output or ""
        if not step.dialect or not (action := _ACTION.search(reply) or _TRANSLATED.search(reply)):
            continue
        label = OBSERVATION_LABEL.search(reply, action.end()) or _RESULT_LABEL.search(reply, action.end())
        is_in_answer = label and _FINAL.search(reply, 0, label.start())
        if (
            label
            and not is_in_answer
            and reply[label.end() : label.end() + 200].strip()
            and _asks(step, reply[: label.start()])
        ):
            message = "The model wrote an Observation itself, instead of waiting for the tool."
            fix = f"Stop the model at '\\n{label[0].rstrip(':： ')}' (the stop setting), and tell it never to write results."
            change = {"prompt_addition": "After Action Input, stop. Never write the Observation yourself."}
            yield Finding(
                "invented_observation",
                "error",
                step.index,
                message,
                fix,
                evidence=excerpt(reply, label.start()),
                change=change,
            )


def _asks(step: Step, before: str) -> bool:
    return bool(step.actions or step.rejected_by or action_in(before, "freeform"))
