"""The costly parts of a censored row's probability. `side` is 1 for the upper tail, -1 for the lower, or 0 for none."""

import math

from fuzzylang.native import helper, special_function

_gammainc, _gammaincc = special_function("gammainc", 2), special_function("gammaincc", 2)
_betainc, _betaln = special_function("betainc", 3), special_function("betaln", 2)
_TINY = 1e-280  # A smaller tail comes from the first term of its continued fraction.
TAIL_OPERATIONS = ("log_one_less_exp", "log_gamma_tail", "log_beta_tail")


@helper
def log_one_less_exp(side: float, x: float) -> float:
    return math.log(-math.expm1(-x)) if side < 0.0 else 0.0


@helper
def log_gamma_tail(side: float, shape: float, x: float) -> float:
    if side == 0.0:
        return 0.0
    tail = _gammaincc(shape, x, 0) if side > 0.0 else _gammainc(shape, x, 0)
    if tail > _TINY:
        return math.log(tail)
    divisor = x - shape + 1.0 if side > 0.0 else shape - shape * x / (shape + 1.0)
    return shape * math.log(x) - x - math.lgamma(shape) - math.log(divisor)


@helper
def log_beta_tail(side: float, a: float, b: float, x: float, rest: float) -> float:
    """`rest` is 1 - x."""
    if side == 0.0:
        return 0.0
    if side > 0.0:
        a, b, x, rest = b, a, rest, x
    tail = _betainc(a, b, x, 0)
    if tail > _TINY:
        return math.log(tail)
    return a * math.log(x) + b * math.log(rest) - _betaln(a, b, 0) - math.log(a - a * x * (a + b) / (a + 1.0))
