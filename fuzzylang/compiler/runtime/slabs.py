"""Cutting the cells of `runtime.cells` into slabs, in which the aggregate is simple whatever the strengths.

No term jumps within a slab. If terms are clipped, each only rises or only falls, so it meets its strength once.
Under max, any two implied terms cross once at most: clipped terms keep their order, and the ratio of two scaled
terms only rises or only falls.
"""

import numpy as np

from fuzzylang.arrays import Array
from fuzzylang.compiler.runtime.cells import (
    FOOT_AREA,
    FOOT_MOMENT,
    LEFT,
    OWN,
    WIDTH,
    Y0,
    Y1,
    Y2,
    falling_root,
    height,
    integrals,
)
from fuzzylang.compiler.runtime.functions import clamp, s_max, t_min
from fuzzylang.compiler.runtime.shapes import insert
from fuzzylang.native import helper, inlined, on_stack

MOST_SLABS = 1024
# A field of a slab's record is its START or its END plus one of the names below.
START, END = 0, 3
HEIGHT, AREA, MOMENT = range(3)  # Of a term.
POSITION, CELL, X = range(3)  # Of the slab's own.
RANKED = 6  # In record k, the term that is the kth highest.
_ROUNDING = 1e-12
_JUMP = 1e-6
_SLIVER = 1e-9


@inlined
def _jumps(cells: Array, cell: int, term: int) -> bool:
    """Whether a term is discontinuous at a cell's left edge, or starts or stops being 0 there."""
    before, after = cells[cell - 1, term, Y2], cells[cell, term, Y0]
    was_zero, is_zero = cells[cell - 1, term, Y0] + before == 0.0, after + cells[cell, term, Y2] == 0.0
    return bool((abs(after - before) > _JUMP * after) | (was_zero != is_zero))


@helper
def _accumulate(cells: Array, term: int, first: int, end: int) -> None:
    """Sum a term's integrals over a run of cells, from its lower end."""
    backwards = cells[first, term, Y0] > cells[end - 1, term, Y2]
    area = moment = 0.0
    for k in range(end - first):
        cell = cells[np.uint64(end - 1 - k if backwards else first + k), term]
        y0, y1, y2, width = cell[Y0], cell[Y1], cell[Y2], cell[WIDTH]
        part = (-width if backwards else width) * (1.0 / 3.0)
        next_area = area + part * (y0 + y1 + y2)
        next_moment = moment + part * (cell[LEFT] * (y0 + y1 + y2) + 0.25 * width * (y0 + 2.0 * y1 + 3.0 * y2))
        cell[FOOT_AREA], cell[FOOT_MOMENT] = (area, moment) if (y0 > y2) == backwards else (next_area, next_moment)
        area, moment = next_area, next_moment


@helper
def _cut_runs(cells: Array, term: int, clipped: bool, cuts: Array, count: int) -> int:
    """Cut where a term jumps and, if it may be clipped, where it turns. Sum its integrals between those cuts."""
    first, trend = 0, 0.0
    for cell in range(cells.shape[0]):
        rise = cells[cell, term, Y2] - cells[cell, term, Y0]
        moves = clipped and abs(rise) > _ROUNDING * cells[cell, term, Y0]
        if cell > 0 and ((moves and rise * trend < 0.0) or _jumps(cells, cell, term)):
            _accumulate(cells, term, first, cell)
            first, trend, count = cell, 0.0, insert(cuts, count, float(cell))
        if moves:
            trend = 1.0 if rise > 0.0 else -1.0
    _accumulate(cells, term, first, cells.shape[0])
    return count


