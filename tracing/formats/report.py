"""One run as one HTML file, to attach to a bug report. It has no scripts and fetches nothing."""

from typing import Any

from markupsafe import Markup

from .. import units
from ..diagnosis.headline import headline
from ..public import iso_time
from ..records import Finding, Message, Run, Step

_PAGE = Markup("""<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{title}</title><style>{style}</style>
<h1>{title}</h1><p><b class="{verdict}">{verdict}</b> {headline}</p><p class="dim">{facts}</p>
{ends}{findings}<h2>Steps</h2>{steps}<p class="dim">Run {id}, exported by Steplens.</p></html>
""")
_STYLE = Markup("""
:root { color-scheme: light dark; --line: #8884; --red: light-dark(#c62828, #ff8a80); --amber: light-dark(#8a5a00, #ffcc66) }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 60rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h1 { font-size: 1.35rem } h2 { font-size: 1.1rem; margin-top: 1.8rem } a { color: inherit }
pre { white-space: pre-wrap; margin: 0; font-size: 13px; max-height: 30rem; overflow: auto }
dl { display: grid; grid-template-columns: 7rem minmax(0, 1fr); gap: .4rem 1rem; margin: .6rem 0 } dd { margin: 0 }
dt, .dim { opacity: .7 } summary { cursor: pointer }
.step, .finding { border: 1px solid var(--line); border-radius: 6px; padding: .4rem .8rem; margin-bottom: .4rem }
.failed, .error { color: var(--red) } .recovered, .warning { color: var(--amber) } .clean { color: light-dark(#2e7d32, #81c784) }
.track { float: right; width: 30%; height: 8px; margin-top: 8px; background: var(--line) }
.track i { display: block; height: 100%; min-width: 2px; background: #5b7fd6 }
""")
_join = Markup("").join


def run_as_html(run: Run) -> bytes:
    tokens = units.total_tokens(run.input_tokens, run.output_tokens)
    facts = [run.model, run.status, iso_time(run.started_us), run.duration_ms and units.duration(run.duration_ms)]
    facts += [tokens and f"{tokens:,} tokens", run.cost_usd and units.dollars(run.cost_usd)]
    return _PAGE.format(
        title=units.shorten(run.input or run.name, 120),
        style=_STYLE,
        verdict=run.verdict or run.status,
        headline=headline(run),
        facts=" · ".join(str(fact) for fact in facts if fact),
        ends=_fields(("Input", run.input), ("Answer", run.output), ("Error", run.error), ("Note", run.note)),
        findings=Markup("<h2>Findings</h2>") + _join(map(_finding, run.findings)) if run.findings else "",
        steps=_join(_step(run, step) for step in run.steps),
        id=run.id,
    ).encode()


def _fields(*pairs: tuple[str, Any]) -> Markup:
    row = Markup("<dt>{}</dt><dd><pre>\n{}</pre></dd>")
    return Markup("<dl>{}</dl>").format(_join(row.format(name, units.as_shown(v)) for name, v in pairs if v))


def _finding(finding: Finding) -> Markup:
    link = "" if finding.step is None else Markup(' <a href="#step-{0}">step {0}</a>').format(finding.step)
    return Markup('<div class="finding"><b class="{0.severity}">{0.kind}</b> {0.message}{1}{2}</div>').format(
        finding, link, _fields(("Fix", finding.fix), ("Evidence", finding.evidence))
    )


def _step(run: Run, step: Step) -> Markup:
    problems = [finding.kind for finding in run.findings if finding.severity == "error" and step.index in finding.steps]
    facts = [step.kind, None if step.duration_ms is None else units.duration(step.duration_ms)]
    facts += [None if step.status == "ok" else step.status, None if step.parent is None else f"within {step.parent}"]
    return Markup(
        '<details class="step" id="step-{0.index}"{open}><summary>{bar}{0.index} <b>{0.name}</b> '
        '<span class="dim">{facts}</span> <b class="error">{problems}</b></summary>{body}</details>'
    ).format(
        step,
        open=" open" if problems else "",
        bar=_bar(run, step),
        facts=" · ".join(filter(None, facts)),
        problems=", ".join(problems),
        body=_model_body(step) if step.kind == "model" else _other_body(step),
    )


def _bar(run: Run, step: Step) -> Markup:
    if not (run.started_us and run.duration_ms and step.started_us) or step.duration_ms is None:
        return Markup("")
    left = min(max((step.started_us - run.started_us) / 1e3 / run.duration_ms, 0), 0.99)
    width = min(step.duration_ms / run.duration_ms, 1 - left)
    return Markup('<span class="track"><i style="margin-left:{:.1%};width:{:.1%}"></i></span>').format(left, width)


def _other_body(step: Step) -> Markup:
    result = "Observation" if step.kind == "tool" else "Output"
    return _fields(("Input", step.input), (result, step.output), ("Error", step.error), ("Details", step.labels))


def _model_body(step: Step) -> Markup:
    """Each prompt shows only what it adds to an earlier one, which keeps the file's size linear."""
    said = [("Thought", step.thought), *(("Action", f"{a.tool} {units.as_shown(a.arguments)}") for a in step.actions)]
    said += [("Reply", step.output), ("Error", step.error), ("Rejected", step.rejection), ("Feedback", step.feedback)]
    if step.prompt is None:
        return _fields(*said)
    is_first = step.prompt.base is None
    sent = [(message.role, _message_text(message)) for message in step.prompt.added]
    return _fields(*said) + Markup("<details><summary>{}</summary>{}</details>").format(
        "Prompt" if is_first else f"Prompt, after what it shares with step {step.prompt.base}",
        _fields(*sent, ("Settings", step.settings), ("Tools", is_first and step.tools)),
    )


def _message_text(message: Message) -> str:
    calls = [f"{action.tool} {units.as_shown(action.arguments)}" for action in message.actions]
    return "\n".join(filter(None, [message.content, *calls]))
