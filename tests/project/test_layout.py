"""The rules of docs/architecture.md."""

import ast
import subprocess
import tomllib
from importlib.util import resolve_name
from pathlib import PurePosixPath

from support.commands import ROOT

LAYERS = ["dashboard", "pages", "cli", "server", "experiments", "agent_core", "tracing", "data"]
LISTED = subprocess.check_output(["git", "ls-files", "-co", "--exclude-standard", "*.py"], cwd=ROOT, text=True).split()
SOURCES = [path for path in map(PurePosixPath, LISTED) if path.parts[0].removesuffix(".py") in LAYERS]


def package_of(path):
    return ".".join(["steplens", *path.parent.parts])


def imports_in(path):
    for node in ast.walk(ast.parse((ROOT / path).read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package_of(path))
            yield from (f"{module}.{alias.name}" for alias in node.names)


def importers_of(*prefixes):
    return {str(path) for path in SOURCES if any(name.startswith(prefixes) for name in imports_in(path))}


def test_imports_point_down():
    for position, layer in enumerate(LAYERS[:-1]):
        users = {path.split("/")[0].removesuffix(".py") for path in importers_of(f"steplens.{layer}.")}
        assert users <= set(LAYERS[: position + 1]), layer
    assert importers_of("steplens.tracing.")


def test_only_the_dashboard_knows_streamlit():
    assert {path.split("/")[0] for path in importers_of("streamlit")} == {"dashboard.py", "pages"}


def test_only_the_store_knows_sql():
    folders = {"/".join(path.split("/")[:2]) for path in importers_of("sqlalchemy", "sqlite3", "psycopg", "alembic")}
    assert folders == {"tracing/store"}


def test_every_package_is_listed():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["setuptools"]["packages"]
    assert set(listed) == set(map(package_of, SOURCES))


def test_no_package_imports_its_own_modules():
    """Else two threads deadlock, when one imports the package and the other a module of it."""
    assert [path for path in importers_of("steplens.") if path.endswith("__init__.py")] == []
