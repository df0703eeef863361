"""The prior transform, which reads the priors from a table. So one compiled copy serves every model.

A row of the table is a parameter. Those of a sorted group follow one another, from the least up.
"""

import math

from fuzzylang.arrays import Array
from fuzzylang.model.distributions import DISTRIBUTIONS
from fuzzylang.native import CONSTANT_MATRIX, INTEGER, NOTHING, VECTOR, cached, helper, special_function

log_ndtr, _ndtri_exp = special_function("log_ndtr", 1), special_function("ndtri_exp", 1)
_erfinv, _betaln = special_function("erfinv", 1), special_function("betaln", 2)
_gammaincinv, _gammainccinv = special_function("gammaincinv", 2), special_function("gammainccinv", 2)
_betaincinv = special_function("betaincinv", 3)

KINDS = tuple(DISTRIBUTIONS)
UNIFORM, LOGUNIFORM, NORMAL, HALFNORMAL, LOGNORMAL = map(
    KINDS.index, ("uniform", "loguniform", "normal", "halfnormal", "lognormal")
)
STUDENT_T, CAUCHY, HALFCAUCHY, EXPONENTIAL = map(KINDS.index, ("student_t", "cauchy", "halfcauchy", "exponential"))
GAMMA, BERNOULLI, TRIANGULAR, PERT = map(KINDS.index, ("gamma", "bernoulli", "triangular", "pert"))
_FAR = math.log(1e-260)  # Beyond it, a tail is taken as the first term of its continued fraction.
_LN2 = math.log(2.0)


@helper
def log_add(a: float, b: float) -> float:
    top = a if a > b else b
    return top + math.log1p(math.exp(-abs(a - b))) if top > -math.inf else top


@helper
def normal(below: float, above: float) -> float:
    return _ndtri_exp(below, 0) if below < above else -_ndtri_exp(above, 0)


@helper
def _far(log_tail: float, a: float, b: float, outside: float, inside: float) -> float:
    """ln x in a far tail, by bisection. It is beta(a, b)'s lower tail, or if b is 0 either tail of gamma(a)."""
    constant = _betaln(a, b, 0) if b else math.lgamma(a)
    for _ in range(64):
        log_x = 0.5 * (outside + inside)
        x = math.exp(log_x)
        decay = b * math.log1p(-x) if b else -x
        divisor = x - a + 1.0 if outside > inside else a - a * x * (a + b if b else 1.0) / (a + 1.0)
        if a * log_x + decay - constant - math.log(divisor) < log_tail:
            outside = log_x
        else:
            inside = log_x
    return outside


@helper
def beta(below: float, above: float, a: float, b: float) -> tuple[float, float]:
    """The quantile x of beta(a, b) with these log tails, as ln x and ln(1 - x)."""
    if a == 1.0 and below > _FAR:
        return math.log(-math.expm1(above / b)), above / b
    is_upper = above < below
    if is_upper:
        below, a, b = above, b, a
    if below > _FAR:
        log_x = math.log(_betaincinv(a, b, math.exp(below), 0))
    else:
        log_x = _far(below, a, b, (below + math.log(a) + _betaln(a, b, 0)) / a - 10.0, math.log(a / (a + b)))
    log_rest = math.log(-math.expm1(log_x))
    return (log_rest, log_x) if is_upper else (log_x, log_rest)


@helper
def _gamma(below: float, above: float, k: float) -> float:
    if below > _FAR and above > _FAR:
        return _gammaincinv(k, math.exp(below), 0) if below < above else _gammainccinv(k, math.exp(above), 0)
    outside = (below + math.lgamma(k + 1.0)) / k - 10.0 if below < above else math.log(3.0 * (k - above))
    return math.exp(_far(below if below < above else above, k, 0.0, outside, math.log(k)))


