"""Censoring, zeros, grades, classes, groups and empty cells, against scipy.stats and quadrature."""

import math

import numpy as np
import pytest
from awkward import log_integral
from scipy import special, stats

import fuzzylang
from fuzzylang import FuzzylangError, parse
from fuzzylang.compiler.program import program_of
from fuzzylang.fitting.binding import bind
from fuzzylang.fitting.predictive import Predictive
from fuzzylang.graph.likelihoods import OutcomeDistribution
from fuzzylang.syntax.printer import formatted

X = np.linspace(0.15, 0.85, 9)
SIDE = np.resize([0.0, 1, -1], 9)
LAWS = {
    "normal(0.3)": lambda m: stats.norm(m, 0.3),
    "student_t(4, 0.3)": lambda m: stats.t(4, m, 0.3),
    "laplace(0.3)": lambda m: stats.laplace(m, 0.3),
    "lognormal(0.5)": lambda m: stats.lognorm(0.5, scale=m),
    "gamma(2.5)": lambda m: stats.gamma(2.5, scale=m / 2.5),
    "exponential": lambda m: stats.expon(scale=m),
    "weibull(1.7)": lambda m: stats.weibull_min(1.7, scale=m),
    "beta(6)": lambda m: stats.beta(6 * m, 6 * (1 - m)),
    "binomial(30)": lambda m: stats.binom(30, m),
    "poisson(3)": lambda m: stats.poisson(3 * m),
    "negative_binomial(2, 3)": lambda m: stats.nbinom(2, 2 / (2 + 3 * m)),
}
CENSORED = "RIGHT CENSORED WHEN side > 0 LEFT CENSORED WHEN side < 0"
NO_THETA = np.empty((1, 0))


def each_family(modifiers):
    lines = [f"OUTPUT y{k}\ny{k} = x\nLIKELIHOOD y{k} ~ {family} {modifiers}" for k, family in enumerate(LAWS)]
    return parse("\n".join(["INPUT x IN [0, 1]\nINPUT side", *lines]))


def scores(model, data, theta=()):
    """The log-likelihood from a kernel, from a fit's program and from NumPy."""
    (case,) = bind([model], data).bound_models
    theta = np.array(theta, dtype=float)
    return [
        fuzzylang.compile(model, data).log_likelihood(theta, case.columns.T, case.observed.T),
        program_of(case.model).scorer(case.columns, case.observed)(theta),
        Predictive.at(case, theta[None]).on_rows(case.observations).log_densities.sum(),
    ]


def test_censoring_zeros_and_empty_cells_in_every_family():
    rng, data, right = np.random.default_rng(0), {"x": X, "side": SIDE}, 0.0
    for k, law in enumerate(make(X) for make in LAWS.values()):
        y, is_discrete = law.rvs(random_state=rng).astype(float), hasattr(law.dist, "pmf")
        y[3:6] = 0
        with np.errstate(all="ignore"):
            own = law.pmf(y) if is_discrete else np.where(y == 0, 0, law.pdf(y))
        chances = [0.8 * own + 0.2 * (y == 0), 0.8 * law.sf(y) + 0.2 * (y < 0), 0.8 * law.cdf(y) + 0.2 * (y >= 0)]
        right += np.delete(np.log(np.choose(SIDE.astype(int) % 3, chances)), k % 9).sum()
        data[f"y{k}"] = np.where(np.arange(9) == k % 9, np.nan, y)
    assert scores(each_family(f"ZEROS 0.2 {CENSORED}"), data) == pytest.approx([right] * 3, rel=1e-10)


def test_draws_means_and_tails():
    model, rng, m = each_family(""), np.random.default_rng(0), np.full(4000, 0.4)
    for (_, likelihood), make in zip(model.scored, LAWS.values(), strict=True):
        law, drawn = make(0.4), OutcomeDistribution(likelihood, m, {}).sample(rng)
        assert OutcomeDistribution(likelihood, 0.4, {}).mean() == pytest.approx(law.mean())
        for y in law.ppf([0.2, 0.5, 0.9]):
            assert OutcomeDistribution(likelihood, 0.4, {}).chance_beyond(y) == pytest.approx(law.sf(y))
            assert np.mean(drawn <= y) == pytest.approx(law.cdf(y), abs=0.03)


def test_a_life_far_beyond_its_mean():
    model = parse("INPUT side\nOUTPUT y\ny = 1\nLIKELIHOOD y ~ gamma(2) RIGHT CENSORED WHEN side > 0")
    found = fuzzylang.compile(model).log_likelihood([], [1.0], [2000.0])
    assert found == pytest.approx(math.log(4001) - 4000, abs=1e-3)


