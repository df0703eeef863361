"""ADJUSTS, DERIVED, AT LEAST and priors by their ends, against formulas written out by hand. Data are simulated."""

import math

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT
from exports import HAS_GCC, in_c, in_python
from scipy import integrate, stats

import fuzzylang
from fuzzylang.graph.priors import quantile

TOP = (
    "INPUT age IN [18, 90]\nTERM young = ramp(35, 20)\nINPUT area CATEGORIES city, rural\nINPUT tariff IN [0.01, 0.9]\n"
)
RNG = np.random.default_rng(0)
AGE, RURAL, TARIFF = RNG.integers(18, 60, 400) * 1.0, RNG.integers(0, 2, 400), RNG.uniform(0.2, 0.6, 400).round(2)
YOUNG = np.clip((35 - AGE) / 15, 0, 1)
DATA = {"age": AGE, "area": np.array(["city", "rural"])[RURAL], "tariff": TARIFF}
CLAIMS = RNG.poisson(TARIFF * 2**YOUNG)


def values(rules, name="y", **given):
    return np.array(fuzzylang.evaluate(fuzzylang.parse(TOP + rules), DATA, set=given).columns[name])


STACK = """DERIVED points
IF age < 30 THEN points RISES BY 2
IF AT LEAST 2 OF (age IS young, area IS rural, tariff > 0.4) THEN points FALLS BY 0.5
DERIVED index
index = log10(age) + points
OUTPUT y ADJUSTS tariff
IF age IS young THEN y RISES BY 40%
IF area IS rural THEN y FALLS BY 20% WITH 0.5
IF index > 2.5 THEN y RISES BY age / 100
ALWAYS y RISES BY 1%
OTHERWISE y FALLS BY 0.01
"""
POINTS = 2 * (AGE < 30) - 0.5 * np.sort([YOUNG, RURAL, TARIFF > 0.4], axis=0)[1]
HIGH = np.log10(AGE) + POINTS > 2.5
STACKED = TARIFF * 1.4**YOUNG * 0.8 ** (RURAL / 2) * 1.01 + HIGH * AGE / 100
STACKED -= 0.01 * (1 - np.max([YOUNG, RURAL / 2, HIGH], axis=0))


def test_changes_stack_in_every_back_end(tmp_path):
    model, x = fuzzylang.parse(TOP + STACK), np.column_stack([AGE, RURAL, TARIFF])
    right = np.column_stack([POINTS, np.log10(AGE) + POINTS, STACKED])
    assert np.column_stack([values(STACK, name) for name in ("points", "index", "y")]) == pytest.approx(right)
    assert fuzzylang.compile(model, {**DATA, "y": STACKED}).predict([0.1], x) == pytest.approx(right)
    for export in (in_python, *[in_c] * HAS_GCC):
        assert export(model, tmp_path)({}, x) == pytest.approx(right)
    assert fuzzylang.parse(fuzzylang.fmt(model).texts["model"]).parameter_names == model.parameter_names


def test_a_factor_multiplies_the_odds_of_a_chance():
    odds = TARIFF / (1 - TARIFF) * 3**YOUNG
    rules = "OUTPUT y ADJUSTS tariff\nIF age IS young THEN y RISES BY 200%\nLIKELIHOOD y ~ bernoulli"
    assert values(rules) == pytest.approx(odds / (1 + odds))
    assert "the odds rise by 200%" in str(fuzzylang.fit(fuzzylang.parse(TOP + rules), {**DATA, "y": CLAIMS > 0}))


