"""The degree to which a value belongs to a term."""

import math
from collections.abc import Callable, Mapping
from itertools import pairwise

import numpy as np

from fuzzylang.arrays import Array, Values
from fuzzylang.model.parts import Variable
from fuzzylang.model.shapes import CRISP, Shape, plain
from reference.expressions import evaluate
from reference.norms import HEDGES, hedged

FULL_STRENGTH = 1 - 1e-6


def _points(x: Values, *numbers: Values) -> Values:
    """Straight lines between the points, level beyond them. On a vertical edge, its top."""
    corners = list(zip(numbers[::2], numbers[1::2], strict=True))
    result = np.where(x < corners[0][0], corners[0][1], np.where(x > corners[-1][0], corners[-1][1], 0.0))
    for (x0, y0), (x1, y1) in pairwise(corners):
        result = np.where((x0 < x) & (x < x1), y0 + (y1 - y0) * ((x - x0) / (x1 - x0)), result)
    for at, height in corners:
        result = np.where(x == at, np.maximum(result, height), result)
    return result


def _gaussian(x: Values, centre: Values, width: Values) -> Values:
    return np.exp(-0.5 * ((x - centre) / width) ** 2)


def _sigmoid(x: Values, centre: Values, slope: Values) -> Values:
    return 1 / (1 + np.exp(-slope * (x - centre)))


def _s_shape(x: Values, left: Values, right: Values) -> Values:
    t = np.where(x >= right, 1.0, np.where(x <= left, 0.0, (x - left) / (right - left)))
    return np.where(t < 0.5, 2 * t**2, 1 - 2 * (1 - t) ** 2)


def _concave(x: Values, half_at: Values, one_at: Values) -> Values:
    return 1 / (1 + np.maximum((one_at - x) / (one_at - half_at), 0.0))


DEGREES: dict[str, Callable[..., Values]] = {
    "triangle": lambda x, a, b, c: _points(x, a, 0.0, b, 1.0, c, 0.0),
    "trapezoid": lambda x, a, b, c, d: _points(x, a, 0.0, b, 1.0, c, 1.0, d, 0.0),
    "rectangle": lambda x, left, right: np.where((left <= x) & (x <= right), 1.0, 0.0),
    "singleton": lambda x, at: np.where(x == at, 1.0, 0.0),
    "ramp": lambda x, zero_at, one_at: np.where(x == one_at, 1.0, np.clip((x - zero_at) / (one_at - zero_at), 0, 1)),
    "points": _points,
    "gaussian": _gaussian,
    "gaussian_product": lambda x, a, s, b, t: _gaussian(np.minimum(x, a), a, s) * _gaussian(np.maximum(x, b), b, t),
    "bell": lambda x, centre, width, slope: 1 / (1 + np.abs((x - centre) / width) ** (2 * slope)),
    "sigmoid": _sigmoid,
    "sigmoid_difference": lambda x, a, s, b, t: np.abs(_sigmoid(x, a, s) - _sigmoid(x, b, t)),
    "sigmoid_product": lambda x, a, s, b, t: _sigmoid(x, a, s) * _sigmoid(x, b, t),
    "s_shape": _s_shape,
    "z_shape": lambda x, left, right: _s_shape(-x, -right, -left),
    "pi_shape": lambda x, a, b, c, d: _s_shape(x, a, b) * _s_shape(-x, -d, -c),
    "cosine": lambda x, at, width: 0.5 + 0.5 * np.cos(np.pi * np.minimum(2 * np.abs(x - at) / width, 1.0)),
    "spike": lambda x, centre, width: np.exp(-10 * np.abs(x - centre) / width),
    "concave": _concave,
    "arc": lambda x, zero_at, one_at: np.sqrt((t := DEGREES["ramp"](x, zero_at, one_at)) * (2 - t)),
    "semi_ellipse": lambda x, a, b: np.sqrt((t := DEGREES["triangle"](x, a, (a + b) / 2, b)) * (2 - t)),
}

# Where each monotone shape has the degree w.
PLACES: dict[str, Callable[..., Values]] = {
    "ramp": lambda w, zero_at, one_at: zero_at + (one_at - zero_at) * w,
    "s_shape": lambda w, left, right: left + (right - left) * HEDGES["seldom"](w),
    "z_shape": lambda w, left, right: right - (right - left) * HEDGES["seldom"](w),
    "sigmoid": lambda w, centre, slope: centre + np.log(w / (1 - w)) / slope,
    "concave": lambda w, half_at, one_at: one_at - (one_at - half_at) * (1 / w - 1),
    "arc": lambda w, zero_at, one_at: one_at - (one_at - zero_at) * np.sqrt(1 - w**2),
}


_TESTS: dict[str, Callable[..., Values]] = {
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "between": lambda x, low, high: (low <= x) & (x <= high),
    "missing": np.isnan,
}


def step_grid(variable: Variable) -> Array:
    """Where STEP samples the terms. The last step is shorter if the range is no multiple of it."""
    assert variable.range and variable.step
    low, high = variable.range
    return np.append(low + variable.step * np.arange(math.ceil((high - low) / variable.step - 1e-9)), high)


def place(variable: Variable, shape: Shape, strength: Values, theta: Mapping[str, Values]) -> Values:
    """Where a monotone shape reaches a strength. A sigmoid never reaches 1, and gives the end of the range for it."""
    assert variable.range
    arguments, strength = [evaluate(argument, theta) for argument in shape.arguments], np.minimum(strength, 1.0)
    with np.errstate(all="ignore"):
        found = PLACES[shape.kind](strength, *arguments)
    if shape.kind != "sigmoid":
        return found
    return np.where(strength > FULL_STRENGTH, np.where(arguments[1] > 0, variable.range[1], variable.range[0]), found)


def membership(variable: Variable, shape: Shape, theta: Mapping[str, Values]) -> Callable[[Values], Values]:
    if shape.hedges:
        degree = membership(variable, Shape(shape.kind, shape.arguments), theta)
        return lambda x: hedged(shape.hedges, degree(x))
    shape = shape if shape.kind in CRISP else plain(shape)
    arguments = [evaluate(argument, theta) for argument in shape.arguments]
    if shape.kind in CRISP:
        return lambda x: np.where(_TESTS[shape.kind](x, *arguments), 1.0, 0.0)

    def exact(x: Values) -> Values:
        with np.errstate(all="ignore"):
            return DEGREES[shape.kind](x, *arguments)

    if variable.step is None:
        return exact
    grid = step_grid(variable)

    def sampled(x: Values) -> Values:
        cell = np.clip(np.searchsorted(grid, x, side="right") - 1, 0, len(grid) - 2)
        left, right = grid[cell], grid[cell + 1]
        at_left, at_right = exact(left), exact(right)
        return np.where(x >= right, at_right, at_left + (at_right - at_left) * ((x - left) / (right - left)))

    return sampled
