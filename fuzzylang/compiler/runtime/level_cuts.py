"""The exact centroid of clipped terms joined by max, with no grid and no sorting.

At level α a convex term is an interval, and the aggregate is the union of the intervals of the terms
whose strength is above α. By inclusion and exclusion, its area and moment are signed sums over the
sets of terms that overlap, and each set's share depends on a row only through its least strength.
So `cut` describes the sets once for given parameters, and the loops over rows are plain arithmetic.

The ends of a trapezoid's cut are straight lines in s = α. Those of a Gaussian's are straight lines in
s = -sqrt(-2 ln α). A piece is a stretch of s over which a set keeps the same two lines.
"""

import math

import numpy as np

from fuzzylang.arrays import Array, Values
from fuzzylang.compiler.runtime import BLOCK
from fuzzylang.compiler.runtime.arrays import padded
from fuzzylang.compiler.runtime.elementary import log, mills_ratio
from fuzzylang.compiler.runtime.norms import T_PRODUCT, s_max, t_min
from fuzzylang.compiler.runtime.shapes import GAUSSIAN, corners
from fuzzylang.native import (
    CONSTANT_CODES,
    CONSTANT_MATRIX,
    INTEGER,
    MATRIX,
    NOTHING,
    REAL,
    cached,
    helper,
    inlined,
    multiply_add,
    on_stack,
    spliced,
)

MOST_TERMS = 48
ALWAYS_FITS = 5  # The sets of this many terms cannot have more pieces than MOST_PIECES.
MOST_PIECES = 192
# Columns of a piece. Its set is FIRST, LAST and the bits of OTHERS. The width of its cut is
# W0 + W1 s, and the moment about the middle of the range is M0 + M1 s + M2 s^2, both with the set's sign.
FIRST, LAST, OTHERS, START, END, W0, W1, M0, M1, M2, PIECE = range(11)
_DEEPEST = -39.0  # The s of a Gaussian where α underflows.


@helper
def _outermost(lines: Array, side: int, members: int, s: float, half: float) -> tuple[float, float]:
    """Of the members' ends on one side and the range's own, the line that is furthest in at s."""
    intercept, slope, term = -half, 0.0, 0
    while members >> term:
        if members >> term & 1:
            a, b = lines[term, side], lines[term, side + 1]
            gain = (a - intercept) + (b - slope) * s
            if gain > 0.0 or (gain == 0.0 and b > slope):
                intercept, slope = a, b
        term += 1
    return intercept, slope


@helper
def _overtaking(lines: Array, side: int, members: int, intercept: float, slope: float, end: float) -> tuple[float, int]:
    """Where, before `end`, a steeper line first passes this one, and whose line that is."""
    term, by = 0, -1
    while members >> term:
        a, b = lines[term, side], lines[term, side + 1]
        if members >> term & 1 and b > slope and a + b * end > intercept + slope * end:
            end, by = t_min((intercept - a) / (b - slope), end), term
        term += 1
    return end, by


