"""The runs that pruning has to leave alone."""

from ..tracing.store.database import Database
from .datasets import saved_datasets
from .records import cases_in, experiments_in, trials_in
from .tune_records import tunings_in


def referenced_runs(database: Database) -> set[str]:
    """Every run that a dataset, an experiment or a tuning refers to."""
    datasets = [*saved_datasets(database).all().values(), *cases_in(database).all().values()]
    found = {case.run for cases in datasets for case in cases}
    for study in (*experiments_in(database).all().values(), *tunings_in(database).all().values()):
        found.add(study.recorded if isinstance(study.recorded, str) else None)
        for trial in trials_in(database, study.id).all().values():
            found |= {trial.run, trial.judge_run}
    return {run_id for run_id in found if run_id}
