"""Predicting, simulating, explaining and exporting outcomes that are censored, zero, graded, classed or grouped."""

import runpy

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import fuzzylang
from fuzzylang import FuzzylangError, parse
from fuzzylang.analysis.sensitivity import Variation, _varied
from fuzzylang.fitting.binding import bind
from fuzzylang.rewrite import variations

QUICK = {"precision": 0.3, "jobs": 1}
CLASSES = """INPUT x IN [0, 1]
    TERM lo = ramp(1, 0)
    TERM hi = ramp(0, 1)
OUTPUT y CATEGORIES {}
IF x IS lo THEN y IS red
IF x IS hi THEN y IS blue
LIKELIHOOD y ~ categorical({})"""
COLOURS = {"x": [0.1, 0.5, 0.9, 0.7], "y": ["red", "green", "blue", "blue"]}
LIVES = """INPUT x IN [1, 10]
INPUT failed LEVELS no, yes
OUTPUT y
y = x
LIKELIHOOD y ~ weibull(2) ZEROS 0.25 RIGHT CENSORED WHEN failed IS no"""
GROUPS = "OUTPUT y\ny = 10\nLIKELIHOOD y ~ normal(1) GROUPED BY site SPREAD 3"
SITES = {"site": ["a"] * 4 + ["b"], "y": [13, 14, 15, 14, 8]}
GRADES = "INPUT x IN [0, 2]\nOUTPUT y LEVELS poor, fair, good\ny = x\nLIKELIHOOD y ~ ordinal(0.5)"


def colour_chances(x, floor):
    return {word: (s + floor) / (1 + 3 * floor) for word, s in (("red", 1 - x), ("green", 0), ("blue", x))}


@pytest.fixture(scope="module")
def colours():
    models = [parse(CLASSES.format("red, green, blue", 0.1), "a"), parse(CLASSES.format("blue, red, green", 0.3), "b")]
    return fuzzylang.compare(models, COLOURS, baselines=False, **QUICK)


@pytest.fixture(scope="module")
def lives():
    return fuzzylang.fit(parse(LIVES), {"x": [2, 3, 4], "failed": ["yes", "no", "yes"], "y": [0, 5, 3]}, **QUICK)


@pytest.fixture(scope="module")
def sites():
    return fuzzylang.fit(parse(GROUPS), SITES, **QUICK)


def test_classes_are_mixed_word_by_word(colours):
    columns, weights = (
        fuzzylang.predict(colours, {"x": [0.2, 0.8]}).columns,
        {m.name: m.probability for m in colours.models},
    )
    totals = fuzzylang.predict(colours, {"x": [0.2] * 50}, total=True).columns
    for word in ("red", "green", "blue"):
        right = weights["a"] * colour_chances(0.2, 0.1)[word] + weights["b"] * colour_chances(0.2, 0.3)[word]
        assert columns[f"y_{word}_probability"][0] == pytest.approx(right, abs=1e-3)
        assert totals[f"y_{word}_total_low"][0] < 50 * right < totals[f"y_{word}_total_high"][0]
    assert columns["y_likeliest"] == ["red", "blue"]


def test_classes_are_explained_by_name(colours):
    (case,) = fuzzylang.explain(colours.models[0], row=2).cases
    assert case["chances"]["y"] == pytest.approx(colour_chances(0.9, {"a": 0.1, "b": 0.3}[case["model"]]))
    assert "expects y = blue" in str(fuzzylang.explain(colours, row=2))
    fit = fuzzylang.fit(
        parse("INPUT k CATEGORIES u, v\nOUTPUT y\nIF k IS v THEN y IS 1\nOTHERWISE y IS 0\nLIKELIHOOD y ~ normal(1)"),
        {"k": ["u", "v"], "y": [0, 1]},
    )
    assert "Given k = v," in str(fuzzylang.explain(fit, row=1))


