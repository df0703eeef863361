"""The cumulative distribution and the quantile function of every prior."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from fuzzylang.arrays import Values
from fuzzylang.model.distributions import Prior


@dataclass(frozen=True)
class Curves:
    cdf: Callable[..., Values]  # (x, *arguments), for x inside the support
    quantile: Callable[..., Values]  # (u, *arguments)


def _triangular_cdf(x: float, a: float, b: float, c: float) -> float:
    return (x - a) ** 2 / ((c - a) * (b - a)) if x <= b else 1 - (c - x) ** 2 / ((c - a) * (c - b))


def _triangular(u: Values, a: float, b: float, c: float) -> Values:
    rising, falling = a + np.sqrt(u * (c - a) * (b - a)), c - np.sqrt((1 - u) * (c - a) * (c - b))
    return np.where(u < (b - a) / (c - a), rising, falling)


def _pert_shape(a: float, b: float, c: float) -> tuple[float, float]:
    return 1 + 4 * (b - a) / (c - a), 1 + 4 * (c - b) / (c - a)


CURVES = {
    "uniform": Curves(lambda x, a, b: (x - a) / (b - a), lambda u, a, b: a + u * (b - a)),
    "loguniform": Curves(lambda x, a, b: np.log(x / a) / np.log(b / a), lambda u, a, b: a * (b / a) ** u),
    "normal": Curves(lambda x, m, s: special.ndtr((x - m) / s), lambda u, m, s: m + s * special.ndtri(u)),
    "halfnormal": Curves(lambda x, s: special.erf(x / s / 2**0.5), lambda u, s: s * 2**0.5 * special.erfinv(u)),
    "lognormal": Curves(
        lambda x, m, s: special.ndtr((np.log(x) - m) / s), lambda u, m, s: np.exp(m + s * special.ndtri(u))
    ),
    "student_t": Curves(
        lambda x, nu, m, s: special.stdtr(nu, (x - m) / s), lambda u, nu, m, s: m + s * special.stdtrit(nu, u)
    ),
    "cauchy": Curves(
        lambda x, m, s: 0.5 + np.arctan((x - m) / s) / np.pi, lambda u, m, s: m + s * np.tan(np.pi * (u - 0.5))
    ),
    "halfcauchy": Curves(lambda x, s: 2 * np.arctan(x / s) / np.pi, lambda u, s: s * np.tan(np.pi * u / 2)),
    "exponential": Curves(lambda x, rate: -np.expm1(-rate * x), lambda u, rate: -np.log1p(-u) / rate),
    "gamma": Curves(lambda x, k, r: special.gammainc(k, r * x), lambda u, k, r: special.gammaincinv(k, u) / r),
    "beta": Curves(lambda x, a, b: special.betainc(a, b, x), lambda u, a, b: special.betaincinv(a, b, u)),
    "bernoulli": Curves(lambda x, p: 1 - p, lambda u, p: np.where(u > 1 - p, 1.0, 0.0)),
    "triangular": Curves(_triangular_cdf, _triangular),
    "pert": Curves(
        lambda x, a, b, c: special.betainc(*_pert_shape(a, b, c), (x - a) / (c - a)),
        lambda u, a, b, c: a + (c - a) * special.betaincinv(*_pert_shape(a, b, c), u),
    ),
}


def window(prior: Prior) -> tuple[float, float]:
    """The cumulative probabilities between which truncation keeps the distribution."""
    cdf = CURVES[prior.distribution].cdf
    (low, high), (least, most) = prior.support, prior.natural_support
    start = float(cdf(low, *prior.arguments)) if low > least else 0.0
    return start, float(cdf(high, *prior.arguments)) if high < most else 1.0


def quantile(prior: Prior, u: Values) -> Values:
    start, end = window(prior)
    with np.errstate(all="ignore"):
        return np.clip(CURVES[prior.distribution].quantile(start + u * (end - start), *prior.arguments), *prior.support)
