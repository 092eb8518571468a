"""A list of chat messages as a run: each assistant message is a model call, and each result a tool call."""

from typing import Any

from msgspec.structs import replace

from .. import dialects
from ..records import Action, Json, Message, Prompt, Run, Step
from . import chat, values
from .builder import Builder
from .model_calls import read_said, read_settings

_USUAL_ROLES = ("system", "user", "assistant", "tool", "function")
_LONGEST_LABEL = 200


def is_chat_message(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    fields = chat.unwrapped(value)
    has_content = any(
        key in fields for key in ("content", "parts", "tool_calls", "function_call", "call_id", "summary")
    )
    return has_content and chat.role_of(fields) in _USUAL_ROLES


def is_message_list(value: Any) -> bool:
    return isinstance(value, list) and 2 * sum(map(is_chat_message, value)) > len(value)


def run_from_messages(run: Run, listed: list[Any], around: Json) -> Run:
    """`around` is the record that holds the list, which may name the model, its settings and its tools."""
    opening = [{"role": "system", "content": around["system"]}] if around.get("system") else []
    messages = _with_named_results(chat.messages_in([*opening, *listed]))
    builder = Builder(run)
    template = Step(0, "model", values.word(around.get("model")) or "model")
    read_settings(template, around)
    if not (template.tools or any(message.actions for message in messages)):
        first_reply = next((n for n, message in enumerate(messages) if message.role == "assistant"), len(messages))
        template.dialect = dialects.dialect_of("\n".join(message.content for message in messages[:first_reply]))
    base, sent = None, 0
    for position, message in enumerate(messages):
        if message.role == "assistant":
            added = messages[sent:position]
            base, sent = _add_reply(builder, replace(template, prompt=Prompt(added, base, sent)), message), position
    if messages:
        builder.read_observations(builder.top, messages[sent:])
    run.input = next((message.content for message in messages if message.role == "user"), None)
    run.output = builder.answer()
    run.labels = _labels(around, messages[sent if base is None else sent + 1 :])
    builder.finish("ok")
    return run


def _add_reply(builder: Builder, step: Step, reply: Message) -> int:
    assert step.prompt is not None
    if step.prompt.added:
        builder.read_observations(builder.top, step.prompt.added)
    read_said(step, [reply])
    return builder.add_model_call(builder.top, None, step, []).index


def _with_named_results(messages: list[Message]) -> list[Message]:
    """Where calls have no ids, results come in the order of the calls."""
    waiting: list[Action] = []
    for message in messages:
        if message.role == "assistant":
            waiting = message.actions[::-1]
        elif message.role == "tool" and waiting:
            asked = waiting.pop()
            if message.call_id is None or asked.id is None:
                message.name, message.call_id = message.name or asked.tool, None
    return messages


def _labels(around: Json, last_messages: list[Message]) -> Json:
    """The record's short fields, such as a task's id or its score, and what was said after the last reply."""
    labels = {
        key: value
        for key, value in around.items()
        if isinstance(value, bool | int | float) or (isinstance(value, str) and len(value) <= _LONGEST_LABEL)
    }
    unanswered = [message.content for message in last_messages if message.role not in ("tool", "function")]
    return {name: values.data(kept) for name, kept in (("record", labels), ("unanswered", unanswered)) if kept}
