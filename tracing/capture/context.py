"""Recording without passing a handler: `instrument()` for a process, and `trace()` for a block."""

import inspect
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import wraps
from types import TracebackType
from typing import Any, TypeVar, cast, overload

from . import hook, payloads
from .events import Span
from .handler import TraceHandler, open_block
from .recorder import recorder_for

F = TypeVar("F", bound=Callable[..., Any])
Location = str | os.PathLike[str] | None


def instrument(db: Location = None, project: str | None = None, tags: Iterable[str] = ()) -> None:
    """Records every LangChain call in this process from now on, on any thread."""
    hook.current.everywhere = TraceHandler(db, project, tags=tags)
    hook.register()


class Block:
    """An open run. Set `input` and `output` if those found in its calls are not the ones that you mean."""

    def __init__(self, handler: TraceHandler, name: str) -> None:
        self.input: Any = None
        self.output: Any = None
        self.handler = handler
        self.recorder = recorder_for(handler.database)
        with self.recorder.lock:
            self.root: Span = self.recorder.events.begin_run(name, handler.options, [], {})
            self.recording = self.root.recording
            self.recording.touch()

    @property
    def id(self) -> str:
        return self.recording.run.id

    def end(self, error: BaseException | None = None) -> None:
        """Does nothing if the run has already ended."""
        if recorder_for(self.handler.database) is not self.recorder:
            return  # This is a forked child, and the run is its parent's.
        with self.recorder.lock:
            recording = self.recording
            if recording not in self.recorder.events.open_runs:
                return
            if self.input is not None:
                recording.run.input = payloads.question_in(self.input)
            answers = (payloads.answer_in(self.output), recording.run.output, recording.answer())
            answer = None if error else next((answer for answer in answers if answer is not None), None)
            self.recorder.events.end_run(self.root, answer, error)
        self.recorder.run_ended()


@contextmanager
def record_block(handler: TraceHandler, name: str) -> Iterator[Block]:
    hook.register()
    block = Block(handler, name)
    outer = hook.block_handler.get(), open_block.get()
    hook.block_handler.set(handler)
    open_block.set(block.root)
    try:
        yield block
    except BaseException as error:
        block.end(None if isinstance(error, SystemExit) and not error.code else error)
        raise
    finally:
        block.end()
        # Not `reset`: a generator may leave the block in another context than the one that it entered in.
        hook.block_handler.set(outer[0])
        open_block.set(outer[1])


class Trace:
    """A context manager and a decorator."""

    def __init__(
        self, name: str | None, db: Location, project: str | None, tags: Iterable[str], conversation: str | None
    ):
        self._name, self._db, self._project, self._tags, self._conversation = name, db, project, tags, conversation
        self._entered: list[Any] = []

    def _block(self, default_name: str) -> Any:
        outer = hook.current.get()
        db = self._db or (outer.database.location if outer else None)
        project = self._project or (outer.options.project if outer else None)
        handler = TraceHandler(db, project, tags=self._tags, conversation=self._conversation)
        return record_block(handler, self._name or default_name)

    def __enter__(self) -> Block:
        self._entered.append(self._block("trace"))
        return cast(Block, self._entered[-1].__enter__())

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, stack: TracebackType | None
    ) -> None:
        self._entered.pop().__exit__(kind, error, stack)

    def __call__(self, function: F) -> F:
        @contextmanager
        def call(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Iterator[Block]:
            with self._block(function.__name__) as block:
                question = next((value for value in (*args, *kwargs.values()) if isinstance(value, str)), None)
                block.recording.run.input = question
                yield block

        def plain(*args: Any, **kwargs: Any) -> Any:
            with call(args, kwargs) as block:
                block.output = function(*args, **kwargs)
                return block.output

        async def awaited(*args: Any, **kwargs: Any) -> Any:
            with call(args, kwargs) as block:
                block.output = await function(*args, **kwargs)
                return block.output

        def generated(*args: Any, **kwargs: Any) -> Any:
            with call(args, kwargs):
                return (yield from function(*args, **kwargs))

        async def streamed(*args: Any, **kwargs: Any) -> Any:
            with call(args, kwargs):
                async for item in function(*args, **kwargs):
                    yield item

        wrapper: Callable[..., Any] = plain
        if inspect.iscoroutinefunction(function):
            wrapper = awaited
        elif inspect.isgeneratorfunction(function):
            wrapper = generated
        elif inspect.isasyncgenfunction(function):
            wrapper = streamed
        return cast(F, wraps(function)(wrapper))


@overload
def trace(name: F) -> F: ...
@overload
def trace(
    name: str | None = None,
    *,
    db: Location = None,
    project: str | None = None,
    tags: Iterable[str] = (),
    conversation: str | None = None,
) -> Trace: ...
def trace(
    name: Any = None,
    *,
    db: Location = None,
    project: str | None = None,
    tags: Iterable[str] = (),
    conversation: str | None = None,
) -> Any:
    """Groups the LangChain calls within a `with` block, or within a decorated function, into one run."""
    if callable(name):
        return Trace(None, db, project, tags, conversation)(name)
    return Trace(name, db, project, tags, conversation)
