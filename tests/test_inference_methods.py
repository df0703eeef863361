"""Tsukamoto outputs, weighted sums, hedges on brackets and in conclusions, and terms of no width."""

import numpy as np
import pytest
from reference import inference
from reference.shapes import DEGREES

import fuzzylang
from fuzzylang.diagnostics import Source
from fuzzylang.model.usage import for_prediction
from fuzzylang.syntax.printer import formatted

X = "INPUT x IN [0, 1]\nTERM up = ramp(0, 1)\n"


def outputs(text, x):
    model = fuzzylang.parse(X + text)
    assert (
        fuzzylang.parse(formatted(Source("", X + text))).outputs[0].terms[-1].value == model.outputs[0].terms[-1].value
    )
    return inference.predict(for_prediction(model), {}, {"x": np.array(x)}, len(x))["y"]


@pytest.mark.parametrize(
    ("kind", "a", "b"),
    [("ramp", 8, 2), ("s_shape", 2, 8), ("z_shape", 2, 8), ("sigmoid", 5, -2), ("concave", 4, 6), ("arc", 9, 1)],
)
def test_tsukamoto_gives_the_place_where_the_term_has_the_strength(kind, a, b):
    x = [0.1, 0.5, 0.8]
    y = outputs(f"OUTPUT y IN [0, 10] DEFUZZIFY tsukamoto\nTERM t = {kind}({a}, {b})\nIF x IS up THEN y IS t", x)
    np.testing.assert_allclose(DEGREES[kind](y, a, b), x)


@pytest.mark.parametrize(
    ("kind", "a", "b", "degree"), [("arc", 0, 5, 0.8), ("semi_ellipse", 0, 10, 0.8), ("arc", 3, -2, 0.6)]
)
def test_round_shapes(kind, a, b, degree):
    assert DEGREES[kind](np.float64(2), a, b) == pytest.approx(degree)


@pytest.mark.parametrize(
    ("condition", "strength"),
    [
        ("x IS up", 0.2),
        ("x IS INDEED up", 0.08),
        ("x IS SELDOM NOT up", 1 - 0.1**0.5),
        ("x IS power( 1.5 ) up", 0.2**1.5),
        ("VERY (x IS up OR SCALED(0.5) (x IS NOT up))", 0.16),
        ("POWER(0) (x IS up)", 1),
    ],
)
def test_a_weighted_sum_does_not_divide(condition, strength):
    text = f"OUTPUT y DEFUZZIFY weighted_sum\nIF {condition} THEN y IS 10"
    assert outputs(text, [0.2])[0] == pytest.approx(10 * strength)


@pytest.mark.parametrize(
    ("hedge", "centroid"), [("", 2 / 3), ("NOT", 1 / 3), ("VERY", 3 / 4), ("NOT VERY", 3 / 8), ("POWER(4)", 5 / 6)]
)
def test_a_hedge_in_a_conclusion_alters_the_shape(hedge, centroid, write):
    output = "OUTPUT y IN [0, 1]\nTERM t = ramp(0, 1)\n"
    assert outputs(f"{output}IF x IS up THEN y IS {hedge} t", [1.0])[0] == pytest.approx(centroid)
    write("rules.csv", f"x,y\nup,{hedge} t\n")
    table = fuzzylang.load(write("model.fbl", f'{X}{output}RULES "rules.csv"'))
    assert inference.predict(table, {}, {"x": np.ones(1)}, 1)["y"][0] == pytest.approx(centroid)
    assert not table.warnings


def test_no_new_word_is_reserved():
    names = ("indeed", "seldom", "power", "scaled", "sin", "tsukamoto", "arc")
    lines = [f"INPUT {name} IN [0, 1] TERMS seldom, indeed, power" for name in (*names, "very")]
    lines += ["OUTPUT y IN [0, 1] TERMS very, seldom, not AS singletons"]
    lines += [f"IF {name} IS seldom AND {name} IS indeed OR very IS power THEN y IS seldom WITH 0.5" for name in names]
    lines += ["IF very IS VERY seldom THEN y IS very AND y IS not", "IF sin IS SELDOM seldom THEN y IS not"]
    rules = fuzzylang.parse("\n".join(lines)).rules
    assert [c.term for rule in rules[-3:] for c in rule.consequents] == ["seldom", "very", "not", "not"]
    assert (rules[-1].condition.kind, rules[-1].condition.operand.term) == ("seldom", "seldom")


@pytest.mark.parametrize(
    ("shape", "is_empty"),
    [
        ("triangle(3, 3, 3)", True),
        ("rectangle(p, p)", True),
        ("triangle(10, 11, 12)", True),
        ("triangle(3, 3, p)", False),
    ],
)
def test_a_term_of_no_width_is_named(shape, is_empty):
    text = f"{X}PRIOR p ~ uniform(3, 4)\nOUTPUT y IN [0, 10]\nTERM t = {shape}\nIF x IS up THEN y IS t"
    if "10" in shape or not is_empty:  # A term may lie beyond the range.
        assert any("t has no width" in note.message for note in fuzzylang.parse(text).warnings) == is_empty
    else:
        with pytest.raises(fuzzylang.FuzzylangError, match=r"(?s)t has no width.*singleton"):
            fuzzylang.parse(text)


@pytest.mark.parametrize(
    ("output", "basis"),
    [
        ("DEFUZZIFY weighted_sum\nTERM t = a + b * sin(x)", lambda x: [x, x * np.sin(x)]),
        ("DEFUZZIFY tsukamoto\nTERM t = ramp(a, b)", lambda x: [1 - x, x]),
    ],
)
def test_the_evidence_is_that_of_the_equal_linear_model(output, basis):
    from scipy.stats import multivariate_normal

    x = np.linspace(0.05, 1, 15)
    y, design = 1 + 2 * x + 0.3 * np.cos(9 * x), np.transpose(basis(x))
    text = (
        f"{X}PRIOR a, b ~ normal(0, 3)\nOUTPUT y IN [0, 5] {output}\nIF x IS up THEN y IS t\nLIKELIHOOD y ~ normal(0.5)"
    )
    fit = fuzzylang.fit(fuzzylang.parse(text), {"x": x, "y": y})
    right = multivariate_normal(cov=9 * design @ design.T + 0.25 * np.eye(len(x))).logpdf(y)
    assert fit.log_evidence == pytest.approx(right, abs=0.02 + 3 * fit.log_evidence_error)
    assert not fit.freeze().parameters