@cached(INTEGER(CONSTANT_MATRIX, REAL, REAL, INTEGER, MATRIX))
def cut(shapes: Array, low: float, high: float, overlaps: int, pieces: Array) -> int:
    """Fill `pieces` and return their number, or -1 if there are too many. Without `overlaps`, sets have one term."""
    terms, middle, half = shapes.shape[0], 0.5 * (low + high), 0.5 * (high - low)
    bottom, top = (_DEEPEST, 0.0) if shapes[0, 0] == GAUSSIAN else (0.0, 1.0)
    # Each term's left end, and its right end mirrored, so that both rise with s.
    lines = on_stack(MOST_TERMS, 4)
    for term in range(terms):
        if shapes[0, 0] == GAUSSIAN:
            centre, width = shapes[term, 2] - middle, shapes[term, 3]
            lines[term, 0], lines[term, 1], lines[term, 2], lines[term, 3] = centre, width, -centre, width
        else:
            a, b, c, d = corners(shapes, term, low, high)
            lines[term, 0], lines[term, 1], lines[term, 2], lines[term, 3] = a - middle, b - a, middle - d, d - c

    # Depth first through the sets. One whose terms do not overlap has no larger set worth visiting.
    count, members, first, last, sign = 0, 1, 0, 0, 1.0
    while True:
        s, before = bottom, count
        l0, l1 = _outermost(lines, 0, members, s, half)
        r0, r1 = _outermost(lines, 2, members, s, half)
        while s < top and (l0 + r0) + (l1 + r1) * s < 0.0:
            end = top if (l0 + r0) + (l1 + r1) * top <= 0.0 else -(l0 + r0) / (l1 + r1)
            end, on_left = _overtaking(lines, 0, members, l0, l1, end)
            end, on_right = _overtaking(lines, 2, members, r0, r1, end)
            if end > s:
                if count == pieces.shape[0]:
                    return -1
                w0, w1, c0, c1 = -sign * (l0 + r0), -sign * (l1 + r1), 0.5 * (l0 - r0), 0.5 * (l1 - r1)
                pieces[count, FIRST], pieces[count, LAST] = first, last
                pieces[count, OTHERS] = members & ~(1 << first | 1 << last)
                pieces[count, START], pieces[count, END], pieces[count, W0], pieces[count, W1] = s, end, w0, w1
                pieces[count, M0], pieces[count, M1], pieces[count, M2] = w0 * c0, w0 * c1 + w1 * c0, w1 * c1
                count, s = count + 1, end
            if on_right >= 0:
                r0, r1 = lines[on_right, 2], lines[on_right, 3]
            elif on_left >= 0:
                l0, l1 = lines[on_left, 0], lines[on_left, 1]
            else:
                break
        if last == terms - 1:  # Step back to the term before this one, and move that on.
            members ^= 1 << last
            if members == 0:
                return count
            while not members >> last & 1:
                last -= 1
            members, sign = members ^ 1 << last, -sign
        elif count > before and overlaps:
            sign = -sign
        else:
            members ^= 1 << last
        last += 1
        first = first if members else last
        members |= 1 << last


@helper
def _least(work: Array, base: int, pieces: Array, piece: int, spare: int, rows: int) -> np.uint64:
    """The row of `work` with the least of a set's values, leaving out its last term's."""
    source, others, term = np.uint64(base + int(pieces[piece, FIRST])), int(pieces[piece, OTHERS]), 0
    while others >> term:
        if others >> term & 1:
            other, target = np.uint64(base + term), np.uint64(spare)
            # Two spare rows take turns, because a loop that reads the row it writes is not vectorised.
            target = np.uint64(spare + 1) if source == target else target
            for i in range(rows):
                work[target, i] = t_min(work[source, i], work[other, i])
            source = target
        term += 1
    return source


@spliced
def _clear(sums: Array, rows: int) -> None:
    for i in range(rows):
        sums[0, i] = sums[1, i] = 0.0


@spliced
def _store(sums: Array, work: Array, into: int, rows: int) -> None:
    for i in range(rows):
        work[np.uint64(into), i], work[np.uint64(into + 1), i] = sums[0, i], sums[1, i]


@spliced
def _add_clipped(pieces: Array, k: int, work: Array, one: np.uint64, other: np.uint64, sums: Array, rows: int) -> None:
    """Add a piece of straight sides, up to the lesser of the levels in two rows of `work`."""
    s, length = pieces[k, START], pieces[k, END] - pieces[k, START]
    a1, a2 = pieces[k, W0] + s * pieces[k, W1], 0.5 * pieces[k, W1]
    m1 = pieces[k, M0] + s * (pieces[k, M1] + s * pieces[k, M2])
    m2, m3 = 0.5 * pieces[k, M1] + s * pieces[k, M2], pieces[k, M2] * (1.0 / 3.0)
    for i in range(rows):
        t = t_min(s_max(t_min(work[one, i], work[other, i]) - s, 0.0), length)
        sums[0, i] = multiply_add(t, multiply_add(t, a2, a1), sums[0, i])
        sums[1, i] = multiply_add(t, multiply_add(t, multiply_add(t, m3, m2), m1), sums[1, i])


@cached(NOTHING(CONSTANT_MATRIX, INTEGER, MATRIX, INTEGER, INTEGER, INTEGER, INTEGER))
def integrate_trapezoids(pieces: Array, count: int, work: Array, base: int, spare: int, into: int, rows: int) -> None:
    """Given strengths in the rows of `work` from `base` on, put the area in row `into`, then the moment."""
    sums = on_stack(2, BLOCK)
    rows = padded(rows)
    _clear(sums, rows)
    for k in range(count):
        one, other = _least(work, base, pieces, k, spare, rows), np.uint64(base + int(pieces[k, LAST]))
        _add_clipped(pieces, k, work, one, other, sums, rows)
    _store(sums, work, into, rows)


