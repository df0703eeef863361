"""The tails and the quantile function of every prior.

A place in a distribution is given by both of its tails, as logarithms, since either may be too small for a float.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from fuzzylang.arrays import Values
from fuzzylang.model.distributions import Prior

Tails = tuple[Values, Values]  # The logarithms of the chances below and above.
_TINY = 1e-260  # A smaller tail comes from the first term of its continued fraction, which is good to 0.1%.
_DISTANT = math.log(1e-5)  # A truncation that keeps less is inverted by bisection.


@dataclass(frozen=True)
class Curves:
    tails: Callable[..., Tails]  # (x, *arguments), for x inside the support
    quantile: Callable[..., Values]  # (u, *arguments)


def _shares(below: Values, above: Values) -> Tails:
    return np.log(below / (below + above)), np.log(above / (below + above))


def _normal(z: Values) -> Tails:
    return special.log_ndtr(z), special.log_ndtr(-z)


def _halfnormal(x: Values, sd: float) -> Tails:
    return np.log(special.erf(x / sd / 2**0.5)), math.log(2) + special.log_ndtr(-x / sd)


def _gamma(x: Values, k: float) -> Tails:
    below, above, front = special.gammainc(k, x), special.gammaincc(k, x), k * np.log(x) - x - special.gammaln(k)
    return (
        np.where(below > _TINY, np.log(below), front - np.log(k - k * x / (k + 1))),
        np.where(above > _TINY, np.log(above), front - np.log(x - k + 1)),
    )


def beta_tails(place: Tails, a: float, b: float) -> Tails:
    """`place` holds ln x and ln(1 - x)."""

    def below(log_x: Values, log_rest: Values, a: float, b: float) -> Values:
        x = np.exp(log_x)
        plain = np.where(x < 0.5, special.betainc(a, b, x), special.betaincc(b, a, np.exp(log_rest)))
        far = a * log_x + b * log_rest - special.betaln(a, b) - np.log(a - a * x * (a + b) / (a + 1))
        return np.where(plain > _TINY, np.log(plain), far)

    return below(*place, a, b), below(place[1], place[0], b, a)


def _student_t(t: Values, nu: float) -> Tails:
    beyond = beta_tails(_shares(nu, t * t), nu / 2, 0.5)[0] - math.log(2)
    within = np.log1p(-np.exp(beyond))
    return np.where(t < 0, beyond, within), np.where(t < 0, within, beyond)


def _triangular_tails(x: Values, a: float, b: float, c: float) -> Tails:
    below, above = np.divide((x - a) ** 2, (c - a) * (b - a)), np.divide((c - x) ** 2, (c - a) * (c - b))
    is_rising = (x < b) | (b == c)
    return np.log(np.where(is_rising, below, 1 - above)), np.log(np.where(is_rising, 1 - below, above))


def _triangular(u: Values, a: float, b: float, c: float) -> Values:
    rising, falling = a + np.sqrt(u * (c - a) * (b - a)), c - np.sqrt((1 - u) * (c - a) * (c - b))
    return np.where(u < (b - a) / (c - a), rising, falling)


def _pert_shape(a: float, b: float, c: float) -> tuple[float, float]:
    return 1 + 4 * (b - a) / (c - a), 1 + 4 * (c - b) / (c - a)


CURVES = {
    "uniform": Curves(lambda x, a, b: _shares(x - a, b - x), lambda u, a, b: a + u * (b - a)),
    "loguniform": Curves(lambda x, a, b: _shares(np.log(x / a), np.log(b / x)), lambda u, a, b: a * (b / a) ** u),
    "normal": Curves(lambda x, m, s: _normal((x - m) / s), lambda u, m, s: m + s * special.ndtri(u)),
    "halfnormal": Curves(_halfnormal, lambda u, s: s * 2**0.5 * special.erfinv(u)),
    "lognormal": Curves(lambda x, m, s: _normal((np.log(x) - m) / s), lambda u, m, s: np.exp(m + s * special.ndtri(u))),
    "student_t": Curves(
        lambda x, nu, m, s: _student_t((x - m) / s, nu), lambda u, nu, m, s: m + s * special.stdtrit(nu, u)
    ),
    "cauchy": Curves(
        lambda x, m, s: _shares(np.arctan2(s, m - x), np.arctan2(s, x - m)),
        lambda u, m, s: m + s * np.tan(np.pi * (u - 0.5)),
    ),
    "halfcauchy": Curves(
        lambda x, s: _shares(np.arctan2(x, s), np.arctan2(s, x)), lambda u, s: s * np.tan(np.pi * u / 2)
    ),
    "exponential": Curves(
        lambda x, rate: (np.log(-np.expm1(-rate * x)), -rate * x), lambda u, rate: -np.log1p(-u) / rate
    ),
    "gamma": Curves(lambda x, k, r: _gamma(r * x, k), lambda u, k, r: special.gammaincinv(k, u) / r),
    "beta": Curves(lambda x, a, b: beta_tails(_shares(x, 1 - x), a, b), lambda u, a, b: special.betaincinv(a, b, u)),
    # The middle of each value's share.
    "bernoulli": Curves(lambda x, p: _shares(1 - p + x, 1 + p - x), lambda u, p: np.where(u > 1 - p, 1.0, 0.0)),
    "triangular": Curves(_triangular_tails, _triangular),
    "pert": Curves(
        lambda x, a, b, c: beta_tails(_shares(x - a, c - x), *_pert_shape(a, b, c)),
        lambda u, a, b, c: a + (c - a) * special.betaincinv(*_pert_shape(a, b, c), u),
    ),
}


def log_between(lower: Tails, upper: Tails) -> Values:
    """The logarithm of the chance between two places, worked out in the nearer tail."""
    use_below = upper[0] < lower[1]
    greater: Values = np.where(use_below, upper[0], lower[1])
    lesser: Values = np.where(use_below, lower[0], upper[1])
    with np.errstate(all="ignore"):
        return np.where(lesser < greater, greater + np.log(-np.expm1(lesser - greater)), -np.inf)


def _untruncated(prior: Prior, x: Values) -> Tails:
    with np.errstate(all="ignore"):
        return CURVES[prior.distribution].tails(np.asarray(x, dtype=float), *prior.arguments)


def _ends(prior: Prior) -> tuple[Tails, Tails]:
    (low, high), (least, most) = prior.support, prior.natural_support
    start = _untruncated(prior, low) if low > least else (-math.inf, 0.0)
    return start, _untruncated(prior, high) if high < most else (0.0, -math.inf)


def window(prior: Prior) -> tuple[float, float, float]:
    """The logarithms of the chances that truncation cuts off below, keeps, and cuts off above."""
    start, end = _ends(prior)
    return float(start[0]), float(log_between(start, end)), float(end[1])


def tails(prior: Prior, x: Values) -> Tails:
    place = _untruncated(prior, x)
    if not prior.is_truncated:
        return place
    start, end = _ends(prior)
    kept = log_between(start, end)
    return log_between(start, place) - kept, log_between(place, end) - kept


def quantile(prior: Prior, u: Values) -> Values:
    below, kept, _ = window(prior)
    if kept < _DISTANT:
        return _bisected(prior, u)
    with np.errstate(all="ignore"):
        level = np.minimum(math.exp(below) + u * math.exp(kept), 1.0)
        return np.clip(CURVES[prior.distribution].quantile(level, *prior.arguments), *prior.support)


def _bisected(prior: Prior, u: Values) -> Values:
    low: Values = np.full(np.shape(u), max(prior.support[0], -1e150))
    high: Values = np.full(np.shape(u), min(prior.support[1], 1e150))
    for step in range(90):  # The order of magnitude first, and then the digits.
        middle = np.sinh((np.arcsinh(1e150 * low) + np.arcsinh(1e150 * high)) / 2) / 1e150
        middle = np.clip(middle if step < 30 else (low + high) / 2, low, high)
        is_short = np.exp(tails(prior, middle)[0]) < u
        low, high = np.where(is_short, middle, low), np.where(is_short, high, middle)
    return high
