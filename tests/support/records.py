"""Runs written by hand, as any source might give them."""

from steplens.tracing.diagnosis.rules import diagnose
from steplens.tracing.prompts import PromptHistory
from steplens.tracing.records import Action, Message, Run, Step, new_id

START_US = 1_799_000_000_000_000


def schema(name, description="Does something particular.", required=(), **arguments):
    properties = {key: {"type": "string"} | ({"description": text} if text else {}) for key, text in arguments.items()}
    parameters = {"type": "object", "properties": properties, "required": list(required)}
    return {"type": "function", "function": {"name": name, "description": description, "parameters": parameters}}


WEATHER = [schema("get_weather", "Get the forecast for a city.", ["city"], city="Its name")]


def reply(text="", *actions, ms=100, **fields):
    fields = {"name": "tiny", "tools": [] if fields.get("dialect") else WEATHER} | fields
    return Step(0, "model", duration_ms=ms, output=text, actions=[Action(*action) for action in actions], **fields)


def result(name, arguments, output, ms=10, **fields):
    return Step(0, "tool", name, duration_ms=ms, input=arguments, output=output, **fields)


def turn(name, arguments, output, **fields):
    return [reply("", (name, arguments)), result(name, arguments, output, **fields)]


def run_of(*steps, input="What is the weather?", prompt="Be brief.", **fields):
    """The steps follow one another, unless they have a start of their own in `started_us`, counted from the run's."""
    history, messages = PromptHistory(), [Message("system", prompt), Message("user", input)]
    start, clock, asked_by = fields.pop("started_us", START_US), 0, None
    for index, step in enumerate(steps):
        step.index, offset = index, clock if step.started_us is None else step.started_us
        step.started_us, clock = start + offset, max(clock, offset + int((step.duration_ms or 0) * 1000))
        if step.kind == "model":
            step.prompt, asked_by = step.prompt or history.add(index, messages), index
            messages = [*messages, Message("assistant", step.output or "", step.actions)]
        elif step.kind == "tool":
            step.requested_by = asked_by
            messages = [*messages, Message("tool", step.output or "")]
    defaults = {
        "id": new_id(),
        "name": "agent",
        "project": "default",
        "output": steps[-1].output,
        "duration_ms": clock / 1000,
    }
    return diagnose(Run(**defaults | fields, input=input, started_us=start, steps=list(steps)))


def kinds(run):
    return [finding.kind for finding in run.findings]
