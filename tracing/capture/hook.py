"""The handler that LangChain attaches by itself to calls that were given none of ours."""

from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, cast

if TYPE_CHECKING:
    from .handler import TraceHandler

block_handler: ContextVar["TraceHandler | None"] = ContextVar("steplens_handler", default=None)


class OurHandler:
    """By this base class LangChain knows that a call already has a handler of ours."""


class _CurrentHandler:
    """Stands in for the context variable that LangChain asks, so that the process's handler reaches every thread."""

    everywhere: "TraceHandler | None" = None
    is_wanted_everywhere = False
    is_registered = False

    def get(self) -> "TraceHandler | None":
        if self.everywhere is None and self.is_wanted_everywhere:
            from .handler import TraceHandler

            self.everywhere = TraceHandler()
        return block_handler.get() or self.everywhere


current = _CurrentHandler()


def register() -> None:
    from langchain_core.tracers.context import register_configure_hook

    if not current.is_registered:
        current.is_registered = True
        register_configure_hook(cast(Any, current), True, cast(Any, OurHandler))


def record_everywhere() -> None:
    """Safe while LangChain is half imported: the handler is made at the first call."""
    current.is_wanted_everywhere = True
    register()
