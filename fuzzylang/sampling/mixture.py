"""A mixture of Student-t densities fitted to samples of the posterior."""

import math
from dataclasses import dataclass

import numpy as np

from fuzzylang.arrays import Array, Values
from fuzzylang.sampling.space import Space
from fuzzylang.sampling.weights import effective_size

FREEDOM = 10  # Degrees of freedom of every component. It must be even.
_DEFENSIVE_SHARE = 0.02  # Of a component as broad as the prior, which bounds the weights.
_ROUNDS = 20


@dataclass(frozen=True)
class Mixture:
    shares: Array
    centres: Array  # For a switch, the chance that it is on.
    factors: Array  # Cholesky factors of the scale matrices.

    @property
    def whiteners(self) -> Values:
        return np.ascontiguousarray(np.tril(np.linalg.inv(self.factors)))

    @property
    def log_peaks(self) -> Values:
        """The log density of each component at its centre, with its mixture weight included."""
        n = self.factors.shape[1]
        constant = math.lgamma((FREEDOM + n) / 2) - math.lgamma(FREEDOM / 2) - n / 2 * math.log(FREEDOM * math.pi)
        return constant + np.log(self.shares) - np.log(np.diagonal(self.factors, axis1=1, axis2=2)).sum(axis=1)

    def log_parts(self, z: Array, normal: bool = False) -> Values:
        """Weighted log densities, as components by points. `normal` treats them as Gaussian, up to a constant."""
        n = self.factors.shape[1]
        parts = np.empty((len(self.shares), len(z)))
        for k, whitener in enumerate(self.whiteners):
            white = (z[:, :n] - self.centres[k, :n]) @ whitener.T
            parts[k] = np.einsum("ij,ij->i", white, white)
        parts = -0.5 * parts if normal else -(FREEDOM + n) / 2 * np.log1p(parts / FREEDOM)
        on, chances = z[:, n:].T, self.centres[:, n:]
        return parts + self.log_peaks[:, None] + np.log(chances) @ on + np.log1p(-chances) @ (1 - on)

    def log_density(self, z: Array) -> Values:
        return np.logaddexp.reduce(self.log_parts(z), axis=0)


def blend(*parts: tuple[float, Mixture]) -> Mixture:
    shares = np.concatenate([share * mixture.shares for share, mixture in parts])
    centres, factors = zip(*((mixture.centres, mixture.factors) for _, mixture in parts), strict=True)
    return Mixture(shares / shares.sum(), np.concatenate(centres), np.concatenate(factors))


def with_defensive_component(mixture: Mixture, space: Space) -> Mixture:
    centre = np.concatenate([np.zeros(space.continuous), space.chances])
    broad = Mixture(np.ones(1), centre[None], np.eye(space.continuous)[None])
    return blend((1 - _DEFENSIVE_SHARE, mixture), (_DEFENSIVE_SHARE, broad))


def with_more_coordinates(mixture: Mixture, count: int, scale: float) -> Mixture:
    """The mixture with `count` more continuous coordinates, uncorrelated and centred on 0."""
    components, n, _ = mixture.factors.shape
    factors = np.tile(scale * np.eye(n + count), (components, 1, 1))
    factors[:, :n, :n] = mixture.factors
    return Mixture(mixture.shares, np.insert(mixture.centres, [n] * count, 0.0, axis=1), factors)


def fit_mixture(z: Array, weights: Array, space: Space, most: int, rng: np.random.Generator) -> Mixture:
    """Fit a mixture by expectation-maximisation, with as many components, up to `most`, as the samples support."""
    n = space.continuous
    counts = weights * (effective_size(weights) / weights.sum())
    components = int(np.clip(counts.sum() / (20 + 4 * n + n * n / 2), 1, most))
    memberships = _first_guess(z, counts, components, rng)
    for _ in range(_ROUNDS if components > 1 else 1):
        mixture = _estimate(z, memberships * counts, n)
        parts = mixture.log_parts(z, normal=True)
        memberships = np.exp(parts - parts.max(axis=0))
        memberships /= memberships.sum(axis=0)
    return mixture


def fit_with_tails(z: Array, weights: Array, space: Space, most: int, rng: np.random.Generator) -> Mixture:
    """A fitted mixture, and for each coordinate a component that is three times as wide in it.

    Beside a bound the posterior has a long tail in one coordinate, which a few hundred samples do not show.
    """
    parts, whole = (fit_mixture(z, weights, space, size, rng) for size in (most, 1))
    n, covariance = space.continuous, whole.factors[0] @ whole.factors[0].T
    if not n:
        return parts
    along = covariance / np.sqrt(covariance.diagonal())[:, None]
    factors = np.linalg.cholesky(covariance + 8 * along[:, :, None] * along[:, None, :])
    return blend((0.75, parts), (0.25, Mixture(np.full(n, 1 / n), np.repeat(whole.centres, n, axis=0), factors)))


def _first_guess(z: Array, counts: Array, components: int, rng: np.random.Generator) -> Values:
    """Initial memberships: each point joins the nearest of some seeds, chosen to lie far apart (k-means++)."""
    centred = z - np.average(z, axis=0, weights=counts)
    scaled = centred / (np.sqrt(np.average(centred**2, axis=0, weights=counts)) + 1e-12)
    distances: list[Array] = []
    for _ in range(components):
        chances = counts * (np.min(distances, axis=0) ** 2 + 1e-12 if distances else 1.0)
        distances.append(((scaled - scaled[rng.choice(len(z), p=chances / chances.sum())]) ** 2).sum(axis=1))
    return np.arange(components)[:, None] == np.argmin(distances, axis=0)


def _estimate(z: Array, counts: Array, n: int) -> Mixture:
    sizes = counts.sum(axis=1)
    kept = sizes >= min(n + 2, sizes.max())
    counts, sizes = counts[kept], sizes[kept]
    centres = counts @ z / sizes[:, None]
    centres[:, n:] = (centres[:, n:] * sizes[:, None] + 1) / (sizes[:, None] + 2) * 0.99 + 0.005
    factors = np.empty((len(sizes), n, n))
    for k, size in enumerate(sizes):
        centred = z[:, :n] - centres[k, :n]
        covariance = (centred.T * counts[k]) @ centred / size * (1.1 + n / size)
        ridge = np.diag(covariance) * (1e-10 if size > n + 2 else 0.1) + 1e-30
        factors[k] = np.linalg.cholesky(covariance + np.diag(ridge))
    return Mixture(sizes / sizes.sum(), centres, factors)
