"""Cuts `verbose=True` output into chains, and a chain's text into replies, results and the rest.

LangChain prints a reply in green and a tool's result in another colour. Without colours, the labels have to do.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal, NamedTuple

from ..dialects import OBSERVATION_LABEL

MOST_NESTING = 50
TRACEBACK = re.compile(r"Traceback \(most recent call last\)")
PARSER_FEEDBACK = re.compile(
    r"Invalid Format: [^\n]{0,60}?['`]\w[\w ]{0,20}:?['`]?(?: after '\w+:'?)?|Invalid or incomplete response"
)

_LOST_ESCAPE = re.compile(r"(?:\x1b|←|␛|\ufffd|\^\[|\\x1b|\\u001b|\\033)?\[(?=\d{1,3}(?:;\d{1,3}){0,4}m)")
_COLOUR_CODE = re.compile(r"\x1b\[[\d;]{0,20}[A-Za-z]")
_COLOURED = re.compile(r"\x1b\[([\d;]{1,20})m\x1b\[1;3m(.*?)(?:\x1b\[0{1,2}m|\Z)", re.S)
_GREEN = "32;1"
_MARKER = re.compile(
    r"> ?(?:(?:Entering new|进入新的?) ?([^\n]{0,100}?) ?(?:chain|链)(?:\.\.\.|…+|。{1,3})"
    r"|(?:Finished (?:[\w ]{1,100} )?chain|完成链|链完成|链结束|结束链)[.。])"
)
_ACTION = re.compile(
    r"Invoking: `|<tool>|(?:Action|行动|动作)[ \t]*\d*[ \t]*[:：](?!')(?!\s{0,20}(?:```\w*\s{0,20})?\{)|\{\s{0,20}\"action\"\s{0,5}:"
)
_ANCHOR = re.compile(_ACTION.pattern + r"|Final Answer:(?!')|<final_answer>|最终答案[:：]")
_OBSERVATION = re.compile(r"^[ \t]*(?:Observation|观察结果|观察)[ \t]*\d*[:：]", re.M)
_THOUGHT = re.compile(r"(?:Thought|思考)[ \t]*\d*[:：](?!')")
_ACTION_END = re.compile(  # Where a reply ends, when nothing but the result follows it.
    r"Invoking: `[^`\n]{0,200}` with `.*?`\n(?:responded: .*?\n\n|\n\n)|<tool>.*?</tool_input>|\{\s*\"action\".*?\}\s*```"
    r"|.*?(?:Input|输入)[ \t]*[:：][ \t]*(?:\"[^\"\n]*\"|'[^'\n]*'|\{[^\n]*?\}(?![,}\]])"
    r"|[^\n]+?(?<=[a-z\d)\]?\u4e00-\u9fff])(?=[A-Z][a-z]+[ :])|[^\n]*)",
    re.S,
)
_NEW_SENTENCE = re.compile(r"(?<=[^\sA-Z(\"'])(?=I |[A-Z][a-z]+,? [a-z])|(?=\bI (?:now|need|should|will|can|have) )")


class Piece(NamedTuple):
    kind: Literal["reply", "result", "plain"]
    text: str


@dataclass
class Chain:
    name: str
    parts: list["str | Chain"] = field(default_factory=list)
    is_finished: bool = False
    after: str = ""  # What the program printed next, often the answer.

    @property
    def is_agent(self) -> bool:
        return "Agent" in self.name or self.name in ("", "None")


def looks_like_log(text: str) -> bool:
    return bool(
        _MARKER.search(text)
        or (
            _ACTION.search(text) and (_OBSERVATION.search(text) or re.search("Action Input|行动输入|Invoking: `", text))
        )
    )


def begins_chain(line: str) -> bool:
    return not line.startswith(("{", "[{")) and bool(_MARKER.search(line))


def content_of(chain: Chain) -> str:
    """The same with or without colours."""
    parts = [content_of(part) if isinstance(part, Chain) else without_colours(part) for part in chain.parts]
    return " ".join(" ".join([chain.name, *parts]).split())


def without_colours(text: str) -> str:
    return _COLOUR_CODE.sub("", text)


def chains_in(log: str) -> Iterator[Chain]:
    """The top-level chains. One that never finishes ends where the next run begins."""
    if "[32;1m" in log and "\x1b[32;1m" not in log:  # Copying from a terminal often mangles the escape character.
        log = _LOST_ESCAPE.sub("\x1b[", log)
    markers = list(_MARKER.finditer(log))
    texts = [
        log[marker.end() : following.start() if following else None]
        for marker, following in pairwise([*markers, None])
        if marker
    ]
    ends = _matching_ends(markers)
    opening = log[: markers[0].start()] if markers else log
    is_headless = _ANCHOR.search(opening) and (not markers or markers[0][1] is None)
    open_chains = [(Chain("AgentExecutor", [opening]), bool(markers))] if is_headless else []
    for number, (marker, text) in enumerate(zip(markers, texts, strict=True)):
        if marker[1] is not None:
            chain, end = Chain(marker[1].strip(), [text]), ends.get(number)
            if (
                open_chains
                and not open_chains[-1][1]
                and _begins_anew(open_chains[-1][0], chain, "" if end is None else texts[end])
            ):
                yield open_chains[0][0]
                open_chains = []
            if len(open_chains) >= MOST_NESTING:
                raise ValueError(f"its chains are nested more than {MOST_NESTING} deep")
            if open_chains:
                open_chains[-1][0].parts.append(chain)
            open_chains.append((chain, end is not None))
        elif open_chains:
            chain = open_chains.pop()[0]
            chain.is_finished = True
            if open_chains:
                open_chains[-1][0].parts.append(text)
            else:
                chain.after = without_colours(text)
                yield chain
    if open_chains:
        yield open_chains[0][0]


def _matching_ends(markers: list[re.Match[str]]) -> dict[int, int]:
    ends, started = {}, []
    for number, marker in enumerate(markers):
        if marker[1] is not None:
            started.append(number)
        elif started:
            ends[started.pop()] = number
    return ends


def _begins_anew(unfinished: Chain, chain: Chain, following: str) -> bool:
    """Whether `chain` is the next run, and not something that the unfinished one called."""
    if TRACEBACK.search(_COLOURED.sub("", str(unfinished.parts[-1]))):
        return True
    is_answered = _COLOURED.search(following) or OBSERVATION_LABEL.match(without_colours(following).lstrip())
    return (chain.is_agent or chain.name == unfinished.name) and not is_answered


def is_run_together(chain: Chain) -> bool:
    """With neither colours nor labels, nothing marks where a tool's input or its result ends."""
    texts = [without_colours(part) for part in chain.parts if isinstance(part, str)]
    return not has_colours(chain) and any(map(_ACTION.search, texts)) and not any(map(_OBSERVATION.search, texts))


