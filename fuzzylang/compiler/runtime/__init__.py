"""The compiled functions that generated kernels call."""

from typing import cast

import numpy as np

# Rows are worked through in blocks, so that what one pass writes is still in the cache for the next.
BLOCK = 128
# To Numba a plain 0 has a type of its own, so a helper that is given a counter would be compiled twice.
ZERO = cast(int, np.int64(0))
