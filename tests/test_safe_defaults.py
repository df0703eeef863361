"""Figures that are right by default: held-out scores, new rows, totals, units and priors. Data are simulated."""

import runpy
import shutil
import subprocess

import numpy as np
import pytest
from scipy import special
from sklearn.metrics import roc_auc_score

import fuzzylang
from fuzzylang import FuzzylangError

RNG = np.random.default_rng(0)
LINE = "PRIOR a, b ~ normal(0, 3)\nINPUT x\nOUTPUT y\ny = a + b * x\nLIKELIHOOD y ~ normal(1)"


def line(rows, shift=0.0):
    x = RNG.normal(size=rows)
    return {"x": x, "y": shift + x + RNG.normal(size=rows)}


def test_auc_is_taken_within_folds():
    x = RNG.integers(0, 2, 150)
    y = 1 * (RNG.random(150) < 0.3 + 0.4 * x)
    model = fuzzylang.parse(LINE.replace("normal(1)", "bernoulli LINK logit"))
    (held_out,) = fuzzylang.compare(model, {"x": x, "y": y}, folds=10, baselines=False).models[0].validation
    assert held_out["auc"] == pytest.approx(roc_auc_score(y, x), abs=0.015)
    assert held_out["auc_error"] == pytest.approx(np.sqrt(0.21 / 150), rel=0.4)


def test_held_out_scores_and_their_differences_have_standard_errors():
    data, test = line(30), line(50)
    texts = {"sloped": "y = x", "flat": "y = 0 * x"}
    models = [fuzzylang.parse(f"INPUT x\nOUTPUT y\n{f}\nLIKELIHOOD y ~ normal(1)", name) for name, f in texts.items()]
    sloped, flat = fuzzylang.compare(models, data, test=test, baselines=False).models
    own, other = -((test["y"] - test["x"]) ** 2) / 2, -(test["y"] ** 2) / 2
    assert sloped.test_log_score_error == pytest.approx(own.std(ddof=1) * np.sqrt(50))
    assert flat.test_log_score_difference == pytest.approx(np.sum(other - own))
    assert flat.test_log_score_difference_error == pytest.approx((other - own).std(ddof=1) * np.sqrt(50))


@pytest.mark.parametrize("shift", [0.0, 2.0])
def test_new_rows_that_are_out_of_line_are_said_to_be(shift):
    old, new = line(60), line(20, shift)
    fit, design = fuzzylang.fit(fuzzylang.parse(LINE), old), np.array([np.ones(60), old["x"]])
    covariance, sums = np.linalg.inv(design @ design.T + np.eye(2) / 9), np.array([20, new["x"].sum()])
    mean, deviation = sums @ covariance @ design @ old["y"], np.sqrt(sums @ covariance @ sums + 20)
    for ranking in (fuzzylang.compare(fit, test=new), fuzzylang.compare(fit, [old, new], baselines=False)):
        (found,) = ranking.new_rows
        assert (found["rows"], found["actual"]) == (20, pytest.approx(new["y"].sum()))
        assert [found["low"], found["high"]] == pytest.approx(
            [mean - 1.645 * deviation, mean + 1.645 * deviation], abs=0.7
        )
        assert found["out_of_line"] == ("Out of line" in str(ranking)) == bool(shift)


def test_an_outcome_that_only_some_rows_have_gets_no_total():
    data = line(40)
    data["y"][::2] = np.nan
    with pytest.raises(FuzzylangError, match="there is no total of y, which was empty in 20 rows"):
        fuzzylang.predict(fuzzylang.fit(fuzzylang.parse(LINE), data), {"x": [0.0]}, total=True)


HURDLE = """PRIOR a, z ~ normal(0, 1)
INPUT x IN [0, 1]
INPUT w IN [0, 1]
OUTPUT y
y = a * x
LIKELIHOOD y ~ lognormal(0.5) LINK log ZEROS 1 / (1 + exp(-z * w))
"""


