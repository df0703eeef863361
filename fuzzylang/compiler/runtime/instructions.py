"""Nodes as a table of instructions, for graphs so large that compiling them as code would take minutes.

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
    s_max,
    t_min,
    trapezoid,
    weigh,
)
from fuzzylang.compiler.runtime.shapes import GAUSSIAN, POINTS, corners, degree
from fuzzylang.native import CONSTANT_CODES, CONSTANT_MATRIX, INTEGER, MATRIX, NOTHING, cached, helper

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
    """For a block of rows from `start` on. The common operators have loops of their own, which vectorise."""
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
