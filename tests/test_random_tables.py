"""From init to predict on seeded tables of awkward columns. Each step gives a sound result."""

import numpy as np
import pytest

import fuzzylang

COLUMNS = {
    "even": lambda rng, n: np.round(1.1 + 0.1 * rng.permutation(np.arange(n) % 11), 1),
    "nearly_constant": lambda rng, n: 5 + 1e-9 * rng.integers(3, size=n),
    "one_apart": lambda rng, n: 7.0 + (np.arange(n) == 3),
    "mostly_zero": lambda rng, n: rng.permutation(np.r_[np.zeros(n - 3), rng.exponential(100, 3).round(1)]),
    "heavy": lambda rng, n: rng.lognormal(0, 4, n),
    "huge": lambda rng, n: 1e12 + rng.integers(100, size=n),
    "few": lambda rng, n: rng.integers(3, size=n),
    "words": lambda rng, n: rng.choice(["north", "south", "east"], n),
}
TARGETS = {
    "amount": lambda rng, z: 10 + 5 * z + rng.normal(0, 0.5, len(z)),
    "count": lambda rng, z: rng.poisson(np.exp(2 * z - 1)),
    "yes_no": lambda rng, z: np.where(z + rng.normal(0, 0.3, len(z)) > 0.5, "yes", "no"),
    "mostly_zero": lambda rng, z: (rng.random(len(z)) < 0.1 + 0.4 * z) * rng.exponential(50, len(z)),
}


def random_table(seed):
    rng, names = np.random.default_rng(seed), list(COLUMNS)
    n = int(rng.integers(24, 48))
    table = {
        name: COLUMNS[name](rng, n)
        for name in dict.fromkeys([names[seed % len(names)], *rng.choice(names, 2).tolist()])
    }
    ranks = np.unique(next(iter(table.values())), return_inverse=True)[1]
    return table | {"y": list(TARGETS.values())[seed // 2 % len(TARGETS)](rng, 1.0 * (ranks > np.median(ranks)))}


@pytest.mark.parametrize("seed", [0, 1, 3, 6])
def test_from_init_to_predict(seed, tmp_path):
    table, rough = random_table(seed), {"precision": 0.5, "jobs": 1}
    starter = fuzzylang.init(table, "y", out=tmp_path).model
    found = fuzzylang.search(starter, table, out=tmp_path / "found", candidates=8, best=1, **rough)
    assert all(0 <= reading["share"] <= 1 and reading["where"] for reading in found.to_dict()["models"][0]["readings"])
    ranking = fuzzylang.compare([starter, *found.models], table, **rough)
    fuzzylang.report(ranking, tmp_path / "report.html", worth=False, **rough)
    assert "</html>" in (tmp_path / "report.html").read_text(encoding="utf-8")
    columns = fuzzylang.predict(ranking, table).columns
    assert np.isfinite([cells for name, cells in columns.items() if name.endswith(("_low", "_high"))]).all()


@pytest.mark.parametrize(
    ("x", "condition", "where"),
    [
        (np.arange(11, 22) / 10, "x > 1.4", "x is above 1.4"),
        (np.arange(11, 22) / 10, "x <= 1.4", "x is at most 1.4"),
        (np.r_[np.zeros(30), 1, 2], "x IS high", "x is above about 1.5"),
    ],
)
def test_a_rule_is_read_out_wherever_its_edge_lies(x, condition, where):
    from fuzzylang.comparison.term_descriptions import readings
    from fuzzylang.fitting.binding import bind

    model = fuzzylang.parse(f"INPUT x\nTERM high = ramp(1, 2)\nOUTPUT y IN [0, 9]\nIF {condition} THEN y IS 1")
    (case,) = bind([model], {"x": x, "y": x}).bound_models
    assert readings(case.model, {}, case.observations)[0].where == where