@inlined
def _contest(cells: Array, cell: int, one: int, other: int, clipped: bool) -> tuple[float, float, float]:
    """A parabola with the sign of two terms' difference or, for scaled terms, of the slope of their ratio."""
    p0, p1, p2 = cells[cell, one, Y0], cells[cell, one, Y1], cells[cell, one, Y2]
    q0, q1, q2 = cells[cell, other, Y0], cells[cell, other, Y1], cells[cell, other, Y2]
    if clipped:
        g0, g1, g2 = p0 - q0, p1 - q1, p2 - q2
    else:
        scale = 1.0 / s_max(q0 + q2, 1e-300)
        q0, q1, q2 = q0 * scale, q1 * scale, q2 * scale
        g0, g1, g2 = p1 * q0 - p0 * q1, 0.5 * (p2 * q0 - p0 * q2), p2 * q1 - p1 * q2
    noise = _ROUNDING * (p0 + p2)
    return g0 if abs(g0) > noise else 0.0, g1 if abs(g1) > noise else 0.0, g2 if abs(g2) > noise else 0.0


@helper
def _cut_contests(cells: Array, one: int, other: int, clipped: bool, cuts: Array, count: int) -> int:
    """Cut wherever two terms' `_contest` changes sign: where they cross, or where their ratio turns."""
    sign = 0.0
    for cell in range(cells.shape[0]):
        g0, g1, g2 = _contest(cells, cell, one, other, clipped)
        least, most = t_min(t_min(g0, g1), g2), s_max(s_max(g0, g1), g2)
        if (least >= 0.0 and sign > 0.0) or (most <= 0.0 and sign < 0.0) or least == most == 0.0:
            continue
        if sign * (g0 if g0 else g1 if g1 else g2) < 0.0:
            count = insert(cuts, count, float(cell))
        if least < 0.0 < most:
            for side in (1.0, -1.0):
                t = falling_root(side * g0, side * g1, side * g2)
                if _SLIVER < t < 1.0 - _SLIVER:
                    count = insert(cuts, count, cell + t)
        sign = 1.0 if (g2 if g2 else g1 if g1 else g0) > 0.0 else -1.0
    return count


@helper
def set_side(cells: Array, slab: Array, side: int, position: float, inset: float) -> None:
    """Fill in the record of a slab's start or end. The heights are taken `inset` further on."""
    cell = int(position)
    cell -= 1 if side == END and cell == position else 0
    t = position - cell
    for term in range(slab.shape[0] - 1):
        slab[OWN, side + X], slab[term, side + AREA], slab[term, side + MOMENT] = integrals(cells, cell, term, t)
        slab[term, side + HEIGHT] = height(cells, cell, term, clamp(t + inset, 0.0, 1.0))
    slab[OWN, side + POSITION], slab[OWN, side + CELL] = position, cell


@inlined
def _area(slab: Array, term: int) -> float:
    return float(slab[term, END + AREA] - slab[term, START + AREA])


@helper
def _rank(slab: Array) -> None:
    for term in range(slab.shape[0] - 1):
        at = term
        while at > 0 and _area(slab, int(slab[at - 1, RANKED])) < _area(slab, term):
            slab[at, RANKED] = slab[at - 1, RANKED]
            at -= 1
        slab[at, RANKED] = term


@helper
def cut_slabs(cells: Array, clipped: bool, under_max: bool, slabs: Array) -> int:
    """Fill `slabs` and return their number, or -1 if there are too many."""
    terms, cuts = cells.shape[1] - 1, on_stack(1, MOST_SLABS)[0]
    cuts[0], cuts[1], count = 0.0, cells.shape[0], 0 + 2
    for term in range(terms):
        count = _cut_runs(cells, term, clipped, cuts, count)
        for other in range(term if under_max else 0):
            count = _cut_contests(cells, term, other, clipped, cuts, count)
    if count == MOST_SLABS:
        return -1
    for k in range(count - 1):
        # Two scaled terms may both reach 0 at a slab's side. Just inside it, they still have their ratio.
        inset = 0.0 if clipped else 1e-5 * t_min(cuts[k + 1] - cuts[k], 1.0)
        set_side(cells, slabs[k], START, cuts[k], inset)
        set_side(cells, slabs[k], END, cuts[k + 1], -inset)
        _rank(slabs[k])
    return count - 1
