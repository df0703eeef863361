"""Annealed importance sampling from a mixture proposal, compiled.

With no moves it is plain importance sampling. With moves it is annealed: each draw is carried from
the mixture towards the posterior by Metropolis steps, which evens out the weights where the mixture
fits badly. Either way the draws are independent and their mean weight is unbiased for the evidence.
"""

import math
from dataclasses import dataclass

import numpy as np
from numba import types

from fuzzylang.arrays import Array, Values
from fuzzylang.native import INDICES, INTEGER, MATRIX, REAL, VECTOR, add_up, cached, helper, multiply_add, ready
from fuzzylang.sampling.interface import Control, Data, LogDensity, Problem
from fuzzylang.sampling.mixture import FREEDOM, Mixture
from fuzzylang.sampling.signatures import DATA, DENSITY, GENERATOR, LOG_DENSITY
from fuzzylang.sampling.slices import assign, pick, standard_normal
from fuzzylang.sampling.space import CHILD, COEFFICIENTS, HALF_WIDTH, MIDDLE, PARENT, Space

_TARGET = DENSITY, DATA, INDICES, MATRIX, MATRIX
_PROPOSAL = VECTOR, VECTOR, MATRIX, REAL[:, :, ::1], REAL[:, :, ::1]


@dataclass(frozen=True)
class Draws:
    points: Array
    log_likelihoods: Array
    log_weights: Array
    calls: int


@helper
def _log_mixture(z: Array, roots: Array, centres: Array, whiteners: Array, work: Array) -> float:
    """The mixture's log density at z. Each array's last axis runs over the components, so that the loops vectorise.

    A component's density is (root / (1 + distance / FREEDOM)) ** power, and the power is a whole or half number.
    """
    n, components = whiteners.shape[0], roots.shape[0]
    distance, white, total = work[n], work[n + 1], work[n + 2]
    for k in range(components):
        distance[k], total[k] = 0.0, 1.0
    for i in range(n):
        for k in range(components):
            work[i, k], white[k] = z[i] - centres[i, k], 0.0
        for j in range(i + 1):
            for k in range(components):
                white[k] = multiply_add(whiteners[i, j, k], work[j, k], white[k])
        for k in range(components):
            distance[k] += white[k] * white[k]
    for i in range(n, z.shape[0]):
        for k in range(components):
            total[k] *= centres[i, k] if z[i] else 1.0 - centres[i, k]
    top, halves, result = 0.0, FREEDOM + n, 0.0
    for k in range(components):
        white[k] = roots[k] / (1.0 + distance[k] * (1.0 / FREEDOM))
    for k in range(components):
        top = max(top, white[k])
    for k in range(components):
        white[k] = math.sqrt(white[k] / top)
    while halves:
        for k in range(components):
            total[k], white[k] = total[k] * white[k] if halves & 1 else total[k], white[k] * white[k]
        halves >>= 1
    for k in range(components):
        result = add_up(result, total[k])
    return float(0.5 * (FREEDOM + n) * math.log(top) + math.log(result))


@helper
def _to_point(coordinates: Array, order: Values, switches: Array, bends: Array, z: Array, point: Array) -> float:
    """Fill `point`, and return the log density of the prior there; z is scratch."""
    assign(z, coordinates)
    for k in range(bends.shape[0]):
        scaled, shift = min(max((z[int(bends[k, PARENT])] - bends[k, MIDDLE]) / bends[k, HALF_WIDTH], -1.0), 1.0), 0.0
        for j in range(bends.shape[1] - 1, COEFFICIENTS - 1, -1):
            shift = shift * scaled + bends[k, j]
        z[int(bends[k, CHILD])] += shift
    n = z.shape[0] - switches.shape[0]
    log_prior = -0.5 * n * math.log(2.0 * math.pi)
    for i in range(n):
        point[order[i]] = z[i]
        log_prior -= 0.5 * z[i] * z[i]
    for i in range(n, z.shape[0]):
        threshold, chance = switches[i - n, 0], switches[i - n, 1]
        point[order[i]] = threshold + z[i] - 0.5
        log_prior += math.log(chance if z[i] else 1.0 - chance)
    return float(log_prior)


@helper
def _component(shares: Array, rng: np.random.Generator) -> int:
    k, mark = 0, rng.random() - shares[0]
    while mark > 0.0 and k < shares.shape[0] - 1:
        k += 1
        mark -= shares[k]
    return k


@helper
def _scatter(z: Array, factors: Array, k: int, scale: float, rng: np.random.Generator) -> None:
    """Add normal noise with the shape of component k."""
    for j in range(factors.shape[1]):
        noise = scale * standard_normal(rng)
        for i in range(j, factors.shape[1]):
            z[i] += factors[k, i, j] * noise


