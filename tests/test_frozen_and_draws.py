"""A fit as one fixed model, and as code that carries draws. All data is simulated."""

import ctypes
import json

import numpy as np
import pytest
from conftest import SLOPE, slope_rows
from exports import HAS_GCC, built, imported, pointer

import fuzzylang
from fuzzylang import FuzzylangError, parse

X = np.linspace(-1, 1, 12)
NEW = {"x": [-0.5, 0.0, 2.0]}
RULES = "IF x IS lo THEN y IS lo\nMAYBE IF x IS hi THEN y IS hi\n"
LINE = "INPUT x IN [-5, 5]\nOUTPUT y\nPRIOR a, b ~ normal(0, 1)\ny = a + b * x\nLIKELIHOOD y ~ "


def test_a_lines_typical_parameters_are_its_posterior_means():
    y, design = 2 + 3 * X + np.sin(9 * X), np.c_[np.ones(12), X]
    mean = np.linalg.solve(design.T @ design / 4 + np.eye(2), design.T @ y / 4)
    fit = fuzzylang.fit(parse(LINE + "normal(2)"), {"x": X, "y": y})
    frozen = {at: np.array(fuzzylang.evaluate(fit.freeze(at), {"x": X}).columns["y"]) for at in ("best", "typical")}
    np.testing.assert_allclose(frozen["typical"], design @ mean, atol=0.08)
    assert fit.freeze().text == fit.freeze("typical").text
    miss = np.abs(frozen["best"] - design @ mean)
    right = {"rms": np.sqrt(np.mean(miss**2)), "largest": miss.max(), "spread": (design @ mean).std()}
    assert fit.frozen_distance("best").outputs["y"] == pytest.approx(right, abs=0.08) and right["rms"] > 0.5
    assert "The default, at='typical'" in " ".join(str(fit.frozen_distance("best")).split())
    with pytest.raises(ValueError, match="'best' or 'typical'"):
        fit.freeze("mean")


def test_the_command_says_how_far_the_frozen_rules_are(cli, write, tmp_path):
    data = write("slope.csv", slope_rows())
    write("m.fbl", SLOPE + RULES)
    command = "fit m.fbl --precision 0.1 --save m.fit --freeze f.fbl --json"
    far = json.loads(cli(*command.split()).stdout)["frozen"]["outputs"]["y"]
    fit = fuzzylang.load_fit(tmp_path / "m.fit")
    full = fuzzylang.predict(fit, data).columns["y_mean"]
    miss = np.subtract(fuzzylang.evaluate(tmp_path / "f.fbl", data).columns["y"], full)
    assert far["rms"] == pytest.approx(np.sqrt(np.mean(miss**2)), abs=0.01)
    assert far["rms"] < fit.frozen_distance("best").outputs["y"]["rms"]
    assert "30 draws" in cli("convert", "m.fit", "m.c", "--draws", 30).stderr
    assert "only to .c or .py" in cli("convert", "m.fit", "m.fis", status=1).stderr
    with pytest.raises(ValueError, match="needs a fit"):
        fuzzylang.convert(tmp_path / "f.fbl", tmp_path / "f.c", draws=30)


def predicted(fit, stem="y_mean"):
    columns = fuzzylang.predict(fit, NEW | {"n": [1] * 3}, level=0.8).columns
    return np.array([columns[stem + end] for end in ("", "_low", "_high")])


@pytest.mark.skipif(not HAS_GCC, reason="gcc is not installed")
@pytest.mark.parametrize(
    ("law", "y", "stem"),
    [
        ("lognormal(?) LINK log", np.exp(X + np.sin(9 * X)), "y_mean"),
        ("bernoulli LINK probit", np.sin(9 * X) > X, "y_probability"),
        ("binomial(n) LINK logit\nINPUT n", np.arange(12) // 3, "y_mean"),
    ],
    ids=["lognormal", "probit", "trials"],
)
def test_exports_with_draws_agree_with_predict(law, y, stem, tmp_path):
    fit = fuzzylang.fit(parse(LINE + law), {"x": X, "y": y * 1.0, "n": [4] * 12}, precision=0.2)
    for name in ("drawn.c", "drawn.py"):
        fuzzylang.convert(fit, tmp_path / name, draws=4000)
    function = built(tmp_path / "drawn.c").drawn_interval

    def in_c(x, level=0.8):
        figures = np.zeros((3, 1))
        return function(pointer(np.array([x])), ctypes.c_double(level), *map(pointer, figures)), *figures[:, 0]

    statuses, *figures = np.transpose([in_c(x) for x in NEW["x"]])
    np.testing.assert_allclose(figures, predicted(fit, stem), rtol=1e-9)
    np.testing.assert_allclose(imported(tmp_path / "drawn.py").interval(NEW["x"], 0.8), figures, rtol=1e-9)
    assert not statuses.any()
    np.testing.assert_equal([in_c(6.0), in_c(0.0, 1.0)], [(2, np.nan, np.nan, np.nan)] * 2)


def test_what_cannot_carry_draws_is_refused(tmp_path):
    data, fixed = {"x": X, "y": X}, parse("OUTPUT y\ny = 1\nLIKELIHOOD y ~ normal(1)", "fixed")
    ranking = fuzzylang.compare([parse(LINE + "normal(2)"), fixed], data, baselines=False)
    for source, reason in ((ranking, "an export holds one"), (fuzzylang.fit(fixed, data), "draws would add nothing")):
        with pytest.raises(FuzzylangError, match=reason):
            fuzzylang.convert(source, tmp_path / "a.c")
    assert not list(tmp_path.iterdir())
