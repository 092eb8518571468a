"""Python in Monty: an interpreter in a process of its own, with no files, network or environment."""

from typing import Annotated

from langchain_core.tools import ToolException, tool

from ...tracing.dialects import without_fence
from ...tracing.redaction import cut_note, storable

WALL_SECONDS = 5.0
MEMORY_BYTES = 100_000_000
_PRINTED_BYTES = 1_000_000
_SHOWN_CHARACTERS = 4000


@tool
def run_python(code: Annotated[str, "Python that prints its result"]) -> str:
    """Run a short Python program. No files, network or packages."""
    import pydantic_monty as monty

    printed = monty.CollectString(_PRINTED_BYTES)
    # Monty's clock stops while the code sleeps, so the two limits add up to the wall time.
    limits = monty.ResourceLimits(
        max_memory=MEMORY_BYTES, max_feed_duration_secs=WALL_SECONDS * 0.8, max_total_sleep_secs=WALL_SECONDS * 0.2
    )
    try:
        with (
            monty.Monty(max_processes=1, request_timeout=WALL_SECONDS) as pool,
            pool.checkout(limits=limits) as session,
        ):
            value = session.feed_run(without_fence(storable(code)), print_callback=printed)
        shown = printed.output + ("" if value is None else str(value))
    except (monty.MontyRuntimeError, monty.MontySyntaxError) as error:
        raise ToolException(_cut(f"{error.display('type-msg')}\n{printed.output}")) from None
    except (monty.MontyError, ValueError) as error:
        raise ToolException(_cut(f"the sandbox gave no result: {error}")) from None
    return _cut(shown) or "The program printed nothing. Use print() to see a result."


def _cut(text: str) -> str:
    more = len(text) - _SHOWN_CHARACTERS
    return text[:_SHOWN_CHARACTERS].strip() + (cut_note(more, "characters") if more > 0 else "")
