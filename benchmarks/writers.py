"""Eight agent processes write to STEPLENS_DB at once: how many runs arrive, and what each costs the database server.

Usage: STEPLENS_DB=postgresql://… python benchmarks/writers.py

The server has to be on this machine, and the machine otherwise idle: all CPU time that the agents did not use counts
as the server's.
"""

import subprocess
import sys
import time

import common  # noqa: F401
import psutil

from steplens.tracing.store.database import open_database
from steplens.tracing.store.filters import RunFilter
from steplens.tracing.store.housekeeping import size_in_bytes
from steplens.tracing.store.queries import count_runs

AGENTS, RUNS = 8, 150
AGENT = f"""
from common import prose
from support import scripted
for _ in range({RUNS}):
    scripted.agent(*[scripted.call("search", query=prose(1024)) for _ in range(5)], "Done.").invoke(scripted.QUESTION, scripted.traced())
"""


def others_cpu_seconds():
    machine, own = psutil.cpu_times(), psutil.Process().cpu_times()
    return machine.user + machine.system - own.children_user - own.children_system


database = open_database()
runs, size, cpu = count_runs(database, RunFilter()), size_in_bytes(database), others_cpu_seconds()
start = time.perf_counter()
for agent in [subprocess.Popen([sys.executable, "-c", AGENT], cwd=sys.path[1]) for _ in range(AGENTS)]:
    assert agent.wait() == 0
seconds, cpu = time.perf_counter() - start, others_cpu_seconds() - cpu
runs, size = count_runs(database, RunFilter()) - runs, size_in_bytes(database) - size
print(f"{runs:,} of {AGENTS * RUNS:,} runs stored, {runs / seconds:.0f} a second")
print(f"Each took {cpu / runs * 1e3:.1f} ms of the server's CPU, and {size / runs / 1e3:.0f} KB")
