"""The exact centroid of trapezoidal or Gaussian terms under max or sum, from α-cuts, with no grid and no sorting.

At level α a convex term is an interval, and under max the aggregate is the union of the intervals of the terms
whose strength is above α. By inclusion and exclusion, its area and moment are signed sums over the
sets of terms that overlap, and each set's share depends on a row only through its least strength.
So `cut` describes the sets once for given parameters, and the loops over rows are plain arithmetic.

The ends of a trapezoid's cut are straight lines in s = α. Those of a Gaussian's are straight lines in
s = -sqrt(-2 ln α). A piece is a stretch of s over which a set keeps the same two lines.
"""

import math

import numpy as np
from numba import types

from fuzzylang.arrays import Array, Values
from fuzzylang.compiler.runtime import BLOCK
from fuzzylang.compiler.runtime.arrays import padded
from fuzzylang.compiler.runtime.elementary import mills_ratio
from fuzzylang.compiler.runtime.functions import T_PRODUCT, clamp, gaussian_integral, s_max, t_min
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
    multiply_add,
    on_stack,
    spliced,
)

MOST_TERMS = 48
MOST_PIECES = 192
# Columns of a piece. Its set is FIRST, LAST and the bits of OTHERS. The width of its cut is
# W0 + W1 s, and the moment about the middle of the range is M0 + M1 s + M2 s^2, both with the set's sign.
FIRST, LAST, OTHERS, START, END, W0, W1, M0, M1, M2, PIECE = range(11)
_DEEPEST = -39.0  # The s of a Gaussian where α underflows.
# The three ways to integrate take: shapes, activations as in `runtime.panels`, pieces, low, high, work, into and rows.
# They put each centroid, or NaN, in row `into` of `work`. The next two rows, and two for each term, are scratch.
_INTEGRATE = NOTHING(CONSTANT_MATRIX, CONSTANT_CODES, CONSTANT_MATRIX, REAL, REAL, MATRIX, INTEGER, INTEGER)


@helper
def _outermost(lines: Array, side: int, members: int, s: float, half: float) -> tuple[float, float]:
    """The intercept and slope of the line that bounds, on one side at s, the members' cuts within the range."""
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
def _row(activations: Values, base: int, term: int) -> np.uint64:
    """The row of `work` with a term's strength or, given a `base`, with a value that was computed from it."""
    return np.uint64(base + term if base else activations[term, 0])


@helper
def _least(work: Array, activations: Values, base: int, piece: Array, spare: int, rows: int) -> np.uint64:
    """The row of `work` with the least of a set's values, leaving out its last term's."""
    source, others, term = _row(activations, base, int(piece[FIRST])), int(piece[OTHERS]), 0
    while others >> term:
        if others >> term & 1:
            other, target = _row(activations, base, term), np.uint64(spare)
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
def _store(sums: Array, low: float, high: float, work: Array, into: int, rows: int) -> None:
    for i in range(rows):
        centroid = clamp(0.5 * (low + high) + sums[1, i] / sums[0, i], low, high)  # Against rounding.
        work[np.uint64(into), i] = centroid if sums[0, i] > 0.0 else math.nan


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


@cached(_INTEGRATE)
def cut_trapezoids(
    shapes: Array, activations: Values, pieces: Array, low: float, high: float, work: Array, into: int, rows: int
) -> None:
    sums = on_stack(2, BLOCK)
    rows = padded(rows)
    _clear(sums, rows)
    for k in range(pieces.shape[0]):
        one = _least(work, activations, 0, pieces[k], into + 1, rows)
        _add_clipped(pieces, k, work, one, _row(activations, 0, int(pieces[k, LAST])), sums, rows)
    _store(sums, low, high, work, into, rows)


@cached(types.UniTuple(REAL, 3)(REAL, INTEGER))
def level_integrals(s: float, gaussian: int) -> tuple[float, float, float]:
    """The integrals of 1, s and s^2 over α, from 0 up to this s."""
    if not gaussian:
        return s, 0.5 * s * s, s * s * s / 3.0
    level = math.exp(-0.5 * s * s)
    return level, level * (s - mills_ratio(-s)), level * (s * s + 2.0)


@cached(_INTEGRATE)
def cut_gaussians(
    shapes: Array, activations: Values, pieces: Array, low: float, high: float, work: Array, into: int, rows: int
) -> None:
    """Centroids of clipped Gaussians under max. Integrals rise with strength, so a set's is the least of its terms'."""
    sums, terms = on_stack(2, BLOCK), shapes.shape[0]
    rows = padded(rows)
    for term in range(terms):
        levels, first, second = (
            _row(activations, 0, term),
            np.uint64(into + 3 + term),
            np.uint64(into + 3 + terms + term),
        )
        for i in range(rows):
            level = work[levels, i]
            work[first, i], work[second, i] = gaussian_integral(level, 1.0), gaussian_integral(level, 2.0)
    _clear(sums, rows)
    for k in range(pieces.shape[0]):
        starts, ends = level_integrals(pieces[k, START], 1), level_integrals(pieces[k, END], 1)
        for power in range(3):
            base, sign = into + 3 + (power - 1) * terms if power else 0, -1.0 if power == 1 else 1.0
            one = _least(work, activations, base, pieces[k], into + 1, rows)
            other = _row(activations, base, int(pieces[k, LAST]))
            start, length = sign * starts[power], sign * (ends[power] - starts[power])
            a, m = sign * pieces[k, W0 + power] if power < 2 else 0.0, sign * pieces[k, M0 + power]
            for i in range(rows):
                t = t_min(s_max(t_min(work[one, i], work[other, i]) - start, 0.0), length)
                sums[0, i], sums[1, i] = multiply_add(t, a, sums[0, i]), multiply_add(t, m, sums[1, i])
    _store(sums, low, high, work, into, rows)


@cached(_INTEGRATE)
def cut_sum(
    shapes: Array, activations: Values, pieces: Array, low: float, high: float, work: Array, into: int, rows: int
) -> None:
    """Centroids under sum aggregation. An implication is the product or, with straight sides, the minimum."""
    sums, gaussian = on_stack(2, BLOCK), int(shapes[0, 0] == GAUSSIAN)
    rows = padded(rows)
    _clear(sums, rows)
    for k in range(pieces.shape[0]):
        start, end = level_integrals(pieces[k, START], gaussian), level_integrals(pieces[k, END], gaussian)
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
    _store(sums, low, high, work, into, rows)
