"""Runs, steps and findings as HTML, for every page that shows them."""

from typing import Any

from markupsafe import Markup

from ...experiments.records import STUDY_TAG
from ...tracing import units
from ...tracing.analysis.savings import Saving
from ...tracing.analysis.timing import model_parts
from ...tracing.diagnosis.evidence import counted
from ...tracing.diagnosis.headline import headline
from ...tracing.records import Finding, Json, Run, Step
from . import html
from .html import div, faint, tag, text_block
from .times import when

_RESULT_SOURCES = {
    "recording": "from the recording",
    "typed": "typed in",
    "live": "ran live",
    "fixed": "fixed result",
    "cache": "from the cache",
    "dry run": "dry run",
}


def runs_table(runs: list[Json]) -> Markup:
    cells = [_cells(run) for run in runs]
    rows = [(html.href("trace", run=run["id"]), list(row.values())) for run, row in zip(runs, cells, strict=True)]
    return html.table(list(cells[0]), rows, right=("Calls", "Time", "Tokens", "Cost"), wide="Input")


def _cells(run: Json) -> Json:
    labels = [
        run["mark"] and html.badge(f"marked {run['mark']}", "clean" if run["mark"] == "right" else "failed"),
        run["note"] and tag("span", "✎", css="badge", tone="quiet", title=run["note"]),
        run["origin"] and html.badge("fork"),
        run["conversation"] and html.badge(f"chat {run['conversation'][-6:]}"),
        *(html.badge(units.shorten(name, 24)) for name in run["tags"][:3] if not name.startswith(STUDY_TAG)),
    ]
    return {
        "Verdict": html.state_badge(run["verdict"] or run["status"]),
        "Input": [
            units.shorten(run["input"], 110),
            " ",
            faint(units.shorten(run["name"], 30)),
            [[" ", label] for label in labels if label],
        ],
        "Problem": tag("span", run["problem"], css="mono faint" if run["verdict"] == "clean" else "mono"),
        "Model": units.shorten(html.model_name(run["model"]), 28),
        "Calls": tag("span", f"{run['model_calls']} + {run['tool_calls']}", title="model calls + tool calls"),
        "Time": units.duration(run["duration_ms"]),
        "Tokens": units.number(units.total_tokens(run["input_tokens"], run["output_tokens"])),
        "Cost": units.dollars(run["cost_usd"]),
        "Started": faint(when(run["started_at"])),
    }


def run_facts(run: Run) -> list[Any]:
    tokens = units.total_tokens(run.input_tokens, run.output_tokens)
    facts = [
        html.model_name(run.model),
        None if run.duration_ms is None else units.duration(run.duration_ms),
        None if tokens is None else f"{tokens:,} tokens",
        units.dollars(run.cost_usd) if run.cost_usd else None,
    ]
    state = f"failed · {run.status}" if run.verdict == "failed" and run.status != "ok" else None
    return [
        html.state_badge(run.verdict or run.status, state),
        tag("span", " · ".join(filter(None, facts)), css="faint"),
    ]


def verdict_line(run: Run, *more: Any) -> Markup:
    symbol, tone = html.sign_of(run.verdict or run.status)
    return html.notice(tag("b", symbol, css="toned"), " ", tag("b", headline(run)), *more, tone=tone)


def finding_card(finding: Finding, run_id: str | None = None, with_evidence: bool = True) -> Markup:
    steps = finding.steps[:12] if run_id else []
    places = [html.link(f"step {index}", "trace", run=run_id, step=index) for index in steps]
    return div(
        div(
            html.state_badge(finding.severity, finding.kind),
            tag("span", finding.message),
            [faint(place) for place in places],
            css="row",
        ),
        text_block(finding.evidence, "mono boxed") if with_evidence and finding.evidence else None,
        div(tag("b", "Fix: "), finding.fix, css="faint"),
        css="stack",
    )


