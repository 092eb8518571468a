"""Works out what a fork will send and reuse, and what it cannot do, before anything runs."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from msgspec.structs import replace

from ...tracing.analysis.versions import function_of
from ...tracing.diagnosis.evidence import turns
from ...tracing.errors import SteplensError
from ...tracing.prompts import messages_of
from ...tracing.records import Json, Message, Run, Step
from ...tracing.redaction import LOSS_MARK
from ..overrides import changed_schemas
from ..requests import ForkRequest
from ..setup import DEFAULT_MAX_STEPS, NOT_IN_FORKS, Setup
from . import rewriting
from .observations import Observation, observations_in

_MOST_ORIGINS = 50
_INHERITED = ("preset", "extra_tools", "max_steps", "max_tokens", "max_total_tokens", "timeout", "on_parse_error")


@dataclass
class ForkPlan:
    request: ForkRequest
    lineage: list[Run]  # The forked run, then the one that it was forked from, and so on.
    setup: Setup
    call: Step  # The model call that is made again, or whose recorded reply the fork goes on from.
    edited: Step | None  # The tool step at which the fork begins, if it begins at one.
    messages: list[Message]
    tools: list[Json]
    shown_names: dict[str, str]  # The tools offered: what the model calls each, by its own name.
    reused: list[Step]
    observations: list[list[Observation]]  # Add a list to let the fork answer more calls.
    limits: list[str] = field(default_factory=list)

    @property
    def source(self) -> Run:
        return self.lineage[0]


def lineage_of(run_id: str, get_run: Callable[[str], Run]) -> list[Run]:
    lineage = [get_run(run_id)]
    with suppress(SteplensError):  # An origin may have been deleted.
        while lineage[-1].origin and len(lineage) < _MOST_ORIGINS:
            lineage.append(get_run(lineage[-1].origin))
    return lineage


def plan_fork(request: ForkRequest, get_run: Callable[[str], Run]) -> ForkPlan:
    lineage = lineage_of(request.run_id, get_run)
    run = lineage[0]
    call, edited = starting_point(run, request)
    setup = _setup_for(run, call, request.setup)
    messages, tools, shown_names = _request_for(run, call, request)
    if unknown := next((name for name in request.live if shown_names and name not in shown_names), None):
        raise SteplensError(f"There is no tool {unknown!r} to run live: the tools are {', '.join(shown_names)}.")
    kept = run.steps[: call.index + (edited is not None)]
    reused = [
        replace(step, reused=True, status="ok" if step.status in ("running", "abandoned") else step.status)
        for step in kept
    ]
    setup = replace(setup, rename={own: shown for own, shown in shown_names.items() if own != shown})
    observations = [observations_in(each) for each in lineage]
    return ForkPlan(
        request, lineage, setup, call, edited, messages, tools, shown_names, reused, observations, limits_of(run, call)
    )


def waiting_step(run: Run) -> Step | None:
    """The tool call that a paused run has no result for."""
    return (
        next((step for step in run.of_kind("tool") if step.status == "interrupted"), None)
        if run.status == "interrupted"
        else None
    )


def starting_point(run: Run, request: ForkRequest) -> tuple[Step, Step | None]:
    index = request.step
    if index is None and (request.observation is not None or request.live) and (waiting := waiting_step(run)):
        index = waiting.index
    if index is not None and not 0 <= index < len(run.steps):
        raise SteplensError(f"The run has no step {index}: its steps are 0 to {len(run.steps) - 1}.")
    step = None if index is None else run.steps[index]
    if step and step.kind == "tool" and step.requested_by is not None and run.steps[step.requested_by].prompt:
        return run.steps[step.requested_by], step
    if request.observation is not None:
        raise SteplensError(
            "An Observation can replace only the result of a tool that the model asked for: choose such a step."
        )
    call = (
        step
        if step and step.kind == "model"
        else next((call for call in turns(run) if call.index >= (index or 0)), None)
    )
    if call is None or call.prompt is None or not messages_of(run, call):
        raise SteplensError(
            "The recording holds no prompt from that point on, so there is no model call to make again."
        )
    return call, None


def recorded_model(run: Run, call: Step) -> Json:
    """The model and address that a fork goes to by default. Empty unless our own handler saw where the call went."""
    if call.provider == "demo":
        return {"model": "demo"}
    if run.source == "handler" and call.endpoint and call.provider in ("openai", "ollama"):
        return {"model": f"{call.provider}:{call.name}", "base_url": call.endpoint}
    return {}


def _setup_for(run: Run, call: Step, changes: Setup) -> Setup:
    if changes.style and changes.style != ("react" if call.dialect else "tools"):
        raise SteplensError(
            "A fork keeps the recorded agent's style. To try the other one, use the Playground or `steplens run`."
        )
    if refused := next((key for key in NOT_IN_FORKS if key in changes.given()), None):
        raise SteplensError(f"A fork cannot change {refused}. To try it, use the Playground or `steplens run`.")
    if changes.num_ctx and (changes.provider or call.provider) != "ollama":
        raise SteplensError("num_ctx applies only to ollama: models. Leave it out, or choose such a model.")
    earlier = run.labels.get("setup") if run.source == "handler" else None
    inherited = {key: earlier[key] for key in _INHERITED if key in earlier} if isinstance(earlier, dict) else {}
    inherited.setdefault(
        "max_steps",
        run.model_calls if run.status == "limit" and run.model_calls else max(DEFAULT_MAX_STEPS, 2 * run.model_calls),
    )
    recorded, given = recorded_model(run, call), changes.given()
    if not (recorded or changes.model):
        if not changes.base_url:
            raise SteplensError(
                f"Where {call.name} runs is not known. Name a model (openai:NAME or ollama:NAME), and its base URL if it has one."
            )
        given["model"] = f"{'ollama' if call.provider == 'ollama' else 'openai'}:{call.name}"
    trusted = {key: given.pop(key) for key in ("tools", "agent", "api_key_env") if key in given}
    return replace(Setup().changed(inherited | recorded).changed(given), **trusted)


def _request_for(run: Run, call: Step, request: ForkRequest) -> tuple[list[Message], list[Json], dict[str, str]]:
    messages, setup, own_names = messages_of(run, call), request.setup, run.own_tool_names
    question = question_of(run, call)
    tools: list[Json] = []
    if call.dialect:
        messages, shown_names = rewriting.rewrite_text_prompt(call, messages, question, setup, own_names)
    else:
        recorded = {str(function_of(tool).get("name")): tool for tool in call.tools or _tools_by_their_calls(run)}
        schemas = changed_schemas(setup, {own_names.get(name, name): tool for name, tool in recorded.items()})
        tools, shown_names = (
            list(schemas.values()),
            {own: schema["function"]["name"] for own, schema in schemas.items()},
        )
        messages = rewriting.with_renamed_calls(
            messages, {name: shown_names.get(own_names.get(name, name), name) for name in recorded}
        )
        if setup.prompt is not None:
            messages = rewriting.with_system_prompt(messages, setup.prompt)
    if request.question is not None:
        messages = rewriting.with_question(messages, question, request.question, bool(call.dialect))
    return messages, tools, shown_names


def question_of(run: Run, call: Step) -> str | None:
    return next(
        (step.input for step in run.ancestors(call) if step.kind == "agent" and isinstance(step.input, str)), run.input
    )


def _tools_by_their_calls(run: Run) -> list[Json]:
    """Some traces hold calls but no schemas. The calls show the tools' names and arguments."""
    if any(step.tools for step in run.steps):
        return []
    kinds = {str: "string", bool: "boolean", int: "integer", float: "number", list: "array", dict: "object"}
    properties: dict[str, Json] = {}
    for action in (action for step in run.steps for action in step.actions):
        arguments = action.arguments if isinstance(action.arguments, dict) else {}
        for name, value in arguments.items():
            schema: Json = {"type": kinds.get(type(value), "string")} | (
                {"items": {}} if isinstance(value, list) else {}
            )
            properties.setdefault(action.tool, {})[name] = schema
        properties.setdefault(action.tool, {})
    return [
        {"name": name, "description": "", "parameters": {"type": "object", "properties": fields}}
        for name, fields in properties.items()
    ]


