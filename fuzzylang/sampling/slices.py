"""One step of slice sampling, scaled by a population of points."""

import math

import numpy as np
from numba import types

from fuzzylang.arrays import Array
from fuzzylang.native import INTEGER, MATRIX, REAL, cached, helper
from fuzzylang.sampling.interface import Data, LogDensity
from fuzzylang.sampling.signatures import DATA, DENSITY, GENERATOR

_MOST_SHRINKS = 100


@helper
def pick(rng: np.random.Generator, size: int) -> int:
    return int(rng.random() * size)


@helper
def assign(target: Array, source: Array) -> None:
    for k in range(source.shape[0]):
        target[k] = source[k]


@cached(REAL(GENERATOR))
def standard_normal(rng: np.random.Generator) -> float:
    """A standard normal draw. Its code is long, so it is compiled once here and not into each caller."""
    return rng.standard_normal()


@cached(types.Tuple((REAL, INTEGER))(DENSITY, DATA, MATRIX, REAL, REAL, MATRIX, INTEGER, INTEGER, GENERATOR))
def slice_step(
    log_density: LogDensity,
    data: Data,
    state: Array,
    log_likelihood: float,
    floor: float,
    population: Array,
    size: int,
    avoid: int,
    rng: np.random.Generator,
) -> tuple[float, int]:
    """Move state[0] within the prior, to where the log-likelihood is at least `floor`; state[1] is scratch.
    With a floor of NaN, move it within the posterior.

    The line is an axis or the difference of two of the first `size` members of the population, never
    member `avoid`, from which the walk began. Returns the new log-likelihood and the number of calls.
    """
    dimensions, trial = state.shape[1], state[1]
    a, b = pick(rng, size - 1), pick(rng, size - 2)
    b += b >= a
    a, b = a + (a >= avoid), b + (b >= avoid)
    axis = pick(rng, dimensions) if rng.random() < 0.5 else -1
    width = 5.0 / math.sqrt(dimensions)
    if axis >= 0:
        width = 4.0 * abs(population[a, axis] - population[b, axis])
        if rng.random() < 0.1:  # Now and then the whole prior: it flips a switch, or reaches another mode.
            width = 10.0
        assign(trial, state[0])
    low, slack = -width * rng.random(), -math.log(1.0 - rng.random())
    high, calls = low + width, 0
    for _ in range(_MOST_SHRINKS):
        t, room = low + (high - low) * rng.random(), slack  # How far the log prior is above the slice.
        for k in range(axis if axis >= 0 else 0, dimensions if axis < 0 else axis + 1):
            step = t * (population[a, k] - population[b, k]) if axis < 0 else t
            trial[k] = state[0, k] + step
            room -= step * (state[0, k] + 0.5 * step)
        if room >= 0.0 or floor != floor:
            found = log_density(trial, data)
            calls += 1
            if found >= (floor if floor == floor else log_likelihood - room):
                assign(state[0], trial)
                return found, calls
        low, high = (t, high) if t < 0.0 else (low, t)
    return log_likelihood, calls
