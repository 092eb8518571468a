"""The path that a run took: a lane for each agent, node and tool, read from left to right."""

from markupsafe import Markup

from ...tracing import units
from ...tracing.analysis.agents import Hop
from . import html
from .html import tag

MOST_HOPS = 200
_LABEL_WIDTH, _LANE_HEIGHT, _HOP_WIDTH, _RADIUS = 170, 34, 52, 12


def path_chart(hops: list[Hop], run_id: str) -> Markup:
    shown = hops[:MOST_HOPS]
    lanes = sorted(dict.fromkeys((hop.is_tool, hop.name) for hop in shown), key=lambda lane: lane[0])
    heights = {lane: _LANE_HEIGHT * number + _LANE_HEIGHT // 2 for number, lane in enumerate(lanes)}
    points = [
        (_LABEL_WIDTH + _HOP_WIDTH * n + _HOP_WIDTH // 2, heights[hop.is_tool, hop.name]) for n, hop in enumerate(shown)
    ]
    width = _LABEL_WIDTH + _HOP_WIDTH * len(shown)
    drawing = tag(
        "svg",
        [_lane(name, is_tool, y, width) for (is_tool, name), y in heights.items()],
        tag(
            "polyline",
            points=" ".join(f"{x},{y}" for x, y in points),
            style="fill:none;stroke:var(--quiet);stroke-width:1.5",
        ),
        [_stop(hop, x, y, run_id) for hop, (x, y) in zip(shown, points, strict=True)],
        width=width,
        height=_LANE_HEIGHT * len(lanes),
        aria_label="Path taken: " + " → ".join(units.shorten(hop.name, 40) for hop in shown),
    )
    more = html.faint(f"The first {MOST_HOPS} of {len(hops):,} stops.") if len(hops) > MOST_HOPS else None
    return html.div(drawing, more, css="card", style="overflow-x:auto")


def _lane(name: str, is_tool: bool, y: int, width: int) -> list[Markup]:
    look = "fill:var(--faint)" if is_tool else "fill:currentColor;font-weight:600"
    return [
        tag("text", tag("title", name), units.shorten(name, 20), x=2, y=y + 5, style=look),
        tag("line", x1=_LABEL_WIDTH, x2=width, y1=y, y2=y, style="stroke:var(--line)"),
    ]


def _stop(hop: Hop, x: int, y: int, run_id: str) -> Markup:
    """A tool's is square, and an agent's round."""
    fill = f"fill:var(--{'failed' if hop.failed else 'tool' if hop.is_tool else 'model'})"
    side, corner = 2 * _RADIUS, 4 if hop.is_tool else _RADIUS
    return tag(
        "a",
        tag("title", f"Step {hop.step}: {hop.name}{' (failed)' * hop.failed}"),
        tag("rect", x=x - _RADIUS, y=y - _RADIUS, width=side, height=side, rx=corner, style=fill),
        tag("text", "✖" if hop.failed else hop.step, x=x, y=y + 4, style="fill:#fff;font-size:12px;text-anchor:middle"),
        href=html.href("trace", run=run_id, step=hop.step),
    )
