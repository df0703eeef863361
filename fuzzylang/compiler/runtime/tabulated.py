"""The centroid or the bisector of smooth terms, from tables that are made once for given parameters.

A table is the cells of `runtime.cells` and the slabs of `runtime.slabs`.
Tables come in grades of accuracy, each made when first needed. A row takes the first that is accurate enough for its
value, so no row affects another. If none is, the row goes to `runtime.quadrature`.
"""

import math

import numpy as np
from numba import types

from fuzzylang.arrays import Array, Values
from fuzzylang.compiler.runtime import BLOCK
from fuzzylang.compiler.runtime import cells as fitting
from fuzzylang.compiler.runtime.cells import (
    MOST_TERMS,
    OWN,
    RECORD,
    Y0,
    Y1,
    Y2,
    falling_root,
    integrals,
    integrals_from_foot,
)
from fuzzylang.compiler.runtime.functions import S_MAX, T_MIN, clamp, s_max, t_min
from fuzzylang.compiler.runtime.panels import BY_ROW, CENTROID, IMPLICATION, STRENGTH, TERM, Settings, Space
from fuzzylang.compiler.runtime.quadrature import quadrature
from fuzzylang.compiler.runtime.slabs import (
    AREA,
    CELL,
    END,
    HEIGHT,
    MOMENT,
    MOST_SLABS,
    POSITION,
    RANKED,
    START,
    X,
    cut_slabs,
    set_side,
)
from fuzzylang.native import INTEGER, REAL, cached, helper, inlined, on_stack, reinterpret

# The area and the moment of an aggregate, read off the slabs of `runtime.slabs`.
#
# In each slab, a row looks up the few points where a term meets a strength or passes another term. A row of `fired` is
# an activation with a strength above 0: its term, its implication and that strength.

AREA_SO_FAR = 6  # In a slab's own record, for the row in hand.
_ROW, _LEVEL, _CELL, _SHARE = range(4)  # Of the rows that are set aside. Whole numbers are kept as their bits.
# A row's aggregate: `fired`, how many rows that has, under max each term's strength, the aggregation,
# and whether any term is clipped.
Aggregate = tuple[Array, int, Array, int, bool]


@inlined
def _if_negative(x: float, step: int) -> int:
    """`step` if x is negative and else 0, with no branch: a binary search would mispredict half of them."""
    return int(step & reinterpret(x) >> 63)


@inlined
def _fall(slab: Array, term: int) -> float:
    """1 if a term falls in a slab, and -1 if it rises."""
    return 1.0 if slab[term, START + HEIGHT] > slab[term, END + HEIGHT] else -1.0


@inlined
def _searched(cells: Array, term: int, fall: float, level: float, cell: int, step: int) -> int:
    """One step of the binary search for the cell in which a term meets a level."""
    return cell + _if_negative(fall * (level - cells[np.uint64(cell + step), term, Y0]), step)


@inlined
def _meeting(cells: Array, cell: np.uint64, term: int, level: float) -> float:
    """How far from its foot a term reaches a level, as a fraction of the cell."""
    y = cells[cell, term]
    t = falling_root(level - t_min(y[Y0], y[Y2]), level - y[Y1], level - s_max(y[Y0], y[Y2]))
    return t_min(s_max(t, 0.0), 1.0)


@inlined
def _met(slab: Array, term: int, level: float, meeting: tuple[float, float, float]) -> tuple[float, float]:
    """The area and the moment in a slab of a clipped term, from the x and the integrals where it meets its level."""
    (x, area, moment), fall = meeting, _fall(slab, term)
    tail, top = (END, START) if fall > 0.0 else (START, END)
    flat, middle = level * (x - slab[OWN, top + X]), 0.5 * (x + slab[OWN, top + X])
    return fall * (slab[term, tail + AREA] - area + flat), fall * (slab[term, tail + MOMENT] - moment + flat * middle)