RULES = (
    "INPUT x IN [0, 1]\nTERM lo = ramp(1, 0)\nTERM hi = ramp(0, 1)\nIF x IS lo THEN y IS a\nIF x IS hi THEN y IS c\n"
)
WORDS = {"x": X, "y": list("aabacbccb")}
CODES = np.array(["abc".index(word) for word in WORDS["y"]])


def test_grades():
    model = parse(RULES + "OUTPUT y LEVELS a, b, c\nLIKELIHOOD y ~ ordinal(?)")
    cuts = np.array([-np.inf, 0.5, 1.5, np.inf])
    right = np.log(special.expit((cuts[CODES + 1] - 2 * X) / 0.4) - special.expit((cuts[CODES] - 2 * X) / 0.4)).sum()
    assert scores(model, WORDS, [0.4]) == pytest.approx([right] * 3)


def test_classes_in_any_order():
    models = [
        parse(RULES + f"IF x > 0.4 THEN y IS c\nOUTPUT y CATEGORIES {order}", order) for order in ("a, b, c", "c, a, b")
    ]
    strengths = np.array([1 - X, 0 * X, X + (X > 0.4)]) + 0.1
    right = np.log(strengths[CODES, range(9)] / strengths.sum(axis=0)).sum()
    assert scores(models[1], WORDS, [0.1]) == pytest.approx([right] * 3)
    assert fuzzylang.compile(models[1]).predict([0.1], [0.1, 0.9]).tolist() == [1, 0]
    one, other = fuzzylang.compare(models, WORDS, baselines=False).models
    assert one.log_evidence == pytest.approx(other.log_evidence, abs=0.02)


@pytest.mark.parametrize(
    ("family", "law"),
    [
        ("normal(0.01)", lambda m: stats.norm(m, 0.01)),
        ("poisson(200) LINK log", lambda m: stats.poisson(200 * np.exp(m))),
        ("bernoulli LINK logit", lambda m: stats.bernoulli(special.expit(m))),
        ("student_t(3, 0.2)", lambda m: stats.t(3, m, 0.2)),
    ],
)
def test_groups_against_quadrature(family, law):
    rng = np.random.default_rng(1)
    x, groups = rng.random(24), rng.integers(0, 7, 24)
    y = law(x + rng.normal(0, 1.5, 7)[groups]).rvs(random_state=rng)
    model = parse(f"INPUT x\nOUTPUT y\ny = x\nLIKELIHOOD y ~ {family} GROUPED BY unit SPREAD uniform(0, 9)")
    data = {"x": x, "y": y, "unit": [f"unit {k}" for k in groups]}
    (case,) = bind([model], data).bound_models
    score = program_of(case.model).scorer(case.columns, case.observed)

    def integrand(rows, spread):
        def at(offsets):
            made = law(x[rows] + np.clip(offsets, -60, 60)[:, None])
            own = made.logpmf(y[rows]) if hasattr(made.dist, "pmf") else made.logpdf(y[rows])
            return own.sum(axis=1) + stats.norm.logpdf(offsets, 0, spread)

        return at

    for spread in (0.3, 1.5, 5.0):
        right = sum(log_integral(integrand(groups == k, spread), -50, 50, 0.0) for k in set(groups))
        assert score(np.array([spread])) == pytest.approx(right, abs=2e-3)
    if family.startswith("normal"):
        assert fuzzylang.compile(model).log_likelihood([5.0], data, data) == pytest.approx(right, abs=1e-3)
        # A known group has its own offset, and a new one the spread.
        new = bind([model], {"x": [0.0, 0.0], "y": [0, 0], "unit": [data["unit"][0].upper(), "new"]}).bound_models[0]
        known, other = Predictive.at(case, np.full((500, 1), 5.0)).on_rows(new.observations).means[0].T
        assert known.mean() == pytest.approx((y - x)[groups == groups[0]].mean(), abs=0.002)
        assert (known.std() < 0.012, other.std()) == (True, pytest.approx(5, rel=0.12))


def test_rules_govern_the_spread_and_the_zeros():
    text = "INPUT x IN [0, 1]\nOUTPUT y\nOUTPUT noise\nOUTPUT none\ny = 2\nnoise = 0.1 + x\nnone = x / 2\n"
    model = parse(text + "LIKELIHOOD y ~ lognormal(noise) ZEROS none")
    y = np.where(np.arange(9) % 3, 1 + X, 0)
    right = np.log(np.where(y, (1 - X / 2) * stats.lognorm.pdf(y, 0.1 + X, scale=2), X / 2)).sum()
    assert scores(model, {"x": X, "y": y}) == pytest.approx([right] * 3)
    assert fuzzylang.compile(model).log_likelihood([], X, y) == pytest.approx(right)
    assert fuzzylang.fit(model, {"x": X, "y": y}).warnings == []


