"""A scripted LangChain model, and real agents built on it."""

import asyncio
import json
from itertools import count

from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.prompts import PromptTemplate
from langchain_core.tools import tool
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import Field

import steplens

USAGE = {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110}
FINAL = "I know it now.\nFinal Answer: Paris"
REACT = """Answer with these tools:

{tools}

Use this format:
Thought: what to do
Action: one of [{tool_names}]
Action Input: its input
Observation: its result
Final Answer: the answer

Question: {input}
Thought:{agent_scratchpad}"""

_ids = count()


class Scripted(BaseChatModel):
    """Plays texts, messages and exceptions in order. With `by_turn`, the conversation's length picks one."""

    script: list = Field(repr=False)
    by_turn: bool = False
    model: str = "scripted"

    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **kwargs):
        return self.bind(tools=[convert_to_openai_tool(each) for each in tools])

    def _next(self, messages):
        reply = self.script[sum(m.type == "ai" for m in messages)] if self.by_turn else self.script.pop(0)
        if isinstance(reply, BaseException):
            raise reply
        return AIMessage(reply, usage_metadata=USAGE) if isinstance(reply, str) else reply.model_copy(deep=True)

    def _generate(self, messages, stop=None, run_manager=None, **kwargs):
        return ChatResult(generations=[ChatGeneration(message=self._next(messages))])

    async def _agenerate(self, messages, stop=None, run_manager=None, **kwargs):
        await asyncio.sleep(0)
        return self._generate(messages)

    def _stream(self, messages, stop=None, run_manager=None, **kwargs):
        reply = self._next(messages)
        yield ChatGenerationChunk(message=AIMessageChunk(reply.content))
        requests = [call | {"args": json.dumps(call["args"])} for call in reply.tool_calls] + reply.invalid_tool_calls
        chunks = [{"name": c["name"], "args": c["args"], "id": c["id"], "index": n} for n, c in enumerate(requests)]
        last = AIMessageChunk(
            "",
            tool_call_chunks=chunks,
            usage_metadata=reply.usage_metadata,
            response_metadata=reply.response_metadata,
            chunk_position="last",
        )
        yield ChatGenerationChunk(message=last)


def model(*script, **options):
    return Scripted(script=list(script), **options)


def calls(*requests, text="", **fields):
    listed = [{"name": name, "args": arguments, "id": f"call_{next(_ids)}"} for name, arguments in requests]
    return AIMessage(text, tool_calls=listed, usage_metadata=USAGE, **fields)


def call(name, /, **arguments):
    return calls((name, arguments))


def act(name, text):
    return f"I should use {name}.\nAction: {name}\nAction Input: {text}"


@tool
def search(query: str) -> str:
    """Look up a fact by a query."""
    return f"result for {query}"


@tool
def add(a: int, b: int) -> int:
    """Sum the integers a and b."""
    return a + b


@tool
def explode(query: str) -> str:
    """Fails for any query."""
    raise RuntimeError("backend is down")


TOOLS = [search, add, explode]
QUESTION = {"messages": [("user", "What is the capital?")]}


def agent(*script, tools=TOOLS, **options):
    return create_agent(model(*script), tools, system_prompt="Be brief.", **options)


def executor(chat_model, tools=TOOLS, prompt=REACT, **options):
    from langchain_classic.agents import AgentExecutor, create_react_agent

    return AgentExecutor(
        agent=create_react_agent(chat_model, tools, PromptTemplate.from_template(prompt)), tools=tools, **options
    )


def traced(**config):
    return {"callbacks": [steplens.TraceHandler()], **config}


def recorded():
    """Every run, oldest first."""
    assert steplens.flush()
    traces = steplens.connect()
    return [traces.run(run_id) for run_id in reversed(list(traces.runs(limit=None)["id"]))]


def record(runnable, question=QUESTION, raises=(), **config):
    try:
        runnable.invoke(question, traced(**config))
    except raises:
        pass
    else:
        assert not raises
    return recorded()[-1]


def record_react(*script, raises=(), **options):
    return record(executor(model(*script), **options), {"input": "What is the capital?"}, raises)


def errors(run):
    return [finding.kind for finding in run.findings if finding.severity == "error"]


def outline(run):
    return [(step.kind, step.name, step.parent) for step in run.steps]
