"""Builds HTML in which text stays text: whatever is not `Markup` is escaped."""

from collections.abc import Iterable, Sequence
from typing import Any
from urllib.parse import urlencode

from markupsafe import Markup, escape

from ...tracing import units
from ...tracing.analysis.diff import Piece

# One colour means one thing, on every page and in both themes.
TONES = {
    "failed": "#e5484d",
    "warning": "#e39a12",
    "clean": "#30a46c",
    "running": "#0090ff",
    "quiet": "#8b8d98",
    "model": "#6a63f0",
    "load": "#d56bd0",
    "prefill": "#a9b4fb",
    "decode": "#4338ca",
    "tool": "#12a5a0",
}
TONES |= {
    "first_token": TONES["prefill"],
    "streaming": TONES["decode"],
    "tools": TONES["tool"],
    "retriever": TONES["tool"],
}
TONES |= dict.fromkeys(("framework", "agent", "node"), TONES["quiet"])

_STATES = {
    "clean": ("✔", "clean"),
    "recovered": ("▲", "warning"),
    "warning": ("▲", "warning"),
    "failed": ("✖", "failed"),
    "error": ("✖", "failed"),
    "limit": ("✖", "failed"),
    "abandoned": ("✖", "failed"),
    "running": ("●", "running"),
    "interrupted": ("‖", "quiet"),
    "cancelled": ("■", "quiet"),
}
_LONGEST_TEXT = 20_000


def tag(name: str, *children: Any, css: str = "", tone: str = "", **attributes: Any) -> Markup:
    """Children may be text, markup or lists of those. None and empty ones are left out."""
    if tone:
        attributes["style"] = f"--tone:var(--{tone});{attributes.get('style', '')}"
    given = {"class": css, **attributes}
    listed = "".join(f' {key.replace("_", "-")}="{escape(value)}"' for key, value in given.items() if value)
    return Markup(f"<{name}{listed}>{join(children)}</{name}>")


def join(children: Iterable[Any]) -> Markup:
    shown = (child for child in children if child is not None and child is not False)
    return Markup("".join(join(child) if isinstance(child, list | tuple) else escape(child) for child in shown))


def div(*children: Any, css: str = "", **attributes: Any) -> Markup:
    return tag("div", *children, css=css, **attributes)


def faint(*children: Any) -> Markup:
    return tag("span", *children, css="faint small")


def href(page: str, /, **parameters: Any) -> str:
    query = urlencode({key: value for key, value in parameters.items() if value not in (None, "")})
    return f"{page}?{query}" if query else page


def link(text: Any, page: str, /, **parameters: Any) -> Markup:
    return tag("a", text, href=href(page, **parameters))


def badge(text: str, tone: str = "quiet") -> Markup:
    return tag("span", text, css="badge", tone=tone)


def sign_of(state: str) -> tuple[str, str]:
    """The symbol and tone of a verdict, a status or a severity."""
    return _STATES.get(state, ("", "quiet"))


def state_badge(state: str, text: str | None = None) -> Markup:
    symbol, tone = sign_of(state)
    return badge(f"{symbol} {text or state}", tone)


def model_name(name: str | None) -> str:
    return "demo (rule-based)" if name == "demo" else name or ""


def notice(*children: Any, tone: str = "quiet") -> Markup:
    return div(*children, css="notice", tone=tone, role="alert" if tone == "failed" else "")


def text_block(text: str | None, css: str = "", most: int = _LONGEST_TEXT) -> Markup:
    text = text or ""
    return div(text[:most], len(text) > most and faint(f" … {len(text) - most:,} more characters"), css=f"text {css}")


def fields(rows: Iterable[tuple[str, Any]], css: str = "") -> Markup:
    return div([[div(label, css="label"), value] for label, value in rows if value], css=f"fields {css}")


def tiles(figures: Iterable[tuple[str, Any, str | None]]) -> Markup:
    """Each a label, a figure, and the address that it leads to."""
    return div(
        [
            tag("a" if to else "div", faint(label), div(value, css="figure"), css="card", href=to)
            for label, value, to in figures
        ],
        css="tiles",
    )


def table(
    heads: Sequence[str],
    rows: Iterable[tuple[str | None, Sequence[Any]]],
    right: Sequence[str] = (),
    wide: str = "",
    chosen: str | None = None,
) -> Markup:
    """Each row is the address that it leads to, and its cells. The `wide` column takes the room that is left."""
    styles = ["right" if head in right else "wide" if head == wide else "" for head in heads]
    body = []
    for to, cells in rows:
        linked = (
            tag("a", cell, href=to) if to and style == "wide" else cell
            for cell, style in zip(cells, styles, strict=True)
        )
        row = [tag("td", cell, css=style) for cell, style in zip(linked, styles, strict=True)]
        body.append(tag("tr", row, css="chosen" if to and to == chosen else "", data_href=to))
    head_row = tag("tr", [tag("th", head, css=style) for head, style in zip(heads, styles, strict=True)])
    return div(tag("table", tag("thead", head_row), tag("tbody", body)), css="table")


def diff_block(pieces: Iterable[Piece]) -> Markup:
    shown = []
    for change, text in pieces:
        most = 600 if change == "same" else _LONGEST_TEXT
        cut = (
            text
            if len(text) <= most
            else [text[: most // 2], faint(f" … {len(text) - most:,} characters … "), text[-most // 2 :]]
        )
        shown.append(tag({"same": "span", "removed": "del", "added": "ins"}[change], cut))
    return div(shown, css="text")


def time_bar(parts: dict[str, float]) -> Markup:
    total = sum(parts.values()) or 1
    bar = div([tag("span", tone=part, style=f"flex:{ms / total:.5f}") for part, ms in parts.items()], css="split")
    legend = [
        tag("span", tag("span", css="dot", tone=part), f"{units.PART_NAMES[part]} {units.duration(ms)}")
        for part, ms in parts.items()
    ]
    return div(bar, div(legend, css="row small"), css="stack")
