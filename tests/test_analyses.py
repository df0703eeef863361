"""Baselines, criteria, prediction, explanation, sensitivity and power, on linear models with closed forms."""

import math

import numpy as np
import pytest
from conftest import ROOT
from scipy import stats

import fuzzylang
from fuzzylang import parse
from fuzzylang.analysis import validation
from fuzzylang.analysis.folds import folds_of
from fuzzylang.analysis.validation import cross_validate
from fuzzylang.api.fits import comparison_of
from fuzzylang.checking.unparse import model_facts
from fuzzylang.fitting import predictive

RNG = np.random.default_rng(0)
X = np.linspace(-1, 1, 20)
Y = 0.5 + 0.6 * X + RNG.normal(0, 1, 20)
DATA = {"x": X, "y": Y}
LINE = parse("INPUT x\nOUTPUT y\nPRIOR a, b ~ normal(0, 3)\ny = a + b * x\nLIKELIHOOD y ~ normal(1)", "line")
FLAT = parse("OUTPUT y\nPRIOR a ~ normal(0, 3)\ny = a\nLIKELIHOOD y ~ normal(1)", "flat")
DEGREES = {"flat": 0, "line": 1}


def design(x, name):
    return np.vander(x, DEGREES[name] + 1, increasing=True)


def log_evidence(name, x=X, y=Y, width=3.0, sigma=1.0):
    a = design(x, name)
    return stats.multivariate_normal(cov=sigma**2 * np.eye(len(x)) + width**2 * a @ a.T).logpdf(y)


def posterior_of_mean(name, new, x=X, y=Y):
    a, b = design(x, name), design(new, name)
    covariance = np.linalg.inv(a.T @ a + np.eye(a.shape[1]) / 9)
    return b @ covariance @ a.T @ y, np.einsum("ij,jk,ik->i", b, covariance, b)


def held_out(name, fold, y=Y):
    mean, variance = posterior_of_mean(name, X[fold], np.delete(X, fold), np.delete(y, fold))
    return stats.norm(mean, np.sqrt(1 + variance)).logpdf(y[fold]), mean


@pytest.fixture(scope="module")
def ranking():
    return fuzzylang.compare([LINE, FLAT], DATA, baselines=False)


def test_baselines_stand_outside_the_probabilities_and_lead_the_conclusion():
    steep = DATA | {"y": Y + 5 * X}
    result = fuzzylang.compare([FLAT, parse("INPUT x\nOUTPUT y\ny = -x", "backwards")], steep)
    assert [baseline.name for baseline in result.baselines] == ["constant", "linear"]
    assert sum(model.probability_among_models for model in result.models) == pytest.approx(1)
    assert result.conclusion.startswith("No model beats the linear baseline")
    # The printed priors, integrated independently: the coefficients in closed form and sigma on a grid.
    level, slope, sigma = (
        parameter.prior.arguments for parameter in comparison_of(result).ranking.baselines[1].bound.model.parameters
    )
    z = X / float(f"{X.std():.2g}")
    shared = level[1] ** 2 + slope[1] ** 2 * np.outer(z, z)
    sigmas = np.geomspace(*sigma, 2000)
    densities = [
        stats.multivariate_normal(np.full(20, level[0]), shared + s**2 * np.eye(20)).pdf(steep["y"]) for s in sigmas
    ]
    assert result.baselines[1].log_evidence == pytest.approx(math.log(np.mean(densities)), abs=0.03)


