import csv
import json
from pathlib import Path

import pytest

from steplens.agent_core.running import RunContext
from steplens.experiments import pacing
from steplens.experiments.definition import read_experiment_file
from steplens.experiments.records import Study, create, experiments_in
from steplens.experiments.runner import Runner
from steplens.experiments.summary import summary_of

SHOP = '''
from pathlib import Path
from langchain_core.tools import tool

@tool
def lookup(order: str) -> str:
    """Find an order."""
    return f"Order {order} costs 42."

@tool
def refund(order: str) -> str:
    """Refund an order."""
    with Path(__file__).with_name("refunds.txt").open("a") as log:
        log.write(order + "\\n")
    return "Refunded."

TOOLS = [lookup, refund]
'''


class Lab:
    """Writes an experiment's files, and runs it in this process against the loopback server."""

    def __init__(self, database, server):
        self.database, self.server = database, server
        server.is_ollama = False
        Path("shop.py").write_text(SHOP)

    def write(self, rows, more="", **keys):
        with open("cases.csv", "w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, list(dict.fromkeys(name for row in rows for name in row)))
            writer.writeheader()
            writer.writerows(rows)
        keys = {"dataset": "cases.csv", "tools": "shop.py:TOOLS", **self.server.setup("openai"), **keys}
        lines = [f"{key} = {json.dumps(value)}\n" for key, value in keys.items() if value is not None]
        Path("test.toml").write_text("".join(lines) + more, "utf-8")
        return "test.toml"

    def read(self):
        return read_experiment_file(self.database, Path("test.toml"))

    def run(self, again=None, context=None):
        definition = self.read().definition
        runner = Runner(definition, context or RunContext(self.database))
        study = again.experiment if again else create(self.database, experiments_in(self.database), Study, definition)
        runner.run(study.id)
        return summary_of(self.database, study.id)

    @property
    def refunds(self):
        return Path("refunds.txt").read_text().split() if Path("refunds.txt").exists() else []


@pytest.fixture
def lab(database, model_server, monkeypatch):
    monkeypatch.setattr(pacing, "FIRST_PAUSE_SECONDS", 0.01)
    pacing._answers_as_ollama.cache_clear()  # Ports are reused.
    return Lab(database, model_server)
