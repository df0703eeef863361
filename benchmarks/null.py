"""How often rules are crowned on simulated data with no true effect: python benchmarks/null.py [SETS]"""

import sys
import warnings

from common import machine, table  # isort: skip

import numpy as np

import fuzzylang

ROWS = 120
RULES = """INPUT x IN [-6, 6] CLAMP
TERM lo = ramp(1, -1)
TERM hi = ramp(-1, 1)
INPUT n IN [1, 500]
OUTPUT y IN [-6, 6]
PRIOR s ~ loguniform(0.05, 20)
IF x IS lo THEN y IS ?
IF x IS hi THEN y IS ?
LIKELIHOOD y ~ """


def drift(rng, rho=0.95):
    values = rng.normal(size=ROWS)
    for k in range(1, ROWS):
        values[k] = rho * values[k - 1] + np.sqrt(1 - rho**2) * values[k]
    return values


def plain(rng):
    return "normal(s)", {"x": rng.normal(size=ROWS), "y": rng.normal(size=ROWS)}


def weighted(rng):
    n = np.round(np.exp(rng.uniform(0, 6, ROWS)))
    return "normal(s / sqrt(n))", {"x": rng.normal(size=ROWS), "n": n, "y": 2 * rng.normal(size=ROWS) / np.sqrt(n)}


def grouped(rng, likelihood="normal(s) GROUPED BY site"):
    site = np.arange(ROWS) // 8
    x, y = (rng.normal(size=15)[site] + noise * rng.normal(size=ROWS) for noise in (0.2, 0.7))
    return likelihood, {"x": x, "y": y, "site": [f"site {k}" for k in site]}


def grouped_unawares(rng):
    return grouped(rng, "normal(s)")


def in_time(rng):
    months = np.datetime64("2010-01") + np.arange(ROWS)
    return "normal(s)", {"x": drift(rng), "y": drift(rng), "month": months.astype("datetime64[D]")}


def outcome(kind, seed):
    """Whether the rules lead the constant by more than a close call, and whether the ranking calls them best."""
    likelihood, data = kind(np.random.default_rng(seed))
    with warnings.catch_warnings(action="ignore"):
        ranking = fuzzylang.compare(fuzzylang.parse(RULES + likelihood), data, precision=0.1)
    return ranking.baselines[0].log_bayes_factor < -1, ranking.models[0].verdict == "best"


if __name__ == "__main__":
    sets = int(sys.argv[1]) if sys.argv[1:] else 100
    row = table(f"{sets} simulated sets of each kind; {machine()}", "Rows", "Rules beat the constant", "Called best")
    for kind in (plain, weighted, grouped, grouped_unawares, in_time):
        row(kind.__name__.replace("_", " "), *np.sum([outcome(kind, seed) for seed in range(sets)], axis=0).tolist())
