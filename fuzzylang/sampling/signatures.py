"""Numba's types for what passes between a sampler and a likelihood."""

import numpy as np
from numba import typeof, types

from fuzzylang.native import MATRIX, REAL, VECTOR

DATA = types.Tuple((MATRIX, VECTOR))
LOG_DENSITY = REAL(VECTOR, DATA)
# Declaring the function's type lets one compiled sampler serve every likelihood.
DENSITY = types.FunctionType(LOG_DENSITY)
GENERATOR = typeof(np.random.default_rng(0))