@helper
def quantile(kind: int, below: float, above: float, a: float, b: float, c: float) -> float:
    """A prior's quantile, from the logs of the lower and upper tails. a, b and c are the distribution's arguments."""
    is_lower = below < above
    log_tail, sign = (below, -1.0) if is_lower else (above, 1.0)
    if kind == NORMAL or kind == LOGNORMAL:  # noqa: SIM109
        x = a + b * normal(below, above)
        return x if kind == NORMAL else math.exp(x)
    if kind == EXPONENTIAL:
        return -above / a
    if kind == GAMMA:
        return _gamma(below, above, a) / b
    tail = math.exp(log_tail)
    if kind == UNIFORM:
        return a + tail * (b - a) if is_lower else b - tail * (b - a)
    if kind == LOGUNIFORM:
        return (a if is_lower else b) * math.exp(-sign * tail * math.log(b / a))
    if kind == HALFNORMAL:
        return a * (math.sqrt(2.0) * _erfinv(tail, 0) if is_lower else -_ndtri_exp(above - _LN2, 0))
    if kind == CAUCHY:
        return a + sign * b / math.tan(math.pi * tail)
    if kind == HALFCAUCHY:
        return a * math.tan(0.5 * math.pi * tail) if is_lower else a / math.tan(0.5 * math.pi * tail)
    if kind == BERNOULLI:
        return 1.0 if above < math.log(a) else 0.0
    if kind == TRIANGULAR:
        if math.exp(below) * (c - a) < b - a:
            return a + math.sqrt(math.exp(below) * (c - a) * (b - a))
        return c - math.sqrt(math.exp(above) * (c - a) * (c - b))
    # The rest are betas. For Student's t, that is nu / (nu + t^2).
    first, second = a, b
    if kind == STUDENT_T:
        below, above, first, second = log_tail + _LN2, math.log1p(-2.0 * tail if tail < 0.5 else -1.0), 0.5 * a, 0.5
    elif kind == PERT:
        first, second = 1.0 + 4.0 * (b - a) / (c - a), 1.0 + 4.0 * (c - b) / (c - a)
    log_x, log_rest = beta(below, above, first, second)
    if kind == STUDENT_T:
        return b + sign * c * math.sqrt(a) * math.exp(0.5 * (log_rest - log_x))
    return a + (c - a) * math.exp(log_x) if kind == PERT else math.exp(log_x)


# PLACE is the parameter's index in theta, and COORDINATE its index in a point, or -1 to stay at its median.
PLACE, COORDINATE, KIND, A, B, C, LOW, HIGH = range(8)
CUT_BELOW, KEPT, CUT_ABOVE = range(8, 11)  # Logarithms of the chances that a truncation leaves.
# Of REMAINING uniform draws above the member before, a sorted parameter is the one RANKS_UP from the bottom.
RANKS_UP, REMAINING, HAS_FLOOR = range(11, 14)
MARGIN = 14  # The least distance from the member before. LOW and HIGH keep such a distance from the prior's ends.
NORMAL_SCORES, UNIT_CUBE = range(2)


@cached(NOTHING(CONSTANT_MATRIX, VECTOR, INTEGER, VECTOR))
def transform(priors: Array, point: Array, coordinates: int, theta: Array) -> None:
    """Map a point to parameters, in theta. `coordinates` says whether it is normal scores or in the unit cube."""
    floor_below, floor_above = -math.inf, 0.0
    for k in range(priors.shape[0]):
        prior, is_score = priors[k], coordinates == NORMAL_SCORES
        place, kind, a, b = int(prior[PLACE]), int(prior[KIND]), prior[A], prior[B]
        x = point[int(prior[COORDINATE])] if 0 <= prior[COORDINATE] < point.shape[0] else 0.0 if is_score else 0.5
        is_plain = prior[KEPT] == 0.0 and prior[RANKS_UP] == 0.0
        if kind == NORMAL and is_plain and is_score:
            theta[place] = a + b * x
            continue
        is_lower = x < (0.0 if is_score else 0.5)
        tail = 0.5 * math.erfc(abs(x) * math.sqrt(0.5)) if is_score else x if is_lower else 1.0 - x
        if kind == UNIFORM and is_plain:
            value = a + tail * (b - a) if is_lower else b - tail * (b - a)
            low, high = (prior[LOW], prior[HIGH]) if is_score else (a, b)
            theta[place] = low if value < low else high if value > high else value
            continue
        near, far = log_ndtr(-abs(x), 0) if is_score and tail < 1e-300 else math.log(tail), math.log1p(-tail)
        below, above = (near, far) if is_lower else (far, near)
        if prior[RANKS_UP]:
            below, above = beta(below, above, prior[RANKS_UP], prior[REMAINING] - prior[RANKS_UP] + 1.0)
            if prior[HAS_FLOOR]:
                below, above = log_add(floor_below, floor_above + below), floor_above + above
            floor_below, floor_above = below, above
        if prior[KEPT]:
            below, above = (
                log_add(prior[CUT_BELOW], prior[KEPT] + below),
                log_add(prior[CUT_ABOVE], prior[KEPT] + above),
            )
        value = quantile(kind, below, above, a, b, prior[C])
        low = theta[int(priors[k - 1, PLACE])] + prior[MARGIN] if prior[HAS_FLOOR] else prior[LOW]
        value = low if value < low else value
        theta[place] = prior[HIGH] if value > prior[HIGH] else value