@inlined
def _clipped(cells: Array, slab: Array, term: int, level: float) -> tuple[float, float]:
    """The area and the moment in a slab of a term that is clipped at a level."""
    sides, start, end = slab[term], slab[OWN, START + X], slab[OWN, END + X]
    if level >= s_max(sides[START + HEIGHT], sides[END + HEIGHT]):
        return sides[END + AREA] - sides[START + AREA], sides[END + MOMENT] - sides[START + MOMENT]
    if level <= t_min(sides[START + HEIGHT], sides[END + HEIGHT]):
        return level * (end - start), level * (end - start) * (0.5 * (start + end))
    cell = int(slab[OWN, START + CELL])
    left = int(slab[OWN, END + CELL]) - cell + 1
    while left > 1:
        cell = _searched(cells, term, _fall(slab, term), level, cell, left >> 1)
        left -= left >> 1
    found = np.uint64(cell)
    return _met(slab, term, level, integrals_from_foot(cells, found, term, _meeting(cells, found, term, level)))


@inlined
def _highest_clipped(cells: Array, slab: Array, strengths: Array) -> tuple[float, float]:
    """A slab's area and moment under max of clipped terms. From the highest down, each adds what the others left."""
    area = moment = level = 0.0
    for rank in range(slab.shape[0] - 1):
        term = int(slab[rank, RANKED])
        if s_max(slab[term, START + HEIGHT], slab[term, END + HEIGHT]) <= level:
            break
        if strengths[term] > level:
            upper = _clipped(cells, slab, term, strengths[term])
            lower = _clipped(cells, slab, term, level) if level > 0.0 else (0.0, 0.0)
            area, moment, level = area + (upper[0] - lower[0]), moment + (upper[1] - lower[1]), strengths[term]
    return area, moment


@inlined
def _passing(cells: Array, slab: Array, strengths: Array, leader: int, other: int) -> tuple[int, float]:
    """The cell, and the share of it, where one scaled term passes the leader."""
    cell, a, b = int(slab[OWN, START + CELL]), strengths[leader], strengths[other]
    left = int(slab[OWN, END + CELL]) - cell + 1
    while left > 1:
        half = left >> 1
        probe = cells[np.uint64(cell + half)]
        cell += _if_negative(b * probe[other, Y0] - a * probe[leader, Y0], half)
        left -= half
    p, q = cells[cell, leader], cells[cell, other]
    t = falling_root(a * p[Y0] - b * q[Y0], a * p[Y1] - b * q[Y1], a * p[Y2] - b * q[Y2])
    least, most = s_max(slab[OWN, START + POSITION] - cell, 0.0), t_min(slab[OWN, END + POSITION] - cell, 1.0)
    return cell, t_min(s_max(t, least), most)  # NaN becomes the least.


@inlined
def _highest_scaled(cells: Array, slab: Array, strengths: Array) -> tuple[float, float]:
    """A slab's area and moment under max of scaled terms, by following their upper envelope."""
    terms, leader, best = slab.shape[0] - 1, 0, 0.0
    for term in range(terms):
        if strengths[term] * slab[term, START + HEIGHT] > best:
            leader, best = term, strengths[term] * slab[term, START + HEIGHT]
    area, moment = -strengths[leader] * slab[leader, START + AREA], -strengths[leader] * slab[leader, START + MOMENT]
    while True:
        weight, by, cell, t = strengths[leader], -1, 0, 0.0
        for term in range(terms):
            if strengths[term] * slab[term, END + HEIGHT] > weight * slab[leader, END + HEIGHT]:
                passing = _passing(cells, slab, strengths, leader, term)
                if by < 0 or passing[0] + passing[1] < cell + t:
                    by, (cell, t) = term, passing
        if by < 0:
            return area + weight * slab[leader, END + AREA], moment + weight * slab[leader, END + MOMENT]
        old, new = integrals(cells, cell, leader, t), integrals(cells, cell, by, t)
        area, moment = (
            area + weight * old[1] - strengths[by] * new[1],
            moment + weight * old[2] - strengths[by] * new[2],
        )
        leader = by


@inlined
def _summed(cells: Array, slab: Array, fired: Array, active: int) -> tuple[float, float]:
    area = moment = 0.0
    for k in range(active):
        level, weight = (fired[k, 2], 1.0) if fired[k, 1] == T_MIN else (math.inf, fired[k, 2])
        part = _clipped(cells, slab, int(fired[k, 0]), level)
        area, moment = area + weight * part[0], moment + weight * part[1]
    return area, moment


