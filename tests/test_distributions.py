"""Priors and likelihoods, interpreted and compiled, against scipy.stats and closed forms."""

import math

import numpy as np
import pytest
from scipy import special, stats

import fuzzylang
from fuzzylang.graph import priors
from fuzzylang.graph.likelihoods import OutcomeDistribution
from fuzzylang.model.distributions import DISTRIBUTIONS
from fuzzylang.model.usage import prune_unused

PRIORS = {
    "uniform(-1, 3)": stats.uniform(-1, 4),
    "loguniform(0.1, 30)": stats.loguniform(0.1, 30),
    "normal(1, 2)": stats.norm(1, 2),
    "halfnormal(2)": stats.halfnorm(scale=2),
    "lognormal(0.2, 0.7)": stats.lognorm(0.7, scale=math.exp(0.2)),
    "student_t(3, 1, 2)": stats.t(3, 1, 2),
    "cauchy(1, 2)": stats.cauchy(1, 2),
    "halfcauchy(2)": stats.halfcauchy(scale=2),
    "exponential(2)": stats.expon(scale=0.5),
    "gamma(3, 2)": stats.gamma(3, scale=0.5),
    "beta(2, 5)": stats.beta(2, 5),
    "triangular(0, 0.5, 4)": stats.triang(0.125, 0, 4),
    "pert(0, 1, 4)": stats.beta(2, 4, 0, 4),
    "bernoulli(0.3)": stats.bernoulli(0.3),
}


@pytest.mark.parametrize("truncated", [False, True])
def test_quantiles(truncated):
    assert {text.partition("(")[0] for text in PRIORS} == set(DISTRIBUTIONS)
    chosen = dict(list(PRIORS.items())[: -1 if truncated else None])
    lines = [f"PRIOR p{k} ~ {text}{' IN [0.25, 0.75]' * truncated}" for k, text in enumerate(chosen)]
    formula = " + ".join(f"p{k}" for k in range(len(chosen)))
    model = fuzzylang.parse("\n".join([*lines, f"OUTPUT y\ny = {formula}\nLIKELIHOOD y ~ normal(1)"]))
    kernel = fuzzylang.compile(model)
    for level in (1e-7, 0.01, 0.4, 0.8, 0.999):
        u = np.full(len(chosen), level)
        ends = [law.cdf([0.25, 0.75]) if truncated else (0, 1) for law in chosen.values()]
        right = [law.ppf(low + level * (high - low)) for law, (low, high) in zip(chosen.values(), ends, strict=True)]
        np.testing.assert_allclose(kernel.prior_transform(u), right, rtol=1e-8)
        np.testing.assert_allclose(list(priors.transform(model, u).values()), right, rtol=1e-8)


def test_a_sorted_group_keeps_its_priors_when_members_are_integrated_out():
    text = "PRIOR a < b < c < d < e ~ uniform(0, 1)\nOUTPUT y\ny = b + e\nLIKELIHOOD y ~ normal(1)"
    kernel = fuzzylang.compile(fuzzylang.parse(text))
    assert kernel.parameters == ("b", "e")
    b, e = np.array([kernel.prior_transform(u) for u in stats.qmc.Sobol(2, seed=0).random(4096)]).T
    for values, law in ((b, stats.beta(2, 4)), (e, stats.beta(5, 1)), (e - b, stats.beta(3, 3))):
        assert stats.kstest(values, law.cdf).statistic < 0.01


def shaped(*shapes):
    terms = "\n".join(f"TERM t{k} = {shape}\nIF x IS t{k} THEN y IS c" for k, shape in enumerate(shapes))
    return fuzzylang.parse(f"INPUT x\n{terms}\nOUTPUT y DEFAULT 1\nTERM c = 1\nLIKELIHOOD y ~ normal(1)")


@pytest.mark.parametrize(
    ("shape", "share"),
    [
        ("rectangle(normal(0, 1), normal(1, 1))", special.ndtr(0.5**0.5)),
        ("rectangle(exponential(1), exponential(9))", 0.1),
    ],
)
def test_share_of_valid_shapes(shape, share):
    mass = priors.valid_mass(prune_unused(shaped(shape)))
    assert mass.error < 1e-3
    assert mass.log == pytest.approx(math.log(share), abs=4 * mass.error)


def test_a_model_loses_no_evidence_to_draws_that_are_not_shapes():
    # The output is 1 whatever the shapes, of which only one draw in a million is valid.
    fit = fuzzylang.fit(shaped(*["rectangle(exponential(1), exponential(9))"] * 6), {"x": [1.0], "y": [1.5]})
    assert fit.status == "ok"
    assert fit.log_evidence == pytest.approx(stats.norm.logpdf(0.5), abs=3.5 * fit.log_evidence_error)


def test_an_outside_sampler_gets_the_same_renormalisation():
    kernel = fuzzylang.compile(shaped("rectangle(exponential(1), exponential(9))"))
    u = stats.qmc.Sobol(2, seed=0).random(8192)
    values = np.exp([kernel.log_likelihood(kernel.prior_transform(point), [1.0], [1.5]) for point in u])
    assert values.mean() == pytest.approx(stats.norm.pdf(0.5), rel=0.02)


