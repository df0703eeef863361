"""Several matrices in one vector, which is how a sampler hands them to a likelihood.

The vector starts with each matrix's place, height and width.
"""

import numpy as np

from fuzzylang.arrays import Array, Values


def pack(*parts: Values) -> Array:
    matrices = [np.atleast_2d(np.asarray(part, dtype=float)) for part in parts]
    starts = 3 * len(parts) + np.cumsum([0, *(matrix.size for matrix in matrices[:-1])])
    index = [(start, *matrix.shape) for start, matrix in zip(starts, matrices, strict=True)]
    return np.concatenate([np.ravel(index), *(matrix.ravel() for matrix in matrices)])


def unpack(settings: Array, k: int) -> Array:
    """A view of a part. Compiled code has `native.part` for this."""
    start, height, width = settings[3 * k : 3 * k + 3].astype(int)
    return settings[start : start + height * width].reshape(height, width)
