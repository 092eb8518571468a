"""Work that may hang. Python cannot end a thread, so we stop waiting for it, and later end its process."""

import contextvars
import sys
import threading
import traceback
from collections.abc import Callable

_NAME = "steplens-background"


class Background[T]:
    value: T

    def __init__(self, function: Callable[[], T]) -> None:
        self.error: BaseException | None = None
        self._thread = threading.Thread(
            target=contextvars.copy_context().run, args=(self._run, function), name=_NAME, daemon=True
        )
        self._thread.start()

    def _run(self, function: Callable[[], T]) -> None:
        try:
            self.value = function()
        except BaseException as error:
            self.error = error

    def wait(self, seconds: float) -> bool:
        self._thread.join(seconds)
        return not self._thread.is_alive()

    def stack(self) -> traceback.StackSummary:
        frame = sys._current_frames().get(self._thread.ident or 0)
        return traceback.extract_stack(frame) if frame else traceback.StackSummary()


def has_left_work_behind() -> bool:
    """If so, the process should end with `os._exit`: an orderly exit would wait for LangGraph's threads."""
    return any(thread.name == _NAME for thread in threading.enumerate())
