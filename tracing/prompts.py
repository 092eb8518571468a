"""Prompts as changes to earlier prompts, and back again."""

from collections.abc import Iterator

from msgspec.structs import replace

from .records import Message, Prompt, Run, Step

_SHORTEST_SHARED = 200
_LONGEST_TRAILER = 200  # Some templates put a reminder after the growing scratchpad.


class PromptHistory:
    """Turns the successive prompts of one run into `Prompt` records."""

    def __init__(self) -> None:
        self._latest: dict[str, tuple[int, list[Message]]] = {}

    def add(self, index: int, messages: list[Message]) -> Prompt:
        opening = messages[0].content[:60] if messages else ""  # Tells the agents of one run apart.
        base, earlier = self._latest.get(opening, (None, []))
        self._latest[opening] = index, messages
        kept = _shared_messages(earlier, messages)
        added = messages[kept:]
        if added and kept < len(earlier) and (shared := _shared_lines(earlier[kept].content, added[0].content)):
            added[0] = replace(added[0], content=added[0].content[shared:])
            return Prompt(added, base, kept, earlier[kept].content.count("\n", shared) + 1)
        return Prompt(added, base if kept else None, kept)


def _shared_messages(earlier: list[Message], later: list[Message]) -> int:
    if later[: len(earlier)] == earlier:
        return len(earlier)
    return next((n for n, (old, new) in enumerate(zip(earlier, later, strict=False)) if old != new), len(later))


def _shared_lines(earlier: str, later: str) -> int:
    """The length of the whole lines with which both texts begin, if that is nearly all of the earlier one."""
    for trailer in (0, _LONGEST_TRAILER):
        length = earlier.rfind("\n", 0, max(len(earlier) - trailer, 0)) + 1
        if length >= _SHORTEST_SHARED and later.startswith(earlier[:length]):
            # Redaction knows a private key by its first line, so one must not be split.
            return 0 if earlier.find("PRIVATE KEY", length) >= 0 else length
    return 0


def _extend(earlier: list[Message], prompt: Prompt) -> list[Message]:
    added = prompt.added
    if prompt.dropped_lines is not None:
        text = earlier[prompt.kept].content
        end = len(text)
        for _ in range(prompt.dropped_lines):
            end = max(text.rfind("\n", 0, end), 0)
        added = [replace(added[0], content=text[: end + 1] + added[0].content), *added[1:]]
    return earlier[: prompt.kept] + added


def messages_of(run: Run, step: Step) -> list[Message]:
    """The prompt that one model step was sent."""
    changes = []
    prompt = step.prompt
    while prompt is not None:
        changes.append(prompt)
        prompt = None if prompt.base is None else run.steps[prompt.base].prompt
    messages: list[Message] = []
    for change in reversed(changes):
        messages = _extend(messages, change)
    return messages


def all_messages(run: Run) -> Iterator[tuple[Step, list[Message]]]:
    """Each model step with its prompt, without starting over for each."""
    latest: dict[int | None, list[Message]] = {}
    for step in run.steps:
        if step.prompt is not None:
            earlier = latest.pop(step.prompt.base, None)
            latest[step.index] = messages_of(run, step) if earlier is None else _extend(earlier, step.prompt)
            yield step, latest[step.index]
