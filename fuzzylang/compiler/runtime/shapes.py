"""Each shape's degree at a value, under the shape's own name.

A table of shapes has a row for each term: its kind, the number of its arguments, then the arguments, padded to four.
For `runtime.quadrature`, hedges may follow in the order in which they act, each as its code and its number.
"""

import math
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from fuzzylang.arrays import Array
from fuzzylang.compiler.runtime.elementary import exp, log
from fuzzylang.compiler.runtime.norms import NORMS, clamp, s_max, t_min
from fuzzylang.model import hedges
from fuzzylang.model.shapes import SHAPES
from fuzzylang.native import helper, inlined

T = TypeVar("T")

KINDS = tuple(SHAPES)
TRIANGLE, TRAPEZOID, RECTANGLE, SINGLETON, RAMP, POINTS = range(6)
GAUSSIAN, GAUSSIAN_PRODUCT, BELL, SIGMOID, SIGMOID_DIFFERENCE, SIGMOID_PRODUCT = range(6, 12)
S_SHAPE, Z_SHAPE, PI_SHAPE, COSINE, SPIKE, CONCAVE, ARC, SEMI_ELLIPSE = range(12, 20)


def shape_table(
    shapes: Sequence[tuple[str, Sequence[T]]], number: Callable[[float], T], hedged: Sequence[Sequence[str]] = ()
) -> list[list[T]]:
    """From each shape's kind and arguments. `number` makes a cell of a plain number."""
    rows = [
        [number(KINDS.index(kind)), number(len(arguments)), *arguments, *[number(0.0)] * (4 - len(arguments))]
        for kind, arguments in shapes
    ]
    for row, given in zip(rows, hedged, strict=False):
        for word, numbers in map(hedges.parts, reversed(given)):
            row += [number(NORMS.index(f"hedge_{word}")), number(sum(numbers))]
    width = max(map(len, rows), default=0)
    return [row + [number(0.0)] * (width - len(row)) for row in rows]


@helper
def trapezoid(x: float, left: float, top_left: float, top_right: float, right: float) -> float:
    # The reciprocals do not depend on x, so they are hoisted out of the loop over rows.
    rising = (x - left) * (1.0 / (top_left - left))
    falling = (right - x) * (1.0 / (right - top_right))
    return s_max(t_min(rising if x < top_left else 1.0, falling if x > top_right else 1.0), 0.0)


@helper
def triangle(x: float, left: float, peak: float, right: float) -> float:
    return trapezoid(x, left, peak, peak, right)


@helper
def rectangle(x: float, left: float, right: float) -> float:
    return 1.0 if (left <= x) & (x <= right) else 0.0


@helper
def singleton(x: float, at: float) -> float:
    return 1.0 if x == at else 0.0


@helper
def ramp(x: float, zero_at: float, one_at: float) -> float:
    return 1.0 if x == one_at else clamp((x - zero_at) / (one_at - zero_at), 0.0, 1.0)


@helper
def points(x: float, shapes: Array, term: int) -> float:
    last = int(shapes[term, 1])
    result = shapes[term, 3] if x < shapes[term, 2] else shapes[term, last + 1] if x > shapes[term, last] else 0.0
    for k in range(2, last + 1, 2):
        at, height = shapes[term, k], shapes[term, k + 1]
        if x == at:
            result = s_max(result, height)
        elif k < last and at < x < shapes[term, k + 2]:
            result = height + (shapes[term, k + 3] - height) * ((x - at) / (shapes[term, k + 2] - at))
    return float(result)


@inlined
def gaussian(x: float, centre: float, width: float) -> float:
    z = (x - centre) * (1.0 / width)
    return exp(-0.5 * z * z)


@inlined
def gaussian_product(x: float, left: float, left_width: float, right: float, right_width: float) -> float:
    return gaussian(t_min(x, left), left, left_width) * gaussian(s_max(x, right), right, right_width)


@inlined
def bell(x: float, centre: float, width: float, slope: float) -> float:
    return 1.0 / (1.0 + exp(2.0 * slope * log(abs(x - centre) / width)))


@inlined
def sigmoid(x: float, centre: float, slope: float) -> float:
    return 1.0 / (1.0 + exp(slope * (centre - x)))


@inlined
def sigmoid_difference(x: float, left: float, left_slope: float, right: float, right_slope: float) -> float:
    return abs(sigmoid(x, left, left_slope) - sigmoid(x, right, right_slope))


