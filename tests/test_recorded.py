"""tweedie, WEIGHTED BY, REPEATED, CENSORED BETWEEN and TRUNCATED, against SciPy. Data are simulated."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import fuzzylang
from fuzzylang.compiler.program import program_of
from fuzzylang.fitting.binding import bind
from fuzzylang.fitting.predictive import Predictive

RNG = np.random.default_rng(0)
X, N, Y = RNG.uniform(2, 5, 30), RNG.uniform(0.2, 3, 30), RNG.uniform(2, 9, 30)
TOP = "PRIOR a, b ~ uniform(0.001, 1000)\nINPUT x IN [1, 5]\nINPUT n\nOUTPUT y\ny = x\nLIKELIHOOD y ~ "


def scores(law, theta=(2.0,), **columns):
    """The compiled log-likelihood, and that of NumPy."""
    (bound,) = bind([fuzzylang.parse(TOP + law)], {"x": X, "n": N, **columns}).bound_models
    made = Predictive.at(bound, np.array([theta])).on_rows(bound.observations)
    return [program_of(bound.model).scorer(bound.columns, bound.observed)(np.array(theta)), made.log_densities.sum()]


def tweedie(y, mu, phi, power):
    claims, k = mu ** (2 - power) / (phi * (2 - power)), np.arange(1, 40_000)[:, None]
    amounts = stats.gamma.logpdf(
        y + (y == 0), k * (2 - power) / (power - 1), scale=phi * (power - 1) * mu ** (power - 1)
    )
    return np.where(y > 0, special.logsumexp(stats.poisson.logpmf(k, claims) + amounts, axis=0), -claims).sum()


@pytest.mark.parametrize("power", [1.01, 1.1, 1.5, 1.9, 1.99])
@pytest.mark.parametrize("phi", [0.02, 0.3, 2, 500])
def test_the_tweedie_density_is_a_poisson_sum_of_gammas(phi, power):
    y = Y * (N > 1)
    found = scores("tweedie(a, 1 + b / 1001) WEIGHTED BY n", (phi, (power - 1) * 1001), y=y)
    assert found == pytest.approx([tweedie(y, X, phi / N, power)] * 2, rel=1e-9)


def test_weights_narrow_the_noise():
    assert scores("normal(a) WEIGHTED BY n", y=Y) == pytest.approx([stats.norm.logpdf(Y, X, 2 / N**0.5).sum()] * 2)
    assert scores("gamma(a) WEIGHTED BY n", y=Y) == pytest.approx(
        [stats.gamma.logpdf(Y, 2 * N, 0, X / 2 / N).sum()] * 2
    )


LAWS = {
    "weibull(a)": stats.weibull_min(2, scale=X),
    "normal(a)": stats.norm(X, 2),
    "negative_binomial(a)": stats.nbinom(2, 2 / (2 + X)),
}


@pytest.mark.parametrize("family", LAWS)
def test_intervals_and_truncation(family):
    law, y, kind = LAWS[family], Y.round(), np.arange(30) % 4
    density = law.logpmf(y) if "binomial" in family else law.logpdf(y)
    low, high = np.choose(kind, [y, y - 1, np.nan, y]), np.choose(kind, [y, y + 1, y, np.nan])
    floor, ceiling = N / 4, 11.5
    chance = law.cdf(np.nan_to_num(high, nan=ceiling)) - law.cdf(np.where(np.isnan(low), floor, low))
    right = np.where(kind, np.log(chance + (kind == 0)), density) - np.log(law.cdf(ceiling) - law.cdf(floor))
    text = f"{family} TRUNCATED ABOVE 11.5 CENSORED BETWEEN low AND high TRUNCATED BELOW entry\nINPUT entry"
    assert scores(text, low=low, high=high, entry=floor) == pytest.approx([right.sum()] * 2)


def test_predictions_are_truncated_only_if_the_new_rows_have_the_column():
    model = fuzzylang.parse("INPUT n\nOUTPUT y\ny = 4\nLIKELIHOOD y ~ exponential TRUNCATED BELOW n")
    fit = fuzzylang.fit(model, {"n": N / 2, "y": Y})
    assert fuzzylang.predict(fit, {"other": [1]}).columns["y_mean"] == pytest.approx([4])
    made = fuzzylang.predict(fit, {"n": [10]}).columns
    assert (made["y_mean"][0], made["y_low"][0]) == pytest.approx((14, 10 - 4 * np.log(0.95)), rel=0.01)


def test_repeated_rows_are_the_table_written_out():
    text = "INPUT x IN [1, 5]\nINPUT n\nOUTPUT y\ny = uniform(0, 3) * x\nLIKELIHOOD y ~ poisson"
    cells = pd.DataFrame({"x": [1, 1, 2, 2], "y": [0, 2, 1, 7], "n": [30, 11, 9, 0]})
    short = fuzzylang.compare(fuzzylang.parse(text + " REPEATED n"), cells, criteria=True, baselines=False)
    full = fuzzylang.compare(
        fuzzylang.parse(text), cells.loc[cells.index.repeat(cells.n)], criteria=True, baselines=False
    )
    assert short.rows == full.rows == 50
    assert short.models[0].log_evidence == pytest.approx(full.models[0].log_evidence, abs=1e-9)
    assert short.models[0].criteria == pytest.approx(full.models[0].criteria)


@pytest.mark.parametrize(
    ("law", "columns", "message"),
    [
        ("gamma(a) WEIGHTED BY n", {"n": -N, "y": Y}, "weight that is not above 0"),
        ("gamma(a) REPEATED n", {"y": Y}, "is not a count"),
        ("gamma(a) CENSORED BETWEEN low AND high", {"low": Y, "high": Y - 1}, "is above high"),
        ("gamma(a) TRUNCATED BELOW n", {"y": Y / 4}, "is not above its own truncation"),
        ("tweedie(a, 1.5)", {"y": Y - 3}, "is below 0"),
    ],
)
def test_impossible_rows_are_located(law, columns, message):
    with pytest.raises(fuzzylang.FuzzylangError, match=message) as caught:
        scores(law, **columns)
    assert "row" in str(caught.value) and caught.value.diagnostics[0].remedy


def test_models_that_are_compared_agree_on_truncation():
    models = [fuzzylang.parse(TOP + law, law[:5]) for law in ("gamma(a) TRUNCATED BELOW 1", "weibull(a)")]
    with pytest.raises(fuzzylang.FuzzylangError, match="truncated"):
        fuzzylang.compare(models, {"x": X, "n": N, "y": Y})


def test_a_kernel_and_an_estimator_refuse_an_interval_by_name():
    model = fuzzylang.parse(TOP + "gamma(a) CENSORED BETWEEN low AND high")
    with pytest.raises(fuzzylang.FuzzylangError, match="compile does not take CENSORED BETWEEN"):
        fuzzylang.compile(model)
    with pytest.raises(ValueError, match="CENSORED BETWEEN"):
        fuzzylang.FuzzyRegressor(model).fit(pd.DataFrame({"x": X, "low": Y, "high": Y}), Y)
