"""How often the statistics are wrong, on simulated experiments whose truth is known.

Usage: python benchmarks/statistics_simulation.py [EXPERIMENTS]
"""

import sys

import numpy as np

from steplens.experiments.statistics import compare, pass_rate, rates_of

random = np.random.default_rng(0)

# How the cases' own chances of passing are spread around the mean: a beta distribution's concentration.
SHAPES = {"all alike": None, "mild": 10, "wide": 2, "mostly 0 or 1": 0.5, "0 or 1": 0}


def chances(mean, concentration, cases):
    if concentration is None:
        return np.full(cases, mean)
    if concentration == 0:
        return (random.random(cases) < mean).astype(float)
    return random.beta(mean * concentration, (1 - mean) * concentration, cases)


def trials(chance, repeats):
    return dict(enumerate((random.random((len(chance), repeats)) < chance[:, None]).tolist()))


def false_verdict(shape, shared):
    """Four equal variants. Unless `shared`, each finds other cases hard."""
    common = chances(0.6, shape, 20)
    variants = {name: trials(common if shared else chances(0.6, shape, 20), 5) for name in range(4)}
    return any(each.versus_baseline.verdict != "unclear" for each in rates_of(variants)[1:])


def rate_is_covered(shape, mean, cases, repeats):
    _, low, high = pass_rate(list(trials(chances(mean, shape, cases), repeats).values()))
    return low <= mean <= high


def gain_of_20_points(shape, cases):
    """From 50% to 70%: each case loses 40% of its failures or, if cases are 0 or 1, 40% of the failing are fixed."""
    before = chances(0.5, shape, cases)
    after = before + (1 - before) * (random.random(cases) < 0.4 if shape == 0 else 0.4)
    return compare(trials(before, 3), trials(after, 3))


def gain_is_covered(shape, cases):
    found = gain_of_20_points(shape, cases)
    return found.low <= 0.2 <= found.high


MEASURES = {
    "False verdict: 4 equal variants, 20 cases x 5": lambda shape: false_verdict(shape, True),
    "The same, each with other hard cases": lambda shape: false_verdict(shape, False),
    "Rate covered: 60%, 20 cases x 5": lambda shape: rate_is_covered(shape, 0.6, 20, 5),
    "Rate covered: 70%, 50 cases x 3": lambda shape: rate_is_covered(shape, 0.7, 50, 3),
    "Rate covered: 90%, 12 cases x 3": lambda shape: rate_is_covered(shape, 0.9, 12, 3),
    "Rate covered: 90%, 12 cases x 5": lambda shape: rate_is_covered(shape, 0.9, 12, 5),
    "Difference covered: 20 cases x 3": lambda shape: gain_is_covered(shape, 20),
    "Difference covered: 50 cases x 3": lambda shape: gain_is_covered(shape, 50),
    "Gain of 20 points found: 50 cases x 3": lambda shape: gain_of_20_points(shape, 50).verdict == "better",
}

if __name__ == "__main__":
    experiments = int(sys.argv[1]) if sys.argv[1:] else 4000
    print("| Cases are |", " | ".join(SHAPES), "|\n|---" + "|---" * len(SHAPES) + "|")
    for name, measure in MEASURES.items():
        shares = [np.mean([measure(shape) for _ in range(experiments)]) for shape in SHAPES.values()]
        print(f"| {name} |", " | ".join(f"{share:.1%}" for share in shares), "|", flush=True)
