"""Whether the figures in an answer come from somewhere."""

import re
from bisect import bisect_left

_FIGURE = re.compile(r"\d{1,3}(?:,\d{3})+(?!\d)(?:\.\d+)?|\d+(?:\.\d+)?", re.ASCII)
_IN_ANSWER = re.compile(rf"(?<![A-Za-z_\d.])(?:{_FIGURE.pattern})", re.ASCII)
_LIST_NUMBER = re.compile(r"(?m)^[ \t*#]{0,8}(?:Step )?\d{1,2}[.)、:](?!\d)")
_CLOCK = re.compile(r"(?i)\b(\d{1,2})(?::00)? ?p\.?m\b|\b(\d{1,2})(?=:\d\d ?p\.?m\b)")
_MEASURE = re.compile(r"(?<![\d.])(\d{1,2})(?: ?(?:to|-|–|~|至|到) ?\d{1,3})? ?(?:°|%|℃|度|元|degrees|percent|dollars)")
_MOST_FIGURES = 40
_LARGEST_COUNT = 10  # "3 results" is counted, not looked up.
_DIGITS = "0123456789"


def unsupported_figures(answer: str, sources: list[str]) -> list[str]:
    """A figure may be rounded, turned into a percentage, or be a temperature in the other scale."""
    answer = _CLOCK.sub("", _LIST_NUMBER.sub("", answer[:20_000]))
    figures = [figure for figure in dict.fromkeys(_IN_ANSWER.findall(answer)) if len(figure) < 30]
    measured = set(_MEASURE.findall(answer))
    figures = [f for f in figures if "." in f or f in measured or _value(f) > _LARGEST_COUNT][:_MOST_FIGURES]
    figures = [figure for figure in figures if not any(_stands_in(figure, source) for source in sources)]
    if not figures:
        return []
    known = sorted({_value(found) for source in sources for found in _figures_in(source) if len(found) < 30})
    return [figure for figure in figures if not _is_near(figure, known, "F" in answer or "华氏" in answer)]


def _figures_in(text: str) -> set[str]:
    return set(_FIGURE.findall(text)) if any(digit in text for digit in _DIGITS) else set()


def _stands_in(figure: str, text: str) -> bool:
    """The quick way, which settles most figures without reading every number of a long text."""
    position = text.find(figure)
    before, after = text[position - 1 : position], text[position + len(figure) : position + len(figure) + 2]
    return position >= 0 and not (before.isdigit() or before == "." or after.lstrip(".,")[:1].isdigit())


def _value(figure: str) -> float:
    return float(figure.replace(",", ""))


def _is_near(figure: str, known: list[float], may_be_fahrenheit: bool) -> bool:
    value, rounding = _value(figure), 0.5001 * 10 ** -len(figure.partition(".")[2])
    readings = [(value * scale, rounding * scale) for scale in (1, 0.01, 1e3, 1e4, 1e6, 1e8, 1e9)]
    if value >= 1000:  # "About 12,000".
        readings.append((value, value * 0.05 if figure.endswith("00") else 0))
    if may_be_fahrenheit:
        readings.append((abs(value - 32) / 1.8, 0.6))
    for middle, reach in readings:
        nearest = bisect_left(known, middle - reach)
        if nearest < len(known) and known[nearest] <= middle + reach:
            return True
    return False