def test_zeros_and_survival_need_no_censoring_column(lives):
    columns, law = fuzzylang.predict(lives, {"x": [4]}, beyond=[3]).columns, stats.weibull_min(2, scale=4)
    assert columns["y_mean"] == pytest.approx([0.75 * law.mean()])
    assert columns["y_zero_probability"] == pytest.approx([0.25])
    assert columns["y_beyond_3_probability"] == pytest.approx([0.75 * law.sf(3)])


def test_a_value_out_of_range_costs_only_its_row(lives):
    new = {"x": [4, 11, None, 2], "plant": ["p", "p", "q", "r"]}
    columns, mean = fuzzylang.predict(lives, new).columns, 0.75 * stats.weibull_min(2).mean()
    assert columns["note"] == ["", "x is outside its range [1, 10]", "an input is missing", ""]
    assert columns["y_mean"] == pytest.approx([4 * mean, None, None, 2 * mean])
    totals = fuzzylang.predict(lives, new, by="plant").columns
    assert (totals["plant"], totals["rows"], totals["rows_left_out"]) == (["p", "q", "r"], [1, 0, 1], [1, 1, 0])
    assert totals["y_total_mean"] == pytest.approx([4 * mean, None, 2 * mean])
    with pytest.raises(FuzzylangError, match="outside its range"):
        fuzzylang.predict(lives, {"x": [11]})


def test_a_word_that_is_not_listed_costs_only_its_row():
    model = parse("INPUT k LEVELS u, v\nOUTPUT y\ny = k\nLIKELIHOOD y ~ normal(1)")
    columns = fuzzylang.predict(model, {"k": ["w", "V"]}, data={"k": ["u", "v"], "y": [0, 1]}).columns
    assert (columns["y_mean"], columns["note"]) == ([None, 1], ["k is not one of its LEVELS", ""])


def test_known_and_new_groups(sites):
    columns, z = fuzzylang.predict(sites, {"site": ["a", "c", None]}).columns, stats.norm.ppf(0.95)
    variance = 1 / (4 + 1 / 9)
    means, deviations = np.array([10 + 16 * variance, 10, 10]), np.sqrt([1 + variance, 10, 10])
    assert columns["y_high"] == pytest.approx(means + z * deviations, abs=0.3)
    assert columns["note"] == ["", "a new group", "a new group"]
    # Rows of one new group share its offset, and rows with no group do not.
    for new, variance in (({"site": ["c"] * 16}, 16**2 * 9 + 16), ({"other": [0] * 16}, 16 * 10)):
        (high,) = fuzzylang.predict(sites, new, total=True).columns["y_total_high"]
        assert high - 160 == pytest.approx(z * variance**0.5, rel=0.07)


def test_simulated_classes_and_grades_are_words():
    drawn = pd.Series(
        fuzzylang.simulate(parse(CLASSES.format("red, green, blue", 0.1)), {"x": [0.2] * 4000}).columns["y"]
    )
    assert dict(drawn.value_counts(normalize=True)) == pytest.approx(colour_chances(0.2, 0.1), abs=0.025)
    assert fuzzylang.evaluate(parse(CLASSES.format("red, green, blue", 0.1)), {"x": [0.9]}).columns["y"] == ["blue"]
    columns = fuzzylang.evaluate(parse(GRADES), {"x": [0.4, 1.6]}).columns
    assert (columns["y"], columns["y_score"]) == (["poor", "good"], [0.4, 1.6])


def test_simulated_groups_share_an_offset():
    by_site = fuzzylang.simulate(parse(GROUPS), rows=10_000).to_dataframe().groupby("site")["y"]
    assert (by_site.mean().std(), by_site.std().mean()) == pytest.approx((3, 1), rel=0.2)


def test_simulated_lives_are_marked_as_uncensored():
    made = fuzzylang.simulate(parse(LIVES), rows=20)
    assert set(made.columns["failed"]) == {"yes"} and "is censored" in made.warnings[0]
    with pytest.raises(FuzzylangError, match="CENSORED"):
        fuzzylang.simulate(parse(LIVES.replace("failed IS no", "x > 5")))


