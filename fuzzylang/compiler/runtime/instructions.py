"""Nodes as a table of instructions, for graphs so large that compiling them as code would take minutes.

An instruction is its code, the row of `work` that it writes, and three sources: rows that it reads, followed by
the place of its column, its number or its shape if it has one.
"""

import math

import numpy as np

from fuzzylang.arrays import Array, Values
from fuzzylang.compiler.runtime.arrays import padded
from fuzzylang.compiler.runtime.norms import (
    NORMS,
    NOT,
    S_MAX,
    S_SUM,
    T_MIN,
    T_PRODUCT,
    clamp,
    hedge,
    operate,
    s_max,
    t_min,
)
from fuzzylang.compiler.runtime.operations import (
    INSTRUCTIONS,
    between,
    fmod,
    if_positive,
    is_number,
    least,
    most,
    share,
    sign,
)
from fuzzylang.compiler.runtime.shapes import GAUSSIAN, POINTS, corners, degree, gaussian, trapezoid
from fuzzylang.native import CONSTANT_CODES, CONSTANT_MATRIX, INTEGER, MATRIX, NOTHING, cached, helper

LOAD, FILL, WEIGH, MEMBERSHIP, ADD, MULTIPLY, SUBTRACT, DIVIDE, SHARE, IF_POSITIVE = range(len(NORMS), len(NORMS) + 10)
NEG, POWER, LOG, EXP, SQRT, FABS, FLOOR, LEAST, MOST, CLAMP, BETWEEN, IS_NUMBER = range(
    IF_POSITIVE + 1, IF_POSITIVE + 13
)
SIGN, FMOD, SIN, COS, TAN, ASIN, ACOS, ATAN, SINH, COSH, TANH, ASINH, ACOSH, ATANH, ATAN2 = range(
    IS_NUMBER + 1, len(INSTRUCTIONS)
)
TABLE = CONSTANT_CODES, CONSTANT_MATRIX, CONSTANT_MATRIX  # Instructions, numbers and shapes.


@helper
def _function(code: int, a: float, b: float) -> float:
    if code <= FMOD:
        return sign(a) if code == SIGN else fmod(a, b)
    if code <= TAN:
        return math.sin(a) if code == SIN else math.cos(a) if code == COS else math.tan(a)
    if code <= ATAN:
        return math.asin(a) if code == ASIN else math.acos(a) if code == ACOS else math.atan(a)
    if code <= TANH:
        return math.sinh(a) if code == SINH else math.cosh(a) if code == COSH else math.tanh(a)
    if code <= ATANH:
        return math.asinh(a) if code == ASINH else math.acosh(a) if code == ACOSH else math.atanh(a)
    return math.atan2(a, b)


@helper
def _seldom(code: int, a: float, b: float, c: float) -> float:
    if code < NEG:
        return a - b if code == SUBTRACT else operate(code, a, b) if code < NOT else hedge(code, a, b)
    if code >= SIGN:
        return _function(code, a, b)
    if code <= LOG:
        return -a if code == NEG else math.pow(a, b) if code == POWER else math.log(a)
    if code <= FLOOR:
        return math.exp(a) if code == EXP else math.sqrt(a) if code == SQRT else abs(a) if code == FABS else np.floor(a)
    if code <= MOST:
        return least(a, b) if code == LEAST else most(a, b)
    return clamp(a, b, c) if code == CLAMP else between(a, b, c) if code == BETWEEN else is_number(a)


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
        elif code == WEIGH:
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
        elif code == SHARE:
            for i in range(lanes):
                work[to, i] = share(work[a, i], work[b, i])
        elif code == IF_POSITIVE:
            for i in range(lanes):
                work[to, i] = if_positive(work[a, i], work[b, i], work[c, i])
        else:
            for i in range(rows):
                work[to, i] = _seldom(code, work[a, i], work[b, i], work[c, i])
