"""Aggregation and defuzzification in NumPy, for many draws and cases: sets are sampled, so nothing is compiled."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from fuzzylang.arrays import Array, Values
from fuzzylang.graph.evaluation import Evaluation, Named, evaluate, membership
from fuzzylang.graph.numpy_backend import on_arrays
from fuzzylang.model.ir import Defuzzify
from fuzzylang.model.parts import Model, Output, Variable
from fuzzylang.model.shapes import CENTRE, CORNER, END, WIDTH, Shape, roles

_WIDTHS = (-3, -2, -1, -0.5, 0.5, 1, 2, 3)  # Where a smooth shape is sampled, however narrow it is.
_COARSE = 40  # Stretches.
_TIE = 1e-9


def landmarks(variable: Variable, theta: Mapping[str, Values]) -> list[Values]:
    """The corners of a variable's shapes, and points across each smooth one."""
    found: list[Values] = []
    for shape in (term.value for term in variable.terms if isinstance(term.value, Shape)):
        centre: Values = 0.0
        for role, argument in zip(roles(shape.kind, len(shape.arguments)).values(), shape.arguments, strict=True):
            if role in (CORNER, END, CENTRE):
                found.append(centre := evaluate(argument, theta))
            elif role == WIDTH:
                found += [centre + times * evaluate(argument, theta) for times in _WIDTHS]
    return found


@dataclass(frozen=True)
class SampledTerms:
    """An output's membership functions at sample points. Arrays are draws by points, or one row if all draws agree."""

    x: Array
    lengths: Array  # Of the stretch that each point stands for.
    degrees: dict[str, Array]  # By term.

    def centre(self, term: str) -> Array:
        mass = self.degrees[term] * self.lengths
        return np.asarray((mass * self.x).sum(axis=1, keepdims=True) / mass.sum(axis=1, keepdims=True))


def sampled_at(output: Output, theta: Mapping[str, Values], x: Array, lengths: Array) -> SampledTerms:
    shapes = {term.name: term.value for term in output.terms if isinstance(term.value, Shape)}
    return SampledTerms(x, lengths, {name: membership(output, shape, theta)(x) for name, shape in shapes.items()})


def sampled_terms(output: Output, theta: Mapping[str, Values], stretches: int) -> SampledTerms:
    """The terms sampled at the midpoints of equal intervals, split at each landmark; or on the output's own grid."""
    assert output.range
    if output.grid:
        return sampled_at(output, theta, np.linspace(*output.range, output.grid)[None], np.ones((1, output.grid)))
    marks = np.hstack(np.broadcast_arrays(np.full((1, 1), output.range[0]), *landmarks(output, theta)))
    # A landmark given twice is a stretch of no length, which puts a point on the very peak.
    copies = [np.clip(marks, *output.range)] * (1 if output.defuzzifier in ("centroid", "bisector") else 2)
    even = np.broadcast_to(np.linspace(*output.range, stretches + 1), (len(marks), stretches + 1))
    edges = np.sort(np.hstack([even, *copies]), axis=1)
    return sampled_at(output, theta, (edges[:, 1:] + edges[:, :-1]) / 2, np.diff(edges, axis=1))


def heights(node: Defuzzify, terms: SampledTerms, strengths: Sequence[Values]) -> Array:
    """The membership function of the aggregated set, as draws by cases by points."""
    pieces: dict[tuple[int, str, int], Values] = {}
    for k, (activation, strength) in enumerate(zip(node.activations, strengths, strict=True)):
        # Under these operators, the rules of one term may be added up before they scale its shape.
        is_pooled = (node.aggregation, activation.implication) == ("sum", "product")
        key = activation.term, activation.implication, 0 if is_pooled else k
        pieces[key] = pieces.get(key, 0.0) + strength
    total, combine = np.zeros((1, 1, terms.x.shape[1])), on_arrays(f"s_{node.aggregation}")
    for (term, implication, _), strength in pieces.items():
        if np.any(strength > 0):
            degrees = terms.degrees[node.names[term]][:, None]
            total = combine(total, on_arrays(f"t_{implication}")(np.atleast_2d(strength)[..., None], degrees))
    return total


def defuzzified(node: Defuzzify, terms: SampledTerms, strengths: Sequence[Values]) -> Array:
    """The defuzzified output as draws by cases, with NaN where the aggregated set is empty."""
    height = heights(node, terms, strengths)
    x, lengths = terms.x[:, None], terms.lengths[:, None]
    mass = height * lengths
    area = mass.sum(axis=-1)
    if node.method == "centroid":
        value = np.einsum("...k,...k->...", mass, x) / area
    elif node.method == "bisector":
        half, after = area[..., None] / 2, np.cumsum(mass, axis=-1)
        # How much of each stretch lies to the left of the bisector. It halves a gap between two equal areas.
        left = sum(np.clip((half * side - (after - mass)) / (mass + 1e-300), 0, 1) for side in (1 - _TIE, 1 + _TIE))
        value = (x - lengths / 2)[..., 0] + (left / 2 * lengths).sum(axis=-1)
    else:
        value = _of_maximum(node.method, x, lengths, height >= height.max(axis=-1, keepdims=True) * (1 - _TIE))
    return np.where(area > 0, value, np.nan)


def roughly(model: Model, values: Named) -> Evaluation:
    """An evaluation in which fuzzy sets are coarsely sampled. Rules need one only through a value derived from it."""

    def defuzzify(node: Defuzzify, fired: list[Values]) -> Values:
        output = next(output for output in model.outputs if output.name == node.label)
        found = defuzzified(node, sampled_terms(output, values, _COARSE), fired)
        return found if any(np.ndim(value) > 1 for value in values.values()) else found[0]

    return Evaluation(model, values, defuzzify)


def strengths(model: Model, values: Named) -> dict[str, Values]:
    return roughly(model, values).strengths


def _of_maximum(which: str, x: Array, lengths: Array, is_top: Values) -> Values:
    if which == "mom":
        weights = np.where((is_top * lengths).any(axis=-1, keepdims=True), is_top * lengths, is_top)
        return (weights * x).sum(axis=-1) / weights.sum(axis=-1)
    ranks = (np.abs(x) if which.endswith("_abs") else x) * (1 if which.startswith("som") else -1)
    chosen = np.where(is_top, ranks, np.inf).argmin(axis=-1, keepdims=True)
    return np.take_along_axis(np.broadcast_to(x, is_top.shape), chosen, axis=-1)[..., 0]
