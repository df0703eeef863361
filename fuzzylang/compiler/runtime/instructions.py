"""Running tables of instructions, for graphs that would take minutes to compile, and firing rules given as data.

An instruction is its code, the row of `work` that it writes, and three sources: rows that it reads, followed by
the place of its column, its number or its shape if it has one.
"""

import numpy as np

from fuzzylang.arrays import Array, Values
from fuzzylang.compiler.runtime.arrays import padded
from fuzzylang.compiler.runtime.functions import (
    OPERATIONS,
    S_MAX,
    S_SUM,
    T_MIN,
    T_PRODUCT,
    any_operation,
    clamp,
    gaussian,
    if_positive,
    operate,
    s_max,
    t_min,
    trapezoid,
    weigh,
)
from fuzzylang.compiler.runtime.shapes import GAUSSIAN, POINTS, corners, degree
from fuzzylang.model import limits
from fuzzylang.native import CONSTANT_CODES, CONSTANT_MATRIX, INTEGER, MATRIX, NOTHING, VECTOR, cached, helper, on_stack

LOAD, FILL, SCALE, MEMBERSHIP = map(OPERATIONS.index, ("load", "fill", "scale", "membership"))
ADD, MULTIPLY, DIVIDE, WEIGH, IF_POSITIVE = map(OPERATIONS.index, ("+", "*", "/", "weigh", "if_positive"))
TABLE = CONSTANT_CODES, CONSTANT_MATRIX, CONSTANT_MATRIX  # Instructions, numbers and shapes.


@helper
def _memberships(shapes: Array, term: int, work: Array, source: np.uint64, to: np.uint64, rows: int) -> None:
    if shapes[term, 0] < POINTS:
        a, b, c, d = corners(shapes, term, -1e300, 1e300)
        for i in range(rows):
            work[to, i] = trapezoid(clamp(work[source, i], -1e300, 1e300), a, b, c, d)
    elif shapes[term, 0] == GAUSSIAN:
        centre, width = shapes[term, 2], shapes[term, 3]
        for i in range(rows):
            work[to, i] = gaussian(work[source, i], centre, width)
    else:
        for i in range(rows):
            work[to, i] = degree(shapes, term, work[source, i])


@cached(NOTHING(*TABLE, MATRIX, INTEGER, MATRIX, INTEGER))
def run(table: Values, numbers: Array, shapes: Array, columns: Array, start: int, work: Array, rows: int) -> None:
    """Execute a table on the block of rows from `start`. Common operators have their own loops, which vectorise."""
    lanes = padded(rows)
    for k in range(table.shape[0]):
        code, to = table[k, 0], np.uint64(table[k, 1])
        a, b, c = np.uint64(table[k, 2]), np.uint64(table[k, 3]), np.uint64(table[k, 4])
        if code == T_MIN:
            for i in range(lanes):
                work[to, i] = t_min(work[a, i], work[b, i])
        elif code == S_MAX:
            for i in range(lanes):
                work[to, i] = s_max(work[a, i], work[b, i])
        elif code == T_PRODUCT or code == MULTIPLY:  # noqa: SIM109
            for i in range(lanes):
                work[to, i] = work[a, i] * work[b, i]
        elif code == S_SUM or code == ADD:  # noqa: SIM109
            for i in range(lanes):
                work[to, i] = work[a, i] + work[b, i]
        elif code == MEMBERSHIP:
            _memberships(shapes, table[k, 3], work, a, to, lanes)
        elif code == LOAD:
            for i in range(rows):
                work[to, i] = columns[a, np.uint64(start + i)]
        elif code == SCALE:
            weight = numbers[0, b]
            for i in range(lanes):
                work[to, i] = work[a, i] * weight
        elif code == FILL:
            number = numbers[0, a]
            for i in range(lanes):
                work[to, i] = number
        elif code == DIVIDE:
            for i in range(lanes):
                work[to, i] = work[a, i] / work[b, i]
        elif code == WEIGH:
            for i in range(lanes):
                work[to, i] = weigh(work[a, i], work[b, i])
        elif code == IF_POSITIVE:
            for i in range(lanes):
                work[to, i] = if_positive(work[a, i], work[b, i], work[c, i])
        else:
            for i in range(rows):
                work[to, i] = any_operation(code, work[a, i], work[b, i], work[c, i])


# Rules that arrive as data, so that one kernel serves every rule base over the same variables.
#
# `slots` holds their number and width, and then each slot: its term, 1 for OR, its number of features, and those
# features. `layout` holds the settings below, and then where each feature's instructions begin and the last's end.

AND, OR, AGGREGATION, TERMS, DEPTH, FIRST_ROW, SEGMENTS = range(7)
_MOST_FEATURES = limits.TERMS + limits.SEARCHED_RULES
_COPY = -1


@helper
def _join(code: int, work: Array, to: np.uint64, other: np.uint64, lanes: int) -> None:
    if code == _COPY:
        for i in range(lanes):
            work[to, i] = work[other, i]
    elif code == T_MIN:
        for i in range(lanes):
            work[to, i] = t_min(work[to, i], work[other, i])
    elif code == S_MAX:
        for i in range(lanes):
            work[to, i] = s_max(work[to, i], work[other, i])
    elif code == T_PRODUCT:
        for i in range(lanes):
            work[to, i] *= work[other, i]
    elif code == S_SUM:
        for i in range(lanes):
            work[to, i] += work[other, i]
    else:
        for i in range(lanes):
            work[to, i] = operate(code, work[to, i], work[other, i])


@cached(NOTHING(VECTOR, CONSTANT_CODES, *TABLE, MATRIX, INTEGER, MATRIX, INTEGER))
def fire(
    slots: Array,
    layout: Values,
    table: Values,
    numbers: Array,
    shapes: Array,
    columns: Array,
    start: int,
    work: Array,
    rows: int,
) -> None:
    """Fire the rules in `slots` on a block of rows, into `work`. Only features that some rule reads are computed."""
    first, terms, depth, lanes = layout[0, FIRST_ROW], layout[0, TERMS], layout[0, DEPTH], padded(rows)
    strength, marks = np.uint64(first + terms * depth), on_stack(2, _MOST_FEATURES)
    known, taken = marks[0], marks[1]
    known[: layout.shape[1] - SEGMENTS - 1] = 0.0
    taken[:terms] = 0.0
    for row in range(first, first + terms * depth):
        for i in range(lanes):
            work[np.uint64(row), i] = 0.0
    for at in range(2, 2 + int(slots[0] * slots[1]), int(slots[1])):
        term, connective, size = int(slots[at]), layout[0, OR if slots[at + 1] else AND], int(slots[at + 2])
        for k in range(size):
            feature = int(slots[at + 3 + k])
            if not known[feature]:
                segment = table[layout[0, SEGMENTS + feature] : layout[0, SEGMENTS + feature + 1]]
                run(segment, numbers, shapes, columns, start, work, rows)
                known[feature] = 1.0
            _join(connective if k else _COPY, work, strength, strength + np.uint64(1 + feature), lanes)
        if size:
            _join(layout[0, AGGREGATION], work, np.uint64(first + term * depth + int(taken[term])), strength, lanes)
            taken[term] += 1.0 if depth > 1 else 0.0
