"""How a text agent's prompt grows after each action, as learnt from its recording."""

from dataclasses import dataclass, field
from itertools import pairwise

from msgspec.structs import replace

from ...tracing.prompts import messages_of
from ...tracing.records import Message, Run, Step

_REPLY, _RESULT = "\0reply\0", "\0result\0"  # Stored text never holds a NUL.
_LONGEST_TRAILER = 400
_USUAL = {
    "xml": f"{_REPLY}</tool_input><observation>{_RESULT}</observation>",
    "self_ask": f"{_REPLY}\nIntermediate answer: {_RESULT}\n",
}


@dataclass
class Scratchpad:
    """Either the last message grows by `growth`, before its `trailer`, or `new_messages` are added."""

    growth: str = f"{_REPLY}\nObservation: {_RESULT}\nThought: "
    first_growth: str | None = None  # Some agents introduce the scratchpad when it is first used.
    trailer: str = ""
    new_messages: list[Message] = field(default_factory=list)

    def extend(self, messages: list[Message], reply: str, result: str, is_first: bool) -> list[Message]:
        def filled(template: str) -> str:
            return template.replace(_RESULT, result).replace(_REPLY, reply)

        if self.new_messages:
            return [*messages, *(replace(message, content=filled(message.content)) for message in self.new_messages)]
        growth = filled(self.first_growth if is_first and self.first_growth else self.growth)
        text = messages[-1].content.removesuffix(self.trailer) + growth + self.trailer
        return [*messages[:-1], replace(messages[-1], content=text, blocks=None)]


def learn_scratchpad(recordings: list[Run], like: Step) -> Scratchpad:
    for run in recordings:
        results = {step.requested_by: step.output for step in run.of_kind("tool")}
        calls = [step for step in run.of_kind("model") if step.dialect == like.dialect and not step.purpose]
        for earlier, later in pairwise(calls[:6]):
            result = results.get(earlier.index) or earlier.feedback
            if (
                earlier.output
                and result
                and (learnt := _between(messages_of(run, earlier), messages_of(run, later), earlier.output, result))
            ):
                return learnt
    if like.dialect == "freeform":
        return Scratchpad(new_messages=[Message("assistant", _REPLY), Message("user", f"Observation: {_RESULT}")])
    return Scratchpad(_USUAL[like.dialect]) if like.dialect in _USUAL else Scratchpad()


def _between(before: list[Message], after: list[Message], reply: str, result: str) -> Scratchpad | None:
    if len(after) > len(before) and after[: len(before)] == before:
        added = after[len(before) :]
        texts = _template("\0".join(message.content for message in added), reply, result)
        if texts is None:
            return None
        parts = texts.replace(_REPLY, "\1").replace(_RESULT, "\2").split("\0")
        return Scratchpad(
            new_messages=[
                Message(m.role, t.replace("\1", _REPLY).replace("\2", _RESULT))
                for m, t in zip(added, parts, strict=True)
            ]
        )
    if len(after) != len(before) or after[:-1] != before[:-1]:
        return None
    old, new = before[-1].content, after[-1].content
    trailer = old[next((n for n, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), len(old)) :]
    for _ in range(20):  # The reply may begin as the trailer does, which hides where that starts.
        inserted = new[len(old) - len(trailer) : len(new) - len(trailer)]
        if (
            len(trailer) <= _LONGEST_TRAILER
            and new.endswith(trailer)
            and (growth := _template(inserted, reply, result))
        ):
            return Scratchpad(growth[growth.index(_REPLY) :], growth, trailer)
        trailer = old[-len(trailer) - 1 :]
    return None


def _template(text: str, reply: str, result: str) -> str | None:
    lead, found_reply, rest = text.partition(reply)
    label = rest.find(":") + 1 if ":" in rest[:30] and result in rest[rest.find(":") + 1 :] else 0
    middle, found_result, end = rest[label:].partition(result)
    return f"{lead}{_REPLY}{rest[:label]}{middle}{_RESULT}{end}" if found_reply and found_result else None
