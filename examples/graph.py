"""Traces a graph. After steplens.instrument(), every LangChain call in the process is recorded."""

import os
from typing import Annotated

from langchain.chat_models import init_chat_model
from langchain_core.tools import tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

import steplens

steplens.instrument()


@tool
def count_letters(word: Annotated[str, "One word"]) -> int:
    """Count the letters in a word."""
    return len(word)


model = init_chat_model(os.environ.get("MODEL", "ollama:qwen3:8b")).bind_tools([count_letters])


def think(state: MessagesState) -> dict:
    return {"messages": [model.invoke(state["messages"])]}


builder = StateGraph(MessagesState)
builder.add_node("think", think)
builder.add_node("tools", ToolNode([count_letters]))
builder.add_edge(START, "think")
builder.add_conditional_edges("think", tools_condition)
builder.add_edge("tools", "think")

result = builder.compile().invoke(
    {"messages": [("user", "How many letters are in 'strawberry'?")]}, {"recursion_limit": 12}
)
print(result["messages"][-1].text)
