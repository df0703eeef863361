"""Defuzzification where the aggregate is curved, by adaptive Simpson's rule.

Each term only rises or only falls from one knot to the next.
"""

import math

from fuzzylang.arrays import Array, Values
from fuzzylang.compiler.runtime.functions import S_MAX, S_NILPOTENT, T_NILPOTENT, between, hedge, operate
from fuzzylang.compiler.runtime.panels import (
    BISECTOR,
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
    put,
)
from fuzzylang.compiler.runtime.shapes import (
    POINTS,
    WITH_SUMMITS,
    degree,
    insert,
    step_cell,
    steps,
    term_knots,
)
from fuzzylang.native import cached, helper, on_stack

_ALL = _ALONE = 0 - 1  # In place of a term.
_DEEPEST = 48
_MOST_HALVINGS = 20_000  # Of one stretch, at the full precision.
# What describes one row's aggregate: shapes, its fired activations (term, implication, strength),
# their number, the aggregation, and the range's low, high and step.
Aggregate = tuple[Array, Array, int, int, float, float, float]


@helper
def _first_hedge(shapes: Array, term: int) -> int:
    """The place in the term's row where its hedges would start."""
    return 2 + max(int(shapes[term, 1]), 4)


@helper
def _has_hedge(shapes: Array, term: int, place: int) -> bool:
    return bool(place < shapes.shape[1] and shapes[term, place] > 0.0)


@helper
def _unhedged(aggregate: Aggregate, term: int, x: float) -> float:
    shapes, _, _, _, low, high, step = aggregate
    if step == 0.0:
        return degree(shapes, term, x)
    left, right, along = step_cell(x, low, high, step)
    return between(degree(shapes, term, left), degree(shapes, term, right), along)


@helper
def _degree(aggregate: Aggregate, term: int, x: float) -> float:
    shapes, result = aggregate[0], _unhedged(aggregate, term, x)
    place = _first_hedge(shapes, term)
    while _has_hedge(shapes, term, place):
        result, place = hedge(int(shapes[term, place]), result, shapes[term, place + 1]), place + 2
    return result


@helper
def _implied(aggregate: Aggregate, k: int, x: float) -> float:
    fired = aggregate[1]
    return operate(int(fired[k, 1]), fired[k, 2], _degree(aggregate, int(fired[k, 0]), x))


@helper
def _height(aggregate: Aggregate, term: int, x: float) -> float:
    """The membership at x of one term without its hedges, or of the aggregate if `term` is negative."""
    if term >= 0:
        return _unhedged(aggregate, term, x)
    _, _, active, aggregation, _, _, _ = aggregate
    total = 0.0
    for k in range(active):
        total = operate(aggregation, total, _implied(aggregate, k, x))
    return total


@helper
def _summit(aggregate: Aggregate, term: int, start: float, end: float) -> float:
    """The highest point between two others, or NaN if it is no higher than they are."""
    left, right = start, end
    for _ in range(32):
        middle, nudge = 0.5 * (left + right), 0.05 * (right - left)
        if _height(aggregate, term, middle - nudge) < _height(aggregate, term, middle + nudge):
            left = middle - nudge
        else:
            right = middle + nudge
    ends = max(_height(aggregate, term, start), _height(aggregate, term, end))
    return left if _height(aggregate, term, left) > ends * (1.0 + 1e-13) else math.nan


@helper
def _knots(aggregate: Aggregate, knots: Array) -> int:
    shapes, _, _, _, low, high, step = aggregate
    knots[0], knots[1], count = low, high, 0 + 2
    if step > 0.0:
        for k in range(1, int(steps(low, high, step))):
            count = insert(knots, count, low + k * step)
        return count
    for term in range(shapes.shape[0]):
        count = term_knots(shapes, term, knots, count)
        if WITH_SUMMITS >> int(shapes[term, 0]) & 1:
            for k in range(count - 2, -1, -1):
                count = insert(knots, count, _summit(aggregate, term, knots[k], knots[k + 1]))
    return count


@helper
def _probe(aggregate: Aggregate, one: int, other: int, x: float) -> float:
    """A fired term's degree, or, if there is another, the sum of the two as their rules imply them."""
    fired = aggregate[1]
    if other < 0:
        return _degree(aggregate, int(fired[one, 0]), x)
    return _implied(aggregate, one, x) + _implied(aggregate, other, x)


@helper
def _crossing(aggregate: Aggregate, one: int, other: int, level: float, left: float, right: float) -> float:
    """Where `_probe` crosses a level between two knots, by bisection, or NaN if it does not."""
    left, right = math.nextafter(left, math.inf), math.nextafter(right, -math.inf)
    first, last = _probe(aggregate, one, other, left), _probe(aggregate, one, other, right)
    if not min(first, last) < level < max(first, last):
        return math.nan
    for _ in range(50):
        middle = 0.5 * (left + right)
        if (_probe(aggregate, one, other, middle) < level) == (first < level):
            left = middle
        else:
            right = middle
    return right if first < level else left


