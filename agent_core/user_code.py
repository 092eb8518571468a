"""Loads the user's own tools or agent from FILE.py:NAME, and again when the file or a neighbour has been edited."""

import importlib
import os
import sys
import threading
import traceback
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from ..tracing.errors import SteplensError
from .threads import Background

_lock = threading.Lock()
_loaded: dict[Path, ModuleType] = {}
_sources: dict[str, tuple[str, int | None]] = {}  # The user's modules, each with its file and when that was edited.


def file_of(reference: str) -> Path:
    return Path(reference.rpartition(":")[0])


def edits_near(reference: str) -> int:
    """A number that changes when the file or one beside it is edited."""
    return hash(tuple(_edited_at(str(file)) for file in sorted(file_of(reference).parent.glob("*.py"))))


def load(reference: str) -> Any:
    path, name = file_of(reference), reference.rpartition(":")[2]
    with _lock:
        is_edited = any(_edited_at(file) != when for file, when in _sources.values())
        if is_edited or any(other.parent != path.parent for other in _loaded):
            _forget()
        if path not in _loaded:
            _loaded[path] = _import(path)
        module = _loaded[path]
    if not hasattr(module, name):
        names = [
            key for key, value in vars(module).items() if not key.startswith("_") and not isinstance(value, ModuleType)
        ]
        raise SteplensError(f"{path} defines no {name}. It has: {', '.join(names[-12:]) or 'nothing'}.")
    return getattr(module, name)


def _edited_at(file: str) -> int | None:
    return os.stat(file).st_mtime_ns if os.path.exists(file) else None


def _forget() -> None:
    for name in _sources:
        sys.modules.pop(name, None)
    for folder in {str(path.parent) for path in _loaded} & set(sys.path):
        sys.path.remove(folder)
    _sources.clear()
    _loaded.clear()
    importlib.invalidate_caches()


def _import(path: Path) -> ModuleType:
    if str(path.parent) not in sys.path:
        sys.path.insert(0, str(path.parent))
    sys.dont_write_bytecode = True  # A cached copy can hide an edit made within the same second.
    known = sys.modules.get(path.stem)
    if known is not None and getattr(known, "__file__", None) == str(path):  # A neighbour has imported it.
        return known
    module = ModuleType(path.stem if known is None else f"steplens_user_{path.stem}")
    module.__file__ = str(path)
    before = set(sys.modules)
    sys.modules[module.__name__] = module
    try:
        call_user_code(path, lambda: exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module)))
    except SteplensError:
        del sys.modules[module.__name__]
        raise
    finally:
        for name in set(sys.modules) - before:
            file = getattr(sys.modules.get(name), "__dict__", {}).get("__file__")
            if file and _is_users(file, path):
                _sources[name] = file, _edited_at(file)
    return module


def _is_users(file: str, path: Path) -> bool:
    is_library = "site-packages" in file or file.startswith(str(Path(__file__).parents[1] / "agent_core"))
    return file == str(path) or (
        Path(file).is_relative_to(path.parent) and not is_library and not file.startswith(sys.base_prefix + "/lib")
    )


def call_user_code[T](path: Path, function: Callable[[], T]) -> T:
    """Whatever goes wrong, and a hang too, becomes a message with the user's file and line."""
    patience = float(os.environ.get("STEPLENS_LOAD_SECONDS") or 30)
    work = Background(function)
    if not work.wait(patience):
        place = _place(work.stack(), path)
        raise SteplensError(
            f'{place}: still running after {patience:g} s. Put work that waits under `if __name__ == "__main__":`.'
        )
    if work.error is not None:
        raise SteplensError(explain(work.error, path)) from work.error
    return work.value


def explain(error: BaseException, path: Path) -> str:
    place = _place(traceback.extract_tb(error.__traceback__), path)
    if isinstance(error, SyntaxError):
        return f"{error.filename}, line {error.lineno}: {error.msg}."
    if isinstance(error, SystemExit):
        return f'{place}: it called sys.exit({error.code!r}). Put that under `if __name__ == "__main__":`.'
    if isinstance(error, ModuleNotFoundError):
        return (
            f"{place}: there is no module {error.name!r} in this Python ({sys.executable}). Install Steplens into your"
            " project's own environment, with `pip install PATH-TO-STEPLENS`, and start it from there."
        )
    return f"{place}: {type(error).__name__}: {error}"


def _place(frames: traceback.StackSummary, path: Path) -> str:
    own = [frame for frame in frames if _is_users(frame.filename, path)]
    return f"{own[-1].filename}, line {own[-1].lineno}" if own else str(path)
