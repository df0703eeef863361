"""Exact defuzzification of any piecewise-linear aggregate, by a sweep from left to right.

The corners of all terms cut the range into slabs in which every term is one straight line. That is
done once for given parameters. Each row then adds the points where a line meets its rule's strength
and where one line passes another.

`live` has a row for each rule active in a slab: implication, strength, and end heights before and after implication.
"""

from fuzzylang.arrays import Array, Values
from fuzzylang.compiler.runtime.functions import S_LUKASIEWICZ, S_MAX, T_DRASTIC, T_NILPOTENT, operate
from fuzzylang.compiler.runtime.panels import (
    BY_ROW,
    IMPLICATION,
    STRENGTH,
    TALLY,
    TERM,
    Settings,
    Space,
    another_pass,
    begin,
    critical_level,
    defuzzified,
    is_past_the_middle,
    put,
)
from fuzzylang.compiler.runtime.shapes import POINTS, corners, degree, insert, steps
from fuzzylang.native import (
    cached,
    helper,
    on_stack,
)


@helper
def _outline(shapes: Array, term: int, low: float, high: float, outline: Array) -> int:
    """Write the term's points as x, degree, x, degree ... and return their number."""
    if shapes[term, 0] == POINTS:
        for k in range(int(shapes[term, 1])):
            outline[k] = shapes[term, 2 + k]
        return int(shapes[term, 1]) // 2
    outline[0], outline[2], outline[4], outline[6] = corners(shapes, term, low, high)
    outline[1], outline[3], outline[5], outline[7] = 0.0, 1.0, 1.0, 0.0
    return 4


@helper
def _slabs(shapes: Array, low: float, high: float, step: float, edges: Array, ends: Array, outline: Array) -> int:
    """Fill in the edges and each term's degree at the two ends of each slab, and return the number of slabs."""
    terms = shapes.shape[0]
    edges[0], edges[1], count = low, high, 2
    if step > 0.0:
        for k in range(1, int(steps(low, high, step))):
            count = insert(edges, count, low + k * step)
    else:
        for term in range(terms):
            for k in range(_outline(shapes, term, low, high, outline)):
                count = insert(edges, count, outline[2 * k])
    for term in range(terms):
        size, k = 0 if step > 0.0 else _outline(shapes, term, low, high, outline), 0
        for slab in range(count - 1):
            while k < size and outline[2 * k] <= edges[slab]:
                k += 1
            for side in range(2):
                x = edges[slab + side]
                if step > 0.0:
                    y = degree(shapes, term, x)
                elif k == 0 or k == size:
                    y = outline[1] if k == 0 else outline[2 * size - 1]
                else:
                    x0, y0, x1, y1 = outline[2 * k - 2], outline[2 * k - 1], outline[2 * k], outline[2 * k + 1]
                    y = y1 if x == x1 else y0 + (y1 - y0) * ((x - x0) / (x1 - x0))
                ends[slab, 2 * term + side] = y
    return count - 1


@helper
def _line(tally: Array, x0: float, x1: float, t0: float, t1: float, y0: float, y1: float) -> None:
    """Add the part from t0 to t1 of the line from (x0, y0) to (x1, y1)."""
    a, b = y0 + t0 * (y1 - y0), y0 + t1 * (y1 - y0)
    if t1 > t0:
        put(tally, x0 + t0 * (x1 - x0), x0 + t1 * (x1 - x0), a, 0.5 * (a + b), b)


@helper
def _aggregate(live: Array, active: int, aggregation: int, x0: float, x1: float, tally: Array) -> None:
    """Add the panels of the implied lines' maximum, sum or bounded sum."""
    y0 = y1 = 0.0
    for k in range(active):
        if aggregation != S_MAX:
            y0, y1 = y0 + live[k, 4], y1 + live[k, 5]
        elif live[k, 4] > y0:
            y0, y1 = live[k, 4], live[k, 5]
    if aggregation == S_LUKASIEWICZ and min(y0, y1) < 1.0 < max(y0, y1):
        full_at = x0 + (1.0 - y0) / (y1 - y0) * (x1 - x0)
        _line(tally, x0, full_at, 0.0, 1.0, min(y0, 1.0), 1.0)
        x0, y0 = full_at, 1.0
    if aggregation == S_LUKASIEWICZ:
        y0, y1 = min(y0, 1.0), min(y1, 1.0)
    t = 0.0
    while True:  # Follow the highest line until one that ends higher passes it.
        until, by = 1.0, -1
        for k in range(active if aggregation == S_MAX else 0):
            if live[k, 5] > y1:
                behind = max(y0 - live[k, 4], 0.0)
                crossing = behind / (behind + (live[k, 5] - y1))
                if crossing <= until:
                    until, by = crossing, k
        _line(tally, x0, x1, t, until, y0, y1)
        if by < 0:
            return
        t, y0, y1 = max(t, until), live[by, 4], live[by, 5]


@helper
def _implied(implication: int, strength: float, start: float, end: float) -> tuple[float, float]:
    """The end heights of a line segment after implication. Its midpoint decides which side of a jump it is on."""
    if implication in (T_DRASTIC, T_NILPOTENT):
        if operate(implication, strength, 0.5 * (start + end)) == 0.0:
            return 0.0, 0.0
        return min(strength, start), min(strength, end)
    return operate(implication, strength, start), operate(implication, strength, end)


@cached(BY_ROW)
def sweep(
    shapes: Array, activations: Values, settings: Settings, space: Space, work: Array, into: int, first: int, rows: int
) -> None:
    (aggregation, method, _, low, high, step), (edges, cuts, ends, live) = settings, space
    slabs, tally = _slabs(shapes, low, high, step, edges, ends, cuts), on_stack(1, TALLY)[0]
    for row in range(first, rows):
        begin(tally, method, low, high)
        while another_pass(tally):
            for slab in range(slabs):
                if is_past_the_middle(tally):
                    break
                cuts[0], cuts[1], parts, active = 0.0, 1.0, 2, 0
                for k in range(activations.shape[0]):
                    strength, implication = work[activations[k, STRENGTH], row], activations[k, IMPLICATION]
                    y0, y1 = ends[slab, 2 * activations[k, TERM]], ends[slab, 2 * activations[k, TERM] + 1]
                    if strength > 0.0 and y0 + y1 > 0.0:
                        live[active, 0], live[active, 1] = implication, strength
                        live[active, 2], live[active, 3] = y0, y1
                        active += 1
                        parts = insert(cuts, parts, (critical_level(implication, strength) - y0) / (y1 - y0))
                        if implication == T_NILPOTENT:
                            parts = insert(cuts, parts, (strength - y0) / (y1 - y0))
                left, width = edges[slab], edges[slab + 1] - edges[slab]
                for part in range(parts - 1 if active else 0):
                    t0, t1 = cuts[part], cuts[part + 1]
                    for k in range(active):
                        y0, rise = live[k, 2], live[k, 3] - live[k, 2]
                        live[k, 4], live[k, 5] = _implied(int(live[k, 0]), live[k, 1], y0 + t0 * rise, y0 + t1 * rise)
                    _aggregate(live, active, aggregation, left + t0 * width, left + t1 * width, tally)
        work[into, row] = defuzzified(tally)
