"""A run's steps on one time line."""

from ...tracing import units
from ...tracing.analysis.timing import critical_path, model_parts
from ...tracing.records import Json, Run, Step, now_us
from . import html
from .view import component

_MARKUP = (
    '<div class="sl"><div class="waterfall" tabindex="0" role="listbox" aria-label="Steps"><div></div></div></div>'
)


def waterfall_rows(run: Run) -> list[Json]:
    signs: dict[int, list[tuple[str, str]]] = {}
    for finding in run.findings:
        symbol, tone = html.sign_of(finding.severity)
        for index in finding.steps:
            signs[index] = [*signs[index], (symbol, tone)] if index in signs else [(f"{symbol} {finding.kind}", tone)]
    critical = {step.index for step, _ in critical_path(run)}
    spans = {step.index: span for step in run.steps if (span := _span_ms(run, step))}
    total_ms = run.duration_ms or max((start + length for start, length in spans.values()), default=0) or 1
    rows = []
    for step in run.outline():
        is_aside = critical and step.index not in critical
        state = (
            []
            if step.status == "ok" or step.index in signs
            else [(f"{html.sign_of(step.status)[0]} {step.status}", html.sign_of(step.status)[1])]
        )
        rows.append({
            "index": step.index,
            "kind": step.kind,
            "name": units.shorten(html.model_name(step.name), 60),
            "depth": len(run.ancestors(step)),
            "reused": step.reused,
            "time": "reused" if step.reused else units.duration(step.duration_ms),
            "signs": state + signs.get(step.index, [])[:2],
            "bar": [round(min(ms / total_ms, 1) * 100, 2) for ms in spans[step.index]] if step.index in spans else None,
            "parts": [(part, round(ms, 1) + 0.01) for part, ms in model_parts(step).items()] if step.kind == "model" else [(step.kind, 1)],
            "look": "running" if step.status == "running" else "aside" if is_aside else "",
        })  # fmt: skip
    return rows


def _span_ms(run: Run, step: Step) -> tuple[float, float] | None:
    if step.reused or step.started_us is None or run.started_us is None:
        return None
    length = (now_us() - step.started_us) / 1e3 if step.status == "running" else step.duration_ms or 0
    return max(step.started_us - run.started_us, 0) / 1e3, length


def waterfall(rows: list[Json], selected: int, key: str) -> int:
    """Returns the selected step. `selected` holds only until the user picks one."""
    mount = component("waterfall", _MARKUP)
    chosen = mount(data={"steps": rows, "selected": selected}, key=key, on_selected_change=lambda: None).selected
    return selected if chosen is None else int(chosen)
