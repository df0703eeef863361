"""Each group's integral, and the draws of its offset, against a plain grid. The data are simulated."""

import numpy as np
import pytest
from scipy import special, stats

import fuzzylang
from fuzzylang.compiler.program import program_of
from fuzzylang.fitting.binding import bind
from fuzzylang.fitting.predictive import Predictive

FAMILIES = {
    "student_t(4, s)": lambda y, mu, s: stats.t(4, mu, s),
    "laplace(s)": lambda y, mu, s: stats.laplace(mu, s),
    "normal(s)": lambda y, mu, s: stats.norm(mu, s),
    "gamma(1 / s) LINK log": lambda y, mu, s: stats.gamma(1 / s, scale=s * np.exp(mu)),
}
TEXT = (
    "PRIOR s, tau ~ loguniform(0.01, 10)\nINPUT c IN [0, 1]\nOUTPUT y\ny = 0\nLIKELIHOOD y ~ {} GROUPED BY g SPREAD tau"
)


@pytest.mark.parametrize("family", FAMILIES)
def test_random_groups_with_outliers_and_censoring(family):
    model = fuzzylang.parse(TEXT.format(family) + " RIGHT CENSORED WHEN c > 0.5")
    for rng in map(np.random.default_rng, range(25)):
        s, tau, size = np.exp(rng.uniform(-3.5, 0.5)), np.exp(rng.uniform(-1.5, 1.2)), rng.integers(1, 8)
        far = rng.choice([0, 1, 3, 9]) * tau * rng.choice([-1, 1])
        y = far * (rng.random(size) < 0.75) + s * rng.normal(size=size)
        censored = rng.random(size) < rng.choice([0, 0.5, 1])
        y = np.exp(np.clip(y, -4, 4)) if "gamma" in family else y
        (bound,) = bind([model], {"y": y, "c": censored * 1.0, "g": np.ones(size)}).bound_models
        b = np.linspace(-14 * tau, 14 * tau, 30_001)
        with np.errstate(all="ignore"):
            law = FAMILIES[family](y, b[:, None], s)
            rows = law.logsf(y[censored]).sum(axis=1) + law.logpdf(y[~censored]).sum(axis=1)
        right = special.logsumexp(rows + stats.norm(0, tau).logpdf(b)) + np.log(b[1] - b[0])
        found = program_of(bound.model).scorer(bound.columns, bound.observed)(np.array([s, tau]))
        assert found == pytest.approx(right, abs=5e-4), (s, tau, y, censored)


def test_a_known_groups_offset_is_drawn_from_its_true_conditional():
    model = fuzzylang.parse(
        "PRIOR tau ~ loguniform(0.1, 10)\nOUTPUT y\ny = 0\nLIKELIHOOD y ~ poisson LINK log GROUPED BY g SPREAD tau"
    )
    y, groups = np.array([0, 0, 0, 1, 0, 0, 9, 4, 7]), np.arange(9) // 3
    (bound,) = bind([model], {"y": y, "g": groups}).bound_models
    (drawn,) = Predictive.at(bound, np.full((4000, 1), 2.0)).on_rows(bound.observations).scored
    b = np.linspace(-15, 8, 20_001)
    for group in range(3):
        weights = stats.norm(0, 2).pdf(b) * stats.poisson(np.exp(b)[:, None]).pmf(y[groups == group]).prod(axis=1)
        right = np.average(stats.poisson(np.exp(b)).sf(2), weights=weights)
        assert drawn.chance_beyond(2)[:, 3 * group].mean() == pytest.approx(right, rel=0.02)
