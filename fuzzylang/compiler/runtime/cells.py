"""Piecewise-quadratic approximation of an output's terms on shared cells, fitted once for given parameters.

A panel is two cells, with five samples of each term. Panels start between the knots and are divided until the
error in each term's area is small beside the area that is left when the term is clipped at that height. So the
fit stays good in the tails, down to a floor: a share of the term's top.

A parabola is kept as its three Bernstein coefficients, and only rises or only falls in its cell. Its foot is
its lower end, from which it is integrated so that a faint tail keeps its digits. A position is the number of a cell
plus the share of it that lies to the left.
"""

import math

import numpy as np

from fuzzylang.arrays import Array
from fuzzylang.compiler.runtime.arrays import padded
from fuzzylang.compiler.runtime.elementary import sine
from fuzzylang.compiler.runtime.functions import bell, clamp, gaussian, s_max, sigmoid, t_min
from fuzzylang.compiler.runtime.shapes import BELL, COSINE, GAUSSIAN, SIGMOID, degree, term_knots
from fuzzylang.native import helper, inlined, on_stack

MOST_TERMS = 48  # As in `passes.centroids`.
# Panels, cells and slabs are tables of one form: for each, a record for every term and then one of its OWN.
RECORD, OWN = 8, -1
# A term in a cell. `runtime.slabs` fills in its integrals as far as the foot. LEFT counts from the range's low end.
Y0, Y1, Y2, LEFT, WIDTH, FOOT_AREA, FOOT_MOMENT = range(7)
# A term as a whole: its highest sample and where that is, and lower bounds on its area, in all and in settled panels.
TOP, TOP_AT, AREA, _SETTLED = range(4)
_START, _END, _NEXT = range(3)  # A panel's own record. Panels form a linked list, from left to right.
_BATCH = 25  # Their samples fit in 128 numbers.
_ULP = 2.0**-52


@inlined
def height(cells: Array, cell: int, term: int, t: float) -> float:
    y0, y1, y2, rest = cells[cell, term, Y0], cells[cell, term, Y1], cells[cell, term, Y2], 1.0 - t
    return float(rest * (rest * y0 + 2.0 * t * y1) + t * t * y2)


@inlined
def integrals_from_foot(cells: Array, cell: int | np.uint64, term: int, t: float) -> tuple[float, float, float]:
    """The x that is a share t into a cell from the term's foot, and the term's area and moment as far as that."""
    y0, y1, y2 = cells[cell, term, Y0], cells[cell, term, Y1], cells[cell, term, Y2]
    left, width = cells[cell, term, LEFT], cells[cell, term, WIDTH]
    foot, run = left + width if y0 > y2 else left, t * (-width if y0 > y2 else width)
    least = t_min(y0, y2)
    rise, bend = t * (y1 - least), t * t * (y0 - 2.0 * y1 + y2)
    area = run * (least + rise + bend * (1.0 / 3.0))
    moment = foot * area + run * run * (0.5 * least + rise * (2.0 / 3.0) + 0.25 * bend)
    return foot + run, cells[cell, term, FOOT_AREA] + area, cells[cell, term, FOOT_MOMENT] + moment


@inlined
def integrals(cells: Array, cell: int, term: int, t: float) -> tuple[float, float, float]:
    """As `integrals_from_foot`, but with t measured from the cell's left edge."""
    return integrals_from_foot(cells, cell, term, 1.0 - t if cells[cell, term, Y0] > cells[cell, term, Y2] else t)


@inlined
def falling_root(g0: float, g1: float, g2: float) -> float:
    """Where a parabola passes downwards through 0, or if it never does, where it is closest. It may be NaN."""
    scale = 1.0 / (abs(g0) + abs(g1) + abs(g2))  # The squares must not underflow.
    g0, g1, g2 = g0 * scale, g1 * scale, g2 * scale
    fall, root = g0 - g1, math.sqrt(s_max(g1 * g1 - g0 * g2, 0.0))
    return g0 / (fall + root) if fall > 0.0 else (fall - root) / (fall - g1 + g2)