@pytest.mark.parametrize(
    ("shape", "complaint"),
    [
        ("rectangle(normal(6, 1), normal(0, 1))", "less than once"),
        ("ramp(0, normal(0, 1e12) IN [9, 10])", "cannot resolve"),
    ],
)
def test_a_prior_that_leaves_almost_nothing_is_refused(shape, complaint):
    with pytest.raises(fuzzylang.FuzzylangError, match=complaint):
        fuzzylang.compile(shaped(shape))


N = np.array([0.0, 1, 4, 12, 400])
FAMILIES = {
    "normal(2)": lambda y, m: stats.norm.logpdf(y, m, 2),
    "normal(1 + n) LINK log": lambda y, m: stats.norm.logpdf(y, m, 1 + N),
    "student_t(3, 2)": lambda y, m: stats.t.logpdf(y, 3, m, 2),
    "laplace(2)": lambda y, m: stats.laplace.logpdf(y, m, 2),
    "lognormal(0.5)": lambda y, m: stats.lognorm.logpdf(y, 0.5, scale=m),
    "lognormal(0.5) LINK log": lambda y, m: stats.lognorm.logpdf(y, 0.5, scale=m),
    "gamma(2.5)": lambda y, m: stats.gamma.logpdf(y, 2.5, scale=m / 2.5),
    "gamma(1 + n) LINK log": lambda y, m: stats.gamma.logpdf(y, 1 + N, scale=m / (1 + N)),
    "exponential": lambda y, m: stats.expon.logpdf(y, scale=m),
    "weibull(1.7)": lambda y, m: stats.weibull_min.logpdf(y, 1.7, scale=m),
    "beta(6) LINK logit": lambda y, m: stats.beta.logpdf(y, 6 * m, 6 * (1 - m)),
    "negative_binomial(2.5, n)": lambda y, m: stats.nbinom.logpmf(y, 2.5, 2.5 / (2.5 + m * N)),
    "bernoulli": stats.bernoulli.logpmf,
    "bernoulli LINK logit": stats.bernoulli.logpmf,
    "bernoulli LINK probit": stats.bernoulli.logpmf,
    "binomial(n)": lambda y, m: stats.binom.logpmf(y, N, m),
    "binomial(n) LINK logit": lambda y, m: stats.binom.logpmf(y, N, m),
    "poisson": stats.poisson.logpmf,
    "poisson(n) LINK log": lambda y, m: stats.poisson.logpmf(y, m * N),
    "negative_binomial(2.5) LINK log": lambda y, m: stats.nbinom.logpmf(y, 2.5, 2.5 / (2.5 + m)),
}
LINKS = {"log": np.exp, "logit": special.expit, "probit": special.ndtr}


def test_every_family_and_link():
    """One model with an output for each, so that there is one compilation."""
    lines = [f"OUTPUT y{k}\ny{k} = x\nLIKELIHOOD y{k} ~ {family}" for k, family in enumerate(FAMILIES)]
    model = fuzzylang.parse("\n".join(["INPUT x IN [0, 1]\nINPUT n IN [0, 500]", *lines]))
    x, rng = np.array([0.1, 0.3, 0.5, 0.7, 0.9]), np.random.default_rng(0)
    y, total = [], 0.0
    for (family, density), (_, law) in zip(FAMILIES.items(), model.scored, strict=True):
        y.append(OutcomeDistribution(law, x, {"n": N}).sample(rng))
        right = density(y[-1], LINKS.get(family.split()[-1], np.array)(x))
        np.testing.assert_allclose(OutcomeDistribution(law, x, {"n": N}).log_density(y[-1]), right, atol=1e-11)
        total += right.sum()
    kernel = fuzzylang.compile(model)
    assert kernel.log_likelihood([], np.c_[x, N], np.transpose(y)) == pytest.approx(total, rel=1e-12)


@pytest.mark.parametrize(("link", "log_chance"), [("logit", special.log_expit), ("probit", special.log_ndtr)])
def test_links_far_in_the_tail(link, log_chance):
    kernel = fuzzylang.compile(fuzzylang.parse(f"INPUT x\nOUTPUT y\ny = x\nLIKELIHOOD y ~ bernoulli LINK {link}"))
    for x in (-900.0, -36.0, -8.0, 8.0):
        assert kernel.log_likelihood([], [x, -x], [1, 0]) == pytest.approx(2 * log_chance(x), rel=1e-10, abs=1e-15)


@pytest.mark.parametrize(
    ("family", "variance"),
    [("negative_binomial(2)", 12), ("laplace(2)", 8), ("poisson(1)", 4), ("gamma(2)", 8), ("exponential", 16)],
)
def test_spread_of_simulated_observations(family, variance):
    ((_, law),) = fuzzylang.parse(f"OUTPUT y\ny = 4\nLIKELIHOOD y ~ {family}").scored
    y = OutcomeDistribution(law, np.full(100_000, 4.0), {}).sample(np.random.default_rng(0))
    assert (y.mean(), y.var()) == pytest.approx((4, variance), rel=0.03)
