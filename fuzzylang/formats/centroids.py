"""The centroid of a fuzzy set as plain arithmetic on its rules' strengths, for targets that have no loops.

The range is cut at every corner and crossing of the terms. In each cell they are straight lines in a fixed order.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, pairwise

import numpy as np

from fuzzylang.formats.geometry import FixedShape, Points, outline
from fuzzylang.graph.numpy_backend import evaluate_nodes
from fuzzylang.model.functions import clamp, if_positive, where
from fuzzylang.model.ir import DEFINED, ONE, ZERO, Defuzzify, Membership, Node, Operand, lift
from fuzzylang.model.norms import hedged, joined, s_max, t_min
from fuzzylang.model.shapes import STRAIGHT

Moments = tuple[Node, Node]  # An area, and its first moment.


@dataclass(frozen=True)
class _Line:
    """A term's degrees at the two ends of a cell, and the strength of its rule."""

    left: float
    right: float
    strength: Node


def obstacle(node: Defuzzify) -> str:
    """What keeps this output from having a closed form, or ""."""
    implications = {activation.implication for activation in node.activations}
    curved = [kind for kind, _ in node.terms if kind not in STRAIGHT]
    obstacles = {f"DEFUZZIFY {node.method}": node.method != "centroid", "a STEP": node.step}
    if not node.grid:
        obstacles |= {
            f"the centroid of {curved[0] if curved else ''} terms": bool(curved),
            "the centroid of hedged conclusions": bool(node.hedges),
            f"AGGREGATE {node.aggregation}": node.aggregation not in ("max", "sum"),
            **{f"{name} FOR THEN": name not in ("min", "product") for name in implications},
            "both min and product FOR THEN": len(implications) > 1 and node.aggregation == "max",
        }
    return next((what for what, is_there in obstacles.items() if is_there), "")


def centroid(node: Defuzzify) -> Node:
    """The centroid, or NaN where the set is empty."""
    pieces = list(_on_grid(node) if node.grid else _by_cells(node))
    area, moment = (sum((piece[k] for piece in pieces), ZERO) for k in range(2))
    return if_positive(area, moment / area, np.nan)


def constants(nodes: Sequence[Node]) -> tuple[float, ...]:
    return tuple(map(float, evaluate_nodes(nodes, lambda *_: np.nan)))


def _on_grid(node: Defuzzify) -> Iterator[Moments]:
    for x in np.linspace(*node.range, node.grid).tolist():
        shapes = zip(node.shapes, node.hedges or [()] * len(node.terms), strict=True)
        degrees = constants(
            [hedged(words, Membership(kind, operands=(lift(x), *given))) for (kind, given), words in shapes]
        )
        pairs = ((a, strength) for a, strength in zip(node.activations, node.strengths, strict=True) if degrees[a.term])
        if cut := [DEFINED[f"t_{a.implication}"](strength, degrees[a.term]) for a, strength in pairs]:
            yield (height := joined(f"s_{node.aggregation}", *cut)), height * x


def _ends(points: Points, a: float, b: float) -> tuple[float, float]:
    """A term's degrees at the ends of a cell, as seen from inside it."""
    for (x0, y0), (x1, y1) in pairwise(points):
        if x0 <= a and b <= x1:
            return y0 + (y1 - y0) * (a - x0) / (x1 - x0), y0 + (y1 - y0) * (b - x0) / (x1 - x0)
    return (points[0 if b <= points[0][0] else -1][1],) * 2


def _cells(outlines: Sequence[Points], low: float, high: float) -> Iterator[tuple[float, float]]:
    for a, b in pairwise(sorted({low, high, *(x for points in outlines for x, _ in points if low < x < high)})):
        gaps = ((p[0] - q[0], p[1] - q[1]) for p, q in combinations((_ends(each, a, b) for each in outlines), 2))
        crossings = (a + (b - a) * left / (left - right) for left, right in gaps if left * right < 0)
        yield from pairwise(sorted({a, b, *(x for x in crossings if a < x < b)}))


def _by_cells(node: Defuzzify) -> Iterator[Moments]:
    outlines = [outline(FixedShape(kind, constants(given))) or [] for kind, given in node.shapes]
    rules = list(zip(node.activations, node.strengths, strict=True))
    for together in [rules] if node.aggregation == "max" else [[rule] for rule in rules]:
        for a, b in _cells([outlines[activation.term] for activation, _ in together], *node.range):
            lines = (_Line(*_ends(outlines[activation.term], a, b), strength) for activation, strength in together)
            ordered = sorted((line for line in lines if line.left + line.right > 0), key=lambda e: -e.left - e.right)
            yield from (_clipped if together[0][0].implication == "min" else _scaled)(ordered, a, b)


def _clipped(lines: Sequence[_Line], a: float, b: float) -> Iterator[Moments]:
    """From the highest line down, each adds what lies under it between the greatest strength so far and its own."""

    def under(line: _Line, level: Node) -> Moments:
        (low, x_low), (high, x_high) = sorted([(line.left, a), (line.right, b)])
        box = t_min(level, high) * (b - a)
        if low == high:
            return box, box * ((a + b) / 2)
        cut = clamp((level - low) / (high - low), 0, 1)  # The share of the cell in which the line is below the level.
        corner = cut * cut * ((high - low) * (b - a) / 2)
        return box - corner, box * ((a + b) / 2) - corner * (x_low + cut * ((x_high - x_low) / 3))

    level: Node = ZERO
    for line in lines:
        before, level = level, line.strength if level is ZERO else s_max(level, line.strength)
        whole, covered = under(line, level), (ZERO, ZERO) if before is ZERO else under(line, before)
        yield whole[0] - covered[0], whole[1] - covered[1]


def _scaled(lines: Sequence[_Line], a: float, b: float) -> Iterator[Moments]:
    """Each line over the part of the cell in which it is on top. Of equal lines, the first counts."""
    heights = [(line.strength * line.left, line.strength * line.right) for line in lines]
    for k, (left, right) in enumerate(heights):
        start: Node = ZERO
        end: Node = ONE
        for j, other in ((j, other) for j, other in enumerate(heights) if j != k):
            gaps = left - other[0], right - other[1]
            is_ahead = [gap > 0 if j < k else gap >= 0 for gap in gaps]
            crossing = where(abs(gaps[0] - gaps[1]) > 0, gaps[0] / (gaps[0] - gaps[1]), 0)
            start = s_max(start, where(is_ahead[0], 0, where(is_ahead[1], crossing, 1)))
            end = t_min(end, where(is_ahead[1], 1, where(is_ahead[0], crossing, 0)))
        x0, y0, x1, y1 = (_along(a, b, start), _along(left, right, start), _along(a, b, end), _along(left, right, end))
        width = s_max(end - start, 0) * (b - a)
        yield width * (y0 + y1) / 2, width * (x0 * (2 * y0 + y1) + x1 * (y0 + 2 * y1)) / 6


def _along(first: Operand, last: Operand, share: Node) -> Node:
    return lift(first if share is ZERO else last) if share in (ZERO, ONE) else first + (last - first) * share
