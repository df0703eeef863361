"""Multistart optimisation, to find modes that nested sampling lost, and slice-sampling chains to explore them."""

import math
from dataclasses import dataclass

import numpy as np

from fuzzylang.arrays import Array
from fuzzylang.native import INTEGER, MATRIX, REAL, VECTOR, cached
from fuzzylang.sampling.interface import Control, Data, LogDensity, Problem, Samples
from fuzzylang.sampling.signatures import DATA, DENSITY, GENERATOR
from fuzzylang.sampling.slices import assign, pick, slice_step

_TRIES_A_DIMENSION = 120
_WALK_LENGTH = 600
_FIRST_POPULATION = 8
_SETTLED = 1e-3  # A climb ends when twelve sweeps have gained less than this.
_FAINT_PRIOR = 1e-6  # Enough to keep a parameter that does not matter from drifting.


@dataclass(frozen=True)
class Peaks:
    points: Array
    log_likelihoods: Array
    calls: int

    @property
    def log_posteriors(self) -> Array:
        return np.asarray(self.log_likelihoods - 0.5 * (self.points**2).sum(axis=1))


@cached(REAL(VECTOR))
def _log_prior(point: Array) -> float:
    total = 0.0
    for j in range(point.shape[0]):
        total -= 0.5 * point[j] * point[j]
    return total


@cached(INTEGER(DENSITY, DATA, MATRIX, VECTOR, REAL, REAL, MATRIX, GENERATOR, VECTOR))
def _climb(
    log_density: LogDensity,
    data: Data,
    points: Array,
    log_likelihoods: Array,
    prior_power: float,
    tolerance: float,
    scratch: Array,
    rng: np.random.Generator,
    stop: Array,
) -> int:
    """A pattern search from each point: a step along every axis, then on in the direction that gained."""
    dimensions, calls = points.shape[1], 0
    strides, trial, drift = scratch[0], scratch[1], scratch[2]
    for k in range(points.shape[0]):
        if k and stop[0]:
            break
        point, last_call = points[k], calls + _TRIES_A_DIMENSION * dimensions
        log_likelihoods[k], calls = log_density(point, data), calls + 1
        reached = earlier = log_likelihoods[k] + prior_power * _log_prior(point)
        for j in range(dimensions):
            strides[j], drift[j] = 0.15 if rng.random() < 0.5 else -0.15, 0.0
        sweeps = 0
        while calls < last_call and dimensions and not stop[0]:
            for j in range(dimensions):
                before = point[j]
                point[j] += strides[j] * (0.5 + rng.random())
                if rng.random() < 0.03:  # A leap, which is how a switch is flipped.
                    point[j] = 5.0 * rng.random() - 2.5
                found, calls = log_density(point, data), calls + 1
                value = found + prior_power * _log_prior(point)
                if value >= reached:
                    log_likelihoods[k], reached = found, value
                    strides[j] *= 2.0 if abs(strides[j]) < 0.3 * (1.0 + abs(before)) else 1.0
                else:
                    point[j], strides[j] = before, -0.6 * strides[j]
                drift[j] = 0.8 * drift[j] + (point[j] - before)
            for _ in range(8):
                for j in range(dimensions):
                    trial[j] = point[j] + 0.5 * drift[j]
                found, calls = log_density(trial, data), calls + 1
                value = found + prior_power * _log_prior(trial)
                if not value > reached:
                    break
                log_likelihoods[k], reached = found, value
                for j in range(dimensions):
                    point[j], drift[j] = trial[j], 1.5 * drift[j]
            sweeps += 1
            if sweeps % 12 == 0:
                if reached - earlier < tolerance:
                    break
                earlier = reached
    return calls


@cached(INTEGER(DENSITY, DATA, MATRIX, VECTOR, MATRIX, GENERATOR, VECTOR))
def _walk(
    log_density: LogDensity,
    data: Data,
    chain: Array,
    log_likelihoods: Array,
    state: Array,
    rng: np.random.Generator,
    stop: Array,
) -> int:
    """Slice sampling of the posterior from state[0], scaled by the later part of the chain so far."""
    (length, dimensions), calls = chain.shape, 1
    value = log_density(state[0], data)
    for k in range(_FIRST_POPULATION, length):
        first, last = (k // 2, k) if k >= 2 * _FIRST_POPULATION else (0, _FIRST_POPULATION)
        if 3 * k < length and k - first > 12 + 2 * dimensions:  # At first a short memory, to learn a ridge quickly.
            first = k - 12 - 2 * dimensions
        for _ in range(0 if stop[0] else 2 * dimensions):
            size = last - first
            value, used = slice_step(
                log_density, data, state, value, math.nan, chain[first:last], size, pick(rng, size), rng
            )
            calls += used
        assign(chain[k], state[0])
        log_likelihoods[k] = value
    return calls


def _climbed(
    problem: Problem, starts: Array, prior_power: float, tolerance: float, rng: np.random.Generator, control: Control
) -> Peaks:
    points, values = np.array(starts, order="C"), np.full(len(starts), -math.inf)
    settings = prior_power, tolerance, np.empty((3, problem.dimensions)), rng, control.signal
    return Peaks(points, values, _climb(problem.log_density, problem.own_data(), points, values, *settings))


def climb(problem: Problem, starts: Array, rng: np.random.Generator, control: Control) -> Peaks:
    """Maximise the posterior density locally from each start."""
    return _climbed(problem, starts, 1.0, _SETTLED, rng, control)


def most_likely(
    problem: Problem, starts: Array, rng: np.random.Generator, control: Control, tolerance: float = 0.0
) -> tuple[Array, int]:
    """The point of highest likelihood that local optimisation reaches from the starts, and the number of calls."""
    peaks = _climbed(problem, starts, _FAINT_PRIOR, tolerance, rng, control)
    return peaks.points[peaks.log_likelihoods.argmax()], peaks.calls


def walk(
    problem: Problem,
    start: Array,
    rng: np.random.Generator,
    control: Control,
    length: int = _WALK_LENGTH,
    burn_in: float = 1 / 3,
) -> tuple[Samples, int]:
    """Draws from the mode around `start`, and the number of calls."""
    chain, values, state = np.empty((length, len(start))), np.empty(length), np.tile(start, (2, 1))
    chain[:_FIRST_POPULATION] = 0.06 * rng.random((_FIRST_POPULATION, len(start)))  # Only its differences are used.
    calls = _walk(problem.log_density, problem.own_data(), chain, values, state, rng, control.signal)
    kept = min(round(length * (1 - burn_in)), length - _FIRST_POPULATION)
    return Samples(chain[-kept:], values[-kept:], np.full(kept, 1 / kept)), calls


def random_starts(problem: Problem, count: int, rng: np.random.Generator) -> Array:
    """Starting points drawn from the prior, with every eighth from a normal four times as wide."""
    return rng.standard_normal((count, problem.dimensions)) * np.where(np.arange(count) % 8 == 3, 4.0, 1.0)[:, None]


def search(problem: Problem, starts: Array, worthwhile: float, rng: np.random.Generator, control: Control) -> Peaks:
    """A typical point of the mode that each start climbs to, since the maximum may be a spike with no volume."""
    peaks = climb(problem, starts, rng, control)
    points, values, calls = peaks.points, peaks.log_likelihoods, peaks.calls
    for k in np.flatnonzero(peaks.log_posteriors > worthwhile):
        nearby, used = walk(problem, points[k], rng, control, _FIRST_POPULATION + 4)
        points[k], values[k], calls = nearby.points[-1], nearby.log_likelihoods[-1], calls + used
    return Peaks(points, values, calls)
