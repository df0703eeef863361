"""How the evidence changes as rows arrive, by carrying posterior samples along instead of starting again.

Each new row reweights the samples. When too few count, they are resampled and moved by slice steps.
"""

import math

import numpy as np

from fuzzylang.arrays import Array
from fuzzylang.native import INTEGER, MATRIX, NOTHING, VECTOR, allocating, cached
from fuzzylang.sampling.interface import IMPOSSIBLE, Control, LogDensity, Problem
from fuzzylang.sampling.slices import DENSITY, GENERATOR, assign, slice_step


@allocating
def _rows(data: Array, start: int, end: int) -> Array:
    part = np.empty((data.shape[0], end - start))
    for k in range(data.shape[0]):
        for i in range(start, end):
            part[k, i - start] = data[k, i]
    return part


@allocating
def _refresh(
    log_density: LogDensity, data: Array, points: Array, weights: Array, rng: np.random.Generator, stop: Array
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
        height = log_density(state[0], data)
        for _ in range(2 + 2 * dimensions):
            height, _ = slice_step(
                log_density, data, state, height, height + math.log1p(-rng.random()), parents, size, k, rng
            )
        assign(points[k], state[0])
        weights[k] = 1.0 / size


@cached(NOTHING(DENSITY, MATRIX, INTEGER, MATRIX, MATRIX, GENERATOR, VECTOR), allocates=True)
def _extend(
    log_density: LogDensity, data: Array, known: int, points: Array, out: Array, rng: np.random.Generator, stop: Array
) -> None:
    size = points.shape[0]
    weights, heights = np.full(size, 1.0 / size), np.empty(size)
    constant = log_density(points[0], _rows(data, 0, 0))  # What every call adds, whatever its rows.
    gain, fewest = 0.0, float(size)
    for row in range(known, data.shape[1]):
        arrival, top, total, squares = _rows(data, row, row + 1), IMPOSSIBLE, 0.0, 0.0
        for k in range(size):
            heights[k] = log_density(points[k], arrival)
            top = max(top, heights[k]) if weights[k] > 0.0 else top
        if top <= IMPOSSIBLE or stop[0]:
            return
        for k in range(size):
            weights[k] *= math.exp(min(heights[k] - top, 0.0))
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
    """`points` are equally weighted draws given the first `known` rows. For each later row: the change in ln Z
    so far, and the least share of the draws that has counted so far.
    """
    out = np.zeros((2, problem.data.shape[1] - known))
    out[0] = -math.inf
    _extend(problem.log_density, problem.data, known, np.array(points, order="C"), out, rng, control.signal)
    return out[0], out[1]
