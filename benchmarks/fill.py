"""Fills STEPLENS_DB with made-up runs over 90 days, for `reading.py` and `dashboard_pages.py`.

Usage: STEPLENS_DB=big.db python benchmarks/fill.py RUNS

A run has 11 steps and five Observations of 1 KB. One in ten has a failing tool, and one in twenty a loop. The oldest
run, `long`, has 5,001 steps.
"""

import sys

from common import chance, prose
from support.records import reply, result, run_of

from steplens.tracing.records import now_us
from steplens.tracing.store.database import open_database
from steplens.tracing.store.derived import add_runs, refresh

PERIOD_US = 90 * 86_400_000_000
MODELS = (("gpt-4o-mini", "openai"), ("qwen3:8b", "ollama"), ("llama3.1:8b", "ollama"))
TOOLS = ("get_weather", "search", "lookup_order", "calculator")
PROMPTS = [prose(2048) for _ in range(12)]


def made_up_run(number, calls=5, size=1024, **fields):
    name, provider = chance.choice(MODELS)
    loops, fails, steps = chance.random() < 0.05, chance.random() < 0.1, []

    def answer(text, *actions):
        tokens = {"input_tokens": 520 + 140 * len(steps), "output_tokens": 24}
        return reply(text, *actions, ms=chance.lognormvariate(6.5, 0.6), name=name, provider=provider, **tokens)

    for call in range(calls):
        request = ("search", {"query": "again"}) if loops else (chance.choice(TOOLS), {"query": prose(20)})
        output = "Nothing new." if loops else prose(size)
        failure = {"status": "error", "error": "The service is down."} if fails and call == 2 else {}
        steps.append(answer(prose(60), request))
        steps.append(result(*request, failure.get("error", output), ms=chance.lognormvariate(4, 1), **failure))
    steps.append(answer(f"It is done, needle{chr(97 + number % 26)}."))
    question = f"{'上海明天会下雨吗？' if number % 4 else 'What do you know?'} case{number:07}"
    prompt, project = chance.choice(PROMPTS), chance.choice(("shop", "shop", "research"))
    return run_of(*steps, input=question, prompt=prompt, project=project, **fields)


def fill(database, count):
    start = now_us() - PERIOD_US
    add_runs(database, [made_up_run(0, 2500, 200, id="long", started_us=start)])
    for first in range(1, count, 1000):
        numbers = range(first, min(first + 1000, count))
        add_runs(database, [made_up_run(n, started_us=start + PERIOD_US * n // count) for n in numbers])
    refresh(database)


if __name__ == "__main__":
    fill(open_database(), int(sys.argv[1]))