def test_an_empty_cell_drops_one_outputs_term():
    text = (
        "OUTPUT y\nOUTPUT z\nPRIOR m ~ normal(0, 1)\ny = m\nz = m\nLIKELIHOOD y ~ normal(1)\nLIKELIHOOD z ~ normal(1)"
    )
    fit = fuzzylang.fit(parse(text), {"y": [1, None, 2, None], "z": [0.5, 3, None, None]})
    right = stats.multivariate_normal(cov=np.eye(4) + 1).logpdf([1, 2, 0.5, 3])
    assert (fit.rows, fit.log_evidence) == (3, pytest.approx(right))


LIVES = {"y": [1.0, 2.0, 3.0], "ended": ["yes", "no", "yes"]}


@pytest.mark.parametrize(
    ("other", "y", "complaint"),
    [
        ("exponential RIGHT CENSORED WHEN ended IS no", 3, "disagree on whether y is censored in row 1"),
        ("gamma(2) ZEROS 0.1", 3, "gives a zero y a probability"),
        ("weibull(2)", 0, "add ZEROS"),
        ("beta(2)", 3, "is not a share"),
        (
            "exponential RIGHT CENSORED WHEN ended IS no LEFT CENSORED WHEN NOT ended IS yes",
            3,
            "on both sides in row 1",
        ),
    ],
)
def test_impossible_data_and_unfair_comparisons(other, y, complaint):
    text = "INPUT ended LEVELS no, yes\nOUTPUT y\ny = 0.5\nLIKELIHOOD y ~ "
    with pytest.raises(FuzzylangError, match=complaint):
        bind([parse(text + "exponential", "a"), parse(text + other, "b")], LIVES | {"y": [1.0, 2.0, y]})


def test_modifiers_in_any_order_and_on_lines_of_their_own():
    head = "PRIOR left, zeros ~ uniform(0, 1)\nINPUT ended\nOUTPUT y\ny = left\nLIKELIHOOD y ~ gamma(?)"
    model = parse(head + "\n  grouped by site spread 0.5\n  right censored when ended < 1\n  zeros zeros\n  link log\n")
    wanted = "LIKELIHOOD y ~ gamma(?) LINK log GROUPED BY site SPREAD 0.5 RIGHT CENSORED WHEN ended < 1 ZEROS zeros"
    assert wanted in formatted(model.sources[0])


@pytest.mark.parametrize(
    ("family", "side", "edge"),
    [
        *((family, "RIGHT", 0) for family in ("weibull(1.5)", "lognormal(1)", "gamma(2)", "beta(3)")),
        ("beta(3)", "LEFT", 1),
    ],
)
def test_a_row_censored_at_the_edge_says_nothing(family, side, edge):
    text = f"INPUT ended LEVELS no, yes\nOUTPUT t\nt = 0.4\nLIKELIHOOD t ~ {family} {side} CENSORED WHEN ended IS no"
    model, t, ended = fuzzylang.parse(text), [edge, 0.3, 0.5, 0.8], ["no", "yes", "no", "yes"]
    without = fuzzylang.fit(model, {"t": t[1:], "ended": ended[1:]}).log_evidence
    assert fuzzylang.fit(model, {"t": t, "ended": ended}).log_evidence == pytest.approx(without)
    assert fuzzylang.compile(model).log_likelihood([], {"ended": ended}, t) == pytest.approx(without)
    with pytest.raises(fuzzylang.FuzzylangError, match="row 0"):
        fuzzylang.fit(model, {"t": t, "ended": ["yes"] * 4})


def test_a_life_censored_at_0_through_a_comparison(tmp_path):
    text = "INPUT failed LEVELS no, yes\nOUTPUT t\nt = uniform(1, 30)\n"
    model = fuzzylang.parse(text + "LIKELIHOOD t ~ weibull(1.5) RIGHT CENSORED WHEN failed IS no")
    data = {"t": [0, 3, 5, 5, 8, 12], "failed": ["no", "yes", "yes", "no", "yes", "no"]}
    scales = np.linspace(1, 30, 2001)[:, None]
    life = stats.weibull_min(1.5, scale=scales)
    right = np.log(np.mean(life.pdf([3, 5, 8]).prod(1) * life.sf([5, 12]).prod(1)))
    ranking = fuzzylang.compare([model], data, folds=2, precision=0.1)
    assert ranking.models[0].log_evidence == pytest.approx(right, abs=0.03)
    assert [fit.status for fit in ranking.baselines] == ["ok"] and np.isfinite(ranking.models[0].cv_log_score)
    fuzzylang.report(ranking, tmp_path / "r.html")
