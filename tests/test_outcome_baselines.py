"""Baselines for censored, grouped, graded and classed outcomes, against regressions written out in SciPy."""

import numpy as np
import pytest
from reference import inference, likelihoods
from scipy import special, stats

import fuzzylang
from fuzzylang.checking.checker import check
from fuzzylang.checking.loading import regather
from fuzzylang.comparison.baselines.fitting import _predictors, constant_baseline
from fuzzylang.comparison.baselines.writing import baseline
from fuzzylang.data.sources import read_table
from fuzzylang.fitting.binding import bind, bound_to, on_other_rows, require_fairness
from fuzzylang.graph.priors import prior_medians

RNG = np.random.default_rng(0)
X = np.tile([-1.0, 1.0], 20)  # Standardised already.
AMOUNT = RNG.gamma(3, 1, 40)
DATA = {
    "x": X,
    "z": RNG.uniform(-2, 2, 40),
    "amount": AMOUNT,
    "loss": AMOUNT * (RNG.random(40) < 0.6),
    "share": RNG.beta(2, 3, 40),
    "claims": RNG.poisson(2, 40),
    "cost": np.where(RNG.random(40) < 0.5, AMOUNT, np.nan),
    "years": RNG.uniform(0.5, 2, 40),
    "word": RNG.choice(["a", "b", "c"], 40),
    "kind": RNG.choice(["p", "q"], 40),
    "gap": np.where(RNG.random(40) < 0.3, np.nan, RNG.random(40)),
}


def baselines(outputs, rest):
    """The constant and the linear one, for rules that conclude on each output."""
    lines = ["INPUT x", *(f"OUTPUT {name} IN [0.1, 0.9]\nIF x > 0 THEN {name} IS 0.5" for name in outputs), rest]
    (case,) = bind([fuzzylang.parse("\n".join(lines))], DATA).bound_models
    predictors = _predictors([case], case)
    made = constant_baseline(case), baseline("linear", predictors, [p for p in predictors if p.variable.levels], case)
    require_fairness([case, *made])
    for each in made:  # As a saved one is read, and as it is moved to test rows.
        again = bound_to(check(regather(each.model.sources), "again"), each.observations)
        assert again.model.parameter_names == each.model.parameter_names
        np.testing.assert_array_equal(on_other_rows([again], read_table(DATA)).bound_models[0].columns, each.columns)
    return made


def log_likelihood(case, theta):
    model, seen = case.model, case.observations.values
    assert set(theta) == set(model.parameter_names)
    values = inference.known_values(model, theta, seen) | inference.predict(model, theta, seen, case.rows)
    return sum(
        likelihoods.log_density(
            law, seen[y.name], values[y.name], values, likelihoods.censoring(model, law, seen)
        ).sum()
        for y, law in model.scored
    )


LINE, ETA = {"level": 0.7, "per_x": 0.2}, 0.7 + 0.2 * X


def test_lives_are_censored_as_the_leader_has_them():
    rest = """INPUT kind CATEGORIES p, q
    INPUT gap
    LIKELIHOOD amount ~ weibull(?) RIGHT CENSORED WHEN kind IS NOT p AND NOT (gap > 0.5 OR gap IS MISSING)"""
    law, running = stats.weibull_min(2, scale=np.exp(ETA)), (DATA["kind"] == "q") & (DATA["gap"] <= 0.5)
    expected = np.where(running, law.logsf(AMOUNT), law.logpdf(AMOUNT)).sum()
    assert log_likelihood(baselines(["amount"], rest)[1], LINE | {"amount.shape": 2}) == pytest.approx(expected)


def test_governed_zeros_and_arguments_are_linear_too():
    constant, linear = baselines(["loss", "p", "k"], "LIKELIHOOD loss ~ gamma(k) ZEROS p")
    assert set(constant.model.parameter_names) == {"level", "loss.shape", "loss.zeros"}
    theta = {f"loss {what} {name}": LINE[name] for what in ("logit zeros", "log shape") for name in LINE}
    chance, y = special.expit(ETA), DATA["loss"]
    expected = np.log(np.where(y == 0, chance, (1 - chance) * stats.gamma(np.exp(ETA)).pdf(y))).sum()
    assert log_likelihood(linear, LINE | theta) == pytest.approx(expected)


def test_an_empty_cell_costs_only_its_own_output():
    rest = "INPUT years\nLIKELIHOOD claims ~ negative_binomial(?, years)\nLIKELIHOOD cost ~ gamma(?)"
    theta = {f"{y} {name}": LINE[name] for y in ("claims", "cost") for name in LINE} | {
        "claims.phi": 3,
        "cost.shape": 1,
    }
    counts = stats.nbinom(3, 3 / (3 + np.exp(ETA) * DATA["years"])).logpmf(DATA["claims"])
    expected = counts.sum() + np.nansum(stats.expon(scale=np.exp(ETA)).logpdf(DATA["cost"]))
    assert log_likelihood(baselines(["claims", "cost"], rest)[1], theta) == pytest.approx(expected)


def test_groups_are_kept_and_are_no_predictor():
    rest = """INPUT kind CATEGORIES p, q
    IF kind IS p THEN share IS 0.2
    LIKELIHOOD share ~ beta(?) LINK logit GROUPED BY kind"""
    _, linear = baselines(["share"], rest)
    assert set(linear.model.parameter_names) == {"level", "per_x", "share.phi", "share.spread"}


def test_grades_have_an_ordered_logit():
    _, linear = baselines([], "OUTPUT word LEVELS a, b, c\nIF x > 0 THEN word IS a\nLIKELIHOOD word ~ ordinal(?)")
    k, cuts = np.searchsorted(["a", "b", "c"], DATA["word"]), np.array([-np.inf, 0.5, 1.5, np.inf])
    expected = np.log(special.expit(cuts[k + 1] - ETA) - special.expit(cuts[k] - ETA)).sum()
    assert log_likelihood(linear, LINE | {"word.spread": 1}) == pytest.approx(expected)


def test_the_log_odds_of_classes_are_linear():
    rest = """INPUT z
    INPUT gap
    INPUT kind CATEGORIES p, q
    OUTPUT word CATEGORIES a, b, c
    IF z > 0 AND kind IS p AND gap IS NOT MISSING THEN word IS a"""
    model, seen = (linear := baselines([], rest)[1]).model, linear.observations.values
    theta = {name: value * RNG.uniform(0.5, 2) for name, value in prior_medians(model).items()}
    fired = inference.strengths(model, inference.known_values(model, theta, seen))
    logs = np.log(inference.class_strengths(model, model.outputs[0], fired))
    design = np.column_stack(
        [np.ones(40), DATA["z"], DATA["kind"] == "p", np.nan_to_num(DATA["gap"]), np.isnan(DATA["gap"])]
    )
    slopes, residual, *_ = np.linalg.lstsq(design, logs[:, 1:] - logs[:, :1])
    assert residual.max() < 1e-18 and np.abs(slopes).min() > 1e-4