def has_colours(chain: Chain) -> bool:
    return any(isinstance(part, str) and "\x1b[1;3m" in part for part in chain.parts)


def coloured_pieces(text: str) -> Iterator[Piece]:
    position = 0
    for found in _COLOURED.finditer(text):
        yield Piece("plain", without_colours(text[position : found.start()]))
        yield Piece("reply" if found[1] == _GREEN else "result", without_colours(found[2]))
        position = found.end()
    yield Piece("plain", without_colours(text[position:]))


def labelled_pieces(text: str, is_waiting: bool) -> Iterator[Piece]:
    """`is_waiting` says that the text begins with the result of an earlier action."""
    text = _printed_once(without_colours(text))
    if not _OBSERVATION.search(text):
        yield from _unlabelled_pieces(text, is_waiting)
        return
    reply, *turns = _OBSERVATION.split(text)
    yield Piece("plain" if is_waiting else "reply", reply)
    for turn in turns:
        result, reply = _result_and_reply(turn, _ANCHOR.search(turn), is_labelled=True)
        yield Piece("result", result.removeprefix(" "))
        yield Piece("reply", reply)


def _unlabelled_pieces(text: str, is_waiting: bool) -> Iterator[Piece]:
    """Newer agents print a result right after its action, and the next reply right after that."""
    anchors = [found.start() for found in _ANCHOR.finditer(text)]
    position = 0
    for start, limit in pairwise([*anchors, len(text)]):
        if not _ACTION.match(text, start):
            continue
        if thought := _THOUGHT.search(text, start, limit):
            limit = thought.start()
        ending = _ACTION_END.match(text, start, limit)
        end = _before_refusal(
            text, start, ending.end() if ending else start + len(text[start:limit].partition("\n")[0])
        )
        yield from _turn(text[position:end], start - position, is_waiting)
        position, is_waiting = end, True
    last = _ANCHOR.search(text, position)
    yield from _turn(text[position:], None if last is None else last.start() - position, is_waiting)