def test_a_governing_output_is_not_simulated():
    columns = fuzzylang.simulate(
        parse("OUTPUT p\nOUTPUT y\np = 0.3\ny = 2\nLIKELIHOOD y ~ gamma(3) ZEROS p"), rows=4000
    ).columns
    assert list(columns) == ["y"] and columns["y"].count(0) / 4000 == pytest.approx(0.3, abs=0.025)


@pytest.mark.parametrize(
    ("before", "family", "after"),
    [
        (
            "gamma(2) LINK log ZEROS 0.2 RIGHT CENSORED WHEN x > 2 GROUPED BY g",
            "weibull",
            "weibull(?) LINK log ZEROS 0.2 RIGHT CENSORED WHEN x > 2 GROUPED BY g",
        ),
        ("poisson(x) ZEROS ?", "negative_binomial", "negative_binomial(?, x) ZEROS ?"),
        ("negative_binomial(2, x)", "poisson", "poisson(x)"),
        ("negative_binomial(2, x)", None, "negative_binomial(?, x)"),
        ("normal(s)\nOUTPUT s\ns = x", "laplace", "laplace(s)\nOUTPUT s\ns = x"),
    ],
)
def test_another_family_keeps_the_rest_of_the_likelihood(before, family, after):
    data, text = {"x": [1, 2, 3], "g": [1, 1, 2], "y": [1, 4, 2]}, "INPUT x IN [1, 3]\nOUTPUT y\ny = x\nLIKELIHOOD y ~ "
    case, right = (bind([parse(text + law)], data).bound_models[0] for law in (before, after))
    varied = _varied(case, "", Variation("", (variations.noise(family, None),)))
    laws = [c.model.scored[0][1] for c in (varied, right)]
    assert len({(law.family, law.link, law.expressions, law.conditions, law.group) for law in laws}) == 1


def test_wider_priors_reach_zeros():
    model = parse("OUTPUT y\ny = 1\nLIKELIHOOD y ~ gamma(2) ZEROS beta(4, 8)")
    varied = _varied(bind([model], {"y": [0, 1]}).bound_models[0], "", Variation("", (variations.prior_widths(2),)))
    assert varied.model.parameters[0].prior.arguments == (1, 2)


def test_what_is_refused_by_name(colours, tmp_path):
    for text, data, word in (
        (GROUPS, SITES, "GROUPED BY"),
        (LIVES, {"x": [2], "failed": ["no"], "y": [1]}, "CENSORED"),
    ):
        with pytest.raises(FuzzylangError, match=word):
            fuzzylang.power([parse(text, "a"), parse(text, "b")], data=data, **QUICK)
    with pytest.raises(FuzzylangError, match="CATEGORIES"):
        fuzzylang.convert(parse(CLASSES.format("red, green, blue", 0.1)), tmp_path / "a.fll")
    with pytest.raises(FuzzylangError, match="categorical"):
        fuzzylang.convert(colours.models[0], tmp_path / "a.py")


def test_a_hurdle_is_frozen_and_exported_at_its_mean(tmp_path):
    text = "OUTPUT p\nOUTPUT y\nPRIOR q ~ uniform(0, 1)\np = q\ny = 2\nLIKELIHOOD y ~ gamma(2) ZEROS p"
    data = {"x": [0] * 6, "y": [0, 0, 0, 0, 0, 2]}
    governed = fuzzylang.fit(parse(text), data, **QUICK)
    assert fuzzylang.evaluate(governed.freeze("typical"), data).columns["p"][0] == pytest.approx(6 / 8, abs=0.02)
    fit = fuzzylang.fit(
        parse("INPUT x\nOUTPUT y\nPRIOR m ~ uniform(1, 3)\ny = m + abs(x)\nLIKELIHOOD y ~ gamma(2) ZEROS 0.75"),
        data,
        **QUICK,
    )
    fuzzylang.convert(fit, tmp_path / "a.py", draws=4000)
    mean, _, _ = runpy.run_path(str(tmp_path / "a.py"))["interval"]([0.0])
    assert mean == pytest.approx(0.25 * fit.parameters["m"]["mean"], rel=0.02)


