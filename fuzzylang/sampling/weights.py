"""Weighted samples: normalising, resampling, Pareto tail diagnostics, and the evidence of a nested run."""

import math

import numpy as np

from fuzzylang.arrays import Array, Values
from fuzzylang.sampling.interface import IMPOSSIBLE, Evidence, NestedRun, Samples


def normalised(log_weights: Array) -> tuple[Array, float]:
    """The weights scaled to sum to 1, and the logarithm of their original sum."""
    top = float(log_weights.max())
    if not top > IMPOSSIBLE / 2:
        return np.full(len(log_weights), 1 / len(log_weights)), -math.inf
    weights = np.exp(log_weights - top)
    return weights / weights.sum(), top + math.log(weights.sum())


def effective_size(weights: Array) -> float:
    return float(weights.sum() ** 2 / (weights * weights).sum())


def resample(weights: Array, size: int, rng: np.random.Generator) -> Values:
    """Indices of equally weighted draws, by systematic resampling."""
    marks = (rng.random() + np.arange(size)) / size * weights.sum()
    return np.minimum(np.searchsorted(np.cumsum(weights), marks), len(weights) - 1)


def thinned(samples: Samples, size: int, rng: np.random.Generator) -> Samples:
    """At most `size` distinct points that stand for the same distribution."""
    kept, times = np.unique(resample(samples.weights, size, rng), return_counts=True)
    return Samples(samples.points[kept], samples.log_likelihoods[kept], times / size)


def pareto_tail(weights: Array) -> float:
    """The shape k of a generalised Pareto fit to the largest weights. Above 0.7, their mean is unsound.

    The fit is the posterior mean over a grid (Zhang and Stephens), as in Pareto-smoothed importance sampling.
    """
    size = int(min(0.2 * len(weights), 3 * math.sqrt(len(weights))))
    largest = np.sort(np.partition(weights, -size - 1)[-size - 1 :])
    excess = largest[1:] - largest[0]
    quartile = excess[size // 4]
    if not quartile > 1e-12 * excess[-1]:
        return math.inf if excess[-1] > largest[0] else 0.0
    steps = 30 + int(math.sqrt(size))
    rates = 1 / excess[-1] + (1 - np.sqrt(steps / (np.arange(steps) + 0.5))) / (3 * quartile)
    shapes = np.log1p(-rates[:, None] * excess).mean(axis=1)
    support, _ = normalised(size * (np.log(-rates / shapes) - shapes - 1))
    return float(np.log1p(-(support @ rates) * excess).mean())


def nested_evidence(run: NestedRun, live_counts: Array, live: int, calls: int) -> Evidence:
    """The evidence of a nested run: its dead points in order, each with the live count it left, then its live ones."""
    points, log_likelihoods = run.points, run.log_likelihoods
    log_volumes = -np.concatenate([[0.0], np.cumsum(1 / live_counts)])
    shells = log_volumes[:-1] + np.log(-np.expm1(-1 / live_counts))
    log_shares = np.concatenate([shells, np.full(live, log_volumes[-1] - math.log(live))])
    weights, log_evidence = normalised(log_shares + log_likelihoods)
    information = float(weights @ np.where(weights > 0, log_likelihoods - max(log_evidence, IMPOSSIBLE), 0.0))
    typical_live = len(live_counts) / -log_volumes[-1] if len(live_counts) else live
    error = math.sqrt(max(information, 0.0) / typical_live) if log_evidence > -math.inf else math.inf
    return Evidence(
        log_evidence,
        error,
        Samples(points, log_likelihoods, weights),
        calls,
        points[log_likelihoods.argmax()],
        runs=(run,),
    )
