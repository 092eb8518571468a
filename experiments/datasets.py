"""Datasets that live in the database or come with Steplens, and cases taken from recorded runs."""

from pathlib import Path

from msgspec.structs import replace

from ..agent_core.replay.observations import observations_in
from ..tracing.diagnosis.evidence import turns
from ..tracing.errors import SteplensError
from ..tracing.records import Json, Run
from ..tracing.store.database import Database
from ..tracing.store.documents import Collection
from ..tracing.store.queries import get_run
from .case_files import read_case_file
from .cases import MOST_CASES, Case, is_blank, read_case

BUNDLED, SAVED = "bundled:", "saved:"
LONGEST_NAME = 100
_FOLDER = Path(__file__).parents[1] / "data" / "datasets"


def saved_datasets(database: Database) -> Collection[list[Case]]:
    return Collection(database, "datasets", list[Case])


def dataset_references(database: Database) -> list[str]:
    """Each is a valid `dataset` of an experiment file. A bundled dataset is named after its preset."""
    saved = [SAVED + name for name in reversed(saved_datasets(database).all())]
    return saved + sorted(BUNDLED + file.stem for file in _FOLDER.glob("*.csv"))


def name_of(reference: str) -> str:
    return reference.partition(":")[2]


def load_dataset(database: Database, reference: str, folder: Path | None = None) -> list[Case]:
    """A path is relative to `folder`, and is refused without one."""
    if folder is not None and not reference.startswith((BUNDLED, SAVED)):
        return read_case_file(folder / Path(reference).expanduser())
    if reference.startswith(SAVED) and (cases := saved_datasets(database).get(reference.removeprefix(SAVED))):
        return cases
    if reference not in (known := dataset_references(database)):
        raise SteplensError(f"There is no dataset {reference!r}: choose from {', '.join(known)}.")
    return read_case_file(_FOLDER / f"{reference.removeprefix(BUNDLED)}.csv")


def save_dataset(database: Database, name: str, cases: list[Case], replaces: bool = False) -> str:
    """Returns its reference."""
    name = name.strip()
    if not 0 < len(name) <= LONGEST_NAME:
        raise SteplensError(f"Give the dataset a name of 1 to {LONGEST_NAME} characters.")
    if not 0 < len(cases) <= MOST_CASES:
        raise SteplensError(f"A dataset holds 1 to {MOST_CASES:,} cases, and this would have {len(cases):,}.")
    if not replaces and saved_datasets(database).get(name) is not None:
        raise SteplensError(f"There is already a dataset called {name!r}: choose another name.")
    saved_datasets(database).put(name, cases)
    return SAVED + name


def edited_cases(rows: list[Json], earlier: list[Case]) -> list[Case]:
    """From a table in which a row's `run` says where it was taken from. Such a case keeps its Observations."""
    recorded = {case.run: case.observations for case in earlier if case.run}
    cases = []
    for number, row in enumerate(rows, 1):
        cells = {name: value for name, value in row.items() if name != "run"}
        if not all(map(is_blank, cells.values())):
            case, run = read_case(cells, f"Row {number}"), row.get("run")
            cases.append(replace(case, run=run, observations=recorded[run]) if run in recorded else case)
    return cases


def case_from(run: Run) -> Case | None:
    """None if the run has no question. Its tools become the expected ones only if it went well."""
    if not (run.input and run.input.strip()):
        return None
    went_well = run.mark == "right" or (run.verdict == "clean" and run.mark != "wrong")
    ran = {step.name for step in run.of_kind("tool")}
    tools = list(dict.fromkeys(action.tool for step in turns(run) for action in step.actions if action.tool in ran))
    return Case(
        run.input, expected_tools=tools if went_well and tools else None, run=run.id, observations=observations_in(run)
    )


def add_runs(database: Database, name: str, run_ids: list[str]) -> int:
    """Makes the dataset if it is new. Returns how many were added: not those already in it, or with no question."""
    if len(run_ids) > MOST_CASES:
        raise SteplensError(
            f"{len(run_ids):,} runs match, and a dataset holds {MOST_CASES:,} cases: narrow the filter."
        )
    cases = saved_datasets(database).get(name.strip()) or []
    known = {case.run for case in cases}
    added = [case for run_id in run_ids if (case := case_from(get_run(database, run_id))) and case.run not in known]
    if added:
        save_dataset(database, name, cases + added, replaces=True)
    return len(added)