@helper
def integrate(cells: Array, slabs: Array, aggregate: Aggregate) -> tuple[float, float]:
    """The aggregate's area and moment over some slabs, each of which notes the area as far as its end."""
    fired, active, strengths, aggregation, clipped = aggregate
    area = moment = 0.0
    for k in range(slabs.shape[0]):
        if aggregation != S_MAX:
            part = _summed(cells, slabs[k], fired, active)
        elif clipped:
            part = _highest_clipped(cells, slabs[k], strengths)
        else:
            part = _highest_scaled(cells, slabs[k], strengths)
        area, moment = area + part[0], moment + part[1]
        slabs[k, OWN, AREA_SO_FAR] = area
    return area, moment


@inlined
def _add_met(cells: Array, slab: Array, term: int, aside: Array, weight: float, sums: Array, count: int) -> None:
    """The look-up of `_clipped` for many rows, in stages: the processor overlaps short stages, not whole look-ups."""
    first, fall = int(slab[OWN, START + CELL]), _fall(slab, term)
    left = int(slab[OWN, END + CELL]) - first + 1
    for k in range(count):
        aside[_CELL, k] = reinterpret(first)
    while left > 1:
        for k in range(count):
            cell = _searched(cells, term, fall, aside[_LEVEL, k], reinterpret(aside[_CELL, k]), left >> 1)
            aside[_CELL, k] = reinterpret(cell)
        left -= left >> 1
    for k in range(count):
        aside[_SHARE, k] = _meeting(cells, np.uint64(reinterpret(aside[_CELL, k])), term, aside[_LEVEL, k])
    for k in range(count):
        meeting = integrals_from_foot(cells, np.uint64(reinterpret(aside[_CELL, k])), term, aside[_SHARE, k])
        (area, moment), row = _met(slab, term, aside[_LEVEL, k], meeting), np.uint64(reinterpret(aside[_ROW, k]))
        sums[0, row], sums[1, row] = sums[0, row] + weight * area, sums[1, row] + weight * moment


@helper
def _add_block(cells: Array, slab: Array, term: int, levels: Array, weight: float, sums: Array, rows: int) -> None:
    """Add a clipped term for each row. The rows whose levels meet it are set aside and looked up together."""
    sides, start, end = slab[term], slab[OWN, START + X], slab[OWN, END + X]
    least, most = t_min(sides[START + HEIGHT], sides[END + HEIGHT]), s_max(sides[START + HEIGHT], sides[END + HEIGHT])
    area, moment = sides[END + AREA] - sides[START + AREA], sides[END + MOMENT] - sides[START + MOMENT]
    meetings = 0
    for i in range(rows):
        flat = levels[i] * (end - start) if levels[i] <= least else 0.0
        sums[0, i] += weight * (area if levels[i] >= most else flat)
        sums[1, i] += weight * (moment if levels[i] >= most else flat * (0.5 * (start + end)))
        meetings += (least < levels[i]) & (levels[i] < most)
    if not meetings:
        return
    aside, count = on_stack(4, BLOCK), 0
    for i in range(rows):
        aside[_ROW, np.uint64(count)], aside[_LEVEL, np.uint64(count)] = reinterpret(i), levels[i]
        count += (least < levels[i]) & (levels[i] < most)
    _add_met(cells, slab, term, aside, weight, sums, count)


@helper
def integrate_block(
    cells: Array, slabs: Array, activations: Values, aggregation: int, work: Array, sums: Array, rows: int
) -> None:
    """As `integrate` where all terms are clipped, for a block of rows at once and with no branch to mispredict."""
    upper, lower, so_far = on_stack(1, BLOCK)[0], on_stack(1, BLOCK)[0], on_stack(1, BLOCK)[0]
    for i in range(rows):
        sums[0, i] = sums[1, i] = 0.0
    for k in range(slabs.shape[0]):
        slab = slabs[k]
        for i in range(rows):
            so_far[i] = 0.0
        for rank in range(activations.shape[0]):
            activation = activations[int(slab[rank, RANKED]) if aggregation == S_MAX else rank]
            strengths, term, adding = work[activation[STRENGTH]], activation[TERM], 0
            most = s_max(slab[term, START + HEIGHT], slab[term, END + HEIGHT])
            for i in range(rows):
                strength, level = strengths[i], so_far[i]
                adds = t_min(most, strength) > level
                upper[i], lower[i] = strength if adds else 0.0, level if adds else 0.0
                so_far[i] = s_max(strength, level) if aggregation == S_MAX else 0.0
                adding += adds
            if adding:
                _add_block(cells, slab, term, upper, 1.0, sums, rows)
            if adding and rank and aggregation == S_MAX:
                _add_block(cells, slab, term, lower, -1.0, sums, rows)


