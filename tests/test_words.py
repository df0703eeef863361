"""What a fit says that its words came to mean. All data is simulated."""

import numpy as np
import pytest
from conftest import SLOPE, slope_rows

import fuzzylang
from fuzzylang import parse
from fuzzylang.model.shapes import SHAPES

X = np.arange(100) + 0.5
DATA = {"x": X, "y": np.sin(X)}
# By hand, from each shape's formula: a tail ends at a degree of 0.05, and a top that is never reached starts at 0.95.
SENTENCES = {
    "triangle(20, 40, 70)": "from about 20 to 70, fully at 40; 25% of rows",
    "triangle(0, 0, 30)": "up to about 30, fully at 0; 15% of rows",
    "trapezoid(62, 80, 100, 100)": "from about 62, fully at 80 and above; 29% of rows",
    "trapezoid(10, 20, 30, 50)": "from about 10 to 50, fully from 20 to 30; 25% of rows",
    "rectangle(40, 60)": "fully from 40 to 60, and not otherwise; 20% of rows",
    "singleton(7.5)": "fully at 7.5, and not otherwise; 1% of rows",
    "ramp(40, 20)": "up to about 40, fully at 20 and below; 30% of rows",
    "ramp(80, 120)": "from about 80, at most 0.50 at 100; no row",
    "ramp(200, 300)": "nowhere from 0 to 100; no row",
    "points((10, 1), (20, 0), (80, 0), (90, 1))": (
        "up to about 20, fully at 10 and below, and again from about 80, fully at 90 and above; 30% of rows"
    ),
    "gaussian(50, 10)": "from about 26 to 74, fully at 50; 24% of rows",
    "gaussian_product(40, 10, 60, 5)": "from about 16 to 72, fully from 40 to 60; 38% of rows",
    "bell(50, 10, 2)": "from about 29 to 71, fully from 45 to 55; 20% of rows",
    "sigmoid(60, 0.5)": "from about 54, fully at 66 and above; 40% of rows",
    "sigmoid_difference(30, 1, 70, 1)": "from about 27 to 73, fully from 33 to 67; 40% of rows",
    "sigmoid_product(30, 1, 70, -1)": "from about 27 to 73, fully from 33 to 67; 40% of rows",
    "s_shape(20, 60)": "from about 20, fully at 60 and above; 60% of rows",
    "z_shape(20, 60)": "up to about 60, fully at 20 and below; 40% of rows",
    "pi_shape(10, 20, 30, 50)": "from about 10 to 50, fully from 20 to 30; 25% of rows",
    "cosine(50, 40)": "from about 30 to 70, fully at 50; 20% of rows",
    "spike(50, 50)": "from about 35 to 65, fully at 50; 6% of rows",
    "concave(78, 80)": "from about 42, fully at 80 and above; 22% of rows",
    "arc(20, 60)": "from about 20, fully at 60 and above; 75% of rows",
    "semi_ellipse(30, 70)": "from about 30 to 70, fully at 50; 34% of rows",
    "ramp(0, 2)": "from about 0, fully at 2 and above; 99% of rows",
}


def said(fit):
    return " ".join(str(fit).split())


@pytest.fixture(scope="module")
def shapes():
    lines = [f"TERM t{k} = {shape}\nIF x IS t{k} THEN y IS one" for k, shape in enumerate(SENTENCES)]
    text = "OUTPUT y DEFAULT 0\nTERM one = 1\nLIKELIHOOD y ~ normal(1.2)\nINPUT x IN [0, 100]\n" + "\n".join(lines)
    return fuzzylang.fit(parse(text), DATA)


def test_every_shape_has_its_sentence(shapes):
    assert {shape.partition("(")[0] for shape in SENTENCES} == set(SHAPES)
    assert [s for k, s in enumerate(SENTENCES.values()) if f" t{k}: {s} " not in said(shapes)] == [], str(shapes)
    assert "one: exactly 1; the main conclusion on every row" in said(shapes)
    first = {"variable": "x", "term": "t0", "meaning": "from about 20 to 70, fully at 40", "share": 0.25}
    assert shapes.to_dict()["words"][0] == shapes.words[0] == first


