"""The usual measures of predictions against outcomes, on plain arrays."""

import math

import numpy as np
from scipy import special

from fuzzylang.arrays import Array, Values

TAIL = 0.05  # At each end of an interval.
_Z = float(special.ndtri(1 - TAIL))


def _mid_ranks(scores: Array, weights: Array) -> Array:
    """The share of the weight below each score, with half of that which ties with it."""
    places = np.unique(scores, return_inverse=True)[1]
    own = np.bincount(places, weights)
    return np.asarray((np.cumsum(own) - own / 2)[places] / weights.sum())


def gini(actual: Array, scores: Array, sizes: Array) -> float:
    """The normalised Gini: 1 if the scores put the rows in the order of actual / size, and 0 for a random order."""
    if not np.ptp(actual / sizes) > 0:
        return math.nan
    reached, best = (np.sum(actual * (_mid_ranks(by, sizes) - 0.5)) for by in (scores, actual / sizes))
    return float(reached / best)


def auc(is_yes: Array, scores: Array) -> float:
    return (1 + gini(is_yes, scores, np.ones(len(scores)))) / 2


def confusion(actual: Values, called: Values, classes: int) -> Values:
    """Counts, by the actual class and then by the one that was called."""
    return np.bincount(actual * classes + called, minlength=classes**2).reshape(classes, classes)


def kaplan_meier(times: Array, is_event: Values, at: Array) -> tuple[Array, Array, Array]:
    """The chance of lasting beyond each of `at`, and Greenwood's interval on the log-log scale.

    They are NaN past the last time, unless no one is left by then.
    """
    steps, places, leaving = np.unique(times, return_inverse=True, return_counts=True)
    events, at_risk = np.bincount(places, is_event), len(times) - np.cumsum(leaving) + leaving
    with np.errstate(all="ignore"):
        lasting = np.cumprod(1 - events / at_risk)
        spread = _Z * np.sqrt(np.cumsum(events / (at_risk * (at_risk - events)))) / np.abs(np.log(lasting))
        low, high = (np.where(np.isfinite(spread), lasting ** np.exp(sign * spread), np.nan) for sign in (1, -1))
    index = np.searchsorted(steps, at, side="right")
    is_known = (at <= steps[-1]) | (lasting[-1] == 0)
    middle, low, high = (
        np.where(is_known, np.append(first, values)[index], np.nan)
        for first, values in ((1.0, lasting), (np.nan, low), (np.nan, high))
    )
    return middle, low, high


def wilson(share: float, trials: float) -> tuple[float, float]:
    centre, half = share + _Z**2 / 2 / trials, _Z * math.sqrt(share * (1 - share) / trials + _Z**2 / 4 / trials**2)
    return max((centre - half) / (1 + _Z**2 / trials), 0.0), min((centre + half) / (1 + _Z**2 / trials), 1.0)


def garwood(events: float) -> tuple[float, float]:
    """The exact interval for the mean of a Poisson count."""
    return float(special.gammaincinv(events, TAIL)) if events else 0.0, float(special.gammaincinv(events + 1, 1 - TAIL))