def _before_refusal(text: str, start: int, end: int) -> int:
    """The executor's own messages are known, so they can be told from the input that they follow."""
    name = text[start:end].partition("\n")[0].partition(":")[2].strip()
    refusal = text.find(f"{name} is not a valid tool", start, end)
    feedback = PARSER_FEEDBACK.search(text, start, end)
    return refusal if name and refusal > start else feedback.start() if feedback else end


def _turn(text: str, anchor: int | None, is_waiting: bool) -> Iterator[Piece]:
    if is_waiting and not PARSER_FEEDBACK.match(text):
        feedback = PARSER_FEEDBACK.search(text)
        head = text[: feedback.start()] if feedback else text
        result, _ = _result_and_reply(head, None if feedback or anchor is None else _ANCHOR.match(text, anchor), False)
        yield Piece("result" if text.strip() else "plain", result)
        text = text[len(result) :]
    position = 0
    for feedback in PARSER_FEEDBACK.finditer(text):
        yield Piece("reply", text[position : feedback.start()])
        yield Piece("result", feedback[0])
        position = feedback.end()
    yield Piece("reply", text[position:])


def _result_and_reply(text: str, anchor: re.Match[str] | None, is_labelled: bool) -> tuple[str, str]:
    """The reply begins at its Thought label or, for want of one, on the line of its action or answer."""
    end = anchor.start() if anchor else len(text)
    if thought := _THOUGHT.search(text, 0, end):
        return text[: thought.start()], text[thought.end() if is_labelled else thought.start() :]
    if anchor and (unreadable := text.find("Could not parse LLM output", 0, end)) >= 0:
        end = unreadable
    elif (
        anchor
        and anchor[0].startswith("{")
        and (lead := re.search(r"(?:Action:\s*)?(?:```\w*\s*)?\Z", text[max(end - 30, 0) : end]))
    ):
        end -= len(lead[0])
    if anchor and not is_labelled and text.endswith("\n", 0, end):  # The line before may end in the next Thought.
        line = text.rfind("\n", 0, len(text[:end].rstrip())) + 1
        end = sentence.start() if (sentence := _NEW_SENTENCE.search(text, line, end)) else end
    return text[:end], text[end:]


def _printed_once(text: str) -> str:
    """With streaming on, each reply is printed as it comes and again when it is parsed."""
    anchors = [found.start() for found in _ANCHOR.finditer(text)]
    pairs = list(zip(anchors[::2], anchors[1::2], strict=False))
    is_loop = len(anchors) > 2 and anchors[1] - anchors[0] == anchors[2] - anchors[1]
    if is_loop or not pairs or not all(_repeats(text, *pair) for pair in pairs):
        return text
    edges = [0, *(edge for pair in pairs for edge in pair), len(text)]
    return "".join(text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))


def _repeats(text: str, one: int, other: int) -> bool:
    """Whether some stretch around the first place is followed at once by its copy around the second."""
    between = text[one:other]
    after = _shared_length(between, text[other : other + len(between)])
    before = _shared_length(between[::-1], text[max(one - len(between), 0) : one][::-1])
    return not between[after : len(between) - before].strip() and not _OBSERVATION.search(between)


def _shared_length(one: str, other: str) -> int:
    pairs = enumerate(zip(one, other, strict=False))
    return next((n for n, (a, b) in pairs if a != b), min(len(one), len(other)))
