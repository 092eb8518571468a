"""Faults in tool calls. One failure gets one kind."""

import json
import re
from collections.abc import Iterator
from difflib import get_close_matches
from functools import cache

from ..dialects import json_object_in
from ..outcomes import is_blocked_by_limit
from ..records import Finding, Json, Run, Step
from .evidence import counted, excerpt, first_line, listed, offered_tools

_UNKNOWN = re.compile(r" is not a valid tool, try (?:one of \[([^\]]{0,5000})\]|another one)")
_SAYS_UNKNOWN = re.compile(
    r"(?i)unknown|not found|no such|does not exist|不存在|未知"
)  # In other frameworks and loops.
_BAD_ARGUMENTS = re.compile(
    r"Error invoking tool '|Too many arguments to single-input tool|Tool input validation error"
)
_VALIDATION = re.compile(r"\d+ validation errors? for (\S+)")
_FIELD_ERROR = re.compile(r"^([\w.]+)\n {2}([^\n\[]+)|^ ?([\w.]+): ((?:Field|Input|Extra|Value|String)[^\n]+)", re.M)
_READS_AS_ERROR = re.compile(r"\s*(?:Error|ERROR|Exception|错误|\w+Error)[:：]|Traceback \(most recent call last\)")


def tool_failures(run: Run) -> Iterator[Finding]:
    passed_up = {(step.parent, step.error) for step in run.steps if step.error}  # The deepest step is the cause.
    offered = cache(lambda index: offered_tools(run, None if index is None else run.steps[index]))
    explained: set[tuple[str, str]] = set()
    for step in run.steps:
        if step.kind not in ("tool", "retriever") or (step.index, step.error) in passed_up or _was_malformed(run, step):
            continue
        said = (step.error or step.output or (step.failed_attempts or [""])[0])[:6000]
        has_failed = step.status == "error"
        if (unknown := _UNKNOWN.search(said)) and said.removeprefix("Error: ").startswith(step.name[:50]):
            names = [name.strip() for name in unknown[1].split(",")] if unknown[1] else list(offered(step.requested_by))
            yield _unknown_tool(step, names)
        elif (
            _SAYS_UNKNOWN.search(said, 0, 200)
            and (names := list(offered(step.requested_by)))
            and _is_stranger(run, step, names)
        ):
            yield _unknown_tool(step, names)
        elif has_failed and is_blocked_by_limit(said):
            continue
        elif (has_failed or _BAD_ARGUMENTS.match(said)) and _has_bad_arguments(step, said):
            is_first = (step.name, "arguments") not in explained
            explained.add((step.name, "arguments"))
            yield _invalid_arguments(step, said, offered(step.requested_by).get(step.name) if is_first else None)
        elif has_failed or step.failed_attempts:
            yield _tool_error(step)
        elif step.status == "ok" and _READS_AS_ERROR.match(said):
            message = f"{step.name} returned what reads as an error: {first_line(said)}"
            fix = "If it is one, raise ToolException, so that it counts as a failure."
            yield Finding("tool_error", "warning", step.index, message, fix, "returned", step.name, excerpt(said))


def _is_stranger(run: Run, step: Step, offered: list[str]) -> bool:
    own_names = run.own_tool_names
    return step.kind == "tool" and step.name not in (own_names.get(name, name) for name in offered)


def _was_malformed(run: Run, step: Step) -> bool:
    asked = () if step.requested_by is None else run.steps[step.requested_by].actions
    return any(action.malformed and action.id == step.call_id for action in asked)


def nearest_name(name: str, names: list[str]) -> str | None:
    """The name that was probably meant: one that the text contains, or one spelled much like it."""
    by_lower = {known.lower(): known for known in names}
    lowered = name.lower()[:200]
    if inside := [known for known in by_lower if known and known in lowered]:
        return by_lower[max(inside, key=len)]
    return next((by_lower[close] for close in get_close_matches(lowered, by_lower, 1, 0.6)), None)


def _unknown_tool(step: Step, names: list[str]) -> Finding:
    meant = nearest_name(step.name, names)
    message = f"The model asked for {first_line(step.name, 60)!r}, which is not a tool."
    if meant is None:
        fix = f"The tools are {listed(names)}. Add the missing tool, or tell the model to use only these."
        rule = f"The only tools are {', '.join(names)}. If none fits, answer without a tool."
    else:
        fix = f"It probably meant {meant}. Check that the prompt spells it so, and asks for the bare name."
        rule = f"To use {meant}, write its name exactly so, with nothing around it."
    change = {"prompt_addition": rule} if names else {}
    evidence = excerpt(step.output or step.error)
    return Finding(
        "unknown_tool", "error", step.index, message, fix, "", first_line(step.name, 60), evidence, change=change
    )


