"""A regression that stands in for a costly log-likelihood, so that a proposal can be fitted to many draws for free.

It only shapes the proposal. The evidence and its error still come from the likelihood itself.
"""

import math

import numpy as np
from scipy import special

from fuzzylang.arrays import Array, Values
from fuzzylang.sampling import ais
from fuzzylang.sampling.interface import Samples
from fuzzylang.sampling.mixture import Mixture
from fuzzylang.sampling.space import Space
from fuzzylang.sampling.weights import normalised

_KNOTS = 10
_DRAWS = 24_000
_SLIGHT = 5.0  # Nats below the mean weight, from where a draw's likelihood need not be guessed well.
_WILD = 4.0  # Nats above the mean weight, from where a guess is put down to extrapolation.
_WORST_MISS = 1.0  # Nats, as a root mean square over the posterior.


def emulated(space: Space, mixture: Mixture, scored: Samples, log_evidence: float, rng: np.random.Generator) -> Samples:
    """Many draws from the mixture, weighted by a regression on its `scored` draws, or those if it fits them badly.

    It has a quadratic, for the correlations, and a broken line in each coordinate, for skews, bounds and thresholds.
    """
    size, dimensions = scored.points.shape
    log_weights = np.log(scored.weights * size + 1e-300)
    counts = (log_weights > -6 * _SLIGHT) / (1 + (np.minimum(log_weights, 0) / _SLIGHT) ** 6)
    if dimensions * (dimensions / 2 + _KNOTS) > counts.sum() / 2:
        return scored
    z, heights = space.coordinates(scored.points), np.where(counts, scored.log_likelihoods - log_evidence, 0.0)
    levels = special.ndtr(np.linspace(-2.2, 2.2, _KNOTS))
    knots = np.quantile(z, levels, axis=0, weights=counts, method="inverted_cdf")
    centre, scale, (one, other) = knots[_KNOTS // 2], np.ptp(knots, axis=0) / 4 + 1e-12, np.triu_indices(dimensions)

    def features(z: Array) -> Values:
        u, *bends = (np.clip((z - knot) / scale, -30, 30) for knot in (centre, *knots))
        return np.hstack([np.ones((len(u), 1)), u, u[:, one] * u[:, other], *np.abs(bends)])

    design = features(z)
    solver = np.linalg.solve((design.T * counts) @ design + 1e-3 * np.eye(design.shape[1]), design.T * counts)
    coefficients = solver @ heights
    misses = (design @ coefficients - heights) / (1 - np.einsum("ij,ji->i", design, solver))  # Each left out in turn.
    if not math.sqrt(scored.weights @ misses**2) < _WORST_MISS:
        return scored
    draws = ais.unscored(space, mixture, _DRAWS, rng)
    guesses = np.concatenate([features(z) @ coefficients for z in np.split(space.coordinates(draws.points), 12)])
    log_weights = np.minimum(guesses, heights.max() + 1) + draws.log_weights
    weights, _ = normalised(np.where(log_weights < _WILD, log_weights, -math.inf))
    return Samples(draws.points, guesses + log_evidence, weights)
