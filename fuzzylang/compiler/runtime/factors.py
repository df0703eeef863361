"""The triangular factor of a least-squares problem: R such that RᵀR = AᵀA, where A's last column is the target.

A basis is stored as columns by rows.
"""

import math

from fuzzylang.arrays import Array
from fuzzylang.native import INTEGER, MATRIX, NOTHING, REAL, VECTOR, add_product, cached, inlined

Four = tuple[float, float, float, float]


@inlined
def _add(totals: Four, a: float, b: Four) -> Four:
    first, second = add_product(totals[0], a, b[0]), add_product(totals[1], a, b[1])
    return first, second, add_product(totals[2], a, b[2]), add_product(totals[3], a, b[3])


@cached(NOTHING(MATRIX, INTEGER, MATRIX))
def add_gram(basis: Array, size: int, gram: Array) -> None:
    """Add the products of the first `size` columns to the upper triangle. Both have room up to a multiple of 4.

    Blocks of four by four stay in registers.
    """
    for i in range(0, size, 4):
        a0, a1, a2, a3 = basis[i], basis[i + 1], basis[i + 2], basis[i + 3]
        for j in range(i, size, 4):
            b0, b1, b2, b3 = basis[j], basis[j + 1], basis[j + 2], basis[j + 3]
            t0 = t1 = t2 = t3 = 0.0, 0.0, 0.0, 0.0
            for r in range(basis.shape[1]):
                b = b0[r], b1[r], b2[r], b3[r]
                t0, t1, t2, t3 = _add(t0, a0[r], b), _add(t1, a1[r], b), _add(t2, a2[r], b), _add(t3, a3[r], b)
            block = t0, t1, t2, t3
            for k in range(16):
                gram[i + (k >> 2), j + (k & 3)] += block[k >> 2][k & 3]


@cached(REAL(MATRIX, INTEGER, VECTOR))
def cholesky(matrix: Array, size: int, diagonal: Array) -> float:
    """Replace the upper triangle by its factor; `diagonal` is scratch.

    Returns the share of the target's sum of squares that is left, times the least such share of another column.
    Rounding errors grow as its inverse.
    """
    for k in range(size):
        diagonal[k] = matrix[k, k]
    least = 1.0
    for k in range(size - 1):
        row, left = matrix[k, k:size], matrix[k, k] / diagonal[k]
        least, scale = least if left > least else left, 1.0 / math.sqrt(matrix[k, k])
        for j in range(row.shape[0]):
            row[j] *= scale
        for i in range(k + 1, size):
            multiple, source, target = matrix[k, i], matrix[k, i:size], matrix[i, i:size]
            for j in range(target.shape[0] if multiple else 0):
                target[j] -= multiple * source[j]
    last = matrix[size - 1, size - 1]
    matrix[size - 1, size - 1] = math.sqrt(last)
    return float(least * last / diagonal[size - 1]) if least > 0.0 else 0.0


@cached(NOTHING(MATRIX, VECTOR, INTEGER))
def absorb(factor: Array, row: Array, size: int) -> None:
    """Update the factor for one more row of A, by Givens rotations. That is slow, but loses no digits."""
    for k in range(size):
        if row[k]:
            length = math.hypot(factor[k, k], row[k])
            cosine, sine = factor[k, k] / length, row[k] / length
            for j in range(k, size):
                factor[k, j], row[j] = cosine * factor[k, j] + sine * row[j], cosine * row[j] - sine * factor[k, j]
