"""A scan for a text is quickest if it looks for its rarest character first."""

_BY_FREQUENCY = " etaoinsrhldcumfpgwybvk"


def rarest_in(text: str) -> str:
    """Of equally rare ones, the first."""
    return max(text, key=lambda letter: _BY_FREQUENCY.find(letter.lower()) % 99)
