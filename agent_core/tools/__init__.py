"""The tools that presets can use."""

from langchain_core.tools import BaseTool

from .calculator import calculator
from .weather import get_weather

BUILT_IN: dict[str, BaseTool] = {
    tool.name: tool.model_copy(update={"handle_tool_error": lambda error: f"Error: {error}"})
    for tool in (get_weather, calculator)
}