@inlined
def sigmoid_product(x: float, left: float, left_slope: float, right: float, right_slope: float) -> float:
    return sigmoid(x, left, left_slope) * sigmoid(x, right, right_slope)


@helper
def s_shape(x: float, left: float, right: float) -> float:
    t = s_max((x - left) * (1.0 / (right - left)), 0.0) if x < right else 1.0
    return 2.0 * t * t if t < 0.5 else 1.0 - 2.0 * (1.0 - t) * (1.0 - t)


@helper
def z_shape(x: float, left: float, right: float) -> float:
    return s_shape(-x, -right, -left)


@helper
def pi_shape(x: float, left: float, top_left: float, top_right: float, right: float) -> float:
    return s_shape(x, left, top_left) * z_shape(x, top_right, right)


@helper
def cosine(x: float, centre: float, width: float) -> float:
    turn = (x - centre) / width
    return 0.5 * (1.0 + math.cos(2.0 * math.pi * turn)) if abs(turn) < 0.5 else 0.0


@inlined
def spike(x: float, centre: float, width: float) -> float:
    return exp(abs(x - centre) * (-10.0 / width))


@helper
def concave(x: float, half_at: float, one_at: float) -> float:
    run = one_at - half_at
    return run / (run + one_at - x) if (one_at - x) * run > 0.0 else 1.0


@helper
def arc(x: float, zero_at: float, one_at: float) -> float:
    along = ramp(x, zero_at, one_at)
    return math.sqrt(along * (2.0 - along))


@helper
def semi_ellipse(x: float, left: float, right: float) -> float:
    along = triangle(x, left, 0.5 * (left + right), right)
    return math.sqrt(along * (2.0 - along))


@helper
def corners(shapes: Array, term: int, low: float, high: float) -> tuple[float, float, float, float]:
    """A trapezoid that equals this shape between low and high."""
    kind, a, b, c = shapes[term, 0], shapes[term, 2], shapes[term, 3], shapes[term, 4]
    if kind == TRIANGLE:
        return a, b, b, c
    if kind == TRAPEZOID:
        return a, b, c, shapes[term, 5]
    if kind == RECTANGLE:
        return a, a, b, b
    if kind == SINGLETON:
        return a, a, a, a
    return (a, b, s_max(b, high), s_max(b, high)) if a < b else (t_min(b, low), t_min(b, low), b, a)


@helper
def degree(shapes: Array, term: int, x: float) -> float:
    kind, a, b, c, d = shapes[term, 0], shapes[term, 2], shapes[term, 3], shapes[term, 4], shapes[term, 5]
    if kind < POINTS:
        a, b, c, d = corners(shapes, term, x, x)
        return trapezoid(x, a, b, c, d)
    if kind == POINTS:
        return points(x, shapes, term)
    if kind == GAUSSIAN:
        return gaussian(x, a, b)
    if kind == GAUSSIAN_PRODUCT:
        return gaussian_product(x, a, b, c, d)
    if kind == BELL:
        return bell(x, a, b, c)
    if kind == SIGMOID:
        return sigmoid(x, a, b)
    if kind == SIGMOID_DIFFERENCE:
        return sigmoid_difference(x, a, b, c, d)
    if kind == SIGMOID_PRODUCT:
        return sigmoid_product(x, a, b, c, d)
    if kind == S_SHAPE:
        return s_shape(x, a, b)
    if kind == Z_SHAPE:
        return z_shape(x, a, b)
    if kind == PI_SHAPE:
        return pi_shape(x, a, b, c, d)
    if kind == COSINE:
        return cosine(x, a, b)
    if kind >= ARC:
        return arc(x, a, b) if kind == ARC else semi_ellipse(x, a, b)
    return spike(x, a, b) if kind == SPIKE else concave(x, a, b)


@helper
def steps(low: float, high: float, step: float) -> float:
    return float(np.ceil((high - low) / step - 1e-9))


@helper
def step_cell(x: float, low: float, high: float, step: float) -> tuple[float, float, float]:
    """The points of STEP's grid on either side of x, and how far along x is."""
    last = steps(low, high, step) - 1.0
    k = clamp(np.floor((x - low) * (1.0 / step)), 0.0, last)
    left, right = low + k * step, low + (k + 1.0) * step if k < last else high
    return left, right, clamp((x - left) / (right - left), 0.0, 1.0)
