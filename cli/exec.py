import os
import subprocess
import sys
from pathlib import Path
from typing import Annotated

import typer

from ..tracing.errors import SteplensError


def command(context: typer.Context, script: Annotated[str, typer.Argument(metavar="SCRIPT [ARG...]")]) -> None:
    """Run a Python script unchanged, recording every LangChain call that it and its workers make."""
    if not os.path.exists(script):
        raise SteplensError(f"There is no file {script}: give the path of a Python script.")
    paths = [str(Path(__file__).with_name("startup")), os.environ.get("PYTHONPATH")]
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
    if (db := os.environ.get("STEPLENS_DB")) and "://" not in db:
        os.environ["STEPLENS_DB"] = os.path.abspath(os.path.expanduser(db))  # The script may change its folder.
    arguments = [sys.executable, script, *context.args]
    if os.name == "nt":  # There, exec does not wait for the new process.
        raise typer.Exit(subprocess.call(arguments))
    os.execv(sys.executable, arguments)
