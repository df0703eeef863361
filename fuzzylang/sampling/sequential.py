"""Sequential Monte Carlo: how the evidence changes as rows arrive, without fitting again from the start.

Each new row reweights the samples. When the effective sample size is low, they are resampled and moved by slice steps.
"""

import math

import numpy as np

from fuzzylang.arrays import Array
from fuzzylang.native import INTEGER, MATRIX, NOTHING, VECTOR, allocating, cached
from fuzzylang.sampling.interface import IMPOSSIBLE, Control, Data, LogDensity, Problem
from fuzzylang.sampling.signatures import DATA, DENSITY, GENERATOR
from fuzzylang.sampling.slices import assign, slice_step


@allocating
def _rows(data: Data, start: int, end: int) -> Data:
    whole, settings = data
    part = np.empty((whole.shape[0], end - start))
    for k in range(whole.shape[0]):
        for i in range(start, end):
            part[k, i - start] = whole[k, i]
    return part, settings


@allocating
def _refresh(
    log_density: LogDensity, data: Data, points: Array, weights: Array, rng: np.random.Generator, stop: Array
) -> None:
    size, dimensions = points.shape
    parents, state = np.empty_like(points), np.empty((2, dimensions))
    source, mark = 0, rng.random() / size - weights[0]
    for k in range(size):
        while mark > 0.0 and source < size - 1:
            source += 1
            mark -= weights[source]
        assign(parents[k], points[source])
        mark += 1.0 / size
    for k in range(0 if stop[0] else size):
        assign(state[0], parents[k])
        value = log_density(state[0], data)
        for _ in range(2 + 2 * dimensions):
            value, _ = slice_step(log_density, data, state, value, math.nan, parents, size, k, rng)
        assign(points[k], state[0])
        weights[k] = 1.0 / size


@cached(NOTHING(DENSITY, DATA, INTEGER, MATRIX, MATRIX, GENERATOR, VECTOR), allocates=True)
def _extend(
    log_density: LogDensity, data: Data, known: int, points: Array, out: Array, rng: np.random.Generator, stop: Array
) -> None:
    size = points.shape[0]
    weights, log_likelihoods = np.full(size, 1.0 / size), np.empty(size)
    constant = log_density(points[0], _rows(data, 0, 0))  # What every call adds, whatever its rows.
    gain, fewest = 0.0, float(size)
    for row in range(known, data[0].shape[1]):
        arrival, top, total, squares = _rows(data, row, row + 1), IMPOSSIBLE, 0.0, 0.0
        for k in range(size):
            log_likelihoods[k] = log_density(points[k], arrival)
            top = max(top, log_likelihoods[k]) if weights[k] > 0.0 else top
        if top <= IMPOSSIBLE or stop[0]:
            return
        for k in range(size):
            weights[k] *= math.exp(min(log_likelihoods[k] - top, 0.0))
            total += weights[k]
        for k in range(size):
            weights[k] /= total
            squares += weights[k] * weights[k]
        gain, fewest = gain + top - constant + math.log(total), min(fewest, 1.0 / squares)
        out[0, row - known], out[1, row - known] = gain, fewest / size
        if squares * size > 2.0 and points.shape[1]:
            _refresh(log_density, _rows(data, 0, row + 1), points, weights, rng, stop)


def gains(
    problem: Problem, known: int, points: Array, rng: np.random.Generator, control: Control
) -> tuple[Array, Array]:
    """For each row after the first `known`: the cumulative change in ln Z, and the least relative effective sample
    size so far. `points` are equally weighted posterior draws given the first `known` rows.
    """
    out = np.zeros((2, problem.data[0].shape[1] - known))
    out[0] = -math.inf
    _extend(problem.log_density, problem.own_data(), known, np.array(points, order="C"), out, rng, control.signal)
    return out[0], out[1]
