"""LangChain's `verbose=True` output as runs. A log has no times, tokens or model names, so those stay unknown."""

import re
from collections.abc import Iterator

from .. import dialects
from ..capture.recording import Scope
from ..outcomes import is_limit_notice, status_of_error
from ..records import Action, Dialect, Message, Run, Status, Step
from . import console_text, values
from .builder import Builder
from .console_text import PARSER_FEEDBACK, TRACEBACK, Chain, Piece
from .conventions import split_error

_INVOKING = re.compile(r"\s*Invoking: `([^`\n]{0,200})` with `(.*?)`\s*?(?:\nresponded: (.*)|\Z)", re.S)
_UNREADABLE = re.compile(
    r"(?:Could not parse LLM output: |Parsing LLM output produced both a final answer and a parse-able action:+ )`?"
)
_HELP_LINK = "\nFor troubleshooting, visit"
_QUESTION = re.compile(r"\s*(?:Question|问题)[:：] ?(.+)")
_LAST_QUESTION = re.compile(r"^(?:Question|Human|问题)[:：] ?(.+)", re.M)
_LIMIT = re.compile(r"Agent stopped due to [a-z ]{1,40}\.")
_PROMPT_LABEL = "Prompt after formatting:"
_JSON_ACTION = re.compile(r"\{\s*\"action\"")


def run_from_chain(run: Run, chain: Chain) -> Run:
    builder = Builder(run)
    reader = _ChainReader(builder, builder.top, None)
    status = reader.read(chain)
    run.name, run.output = chain.name or "chain", reader.answer
    run.input = run.input or reader.question
    run.error, run.error_type = reader.error, reader.error_type
    if run.output is None and (notice := _LIMIT.search(chain.after)):
        run.output, status = notice[0], "ok"
    if console_text.is_run_together(chain):
        run.labels = {"note": "The log has no colours or labels, so where each tool's input and result end is a guess."}
    builder.finish(status)
    return run


