"""Runs that end without an exception, and without a good answer."""

import re
from collections.abc import Iterator

from ..dialects import action_in
from ..outcomes import is_failure_notice
from ..records import Finding, Run, Step
from .evidence import excerpt, last_turn, listed, offered_tools, opening_prompt, turns
from .figures import unsupported_figures
from .replies import is_cut_short

_CALL_TAG = re.compile(
    r"<\|?(?:tool_calls?|tool_answer|function_calls?|function=|python_tag|｜tool▁call)|\[TOOL_CALLS\]"
)
_RESULT_TAG = re.compile(r"\s*<\|?(?:tool_response|tool_result|function_results?|tool_output)")
_NAMED_IN_JSON = re.compile(r"""["'](?:name|tool|action|function|tool_name)["']\s*:\s*["']([^"'\n]{1,64})["']""")
_ARGUMENTS_KEY = re.compile(r"""["'](?:arguments|parameters|args|action_input|tool_input|input)["']\s*:""")
_WRAPPING = re.compile(r"\s*(?:```\w*\s*|`)?")
_BARE_CALL = re.compile(r"\[?([\w.-]+)(?:\s*\{|\([^\n]*\)\]?[`\s]*(?:\n|\Z))")
_ABOUT_THE_ANSWER = re.compile(r"(?i)answer|response|答案|回答")
_ACTION_LINE = re.compile(r"(?m)^[ *]{0,4}Action\**[:：][ *`]{0,6}([\w.-]+)")
_LEAD_IN = 120
_QUOTING = re.compile(r"(?i)example|e\.g\.|format|looks? like|syntax|you (?:can|could|would)|例如|比如|格式|示例")
_SMALL_TALK = re.compile(
    r"(?i)(?:\W*(?:hi|hello|hey|there|good (?:morning|afternoon|evening|night)|thanks?(?: you)?|(?:so|very) much|a lot|bye|goodbye"
    r"|ok(?:ay)?|great|how are you(?: today| doing)?|who are you|what can you do|[你您]好[呀啊吗]?|嗨|谢谢[你您]?|再见|好的|早上好"
    r"|晚上好|晚安|你是谁|你能做什么))+\W*"
)


def _final_reply(run: Run) -> Step | None:
    """The reply that a finished run ended on, if it asked for nothing more."""
    reply = last_turn(run) if run.status == "ok" else None
    return reply if reply and reply.status == "ok" and not reply.actions and reply.output is not None else None


def has_usable_answer(run: Run) -> bool:
    reply = last_turn(run)
    if is_failure_notice(run.output) or any(finding.kind == "empty_answer" for finding in run.findings):
        return False
    if reply and any(action.malformed for action in reply.actions) and not run.output:
        return False
    return not any(f.kind == "tool_call_as_text" and reply and reply.index in f.steps for f in run.findings)


def empty_answers(run: Run) -> Iterator[Finding]:
    reply = _final_reply(run)
    if reply is None or (run.output or "").strip() or (run.output is None and (reply.output or "").strip()):
        return
    if (reply.output or "").strip() and not (reply.dialect or reply.thought):
        return  # The program chose to return nothing.
    if is_cut_short(reply):
        fix = "Raise the output limit: it ran out before any text, perhaps in mid-call or while thinking."
    elif (reply.output_tokens or 0) > 5 and reply.tools and not reply.thought:
        fix = f"It wrote {reply.output_tokens} tokens that the server dropped, probably a tool call it could not read. Try a larger model."
    else:
        fix = "Tell the model always to end with an answer, or try a larger model."
    yield Finding(
        "empty_answer", "error", reply.index, "The run ended with an empty answer.", fix, evidence=excerpt(reply.output)
    )


def placeholder_answers(run: Run) -> Iterator[Finding]:
    """Small models copy the format's example, such as "Final Answer: your answer"."""
    reply = _final_reply(run)
    if reply and reply.dialect and 0 < len(run.output or "") < 100:
        answer = (run.output or "").strip(" .\n")
        if _ABOUT_THE_ANSWER.search(answer) and f"Final Answer: {answer}\n" in opening_prompt(run, reply):
            message = f"The answer is only the prompt's placeholder, {answer!r}."
            fix = "Show a real example in the prompt instead of a placeholder, or try a larger model."
            yield Finding("empty_answer", "error", reply.index, message, fix, "placeholder", evidence=answer)


