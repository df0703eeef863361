"""A likelihood as a function of the outputs, and of its own few parameters in normal scores."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from scipy import special

from fuzzylang.arrays import Array, Values
from fuzzylang.graph.distributions import quantile
from fuzzylang.graph.likelihoods import OutcomeDistribution
from fuzzylang.model.distributions import Prior
from fuzzylang.model.parts import Likelihood, Parameter

_STEP = 0.02  # In normal scores, for differences.


@dataclass(frozen=True)
class Quadratic:
    """The log-likelihood near some outputs, as a weighted least-squares problem."""

    root_weights: Array
    targets: Array  # Times the root weights.


@dataclass(frozen=True, eq=False)
class Noise:
    law: Likelihood
    parameters: tuple[Parameter, ...]
    observed: Array
    sides: Values  # Of censoring.
    inputs: Mapping[str, Values]  # Those that the likelihood reads.
    centre: float  # Of the outputs that might explain the rows,
    spread: float  # and their deviation.

    def by_row(self, outputs: Values, scores: Array) -> Array:
        theta = {p.name: _value(p.prior, score) for p, score in zip(self.parameters, scores.tolist(), strict=True)}
        distribution = OutcomeDistribution(self.law, outputs, {**self.inputs, **theta})
        return np.asarray(distribution.log_density(self.observed, self.sides))

    def total(self, outputs: Values, scores: Array) -> float:
        """The log-likelihood, and the log prior of the scores."""
        value = float(self.by_row(outputs, scores).sum() - 0.5 * scores @ scores)
        return value if value > -math.inf else -math.inf

    def improved(self, outputs: Values, scores: Array) -> tuple[Array, float, float]:
        """After a Newton step in each score: the scores, their `total`, and the log volume of their posterior."""
        here, log_volume = self.total(outputs, scores), 0.0
        for unit in np.eye(len(scores)):
            below, above = (self.total(outputs, scores + step * unit) for step in (-_STEP, _STEP))
            if not math.isfinite(below + here + above):
                continue
            curvature = max((2 * here - below - above) / _STEP**2, 1.0)
            step = min(max((above - below) / (2 * _STEP) / curvature, -0.5), 0.5)
            if abs(step) * math.sqrt(curvature) > 0.2 and (there := self.total(outputs, scores + step * unit)) > here:
                scores, here = scores + step * unit, there
            log_volume -= 0.5 * math.log(curvature)
        return scores, here, log_volume

    def quadratic(self, outputs: Array, scores: Array) -> Quadratic:
        """By differences. They are wide where the density has a kink or long tails, and so smooth it."""
        is_smooth = self.law.family.is_log_concave and not self.law.family.has_kink
        step = 0.01 * self.spread if is_smooth else 2 * float(np.median(np.abs(self.observed - outputs))) + 1e-9
        below, here, above = self.by_row(outputs + self._signs * step, scores)
        with np.errstate(all="ignore"):
            slopes, curvatures = (above - below) / (2 * step), (2 * here - below - above) / step**2
        is_usable = np.isfinite(curvatures)
        slopes, curvatures = np.where(is_usable, slopes, 0.0), np.where(is_usable, curvatures, 0.0)
        # A row that is nearly flat must not ask for a step far beyond all the outputs.
        roots = np.sqrt(np.maximum(curvatures, np.abs(slopes) / (4 * self.spread) + 1e-12 / self.spread**2))
        return Quadratic(roots, roots * (outputs - self.centre) + slopes / roots)

    @cached_property
    def _signs(self) -> Array:
        return np.array([[-1.0], [0.0], [1.0]])


@lru_cache(maxsize=64)
def _value(prior: Prior, score: float) -> float:
    return float(quantile(prior, special.ndtr(min(max(score, -8.0), 8.0))))
