"""Points that cut an output's range, laid at each term's own scale so that no term can hide between them."""

import math

from fuzzylang.arrays import Array
from fuzzylang.compiler.runtime.shapes import (
    ARC,
    BELL,
    CONCAVE,
    COSINE,
    GAUSSIAN,
    GAUSSIAN_PRODUCT,
    PI_SHAPE,
    POINTS,
    S_SHAPE,
    SIGMOID,
    SIGMOID_DIFFERENCE,
    SIGMOID_PRODUCT,
    SPIKE,
)
from fuzzylang.native import helper

_DOUBLINGS = 56  # `passes.centroids` allows for as many.


@helper
def insert(edges: Array, count: int, x: float) -> int:
    """Add x to the rising `edges` if it is new and lies between the first and the last."""
    if not edges[0] < x < edges[count - 1] or count == edges.shape[0]:
        return count
    at = count - 1
    while edges[at - 1] > x:
        at -= 1
    if edges[at - 1] == x:
        return count
    for k in range(count, at, -1):
        edges[k] = edges[k - 1]
    edges[at] = x
    return count + 1


@helper
def _around(knots: Array, count: int, centre: float, scale: float, reach: float) -> int:
    count, distance = insert(knots, count, centre), scale
    furthest = min(reach * scale, max(centre - knots[0], knots[count - 1] - centre))
    for _ in range(_DOUBLINGS):
        if distance > furthest:
            break
        count = insert(knots, insert(knots, count, centre - distance), centre + distance)
        distance *= 2.0
    return count


@helper
def term_knots(shapes: Array, term: int, knots: Array, count: int) -> int:
    """Add a term's corners, kinks and centres, and points at every doubling of its scale from each centre."""
    kind, size = shapes[term, 0], int(shapes[term, 1])
    if kind <= POINTS or S_SHAPE <= kind <= PI_SHAPE or kind >= ARC:
        for k in range(0, size, 2 if kind == POINTS else 1):
            count = insert(knots, count, shapes[term, 2 + k])
            if kind > POINTS and k % 2:
                count = insert(knots, count, 0.5 * (shapes[term, 1 + k] + shapes[term, 2 + k]))
        return count
    for k in range(2, 6 if kind in (GAUSSIAN_PRODUCT, SIGMOID_DIFFERENCE, SIGMOID_PRODUCT) else 4, 2):
        centre, scale, reach = shapes[term, k], shapes[term, k + 1], math.inf
        if kind in (GAUSSIAN, GAUSSIAN_PRODUCT):
            reach = 64.0
        elif SIGMOID <= kind <= SIGMOID_PRODUCT:
            scale = 1.0 / abs(scale)
        elif kind == COSINE:
            scale, reach = 0.25 * scale, 2.0
        elif kind == SPIKE:
            scale *= 0.1
        elif kind == CONCAVE:
            centre, scale = scale, abs(scale - centre)
        elif kind == BELL:
            scale *= 0.5
        count = _around(knots, count, centre, scale, reach)
    if kind == SIGMOID_DIFFERENCE:  # Where the two are equal, their distance has a kink.
        a, s, b, t = shapes[term, 2], shapes[term, 3], shapes[term, 4], shapes[term, 5]
        count = insert(knots, count, (s * a - t * b) / (s - t))
    return count
