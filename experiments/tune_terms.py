"""The words that set one tool's requests apart from the others', in English and Chinese, and safe examples."""

import re
from collections import Counter

from ..tracing.redaction import LOSS_MARK, clean

LONGEST_EXAMPLE = 100
_LONGEST_REQUEST = 2000
_CHINESE = re.compile(r"[\u4e00-\u9fff]+")
_WORD = re.compile(r"(?<![^\W\u4e00-\u9fff])[^\W\d_\u4e00-\u9fff]{3,20}(?![^\W\u4e00-\u9fff])")
_UNLIKE_A_NOUN = re.compile(r"...(?:ed|ly|ial|ive|ful|ous|est|able|ize)$")
_PERSONAL = re.compile(r"(?a)[\w.+-]{1,64}@[\w.-]+|\w{1,10}://\S+|\d(?:[ -]?\d){5,}|\b(?=[\w-]{0,40}\d)[\w-]{12,}")
_CHINESE_FILLERS = re.compile(
    "请问|帮我|帮忙|一下|什么|怎么样|怎么|多少|可以|能否|如何|告诉|需要|是否|[的了吗呢吧啊我你您请是在和有想要这那个把给]"
)
_FILLERS = frozenset(
    re.findall(
        r"\w+",
        """about after again all also always and any anything are around asap assist assistance available because been
        before being best between both but can could current currently curious detail detailed details did display does
        doing don each else fetch few find finding for from get getting give going good got had has have having hello
        help her here hey him his how information interest interested into its just kindly know let like list look
        looking make many may might more most much must need needs new nice not now off one only other our out over
        particular please possible provide provided really recommend regarding related right see she should show some
        something specific specifically such suggest sure tell than thank thanks that the their them then there these
        they this those through too under use used using very want wanted was way were what when where whether which
        while who why will wish with would you your""",
    )
)


def is_chinese(texts: list[str]) -> bool:
    return sum(bool(_CHINESE.search(text)) for text in texts) * 2 > len(texts)


def without_secrets(text: str) -> str:
    """Also without addresses, links and long numbers."""
    return _PERSONAL.sub("…", LOSS_MARK.sub("…", clean(text)[:_LONGEST_REQUEST]))


def is_quotable(text: str) -> bool:
    """Braces would be variables in a prompt's template."""
    return (
        len(text) <= LONGEST_EXAMPLE
        and text.isprintable()
        and not set(text) & set("{}")
        and without_secrets(text) == text
    )


def terms_in(text: str) -> dict[str, str]:
    """Each term as it was written, by its stem. Chinese has no spaces, so there a term is two or three characters."""
    text, found = without_secrets(text), {}
    for word in _WORD.finditer(text):
        starts_sentence = text[: word.start()].rstrip()[-1:] in ".!?"
        written = word[0].lower() if starts_sentence and word[0].istitle() else word[0]
        if written.lower() not in _FILLERS:
            found[re.sub(r"(?<=...)(?:ies|(?<!l)y)$|(?<=..[^s])s$", "", written.lower())] = written
    for phrase in _CHINESE.findall(_CHINESE_FILLERS.sub(" ", text)):
        for size in (2, 3):
            found |= {phrase[n : n + size]: phrase[n : n + size] for n in range(len(phrase) - size + 1)}
    return found


def terms_in_name(name: str) -> set[str]:
    return set(terms_in(re.sub(r"[\W\d_]|(?<=[a-z])(?=[A-Z])", " ", name).lower()))


class Vocabulary:
    def __init__(self, requests: dict[str, list[str]]) -> None:
        """Takes requests by the tool that they need."""
        self.requests = requests
        self._terms = {text: terms_in(text) for texts in requests.values() for text in texts}
        self._written: dict[str, str] = {}
        for terms in self._terms.values():
            for stem, written in terms.items():
                if stem not in self._written or (written.islower() and not self._written[stem].islower()):
                    self._written[stem] = written
        self._counts = {
            tool: Counter(stem for text in texts for stem in self._terms[text]) for tool, texts in requests.items()
        }
        self._everywhere = sum(self._counts.values(), Counter())

    def _weight(self, tool: str, stem: str) -> float:
        """High if many of this tool's requests have the term, and few others. Plain nouns say the most."""
        own, is_name = self._counts[tool][stem], self._written[stem].istitle()
        worth = 0.6 if is_name else 0.4 if _UNLIKE_A_NOUN.search(stem) else 1
        share = own / self._everywhere[stem]
        return 0.0 if share <= 0.5 or (is_name and own == 1) else own * share**2 * worth

    def best_terms(self, tool: str, most: int, among: list[str] | None = None) -> list[str]:
        """From all of the tool's requests, or from those in `among`. Terms that reach new requests come first."""
        texts = self.requests.get(tool, []) if among is None else among
        weights = {stem: weight for text in texts for stem in self._terms[text] if (weight := self._weight(tool, stem))}
        unreached = [self._terms[text] for text in texts]
        chosen: list[str] = []
        while weights and len(chosen) < most:
            reach = Counter(stem for terms in unreached for stem in terms)
            best = max(
                weights,
                key=lambda stem: (
                    weights[stem] * (1 + reach[stem] / max(self._counts[tool][stem], 1) / 2),
                    len(stem) * (-1 if _CHINESE.match(stem) else 1),
                ),
            )
            chosen.append(self._written[best])
            unreached = [terms for terms in unreached if best not in terms]
            weights = {stem: weight for stem, weight in weights.items() if not _overlap(stem, best)}
        return chosen

    def typical_requests(self, tool: str, most: int) -> list[str]:
        def merit(text: str) -> float:
            return sum(self._weight(tool, stem) for stem in self._terms[text]) / (len(text) + 40)

        return sorted(filter(is_quotable, self.requests.get(tool, [])), key=merit, reverse=True)[:most]

    def says_what_it_is_for(self, tool: str, name: str) -> bool:
        return any(self._counts.get(tool, Counter())[stem] for stem in terms_in_name(name))


def _overlap(one: str, other: str) -> bool:
    if _CHINESE.match(one) and _CHINESE.match(other):
        return one in other or other in one or one[-1] == other[0] or other[-1] == one[0]
    return one == other
