"""Asks the person at the terminal before an email or a refund."""

import sys

import typer

from .output import warn

_YES = ("y", "yes", "是", "好", "同意")


def ask_in_terminal(question: str) -> bool | None:
    """None without a terminal: text that is piped in was written before the question, so it approves nothing."""
    if not (sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()):
        return None
    warn(f"\n{question}\n")
    typer.echo("Approve? [y/N] ", nl=False, err=True)
    return sys.stdin.readline().strip().lower() in _YES
