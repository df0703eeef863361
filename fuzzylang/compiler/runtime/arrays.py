"""Small chores on arrays."""

from fuzzylang.arrays import Array
from fuzzylang.native import CONSTANT_MATRIX, INTEGER, cached, helper


@helper
def copy(source: Array, target: Array) -> None:
    for i in range(source.shape[0]):
        for j in range(source.shape[1]):
            target[i, j] = source[i, j]


@helper
def shortfall(lesser: float, greater: float) -> float:
    """How far lesser <= greater is from holding."""
    return 0.0 if lesser <= greater else lesser - greater if lesser > greater else 1.0


@cached(INTEGER(CONSTANT_MATRIX, CONSTANT_MATRIX), lazy=True)
def first_stray(columns: Array, limits: Array) -> int:
    """The first column with a value that is not between its two limits, or -1."""
    for k in range(columns.shape[0]):
        low, high, strays = limits[k, 0], limits[k, 1], 0
        for i in range(columns.shape[1]):
            strays += not ((columns[k, i] >= low) & (columns[k, i] <= high))
        if strays:
            return k
    return -1
