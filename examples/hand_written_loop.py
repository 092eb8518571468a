"""Traces a loop of your own. steplens.trace makes all the calls within it one run."""

import os
from typing import Annotated

from langchain.chat_models import init_chat_model
from langchain_core.messages import HumanMessage
from langchain_core.tools import tool

import steplens


@tool
def count_letters(word: Annotated[str, "One word"]) -> int:
    """Count the letters in a word."""
    return len(word)


model = init_chat_model(os.environ.get("MODEL", "ollama:qwen3:8b")).bind_tools([count_letters])


@steplens.trace("my loop")
def answer(question: str) -> str:
    messages = [HumanMessage(question)]
    for _ in range(6):
        reply = model.invoke(messages)
        if not reply.tool_calls:
            return reply.text
        messages += [reply, *(count_letters.invoke(call) for call in reply.tool_calls)]
    raise RuntimeError("There was no answer after 6 model calls.")


print(answer("How many letters are in 'strawberry'?"))
