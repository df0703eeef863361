"""Models that number the words of one outcome differently. Each result must be that of the same order."""

import numpy as np
import pytest
from scipy import integrate, special, stats

import fuzzylang
from fuzzylang import FuzzylangError, parse

X = np.array([1.0, 2, 3, 4, 6, 7, 8, 9])
DATA = {"x": X, "y": np.array(["no", "no", "yes", "no", "yes", "yes", "yes", "yes"])}


def logistic(name, levels):
    text = f"INPUT x\nOUTPUT y {levels}\nPRIOR b ~ normal(0, 1)\ny = b * (x - 4)\nLIKELIHOOD y ~ bernoulli LINK logit"
    return parse(text, name)


def weighted(function):
    """The integral of prior times likelihood times a function of the slope."""
    signs = np.where(DATA["y"] == "yes", 1, -1)
    return integrate.quad(lambda b: stats.norm.pdf(b) * special.expit(signs * b * (X - 4)).prod() * function(b), -9, 9)[
        0
    ]


@pytest.fixture(scope="module", params=["LEVELS no, yes", ""])
def ranking(request):
    return fuzzylang.compare([logistic("ny", request.param), logistic("yn", "LEVELS yes, no")], DATA, baselines=False)


def test_they_tie(ranking):
    assert [m.log_evidence for m in ranking.models] == pytest.approx([np.log(weighted(lambda b: 1))] * 2, abs=0.03)


def test_their_chances_are_averaged_for_the_same_word(ranking):
    (row,) = fuzzylang.predict(ranking, {"x": [7.0]}).to_dataframe().to_dict("records")
    right = weighted(lambda b: special.expit(3 * b)) / weighted(lambda b: 1)
    assert row.get("y_yes_probability", row.get("y_probability")) == pytest.approx(right, abs=0.02)


def test_they_agree_row_by_row(ranking):
    for row in fuzzylang.explain(ranking).contest["rows"]:
        assert row["predictions"]["ny"] == pytest.approx(row["predictions"]["yn"], abs=0.04)


def test_no_number_of_rows_would_separate_them():
    def fixed(name, levels, chance):
        return parse(f"OUTPUT y LEVELS {levels}\ny = {chance}\nLIKELIHOOD y ~ bernoulli", name)

    ranking = fuzzylang.compare([fixed("ny", "no, yes", 0.8), fixed("yn", "yes, no", 0.2)], DATA, baselines=False)
    found = fuzzylang.power(ranking, rows=40, simulations=4).to_dataframe()
    assert list(found["expected_log_bayes_factor"]) == pytest.approx([0, 0], abs=1e-6)


def test_only_a_reversed_scale_keeps_its_distances():
    def grades(name, levels, mean):
        return parse(f"OUTPUT y LEVELS {levels}\ny = {mean}\nLIKELIHOOD y ~ normal(1)", name)

    data, up = {"y": ["lo", "mid", "hi", "hi"]}, grades("up", "lo, mid, hi", 1.5)
    ranking = fuzzylang.compare([up, grades("down", "hi, mid, lo", 0.5)], data, baselines=False)
    assert [m.log_evidence for m in ranking.models] == pytest.approx([stats.norm(1.5).logpdf([0, 1, 2, 2]).sum()] * 2)
    with pytest.raises(FuzzylangError, match="up gives y LEVELS lo, mid, hi, and mixed gives it LEVELS mid, lo, hi"):
        fuzzylang.compare([up, grades("mixed", "mid, lo, hi", 1)], data)