class _ChainReader:
    def __init__(self, builder: Builder, scope: Scope, holder: Step | None) -> None:
        self.builder, self.scope, self.holder = builder, scope, holder
        self.question: str | None = None
        self.answer: str | None = None
        self.error: str | None = None
        self.error_type: str | None = None
        self._prompt: list[Message] = []  # For the next reply, if the inner chain was verbose too.
        self._turn: list[Piece | Chain] = []  # A reply, and what came after it.
        self._tools_run: list[str] = []
        scope.is_executor = True

    def read(self, chain: Chain) -> Status:
        innermost = chain
        while not innermost.is_finished and isinstance(innermost.parts[-1], Chain):
            innermost = innermost.parts[-1]
        crash = None if chain.is_finished else _cut_crash(innermost)
        is_agent = chain.is_agent or any(
            isinstance(part, str) and "Action Input" in part and _PROMPT_LABEL not in part for part in chain.parts
        )
        self._read_agent(chain) if is_agent else self._read_plain_chain(chain)
        if crash:
            return self._read_crash(crash)
        if not chain.is_finished and self.answer is None:
            self.error = "The log ends before this run does."
            return "cancelled"
        if self._has_given_up():
            self.error = "The agent ended without an answer, as it does at max_iterations or max_execution_time."
            return "limit"
        return "limit" if is_limit_notice(self.answer) else "ok"

    def _has_given_up(self) -> bool:
        """The limit is not printed. But only a tool with `return_direct` also ends a text agent, when it first works."""
        reply = self.scope.last_reply
        if reply is None or not reply.dialect or self.answer is not None:
            return False
        ran = [request.step for request in self.scope.requests if request.step]
        return bool(reply.rejected_by) or (
            bool(ran) and (ran[-1].status == "error" or ran[-1].name in self._tools_run[:-1])
        )

    # Agents

    def _read_agent(self, chain: Chain) -> None:
        for part in self._parts(chain):
            if isinstance(part, Chain) and (prompt := _prompt_in(part)) and self._has_result():
                self._end_turn("")
                self._prompt = [Message("user", prompt)]
            elif isinstance(part, Piece) and part.kind == "reply":
                if part.text.strip():
                    self._end_turn(part.text)
                    self._turn = [part]
            elif self._turn:
                self._turn.append(part)
        self._end_turn("")

    def _parts(self, chain: Chain) -> Iterator[Piece | Chain]:
        is_coloured = console_text.has_colours(chain)
        for part in chain.parts:
            if isinstance(part, Chain):
                yield part
            elif is_coloured:
                yield from console_text.coloured_pieces(part)
            else:
                yield from console_text.labelled_pieces(part, not self._has_result())

    def _has_result(self) -> bool:
        return not self._turn or _result_in(self._turn[1:], "") is not None

    def _end_turn(self, next_reply: str) -> None:
        if not self._turn:
            return
        (reply, *following), self._turn = self._turn, []
        assert isinstance(reply, Piece)
        result = _result_in(following, next_reply)
        step = self._add_reply(reply.text.strip())
        is_followed = bool(next_reply) and result is not None
        if (
            _UNREADABLE.match(reply.text.strip())
            or PARSER_FEEDBACK.match(result or "")
            or (is_followed and not step.actions)
        ):
            self.builder.reject_reply(self.scope, "The agent's parser could not read the reply.", result)
            self.answer = None
        elif step.actions:
            self._add_tool_call(step.actions[-1], result, [part for part in following if isinstance(part, Chain)])

    def _add_reply(self, printed: str) -> Step:
        given = Step(0, "model", "model", output=_reply_in(printed))
        if invoking := _INVOKING.match(printed):
            given.output = _said(invoking[3] or "")
            given.thought, given.actions = given.output or None, [Action(invoking[1], values.arguments(invoking[2]))]
        else:
            given.dialect = _dialect_of(given.output or "", self.scope.last_reply)
            given.output = given.output if given.dialect else _said(printed)
        if self.scope.last_reply is None and (asked := _QUESTION.match(printed)):
            self.question = asked[1].strip()
        if self._prompt and (questions := _LAST_QUESTION.findall(self._prompt[0].content)):
            self.question = questions[-1].strip()
        step = self.builder.add_model_call(self.scope, self.holder, given, self._prompt)
        self._prompt = []
        self.answer = None if step.actions else _answer_in(step)
        return step

    def _add_tool_call(self, action: Action, result: str | None, called: list[Chain]) -> None:
        given = Step(
            0, "tool", action.tool, "cancelled" if result is None else "ok", input=action.arguments, output=result
        )
        if result and result.startswith(f"{action.tool} is not a valid tool"):
            given.status, given.error = "error", result
        step = self.builder.add_tool_call(self.scope, self.holder, given)
        self._tools_run.append(action.tool)
        for chain in called:
            self._add_inner_chain(chain, step)

    def _add_inner_chain(self, chain: Chain, parent: Step | None) -> str | None:
        step = self.builder.add(Step(0, "agent" if chain.is_agent else "node", chain.name or "chain"), parent)
        reader = _ChainReader(self.builder, Scope(step), step)
        step.status = reader.read(chain)
        step.input, step.output, step.error = reader.question, reader.answer, reader.error
        self.question = self.question or (None if parent is not self.holder else reader.question)
        return step.output

    # Other chains

    def _read_plain_chain(self, chain: Chain) -> None:
        """Such a chain prints its prompt but not its reply, or else whatever it likes."""
        if prompt := _prompt_in(chain):
            asked = _LAST_QUESTION.findall(prompt)
            self.question = asked[-1].strip() if asked else prompt
            self.builder.add_model_call(self.scope, self.holder, Step(0, "model", "model"), [Message("user", prompt)])
            return
        for part in chain.parts:
            if isinstance(part, Chain):
                self.answer = self._add_inner_chain(part, self.holder) or self.answer
            elif chain.is_finished:
                self.answer = console_text.without_colours(part).strip() or self.answer

    def _read_crash(self, traceback: str) -> Status:
        self.error_type, message = split_error(traceback)
        self.error, self.answer = message.partition(_HELP_LINK)[0] if self.error_type else traceback, None
        last = self.builder.run.steps[-1] if self.builder.run.steps else None
        waiting = next((s for s in self.builder.run.steps if s.kind == "tool" and s.status == "cancelled"), None)
        status = status_of_error(self.error_type or "")
        if status != "error":
            return status
        if waiting:
            waiting.status, waiting.error, waiting.error_type = "error", self.error, self.error_type
        elif unreadable := _UNREADABLE.search(self.error):  # The reply is printed nowhere else.
            self._add_reply(self.error[unreadable.start() :])
            self.builder.reject_reply(self.scope, self.error, None)
            self.answer = None
        elif last and last.kind == "model" and last.output is None:
            last.status, last.error, last.error_type = "error", self.error, self.error_type
        return status


