"""Times diagnosis and diff, to show that they grow linearly. Usage: python benchmarks/analysis.py"""

from functools import partial

from common import report
from fill import made_up_run

from steplens.tracing.analysis.diff import diff_runs
from steplens.tracing.diagnosis.rules import diagnose


def with_figures(run):
    """So that every Observation is searched for them."""
    run.output = run.steps[-1].output = "It is 1234.5 degrees, and 87% humid."
    return run


for calls, size in ((50, 1024), (500, 1024), (5, 100_000), (5, 1_000_000)):
    report(f"Diagnose {calls} calls, {size:,} bytes each", partial(diagnose, with_figures(made_up_run(1, calls, size))))
for calls in (250, 2500):
    report(
        f"Diff two runs of {2 * calls + 1} steps", partial(diff_runs, made_up_run(1, calls), made_up_run(2, calls)), 3
    )