def savings_list(savings: list[Saving], filters: Json | None = None) -> list[Markup]:
    lines = []
    for saving in savings:
        runs = (
            None
            if filters is None
            else faint(
                html.link(
                    counted(saving.runs, "run"), "runs", **filters | {"saving": saving.kind, "called": saving.subject}
                )
            )
        )
        lines.append(
            div(
                html.badge(f"save {units.saved(saving.ms, saving.tokens)}", "clean"),
                tag("span", saving.advice),
                runs,
                css="row",
            )
        )
    return lines


def step_title(step: Step, *more: Any) -> Markup:
    name = html.model_name(step.name) if step.kind == "model" else step.name
    notes = [
        step.status != "ok" and html.state_badge(step.status),
        step.reused and html.badge("reused"),
        step.cache_hit and html.badge("cached"),
        html.badge(step.purpose) if step.purpose else None,
        html.badge(_RESULT_SOURCES[source])
        if (source := str(step.labels.get("result_from"))) in _RESULT_SOURCES
        else None,
        html.badge(f"injected fault: {step.labels['injected']}", "warning") if step.labels.get("injected") else None,
        html.badge(str(step.labels["approval"])) if step.labels.get("approval") else None,
        faint(_step_figures(step)),
    ]
    return div(
        html.badge(f"{step.index} {step.kind}", step.kind), tag("b", units.shorten(name, 80)), notes, *more, css="row"
    )


def _step_figures(step: Step) -> str:
    figures = [] if step.duration_ms is None or step.reused else [units.duration(step.duration_ms)]
    if figures and step.decode_ms is not None:
        figures[0] += " = " + " + ".join(
            f"{part} {units.duration(ms)}" for part, ms in model_parts(step).items() if part != "model"
        )
    elif figures and step.first_token_ms is not None:
        figures.append(f"first token {units.duration(step.first_token_ms)}")
    if step.input_tokens is not None:
        figures.append(f"{step.input_tokens:,} in, {units.number(step.output_tokens)} out")
    return " · ".join([*figures, *([units.dollars(step.cost_usd)] if step.cost_usd else [])])


def step_fields(run: Run, step: Step, with_results: bool, most: int) -> Markup:
    """`with_results` shows a model step together with what its actions returned."""

    def text(value: str | None, css: str = "") -> Markup | None:
        return text_block(value, css, most) if value else None

    rows: list[tuple[str, Any]] = []
    if step.kind == "model":
        rows.append(("Thought", None if step.rejected_by else text(step.thought)))
        rows += [
            ("Action", text(f"{action.tool} {units.as_shown(action.arguments)}", "mono")) for action in step.actions
        ]
        if step.status == "ok" and (step.rejected_by or not step.actions):
            rows.append(("Reply", text(step.output, "mono" if step.rejected_by else "") or faint("(empty)")))
        rows.append(("Observation", text(step.feedback, "mono")))
        results = (
            [other for other in run.steps[step.index :] if other.requested_by == step.index] if with_results else []
        )
        rows += [("Observation", text(result.output or result.error, "mono")) for result in results]
    else:
        is_call = step.kind in ("tool", "retriever")
        if with_results and step.requested_by is not None:
            rows.append(("Thought", text(run.steps[step.requested_by].thought)))
        if with_results or step.requested_by is None:
            rows.append(
                ("Action" if is_call else "Input", text(f"{step.name} " * is_call + units.as_shown(step.input), "mono"))
            )
        rows += [("Failed try", text(error, "mono")) for error in step.failed_attempts]
        rows.append(
            (
                "Observation" if is_call else "Output",
                text(step.output, "mono") or (step.output == "" and faint("(empty)")),
            )
        )
    if step.error and step.error != step.output:
        rows.append(("Asks" if step.status == "interrupted" else "Error", text(step.error, "mono")))
    return html.fields(rows)


def transcript(run: Run, steps: list[Step], most: int = 1500) -> list[Markup]:
    return [
        div(
            step_title(step),
            step_fields(run, step, False, most),
            css="turn stack",
            tone=step.kind,
            style=f"margin-left:{min(len(run.ancestors(step)), 6)}rem",
        )
        for step in steps
    ]


def answer_block(run: Run) -> Markup | None:
    return html.fields([("Answer", text_block(run.output))]) if run.output else None
