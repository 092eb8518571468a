"""Search by shared words, in English and Chinese, for where there are no embeddings."""

import math
import re
from collections import Counter

_WORD = re.compile(r"[\u4e00-\u9fff]+|[^\W\u4e00-\u9fff]+")
_COMMON = re.compile(
    r"\b(?:a|an|the|is|are|was|were|be|am|do|does|did|i|me|my|you|your|it|its|we|our|of|to|in|on|at|for|and|or|if|s"
    r"|what|which|who|when|where|how|can|could|will|would|have|has|with|about|that|this|please|tell)\b"
    r"|什么|怎么|多少|请问|可以|你们|[的了吗呢是我你]"
)
_ENDING = re.compile(r"(?<=\w{3})(?:ing|ed|es|e|s)$")


def terms_in(text: str) -> set[str]:
    """Chinese has no spaces, so each pair of characters counts as a word."""
    terms: set[str] = set()
    for word in _WORD.findall(_COMMON.sub(" ", text.casefold())):
        if "\u4e00" <= word[0] <= "\u9fff":
            terms.update(word[start : start + 2] for start in range(max(len(word) - 1, 1)))
        else:
            terms.add(_ENDING.sub("", word).removesuffix("p" if word.endswith(("pping", "pped")) else ""))
    return terms


def keyword_scores(query: str, texts: list[str]) -> list[float]:
    """Each text's share of the query's words, from 0 to 1. A rare word weighs more."""
    wanted = terms_in(query)
    shared = [wanted & terms_in(text) for text in texts]
    holders = Counter(term for terms in shared for term in terms)
    weights = {term: math.log(1 + len(texts) / (holders[term] or 1)) for term in wanted}
    total = sum(weights.values()) or 1
    return [sum(weights[term] for term in terms) / total for terms in shared]


def best_matches(query: str, texts: list[str], most: int) -> list[int]:
    """Their positions, best first. A text that matches far less than the best is left out."""
    scores = keyword_scores(query, texts)
    ranked = sorted(range(len(texts)), key=lambda position: -scores[position])[:most]
    return [position for position in ranked if scores[position] > scores[ranked[0]] * 0.6]