@helper
def _degrees(shapes: Array, term: int, xs: Array, ys: Array, count: int) -> None:
    """Fill `ys` with a term's membership at `xs`. The commonest shapes have loops of their own, which vectorise."""
    kind, a, b, c = shapes[term, 0], shapes[term, 2], shapes[term, 3], shapes[term, 4]
    if kind == GAUSSIAN:
        for i in range(padded(count)):
            ys[i] = gaussian(xs[i], a, b)
    elif kind == BELL:
        for i in range(padded(count)):
            ys[i] = bell(xs[i], a, b, c)
    elif kind == SIGMOID:
        for i in range(padded(count)):
            ys[i] = sigmoid(xs[i], a, b)
    elif kind == COSINE:
        for i in range(padded(count)):
            ys[i] = sine(math.pi * s_max(0.5 - abs(xs[i] - a) / b, 0.0)) ** 2
    else:
        for i in range(count):
            ys[i] = degree(shapes, term, xs[i])


@inlined
def _lower_area(panels: Array, panel: int, term: int) -> float:
    total = 0.0
    for k in range(4):
        total += t_min(panels[panel, term, k], panels[panel, term, k + 1])
    return float(0.25 * total * (panels[panel, OWN, _END] - panels[panel, OWN, _START]))


@helper
def _sample(shapes: Array, panels: Array, first: int, count: int, totals: Array) -> None:
    """Sample the panels that are not settled yet, and bring the totals up to date."""
    xs, ys = on_stack(1, 128)[0], on_stack(1, 128)[0]
    for term in range(shapes.shape[0]):
        totals[term, AREA] = totals[term, _SETTLED]
    for batch in range(first, count, _BATCH):
        size = min(_BATCH, count - batch)
        for k in range(size):
            start, end = panels[batch + k, OWN, _START], panels[batch + k, OWN, _END]
            inset = t_min(_ULP * s_max(abs(start), abs(end)), 0.25 * (end - start))  # Stay off a jump.
            xs[5 * k], xs[5 * k + 4] = start + inset, end - inset
            for i in range(1, 4):
                xs[5 * k + i] = start + 0.25 * i * (end - start)
        for i in range(5 * size, padded(5 * size)):
            xs[i] = xs[0]
        for term in range(shapes.shape[0]):
            _degrees(shapes, term, xs, ys, 5 * size)
            top, top_at, area = totals[term, TOP], totals[term, TOP_AT], totals[term, AREA]
            for k in range(size):
                for i in range(5):
                    panels[batch + k, term, i] = ys[5 * k + i]
                    if ys[5 * k + i] > top:
                        top, top_at = ys[5 * k + i], xs[5 * k + i]
                area += _lower_area(panels, batch + k, term)
            totals[term, TOP], totals[term, TOP_AT], totals[term, AREA] = top, top_at, area


@inlined
def _control(start: float, middle: float, end: float) -> tuple[float, float]:
    """The middle Bernstein coefficient of a monotone parabola, and its distance from the interpolating one's."""
    through = 2.0 * middle - 0.5 * (start + end)
    control = clamp(through, t_min(start, end), s_max(start, end))
    return control, abs(control - through)


@inlined
def _excess(panels: Array, panel: int, term: int, totals: Array, precision: float, floor: float) -> float:
    """The error in a term's area over a panel, as a multiple of what is allowed."""
    start, end, y = panels[panel, OWN, _START], panels[panel, OWN, _END], panels[panel, term]
    least = t_min(t_min(t_min(y[0], y[1]), t_min(y[2], y[3])), y[4])
    most = s_max(s_max(s_max(y[0], y[1]), s_max(y[2], y[3])), y[4])
    # The third difference bounds the error in part of a cell. The fourth is that of whole cells, which adds up.
    third, fourth = y[4] - y[0] - 2.0 * (y[3] - y[1]), y[0] - 4.0 * (y[1] + y[3]) + 6.0 * y[2] + y[4]
    turning = _control(y[0], y[1], y[2])[1] + _control(y[2], y[3], y[4])[1]
    error = abs(third) * (1.0 / 192.0) + abs(fourth) * (1.0 / 45.0) + turning * (1.0 / 6.0)
    area, top_at = totals[term, AREA], totals[term, TOP_AT]
    clipped = least * s_max(area / totals[term, TOP], s_max(start - top_at, top_at - end))
    unavoidable = 4.0 * _ULP * s_max(abs(start), abs(end)) * (most - least)  # From the rounding of x.
    allowed = precision * s_max(t_min(clipped, area), floor * area) + unavoidable + 1e-300
    return float(error * (end - start) / allowed)


