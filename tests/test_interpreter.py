"""The interpreter against brute force, and against values worked out by hand."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reference.inference import predict
from reference.norms import S_NORMS, T_NORMS
from reference.shapes import DEGREES

import fuzzylang
from fuzzylang.model.norms import S_NORMS as S_NAMES
from fuzzylang.model.norms import T_NORMS as T_NAMES


def output_of(terms, strengths, options="", uses=""):
    """y, when its terms fire with these strengths."""
    lines = [uses, "INPUT x\nTERM on = singleton(0)", f"OUTPUT y IN [0, 10] {options}"]
    lines += [f"TERM t{k} = {term}" for k, term in enumerate(terms)]
    lines += [f"IF x IS on THEN y IS t{k} WITH {strength!r}" for k, strength in enumerate(strengths)]
    return predict(fuzzylang.parse("\n".join(lines)), {}, {"x": np.zeros(1)}, 1)["y"][0]


corners = st.lists(st.integers(-4, 24).map(lambda k: k / 2), min_size=4, max_size=4).map(sorted)
corners = corners.filter(lambda at: at[0] < at[-1])
fired = st.lists(st.tuples(corners, st.integers(0, 20).map(lambda k: k / 20)), min_size=1, max_size=4)


@settings(max_examples=60)
@given(fired, st.sampled_from(["min", "product"]), st.sampled_from(["max", "sum", "probor"]))
def test_centroid_against_brute_force(terms, implication, aggregation):
    x = (np.arange(400_000) + 0.5) / 40_000
    parts = np.array([np.interp(x, at, [0, 1, 1, 0]) for at, _ in terms])
    strengths = np.array([[strength] for _, strength in terms])
    parts = np.minimum(parts, strengths) if implication == "min" else parts * strengths
    y = {"max": parts.max(0), "sum": parts.sum(0), "probor": 1 - (1 - parts).prod(0)}[aggregation]
    shapes = [f"trapezoid{tuple(at)}" for at, _ in terms]
    found = output_of(shapes, [s for _, s in terms], f"AGGREGATE {aggregation}", f"USE {implication} FOR THEN")
    assert found == pytest.approx(x @ y / y.sum() if y.any() else 5.0, abs=1e-7)


@pytest.mark.parametrize(
    ("how", "value"),
    [("centroid", 3.5625), ("bisector", 2.5), ("mom", 2), ("som", 1), ("lom", 3), ("centroid(11)", 7.8 / 2.1)],
)
def test_defuzzifiers(how, value):
    # A plateau of 0.5 from 1 to 3 with area 1.5, and a slab of 0.2 from 7 to 9.5 with area 0.5.
    found = output_of(["triangle(0, 2, 4)", "rectangle(7, 9.5)"], [0.5, 0.2], f"DEFUZZIFY {how}")
    assert found == pytest.approx(value, abs=1e-9)


@pytest.mark.parametrize(
    ("kind", "arguments", "x", "degree"),
    [
        ("triangle", (2, 2, 4), 2, 1),
        ("trapezoid", (0, 1, 3, 3), 3, 1),
        ("ramp", (4, 0), 1, 0.75),
        ("points", (1, 0.3, 2, 1), 0, 0.3),
        ("points", (1, 0.3, 1, 0.8, 2, 0), 1, 0.8),
        ("gaussian", (1, 2), 3, math.exp(-0.5)),
        ("gaussian_product", (1, 2, 4, 1), 6, math.exp(-2)),
        ("bell", (1, 2, 3), 5, 1 / 65),
        ("sigmoid", (1, math.log(3)), 2, 0.75),
        ("sigmoid_difference", (1, math.log(3), 2, 5), 2, 0.25),
        ("sigmoid_product", (1, math.log(3), 2, -5), 2, 0.375),
        ("s_shape", (0, 4), 1, 0.125),
        ("z_shape", (0, 4), 1, 0.875),
        ("pi_shape", (0, 1, 2, 6), 5, 0.125),
        ("cosine", (1, 6), 2, 0.75),
        ("spike", (1, 10), 0, math.exp(-1)),
        ("concave", (2, 4), 0, 1 / 3),
    ],
)
def test_degrees(kind, arguments, x, degree):
    with np.errstate(all="ignore"):
        assert DEGREES[kind](np.float64(x), *map(np.float64, arguments)) == pytest.approx(degree)


@pytest.mark.parametrize(
    ("t", "s", "value"), list(zip(T_NAMES, S_NAMES, [0.5, 0.375, 0.25, 1 / 3, 3 / 7, 0, 0.5], strict=True))
)
def test_norms_and_their_duals(t, s, value):
    assert T_NORMS[t](0.5, 0.75) == pytest.approx(value)
    assert S_NORMS[s](0.5, 0.25) == pytest.approx(1 - value)


SUGENO = """INPUT x IN [0, 1] {}
    TERM up = ramp(0, 1)
    TERM spike = triangle(0.2, 0.25, 0.3)
    OUTPUT y IN [0, 20] {}
    TERM a = 3
    TERM b = 20 * x
    IF x IS up THEN y IS a
    IF x IS VERY up THEN y IS a
    IF x IS spike THEN y IS b"""


@pytest.mark.parametrize(
    ("of_input", "of_output", "x", "y"),
    [
        ("", "", 0.25, (0.3125 * 3 + 5) / 1.3125),
        ("", "AGGREGATE max", 0.25, (0.25 * 3 + 5) / 1.25),
        ("STEP 0.5", "", 0.25, 3),
        ("", "", 0, 10),
        ("CLAMP", "DEFAULT 7", -4, 7),
    ],
)
def test_sugeno_step_clamp_and_default(of_input, of_output, x, y):
    assert predict(fuzzylang.parse(SUGENO.format(of_input, of_output)), {}, {"x": np.array([x])}, 1)[
        "y"
    ] == pytest.approx(y)


def test_a_chained_rule_reads_the_accumulated_strength_whatever_the_order_of_rules():
    lines = ["IF y IS a THEN z IS one", "IF y IS NOT a THEN z IS zero"]
    model = fuzzylang.parse(
        "\n".join(["OUTPUT z IN [0, 1]\nTERM zero = 0\nTERM one = 1", *lines, SUGENO.format("", "")])
    )
    assert predict(model, {}, {"x": np.array([0.5, 0.9])}, 2)["z"] == pytest.approx([0.75, 1])
