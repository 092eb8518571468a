"""Times the Python API, the pages' queries and the reading commands on STEPLENS_DB, which `fill.py` has filled.

Usage: STEPLENS_DB=big.db python benchmarks/reading.py [--while-writing]
"""

import subprocess
import sys
import time
from functools import partial

from common import report
from support.commands import STEPLENS

import steplens
from steplens.tracing.records import now_us
from steplens.tracing.store import queries, summaries
from steplens.tracing.store.filters import RunFilter

AGENT = """
import time
from common import prose
from support import scripted
while True:
    scripted.agent(*[scripted.call("search", query=prose(20)) for _ in range(5)], "Done.").invoke(scripted.QUESTION, scripted.traced())
    time.sleep(0.1)
"""


def time_api(traces):
    count, one = queries.count_runs(traces.database, RunFilter()), traces.runs()["id"].iloc[25]
    narrow = {"project": "research", "model": "qwen3:8b", "since_us": now_us() - 30 * 86_400_000_000}
    print(f"{count:,} runs")
    for name, work in [
        ("Newest 50", traces.runs),
        ("  halfway down the list", partial(traces.runs, offset=count // 2)),
        ("  by project, model and time", partial(traces.runs, **narrow)),
        ("  by finding", partial(traces.runs, finding="loop")),
        ("  by a finding that no run has", partial(traces.runs, finding="truncated")),
        ("Open a run", lambda: traces.run(one).to_dict()),
        ("  of 5,001 steps", lambda: traces.run("long").to_dict()),
        ("Search for a rare word", partial(traces.runs, search="case0000007")),
        ("  by project, model and time", partial(traces.runs, search="case0000007", **narrow)),
        ("  for a common one, in Chinese", partial(traces.runs, search="下雨")),
        ("Slowest 50 steps", traces.slowest),
        ("  by project, model and time", partial(traces.slowest, **narrow)),
        ("Percentiles", traces.stats),
        ("  by project, model and time", partial(traces.stats, **narrow)),
        ("  by finding", partial(traces.stats, finding="loop")),
        ("Problems", traces.problems),
        ("Savings", traces.savings),
    ]:
        report(name, work)
    for query in (summaries.run_overview, summaries.context_growth, summaries.version_rows):
        report(query.__name__, partial(query, traces.database, RunFilter()))
    report("problem_split", partial(summaries.problem_split, traces.database, RunFilter(finding="tool_error")))


def time_commands(one, other):
    for command in (
        ["runs"],
        ["runs", "--search", "case0000007"],
        ["show", one],
        ["show", "long"],
        ["stats"],
        ["diff", one, other],
        ["export", one],
        ["prune", "--older-than", "30", "--json"],
        ["lint"],
    ):
        shown = " ".join("RUN" if word in (one, other) else word for word in command)
        report(
            f"steplens {shown}", partial(subprocess.run, [STEPLENS, *command], stdout=subprocess.DEVNULL, check=True), 3
        )


if __name__ == "__main__":
    traces = steplens.connect()
    traces.runs(limit=1)  # Loads pandas.
    if "--while-writing" in sys.argv:
        agent = subprocess.Popen([sys.executable, "-c", AGENT], cwd=sys.path[1])
        try:
            time.sleep(5)
            time_api(traces)
            assert agent.poll() is None
        finally:
            agent.kill()
    else:
        time_api(traces)
        time_commands(*traces.runs(limit=2)["id"])