def _has_bad_arguments(step: Step, said: str) -> bool:
    """A validation error from inside the tool names some other model than the tool's own."""
    if _BAD_ARGUMENTS.search(said) or _BAD_ARGUMENTS.match(step.output or ""):
        return True
    if validated := _VALIDATION.search(said[:200]):
        model = validated[1].lower()
        return model.replace("_", "") == step.name.lower().replace("_", "") or any(
            word in model for word in ("input", "arg", "schema", "param")
        )
    return bool(re.match(r"(?:TypeError\W+)?[\w.<>]+\(\) (?:missing \d+ required|got an unexpected keyword)", said))


def _invalid_arguments(step: Step, said: str, schema: Json | None) -> Finding:
    faults = {found[1] or found[3]: (found[2] or found[4]).strip() for found in _FIELD_ERROR.finditer(said)}
    detail = "; ".join(f"{field}: {fault}" for field, fault in list(faults.items())[:4]) or first_line(said)
    message = f"The arguments for {step.name} did not fit its schema ({detail})."
    cause, change = "schema", {}
    if isinstance(step.input, str) and "must be a JSON object" in said:
        cause, fix = "not_json", f"{step.name} takes its arguments as a JSON object. Show one in its description."
        example = json.dumps(dict.fromkeys((schema or {}).get("properties", faults), "…"), ensure_ascii=False)
        change = {"description_addition": {step.name: f"Example input: {example}"}}
    elif isinstance(step.input, str) and (faults or len((schema or {}).get("properties", ())) > 1):
        cause, fix = "one_string", _one_string_fix(step.name)
    elif faults:
        missing = [field for field, fault in faults.items() if "required" in fault]
        advice = f"always give {listed(missing)}" if missing else f"what {listed(list(faults))} must look like"
        fix = f"Say in the description of {step.name}: {advice}" + (
            ", or give it a default." if missing else ", with an example."
        )
        rule = " ".join(
            f"Always give {field}." if field in missing else f"{field}: {fault}." for field, fault in faults.items()
        )
        change = {"description_addition": {step.name: rule}}
    else:
        fix = f"Describe each argument of {step.name}, with an example."
    return Finding("invalid_args", "error", step.index, message, fix, cause, step.name, excerpt(said), change=change)


def _one_string_fix(tool: str) -> str:
    return f"This agent passes one string, but {tool} takes several arguments. Use a tool-calling or structured-chat agent."


def _tool_error(step: Step) -> Finding:
    error = step.error or step.output if step.status == "error" else step.failed_attempts[-1]
    named = f"{step.error_type}: " if step.error_type and step.error_type not in (error or "")[:80] else ""
    if step.status != "error":
        message = (
            f"{step.name} failed {counted(len(step.failed_attempts), 'time')} before it worked: {first_line(error)}"
        )
        fix = f"The retry worked. If this is common, look at what {step.name} depends on."
    else:
        message = f"{step.name} failed: {named}{first_line(error)}"
        fix = f"Fix {step.name} for this input, or say in its description which inputs it takes."
        if step.output is None:
            fix = f"Fix {step.name}, or return its errors to the model (ToolException with handle_tool_error) so that the run goes on."
    return Finding("tool_error", "error", step.index, message, fix, "raised", step.name, excerpt(error))


def json_in_first_argument(run: Run) -> Iterator[Finding]:
    """A text agent does not parse JSON input. If the other arguments have defaults, the call goes wrong in silence."""
    schemas: dict[str, Json | None] = {}
    for step in run.of_kind("tool"):
        if step.status != "ok" or step.requested_by is None or not isinstance(step.input, str):
            continue
        given = json_object_in(step.input) if step.input.lstrip("` \njson").startswith("{") else None
        if given and step.name not in schemas:
            schemas[step.name] = offered_tools(run, run.steps[step.requested_by]).get(step.name)
        names = list((schemas.get(step.name) or {}).get("properties", ()))
        if given and names and names[0] in given and set(given) <= set(names):
            message = f"The JSON input for {step.name} was not parsed: all of it went into {names[0]}."
            fix = (
                _one_string_fix(step.name)
                if len(names) > 1
                else f"Tell the model to give {step.name} the bare value, not JSON."
            )
            yield Finding(
                "invalid_args", "error", step.index, message, fix, "json_unparsed", step.name, excerpt(step.input)
            )
