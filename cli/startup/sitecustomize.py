"""Python loads this at start-up under `steplens exec`. It turns recording on if and when LangChain is loaded."""

import os
import sys
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, module_from_spec
from types import ModuleType
from typing import Any

_HOOKS_MODULE = "langchain_core.tracers.context"  # LangChain loads it before its first call, at the latest.


class _InstrumentOnImport:
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name != _HOOKS_MODULE:
            return None
        sys.meta_path.remove(self)
        spec: Any = PathFinder.find_spec(name, path)
        load = spec.loader.exec_module

        def load_and_instrument(module: ModuleType) -> None:
            load(module)
            if find_spec("steplens"):  # The script may start another Python, which need not have it.
                import_module("steplens.tracing.capture.hook").record_everywhere()

        spec.loader.exec_module = load_and_instrument
        found: ModuleSpec = spec
        return found


def _run_hidden_namesake() -> None:
    others = [folder for folder in sys.path if os.path.abspath(folder) != os.path.dirname(__file__)]
    spec = PathFinder.find_spec("sitecustomize", others)
    if spec and spec.loader:
        spec.loader.exec_module(module_from_spec(spec))


if __name__ == "sitecustomize":
    sys.meta_path.insert(0, _InstrumentOnImport())
    _run_hidden_namesake()