def test_a_word_that_covers_nearly_all_rows_or_none_is_pointed_out(shapes):
    (found,) = (text for text in shapes.warnings if "covers" in text)
    assert found.startswith("x's t7 covers no row, x's t8 covers no row and x's t24 covers 99% of rows (")


def test_levels_links_and_formulas():
    text = """INPUT g LEVELS poor, fair, good\nINPUT h LEVELS a, b, c\nTERM low = ramp(2, 0)\nINPUT x
        OUTPUT y DEFAULT 0\nTERM rare = -2\nTERM rising = x\nLIKELIHOOD y ~ bernoulli LINK logit
        IF g IS good THEN y IS rare\nIF h IS low THEN y IS rising WITH 0.5"""
    data = {"g": ["good", "fair", "poor", "fair"], "h": ["a", "b", "c", "a"], "x": [0, 1, 2, 0], "y": [0, 1, 1, 0]}
    assert [tuple(word.values())[1:] for word in fuzzylang.fit(parse(text), data).words] == [
        ("good", "only good", 0.25),
        ("low", "fully a, partly b (0.50)", 0.75),
        ("rare", "a chance of exactly 0.1192", 0.25),
        ("rising", "a formula, which gives a chance of 0.5 to 0.88 over the rows", 0.5),
    ]


def test_learned_words_follow_the_posterior_and_reach_the_report(write, tmp_path):
    write("slope.csv", slope_rows())
    fit = fuzzylang.fit(write("m.fbl", SLOPE + "IF x IS lo THEN y IS lo\nIF x IS hi THEN y IS hi\n"), precision=0.1)
    words, draws = {(w["variable"], w["term"]): w for w in fit.words}, fit.to_dataframe().median()
    assert list(words) == [("x", "lo"), ("x", "hi"), ("y", "lo"), ("y", "hi")]
    assert float(words["x", "hi"]["meaning"].split()[2].rstrip(",")) == pytest.approx(draws["x.hi.left"], abs=0.08)
    assert float(words["y", "hi"]["meaning"].split()[1]) == pytest.approx(draws["y.hi.value"], abs=0.08)
    assert words["y", "lo"]["share"] + words["y", "hi"]["share"] == pytest.approx(1)
    fuzzylang.report(fit, tmp_path / "page.html")
    assert f"hi: {words['x', 'hi']['meaning']};" in (tmp_path / "page.html").read_text(encoding="utf-8")


def test_a_slope_that_passes_its_neighbour():
    text = """INPUT x IN [0, 100]\nTERM high = ramp(a, a + 1)\nTERM higher = ramp(b, b + 1)\nPRIOR a, b ~ uniform(0, 99)
        OUTPUT y DEFAULT 0\nTERM one = 1\nTERM three = 3\nLIKELIHOOD y ~ normal(1)
        IF x IS high THEN y IS one\nIF x IS higher THEN y IS three"""
    noise = np.random.default_rng(0).normal(size=100)
    for middle, is_swapped in ((1, False), (3, True)):
        y = np.select([X < 30, X < 70], [0, middle], 2) + noise
        found = fuzzylang.fit(parse(text), {"x": X, "y": y}, precision=0.2).warnings
        assert any("x's higher below its high" in warning for warning in found) == is_swapped


def test_unnamed_terms_are_left_out_and_an_empty_cell_is_no_words():
    text = """INPUT x\nTERM high = ramp(40, 60)\nOUTPUT y DEFAULT 0\nLIKELIHOOD y ~ normal(1)
        IF x IS high THEN y IS 0.1\nIF x > -5 THEN y IS 0\nIF x IS MISSING THEN y IS 0.2"""
    fit = fuzzylang.fit(parse(text), DATA | {"x": np.where(X < 90, X, np.nan)})
    assert [tuple(word.values()) for word in fit.words] == [("x", "high", "from about 40, fully at 60 and above", 0.4)]
    assert not any("covers" in warning for warning in fit.warnings)