@pytest.mark.parametrize(
    ("change", "low", "high"),
    [
        ("RISES BY 10% TO 30%", 1.1, 1.3),
        ("FALLS BY 10% TO 30%", 0.7, 0.9),
        ("CHANGES BY -10% TO 30%", 0.9, 1.3),
        ("RISES BY ABOUT 20%", 1.2 ** (1 - 1.644854 / 2), 1.2 ** (1 + 1.644854 / 2)),
        ("RISES", *np.exp(stats.halfnorm(scale=0.5).ppf([0.05, 0.95]))),
        ("FALLS", *np.exp(-stats.halfnorm(scale=0.5).ppf([0.95, 0.05]))),
        ("CHANGES", *np.exp(stats.norm(0, 0.5).ppf([0.05, 0.95]))),
        ("RISES BY 3 TO 8", 3, 8),
        ("RISES BY ABOUT 5", *stats.norm(5, 2.5).ppf([0.05, 0.95])),
        *((f"RISES BY {name}(25 TO 70)", 25, 70) for name in ("normal", "lognormal", "gamma")),
        ("RISES BY beta(0.1 TO 0.3)", 0.1, 0.3),
    ],
)
def test_the_central_90_percent_of_each_prior(change, low, high):
    model = fuzzylang.parse(f"{TOP}OUTPUT y ADJUSTS tariff\nALWAYS y {change}\nLIKELIHOOD y ~ normal(1)")
    assert quantile(model.parameters[0].prior, np.array([0.05, 0.95])) == pytest.approx([low, high], rel=1e-5)


def test_a_table_of_percentages_is_the_rules_that_it_lists(write):
    write(
        "rules.csv", "age,area,y\nyoung,,+40%\n,rural,-20%\n,,+0.5\n> 50,,about +20%\n> 55,,+10% to +30%\n<19,,falls\n"
    )
    model = fuzzylang.load(write("m.fbl", f'{TOP}OUTPUT y ADJUSTS tariff\nRULES "rules.csv"\nLIKELIHOOD y ~ poisson'))
    found = fuzzylang.evaluate(model, DATA, set=dict.fromkeys(model.parameter_names, 1.0)).columns["y"]
    assert found == pytest.approx(TARIFF * 1.4**YOUNG * 0.8**RURAL + 0.5)
    assert [float(quantile(p.prior, 0.5)) for p in model.parameters[:2]] == pytest.approx([1.2, math.sqrt(1.43)])


@pytest.fixture(scope="module")
def ranking():
    rules = "OUTPUT y ADJUSTS tariff\nR1: IF age IS young THEN y RISES BY ABOUT 50%\nLIKELIHOOD y ~ poisson"
    return fuzzylang.compare(fuzzylang.parse(TOP + rules), {**DATA, "y": CLAIMS})


def by_quadrature(strength, centre, spread):
    """The log evidence of one factor, and its posterior median."""
    logs = np.linspace(-2, 2, 4001)
    scores = stats.poisson.logpmf(CLAIMS, TARIFF * np.exp(logs[:, None] * strength)).sum(axis=1)
    mass = integrate.cumulative_trapezoid(np.exp(scores - scores.max()) * stats.norm.pdf(logs, centre, spread), logs)
    return scores.max() + math.log(mass[-1]), math.exp(np.interp(0.5, mass / mass[-1], logs[1:]))


def test_evidences_and_changes_match_quadrature_and_the_baselines_keep_the_start(ranking):
    (fit,), baselines = ranking.models, {each.name: each.log_evidence for each in ranking.baselines}
    evidence, median = by_quadrature(YOUNG, math.log(1.5), math.log(1.5) / 2)
    assert fit.log_evidence == pytest.approx(evidence, abs=0.03)
    assert fit.adjustments[0]["size"] == pytest.approx(100 * (median - 1), abs=1.5)
    assert f"R1: rises by {fit.adjustments[0]['size']:.0f}% (90%: " in str(ranking)
    assert baselines["unadjusted"] == pytest.approx(stats.poisson.logpmf(CLAIMS, TARIFF).sum())
    assert baselines["constant"] == pytest.approx(by_quadrature(1, 0, 0.5)[0], abs=0.03)
    assert not fit.warnings


def test_a_case_is_explained_step_by_step_and_a_frozen_rule_is_a_percentage(ranking):
    (case,) = fuzzylang.explain(ranking, case={"age": 20, "tariff": 0.5}).cases
    start, step = case["steps"]["y"]
    assert (start["value"], step["value"]) == pytest.approx((0.5, 0.5 * (1 + step["size"] / 100)))
    frozen = ranking.models[0].freeze()
    assert not frozen.parameters and "THEN y RISES BY " in frozen.text
    assert fuzzylang.evaluate(frozen, {"age": [20], "tariff": [0.5]}).columns["y"] == pytest.approx(
        [step["value"]], 0.02
    )


