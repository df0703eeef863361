"""From an output's fired terms to one number.

The range is cut wherever the aggregated set has a kink, and each piece is integrated by Gauss's
rule, halved until it settles. That is exact for straight lines, and makes no attempt to be quick.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import accumulate, combinations

import numpy as np

from fuzzylang.arrays import Array, Values
from fuzzylang.model.parts import Output
from fuzzylang.model.shapes import CENTRE, CORNER, END, STRAIGHT, Shape, roles
from reference.expressions import evaluate
from reference.norms import S_NORMS, T_NORMS
from reference.shapes import membership, step_grid

Curve = Callable[[Values], Values]

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(8)
_TIE = 1e-9  # Heights this close are equally high.


@dataclass(frozen=True)
class Activation:
    shape: Shape
    implication: str
    strength: float


def defuzzify(output: Output, activations: Sequence[Activation], theta: Mapping[str, float]) -> float:
    """The output's value, or NaN if nothing fires within its range."""
    assert output.range
    fired = [(membership(output, a.shape, theta), a) for a in activations if a.strength > 0]
    if not fired:
        return np.nan
    combine = S_NORMS[output.aggregation]

    def implied(x: Values) -> list[Values]:
        return [T_NORMS[a.implication](a.strength, degree(x)) for degree, a in fired]

    def height(x: Values) -> Values:
        return reduce(combine, implied(x))

    def levels(x: Values) -> list[Values]:
        return [degree(x) - level for degree, a in fired for level in (a.strength, 1 - a.strength)]

    def contests(x: Values) -> list[Values]:
        parts = implied(x)
        saturations = [so_far + part - 1 for so_far, part in zip(accumulate(parts, combine), parts[1:], strict=False)]
        return [a - b for a, b in combinations(parts, 2)] + saturations

    if output.grid:
        x = np.linspace(*output.range, output.grid)
        return float(x @ height(x) / height(x).sum()) if height(x).any() else np.nan
    edges = _cut(_landmarks(output, [a.shape for _, a in fired], theta), levels)
    for _ in range(2 if len(fired) > 1 else 0):
        edges = _cut(edges, contests)
    edges = _settled(edges, height)
    areas = _integrals(height, edges[:-1], edges[1:])
    if not areas.any():
        return np.nan
    if output.defuzzifier == "centroid":
        return float(_integrals(lambda x: x * height(x), edges[:-1], edges[1:]).sum() / areas.sum())
    if output.defuzzifier == "bisector":
        # Where a gap divides two equal halves, this is the middle of the gap.
        return sum(_quantile(height, edges, areas, 0.5 + side) for side in (-1e-13, 1e-13)) / 2
    if output.aggregation != "max" and not all(a.shape.kind in STRAIGHT and not a.shape.hedges for _, a in fired):
        edges = _with_summits(edges, height)
    return _of_maximum(output.defuzzifier, height, edges)


def _landmarks(output: Output, shapes: Sequence[Shape], theta: Mapping[str, float]) -> Array:
    """The corners, and points that close in on each smooth shape however narrow it is."""
    assert output.range
    if output.step:
        return step_grid(output)
    low, high = output.range
    offsets = (high - low) * 1.5 ** -np.arange(60.0)
    marks = [np.array(output.range)]
    for shape in shapes:
        arguments = zip(roles(shape.kind, len(shape.arguments)).values(), shape.arguments, strict=True)
        places = np.array([evaluate(a, theta) for role, a in arguments if role in (CORNER, END, CENTRE)])
        marks.append(places)
        if shape.kind == "cosine":  # Its two feet are corners too.
            marks.append(places + np.array([-0.5, 0.5]) * evaluate(shape.arguments[1], theta))
        if shape.kind == "semi_ellipse":  # Its top.
            marks.append(places.mean(keepdims=True))
        if shape.kind not in STRAIGHT or shape.hedges:
            near = np.unique(np.concatenate([places, *(at + sign * offsets for at in places for sign in (-1, 1))]))
            marks.append(_with_summits(near, membership(output, Shape(shape.kind, shape.arguments), theta)))
    return np.unique(np.clip(np.concatenate(marks), low, high))


