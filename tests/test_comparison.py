import math

import numpy as np
import pytest
from conftest import ROOT
from scipy import integrate, stats

import fuzzylang
from fuzzylang import parse
from fuzzylang.analysis.inspection import inspect
from fuzzylang.comparison.ranking import grade
from fuzzylang.model.reading import ReadOptions

RNG = np.random.default_rng(3)
X = np.linspace(0.2, 9.8, 30)
LINE = {"x": X, "y": 2 + 0.5 * X + RNG.normal(0, 1, 30), "w": RNG.uniform(0, 10, 30)}


def linear(name="linear", column="x", extra="", likelihood="normal(1)", prior="normal(0, 3)"):
    text = f"INPUT x FROM {column}\nOUTPUT y\nPRIOR a, b ~ {prior}\ny = a + b * x\nLIKELIHOOD y ~ {likelihood}\n{extra}"
    return parse(text, name)


def fixed(name, value, extra="", likelihood="normal(1)"):
    return parse(f"OUTPUT y\ny = {value}\nLIKELIHOOD y ~ {likelihood}\n{extra}", name)


def test_a_linear_model_against_its_closed_form():
    design = np.c_[np.ones(30), X]
    covariance = np.linalg.inv(design.T @ design + np.eye(2) / 9)
    fit = fuzzylang.fit(linear(), LINE)
    right = stats.multivariate_normal(cov=np.eye(30) + 9 * design @ design.T).logpdf(LINE["y"])
    assert fit.log_evidence == pytest.approx(right, abs=1e-9)
    for name, mean, variance in zip("ab", covariance @ design.T @ LINE["y"], np.diag(covariance), strict=True):
        summary, law = fit.parameters[name], stats.norm(mean, variance**0.5)
        found = [summary["mean"], summary["sd"], *summary["interval"]]
        assert found == pytest.approx([mean, law.std(), *law.interval(0.9)], abs=0.05 * law.std())
    assert list(fit.best.values()) == pytest.approx(np.linalg.lstsq(design, LINE["y"])[0], abs=1e-3)
    assert (fit.status, fit.warnings, fit.rows) == ("ok", [], 30)


def test_learned_noise_against_quadrature():
    y = LINE["y"]
    fit = fuzzylang.fit(fixed("m", 4, likelihood="normal(?)"), LINE)
    prior = stats.loguniform(np.ptp(y) / 1000, np.ptp(y))
    right = integrate.quad(lambda s: prior.pdf(s) * np.exp(stats.norm(4, s).logpdf(y).sum() + 60), *prior.support())[0]
    assert fit.log_evidence == pytest.approx(math.log(right) - 60, abs=3.5 * fit.log_evidence_error)


def test_maybe_rules_against_the_sum_over_subsets():
    text = """INPUT x\nTERM on = singleton(1)\nOUTPUT y DEFAULT 0\nTERM one = 1\nTERM three = 3
        R1: MAYBE IF x IS on THEN y IS one\nMAYBE IF x IS on THEN y IS three\nLIKELIHOOD y ~ normal(1)"""
    fit = fuzzylang.fit(parse(text), {"x": [1], "y": [1.2]})
    neither, first, both, second = stats.norm.pdf(1.2, [0, 1, 2, 3])
    total = neither + first + both + second
    assert fit.log_evidence == pytest.approx(math.log(total / 4), abs=3.5 * fit.log_evidence_error + 1e-9)
    assert fit.inclusion == pytest.approx({"R1": (first + both) / total, "rule 2": (second + both) / total}, abs=0.015)


def test_the_papers_models():
    """The references are closed forms, and importance sampling by an independent program."""
    right = {"h_true": -67.741, "h3": -72.646, "h1": -132.879, "glm5": -183.040}
    ranking = fuzzylang.compare(
        [fuzzylang.load(ROOT / "models" / f"{name}.fbl") for name in sorted(right)], baselines=False
    )
    assert {model.name: model.log_evidence for model in ranking.models} == pytest.approx(right, abs=0.03)
    assert [model.verdict_among_models for model in ranking.models] == ["best", "strong", "very strong", "very strong"]
    assert ranking.models[0].warnings == []


def test_probabilities_follow_evidence_and_model_priors():
    models, data = [fixed("a", 0), fixed("b", 2, "MODEL PRIOR 100")], {"y": [0.0]}
    b, a = fuzzylang.compare(models, data, baselines=False).models
    assert (b.name, b.log_evidence_error, a.log_bayes_factor) == ("b", 0, pytest.approx(2))
    assert b.probability == pytest.approx(100 / (100 + math.exp(2)))
    a, b = fuzzylang.compare(models, data, priors={"b": 1}, baselines=False).models
    assert (a.probability, b.verdict) == (pytest.approx(1 / (1 + math.exp(-2))), "positive against")


@pytest.mark.parametrize(
    ("gap", "error", "word"),
    [
        (0.9, 0, "too close to call"),
        (2, 0.7, "too close to call"),
        (2, 0.01, "positive"),
        (4, 0, "strong"),
        (6, 0, "very strong"),
    ],
)
def test_grades(gap, error, word):
    assert grade(gap, error, error) == word


