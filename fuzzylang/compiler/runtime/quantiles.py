"""Each prior's quantile function, under the distribution's own name."""

import math

from fuzzylang.native import helper, special_function

_normal = special_function("ndtri", 1)
_student_t = special_function("stdtrit", 2)
_gamma = special_function("gammaincinv", 2)
_beta = special_function("betaincinv", 3)


@helper
def uniform(u: float, low: float, high: float) -> float:
    x = low + u * (high - low)
    return high if x > high else x


@helper
def loguniform(u: float, low: float, high: float) -> float:
    x = low * math.exp(u * math.log(high / low))
    return high if x > high else x


@helper
def normal(u: float, mean: float, sd: float) -> float:
    return mean + sd * _normal(u, 0)


@helper
def halfnormal(u: float, sd: float) -> float:
    return -sd * _normal(0.5 * (1.0 - u), 0) if u > 1e-6 else sd * u * math.sqrt(0.5 * math.pi)


@helper
def lognormal(u: float, mean: float, sd: float) -> float:
    return math.exp(normal(u, mean, sd))


@helper
def student_t(u: float, nu: float, centre: float, scale: float) -> float:
    return centre + scale * _student_t(nu, u, 0)


@helper
def cauchy(u: float, centre: float, scale: float) -> float:
    return centre + scale * math.tan(math.pi * (u - 0.5))


@helper
def halfcauchy(u: float, scale: float) -> float:
    return scale * math.tan(0.5 * math.pi * u)


@helper
def exponential(u: float, rate: float) -> float:
    return -math.log1p(-u) / rate


@helper
def gamma(u: float, shape: float, rate: float) -> float:
    return _gamma(shape, u, 0) / rate


@helper
def beta(u: float, a: float, b: float) -> float:
    return _beta(a, b, u, 0)


@helper
def bernoulli(u: float, chance: float) -> float:
    return 1.0 if u > 1.0 - chance else 0.0


@helper
def triangular(u: float, least: float, likeliest: float, most: float) -> float:
    if u * (most - least) < likeliest - least:
        return least + math.sqrt(u * (most - least) * (likeliest - least))
    return most - math.sqrt((1.0 - u) * (most - least) * (most - likeliest))


@helper
def pert(u: float, least: float, likeliest: float, most: float) -> float:
    lean = 4.0 * (likeliest - least) / (most - least)
    return uniform(beta(u, 1.0 + lean, 5.0 - lean), least, most)


@helper
def next_in_order(u: float, floor: float, ranks_up: float, remaining: float) -> float:
    """Of `remaining` uniform draws above `floor`, the one that is `ranks_up` from the bottom."""
    if ranks_up == 1.0:
        return floor - (1.0 - floor) * math.expm1(math.log1p(-u) / remaining)
    return floor + (1.0 - floor) * beta(u, ranks_up, remaining - ranks_up + 1.0)
