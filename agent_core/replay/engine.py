"""Runs a fork: asks the model, answers its calls from the recording, and runs no tool that was not allowed."""

import dataclasses
import json
from typing import Any, cast

from langchain_core.agents import AgentFinish
from langchain_core.exceptions import OutputParserException
from langchain_core.messages import AIMessage, BaseMessage, ChatMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool
from msgspec.structs import replace

from ...tracing.analysis.versions import function_of
from ...tracing.capture import classic
from ...tracing.capture.context import Block
from ...tracing.capture.snapshot import message_of, text_of
from ...tracing.errors import SteplensError
from ...tracing.records import Action, Json, Message, Run, Step, new_id
from ..agents import runnable_tools
from ..models import build_model
from ..running import RunContext, record_run
from .observations import Observation, RecordedResults, call_key, observations_in
from .parsing import ParseErrorPolicy, parse_reply
from .plan import ForkPlan
from .scratchpad import learn_scratchpad

_CALL_SETTINGS = ("tool_choice", "parallel_tool_calls", "response_format")


def run_fork(plan: ForkPlan, context: RunContext) -> str:
    """Returns the new run's id. The plan can be run again."""
    fork = _Fork(plan, context)
    context = dataclasses.replace(context, project=context.project or plan.source.project)
    return record_run(plan.source.name, plan.request.question or plan.source.input, plan.setup, context, fork.run)


def _live_tools(plan: ForkPlan) -> dict[str, BaseTool]:
    """The code comes from the user's flags or from a preset, never from the trace."""
    if not plan.request.live:
        return {}
    has_code = plan.setup.tools or plan.setup.agent or plan.setup.preset
    available = {tool.name: tool for tool in (runnable_tools(plan.setup) if has_code else [])}
    if missing := next((name for name in plan.request.live if name not in available), None):
        raise SteplensError(f"To run {missing} live, Steplens needs its code: start with --tools FILE.py:NAME.")
    return {name: available[name] for name in plan.request.live}