@helper
def _edges(aggregate: Aggregate, knots: Array, knot_count: int, edges: Array) -> int:
    """The knots, the points where a fired term is clipped, and those where the aggregate jumps."""
    _, fired, active, aggregation, _, _, _ = aggregate
    for k in range(knot_count):
        edges[k] = knots[k]
    count = knot_count
    for k in range(knot_count - 1):
        for j in range(active):
            implication, strength = int(fired[j, 1]), fired[j, 2]
            for level in (critical_level(implication, strength), strength if implication == T_NILPOTENT else 0.0):
                if 0.0 < level < 1.0:
                    count = insert(edges, count, _crossing(aggregate, j, _ALONE, level, knots[k], knots[k + 1]))
    for k in range(count - 2 if aggregation == S_NILPOTENT else -1, -1, -1):
        left, right = edges[k], edges[k + 1]
        for one in range(active):
            for other in range(one if count + one < edges.shape[0] else 0):
                count = insert(edges, count, _crossing(aggregate, one, other, 1.0, left, right))
    return count


@helper
def _push(stack: Array, depth: int, x0: float, x1: float, y0: float, middle: float, y1: float) -> int:
    stack[depth, 0], stack[depth, 1], stack[depth, 2], stack[depth, 3], stack[depth, 4] = x0, x1, y0, middle, y1
    return depth + 1


@helper
def _refine(aggregate: Aggregate, start: float, end: float, tolerance: float, peaks: bool, tally: Array) -> None:
    """Halve a stretch until Simpson's rule settles on each part, and add the parts as panels."""
    stack = on_stack(_DEEPEST, 5)
    inset = min(2e-15 * max(abs(start), abs(end), end - start), 0.25 * (end - start))  # Stay off a jump.
    y0, y4 = _height(aggregate, _ALL, start + inset), _height(aggregate, _ALL, end - inset)
    depth = _push(stack, 0, start, end, y0, _height(aggregate, _ALL, 0.5 * (start + end)), y4)
    halvings = 0
    while depth:
        depth -= 1
        x0, x4, y0, y2, y4 = stack[depth, 0], stack[depth, 1], stack[depth, 2], stack[depth, 3], stack[depth, 4]
        x2, width = 0.5 * (x0 + x4), x4 - x0
        y1, y3 = _height(aggregate, _ALL, x0 + 0.25 * width), _height(aggregate, _ALL, x0 + 0.75 * width)
        # The third difference also counts: the fourth alone can vanish by chance at a kink.
        rough = max(abs(y0 - 4.0 * (y1 + y3) + 6.0 * y2 + y4), 1e-3 * abs(y4 - y0 - 2.0 * (y3 - y1)))
        if rough * width > tolerance and width > 8.0 * inset and depth < _DEEPEST - 2:
            depth = _push(stack, _push(stack, depth, x2, x4, y2, y3, y4), x0, x2, y0, y1, y2)
            halvings += 1
            if halvings > _MOST_HALVINGS:  # The tolerance is below the rounding of the heights, which never settles.
                tolerance *= 1.02
            continue
        summit = _summit(aggregate, _ALL, x0, x4) if peaks and 2.0 * y2 > y0 + y4 else math.nan
        if summit == summit:
            x2, y2 = summit, _height(aggregate, _ALL, summit)
            y1, y3 = _height(aggregate, _ALL, 0.5 * (x0 + x2)), _height(aggregate, _ALL, 0.5 * (x2 + x4))
        put(tally, x0, x2, y0, y1, y2)
        put(tally, x2, x4, y2, y3, y4)


@helper
def _on_grid(aggregate: Aggregate, points: int) -> float:
    _, _, _, _, low, high, _ = aggregate
    total = moment = 0.0
    for k in range(points):
        x = low + k * ((high - low) / (points - 1)) if k < points - 1 else high
        y = _height(aggregate, _ALL, x)
        total, moment = total + y, moment + x * y
    return moment / total


@cached(BY_ROW)
def quadrature(
    shapes: Array, activations: Values, settings: Settings, space: Space, work: Array, into: int, first: int, rows: int
) -> None:
    (aggregation, method, grid, low, high, step), (knots, edges, _, fired) = settings, space
    knot_count = 0 + 2 if grid else _knots((shapes, fired, 0, aggregation, low, high, step), knots)
    tally, straight = on_stack(1, TALLY)[0], True
    for term in range(shapes.shape[0]):
        straight &= (step > 0.0 or shapes[term, 0] <= POINTS) and not _has_hedge(
            shapes, term, _first_hedge(shapes, term)
        )
    # Straight terms get here with a curved operator or a jump, and are held to the tighter standard.
    precision = 1e-13 if straight else 3e-7 if method < BISECTOR else 1e-11
    peaks = method > BISECTOR and aggregation != S_MAX
    for row in range(first, rows):
        active = 0
        for k in range(activations.shape[0]):
            fired[active, 0], fired[active, 1] = activations[k, TERM], activations[k, IMPLICATION]
            fired[active, 2] = work[activations[k, STRENGTH], row]
            active += 1 if fired[active, 2] > 0.0 else 0
        aggregate = (shapes, fired, active, aggregation, low, high, step)
        if grid:
            work[into, row] = _on_grid(aggregate, grid)
            continue
        edge_count, rough_area = _edges(aggregate, knots, knot_count, edges), 0.0
        for k in range(edge_count - 1):
            rough_area += (edges[k + 1] - edges[k]) * _height(aggregate, _ALL, 0.5 * (edges[k] + edges[k + 1]))
        begin(tally, method, low, high)
        while another_pass(tally):
            for k in range(edge_count - 1):
                _refine(aggregate, edges[k], edges[k + 1], max(precision * rough_area, 1e-320), peaks, tally)
        work[into, row] = defuzzified(tally)
