"""Cheap climbs from random starts, to find modes that nested sampling lost, and walks to map them."""

import math

import numpy as np

from fuzzylang.arrays import Array
from fuzzylang.native import INTEGER, MATRIX, VECTOR, cached
from fuzzylang.sampling.interface import Control, LogDensity, Problem, Samples
from fuzzylang.sampling.slices import DENSITY, GENERATOR, assign, pick, slice_step

_TRIES_A_DIMENSION = 120
_WALK_LENGTH = 600
_FIRST_POPULATION = 8


@cached(INTEGER(DENSITY, MATRIX, MATRIX, VECTOR, INTEGER, GENERATOR, VECTOR), allocates=True)
def _climb(
    log_density: LogDensity,
    data: Array,
    points: Array,
    heights: Array,
    tries: int,
    rng: np.random.Generator,
    stop: Array,
) -> int:
    """A pattern search from each point: a step along every axis, then on in the direction that gained."""
    dimensions, calls = points.shape[1], 0
    strides, trial, drift = np.empty(dimensions), np.empty(dimensions), np.empty(dimensions)
    for k in range(points.shape[0]):
        point, first_call = points[k], calls
        heights[k], calls = log_density(point, data) if k == 0 or not stop[0] else -math.inf, calls + 1
        for j in range(dimensions):
            strides[j], drift[j] = 0.05 if rng.random() < 0.5 else -0.05, 0.0
        while calls - first_call < tries and not stop[0]:
            for j in range(dimensions):
                before = point[j]
                point[j] = min(max(before + strides[j] * (0.5 + rng.random()), 0.1 * before), 0.9 + 0.1 * before)
                if rng.random() < 0.03:  # A leap, which is how a switch is flipped.
                    point[j] = rng.random()
                found, calls = log_density(point, data) if 0.0 < point[j] < 1.0 else -math.inf, calls + 1
                if found >= heights[k]:
                    heights[k], strides[j] = found, min(max(2.0 * strides[j], -0.2), 0.2)
                else:
                    point[j], strides[j] = before, -0.6 * strides[j]
                drift[j] = 0.8 * drift[j] + (point[j] - before)
            for _ in range(8):
                inside = True
                for j in range(dimensions):
                    trial[j] = point[j] + 0.5 * drift[j]
                    inside &= 0.0 < trial[j] < 1.0
                found, calls = log_density(trial, data) if inside else -math.inf, calls + 1
                if not found > heights[k]:
                    break
                heights[k] = found
                for j in range(dimensions):
                    point[j], drift[j] = trial[j], 1.5 * drift[j]
    return calls


@cached(INTEGER(DENSITY, MATRIX, MATRIX, VECTOR, GENERATOR, VECTOR), allocates=True)
def _walk(
    log_density: LogDensity, data: Array, chain: Array, heights: Array, rng: np.random.Generator, stop: Array
) -> int:
    """Slice sampling of the posterior from chain[0], scaled by the later half of the chain so far."""
    dimensions, calls = chain.shape[1], 1
    state = np.empty((2, dimensions))
    assign(state[0], chain[0])
    height = log_density(state[0], data)
    for k in range(chain.shape[0]):
        if k < _FIRST_POPULATION:  # A first population: only its differences are used.
            for j in range(dimensions):
                chain[k, j] = 0.02 * rng.random()
            continue
        recent = chain[k // 2 : k] if k >= 2 * _FIRST_POPULATION else chain[:_FIRST_POPULATION]
        for _ in range(0 if stop[0] else 2 * dimensions):
            floor, size = height + math.log1p(-rng.random()), recent.shape[0]
            height, used = slice_step(log_density, data, state, height, floor, recent, size, pick(rng, size), rng)
            calls += used
        assign(chain[k], state[0])
        heights[k] = height
    return calls


def climb(problem: Problem, starts: Array, rng: np.random.Generator, control: Control) -> tuple[Array, Array, int]:
    """Where each climb ends, the log density there, and the number of calls."""
    points, heights = np.array(starts, order="C"), np.empty(len(starts))
    tries = _TRIES_A_DIMENSION * problem.dimensions
    return (
        points,
        heights,
        _climb(problem.log_density, problem.data.copy(), points, heights, tries, rng, control.signal),
    )


def walk(
    problem: Problem, start: Array, rng: np.random.Generator, control: Control, length: int = _WALK_LENGTH
) -> tuple[Samples, int]:
    """Draws from the mode around `start`, and the number of calls."""
    chain, heights = np.tile(start, (length, 1)), np.empty(length)
    calls = _walk(problem.log_density, problem.data.copy(), chain, heights, rng, control.signal)
    kept = min(length * 2 // 3, length - _FIRST_POPULATION)
    return Samples(chain[-kept:], heights[-kept:], np.full(kept, 1 / kept)), calls


def search(
    problem: Problem, climbs: int, worthwhile: float, rng: np.random.Generator, control: Control
) -> tuple[Array, Array, int]:
    """Typical points of the modes that climbs from random starts reach, their log densities, and the calls.

    A summit is not typical: against the cube's wall it has no volume around it, and would look negligible.
    """
    points, heights, calls = climb(problem, rng.uniform(1e-9, 1, (climbs, problem.dimensions)), rng, control)
    for k in np.flatnonzero(heights > worthwhile):
        nearby, used = walk(problem, points[k], rng, control, _FIRST_POPULATION + 6)
        points[k], heights[k], calls = nearby.points[-1], nearby.log_likelihoods[-1], calls + used
    return points, heights, calls
