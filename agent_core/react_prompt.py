"""The text that our ReAct agent is sent."""

from ..tracing.analysis.versions import function_of
from ..tracing.records import Json

VARIABLES = ("tools", "tool_names", "input", "agent_scratchpad")

_FORMAT = """You can use these tools:
{tools}

To use a tool, reply in exactly this form and then stop:
Thought: what you need next
Action: the tool's name, one of [{tool_names}]
Action Input: the tool's arguments, as a JSON object

The result comes back as an Observation. When you can answer, reply in exactly this form:
Thought: I can answer now
Final Answer: your answer

{chat_history}Question: {input}
Thought:{agent_scratchpad}"""


def is_template(prompt: str) -> bool:
    return any(f"{{{name}}}" in prompt for name in VARIABLES)


def react_template(prompt: str) -> str:
    """A prompt with any of the variables is the whole template. Any other goes in front of ours."""
    return prompt if is_template(prompt) else f"{prompt}\n\n{_FORMAT}".lstrip()


def render_tools(tools: list[Json]) -> str:
    lines = []
    for function in map(function_of, tools):
        arguments = (function.get("parameters") or {}).get("properties") or {}
        lines.append(f"{function['name']} - {function.get('description') or ''}, args: {arguments!r}")
    return "\n".join(lines)


def render_history(turns: list[tuple[str, str]]) -> str:
    lines = "".join(f"User: {question}\nAssistant: {answer}\n" for question, answer in turns)
    return f"Conversation so far:\n{lines}\n" if turns else ""
