"""Download buttons. A file is built only when its button is clicked."""

from collections.abc import Callable, Iterable

import streamlit as st

from ...tracing.formats import exporting
from ...tracing.records import Run
from ...tracing.store.database import Database
from ...tracing.store.filters import RunFilter
from ...tracing.store.queries import count_runs

MOST_RUNS = 20_000  # A download has to fit in memory.

_BUTTONS: dict[exporting.Format, tuple[str, str, str]] = {
    "html": ("HTML", "text/html", "One file that opens anywhere, to attach to a bug report."),
    "jsonl": ("JSONL", "application/jsonl", "Everything that was recorded. Steplens imports it again."),
    "csv": ("CSV", "text/csv", "A row a run, for a spreadsheet."),
    "otlp": ("OTLP", "application/jsonl", "OpenInference spans, for other tracing tools."),
}


def export_run(run: Run) -> None:
    for kind in ("html", "jsonl", "otlp"):
        _button(kind, f"steplens-{run.id}", lambda: [run])


def export_runs(database: Database, where: RunFilter) -> None:
    count = count_runs(database, where)
    if count > MOST_RUNS:
        st.caption(f"A download holds up to {MOST_RUNS:,} runs. Narrow the filters, or use `steplens export`.")
        return
    st.caption(f"Runs that match: {count:,}")
    for kind in ("jsonl", "csv", "otlp") if count else ():
        _button(kind, "steplens-runs", lambda: exporting.stored_runs(database, exporting.chosen_ids(database, where)))


def _button(kind: exporting.Format, name: str, runs: Callable[[], Iterable[Run]]) -> None:
    label, mime, about = _BUTTONS[kind]
    st.download_button(
        f"Download {label}",
        lambda: b"".join(exporting.export(runs(), kind)),
        name + exporting.ENDINGS[kind],
        mime,
        help=about,
        on_click="ignore",
        type="tertiary",
        icon=":material/download:",
    )
