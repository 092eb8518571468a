"""Reads a text agent's replies as its own parser did, and answers parse errors as it did."""

from langchain_classic.agents import output_parsers
from langchain_classic.agents.conversational.output_parser import ConvoOutputParser
from langchain_core.agents import AgentAction, AgentFinish
from langchain_core.exceptions import OutputParserException

from ...tracing import dialects
from ...tracing.capture.classic import PARSE_ERROR_TOOL
from ...tracing.records import Dialect, Run
from ..react import JsonInputParser

_USUAL_FEEDBACK = "Invalid or incomplete response"


def parse_reply(reply: str, dialect: Dialect, reads_json: bool) -> AgentAction | AgentFinish:
    if dialect == "react" or (dialect == "conversational" and "AI:" not in reply):
        return (JsonInputParser() if reads_json else output_parsers.ReActSingleInputOutputParser()).parse(reply)
    if dialect == "conversational":
        return ConvoOutputParser().parse(reply)
    if dialect == "json" and "Final Answer:" not in reply:
        return output_parsers.JSONAgentOutputParser().parse(reply)
    if action := dialects.action_in(reply, dialect):
        return AgentAction(action.tool, action.arguments, reply)
    return AgentFinish({"output": dialects.answer_in(reply) or reply}, reply)


class ParseErrorPolicy:
    """An executor either fails on a parse error, sends the parser's own words back, or sends a fixed text."""

    def __init__(self, recordings: list[Run], chosen: str | None) -> None:
        rejected = [(run, step) for run in recordings for step in run.steps if step.rejected_by == "parser"]
        feedback = next((step.feedback for _, step in rejected if step.feedback), None)
        self._fails = chosen == "stop" or (
            chosen is None and not feedback and any(run.status == "error" for run, _ in rejected)
        )
        is_usual = feedback is None or feedback == _USUAL_FEEDBACK or feedback.startswith("Invalid Format: Missing")
        self._fixed_text = None if is_usual else feedback

    def answer(self, error: OutputParserException) -> AgentAction:
        if self._fails:
            raise error
        if self._fixed_text is None and error.send_to_llm:
            return AgentAction(PARSE_ERROR_TOOL, str(error.observation), str(error.llm_output))
        return AgentAction(PARSE_ERROR_TOOL, self._fixed_text or _USUAL_FEEDBACK, str(error))