def _inside(edges: Array) -> tuple[Array, Array]:
    """The two ends of each piece, seen from within it."""
    return np.nextafter(edges[:-1], edges[1:]), np.nextafter(edges[1:], edges[:-1])


def _cut(edges: Array, signs: Callable[[Values], list[Values]]) -> Array:
    """Add an edge wherever one of the functions changes its sign."""
    left, right = _inside(edges)
    first = np.sign(signs(left))
    which, piece = np.nonzero(first * np.sign(signs(right)) < 0)
    if not len(which):
        return edges
    left, right, first = left[piece], right[piece], first[which, piece]
    for _ in range(55):
        middle = (left + right) / 2
        same = np.sign(signs(middle))[which, np.arange(len(which))] == first
        left, right = np.where(same, middle, left), np.where(same, right, middle)
    return np.union1d(edges, right)


def _with_summits(edges: Array, curve: Curve) -> Array:
    """Add the highest point of each piece that rises above both its ends."""
    left, right = edges[:-1], edges[1:]
    for _ in range(50):
        third = (right - left) / 3
        rising = curve(left + third) < curve(right - third)
        left, right = np.where(rising, left + third, left), np.where(rising, right, right - third)
    higher = curve(left) > np.maximum(curve(edges[:-1]), curve(edges[1:])) * (1 + 1e-13)
    return np.union1d(edges, left[higher])


def _integrals(curve: Curve, left: Values, right: Values) -> Values:
    half = (right - left) / 2
    return curve((left + half)[:, None] + half[:, None] * _NODES) @ _WEIGHTS * half


def _settled(edges: Array, curve: Curve) -> Array:
    for _ in range(30):
        left, right = edges[:-1], edges[1:]
        middle = (left + right) / 2
        halves = _integrals(curve, left, middle) + _integrals(curve, middle, right)
        rough = np.abs(halves - _integrals(curve, left, right)) > 1e-12 * halves.sum()
        if not rough.any() or len(edges) > 20_000:
            break
        edges = np.union1d(edges, middle[rough])
    return edges


def _quantile(curve: Curve, edges: Array, areas: Array, share: float) -> float:
    before = np.concatenate([[0.0], np.cumsum(areas)])
    piece = int(np.searchsorted(before, share * before[-1])) - 1
    start = left = edges[piece : piece + 1]
    right = edges[piece + 1 : piece + 2]
    for _ in range(55):
        middle = (left + right) / 2
        short = before[piece] + _integrals(curve, start, middle)[0] < share * before[-1]
        left, right = (middle, right) if short else (left, middle)
    return float(left[0])


def _of_maximum(which: str, curve: Curve, edges: Array) -> float:
    if which == "som_abs" and edges[0] < 0 < edges[-1]:
        edges = np.union1d(edges, [0.0])
    left, right = (curve(x) for x in _inside(edges))
    top = max(left.max(), right.max()) * (1 - _TIE)
    x, y = np.column_stack([edges[:-1], edges[1:]]).ravel(), np.column_stack([left, right]).ravel()
    x, y, close = x[y >= top], y[y >= top], 1e-4 * (edges[-1] - edges[0])
    # Points this close together are one peak, of which only the very top counts.
    runs = np.split(np.arange(len(x)), np.nonzero(np.diff(x) > close)[0] + 1)
    peaks = [x[run][y[run] >= y[run].max() * (1 - 1e-13)] for run in runs]
    if which.endswith("_abs"):  # Of two that are as far from 0, the one on the left.
        highest = np.concatenate(peaks)
        ranks = np.abs(highest) * (1 if which == "som_abs" else -1)
        return float(highest[ranks <= ranks.min() + 1e-5 * close][0])
    if which != "mom":
        return float(peaks[0][0] if which == "som" else peaks[-1][-1])
    middles = (edges[:-1] + edges[1:]) / 2
    lengths = np.diff(edges) * ((left >= top) & (right >= top) & (curve(middles) >= top))
    return float(middles @ lengths / lengths.sum() if lengths.sum() > close else np.mean([peak[0] for peak in peaks]))
