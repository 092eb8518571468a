"""Figures as people read them, the same in pages and in the terminal."""

import json
from typing import Any

UNKNOWN = "–"
PART_NAMES = {
    "load": "model load",
    "prefill": "prefill",
    "decode": "decode",
    "first_token": "to first token",
    "streaming": "streaming",
    "model": "model, not split",
    "tools": "tools",
    "framework": "framework",
}


def duration(ms: float | None) -> str:
    if ms is None:
        return UNKNOWN
    if abs(ms) < 999.5:
        return f"{ms:.1f} ms" if abs(ms) < 10 else f"{ms:.0f} ms"
    return f"{ms / 1e3:.1f} s" if abs(ms) < 120_000 else f"{ms / 60_000:.1f} min"


def number(count: float | None) -> str:
    return UNKNOWN if count is None else f"{count:,.0f}"


def dollars(cost: float | None) -> str:
    if cost is None:
        return UNKNOWN
    return "$0" if cost == 0 else f"${cost:,.2f}" if abs(cost) >= 1 else f"${cost:.{4 if abs(cost) >= 0.001 else 6}f}"


def total_tokens(read: int | None, written: int | None) -> int | None:
    return None if read is None and written is None else (read or 0) + (written or 0)


def saved(ms: float, tokens: int) -> str:
    return " and ".join(filter(None, [duration(ms) if ms else "", f"{tokens:,} tokens" if tokens else ""]))


def as_shown(value: Any) -> str:
    return value if isinstance(value, str) else "" if value is None else json.dumps(value, ensure_ascii=False)


def shorten(text: str | None, most: int) -> str:
    """On one line."""
    line = " ".join((text or "")[: most * 3].split())
    return line if len(line) <= most else line[: most - 1] + "…"
