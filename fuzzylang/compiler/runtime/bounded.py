"""A normal distribution within bounds and orderings, as a one-to-one map from standard normal coordinates.

The coefficients are drawn from the last to the first, each from a truncated normal given those after it (the GHK
method). That alone would take no notice of the bounds still to come. So expectation propagation first replaces each
bound by a normal factor, or site, and the sites of the coefficients still to be drawn steer the present one.
Whatever the sites are, the density that is returned is that of the draw.
"""

import math

from numba import types

from fuzzylang.arrays import Array
from fuzzylang.compiler.runtime.factors import absorb
from fuzzylang.compiler.runtime.quantiles import log_add, log_ndtr, normal
from fuzzylang.native import MATRIX, NOTHING, REAL, VECTOR, cached, helper

# A row for each coefficient. Its bounds are in units of SCALE from CENTRE. IS_SORTED means below the next one.
PLACE, CENTRE, SCALE, IS_FLAT, LOW, HIGH, IS_SORTED = range(7)
# A row for each bound: on one coefficient, or with IS_GAP on the next one less it. Then the site's natural parameters.
COEFFICIENT, IS_GAP, LEAST, MOST, PRECISION, SHIFT = range(6)
_SWEEPS = 4
_HALF_LOG_TWO_PI = 0.5 * math.log(2.0 * math.pi)


@helper
def _window(low: float, high: float) -> tuple[float, float, float]:
    """The logarithms of a standard normal's chances below, between and above."""
    below, above = log_ndtr(low, 0), log_ndtr(-high, 0)
    greater, lesser = (log_ndtr(-low, 0), above) if low > -high else (log_ndtr(high, 0), below)
    return below, greater + math.log(-math.expm1(lesser - greater)), above


@helper
def _moments(low: float, high: float) -> tuple[float, float]:
    """The mean and the variance of a truncated standard normal, roughly where they cannot be had well."""
    depth = low if low > -high else -high
    if depth > 30.0 or high - low < 1e-3:
        spread = (high - low) / math.sqrt(12.0) if depth * (high - low) < 3.0 else 1.0 / depth
        return low + spread if low > -high else high - spread, spread * spread
    log_mass = _window(low, high)[1] + _HALF_LOG_TWO_PI
    at_low, at_high = math.exp(-0.5 * low * low - log_mass), math.exp(-0.5 * high * high - log_mass)
    mean = at_low - at_high
    return mean, 1.0 + (low * at_low if at_low else 0.0) - (high * at_high if at_high else 0.0) - mean * mean


@helper
def _invert(factor: Array, size: int, moments: Array) -> None:
    """Fill `moments` with the covariance, and then a row that holds the mean."""
    for i in range(size - 1, -1, -1):
        mean = factor[i, size]
        for k in range(i + 1, size):
            mean -= factor[i, k] * moments[size, k]
        moments[size, i] = mean / factor[i, i]
        for j in range(size - 1, i - 1, -1):
            total = 1.0 / factor[i, i] if j == i else 0.0
            for k in range(i + 1, size):
                total -= factor[i, k] * moments[j, k]
            moments[i, j] = moments[j, i] = total / factor[i, i]


@helper
def _propagate(sites: Array, size: int, moments: Array, reach: Array) -> None:
    """Set each site so that the whole has the moments that it would have with the true bound in the site's place."""
    for s in range(sites.shape[0]):
        sites[s, PRECISION] = sites[s, SHIFT] = 0.0
    for step in range(_SWEEPS * sites.shape[0]):
        site = sites[step % sites.shape[0]]
        k, is_gap = int(site[COEFFICIENT]), site[IS_GAP]
        for i in range(size + 1):
            reach[i] = moments[i, k + 1] - moments[i, k] if is_gap else moments[i, k]
        mean, variance = reach[size], reach[k + 1] - reach[k] if is_gap else reach[k]
        precision, shift = 1.0 / variance - site[PRECISION], mean / variance - site[SHIFT]
        centre, deviation = shift / precision, 1.0 / math.sqrt(precision)
        low, high = (site[LEAST] - centre) / deviation, (site[MOST] - centre) / deviation
        if low < -3.5 and high > 3.5 and not site[PRECISION]:
            continue
        offset, shrinkage = _moments(low, high)
        own_precision = precision * (1.0 / shrinkage - 1.0)
        own_shift = precision * (centre + deviation * offset) / shrinkage - shift
        if not (0.0 < own_precision < math.inf and abs(own_shift) < math.inf):
            continue
        more, pull = own_precision - site[PRECISION], own_shift - site[SHIFT]
        site[PRECISION], site[SHIFT] = own_precision, own_shift
        for i in range(size + 1):
            multiple = (more * reach[i] - (pull if i == size else 0.0)) / (1.0 + more * variance)
            for j in range(size):
                moments[i, j] -= multiple * reach[j]


@cached(NOTHING(MATRIX, MATRIX, MATRIX, MATRIX, VECTOR))
def steer(factor: Array, sites: Array, conditionals: Array, moments: Array, row: Array) -> None:
    """Fill each row of `conditionals` with that of the factor, once it has absorbed the sites of the rows before."""
    size = conditionals.shape[0]
    _invert(factor, size, moments)
    _propagate(sites, size, moments, row)
    for i in range(size):
        for j in range(i, size + 1):
            moments[i, j] = factor[i, j]
    s = 0
    for k in range(size):
        for j in range(k, size + 1):
            conditionals[k, j] = moments[k, j]
        while s < sites.shape[0] and sites[s, COEFFICIENT] == k:
            root = math.sqrt(sites[s, PRECISION])
            if root:
                for j in range(size):
                    row[j] = 0.0
                row[k + 1] = root if sites[s, IS_GAP] else 0.0
                row[k], row[size] = -root if sites[s, IS_GAP] else root, sites[s, SHIFT] / root
                absorb(moments, row, size + 1)
            s += 1


@cached(types.UniTuple(REAL, 2)(REAL, REAL, REAL))
def truncated(score: float, low: float, high: float) -> tuple[float, float]:
    """The quantile of a truncated standard normal at a normal score, and the logarithm of the chance that is kept."""
    below, kept, above = _window(low, high)
    x = normal(log_add(below, kept + log_ndtr(score, 0)), log_add(above, kept + log_ndtr(-score, 0)))
    return low if x < low else high if x > high else x, kept
