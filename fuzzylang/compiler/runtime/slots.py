"""Rules that arrive as data, so that one kernel serves every rule base over the same variables.

`slots` holds their number and width, and then each slot: its term, 1 for OR, its number of features, and those
features. `layout` holds the settings below, and then where each feature's instructions begin and the last's end.
"""

import numpy as np

from fuzzylang.arrays import Array, Values
from fuzzylang.compiler.runtime.arrays import padded
from fuzzylang.compiler.runtime.functions import S_MAX, S_SUM, T_MIN, T_PRODUCT, operate, s_max, t_min
from fuzzylang.compiler.runtime.instructions import TABLE, run
from fuzzylang.model import limits
from fuzzylang.native import CONSTANT_CODES, INTEGER, MATRIX, NOTHING, VECTOR, cached, helper, on_stack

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
    """Fill the results' rows for a block. Only the features that some rule reads are worked out."""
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