def test_the_classifier_takes_many_classes():
    pytest.importorskip("sklearn")
    x, model = np.array(COLOURS["x"])[:, None], CLASSES.format("red, green, blue", 0.1)
    fitted = fuzzylang.FuzzyClassifier(model).fit(x, ["red", "Blue", "Blue", "red"])
    right = colour_chances(0.2, 0.1)
    assert fitted.classes_.tolist() == ["Blue", "green", "red"] and fitted.predict([[0.9]]).tolist() == ["Blue"]
    assert fitted.predict_proba([[0.2]])[0] == pytest.approx([right["blue"], right["green"], right["red"]])
    graded = fuzzylang.FuzzyClassifier(GRADES, classes=["poor", "fair", "good"]).fit(x, [0, 1, 2, 2])
    with pytest.raises(ValueError, match="needs no OneVsRestClassifier"):
        graded.fit(x, [0, 1, 1, 0])
    assert graded.predict_proba([[1]])[0] == pytest.approx(np.diff(stats.logistic(1, 0.5).cdf([-99, 0.5, 1.5, 99])))
    with pytest.raises(ValueError, match="give y as those words"):
        fuzzylang.FuzzyClassifier(model).fit(x, ["red", "pink", "blue", "red"])
    with pytest.raises(ValueError, match="FuzzyClassifier"):
        fuzzylang.FuzzyRegressor(model).fit(x, [0, 1, 2, 2])


def test_the_regressor_takes_groups_and_empty_cells():
    pytest.importorskip("sklearn")
    fitted = fuzzylang.FuzzyRegressor(GROUPS).fit(pd.DataFrame({"site": SITES["site"]}), SITES["y"])
    assert fitted.predict(pd.DataFrame({"site": ["b"]})) == pytest.approx([10 - 2 * 0.9], abs=0.15)
    text = "INPUT x\nOUTPUT y\nOUTPUT z\ny = x\nz = 5\nLIKELIHOOD y ~ normal(1)\nLIKELIHOOD z ~ normal(1)"
    fitted = fuzzylang.FuzzyRegressor(text).fit([[1], [2]], [[1, np.nan], [2, 5]])
    assert fitted.log_evidence_ == pytest.approx(3 * stats.norm.logpdf(0))


def test_a_search_learns_the_zeros_and_never_reads_the_censoring():
    text = CLASSES.split("OUTPUT")[0] + "INPUT failed LEVELS no, yes\nOUTPUT y\n    TERM short = 1\n    TERM long = 9\n"
    text += "IF x IS lo THEN y IS short\nLIKELIHOOD y ~ exponential ZEROS ? RIGHT CENSORED WHEN failed IS no"
    data = {"x": np.linspace(0.1, 0.9, 12), "failed": ["yes", "no"] * 6, "y": [0, 9] * 6}
    found = fuzzylang.search(parse(text.replace("OUTPUT y", "OUTPUT y IN [1, 9]")), data, candidates=5, best=1, **QUICK)
    assert list(found.inputs) == ["x"]
    refitted = fuzzylang.fit(found.models[0], data, **QUICK)
    assert found.to_dict()["models"][0]["log_evidence"] == pytest.approx(refitted.log_evidence, abs=0.15)


def test_a_search_scores_held_out_classes():
    model = parse(CLASSES.format("red, green, blue", 0.1))
    found = fuzzylang.search(model, COLOURS, test=COLOURS, candidates=5, best=1, **QUICK)
    right = sum(np.log(colour_chances(x, 0.1)[y]) for x, y in zip(*COLOURS.values(), strict=True))
    assert found.start["test_log_score"] == pytest.approx(right)
