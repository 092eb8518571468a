"""The built-in tools, by name and by set."""

from langchain_core.tools import BaseTool

from ...tracing.errors import SteplensError
from .calculator import calculator
from .everyday import clothing_advice, get_time, write_memo
from .guard import RUNS_ONCE, as_observation
from .lookup import web_search, wikipedia
from .mail import send_email
from .sandbox import run_python
from .shop import customer_history, get_order, hand_over, refund_order, search_policies
from .weather import get_weather

_SETS = {
    "everyday": (get_weather, calculator, get_time, clothing_advice, write_memo, send_email),
    "lookup": (wikipedia, web_search, run_python),
    "shop": (search_policies, get_order, customer_history, refund_order, hand_over),
}
_WITH_EFFECTS = ("write_memo", "send_email", "refund_order", "hand_over")

TOOL_SETS = {name: [tool.name for tool in tools] for name, tools in _SETS.items()}
BUILT_IN: dict[str, BaseTool] = {
    tool.name: tool.model_copy(
        update={"handle_tool_error": as_observation, "metadata": {RUNS_ONCE: tool.name in _WITH_EFFECTS}}
    )
    for tools in _SETS.values()
    for tool in tools
}


def built_in_tools(names: list[str]) -> list[BaseTool]:
    """Takes the names of tools and of sets."""
    listed = dict.fromkeys(tool for name in names for tool in TOOL_SETS.get(name, [name]))
    if unknown := [name for name in listed if name not in BUILT_IN]:
        raise SteplensError(
            f"There is no built-in tool {unknown[0]!r}: choose from {', '.join(BUILT_IN)}, or a set: {', '.join(TOOL_SETS)}."
        )
    return [BUILT_IN[name] for name in listed]
