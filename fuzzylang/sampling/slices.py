"""One step of slice sampling in the unit cube, scaled by a population of points."""

import math

import numpy as np
from numba import typeof, types

from fuzzylang.arrays import Array
from fuzzylang.native import INTEGER, MATRIX, REAL, VECTOR, cached, helper
from fuzzylang.sampling.interface import LogDensity

# Declaring the function's type lets one compiled sampler serve every model.
DENSITY = types.FunctionType(REAL(VECTOR, MATRIX))
GENERATOR = typeof(np.random.default_rng(0))
_MOST_SHRINKS = 100


@helper
def pick(rng: np.random.Generator, size: int) -> int:
    return int(rng.random() * size)


@helper
def assign(target: Array, source: Array) -> None:
    for k in range(source.shape[0]):
        target[k] = source[k]


@cached(types.Tuple((REAL, INTEGER))(DENSITY, MATRIX, MATRIX, REAL, REAL, MATRIX, INTEGER, INTEGER, GENERATOR))
def slice_step(
    log_density: LogDensity,
    data: Array,
    state: Array,
    height: float,
    floor: float,
    population: Array,
    size: int,
    avoid: int,
    rng: np.random.Generator,
) -> tuple[float, int]:
    """Move state[0], whose log density is `height`, to where that is at least `floor`; state[1] is scratch.

    The line is an axis or the difference of two of the first `size` members of the population, never
    member `avoid`, from which the walk began. Returns the new height and the number of calls.
    """
    dimensions, trial = state.shape[1], state[1]
    a, b = pick(rng, size - 1), pick(rng, size - 2)
    b += b >= a
    a, b = a + (a >= avoid), b + (b >= avoid)
    axis = pick(rng, dimensions) if rng.random() < 0.5 else -1
    width = 5.0 / math.sqrt(dimensions)
    if axis >= 0:
        width = 4.0 * abs(population[a, axis] - population[b, axis])
        if rng.random() < 0.1:  # Now and then the whole axis: it flips a switch, or reaches another mode.
            width = 2.0
        assign(trial, state[0])
    low = -width * rng.random()
    high, calls = low + width, 0
    for _ in range(_MOST_SHRINKS):
        t, inside = low + (high - low) * rng.random(), True
        for k in range(max(axis, 0), dimensions if axis < 0 else axis + 1):
            trial[k] = state[0, k] + (t * (population[a, k] - population[b, k]) if axis < 0 else t)
            inside &= 0.0 < trial[k] < 1.0
        if inside:
            found = log_density(trial, data)
            calls += 1
            if found >= floor:
                assign(state[0], trial)
                return found, calls
        low, high = (t, high) if t < 0.0 else (low, t)
    return height, calls