@helper
def _divide(panels: Array, panel: int, parts: int, count: int) -> None:
    """Split a panel and append its parts. The panel stays in the list before them, with no width."""
    start, end, following = panels[panel, OWN, _START], panels[panel, OWN, _END], panels[panel, OWN, _NEXT]
    panels[panel, OWN, _END], panels[panel, OWN, _NEXT] = start, count
    step = (end - start) / parts
    for k in range(parts):
        own = panels[count + k, OWN]
        own[_START], own[_END], own[_NEXT] = start + k * step, start + (k + 1) * step, count + k + 1
    panels[count + parts - 1, OWN, _END], panels[count + parts - 1, OWN, _NEXT] = end, following


@helper
def _refine(shapes: Array, panels: Array, count: int, totals: Array, precision: float, floor: float) -> bool:
    """Divide the panels round by round, so that many are sampled at a time. False if they run out of room."""
    first, terms = 0, shapes.shape[0]
    while first < count:
        _sample(shapes, panels, first, count, totals)
        sampled = count
        for panel in range(first, sampled):
            excess = 0.0
            for term in range(terms):
                excess = s_max(_excess(panels, panel, term, totals, precision, floor), excess)
            if excess <= 1.0:
                for term in range(terms):
                    totals[term, _SETTLED] += _lower_area(panels, panel, term)
                continue
            parts = int(t_min(1.0 + 1.1 * math.sqrt(math.sqrt(excess)), 6.0))  # The error goes as the fourth power.
            if count + parts > panels.shape[0]:
                return False
            _divide(panels, panel, parts, count)
            count += parts
        first = sampled
    return True


@helper
def _lay_out(panels: Array, low: float, totals: Array, negligible: float, cells: Array) -> int:
    """Turn the panels into cells. A term is 0 in those where its height is a negligible share of its area."""
    panel = count = 0
    while panel >= 0:
        start, width = panels[panel, OWN, _START], 0.5 * (panels[panel, OWN, _END] - panels[panel, OWN, _START])
        for half in range(2 if width > 0.0 else 0):
            if count == cells.shape[0]:
                return -1
            for term in range(totals.shape[0]):
                y0, middle, y2 = (
                    panels[panel, term, 2 * half],
                    panels[panel, term, 2 * half + 1],
                    panels[panel, term, 2 * half + 2],
                )
                if s_max(y0, y2) <= negligible * totals[term, AREA]:
                    y0 = y2 = 0.0
                cell = cells[count, term]
                cell[Y0], cell[Y1], cell[Y2] = y0, _control(y0, middle, y2)[0], y2
                cell[LEFT], cell[WIDTH] = (start - low) + half * width, width
            count += 1
        panel = int(panels[panel, OWN, _NEXT])
    return count


@helper
def fit(
    shapes: Array,
    limits: tuple[float, float],
    accuracy: tuple[float, float],
    knots: Array,
    panels: Array,
    totals: Array,
    cells: Array,
) -> int:
    """Fill `cells` and each term's `totals` to a precision and a floor. Return the cells' number, or -1 if too many."""
    (low, high), (precision, floor) = limits, accuracy
    knots[0], knots[1], count = low, high, 0 + 2
    for term in range(shapes.shape[0]):
        count = term_knots(shapes, term, knots, count)
        totals[term, TOP] = totals[term, TOP_AT] = totals[term, _SETTLED] = 0.0
    if count > panels.shape[0]:
        return -1
    for k in range(count - 1):
        own = panels[k, OWN]
        own[_START], own[_END], own[_NEXT] = knots[k], knots[k + 1], k + 1 if k < count - 2 else -1
    if not _refine(shapes, panels, count - 1, totals, precision, floor):
        return -1
    return _lay_out(panels, low, totals, 0.1 * precision * floor / (high - low), cells)
