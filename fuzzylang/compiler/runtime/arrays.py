"""Array helpers for kernels: copying, padding, range checks, and packing several matrices into one vector."""

import numpy as np

from fuzzylang.arrays import Array, Values
from fuzzylang.native import CONSTANT_MATRIX, INTEGER, cached, helper


@helper
def copy(source: Array, target: Array) -> None:
    for i in range(source.shape[0]):
        for j in range(source.shape[1]):
            target[i, j] = source[i, j]


@helper
def padded(rows: int) -> int:
    """The row count rounded up to whole SIMD vectors, which is faster. What lies past the last row is never read."""
    return rows if rows < 4 else (rows + 7) & ~7


@helper
def clear_padding(work: Array, rows: int) -> None:
    """Zero the padding in `work`: stack garbage may be subnormal, which makes arithmetic a hundred times slower."""
    for i in range(rows, min(padded(rows), work.shape[1])):
        for k in range(work.shape[0]):
            work[k, i] = 0.0


@helper
def _first_stray(columns: Array, limits: Array) -> int:
    for k in range(columns.shape[0]):
        low, high, strays = limits[k, 0], limits[k, 1], 0
        for i in range(columns.shape[1]):
            strays += not ((columns[k, i] >= low) & (columns[k, i] <= high))
        if strays:
            return k
    return -1


@helper
def gather(theta: Array, x: Array, y: Array, limits: Array, vector: Array, data: Array) -> bool:
    """Copy theta to `vector`, and x's columns and then y to the rows of `data`. False if anything is wrong."""
    if theta.shape[0] != vector.shape[0] or x.shape[0] != y.shape[0] or x.shape[1] + 1 != data.shape[0]:
        return False
    for k in range(theta.shape[0]):
        vector[k] = theta[k]
    for k in range(x.shape[1]):
        for i in range(y.shape[0]):
            data[k, i] = x[i, k]
    for i in range(y.shape[0]):
        data[x.shape[1], i] = y[i]
    return _first_stray(data, limits) < 0


@cached(INTEGER(CONSTANT_MATRIX, CONSTANT_MATRIX))
def first_stray(columns: Array, limits: Array) -> int:
    """The first column with a value that is not between its two limits, or -1."""
    return _first_stray(columns, limits)


@helper
def put_rows(places: Values, work: Array, out: Array, start: int, rows: int) -> None:
    for k in range(places.shape[1]):
        source, target = work[places[0, k]], out[k, start:]
        for i in range(rows):
            target[i] = source[i]


# Several matrices in one vector, which is how a sampler hands them to a likelihood.
#
# The vector starts with each matrix's place, height and width.


def pack(*parts: Values) -> Array:
    matrices = [np.atleast_2d(np.asarray(part, dtype=float)) for part in parts]
    starts = 3 * len(parts) + np.cumsum([0, *(matrix.size for matrix in matrices[:-1])])
    index = [(start, *matrix.shape) for start, matrix in zip(starts, matrices, strict=True)]
    return np.concatenate([np.ravel(index), *(matrix.ravel() for matrix in matrices)])


def unpack(settings: Array, k: int) -> Array:
    """A view of the k-th matrix that `pack` stored. Compiled code has `native.part` for this."""
    start, height, width = settings[3 * k : 3 * k + 3].astype(int)
    return settings[start : start + height * width].reshape(height, width)
