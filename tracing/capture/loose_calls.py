"""Joins the parentless calls of a hand-written tool loop, where their ids prove the link."""

from typing import Any

from .recording import Recording

_MOST_WAITING = 256


class LooseCalls:
    def __init__(self) -> None:
        self._waiting: dict[Recording, Any] = {}  # Runs that ended on tool calls, with the reply that made them.

    def keep(self, recording: Recording, result: Any) -> None:
        reply = recording.top.last_reply
        if recording.run.status == "ok" and reply and any(action.id for action in reply.actions):
            self._waiting[recording] = result.generations[0][0].message.id
            if len(self._waiting) > _MOST_WAITING:
                del self._waiting[next(iter(self._waiting))]

    def continued_by_tool(self, call_id: str | None, name: str) -> Recording | None:
        """Some servers number their calls from zero, so an id that two runs wait for proves nothing."""
        if call_id is None:
            return None
        asking = [run for run in self._waiting if run.find_request(run.top, call_id, name)]
        return asking[0] if len(asking) == 1 else None

    def continued_by_prompt(self, messages: list[Any]) -> Recording | None:
        if not (self._waiting and messages and messages[-1].type == "tool"):
            return None
        reply = next((message for message in reversed(messages) if getattr(message, "tool_calls", None)), None)
        asking = [
            run
            for run, reply_id in self._waiting.items()
            if reply and reply.id in (None, reply_id) and run.find_request(run.top, messages[-1].tool_call_id)
        ]
        if len(asking) != 1:
            return None
        del self._waiting[asking[0]]
        return asking[0]
