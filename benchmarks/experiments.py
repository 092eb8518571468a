"""How close the runner comes to the ideal time: 400 trials, 8 at once, with a model that takes 200 ms.

Usage: python benchmarks/experiments.py
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.commands import STEPLENS
from support.model_server import ModelServer, Say

CASES, REPEATS, VARIANTS, AT_ONCE, SECONDS = 50, 4, 2, 8, 0.2
TRIALS = CASES * REPEATS * VARIANTS

with tempfile.TemporaryDirectory() as folder, ModelServer() as server:
    server.is_ollama, server.script = False, lambda body: Say("It is 42.", seconds=SECONDS)
    Path(folder, "cases.csv").write_text("input,expected\n" + "".join(f"Question {n},42\n" for n in range(CASES)))
    Path(folder, "run.toml").write_text(
        f'dataset = "cases.csv"\nrepeats = {REPEATS}\nmodel = "openai:tiny"\nbase_url = "{server.url}/v1"\n'
        + "".join(f'[[variant]]\nprompt = "Prompt {n}"\n' for n in range(VARIANTS))
    )
    started = time.time()
    environment = os.environ | {"STEPLENS_DB": f"{folder}/traces.db"}
    subprocess.run([STEPLENS, "experiment", "run.toml"], cwd=folder, env=environment, check=True, capture_output=True)
    whole, trials = time.time() - started, max(server.arrivals) + SECONDS - min(server.arrivals)
    cpu, ideal = sum(os.times()[2:4]), TRIALS * SECONDS / AT_ONCE
    assert len(server.arrivals) == TRIALS
    print(f"First request to last reply: {trials:.1f} s, {trials / ideal:.2f} times the ideal {ideal:.0f} s")
    print(f"The whole command: {whole:.1f} s, {whole / ideal:.2f} times the ideal, with {cpu:.1f} s of CPU")
