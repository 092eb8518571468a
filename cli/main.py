"""The entry point. Commands import what is slow only when they run."""

import os
import sys
from importlib import import_module
from typing import Annotated

import typer

from .. import __version__
from ..tracing.errors import SteplensError
from .output import warn

COMMANDS = (
    "serve",
    "run",
    "chat",
    "exec",
    "runs",
    "show",
    "stats",
    "diff",
    "lint",
    "fork",
    "experiment",
    "tune",
    "import_",
    "export",
    "prune",
    "copy",
    "doctor",
    "mcp",
)
_PASSES_ARGUMENTS = {"allow_extra_args": True, "allow_interspersed_args": False}


def _options(version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False) -> None:
    """A local-first debugger for LLM agents. With no command, it serves the dashboard."""
    if version:
        print(f"steplens {__version__}")
        raise typer.Exit


def build_app(names: tuple[str, ...] = COMMANDS) -> typer.Typer:
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.callback(invoke_without_command=True)(_options)
    for name in names:
        command = import_module(f"{__package__}.{name}").command
        app.command(name.rstrip("_"), context_settings=_PASSES_ARGUMENTS if name == "exec" else None)(command)
    return app


def main() -> None:
    arguments = sys.argv[1:]
    if not arguments or (arguments[0].startswith("-") and arguments[0] not in ("--help", "--version")):
        arguments = ["serve", *arguments]
    named = tuple(name for name in COMMANDS if name.rstrip("_") == arguments[0])
    code: int | str | None = 0
    try:
        from ..tracing.environment import load_env_file

        load_env_file(only_ours=arguments[0] == "exec")
        build_app(named or COMMANDS)(arguments, prog_name="steplens")
    except SteplensError as error:
        warn(str(error))
        code = 2
    except SystemExit as stop:
        code = stop.code
    _exit(code)


def _exit(code: int | str | None) -> None:
    from ..agent_core.threads import has_left_work_behind

    if has_left_work_behind():  # A hung tool would keep an orderly exit waiting.
        from ..tracing.capture.recorder import flush

        flush()
        sys.stdout.flush()
        os._exit(code if isinstance(code, int) else 0)
    sys.exit(code)