@inlined
def _gaussian_integrals(level: float, z: float) -> tuple[float, float]:
    """The integrals of z and z^2 over α from 0 to `level`, where z = sqrt(-2 ln α)."""
    return level * (z + mills_ratio(z)), level * (z * z + 2.0)


@cached(NOTHING(CONSTANT_MATRIX, INTEGER, MATRIX, INTEGER, INTEGER, INTEGER, INTEGER, INTEGER))
def integrate_gaussians(
    pieces: Array, count: int, work: Array, base: int, terms: int, spare: int, into: int, rows: int
) -> None:
    """As for trapezoids. The rows after the strengths take the two integrals of each, which rise with it."""
    sums = on_stack(2, BLOCK)
    rows = padded(rows)
    for term in range(base, base + terms):
        levels, first, second = np.uint64(term), np.uint64(term + terms), np.uint64(term + 2 * terms)
        for i in range(rows):
            z = t_min(math.sqrt(s_max(-2.0 * log(work[levels, i]), 0.0)), -_DEEPEST)
            work[first, i], work[second, i] = _gaussian_integrals(work[levels, i], z)
    _clear(sums, rows)
    for k in range(count):
        z0, z1 = -pieces[k, START], -pieces[k, END]
        level0, level1 = math.exp(-0.5 * z0 * z0), math.exp(-0.5 * z1 * z1)
        starts, ends = (level0, *_gaussian_integrals(level0, z0)), (level1, *_gaussian_integrals(level1, z1))
        widths, moments = (pieces[k, W0], -pieces[k, W1], 0.0), (pieces[k, M0], -pieces[k, M1], pieces[k, M2])
        for power in range(3):
            at = base + power * terms
            one, other = _least(work, at, pieces, k, spare, rows), np.uint64(at + int(pieces[k, LAST]))
            start, length, a, m = starts[power], ends[power] - starts[power], widths[power], moments[power]
            for i in range(rows):
                t = t_min(s_max(t_min(work[one, i], work[other, i]) - start, 0.0), length)
                sums[0, i], sums[1, i] = multiply_add(t, a, sums[0, i]), multiply_add(t, m, sums[1, i])
    _store(sums, work, into, rows)


@helper
def _powers(s: float, gaussian: int) -> tuple[float, float, float]:
    """The integrals of 1, s and s^2 over α, from 0 up to this s."""
    if not gaussian:
        return s, 0.5 * s * s, s * s * s / 3.0
    level = math.exp(-0.5 * s * s)
    first, second = _gaussian_integrals(level, -s)
    return level, -first, second


@cached(NOTHING(CONSTANT_MATRIX, INTEGER, INTEGER, CONSTANT_CODES, MATRIX, INTEGER, INTEGER))
def integrate_sum(
    pieces: Array, count: int, gaussian: int, activations: Values, work: Array, into: int, rows: int
) -> None:
    """For terms that are added up. Each activation is a row of `work`, a term and an implication, which is
    the product or, with straight sides, the minimum.
    """
    sums = on_stack(2, BLOCK)
    rows = padded(rows)
    _clear(sums, rows)
    for k in range(count):
        start, end = _powers(pieces[k, START], gaussian), _powers(pieces[k, END], gaussian)
        plain, first, second = end[0] - start[0], end[1] - start[1], end[2] - start[2]
        area = pieces[k, W0] * plain + pieces[k, W1] * first
        moment = pieces[k, M0] * plain + pieces[k, M1] * first + pieces[k, M2] * second
        for j in range(activations.shape[0]):
            row = np.uint64(activations[j, 0])
            if activations[j, 1] != pieces[k, LAST]:
                continue
            if activations[j, 2] != T_PRODUCT:
                _add_clipped(pieces, k, work, row, row, sums, rows)
                continue
            for i in range(rows):
                sums[0, i] = multiply_add(work[row, i], area, sums[0, i])
                sums[1, i] = multiply_add(work[row, i], moment, sums[1, i])
    _store(sums, work, into, rows)
