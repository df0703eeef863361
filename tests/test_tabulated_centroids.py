"""The tables of smooth terms against the interpreter, for the awkward shapes and strengths that a sampler finds."""

import numpy as np
import pytest
from reference.defuzzification import Activation, defuzzify

from fuzzylang import parse
from fuzzylang.compiler.runtime.functions import OPERATIONS
from fuzzylang.compiler.runtime.shapes import shape_table
from fuzzylang.compiler.runtime.tabulated import empty_tables, tabulated
from fuzzylang.model import shapes
from fuzzylang.model.parts import DEFUZZIFIERS

KINDS = [kind for kind in shapes.SHAPES if kind != "singleton"]
OPERATORS = [
    (then, aggregation, method)
    for then in ("min", "product")
    for aggregation in ("max", "sum")
    for method in ("centroid", "bisector")
]


def by_tables(terms, strengths, then, aggregation, method, limits=(0.0, 10.0)):
    """Each row's value, and the number of rows that went to quadrature. The runtime needs no kernel."""
    size, rows = strengths.shape
    activations = np.array([(k, k, OPERATIONS.index(f"t_{then}")) for k in range(size)])
    settings = OPERATIONS.index(f"s_{aggregation}"), DEFUZZIFIERS.index(method), 0, *limits, 0.0
    space = np.empty(250 * size), np.empty(300 * size), np.empty((0, 0)), np.empty((size, 6))
    work, table = np.vstack([strengths, np.zeros(rows)]), np.array(shape_table(terms, float))
    unserved = tabulated(empty_tables(size), table, activations, settings, space, work, size, rows)
    return work[size], unserved


def by_interpreter(terms, strengths, then, aggregation, method, limits=(0.0, 10.0)):
    options = f"IN {list(limits)} TERMS a, b AGGREGATE {aggregation} DEFUZZIFY {method}"
    (output,) = parse(f"INPUT x IN [0, 1] TERMS a, b\nOUTPUT y {options}\nIF x IS a THEN y IS a").outputs
    curves = [shapes.Shape(kind, tuple(map(float, arguments))) for kind, arguments in terms]
    fired = ([Activation(c, then, w) for c, w in zip(curves, row, strict=True)] for row in strengths.T)
    return np.array([defuzzify(output, activations, {}) for activations in fired])


def awkward_term(kind, rng):
    """From a hundred thousandth of the range to ten times it, and sometimes outside it."""
    scale = 10 ** (rng.uniform(-4, 2) if rng.random() < 0.5 else rng.uniform(-0.5, 0.7))
    centre = rng.choice([rng.uniform(0, 10), rng.uniform(-2, 12), rng.integers(3) * 5.0, -scale * rng.uniform(0, 3)])
    places = centre + scale * rng.choice([rng.uniform(-1, 1, 4), rng.integers(-1, 2, 4)], p=[0.8, 0.2])
    roles = list(shapes.roles(kind, 8).values())
    corners = iter(np.sort(places[: roles.count(shapes.CORNER)]))
    draw = {
        shapes.CORNER: lambda: next(corners),
        shapes.END: lambda: centre + scale * rng.uniform(-1, 1),
        shapes.CENTRE: lambda: rng.choice(places),
        shapes.WIDTH: lambda: scale * rng.choice([1, rng.uniform(0.2, 2)]),
        shapes.POSITIVE: lambda: rng.choice([2, 10 ** rng.uniform(-1, 2.5)]),
        shapes.DEGREE: lambda: rng.choice([0, 1, rng.random()]),
        shapes.FREE: lambda: rng.choice([-1, 1]) * rng.uniform(1, 8) / scale,
    }
    return kind, [draw[role]() for role in roles]


def awkward_strengths(size, rows, rng):
    """Some silent, full, tied or tiny, and in some rows all tiny."""
    kinds = [rng.random((size, rows)), 0.0, 1.0, 0.5, 10 ** rng.uniform(-12, 0, (size, rows))]
    strengths = np.choose(rng.choice(5, (size, rows), p=[0.45, 0.2, 0.1, 0.1, 0.15]), kinds)
    return strengths * np.where(rng.random(rows) < 0.3, 10 ** -(10 ** rng.uniform(0, 2, rows)), 1.0)


@pytest.mark.parametrize("operators", OPERATORS, ids=" ".join)
def test_awkward_terms_and_strengths(operators):
    rng, unserved = np.random.default_rng(OPERATORS.index(operators)), 0
    for kind in KINDS:
        terms = [awkward_term(each, rng) for each in (kind, kind, rng.choice(KINDS))]
        strengths = awkward_strengths(3, 3, rng)
        found, count = by_tables(terms, strengths, *operators)
        np.testing.assert_allclose(found, by_interpreter(terms, strengths, *operators), 0, 1e-5, err_msg=str(terms))
        unserved += count
    assert unserved <= 5  # Of 51: it is the tables that were tested.


@pytest.mark.parametrize("operators", OPERATORS, ids=" ".join)
@pytest.mark.parametrize("low", [0.0, 1e9])
def test_many_terms_need_no_quadrature(operators, low):
    rng, limits = np.random.default_rng(0), (low, low + 1000)
    terms = [("bell", [low + 100 * k, rng.uniform(40, 120), rng.uniform(1, 4)]) for k in range(11)]
    strengths = rng.random((11, 2)) * (rng.random((11, 2)) < 0.6)
    found, unserved = by_tables(terms, strengths, *operators, limits)
    np.testing.assert_allclose(found, by_interpreter(terms, strengths, *operators, limits), 0, 1e-3)
    assert unserved == 0


def test_a_row_has_the_same_value_whatever_tables_the_others_need():
    terms, operators = [("gaussian", [c, 0.4]) for c in (1, 4, 8)], ("min", "max", "centroid")
    strengths = awkward_strengths(3, 100, np.random.default_rng(0))
    together, unserved = by_tables(terms, strengths, *operators)
    np.testing.assert_array_equal(
        together, [by_tables(terms, row[:, None].copy(), *operators)[0][0] for row in strengths.T]
    )
    assert unserved == 0


def test_a_bisector_in_a_gap_is_left_to_quadrature():
    terms = [("rectangle", [0, 1]), ("rectangle", [7, 8]), ("cosine", [9, 1])]
    found, unserved = by_tables(terms, np.array([[0.5, 0.5], [0.5, 1.0], [0.0, 0.0]]), "min", "max", "bisector")
    assert list(found) == pytest.approx([4.0, 7.25])
    assert unserved == 1


def test_terms_too_many_for_a_table_are_left_to_quadrature():
    terms = [("bell", [c, 1e-9, 0.3]) for c in np.linspace(1, 5, 47)]
    found, unserved = by_tables(terms, np.eye(47)[:, [46]], "product", "sum", "centroid")
    assert (found[0], unserved) == (pytest.approx(5.0, abs=1e-5), 1)


def test_quadrature_ends_where_the_heights_underflow():
    """Only the tail of this bell is in the range. It falls as a power of the distance, from 1e-173."""
    found, unserved = by_tables([("bell", [11.05, 0.32, 168])], np.array([[1e-100]]), "product", "max", "centroid")
    assert (found[0], unserved) == (pytest.approx(10 - 1.05 / (2 * 168 - 2), abs=1e-5), 1)
