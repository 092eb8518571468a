import os
import platform
from collections.abc import Callable
from importlib.metadata import version

import typer

from .. import __version__
from ..tracing.errors import SteplensError
from .output import AsJson, harmless, print_json, say, styled


def command(as_json: AsJson = False) -> None:
    """Check the installation, the database, Ollama and the OpenAI key. Exits with 2 if the database is unusable."""
    checks = [
        _check("versions", _versions),
        _check("database", _database),
        _check("ollama", _ollama),
        _check("openai", _openai),
    ]
    if as_json:
        print_json([{"check": name, "ok": is_ok, "message": message} for name, is_ok, message in checks])
    else:
        for name, is_ok, message in checks:
            say(styled("✔", "green") if is_ok else styled("▲", "yellow"), f"{name:<9}", harmless(message))
    raise typer.Exit(0 if checks[1][1] else 2)


def _check(name: str, check: Callable[[], str]) -> tuple[str, bool, str]:
    try:
        return name, True, check()
    except SteplensError as error:
        return name, False, str(error)


def _versions() -> str:
    libraries = ", ".join(f"{name} {version(name)}" for name in ("langchain", "streamlit"))
    return f"Steplens {__version__}, Python {platform.python_version()}, {libraries}"


def _database() -> str:
    from ..tracing.store.database import open_database
    from ..tracing.store.filters import RunFilter
    from ..tracing.store.queries import count_runs

    database = open_database()
    with database.write(patience=2):
        pass
    return f"{database}, {count_runs(database, RunFilter()):,} runs"


def _ollama() -> str:
    from ..agent_core.ollama import installed_models
    from ..tracing.endpoints import ollama_url, without_credentials

    if not (models := installed_models(ollama_url())):
        raise SteplensError("Ollama runs, but has no model: download one with `ollama pull qwen3:8b`.")
    return f"{without_credentials(ollama_url())} has {', '.join(models)}"


def _openai() -> str:
    from ..tracing.endpoints import openai_url, without_credentials

    if not os.environ.get("OPENAI_API_KEY"):
        raise SteplensError("OPENAI_API_KEY is not set. Only OpenAI's own models need it.")
    return f"OPENAI_API_KEY is set, and goes only to {without_credentials(openai_url())}. It was not tried."
