"""Choosing how each output is defuzzified, for all back ends. docs/method.md describes the routes."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from fuzzylang.compiler.runtime import level_cuts
from fuzzylang.compiler.runtime.shapes import shape_table
from fuzzylang.model.functions import clamp, cubic, gaussian_integral, if_positive, quadratic
from fuzzylang.model.ir import ZERO, Constant, Defuzzify, Graph, Node, walk
from fuzzylang.model.norms import joined
from fuzzylang.model.shapes import SHAPES, STRAIGHT, TRAPEZOIDAL, knots

# The operators under which straight lines stay straight, and which the sweep follows.
_STRAIGHT_IMPLICATIONS = {"min", "product", "lukasiewicz", "drastic", "nilpotent"}
_STRAIGHT_AGGREGATIONS = {"max", "sum", "lukasiewicz"}
_MOST_TERMS = 48  # As in `runtime.level_cuts` and `runtime.cells`, which this pass must not make Numba compile.


def with_centroids(graph: Graph, most_nodes: float = math.inf) -> Graph:
    """Choose each defuzzifier's route, and inline the centroids of fixed terms within a budget of `most_nodes`."""
    room = most_nodes - sum(node.varies_by_row for node in walk(graph.outputs))

    def choose(node: Node) -> Node:
        nonlocal room
        if not isinstance(node, Defuzzify):
            return node
        node = replace(node, shortcut=_shortcut(node), route=node.route or _route(node))
        written_out = _written_out(node) if room > 0 else None
        size = sum(part.varies_by_row for part in walk([written_out], node.operands)) if written_out else math.inf
        if written_out is None or size > room:
            return node
        room -= size
        return written_out

    return graph.rewritten(choose)


def without_tables(graph: Graph) -> Graph:
    """Settle on quadrature where `with_centroids` would tabulate: the tables' code cannot be copied into an export."""

    def choose(node: Node) -> Node:
        if isinstance(node, Defuzzify) and _route(node) == "tabulated":
            return replace(node, route="quadrature")
        return node

    return graph.rewritten(choose)


def _route(node: Defuzzify) -> str:
    """The runtime module that defuzzifies this node at any parameters. C has the sweep, and quadrature for the rest."""
    if node.hedges:
        return "quadrature"
    straight_terms = node.step or all(kind in STRAIGHT for kind, _ in node.terms)
    implications = {activation.implication for activation in node.activations}
    stay_straight = implications <= _STRAIGHT_IMPLICATIONS and node.aggregation in _STRAIGHT_AGGREGATIONS
    if straight_terms and stay_straight and not node.grid:
        return "sweep"
    # A clipped term and a scaled one may cross twice in a slab, which only a sum does not mind.
    operators_suit = implications <= {"min", "product"} and (
        node.aggregation == "sum" or (node.aggregation == "max" and len(implications) == 1)
    )
    tables_suit = node.method in ("centroid", "bisector") and not node.grid and len(node.terms) <= _MOST_TERMS
    return "tabulated" if operators_suit and tables_suit else "quadrature"


def _shortcut(node: Defuzzify) -> str:
    """The function of `runtime.level_cuts` that applies, if any."""
    kinds, implications = {kind for kind, _ in node.terms}, {a.implication for a in node.activations}
    straight = kinds <= set(TRAPEZOIDAL)
    if node.method != "centroid" or node.step or node.grid or node.hedges or len(node.terms) > _MOST_TERMS:
        return ""
    if not (straight or kinds == {"gaussian"}):
        return ""
    if node.aggregation == "max" and implications == {"min"}:
        return "cut_trapezoids" if straight else "cut_gaussians"
    return "cut_sum" if node.aggregation == "sum" and implications <= {"product", "min" if straight else ""} else ""


def scratch_size(node: Defuzzify) -> tuple[int, int]:
    """Upper bounds on the number of the terms' knots, and of the breakpoints once a row's rules have clipped them."""
    if node.grid:
        return 2, 2
    if node.step:
        laid = math.ceil((node.range[1] - node.range[0]) / node.step) + 2
    else:
        laid = 2 + sum(max(_most_knots(*shape), 4) for shape in node.shapes)
    # A rule clips its term at two levels at most, and each level cuts each rise and each fall once.
    cuts = sum(2 * (laid if node.step else max(node.terms[a.term][1], 4)) for a in node.activations)
    jumps = 4 * min(len(node.activations), 500) ** 2 if node.aggregation == "nilpotent" else 0
    return laid, laid + cuts + jumps


def _most_knots(kind: str, arguments: Sequence[Node]) -> int:
    return sum(1 + 2 * each.doublings for each in knots(kind, arguments)) + 8 * SHAPES[kind].has_summits + 2


def _written_out(node: Defuzzify) -> Node | None:
    """The centroid as plain arithmetic over α-cuts, or None unless the terms are fixed and a shortcut applies."""
    shapes = [(kind, [a.value for a in arguments if isinstance(a, Constant)]) for kind, arguments in node.shapes]
    if not node.shortcut or tuple((kind, len(numbers)) for kind, numbers in shapes) != node.terms:
        return None
    pieces = np.empty((level_cuts.MOST_PIECES, level_cuts.PIECE))
    count = level_cuts.cut(np.array(shape_table(shapes, float)), *node.range, int(node.aggregation == "max"), pieces)
    if count <= 0:
        return None
    area: Node = ZERO
    moment: Node = ZERO
    for piece in pieces[:count].tolist():
        for more_area, more_moment in _slices(node, piece):
            area, moment = area + more_area, moment + more_moment
    centroid = clamp(moment / area + 0.5 * sum(node.range), *node.range)  # Against rounding.
    return replace(if_positive(area, centroid, math.nan), label=node.label)


def _slices(node: Defuzzify, piece: Sequence[float]) -> Iterator[tuple[Node, Node]]:
    """The area and the moment that one piece of the α-cuts contributes, up to the level of the rules' strengths."""
    first, last, others, start, end, w0, w1, m0, m1, m2 = piece
    members = int(others) | 1 << int(first) | 1 << int(last)
    inside = [pair for pair in zip(node.activations, node.strengths, strict=True) if members >> pair[0].term & 1]
    is_gaussian = node.terms[0][0] == "gaussian"
    starts, ends = (level_cuts.level_integrals(level, int(is_gaussian)) for level in (start, end))
    depths = [b - a for a, b in zip(starts, ends, strict=True)]
    for group in [inside] if node.aggregation == "max" else [[pair] for pair in inside]:
        levels = [strength for _, strength in group]
        if group[0][0].implication == "product":
            moment = m0 * depths[0] + m1 * depths[1] + m2 * depths[2]
            yield levels[0] * (w0 * depths[0] + w1 * depths[1]), levels[0] * moment
        elif is_gaussian:
            for power, (sign, a, m) in enumerate([(1, w0, m0), (-1, w1, m1), (1, 0.0, m2)]):
                integrals = [gaussian_integral(level, power) if power else level for level in levels]
                t = clamp(joined("t_min", *integrals) - sign * starts[power], 0, sign * depths[power])
                yield t * (sign * a), t * (sign * m)
        else:
            t = clamp(joined("t_min", *levels) - start, 0, end - start)
            moments = m0 + start * (m1 + start * m2), m1 / 2 + start * m2, m2 / 3
            yield quadratic(t, w0 + start * w1, w1 / 2), cubic(t, *moments)
