import os

import pytest
from hypothesis import settings
from support.model_server import ModelServer

import steplens
from steplens.tracing.store.database import open_database

pytest_plugins = ["support.browser", "support.postgres"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """A database of its own, and no address or key that leads off this machine."""
    for name in list(os.environ):
        if name.startswith(("STEPLENS_", "OPENAI_", "OLLAMA_", "LANGSMITH_", "LANGCHAIN_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("STEPLENS_DB", str(tmp_path / "traces.db"))
    monkeypatch.setenv("STEPLENS_STRICT", "1")
    monkeypatch.setenv("STEPLENS_OFFLINE", "1")
    monkeypatch.setenv("OLLAMA_HOST", "127.0.0.1:1")
    monkeypatch.chdir(tmp_path)
    yield
    steplens.flush()


@pytest.fixture
def database():
    return open_database()


@pytest.fixture
def traces():
    return steplens.connect()


@pytest.fixture
def model_server():
    with ModelServer() as server:
        yield server