def tool_calls_as_text(run: Run) -> Iterator[Finding]:
    reply = _final_reply(run)
    if reply is None or reply.rejected_by or not (reply.tools or reply.dialect):
        return
    text = ((run.output if reply.dialect else None) or reply.output or "").rpartition("</think>")[2][:20_000]
    if _RESULT_TAG.match(text):
        message, fix = (
            "The answer is a tool result written as text.",
            "Check the model's chat template, or try a larger model.",
        )
        yield Finding("tool_call_as_text", "error", reply.index, message, fix, "result", evidence=excerpt(text))
    elif (found := _call_in(text, list(offered_tools(run, reply)))) and not _is_quoted(text, found[0]):
        position, tool = found
        message = f"The model wrote its call to {tool or 'a tool'} as text, so no tool ran."
        fix = "The model or its template does not make real tool calls. Try one that does, or the react style."
        if reply.dialect:
            fix = (
                "The parser took the action for the answer. Show the exact format, with its code fence, in the prompt."
            )
        yield Finding("tool_call_as_text", "error", reply.index, message, fix, "call", tool, excerpt(text, position))


def skipped_actions(run: Run) -> Iterator[Finding]:
    """Without a readable Action Input, LangChain ignores an Action and takes the Final Answer that follows it."""
    reply = _final_reply(run)
    if not (reply and reply.dialect) or reply.rejected_by:
        return
    found = (
        _ACTION_LINE.search((reply.output or "").partition("Final Answer:")[0])
        if "Final Answer:" in (reply.output or "")
        else None
    )
    if found and found[1] in offered_tools(run, reply) and all(step.name != found[1] for step in run.of_kind("tool")):
        message = f"The model asked for {found[1]} and answered in the same reply, so the tool never ran."
        fix = "The parser needs the exact label Action Input:. Say so, and tell the model to wait for the result."
        change = {
            "prompt_addition": "The line after Action: must begin with Action Input:. Then stop, and wait for the Observation."
        }
        evidence = excerpt(reply.output, found.start())
        yield Finding(
            "tool_call_as_text", "error", reply.index, message, fix, "skipped", found[1], evidence, change=change
        )


def _call_in(text: str, names: list[str]) -> tuple[int, str | None] | None:
    """Where a call begins, and its tool if that can be told."""
    named = next((found for found in _NAMED_IN_JSON.finditer(text) if found[1] in names), None)
    if tag := _CALL_TAG.search(text):
        return tag.start(), named and named[1]
    if named and _ARGUMENTS_KEY.search(text):
        return max(text.rfind("{", 0, named.start()), 0), named[1]
    if (action := action_in(text, "react")) and action.tool in names:
        return text.find("Action"), action.tool
    wrapping = _WRAPPING.match(text)
    bare = _BARE_CALL.match(text, wrapping.end() if wrapping else 0)
    return (0, bare[1]) if bare and bare[1] in names else None


def _is_quoted(text: str, position: int) -> bool:
    """An answer may explain what a call looks like."""
    return bool(_QUOTING.search(text, max(position - _LEAD_IN * 2, 0), position))


def no_tool_used(run: Run) -> Iterator[Finding]:
    reply = _final_reply(run)
    if reply is None or run.resumed or any(step.actions or step.kind in ("tool", "retriever") for step in run.steps):
        return
    if len(run.input or "") < 60 and _SMALL_TALK.fullmatch(run.input or ""):
        return
    offering = next((step for step in turns(run) if step.tools or step.dialect), None)
    if (
        offering
        and offering.settings.get("tool_choice") != "none"
        and ((names := list(offered_tools(run, offering))) or offering.dialect)
    ):
        message = "The model answered without any of its tools" + (f" ({listed(names)})." if names else ".")
        fix = "If it should have used one, say in that tool's description when to use it."
        change = {"prompt_addition": "Use a tool whenever one can answer. Do not answer from memory."}
        yield Finding("no_tool_used", "warning", reply.index, message, fix, evidence=excerpt(run.output), change=change)


def ungrounded_answers(run: Run) -> Iterator[Finding]:
    """Only for agents with tools: a plain chat is meant to answer from what the model knows."""
    reply = _final_reply(run)
    if (
        reply is None
        or not run.output
        or not any(step.tools or step.dialect or step.kind == "tool" for step in run.steps)
    ):
        return
    if run.input is None and not any(step.prompt for step in run.steps):
        return  # A console log does not show the question.
    sources = [run.input or ""]
    for step in run.steps:
        if step.kind in ("tool", "retriever"):
            sources.append(step.output or "")
        elif (
            step.prompt and step.prompt.base is None
        ):  # Instructions and earlier turns; later prompts add the model's own words.
            sources += [message.content for message in step.prompt.added]
        elif step.prompt and not step.dialect:
            sources += [message.content for message in step.prompt.added if message.role != "assistant"]
    if figures := unsupported_figures(run.output, sources):
        message = f"The answer gives {listed(figures, 4)}, which neither the input nor an Observation supports."
        fix = "Check the figure. If it is wrong, tell the model to take figures only from tools."
        change = {
            "prompt_addition": "Take every figure from a tool's result. Never estimate or calculate one yourself."
        }
        evidence = excerpt(run.output, run.output.find(figures[0]))
        yield Finding("ungrounded_answer", "warning", reply.index, message, fix, evidence=evidence, change=change)