@cached(types.UniTuple(INTEGER, 2)(*_TARGET, *_PROPOSAL, INTEGER, MATRIX, MATRIX, GENERATOR, VECTOR), allocates=True)
def _draw(
    log_density: LogDensity,
    data: Data,
    order: Values,
    switches: Array,
    bends: Array,
    shares: Array,
    roots: Array,
    centres: Array,
    factors: Array,
    whiteners: Array,
    moves: int,
    points: Array,
    results: Array,
    rng: np.random.Generator,
    stop: Array,
) -> tuple[int, int]:
    """Fill `points`, and `results` with log likelihoods and log weights. Returns the draws done and the calls."""
    dimensions, n, calls = order.shape[0], factors.shape[1], 0
    z, trial, point, offset = np.empty(dimensions), np.empty(dimensions), np.empty(dimensions), np.empty(dimensions)
    work = np.empty((n + 3, roots.shape[0]))
    for draw in range(points.shape[0]):
        k, chi_square = _component(shares, rng), 1.0
        for _ in range(FREEDOM // 2):
            chi_square *= 1.0 - rng.random()
        for i in range(dimensions):
            trial[i] = centres[i, k] if i < n else 1.0 if rng.random() < centres[i, k] else 0.0
        _scatter(trial, factors, k, math.sqrt(FREEDOM / (1e-300 - 2.0 * math.log(chi_square))), rng)
        log_weight = beta = log_q = log_ratio = 0.0
        for move in range(moves + 1):
            if stop[0]:
                return draw, calls
            if move:
                assign(trial, z)
                k, size, axis = _component(shares, rng), math.exp(1.5 - 2.0 * rng.random()), pick(rng, dimensions)
                if axis >= n:
                    trial[axis] = 1.0 - z[axis]
                elif rng.random() < 0.15:
                    _scatter(trial, factors, k, size / math.sqrt(n), rng)
                elif rng.random() < 0.3:  # Along one column of the factor, which follows the correlations.
                    size *= standard_normal(rng)
                    for i in range(axis, n):
                        trial[i] += factors[k, i, axis] * size
                else:
                    trial[axis] += size * standard_normal(rng) / whiteners[axis, axis, k]
            trial_q = _log_mixture(trial, roots, centres, whiteners, work)
            log_prior = _to_point(trial, order, switches, bends, offset, point)
            log_likelihood, calls = log_density(point, data), calls + 1
            trial_ratio = log_likelihood + log_prior - trial_q
            if not move or math.log1p(-rng.random()) < trial_q - log_q + beta * (trial_ratio - log_ratio):
                assign(z, trial)
                assign(points[draw], point)
                results[0, draw], log_q, log_ratio = log_likelihood, trial_q, trial_ratio
            # Small steps at first, while the draws that fit worst still weigh heavily.
            later = ((move + 1.0) / (moves + 1.0)) ** 1.7
            log_weight, beta = log_weight + (later - beta) * log_ratio, later
        results[1, draw] = log_weight
    return points.shape[0], calls


def draw(
    problem: Problem, space: Space, mixture: Mixture, size: int, moves: int, rng: np.random.Generator, control: Control
) -> Draws:
    points, results = np.empty((size, problem.dimensions)), np.empty((2, size))
    # Copies of the last component, of no weight, fill the arrays out to whole vectors.
    padded = np.minimum(np.arange(-(-len(mixture.shares) // 16) * 16), len(mixture.shares) - 1)
    roots = np.exp(mixture.log_peaks / ((FREEDOM + space.continuous) / 2))[padded]
    roots[len(mixture.shares) :] = 0.0
    centres, whiteners = (np.moveaxis(part[padded], 0, -1).copy() for part in (mixture.centres, mixture.whiteners))
    proposal = mixture.shares, roots, centres, mixture.factors, whiteners
    switches = np.column_stack([space.thresholds, space.chances])
    target = problem.log_density, problem.own_data(), space.order, switches, space.bends
    done, calls = _draw(*target, *proposal, moves, points, results, rng, control.signal)
    return Draws(points[:done], results[0, :done], results[1, :done], calls)


@cached(LOG_DENSITY, first_class=True)
def _flat(point: Array, data: Data) -> float:
    return 0.0


def unscored(space: Space, mixture: Mixture, size: int, rng: np.random.Generator) -> Draws:
    """Draws from the mixture, whose log weights still lack the log-likelihood."""
    return draw(Problem(ready(_flat), len(space.order)), space, mixture, size, 0, rng, Control())