def test_the_report_leads_with_what_a_committee_reads(ranking, tmp_path):
    fuzzylang.report(ranking, tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    titles = "Chance that it is real", "before and after", "Double lift", "How far the rows move", "ln Z is the log"
    assert sorted(titles, key=page.index) == list(titles)
    assert f">{CLAIMS.sum() / TARIFF.sum():.2f}<" in page


def test_a_jump_to_the_default_is_named():
    rules = "OUTPUT y IN [0, 2] DEFAULT 1\nIF age IS young THEN y IS 1.2\nLIKELIHOOD y ~ poisson"
    (message,) = fuzzylang.check(fuzzylang.parse(TOP + rules), {**DATA, "y": CLAIMS}).messages
    assert "jumps from 1.2 at age 34.9" in " ".join(message.split()) and "OTHERWISE" in message and "ADJUSTS" in message


@pytest.mark.parametrize(
    ("start", "family", "complaint"),
    [("tariff - 0.3", "poisson", "is not above 0"), ("3 * tariff", "bernoulli", "not strictly between 0 and 1")],
)
def test_an_impossible_start_is_located(start, family, complaint):
    model = fuzzylang.parse(f"{TOP}OUTPUT y ADJUSTS {start}\nALWAYS y CHANGES\nLIKELIHOOD y ~ {family}")
    with pytest.raises(fuzzylang.FuzzylangError, match=complaint) as caught:
        fuzzylang.fit(model, {**DATA, "y": 1 * (CLAIMS > 0)})
    assert "row" in str(caught.value)


def test_init_shows_actual_against_expected(tmp_path):
    path = ROOT / "models/tariff/simulated.csv"
    made, rows = fuzzylang.init(path, "claims", out=tmp_path, adjusts="tariff", exposure="years"), pd.read_csv(path)
    rural = rows[rows.area == "rural"]
    assert made.actual_over_expected["area"]["rural"] == pytest.approx(
        rural.claims.sum() / (rural.tariff @ rural.years)
    )
    assert [rule.text.split(" THEN")[0] for rule in made.model.rules[1:]] == ["IF area IS rural"]
    assert "poisson(years)" in (tmp_path / "variables.fbl").read_text()
    assert fuzzylang.check(tmp_path).errors == []


@pytest.mark.parametrize(
    ("y", "options", "lines"),
    [
        (CLAIMS > 0, {}, "ADJUSTS tariff|bernoulli"),
        (CLAIMS * 700.5 * TARIFF, {"weights": "n"}, "ADJUSTS tariff|tweedie(?, ?) WEIGHTED BY n"),
        (AGE * TARIFF, {"exposure": "n"}, "ADJUSTS tariff * n|gamma(?)"),
    ],
)
def test_init_chooses_a_family_whose_output_is_the_tariffs(y, options, lines):
    data = {**DATA, "n": 1 + RURAL, "y": y}
    made = fuzzylang.init(data, "y", out=None, adjusts="tariff", **options)
    assert all(line + "\n" in made.files["variables.fbl"] for line in lines.split("|"))
    assert fuzzylang.check(made.model, data).errors == []


def test_init_refuses_what_cannot_be():
    data = {**DATA, "n": 1 + RURAL, "y": CLAIMS}
    with pytest.raises(ValueError, match="needs adjusts"):
        fuzzylang.init(data, "y", out=None, exposure="n")
    with pytest.raises(ValueError, match="is a count, so give exposure"):
        fuzzylang.init(data, "y", out=None, adjusts="tariff", weights="n")


def test_an_estimator_adjusts():
    text = f"{TOP}OUTPUT y ADJUSTS tariff\nIF age IS young THEN y RISES BY 100%\nLIKELIHOOD y ~ poisson"
    frame = pd.DataFrame(DATA)
    assert fuzzylang.FuzzyRegressor(text).fit(frame, CLAIMS).predict(frame) == pytest.approx(TARIFF * 2**YOUNG)
