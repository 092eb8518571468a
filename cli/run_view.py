"""A run, or findings, in the terminal."""

from textwrap import indent

import typer

from ..tracing import units
from ..tracing.analysis.savings import run_savings
from ..tracing.analysis.timing import time_split
from ..tracing.diagnosis.headline import headline
from ..tracing.records import Finding, Run, Step
from .output import COLOURS, harmless, print_json, say, styled

_LONGEST = 1200


def print_new_run(run: Run, as_json: bool) -> None:
    """And exits with 1 if it failed."""
    print_run(run, as_json)
    if run.verdict == "failed":
        raise typer.Exit(1)


def print_run(run: Run, as_json: bool) -> None:
    if as_json:
        return print_json(run.to_dict())
    tokens = units.total_tokens(run.input_tokens, run.output_tokens)
    model = "demo (rule-based, not a real model)" if run.model == "demo" else run.model
    facts = [
        run.id,
        model,
        units.duration(run.duration_ms),
        tokens and f"{tokens:,} tokens",
        run.cost_usd and units.dollars(run.cost_usd),
    ]
    say(styled(units.shorten(run.input, 200) or run.name, bold=True))
    say(
        styled((run.verdict or run.status).upper(), COLOURS.get(run.verdict or ""), bold=True),
        harmless(" · ".join(map(str, filter(None, facts)))),
    )
    say(harmless(headline(run)), "\n")
    for step in run.outline():
        _print_step(run, step)
    _field("Answer", run.output, 0)
    print_findings(run.findings)
    if split := time_split(run):
        say("\nTime:", " + ".join(f"{units.PART_NAMES[part]} {units.duration(ms)}" for part, ms in split.items()))
    for saving in run_savings(run):
        say(harmless(f"Could save {units.saved(saving.ms, saving.tokens)}: {saving.advice}."))


def _print_step(run: Run, step: Step) -> None:
    depth = 2 * len(run.ancestors(step))
    notes = ["reused" if step.reused else units.duration(step.duration_ms), "" if step.status == "ok" else step.status]
    say(
        " " * depth + styled(f"{step.index} {step.kind} {step.name}", bold=True),
        harmless(" · ".join(filter(None, notes))),
    )
    if step.kind == "model":
        _field("Thought", step.thought, depth + 2)
        for action in step.actions:
            _field("Action", f"{action.tool} {units.as_shown(action.arguments)}", depth + 2)
        if (
            not step.actions
            and (step.rejected_by or not step.dialect)
            and step.output not in (step.thought, run.output)
        ):
            _field("Reply", step.output, depth + 2)
        _field("Observation", step.feedback, depth + 2)
    else:
        _field("Observation" if step.kind in ("tool", "retriever") else "Output", step.output, depth + 2)
    _field("Error", None if step.error == step.output else step.error, depth + 2)


def _field(label: str, text: str | None, depth: int) -> None:
    if text:
        shown = text if len(text) <= _LONGEST else f"{text[:_LONGEST]}… ({len(text) - _LONGEST:,} more; --json has all)"
        say(" " * depth + styled(f"{label:<12}", "cyan") + indent(harmless(shown.strip()), " " * (depth + 12)).lstrip())


def print_findings(findings: list[Finding]) -> None:
    for finding in findings:
        place = "" if finding.step is None else f" (step {finding.step})"
        sign = "✖" if finding.severity == "error" else "▲"
        say(
            "\n" + styled(f"{sign} {finding.kind}{place}", COLOURS[finding.severity], bold=True),
            harmless(finding.message),
        )
        say("  Fix:", harmless(finding.fix))