def test_baselines_take_the_leaders_family_link_and_exposure():
    model = parse("INPUT x\nINPUT time FROM 2 * t\nOUTPUT y\ny = exp(x)\nLIKELIHOOD y ~ poisson(time)")
    linear = fuzzylang.compare([model], {"x": X, "t": 1 + X**2, "y": np.arange(20) // 3}).baselines[1]
    assert model_facts(comparison_of(linear).ranking.models[0].bound.model)["likelihoods"] == {
        "y": "poisson(time) LINK log"
    }
    assert list(linear.parameters) == ["level", "per_x"]


@pytest.mark.parametrize("folds", [2, 20])
def test_criteria(ranking, folds):
    new = {"x": np.array([-2.0, 0.3]), "y": np.array([0.0, 2.0])}
    found = fuzzylang.compare(ranking, folds=folds, test=new)
    for model in found.models:
        a, k = design(X, model.name), DEGREES[model.name] + 1
        top = stats.norm.logpdf(Y - a @ np.linalg.lstsq(a, Y)[0]).sum()
        figures = model.criteria
        exact = {"max_log_likelihood": top, "aic": 2 * k - 2 * top, "bic": k * math.log(20) - 2 * top}
        assert {key: figures[key] for key in exact} == pytest.approx(exact, abs=1e-6)
        assert figures["log_occam_factor"] == pytest.approx(log_evidence(model.name) - top, abs=0.02)
        parts = folds_of(20, folds, 0)
        scores, means = np.hstack([held_out(model.name, fold) for fold in parts])
        assert figures["cv_log_score"] == pytest.approx(scores.sum(), abs=0.15)
        assert figures["cv_rmse"] == pytest.approx(np.sqrt(np.mean((Y[np.hstack(parts)] - means) ** 2)), abs=0.01)
        mean, variance = posterior_of_mean(model.name, new["x"])
        assert figures["test_log_score"] == pytest.approx(
            stats.norm(mean, np.sqrt(1 + variance)).logpdf(new["y"]).sum(), abs=0.05
        )
    assert found.criteria["disagreements"]["max_log_likelihood"] == "line"
    assert found.criteria["summary"].startswith(
        "flat has the highest evidence, but line is preferred by the best fit alone"
    )


def test_cross_validation_refits_where_reweighting_fails():
    y = np.where(np.arange(20) == 19, 25.0, Y)
    result = fuzzylang.compare([LINE], DATA | {"y": y}, baselines=False, folds="loo")
    figures = result.models[0].criteria
    assert 1 <= figures["cv_refits"] < 20
    means = np.hstack([held_out("line", [k], y)[1] for k in range(20)])
    assert figures["cv_rmse"] == pytest.approx(np.sqrt(np.mean((y - means) ** 2)), abs=0.02)


def test_the_evidence_of_polynomials_peaks_while_the_fit_improves():
    models = [fuzzylang.load(ROOT / "models" / "polynomial" / f"degree{d}.fbl") for d in (1, 3, 9)]
    result = fuzzylang.compare(models, baselines=False, folds=2)
    figures = {fit.name: fit.criteria for fit in result.models}
    x, y = np.loadtxt(ROOT / "models" / "polynomial" / "simulated.csv", delimiter=",", skiprows=1).T
    best = [stats.norm(0, 0.2).logpdf(y - np.polyval(np.polyfit(x, y, d), x)).sum() for d in (1, 3, 9)]
    assert [figures[model.name]["max_log_likelihood"] for model in models] == pytest.approx(best, abs=1e-3)
    assert (result.models[0].name, best) == ("degree3", sorted(best))


def test_prediction_is_the_mixture_of_the_models(ranking):
    new = np.array([0.0, 3.0])
    columns = fuzzylang.predict(ranking, {"x": new}).columns
    parts = [(model.probability, *posterior_of_mean(model.name, new)) for model in ranking.models]
    assert columns["y_mean"] == pytest.approx(sum(p * mean for p, mean, _ in parts), abs=0.04)
    for stem, noise in (("y_mean", 0), ("y", 1)):
        for end, level in (("low", 0.05), ("high", 0.95)):
            below = sum(p * stats.norm(mean, np.sqrt(noise + v)).cdf(columns[f"{stem}_{end}"]) for p, mean, v in parts)
            assert below == pytest.approx([level] * 2, abs=0.013)


def test_intervals_cover_simulated_data():
    model = fuzzylang.load(ROOT / "models" / "h_true.fbl")
    x, rng = np.random.default_rng(1).uniform(0, 10, (1650, 2)), np.random.default_rng(2)
    y = fuzzylang.compile(model).predict([5.0] * 6 + [50.0] * 3, x) + rng.normal(0, 1, len(x))
    rows = {"loc_risk": x[:, 0], "maintenance": x[:, 1], "downtime": y}
    fitted = fuzzylang.compare([model], {name: values[:150] for name, values in rows.items()}, baselines=False)
    columns = fuzzylang.predict(fitted, {name: values[150:] for name, values in rows.items()}).columns
    assert np.mean((columns["downtime_low"] <= y[150:]) & (y[150:] <= columns["downtime_high"])) == pytest.approx(
        0.9, abs=0.03
    )


def test_what_rules_are_worth():
    text = """INPUT x\nTERM up = ramp(0, 1)\nTERM down = ramp(0, -1)\nOUTPUT y DEFAULT 0\nTERM one = 1\nTERM less = -1
        "good: 1": IF x IS up THEN y IS one\nIF x IS down THEN y IS less\nLIKELIHOOD y ~ normal(1)"""
    fit = fuzzylang.fit(parse(text), DATA)
    good, other = fuzzylang.explain(fit).to_dataframe().itertuples()
    gains = stats.norm.logpdf(Y - np.sign(X)) - stats.norm.logpdf(Y)
    assert (good.worth, other.worth) == pytest.approx((gains[X > 0].sum(), gains[X < 0].sum()))
    assert (good.text, other.text) == ("IF x IS up THEN y IS one", "IF x IS down THEN y IS less")
    assert (good.rule, good.fires, good.mean_strength) == ("good: 1", 0.5, pytest.approx(X[X > 0].sum() / 20))
    (case,) = fuzzylang.explain(fit, case={"x": 0.25}).cases
    assert (case["strengths"], case["predictions"]) == ({"good: 1": 0.25, "rule 2": 0}, {"y": 1})


def test_the_rows_that_decide(ranking):
    for row in fuzzylang.explain(ranking).contest["rows"]:
        rest = np.delete(X, row["row"]), np.delete(Y, row["row"])
        lost = (log_evidence("flat") - log_evidence("line")) - (
            log_evidence("flat", *rest) - log_evidence("line", *rest)
        )
        assert row["log_ratio"] == pytest.approx(lost, abs=0.03)


def test_sensitivity(ranking):
    result = fuzzylang.sensitivity(ranking, prior_scale=[0.1, 10], sigma=0.3, drop=2)
    for outcome, width in zip(result.variations[1:], (0.3, 30), strict=True):
        rest = np.delete(X, outcome["dropped"]), np.delete(Y, outcome["dropped"])
        right = {name: log_evidence(name, *rest, width, 0.3) for name in DEGREES}
        assert {model["name"]: model["log_evidence"] for model in outcome["models"]} == pytest.approx(right, abs=0.03)
    assert not result.survives
    assert result.conclusion.startswith("flat does not survive: it loses to line (sigma 0.3, priors x0.1")


def test_sensitivity_with_no_options_changes_one_setting_at_a_time(ranking):
    result = fuzzylang.sensitivity(ranking)
    found = result.to_dataframe().pivot(index="setting", columns="name", values="log_evidence")
    miss = np.sqrt(np.mean((Y - posterior_of_mean("flat", X)[0]) ** 2))
    sigmas = [float(label.split()[1]) for label in found.index if label.startswith("sigma")]
    assert sigmas == pytest.approx([miss / 2, 2 * miss], rel=0.05)
    rights = {"as written": {}, "priors x0.333": {"width": 1}, "priors x3": {"width": 9}}
    rights |= {f"sigma {sigma:g}": {"sigma": sigma} for sigma in sigmas}
    for outcome in result.variations[-2:]:
        rights[outcome["setting"]] = {"x": np.delete(X, outcome["dropped"]), "y": np.delete(Y, outcome["dropped"])}
    assert {"without 1 row", "without 3 rows"} < set(rights)
    assert set(found.index) - set(rights) == {"normal noise", "student_t noise", "laplace noise"}
    for label, change in rights.items():
        assert dict(found.loc[label]) == pytest.approx({n: log_evidence(n, **change) for n in DEGREES}, abs=0.05)


def test_power_against_exact_evidences(ranking):
    found = {p.truth: p for p in fuzzylang.power(ranking, rows=80, simulations=200).to_dataframe().itertuples()}
    rng = np.random.default_rng(5)
    for truth, rival in (("flat", "line"), ("line", "flat")):
        a = design(X, truth)
        covariance, leads = np.linalg.inv(a.T @ a + np.eye(a.shape[1]) / 9), []
        for theta in rng.multivariate_normal(covariance @ a.T @ Y, covariance, 600):
            new = rng.choice(X, 60)
            rows = np.r_[X, new], np.r_[Y, rng.normal(design(new, truth) @ theta)]
            leads.append(log_evidence(truth, *rows) - log_evidence(rival, *rows))
        assert found[truth].expected_log_bayes_factor == pytest.approx(
            np.mean(leads), abs=4 * found[truth].standard_error
        )
        assert found[truth].chance_right == pytest.approx(np.mean(np.array(leads) > 0), abs=0.11)


@pytest.mark.parametrize("folds", [2, 7, 20])
def test_cross_validation_does_not_depend_on_the_rows_in_hand_at_once(folds, monkeypatch):
    (fit,) = comparison_of(fuzzylang.fit(LINE, DATA, precision=0.1)).ranking.models
    (whole,) = cross_validate([fit], folds_of(20, folds, 0), None)
    for module in (predictive, validation):
        monkeypatch.setattr(module, "CELLS", 4 * min(len(fit.weights), 10_000))
    (in_stretches,) = cross_validate([fit], folds_of(20, folds, 0), None)
    assert in_stretches.log_densities == pytest.approx(whole.log_densities, rel=1e-9)
    assert in_stretches.means == pytest.approx(whole.means, rel=1e-9)
