"""Traces an agent made by create_agent. Pass the handler in the call's config."""

import os
from typing import Annotated

from langchain.agents import create_agent
from langchain.chat_models import init_chat_model
from langchain_core.tools import tool

import steplens


@tool
def count_letters(word: Annotated[str, "One word"]) -> int:
    """Count the letters in a word."""
    return len(word)


model = init_chat_model(os.environ.get("MODEL", "ollama:qwen3:8b"))
agent = create_agent(model, [count_letters], system_prompt="Use a tool when one fits.")

question = {"messages": [("user", "How many letters are in 'strawberry'?")]}
result = agent.invoke(question, {"callbacks": [steplens.TraceHandler()]})
print(result["messages"][-1].text)
