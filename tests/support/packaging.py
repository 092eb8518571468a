"""The project as users get it."""

import atexit
import os
import shutil
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

from .commands import ROOT, missing


@cache
def source_copy():
    """A git repository of the files that are, or are about to be, committed. Building in place would litter."""
    folder = Path(tempfile.mkdtemp())
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    listed = subprocess.check_output(["git", "ls-files", "-co", "--exclude-standard", "-z"], cwd=ROOT, text=True)
    for name in filter(lambda name: (ROOT / name).is_file(), listed.split("\0")):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, folder / name)
    for command in (
        ["init", "-q"],
        ["add", "-A"],
        ["-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "-qm", "Copy"],
    ):
        subprocess.run(["git", *command], cwd=folder, check=True)
    return folder


@cache
def built_wheel():
    subprocess.run(
        [sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", "dist", "."], cwd=source_copy(), check=True
    )
    return next((source_copy() / "dist").glob("*.whl"))


def older_python():
    """One that LangChain 0.3 runs on. A version manager's stand-in may be on the PATH and not work."""
    found = (path for folder in os.get_exec_path() for path in sorted(Path(folder).glob("python3.1[123]")))
    working = (path for path in found if subprocess.run([path, "-V"], capture_output=True).returncode == 0)
    return next(working, None) or missing("Python 3.11, 3.12 or 3.13 is not installed.")
