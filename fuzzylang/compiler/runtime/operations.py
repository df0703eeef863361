"""The operations of the IR beyond + - * /, under their own names. Most are free of branches, and so vectorise."""

import math

import numpy as np

from fuzzylang.compiler.runtime.elementary import exp, log, log1p, mills_ratio
from fuzzylang.compiler.runtime.norms import NORMS, clamp, s_max, t_min
from fuzzylang.model.expressions import TRIGONOMETRIC
from fuzzylang.native import helper, inlined

__all__ = ["clamp", "exp", "log", "log1p"]

# What `runtime.instructions` can do. A table names each by its place here.
INSTRUCTIONS = (
    *NORMS,
    *("load", "fill", "weigh", "membership", "+", "*", "-", "/", "share", "if_positive"),
    *("neg", "power", "log", "exp", "sqrt", "fabs", "floor", "least", "most", "clamp", "between", "is_number"),
    *("sign", "fmod", *TRIGONOMETRIC),
)
_HALF_LOG_TWO_PI = 0.5 * math.log(2.0 * math.pi)


@helper
def power(base: float, exponent: float) -> float:
    return math.pow(base, exponent)


@helper
def sqrt(x: float) -> float:
    return math.sqrt(x)


@helper
def fabs(x: float) -> float:
    return abs(x)


@helper
def floor(x: float) -> float:
    return float(np.floor(x))


@helper
def sign(x: float) -> float:
    return 1.0 if x > 0.0 else -1.0 if x < 0.0 else x


@helper
def fmod(a: float, b: float) -> float:
    return float(np.fmod(a, b))


@helper
def least(a: float, b: float) -> float:
    """Unlike t_min, it passes on a NaN."""
    return a if (a < b) | (a != a) else b


@helper
def most(a: float, b: float) -> float:
    return a if (a > b) | (a != a) else b


@helper
def if_positive(test: float, then: float, otherwise: float) -> float:
    return then if test > 0.0 else otherwise


@helper
def is_number(x: float) -> float:
    return 1.0 if x == x else 0.0


@helper
def share(weight: float, value: float) -> float:
    return weight * value if weight != 0.0 else 0.0


@helper
def between(at_left: float, at_right: float, along: float) -> float:
    return at_left + (at_right - at_left) * along if along < 1.0 else at_right


@helper
def shortfall(lesser: float, greater: float) -> float:
    """How far lesser <= greater is from holding."""
    return 0.0 if lesser <= greater else lesser - greater if lesser > greater else 1.0


@helper
def quadratic(t: float, a1: float, a2: float) -> float:
    return t * (a1 + t * a2)


@helper
def cubic(t: float, a1: float, a2: float, a3: float) -> float:
    return t * (a1 + t * (a2 + t * a3))


@inlined
def gaussian_integral(level: float, exponent: float) -> float:
    """The integral of z or z^2 over α from 0 to `level`, where z = sqrt(-2 ln α)."""
    z = t_min(math.sqrt(s_max(-2.0 * log(level), 0.0)), 39.0)
    return level * (z + mills_ratio(z) if exponent == 1.0 else z * z + 2.0)


@inlined
def expit(x: float) -> float:
    return 1.0 / (1.0 + exp(-x))


@inlined
def log_expit(x: float) -> float:
    return least(x, 0.0) - log1p(exp(-abs(x)))


@inlined
def log_add(a: float, b: float) -> float:
    return most(a, b) + log1p(exp(-abs(a - b)))


@helper
def ndtr(x: float) -> float:
    return 0.5 * math.erfc(-x * math.sqrt(0.5))


@inlined
def log_ndtr(x: float) -> float:
    log_tail = log(mills_ratio(abs(x))) - (0.5 * x * x + _HALF_LOG_TWO_PI)
    return log_tail if x < 0.0 else log1p(-exp(log_tail))


@inlined
def _stirling_remainder(x: float) -> float:
    """What Stirling's formula leaves of ln Γ(x), to 1e-14 from x = 8 up."""
    r = 1.0 / x
    s = r * r
    return r * (1 / 12 - s * (1 / 360 - s * (1 / 1260 - s * (1 / 1680 - s * (1 / 1188 - s * (691 / 360360))))))


@inlined
def log_gamma(x: float) -> float:
    shifted, product = x, 1.0
    if x < 8.0:
        shifted, product = x + 8.0, x * (x + 1) * (x + 2) * (x + 3) * (x + 4) * (x + 5) * (x + 6) * (x + 7)
    return (shifted - 0.5) * log(shifted) - shifted + _HALF_LOG_TWO_PI + _stirling_remainder(shifted) - log(product)


@inlined
def log_rising(a: float, n: float) -> float:
    """ln Γ(a + n) - ln Γ(a) - n ln a, with no cancellation however large a is."""
    shifted, product = a + 8.0, 1.0
    for k in range(8):
        product *= 1.0 + n * (1.0 / (a + k))
    stirling = (shifted + n - 0.5) * log1p(n * (1.0 / shifted)) + n * (math.log1p(8.0 / a) - 1.0)
    return stirling + (_stirling_remainder(shifted + n) - _stirling_remainder(shifted)) - log(product)
