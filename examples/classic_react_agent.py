"""Traces a classic ReAct agent. Given to the AgentExecutor itself, the handler would see no model or tool call."""

import os
from typing import Annotated

from langchain.chat_models import init_chat_model
from langchain_classic.agents import AgentExecutor, create_react_agent
from langchain_core.prompts import PromptTemplate
from langchain_core.tools import tool

import steplens

PROMPT = """Answer the question. You can use these tools:
{tools}

Reply in this form:
Thought: what you need next
Action: one of [{tool_names}]
Action Input: the tool's input

The result comes back as an Observation. When you can answer, reply:
Final Answer: your answer

Question: {input}
Thought:{agent_scratchpad}"""


@tool
def count_letters(word: Annotated[str, "One word"]) -> int:
    """Count the letters in a word."""
    return len(word)


model = init_chat_model(os.environ.get("MODEL", "ollama:qwen3:8b"))
agent = create_react_agent(model, [count_letters], PromptTemplate.from_template(PROMPT))
executor = AgentExecutor(agent=agent, tools=[count_letters], handle_parsing_errors=True, max_iterations=6)

result = executor.invoke({"input": "How many letters are in 'strawberry'?"}, {"callbacks": [steplens.TraceHandler()]})
print(result["output"])
