"""Data far outside a prior."""

import math

import numpy as np
import pytest
from awkward import KINDS, log_integral, normal_marginal
from hunt import verdict
from scipy import special, stats

import fuzzylang
from fuzzylang.compiler.problems import prior_table
from fuzzylang.compiler.runtime.priors import NORMAL_SCORES, transform
from fuzzylang.graph import priors
from fuzzylang.model.usage import prune_unused

YEARS = np.arange(2000.0, 2020.0)
GAUGE = {"year": YEARS, "depth": 5 + 0.07 * (YEARS - 2000) + np.random.default_rng(0).normal(0, 0.002, 20)}
TREND = "INPUT year\nOUTPUT depth\nPRIOR a, b ~ normal(0, {})\ndepth = a + b * year\n"
TREND += "LIKELIHOOD depth ~ normal(loguniform(0.001, 10))"


def model_of(*statements, formula="p"):
    return prune_unused(fuzzylang.parse("\n".join([*statements, f"OUTPUT y\ny = {formula}\nLIKELIHOOD y ~ normal(1)"])))


def at_scores(model, scores):
    theta = np.empty(len(scores))
    transform(prior_table(model), np.array(scores, dtype=float), NORMAL_SCORES, theta)
    return theta


@pytest.mark.parametrize(
    ("text", "law", "scores"),
    [
        ("normal(1, 2)", stats.norm(1, 2), [-500, 13]),
        ("halfnormal(2)", stats.halfnorm(scale=2), [-30, 200]),
        ("lognormal(1, 0.01)", stats.lognorm(0.01, scale=math.e), [-60, 60]),
        ("exponential(2)", stats.expon(scale=0.5), [-20, 300]),
        ("gamma(900, 2)", stats.gamma(900, scale=0.5), [-70, -20, 20, 70]),
        ("beta(900, 500)", stats.beta(900, 500), [-70, -20, 20, 50]),
        ("student_t(400, 1, 2)", stats.t(400, 1, 2), [-50, 9, 50]),
        ("normal(0, 0.5) IN [50, inf]", stats.truncnorm(100, np.inf, 0, 0.5), [-3, 0, 40]),
        ("normal(0, 1) IN [-12, -11]", stats.truncnorm(-12, -11), [-2, 2]),
    ],
)
def test_quantiles_in_both_tails_against_quadrature(text, law, scores):
    model = model_of(f"PRIOR p ~ {text}")
    for z in scores:
        (value,) = at_scores(model, [z])
        ends = (law.support()[0], value) if z < 0 else (value, law.support()[1])
        assert log_integral(law.logpdf, *ends) == pytest.approx(special.log_ndtr(-abs(z)), abs=2e-3)
        assert priors.normal_scores(model, {"p": np.array([value])})[0, 0] == pytest.approx(z, abs=1e-5)
        if abs(z) < 5:
            assert priors.transform(model, special.ndtr([z]))["p"] == pytest.approx(value, rel=1e-9)


@pytest.mark.parametrize("scores", [[0.3, -1.0, 2.0], [-80, -60, 0.5], [70, 0.1, 30]])
def test_sorted_groups_keep_their_tails(scores):
    model = model_of("PRIOR a < b < gap < c < last ~ normal(0, 1)", formula="a + b + c")
    theta = at_scores(model, scores)
    back = priors.normal_scores(model, dict(zip("abc", theta[:, None], strict=True)))
    np.testing.assert_allclose(back[0], scores, atol=1e-5)
    # The least of five is above a with chance S(a)^5.
    assert 5 * special.log_ndtr(-theta[0]) == pytest.approx(special.log_ndtr(-scores[0]), rel=1e-9)


@pytest.mark.parametrize("seed", range(2 * len(KINDS)))
def test_awkward_models_are_right(seed):
    word, details = verdict(seed, time_limit=120)
    assert word == "right", details


def test_a_line_against_calendar_years():
    fit = fuzzylang.fit(fuzzylang.parse(TREND.format(10)), GAUGE)
    basis, prior = 10 * np.column_stack([np.ones(20), YEARS]), stats.loguniform(0.001, 10)
    right = log_integral(lambda s: prior.logpdf(s) + normal_marginal(basis, GAUGE["depth"], s), 0.001, 10)
    assert (fit.status, fit.log_evidence) == ("ok", pytest.approx(right, abs=4 * fit.log_evidence_error))
    message = fit.warnings[-1]
    assert "far outside the prior for a (-135 is 13 deviations out" in message


def test_a_prior_that_holds_the_fit_back_is_named():
    fit = fuzzylang.fit(fuzzylang.parse(TREND.format(3)), GAUGE)
    assert abs(fit.parameters["a"]["mean"]) < 6
    assert "would fit far better outside the prior for a (-1" in fit.warnings[0]


def test_nestle_says_that_it_cannot_reach():
    model = model_of("PRIOR p ~ normal(0, 1)")
    assert fuzzylang.fit(model, {"y": np.full(30, 12.0)}, sampler=fuzzylang.Nestle()).status != "ok"


def test_the_renormalisation_is_not_information():
    text = "PRIOR a ~ normal(6, 1)\nPRIOR b ~ normal(4, 1)\nINPUT x IN [0, 10]\nTERM t = triangle(a, b, 20)\n"
    text += "OUTPUT y IN [0, 2]\nTERM v = 1\nIF x IS t THEN y IS v\nLIKELIHOOD y ~ normal(1)"
    fit = fuzzylang.fit(fuzzylang.parse(text), {"x": [5, 7], "y": [1, 1]})
    assert fit.information == pytest.approx(0, abs=0.03)


def test_rounding_onto_a_priors_end_is_no_mode():
    """Only a peak of exactly 10 would let the rule fire at x = 10, and that has no prior probability."""
    text = "INPUT x IN [0, 10]\nTERM t = triangle(0, ?, 10)\nOUTPUT y DEFAULT 0\nIF x IS t THEN y IS 9\n"
    fit = fuzzylang.fit(fuzzylang.parse(text + "LIKELIHOOD y ~ normal(1)"), {"x": [10.0] * 9, "y": [9.0] * 9})
    assert fit.log_evidence == pytest.approx(9 * stats.norm.logpdf(9), abs=0.02)