# For the centroid and for the bisector, each grade's precision and floor. The bisector needs more digits
# of the area, as it may fall where the aggregate is low.
_GRADES = np.array(
    [
        [(1e-6, 1e-3), (1e-6, 1e-10), (1e-6, 1e-40), (1e-6, 1e-240)],
        [(2e-8, 1e-3), (2e-10, 1e-5), (2e-8, 1e-25), (2e-8, 1e-240)],
    ]
)
_SCALED_FLOOR = 0.25  # Scaling hides none of a term, so its tails never come to the fore.
_TOLERANCE = 1e-6  # Of the range, for the bisector.
_FAINTEST = 1e-270  # Below this mean height, the tables are too close to underflow.
# The parts of a table: the terms' totals, a slab to work in, the slabs, and then the cells.
_TOTALS, _SPARE, _SLABS, _CELLS = 0, 1, 2, 2 + MOST_SLABS
_COUNT = 0  # In the totals' own record, the number of slabs: 0 until they are made, and -1 if they cannot be.
_TABLES = types.Array(REAL, 4, "C")


@cached(_TABLES(INTEGER), allocates=True)
def empty_tables(terms: int) -> Array:
    """Allocate a table for each grade, and one for the panels. Most of this memory is never touched."""
    tables = np.empty((_GRADES.shape[1] + 1, _CELLS + min(1024 * terms, 4096), terms + 1, RECORD))
    for grade in range(_GRADES.shape[1]):
        tables[grade, _TOTALS, OWN, _COUNT] = 0.0
    return tables


@inlined
def _height_at_end(slab: Array, aggregate: Aggregate) -> float:
    fired, active, _, aggregation, _ = aggregate
    total = 0.0
    for k in range(active):
        y = slab[int(fired[k, 0]), END + HEIGHT]
        y = t_min(y, fired[k, 2]) if fired[k, 1] == T_MIN else y * fired[k, 2]
        total = s_max(total, y) if aggregation == S_MAX else total + y
    return total


@helper
def _quantile(table: Array, aggregate: Aggregate, wanted: float, slack: float, guess: float) -> tuple[float, float]:
    """The position and the x at which the area is what is wanted, by Newton's method on a slab that is cut short."""
    cells, spare, k = table[_CELLS:], table[_SPARE], _SLABS
    before = 0.0
    while table[k, OWN, AREA_SO_FAR] < wanted:
        before, k = table[k, OWN, AREA_SO_FAR], k + 1
    for i in range(spare.shape[0]):
        for j in range(RECORD):
            spare[i, j] = table[k, i, j]
    short, far = spare[OWN, START + POSITION], spare[OWN, END + POSITION]
    if not short < guess < far:
        guess = short + (far - short) * ((wanted - before) / (spare[OWN, AREA_SO_FAR] - before))
    for _ in range(60):
        guess = guess if short < guess < far else 0.5 * (short + far)
        set_side(cells, spare, END, guess, 0.0)
        missing = wanted - before - integrate(cells, table[_SPARE:_SLABS], aggregate)[0]
        if abs(missing) <= slack:
            return guess, spare[OWN, END + X]
        short, far = (guess, far) if missing > 0.0 else (short, guess)
        guess += missing / (_height_at_end(spare, aggregate) * cells[int(spare[OWN, END + CELL]), 0, fitting.WIDTH])
    return math.nan, math.nan


@helper
def _bisector(table: Array, aggregate: Aggregate, area: float, precision: float, tolerance: float) -> float:
    """The bisector, or NaN if an error in the area could move it by more than the tolerance, as in a gap."""
    error = 2.0 * precision * area
    position, left = _quantile(table, aggregate, 0.5 * area - error, 0.1 * error, math.nan)
    _, right = _quantile(table, aggregate, 0.5 * area + error, 0.1 * error, position)
    return 0.5 * (left + right) if right - left <= 2.0 * tolerance else math.nan


@helper
def _make(shapes: Array, settings: Settings, clipped: bool, knots: Array, tables: Array, grade: int) -> None:
    aggregation, method, _, low, high, _ = settings
    table, floor = tables[grade], _GRADES[method, grade, 1] if clipped else _SCALED_FLOOR
    accuracy = _GRADES[method, grade, 0], floor
    count = fitting.fit(shapes, (low, high), accuracy, knots, tables[-1], table[_TOTALS, :OWN], table[_CELLS:])
    if count > 0:
        count = cut_slabs(table[_CELLS : _CELLS + count], clipped, aggregation == S_MAX, table[_SLABS:_CELLS])
    table[_TOTALS, OWN, _COUNT] = count