def test_eval_and_exports_give_the_mean_in_the_outcomes_units(tmp_path):
    model, x, w = fuzzylang.parse(HURDLE), RNG.random(40), RNG.random(40)
    right = np.exp(2 * x + 0.125) * special.expit(-1.5 * w)
    columns = fuzzylang.evaluate(model, {"x": x, "w": w}, set={"a": 2, "z": 1.5}).columns
    assert columns["y"] == pytest.approx(2 * x) and columns["y_expected"] == pytest.approx(right)
    fit = fuzzylang.fit(model, {"x": x, "w": w, "y": RNG.lognormal(size=40) * (RNG.random(40) < 0.5)})
    fuzzylang.convert(fit, tmp_path / "drawn.py", draws=4000)
    module = runpy.run_path(str(tmp_path / "drawn.py"))
    assert module["predict"](x, [2.0]) == pytest.approx(2 * x)
    assert module["expected"](np.c_[x, w], [2.0, 1.5]) == pytest.approx(right)
    predicted = fuzzylang.predict(fit, {"x": [0.3], "w": [0.9]}).columns
    wanted = [predicted[f"y_mean{end}"][0] for end in ("", "_low", "_high")]
    assert np.ravel(module["interval"]([[0.3, 0.9]])) == pytest.approx(wanted)
    if compiler := shutil.which("cc"):
        fuzzylang.convert(fit, tmp_path / "drawn.c", draws=4000)
        main = "double x[] = {0.3, 0.9}, m, l, h; drawn_interval(x, 0.9, &m, &l, &h);"
        main += ' printf("%.12g %.12g %.12g", m, l, h);'
        (tmp_path / "main.c").write_text(f'#include <stdio.h>\n#include "drawn.h"\nint main(void) {{ {main} }}')
        subprocess.run([compiler, "-Wall", "-Wextra", "-Werror", "main.c", "drawn.c", "-lm"], cwd=tmp_path, check=True)
        assert list(map(float, subprocess.check_output(tmp_path / "a.out").split())) == pytest.approx(wanted)


def test_grades_are_ordinal_and_a_yes_or_no_needs_its_likelihood():
    text = "INPUT x IN [0, 1]\nOUTPUT y LEVELS poor, fair, good\nIF x > 0.5 THEN y IS good\nOTHERWISE y IS poor"
    assert fuzzylang.check(fuzzylang.parse(text)).models[0]["likelihoods"] == {"y": "ordinal(y.spread)"}
    with pytest.raises(FuzzylangError, match="bernoulli"):
        fuzzylang.fit(fuzzylang.parse("OUTPUT y IN [0, 1]\ny = uniform(0, 1)"), {"y": [0, 1, 1]})


def test_a_conclusion_far_outside_its_range_is_an_error_that_gives_its_median():
    text = "INPUT x IN [0, 1]\nOUTPUT y IN [0.5, 150]\nIF x > 0.5 THEN y IS lognormal({})\nOTHERWISE y IS 3"
    (fault,) = fuzzylang.check(fuzzylang.parse(text.format("40, 10"))).errors
    assert "a median of 2.35e17" in fault["message"].replace("e+", "e")
    assert not fuzzylang.check(fuzzylang.parse(text.format("log(40), 0.25"))).errors


def test_a_report_opens_with_only_the_warnings_that_bear_on_it(tmp_path):
    model = fuzzylang.parse("PRIOR idle ~ normal(0, 1)\n" + LINE.replace("normal(1)", "normal(0.2)"))
    fuzzylang.compare(model, line(40), baselines=False).save(tmp_path / "a.fit")
    fuzzylang.report(fuzzylang.load_fit(tmp_path / "a.fit"), tmp_path / "a.html", worth=False)
    opening, rest = (tmp_path / "a.html").read_text().split("</header>")
    assert "the noise is fixed" in opening and "nothing uses the prior" not in opening
    assert "nothing uses the prior" in rest
