"""The centroid or the bisector of smooth terms, from tables that are made once for given parameters.

A table is the cells of `runtime.cells` and the slabs of `runtime.slabs`.
Tables come in grades, and each is made when a row first needs it. A row takes the first that can vouch for its
value, so no row affects another. If none can, the row goes to `runtime.quadrature`.
"""

import math

import numpy as np
from numba import types

from fuzzylang.arrays import Array, Values
from fuzzylang.compiler.runtime import BLOCK
from fuzzylang.compiler.runtime import cells as fitting
from fuzzylang.compiler.runtime.by_row import BY_ROW, IMPLICATION, STRENGTH, TERM, Settings, Space
from fuzzylang.compiler.runtime.cells import MOST_TERMS, OWN, RECORD
from fuzzylang.compiler.runtime.functions import S_MAX, T_MIN, clamp, s_max, t_min
from fuzzylang.compiler.runtime.lookups import AREA_SO_FAR, Aggregate, integrate, integrate_block
from fuzzylang.compiler.runtime.panels import CENTROID
from fuzzylang.compiler.runtime.quadrature import quadrature
from fuzzylang.compiler.runtime.slabs import (
    CELL,
    END,
    HEIGHT,
    MOST_SLABS,
    POSITION,
    START,
    X,
    cut_slabs,
    set_side,
)
from fuzzylang.native import INTEGER, REAL, cached, helper, inlined, on_stack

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
    """One for each grade, and one for the panels. Most of this memory is never touched."""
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
    """NaN if an error in the area could move it by more than the tolerance, as where it falls in a gap."""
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
    """A row's value, or infinity if no table can vouch for it."""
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
    """The centroids of clipped terms, for the rows that the first grade can vouch for whichever terms fire."""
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
    """For a block of rows, as in `runtime.by_row`. Returns how many of them no table could vouch for.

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