def limits_of(run: Run, call: Step) -> list[str]:
    """Where the recording is not enough to run the agent as it was."""
    limits = []
    ancestors = run.ancestors(call)
    if agent := next((step for step in ancestors if step.kind in ("agent", "tool")), None):
        limits.append(f"This call is inside {agent.name}. The fork runs only that, and ends with its answer.")
    if node := next((step for step in ancestors if step.kind == "node"), None):
        limits.append(
            f"The graph's own routing is not recorded. The fork runs the model of {node.name} and its tools until it answers."
        )
    if any(step.purpose for step in run.steps):
        limits.append("The agent's middleware, such as its summaries, does not run in a fork.")
    if not call.tools and not call.dialect and _tools_by_their_calls(run):
        limits.append("The trace has no tool schemas. They are rebuilt from its calls, with no descriptions.")
    if call.labels.get("api") == "completion":
        limits.append("The recorded call went to a completion API. The fork sends the same text as a chat message.")
    texts = [message.content for message in messages_of(run, call)] + [
        step.output or "" for step in run.of_kind("tool")
    ]
    if lost := next((found for text in texts if (found := LOSS_MARK.search(text))), None):
        limits.append(
            f"Some text was redacted, cut or media when it was stored. The model will see {lost[0]} in its place."
        )
    return limits
