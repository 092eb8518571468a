"""Whether an answer or an argument says what was expected. Letter case, spacing and full-width forms do not count."""

import re
import unicodedata
from typing import Any

_THOUSANDS = re.compile(r"(?<![\d.,])\d{1,3}(?:,\d{3})+(?!,?\d)")
_NUMBER = re.compile(r"(?:(?<![a-z\d)])-)?(?:\d+(?:\.\d+)?|(?<![\w.])\.\d+)(?:e[-+]?\d{1,3})?")
_SHORT_WORD = re.compile(r"(?<![a-z])[a-z]{1,3}\Z")


def plain(text: str) -> str:
    listed = re.sub(r"(?<=\d)，(?=\d)", ", ", text)  # A Chinese comma parts two numbers. It never groups thousands.
    folded = " ".join(unicodedata.normalize("NFKC", listed).casefold().replace("−", "-").split())
    return _THOUSANDS.sub(lambda found: found[0].replace(",", ""), folded)


def contains(answer: str, expected: str) -> bool:
    """Never within a longer number, nor from the middle of a word: 42 is not in 142, nor rain in train."""
    wanted = plain(expected)
    before = after = ""
    if wanted[:1].isdigit():
        before = r"(?<!\d)(?<!\d\.)(?<!(?<![a-z\d)])-)"
    elif re.match("[a-z]", wanted):
        before = "(?<![a-z])"
    if wanted[-1:].isdigit():
        after = r"0*(?!\d)" if re.search(r"\d\.\d+\Z", wanted) else r"(?:\.0+)?(?!\.?\d)"
    elif _SHORT_WORD.search(wanted):  # "Rain" may go on as "raining", but "no" not as "now".
        after = "(?![a-z])"
    return re.search(before + re.escape(wanted) + after, plain(answer)) is not None


def equals(answer: str, expected: str) -> bool:
    return plain(answer).rstrip(".。!") == plain(expected).rstrip(".。!")


def has_number(answer: str, expected: float, tolerance: float) -> bool:
    slack = tolerance + abs(expected) * 1e-12  # For the rounding of binary fractions.
    return any(abs(float(found) - expected) <= slack for found in _NUMBER.findall(plain(answer)))


def same_value(given: Any, expected: Any) -> bool:
    """An object may have more keys than those expected. 7 is "7", but not "007"."""
    if isinstance(expected, dict):
        return isinstance(given, dict) and all(
            key in given and same_value(given[key], expected[key]) for key in expected
        )
    if isinstance(expected, list):
        return (
            isinstance(given, list)
            and len(given) == len(expected)
            and all(map(same_value, given, expected, strict=True))
        )
    return _scalar(given) == _scalar(expected)


def _scalar(value: Any) -> str:
    text = plain(str(value))
    return text.rstrip("0").rstrip(".") if re.fullmatch(r"-?\d+\.\d+", text) else text
