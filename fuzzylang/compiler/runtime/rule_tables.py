"""Rules and formulas as data, for models so large that compiling them as code would take minutes."""

import math

import numpy as np

from fuzzylang.arrays import Array, Values
from fuzzylang.compiler.runtime.arrays import padded
from fuzzylang.compiler.runtime.norms import OPERATORS, S_MAX, S_SUM, T_MIN, T_PRODUCT, clamp, operate, s_max, t_min
from fuzzylang.compiler.runtime.shapes import POINTS, between, corners, degree, step_cell, trapezoid
from fuzzylang.native import CONSTANT_CODES, CONSTANT_MATRIX, INTEGER, MATRIX, NOTHING, REAL, cached, helper

# Instructions beside the operators. WEIGH multiplies by a number and FILL sets a row to one. SHARE
# multiplies a weight and a value, and gives 0 for a weight of 0 even where the value is undefined.
ARITHMETIC = ("/", "^", "neg", "log", "exp", "sqrt", "abs", "min", "max")
WEIGH, FILL, SHARE, FIRST_ARITHMETIC = range(len(OPERATORS), len(OPERATORS) + 4)


@helper
def _arithmetic(code: int, a: float, b: float) -> float:
    if code < 3:
        return a / b if code == 0 else math.pow(a, b) if code == 1 else -a
    if code < 7:
        return math.log(a) if code == 3 else math.exp(a) if code == 4 else math.sqrt(a) if code == 5 else abs(a)
    return float(np.minimum(a, b) if code == 7 else np.maximum(a, b))


@cached(NOTHING(MATRIX, INTEGER, INTEGER, REAL, REAL, MATRIX, INTEGER, INTEGER))
def load(columns: Array, column: int, start: int, low: float, high: float, work: Array, into: int, rows: int) -> None:
    """Copy a block of one input, held between low and high, to a row of `work`."""
    source, target = columns[column, start:], work[into]
    for i in range(rows):
        target[i] = clamp(source[i], low, high)


@cached(NOTHING(CONSTANT_MATRIX, REAL, REAL, REAL, MATRIX, INTEGER, INTEGER, INTEGER))
def fuzzify(
    shapes: Array, low: float, high: float, step: float, work: Array, source: int, base: int, rows: int
) -> None:
    """From the values in row `source` of `work`, put each term's degree in the rows from `base` on."""
    values = work[source]
    for term in range(shapes.shape[0]):
        degrees = work[base + term]
        if step > 0.0:
            for i in range(rows):
                left, right, along = step_cell(values[i], low, high, step)
                degrees[i] = between(degree(shapes, term, left), degree(shapes, term, right), along)
        elif shapes[term, 0] < POINTS:
            a, b, c, d = corners(shapes, term, -1e300, 1e300)
            for i in range(rows):
                degrees[i] = trapezoid(clamp(values[i], -1e300, 1e300), a, b, c, d)
        else:
            for i in range(rows):
                degrees[i] = degree(shapes, term, values[i])


@cached(NOTHING(CONSTANT_CODES, CONSTANT_MATRIX, MATRIX, INTEGER))
def run_rules(program: Values, weights: Array, work: Array, rows: int) -> None:
    """Each instruction is an operator, the row of `work` that it writes, and two that it reads."""
    rows = padded(rows)
    for k in range(program.shape[0]):
        code, to, a, b = program[k, 0], np.uint64(program[k, 1]), np.uint64(program[k, 2]), np.uint64(program[k, 3])
        # The common operators have loops of their own, which vectorise.
        if code == T_MIN:
            for i in range(rows):
                work[to, i] = t_min(work[a, i], work[b, i])
        elif code == S_MAX:
            for i in range(rows):
                work[to, i] = s_max(work[a, i], work[b, i])
        elif code == T_PRODUCT:
            for i in range(rows):
                work[to, i] = work[a, i] * work[b, i]
        elif code == S_SUM:
            for i in range(rows):
                work[to, i] = work[a, i] + work[b, i]
        elif code == WEIGH:
            weight = weights[0, b]
            for i in range(rows):
                work[to, i] = work[a, i] * weight
        elif code == FILL:
            for i in range(rows):
                work[to, i] = weights[0, b]
        elif code == SHARE:
            for i in range(rows):
                work[to, i] = work[a, i] * work[b, i] if work[a, i] > 0.0 else 0.0
        elif code >= FIRST_ARITHMETIC:
            for i in range(rows):
                work[to, i] = _arithmetic(code - FIRST_ARITHMETIC, work[a, i], work[b, i])
        else:
            for i in range(rows):
                work[to, i] = operate(code, work[a, i], work[b, i])
