"""What the benchmarks share: the tests' helpers, text that no store can deduplicate, and a clock."""

import os
import random
import statistics
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
os.environ |= {"STEPLENS_OFFLINE": "1", "OLLAMA_HOST": "127.0.0.1:1"}

chance = random.Random(0)
_WORDS = ["".join(chance.choices("etaoinshrdlucmfw", k=chance.randint(2, 9))) for _ in range(5000)]
_TEXT = " ".join(chance.choices(_WORDS, k=400_000))


def prose(size):
    start = chance.randrange(len(_TEXT) - size)
    return f"{_TEXT[start : start + size]} {chance.getrandbits(40):x}"[-size:]


def milliseconds(work):
    start = time.perf_counter()
    work()
    return (time.perf_counter() - start) * 1e3


def report(name, work, times=7):
    """The first time is what no cache can hide."""
    taken = [milliseconds(work) for _ in range(times)]
    print(f"{name:<44} first {taken[0]:>8.1f} ms   median {statistics.median(taken):>8.1f} ms", flush=True)
