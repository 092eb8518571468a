"""Finds the question, the answer and the new messages in whatever a chain takes or returns."""

from collections.abc import Iterator
from typing import Any

from langchain_core.messages import BaseMessage
from pydantic import BaseModel

from .model_calls import split_thinking
from .snapshot import as_text, role_of, text_of

_QUESTION_KEYS = ("input", "question", "query", "task")
_ANSWER_KEYS = ("output", "answer", "final_answer", "result", "response", "text")


def is_command(value: Any) -> bool:
    return type(value).__name__ == "Command" and hasattr(value, "resume")


def updates_in(outputs: Any) -> Iterator[dict[str, Any]]:
    """A graph node returns its update as a dict or a Command, or a list of those."""
    for output in outputs if isinstance(outputs, list) else [outputs]:
        update = output.update if is_command(output) else output
        if isinstance(update, dict):
            yield update
        elif isinstance(update, BaseMessage):
            yield {"messages": [update]}
        elif isinstance(update, BaseModel):
            yield vars(update)


def messages_in(outputs: Any) -> list[Any]:
    found: list[Any] = []
    for update in updates_in(outputs):
        messages = update.get("messages") or []
        found += messages if isinstance(messages, list) else [messages]
    return found


def role_and_text(message: Any) -> tuple[str, str]:
    """Takes a message in any of the forms that LangChain accepts."""
    if isinstance(message, BaseMessage):
        return role_of(message), text_of(message.content)
    if isinstance(message, dict) and "content" in message:
        return str(message.get("role") or message.get("type")), text_of(message["content"] or "")
    if isinstance(message, tuple | list) and len(message) == 2:
        return str(message[0]), text_of(message[1])
    return "user", as_text(message)


def question_in(inputs: Any) -> str | None:
    if inputs is None:
        return None
    if is_command(inputs):
        return as_text(inputs.resume if inputs.resume is not None else inputs.update)
    for message in reversed(messages_in(inputs)):
        role, text = role_and_text(message)
        if role in ("user", "human"):
            return text
    return _main_text(inputs, _QUESTION_KEYS)


def answer_in(outputs: Any) -> str | None:
    if outputs is None:
        return None
    if isinstance(outputs, dict) and outputs.get("structured_response") is not None:
        return as_text(outputs["structured_response"])
    if isinstance(outputs, dict) and isinstance(outputs.get("output"), str):
        return str(outputs["output"])
    if messages := messages_in(outputs):
        role, text = role_and_text(messages[-1])
        if text and role not in ("user", "human"):
            return split_thinking(text)[1]
        if not isinstance(outputs, dict) or not any(key in outputs for key in _ANSWER_KEYS):
            return "" if role in ("assistant", "ai") else _main_text(_without_messages(outputs) or None, ())
    return _main_text(outputs, _ANSWER_KEYS)


def update_as_text(outputs: Any) -> str | None:
    """What a node changed. Of its messages only the last is kept, since many nodes return the whole history."""
    changed = _without_messages(outputs)
    if messages := messages_in(outputs):
        changed["message"] = role_and_text(messages[-1])[1]
    if is_command(outputs) and outputs.goto:
        changed["goto"] = outputs.goto
    if not changed:
        return None if outputs is None or is_command(outputs) or outputs == {} else as_text(outputs)
    return as_text(changed["message"] if list(changed) == ["message"] else changed)


def _without_messages(outputs: Any) -> dict[str, Any]:
    return {key: value for update in updates_in(outputs) for key, value in update.items() if key != "messages"}


def _main_text(value: Any, keys: tuple[str, ...]) -> str | None:
    if isinstance(value, dict):
        key = next((key for key in keys if value.get(key) is not None), None)
        if key is not None:
            value = value[key]
        elif len(value) == 1 and isinstance(only := next(iter(value.values())), str):
            value = only
    if isinstance(value, BaseMessage):
        return text_of(value.content)
    return None if value is None else as_text(value)