class _Fork:
    def __init__(self, plan: ForkPlan, context: RunContext) -> None:
        self.plan, self.call, self.live = plan, plan.call, _live_tools(plan)
        model = build_model(
            plan.setup, context.typed_key, self.call.settings, streams=self.call.first_token_ms is not None
        )
        self.model = model.bind(**self._call_options())
        self.messages = plan.messages
        self.results = RecordedResults(plan.observations, observations_in(Run("", "", "", steps=plan.reused)))
        self.own_names = {shown: own for own, shown in plan.shown_names.items()}
        self.answer_tools = _answer_tools(plan.source)
        self.scratchpad = learn_scratchpad(plan.lineage, self.call) if self.call.dialect else None
        self.parse_errors = ParseErrorPolicy(plan.lineage, plan.setup.on_parse_error)
        self.is_first_turn = not any(step.dialect and step.index < self.call.index for step in plan.reused)

    def _call_options(self) -> Json:
        settings, tools = self.call.settings, self.plan.tools
        options = {
            key: settings[key] for key in _CALL_SETTINGS if key in settings and (tools or key == "response_format")
        }
        if self.plan.setup.provider == "ollama":
            options = {key: value for key, value in options.items() if key == "response_format"}
        if isinstance(forced := options.get("tool_choice"), dict) and "function" in forced:
            name = forced["function"]["name"]
            options["tool_choice"] = {"type": "function", "function": {"name": self.plan.shown_names.get(name, name)}}
        return (
            options | ({"tools": tools} if tools else {}) | ({"stop": settings["stop"]} if settings.get("stop") else {})
        )

    def run(self, block: Block, config: RunnableConfig) -> None:
        self.block, self.config, self.recording = block, config, block.recording
        with block.recorder.lock:
            self._reuse_steps()
        goes_on = self.plan.edited is None or self._go_on_from_recorded_reply()
        while goes_on:
            reply = self.model.invoke([_as_langchain(message) for message in self.messages], config)
            goes_on = self._act_on_text(reply.text) if self.call.dialect else self._act_on_calls(message_of(reply))

    def _reuse_steps(self) -> None:
        run = self.recording.run
        run.origin = self.plan.source.id
        run.labels = run.labels | {"forked_at": (self.plan.edited or self.call).index, "limits": self.plan.limits}
        run.steps = [replace(step) for step in self.plan.reused]
        self.recording.top.is_executor = bool(self.call.dialect)
        for step in run.steps:
            self.recording.touch(step)

    def _go_on_from_recorded_reply(self) -> bool:
        with self.block.recorder.lock:
            reply = self.recording.top.last_reply = self.recording.run.steps[-1]
            for action in reply.actions:
                self.recording.request(self.recording.top, action, reply)
        if self.call.dialect:
            return self._extend_text(reply.output or "", self._results_for(reply.actions, is_recorded_reply=True))
        shown = [replace(action, tool=self.plan.shown_names.get(action.tool, action.tool)) for action in reply.actions]
        return self._act_on_calls(Message("assistant", reply.output or "", shown), is_recorded_reply=True)

    def _act_on_calls(self, reply: Message, is_recorded_reply: bool = False) -> bool:
        calls = [action for action in reply.actions if not action.malformed]
        asked = [self.recording.under_own_name(action) for action in calls]
        if answer := next((action for action in asked if action.tool in self.answer_tools), None):
            self.block.output = json.dumps(answer.arguments, ensure_ascii=False)
        if answer or not calls:
            self.block.root.is_agent = True
            return False
        results = self._results_for(asked, is_recorded_reply, [call.tool for call in calls])
        if results is not None:
            answers = [
                Message("tool", text, call_id=call.id, name=call.tool)
                for call, text in zip(calls, results, strict=True)
            ]
            self.messages = [*self.messages, reply, *answers]
        return results is not None

    def _act_on_text(self, reply: str) -> bool:
        assert self.call.dialect is not None
        scope = self.recording.top
        try:
            parsed = parse_reply(reply, self.call.dialect, reads_json="setup" in self.plan.lineage[-1].labels)
        except OutputParserException as error:
            with self.block.recorder.lock:
                self.recording.reject(scope, "parser", str(error))
            parsed = self.parse_errors.answer(error)
        with self.block.recorder.lock:
            if isinstance(parsed, AgentFinish):
                self.recording.retract(scope)
                self.block.output = parsed.return_values
                return False
            classic.read_action(self.recording, scope, parsed)
        if parsed.tool == classic.PARSE_ERROR_TOOL:
            return self._extend_text(parsed.log, [str(parsed.tool_input)])
        asked = self.recording.under_own_name(Action(parsed.tool, parsed.tool_input))
        return self._extend_text(reply, self._results_for([asked], False, [parsed.tool]))

    def _extend_text(self, reply: str, results: list[str] | None) -> bool:
        if results is not None and self.scratchpad is not None:
            self.messages = self.scratchpad.extend(self.messages, reply, "\n".join(results), self.is_first_turn)
            self.is_first_turn = False
        return results is not None

    def _results_for(
        self, actions: list[Action], is_recorded_reply: bool, spelled: list[str] | None = None
    ) -> list[str] | None:
        """None if the fork has to pause. It settles every call that it can first, so that none runs twice."""
        results = [
            self._result_for(action, name, is_recorded_reply)
            for action, name in zip(
                actions, spelled or [self.plan.shown_names.get(a.tool, a.tool) for a in actions], strict=True
            )
        ]
        waiting = [action for action, result in zip(actions, results, strict=True) if result is None]
        if waiting:
            arguments = json.dumps(waiting[0].arguments, ensure_ascii=False)
            with self.block.recorder.lock:
                self.recording.pause(f"The recording has no result for {waiting[0].tool} with {arguments}.")
            return None
        return [result for result in results if result is not None]

    def _result_for(self, action: Action, spelled: str, is_recorded_reply: bool) -> str | None:
        edited, typed = self.plan.edited, self.plan.request.observation
        if is_recorded_reply and typed is not None and edited and self._is_call_of(edited, action):
            recorded = self.results.take(action.tool, action.arguments)
            self.results.replace(recorded, Observation(action.tool, action.arguments, typed))
            return self._record(action, typed, "typed")
        if self.own_names and spelled not in self.own_names:
            error = f"{spelled} is not a valid tool, try one of [{', '.join(self.own_names)}]."
            return self._record(action, error if self.call.dialect else f"Error: {error}", "framework", failed=True)
        if action.tool in self.plan.setup.fixed:
            return self._record(action, self.plan.setup.fixed[action.tool], "fixed")
        if recorded := self.results.take(action.tool, action.arguments):
            return self._record(action, recorded.output, "recording", recorded.failed, reused=is_recorded_reply)
        if missing := self._missing_arguments(spelled, action):
            faults = "".join(f"\n {name}: Field required" for name in missing)
            error = f"Error invoking tool '{spelled}' with kwargs {action.arguments} with error:{faults}\n Please fix the error and try again."
            return self._record(action, error, "framework", failed=True)
        return self._run_live(action) if action.tool in self.live else None

    def _is_call_of(self, step: Step, action: Action) -> bool:
        namesakes = [other for other in self.call.actions if (other.id, other.tool) == (step.call_id, step.name)]
        is_named = (action.id, action.tool) == (step.call_id, step.name)
        return is_named and (
            len(namesakes) == 1 or call_key(step.name, step.input) == call_key(action.tool, action.arguments)
        )

    def _missing_arguments(self, spelled: str, action: Action) -> list[str]:
        schema = next(
            (f.get("parameters") or {} for f in map(function_of, self.plan.tools) if f["name"] == spelled), {}
        )
        return [name for name in schema.get("required", ()) if name not in action.arguments]

    def _run_live(self, action: Action) -> str:
        tool = self.live[action.tool].model_copy(
            update={"handle_validation_error": lambda error: f"Error invoking tool '{action.tool}': {error}"}
        )
        given: Any = (
            action.arguments
            if self.call.dialect
            else {"type": "tool_call", "name": tool.name, "args": action.arguments, "id": action.id or new_id()}
        )
        result = tool.invoke(given, {**self.config, "metadata": {"steplens_step": {"result_from": "live"}}})
        text = text_of(result.content) if isinstance(result, ToolMessage) else str(result)
        self.results.add(Observation(action.tool, action.arguments, text))  # The same call again does not run again.
        return text

    def _record(self, action: Action, text: str, source: str, failed: bool = False, reused: bool = False) -> str:
        with self.block.recorder.lock:
            step = self.recording.start_tool(self.recording.top, None, action)
            step.status, step.output, step.error = ("error", text, text) if failed else ("ok", text, None)
            step.labels, step.reused = {"result_from": source}, reused
            self.recording.touch(step, len(text))
        return text


def _answer_tools(run: Run) -> set[str]:
    """A structured answer is a tool call that ends the run, and for which no tool ever ran."""
    last = next(reversed(run.of_kind("model")), None)
    ran = {step.name for step in run.of_kind("tool")}
    return {action.tool for action in last.actions} - ran if last and run.status == "ok" and run.output else set()


def _as_langchain(message: Message) -> BaseMessage:
    content = message.content if message.blocks is None else message.blocks
    if message.role == "assistant":
        calls = [
            {"name": a.tool, "args": a.arguments, "id": a.id} for a in message.actions if isinstance(a.arguments, dict)
        ]
        broken = [
            {"name": a.tool, "args": str(a.arguments), "id": a.id}
            for a in message.actions
            if not isinstance(a.arguments, dict)
        ]
        return AIMessage(content, tool_calls=calls, invalid_tool_calls=broken, name=message.name)
    if message.role == "tool":
        return ToolMessage(content, tool_call_id=message.call_id or "", name=message.name)
    kinds: dict[str, Any] = {"user": HumanMessage, "system": SystemMessage}
    if message.role in kinds:
        return cast(BaseMessage, kinds[message.role](content, name=message.name))
    return ChatMessage(content=content, role=message.role, name=message.name)
