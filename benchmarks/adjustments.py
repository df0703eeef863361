"""Does the search find where a tariff is wrong? python benchmarks/adjustments.py [planted|right] [--runs N]

The policies are simulated: 20 inputs, some of them correlated, and Poisson claims on an exposure.
"""

import argparse
import tempfile
import time
from pathlib import Path

from common import machine, table  # isort: skip  (It must set BLAS to one thread first.)

import numpy as np
import pandas as pd
from scipy import special

import fuzzylang

ROWS = 200_000
NUMBERS, WORDS = [f"x{k}" for k in range(16)], [f"c{k}" for k in range(4)]


def portfolio(seed, is_right=False):
    """Policies to search and as many unseen, the true rate of each, and the inputs on which the tariff errs."""
    rng = np.random.default_rng(seed)
    normal = rng.standard_normal((2 * ROWS, 16))
    normal[:, 1::2] = 0.5 * normal[:, ::2] + 0.75**0.5 * normal[:, 1::2]
    rows = pd.DataFrame(np.round(18 + 62 * special.ndtr(normal)), columns=NUMBERS)
    for name, size in zip(WORDS, (2, 3, 5, 12), strict=True):
        rows[name] = np.array([f"w{k}" for k in range(size)])[rng.integers(size, size=len(rows))]
    rows["years"], rows["tariff"] = (
        rng.uniform(0.3, 1, len(rows)).round(2),
        (0.15 * np.exp(normal[:, :6].sum(1) / 8)).clip(0.05, 0.5).round(4),
    )
    (a, b, c), word = rng.choice(NUMBERS, 3, replace=False), rng.choice(WORDS[1:3])
    factors = (
        1.35 ** np.clip((35 - rows[a]) / 15, 0, 1)
        * 0.8 ** (rows[b] > 60)
        * 1.4 ** ((rows[c] < 40) & (rows[word] == "w1"))
    )
    rates = rows["tariff"] * (1 if is_right else factors)
    rows["claims"] = rng.poisson(rates * rows["years"])
    return rows[:ROWS], rows[ROWS:], rates[ROWS:].to_numpy(), {a, b, c, word}


def searched(rows):
    with tempfile.TemporaryDirectory() as folder:
        fuzzylang.init(rows, "claims", out=folder, adjusts="tariff", exposure="years")
        began = time.perf_counter()
        return fuzzylang.search(Path(folder, "variables.fbl"), rows), time.perf_counter() - began


def lightgbm_rates(rows, new):
    import lightgbm

    def typed(part):
        return part[NUMBERS + WORDS].astype(dict.fromkeys(WORDS, "category"))

    parts = (rows[: ROWS * 4 // 5], rows[ROWS * 4 // 5 :])
    train, check = (lightgbm.Dataset(typed(p), p["claims"], init_score=np.log(p["tariff"] * p["years"])) for p in parts)
    options = {"objective": "poisson", "learning_rate": 0.1, "num_leaves": 4, "min_data_in_leaf": 500, "verbose": -1}
    model = lightgbm.train(options, train, 1000, [check], callbacks=[lightgbm.early_stopping(30, verbose=False)])
    return new["tariff"] * np.exp(model.predict(typed(new), raw_score=True))


def ebm_rates(rows, new):
    from interpret.glassbox import ExplainableBoostingRegressor

    model = ExplainableBoostingRegressor(
        objective="poisson_deviance", interactions=5, outer_bags=2, smoothing_rounds=50, interaction_smoothing_rounds=20
    )
    model.fit(rows[NUMBERS + WORDS], rows["claims"], init_score=np.log(rows["tariff"] * rows["years"]))
    return model.predict(new[NUMBERS + WORDS], init_score=np.log(new["tariff"]))


def planted(runs):
    headers = "Seed", "Seconds", "Rules", "Those inputs alone", "fuzzylang", "LightGBM", "EBM", "The truth"
    row = table("Three planted adjustments, and the deviance gained over the tariff on unseen rows", *headers)
    for seed in range(runs or 10):
        rows, new, truth, inputs = portfolio(seed)
        found, seconds = searched(rows)

        def gain(rates, new=new):
            change = (
                new["claims"] * np.log(np.asarray(rates) / new["tariff"])
                - (np.asarray(rates) - new["tariff"]) * new["years"]
            )
            return f"{2 * change.sum():.0f}"

        best = found.models[0]
        ours = fuzzylang.evaluate(fuzzylang.fit(best, rows, precision=0.3).freeze("best"), new).columns["claims"]
        gains = [gain(each) for each in (ours, lightgbm_rates(rows, new), ebm_rates(rows, new), truth)]
        is_exact = {v.name for v in best.inputs} - {"tariff", "years"} == inputs
        row(seed, f"{seconds:.0f}", len(best.rules), "yes" if is_exact else "no", *gains)


def right(runs):
    results = [searched(portfolio(seed, is_right=True)[0]) for seed in range(100, 100 + (runs or 20))]
    row = table("A tariff that is right", "Searches", "Found nothing", "Median seconds")
    row(
        len(results), sum(not found.beats_constant for found, _ in results), f"{np.median([s for _, s in results]):.0f}"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["planted", "right"])
    parser.add_argument("--runs", type=int)
    given = parser.parse_args()
    print(machine())
    for name in given.parts:
        {"planted": planted, "right": right}[name](given.runs)