@inlined
def _slabs_end(table: Array) -> int:
    return _SLABS + max(int(table[_TOTALS, OWN, _COUNT]), 0)


@inlined
def _look_up(shapes: Array, settings: Settings, aggregate: Aggregate, knots: Array, tables: Array) -> float:
    """A row's defuzzified value, or infinity if no table is accurate enough for it."""
    (_, method, _, low, high, _), (fired, active, _, _, clipped) = settings, aggregate
    for grade in range(_GRADES.shape[1]):
        table = tables[grade]
        if table[_TOTALS, OWN, _COUNT] == 0.0:
            _make(shapes, settings, clipped, knots, tables, grade)
        if table[_TOTALS, OWN, _COUNT] < 0.0:
            break
        top = widest = 0.0
        for k in range(active):
            totals = table[_TOTALS, int(fired[k, 0])]
            top, widest = s_max(top, totals[fitting.TOP]), s_max(widest, totals[fitting.AREA])
        if top == 0.0:
            return math.nan
        area, moment = integrate(table[_CELLS:], table[_SLABS : _slabs_end(table)], aggregate)
        if clipped and area < _GRADES[method, grade, 1] * widest:
            continue
        if not area > _FAINTEST * (high - low):
            break
        if method == CENTROID:
            return clamp(low + moment / area, low, high)
        bisector = _bisector(table, aggregate, area, _GRADES[method, grade, 0], _TOLERANCE * (high - low))
        if bisector == bisector:
            return low + bisector
        if grade > 0:  # The grades beyond are no more precise.
            break
    return math.inf


@helper
def _look_up_block(table: Array, activations: Values, settings: Settings, work: Array, into: int, rows: int) -> None:
    """Centroids of clipped terms, for the rows where the first grade is accurate enough whichever terms fire."""
    (aggregation, _, _, low, high, _), sums, least = settings, on_stack(2, BLOCK), 0.0
    for term in range(table.shape[1] - 1):
        least = s_max(least, _GRADES[CENTROID, 0, 1] * table[_TOTALS, term, fitting.AREA])
    least = s_max(least, _FAINTEST * (high - low))
    integrate_block(table[_CELLS:], table[_SLABS : _slabs_end(table)], activations, aggregation, work, sums, rows)
    for i in range(rows):
        work[into, i] = clamp(low + sums[1, i] / sums[0, i], low, high) if sums[0, i] > least else math.inf


@cached(INTEGER(_TABLES, *BY_ROW.args[:-1]))
def tabulated(
    tables: Array,
    shapes: Array,
    activations: Values,
    settings: Settings,
    space: Space,
    work: Array,
    into: int,
    rows: int,
) -> int:
    """Defuzzify a block of rows, with arguments as in `runtime.panels`. Returns how many fell back to quadrature.

    An implication is min or product, and under max all are the same.
    """
    (aggregation, method, _, _, _, _), (knots, _, _, fired) = settings, space
    strengths, clipping, unserved = on_stack(1, MOST_TERMS)[0], 0, 0
    for k in range(activations.shape[0]):
        clipping += activations[k, IMPLICATION] == T_MIN
    by_block = method == CENTROID and clipping == activations.shape[0]
    if by_block:
        if tables[0, _TOTALS, OWN, _COUNT] == 0.0:
            _make(shapes, settings, by_block, knots, tables, 0)
        _look_up_block(tables[0], activations, settings, work, into, rows)
    for row in range(rows):
        if by_block and work[into, row] < math.inf:
            continue
        active = 0
        for k in range(activations.shape[0]):
            strength = s_max(work[activations[k, STRENGTH], row], 0.0)
            fired[active, 0], fired[active, 1] = activations[k, TERM], activations[k, IMPLICATION]
            fired[active, 2] = strengths[activations[k, TERM]] = strength
            active += strength > 0.0
        aggregate = fired, active, strengths, aggregation, clipping > 0
        work[into, row] = _look_up(shapes, settings, aggregate, knots, tables)
        if work[into, row] == math.inf:
            quadrature(shapes, activations, settings, space, work, into, row, row + 1)
            unserved += 1
    return unserved
