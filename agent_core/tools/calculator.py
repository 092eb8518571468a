"""Arithmetic, without `eval`."""

import ast
import math
import operator
import re
import unicodedata
from collections.abc import Callable
from typing import Annotated, Any

from langchain_core.tools import ToolException, tool

_LONGEST = 1000
_MOST_BITS = 10_000
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "abs": abs,
    "min": min,
    "max": max,
    "round": lambda x, n=0: round(x, max(n, -400)),
}
_FUNCTIONS |= {
    name: getattr(math, name) for name in ("sqrt", "log", "log10", "exp", "sin", "cos", "tan", "floor", "ceil")
}
_CONSTANTS = {"pi": math.pi, "e": math.e}
_AS_TYPED = str.maketrans({"×": "*", "÷": "/", "^": "**", "−": "-", "²": "**2", "³": "**3"})


@tool
def calculator(expression: Annotated[str, "Arithmetic, such as (17 + 3) * 2.5"]) -> str:
    """Work out an arithmetic expression exactly."""
    if len(expression) > _LONGEST:
        raise ToolException(f"the expression is longer than {_LONGEST} characters.")
    text = unicodedata.normalize("NFKC", expression.translate(_AS_TYPED)).strip(" \n`'\"=?")
    if not re.search(r"[a-z]\(", text):
        text = re.sub(r"(?<=\d),(?=\d{3}\b)", "", text)
    try:
        value = _evaluate(ast.parse(text, mode="eval").body)
    except ZeroDivisionError:
        raise ToolException("division by zero.") from None
    except OverflowError:
        raise ToolException("the result is too large.") from None
    except SyntaxError, ValueError, TypeError, KeyError, RecursionError, MemoryError:
        raise ToolException(f"cannot work out {expression!r}. Give only numbers and + - * / ** ( ).") from None
    return str(value) if isinstance(value, int) else f"{value:.15g}"


def _evaluate(node: ast.expr) -> Any:
    match node:
        case ast.Constant(value=int() | float() as number):
            value = number
        case ast.Name(id=name):
            value = _CONSTANTS[name]
        case ast.UnaryOp(op=sign, operand=operand):
            value = _OPERATORS[type(sign)](_evaluate(operand))
        case ast.BinOp(left=left, op=sign, right=right):
            first, second = _evaluate(left), _evaluate(right)
            if isinstance(sign, ast.Pow) and abs(first) > 1 and second * math.log2(abs(first)) > _MOST_BITS:
                raise OverflowError
            value = _OPERATORS[type(sign)](first, second)
        case ast.Call(func=ast.Name(id=name), args=arguments, keywords=[]):
            value = _FUNCTIONS[name](*map(_evaluate, arguments))
        case _:
            raise ValueError
    if isinstance(value, complex):
        raise ValueError
    if value.bit_length() > _MOST_BITS if isinstance(value, int) else not math.isfinite(value):
        raise OverflowError
    return value
