"""The time that a preset adds to a run: `python benchmarks/presets.py`. Exits with 1 if a median is over the target.

The demo model and the offline tools take next to no time, so the whole of a run counts as the preset's own: building
the agent, its graph, its sub-agents, its tools and the recording. Imports and a first run are left out.
"""

import os
import statistics
import sys
import tempfile
import time

import steplens
from steplens.agent_core.presets import all_presets
from steplens.agent_core.running import RunContext, finished_run, run_agent
from steplens.agent_core.setup import Setup
from steplens.tracing.store.database import open_database

TARGET_MS = 50
RUNS = 40


def measure(database, preset, task):
    times = []
    for _ in range(RUNS + 1):
        start = time.perf_counter()
        run_id = run_agent(Setup(preset=preset), task, RunContext(database))
        times.append((time.perf_counter() - start) * 1e3)
        run = finished_run(database, run_id)
        assert run.verdict == "clean", run.error
    return run, statistics.median(times[1:]), statistics.quantiles(times[1:], n=20)[-1]


def main():
    medians = []
    with tempfile.TemporaryDirectory() as folder:
        database = open_database(os.path.join(folder, "traces.db"))
        print(f"{'preset':<10}{'model calls':>12}{'tool calls':>12}{'median ms':>12}{'p95 ms':>10}")
        for name, preset in all_presets().items():
            run, median, p95 = measure(database, name, preset.examples[0])
            medians.append(median)
            print(f"{name:<10}{run.model_calls:>12}{run.tool_calls:>12}{median:>12.1f}{p95:>10.1f}")
        steplens.flush()
    return max(medians) >= TARGET_MS


if __name__ == "__main__":
    sys.exit(main())
