"""A population of draws in one basin of the posterior, tempered from one likelihood to the next."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy import optimize

from fuzzylang.arrays import Array, Values
from fuzzylang.sampling import ais
from fuzzylang.sampling.context import SamplerContext
from fuzzylang.sampling.interface import Problem
from fuzzylang.sampling.mixture import Mixture, fit_with_tails
from fuzzylang.sampling.space import Space
from fuzzylang.sampling.weights import effective_size, normalised, resample

_KEPT_EFFECTIVE = 0.45  # Of the population, at each step of the tempering.
_LEAST_LOG_STEP = -40.0
_RENEWED = 0.65  # The share of it that is to take a fresh draw at each step, if few sweeps allow it.
_MOST_SWEEPS = 8
_COMPONENTS = 16


@dataclass(frozen=True)
class Basin:
    """The part of the space in which one of the `members` is the densest of a mixture's components."""

    space: Space
    mixture: Mixture
    members: tuple[int, ...]

    def holds(self, points: Array) -> Values:
        return np.isin(self.mixture.log_parts(self.space.coordinates(points)).argmax(axis=0), self.members)


@dataclass(frozen=True)
class Population:
    """Equally weighted draws, under the second likelihood to `power` times the first to the rest."""

    basin: Basin
    problems: tuple[Problem, Problem]
    power: float
    points: Array
    values: Array  # Points by the two log-likelihoods.
    visited: Array  # Every state since the last resampling, which is what proposals are fitted to.
    log_evidence: float = 0.0  # Of the basin. It is rough.

    def tempered(self, values: Array) -> Array:
        return values[:, 1] if self.power == 1 else values @ [1 - self.power, self.power]


def mixture_for(context: SamplerContext, space: Space, points: Array, weights: Array | None = None) -> Mixture:
    """A proposal for weighted points. Equal points are one, since a chain that stays put says nothing of the shape."""
    points, places = np.unique(points, axis=0, return_inverse=True)
    weights = np.bincount(places.ravel(), weights).astype(float)
    return fit_with_tails(space.coordinates(points), weights, space, _COMPONENTS, context.rng())


def swept(context: SamplerContext, now: Population, mixture: Mixture, fresh_share: float) -> tuple[Population, Values]:
    """A Metropolis step for each point, and whether it took a fresh draw. The other moves are differences of members.

    Those follow a ridge that the mixture does not fit. A few redraw one coordinate, which is how a new mode is found.
    """
    space, (first, second), rng, (size, dimensions) = now.basin.space, now.problems, context.rng(), now.points.shape
    is_fresh: Values = rng.random(size) < fresh_share
    one, other, axis = rng.integers([[size], [size], [dimensions]], size=(3, size))
    scales = 2.4 / math.sqrt(2 * dimensions) * np.exp(rng.uniform(-2.0, 0.3, (size, 1)))
    trials = now.points + scales * (now.points[one] - now.points[other])
    is_leap = ~is_fresh & (rng.random(size) < 0.2)
    trials[is_leap] = now.points[is_leap]
    trials[is_leap, axis[is_leap]] = rng.standard_normal(is_leap.sum())
    trials[is_fresh] = ais.unscored(space, mixture, int(is_fresh.sum()), rng).points
    later = context.evaluated(second, trials)
    values = np.column_stack([later if now.power == 1 else context.evaluated(first, trials), later])

    def log_ratio(points: Array, values: Array) -> Values:
        z = space.coordinates(points)
        own = np.where(is_fresh, space.log_prior(z) - mixture.log_density(z), -0.5 * (points**2).sum(axis=1))
        return now.tempered(values) + own * ~is_leap

    is_taken = np.log(rng.random(size)) < log_ratio(trials, values) - log_ratio(now.points, now.values)
    is_taken &= now.basin.holds(trials)
    points, values = (np.where(is_taken[:, None], *pair) for pair in ((trials, now.points), (values, now.values)))
    return replace(now, points=points, values=values, visited=np.vstack([now.visited, points])), is_taken & is_fresh


def resampled(context: SamplerContext, now: Population, log_weights: Array, size: int) -> Population:
    """The population weighted, resampled to `size`, and moved until most of its points are fresh."""
    (weights, log_total), space = normalised(log_weights), now.basin.space
    mixture, chosen = mixture_for(context, space, now.points, weights), resample(weights, size, context.rng())
    log_evidence = now.log_evidence + log_total - math.log(len(weights))
    now = replace(
        now, points=now.points[chosen], values=now.values[chosen], visited=now.points[:0], log_evidence=log_evidence
    )
    renewed, fresh_share = np.zeros(size, bool), 0.85
    for sweep in range(_MOST_SWEEPS):
        now, took = swept(context, now, mixture, fresh_share)
        renewed |= took
        if renewed.mean() > _RENEWED or context.control.stopped:
            break
        fresh_share = 0.85 if took.mean() > 0.2 * fresh_share else 0.4
        mixture = mixture_for(context, space, now.visited) if sweep % 2 else mixture
    return now


def _step(gains: Array, left: float) -> float:
    """The longest step that leaves enough points effective. Even the least loses those that have become impossible."""

    def effective(log_step: float) -> float:
        return effective_size(normalised(math.exp(log_step) * gains)[0])

    wanted = _KEPT_EFFECTIVE * effective(_LEAST_LOG_STEP)
    if effective(math.log(left)) >= wanted:
        return left
    return math.exp(optimize.brentq(lambda x: effective(x) - wanted, _LEAST_LOG_STEP, math.log(left), xtol=0.01))


def grown(context: SamplerContext, now: Population, problem: Problem, size: int) -> Population:
    """The population, tempered from the posterior that it has reached to that of `problem`."""
    values = np.column_stack([now.values[:, 1], context.evaluated(problem, now.points)])
    now = replace(now, problems=(now.problems[1], problem), power=0.0, values=values)
    while now.power < 1 and not context.control.stopped:
        gains, left = now.values[:, 1] - now.values[:, 0], 1 - now.power
        step = _step(gains, left)
        now = resampled(context, replace(now, power=1.0 if step >= left else now.power + step), step * gains, size)
    return now
