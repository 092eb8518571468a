"""A report as JSON, as CSV, and as one HTML file that loads nothing."""

from collections.abc import Callable

from markupsafe import Markup
from msgspec import to_builtins

from ..tracing import units
from ..tracing.formats.spreadsheet import csv_text
from ..tracing.records import Json
from . import phrases
from .summary import Summary

_PAGE = Markup("""<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{name}: Steplens experiment</title>
<style>
:root {{ color-scheme: light dark; font: 15px/1.5 system-ui, sans-serif }}
body {{ max-width: 72rem; margin: 2rem auto; padding: 0 1rem }}
table {{ border-collapse: collapse; width: 100% }}
th, td {{ text-align: left; vertical-align: top; padding: .3rem .6rem; border-bottom: 1px solid #8884 }}
svg {{ max-width: 34rem; width: 100%; fill: currentColor; font-size: 12px }} line {{ stroke: #888 }}
</style>
<h1>{name}</h1><p><strong>{headline}</strong></p>
<p>{size}. Time is a trial's median, and tokens and cost its mean. pass^k is the chance that k tries all pass.</p>
{body}
</html>
""")
_LEFT, _WIDTH, _TOP, _HEIGHT = 50, 340, 20, 180


def as_json(summary: Summary) -> Json:
    trials = [
        {
            "variant": summary.names[trial.variant],
            "case": trial.case + 1,
            "repeat": trial.repeat + 1,
            "passed": trial.passed,
            "outcome": trial.outcome,
            "reason": trial.reason,
            "input": summary.cases[trial.case].input,
            "answer": trial.answer,
            "tools": trial.tools,
            "duration_ms": trial.duration_ms,
            "tokens": trial.tokens,
            "cost_usd": trial.cost_usd,
            "run": trial.run,
            "checks": to_builtins(trial.checks),
        }
        for row in summary.grid
        for trials in row.values()
        for trial in trials
    ]
    about = {"id": summary.experiment.id, "name": summary.experiment.name, "headline": phrases.headline(summary)}
    return about | {"variants": summary.variants_as_json(), "trials": trials}


def file_of(summary: Summary, kind: str) -> bytes:
    """With a BOM, without which Excel garbles Chinese."""
    return {"html": as_html, "csv": as_csv}[kind](summary).encode("utf-8-sig")


def as_csv(summary: Summary) -> str:
    """A row a trial, which `steplens.report` can read back."""
    trials = [trial | {"tools": ";".join(trial["tools"])} for trial in as_json(summary)["trials"]]
    header = [name for name in (trials[0] if trials else ("variant", "case", "repeat", "passed")) if name != "checks"]
    return csv_text(header, [[trial[name] for name in header] for trial in trials])


def as_html(summary: Summary) -> str:
    grid = [
        [phrases.case_label(number, case, 200), *(phrases.marks(row.get(number, [])) for row in summary.grid)]
        for number, case in enumerate(summary.cases)
    ]
    body = [
        *(Markup("<p>{}</p>").format(caveat) for caveat in phrases.caveats(summary)),
        _section("Variants", phrases.variant_table(summary)),
        _plot(summary, "median_ms", "Time", units.duration),
        _plot(summary, "cost_usd", "Cost", units.dollars),
        _section("Fixed, broken and flaky", phrases.change_table(summary)),
        _section("Choice of tool", phrases.tool_table(summary)),
        _section("Cases", (["case", *summary.names], grid)),
        _section("Why cases failed", phrases.failure_table(summary)),
    ]
    return str(
        _PAGE.format(
            name=summary.experiment.name,
            headline=phrases.headline(summary),
            size=f"Cases: {len(summary.cases):,}. Repeats: {summary.experiment.repeats}",
            body=Markup("\n").join(body),
        )
    )


def _section(title: str, table: phrases.Table) -> Markup:
    header, rows = table

    def line(tag: str, cells: list[str]) -> Markup:
        return Markup("<tr>{}</tr>").format(Markup().join(Markup("<{0}>{1}</{0}>").format(tag, cell) for cell in cells))

    lines = Markup("\n").join([line("th", header), *(line("td", row) for row in rows)])
    return Markup("<h2>{}</h2><table>{}</table>").format(title, lines) if rows else Markup()


def _plot(summary: Summary, field: str, title: str, shown: Callable[[float], str]) -> Markup:
    """The pass rate with its interval, against a measure."""
    points = [
        (rates, value)
        for rates, measures in zip(summary.rates, summary.measures, strict=True)
        if (value := getattr(measures, field)) is not None
    ]
    if not (most := max((value for _, value in points), default=0)):
        return Markup()

    def y(share: float | None) -> float:
        return round(_TOP + _HEIGHT * (1 - (share or 0)), 1)

    line, text = Markup('<line x1="{}" y1="{}" x2="{}" y2="{}"/>'), Markup('<text x="{}" y="{}">{}</text>')
    parts = [line.format(_LEFT, y(1), _LEFT, y(0)), line.format(_LEFT, y(0), _LEFT + _WIDTH, y(0))]
    parts += [text.format(10, y(share) + 4, phrases.percent(share)) for share in (0, 0.5, 1)]
    parts.append(text.format(_LEFT, y(0) + 20, f"Pass rate against {title.lower()}, from 0 to {shown(most)}"))
    for rates, value in points:
        x = round(_LEFT + _WIDTH * value / most, 1)
        parts += [
            line.format(x, y(rates.low), x, y(rates.high)),
            Markup('<circle cx="{}" cy="{}" r="4"/>').format(x, y(rates.pass_rate)),
            text.format(x + 8, y(rates.pass_rate) - 4, units.shorten(rates.name, 22)),
        ]
    return Markup('<svg viewBox="0 0 540 230" role="img">{}</svg>').format(Markup().join(parts))