def _cut_crash(chain: Chain) -> str | None:
    """Takes the traceback off the end of a chain that never finished."""
    text = str(chain.parts[-1])
    found = TRACEBACK.search(text, text.rfind("\x1b[1;3m") + 1)
    if found is None or "\nThought:" in text[found.end() :].partition("Could not parse")[0].partition("Parsing LLM")[0]:
        return None  # A tool returned it, and the agent went on.
    head = re.search(r"(?:-{20,}[^\n]{0,20}\n[^\n]{0,100})?\Z", text[max(found.start() - 250, 0) : found.start()])
    chain.parts[-1] = text[: found.start() - len(head[0] if head else "")]
    return console_text.without_colours(text[found.start() :])


def _prompt_in(chain: Chain) -> str | None:
    text = console_text.without_colours(str(chain.parts[0])).lstrip()
    return text.removeprefix(_PROMPT_LABEL).strip() if text.startswith(_PROMPT_LABEL) else None


def _result_in(following: list[Piece | Chain], next_reply: str) -> str | None:
    """An error has no colour of its own, and uncoloured text may end with the next reply as it was streamed."""
    pieces = [part for part in following if isinstance(part, Piece)]
    if results := [piece.text for piece in pieces if piece.kind == "result"]:
        return results[-1].strip()
    plain = "".join(piece.text for piece in pieces).strip().removesuffix(next_reply.strip())
    labelled = dialects.observation_in(plain)
    return plain.strip() or None if labelled is None else labelled


def _reply_in(printed: str) -> str:
    if unreadable := _UNREADABLE.match(printed):
        reply = printed[unreadable.end() :].partition(_HELP_LINK)[0].rstrip()
        return reply.removesuffix("`") if unreadable[0].endswith("`") else reply
    return printed


def _dialect_of(reply: str, earlier: Step | None) -> Dialect | None:
    if _JSON_ACTION.search(reply):
        return "json"
    if "<tool>" in reply:
        return "xml"
    if earlier:
        return earlier.dialect
    if "Follow up:" in reply:
        return "self_ask"
    return "react" if dialects.thought_in(reply) != reply.strip() or dialects.action_in(reply, "react") else None


def _said(printed: str) -> str:
    """Some models answer in blocks, which are printed as Python prints a list."""
    blocks = values.arguments(f"{{'blocks': {printed.strip()}}}") if printed.startswith("[{") else None
    if not isinstance(blocks, dict):
        return printed.strip()
    return "".join(str(block.get("text", "")) for block in values.dicts_in(blocks.get("blocks")))


def _answer_in(step: Step) -> str | None:
    reply = step.output or ""
    start = _JSON_ACTION.search(reply) if step.dialect == "json" else None
    if start and (blob := dialects.json_object_in(reply[start.start() :])):
        return values.text(blob.get("action_input"))
    answer = dialects.answer_in(reply) if step.dialect else None
    return reply if answer is None else answer