def test_no_firm_conclusion_from_a_close_call_or_an_unfinished_run():
    assert (
        "too close to call"
        in fuzzylang.compare([fixed("a", 0), fixed("b", 0.5)], {"y": [0.0]}, baselines=False).conclusion
    )
    ranking = fuzzylang.compare([fixed("a", 0), linear(likelihood="normal(?)")], LINE, time_limit=1e-6, baselines=False)
    assert "No firm conclusion can be drawn while linear is unfinished" in ranking.conclusion


@pytest.mark.parametrize(
    ("model", "y", "reason"),
    [
        (linear(), LINE["y"] * 1e9, "rounding swamps"),
        (linear(prior="normal(1e12, 1e12)", likelihood="normal(0.001)"), 2 * X, "too wide for floating point"),
    ],
    ids=["units", "vague"],
)
def test_what_floating_point_cannot_resolve_is_flagged(model, y, reason):
    fit = fuzzylang.fit(model, LINE | {"y": y})
    assert (fit.status, reason in fit.reason) == ("unreliable", True)


def test_a_row_that_one_model_lacks_is_dropped_for_all():
    holed = LINE | {"w": np.where(np.isin(np.arange(30), [3, 7]), np.nan, LINE["w"])}
    ranking = fuzzylang.compare([fixed("a", 4), linear("b", "w")], holed, baselines=False)
    assert (ranking.rows, ranking.dropped) == (28, [{"rows": [3, 7], "reason": "no value for w"}])
    a = next(model for model in ranking.models if model.name == "a")
    assert a.log_evidence == pytest.approx(stats.norm(4).logpdf(np.delete(LINE["y"], [3, 7])).sum())


@pytest.mark.parametrize(
    ("other", "complaint"),
    [
        ("OUTPUT y FROM log(1 + y)\ny = 1", "observed values differ"),
        ("OUTPUT y\nOUTPUT x\ny = 1\nx = 1", "observed values differ"),
        ("OUTPUT y\ny = 1\nLIKELIHOOD y ~ poisson", "cannot be compared"),
        ("OUTPUT y\ny = 0.5\nLIKELIHOOD y ~ binomial(1)", "more than the trials"),
        ("INPUT x\nOUTPUT y\ny = 1\nLIKELIHOOD y ~ poisson(x)", "above 0 with no exposure"),
    ],
)
def test_unfair_comparisons_are_refused(other, complaint):
    with pytest.raises(fuzzylang.FuzzylangError) as caught:
        fuzzylang.compare([fixed("a", 0), parse(other)], {"x": [1, 0], "y": [1, 2]}, baselines=False)
    assert complaint in caught.value.diagnostics[0].message


RULES = "\nIF x IS LO THEN y IS LO\nIF x IS HI THEN y IS HI\n"
HEALTHY = "INPUT x IN [0, 10] TERMS LO, HI AS partition\nOUTPUT y IN [-6, 15] TERMS LO, HI AS singletons" + RULES


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("INPUT x IN [0, 10] TERMS LO, HI\nOUTPUT y IN [3, 6] TERMS LO, HI", "widen the range to"),
        (
            "INPUT x\nTERM LO = ramp(2, 0)\nTERM HI = ramp(3, 9)\nOUTPUT y IN [-9, 19] TERMS LO, HI",
            "no rule fires on 3 rows",
        ),
        (
            "INPUT x\nTERM LO = ramp(0, -1)\nTERM HI = ramp(0, 9)\nOUTPUT y IN [-9, 19] TERMS LO, HI",
            "rule 1 never fires",
        ),
    ],
)
def test_warnings_before_sampling(text, message):
    (found,) = inspect(parse(text + RULES), LINE, ReadOptions()).warnings
    assert message in found.summary


def test_the_suggested_range_silences_the_warning():
    text = "INPUT x IN [0, 10] TERMS LO, HI\nOUTPUT y IN {} TERMS LO, HI" + RULES
    (found,) = inspect(parse(text.format("[3, 6]")), LINE, ReadOptions()).warnings
    assert not inspect(parse(text.format(found.remedy[found.remedy.index("[") :])), LINE, ReadOptions()).warnings


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (linear(likelihood="normal(0.2)"), "the noise is fixed at 0.2"),
        (linear(likelihood="normal(20)"), "the noise is fixed at 20"),
        (linear(prior="uniform(-1, 1)"), "edge of the prior for a (at 1)"),
        (
            parse(
                "INPUT x\nTERM LO = ramp(0, 10)\nTERM HI = ramp(10, 0)\nOUTPUT y IN [-6, 15]\nTERM LO = ?\nTERM HI = ?"
                + RULES
            ),
            "y's HI below its LO",
        ),
    ],
    ids=["small sigma", "large sigma", "edge", "swapped"],
)
def test_warnings_after_fitting(model, message):
    (found,) = fuzzylang.fit(model, LINE).warnings
    assert message in found


def test_a_healthy_model_has_no_warnings():
    assert fuzzylang.fit(parse(HEALTHY), LINE).warnings == []


def test_an_output_that_only_feeds_another_needs_no_column():
    text = (
        HEALTHY.replace("y IS", "inner IS") + "OUTPUT inner IN [0, 1] TERMS LO, HI" + RULES.replace("x IS", "inner IS")
    )
    chained, plain = (fuzzylang.fit(parse(source), LINE) for source in (text, HEALTHY))
    assert (chained.log_evidence, list(chained.parameters)) == (plain.log_evidence, list(plain.parameters))
    assert "inner has no column" in chained.warnings[0]
