"""The primitives that formulas are written in, and the general functions that are made of them.

Formulas choose with `where` and never loop over data, so that compiled loops over rows vectorise.
"""

import math
from functools import partial

from fuzzylang.model.ir import Comparison, Node, Operand, apply, function, is_constant, lift

exp, expm1, log, log1p, sqrt, floor, cos, erfc = (
    partial(apply, name) for name in ("exp", "expm1", "log", "log1p", "sqrt", "floor", "cos", "erfc")
)
mills_ratio = partial(apply, "mills_ratio")  # The normal tail beyond z >= 0, over the density at z.

HALF_LOG_TWO_PI = 0.5 * math.log(2 * math.pi)
_TINY = 1e-280  # A smaller tail comes from the first term of its continued fraction.


def where(test: Node, then: Operand, otherwise: Operand) -> Node:
    return apply("where", test, then, otherwise)


def equal(a: Operand, b: Operand) -> Node:
    return Comparison("==", operands=(lift(a), lift(b)))


@function
def if_positive(test: Node, then: Node, otherwise: Node) -> Node:
    return where(test > 0, then, otherwise)


@function
def is_number(x: Node) -> Node:
    return where(equal(x, x), 1, 0)


@function
def either(first: Node, second: Node) -> Node:
    """The first, unless it is missing."""
    return where(equal(first, first), first, second)


@function
def sign(x: Node) -> Node:
    return where(x > 0, 1, where(x < 0, -1, x))


@function
def least(a: Node, b: Node) -> Node:
    """The minimum of a and b. Like `most` and `clamp`, it propagates a NaN."""
    return where(equal(a, a), where(a < b, a, b), a)


@function
def most(a: Node, b: Node) -> Node:
    return where(equal(a, a), where(a > b, a, b), a)


@function
def clamp(x: Node, low: Node, high: Node) -> Node:
    raised = where(x < low, low, x)
    return where(raised > high, high, raised)


@function
def weigh(weight: Node, value: Node) -> Node:
    return where(equal(weight, 0), 0, weight * value)


def share(weight: Node, value: Node) -> Node:
    """weight * value, which is 0 for a weight of 0 even where the value is infinite or NaN."""
    return weight * value if is_constant(weight, 1) or is_constant(value, 1) else weigh(weight, value)


@function
def between(at_left: Node, at_right: Node, along: Node) -> Node:
    return where(along < 1, at_left + (at_right - at_left) * along, at_right)


@function
def shortfall(lesser: Node, greater: Node) -> Node:
    """How far lesser <= greater is from holding."""
    return where(lesser <= greater, 0, where(lesser > greater, lesser - greater, 1))


@function
def quadratic(t: Node, a1: Node, a2: Node) -> Node:
    return t * (a1 + t * a2)


@function
def cubic(t: Node, a1: Node, a2: Node, a3: Node) -> Node:
    return t * (a1 + t * (a2 + t * a3))


@function
def gaussian_integral(level: Node, exponent: Node) -> Node:
    """The integral of z or z^2 over α from 0 to `level`, where z = sqrt(-2 ln α)."""
    z = sqrt(clamp(-2 * log(level), 0, 39**2))
    return level * where(equal(exponent, 1), z + mills_ratio(z), z * z + 2)


@function
def expit(x: Node) -> Node:
    return 1 / (1 + exp(-x))


@function
def log_expit(x: Node) -> Node:
    return least(x, 0) - log1p(exp(-abs(x)))


@function
def log_add(a: Node, b: Node) -> Node:
    return most(a, b) + log1p(exp(-abs(a - b)))


@function
def ndtr(x: Node) -> Node:
    return 0.5 * erfc(-x * math.sqrt(0.5))


@function
def log_ndtr(x: Node) -> Node:
    log_tail = log(mills_ratio(abs(x))) - (0.5 * x * x + HALF_LOG_TWO_PI)
    return where(x < 0, log_tail, log1p(-exp(log_tail)))


@function
def stirling_remainder(x: Node) -> Node:
    """ln Γ(x) minus Stirling's approximation to it, accurate to 1e-14 from x = 8 up."""
    r = 1 / x
    s = r * r
    return r * (1 / 12 - s * (1 / 360 - s * (1 / 1260 - s * (1 / 1680 - s * (1 / 1188 - s * (691 / 360360))))))


@function
def log_gamma(x: Node) -> Node:
    shifted, product = where(x < 8, x + 8, x), where(x < 8, math.prod(x + k for k in range(8)), 1)
    return (shifted - 0.5) * log(shifted) - shifted + HALF_LOG_TWO_PI + stirling_remainder(shifted) - log(product)


@function
def log_rising(a: Node, n: Node) -> Node:
    """ln Γ(a + n) - ln Γ(a) - n ln a, with no cancellation however large a is."""
    shifted, product = a + 8, math.prod(1 + n * (1 / (a + k)) for k in range(8))
    stirling = (shifted + n - 0.5) * log1p(n * (1 / shifted)) + n * (log1p(8 / a) - 1)
    return stirling + (stirling_remainder(shifted + n) - stirling_remainder(shifted)) - log(product)


# In the tails below, `side` is 1 for the upper, -1 for the lower, or 0 for a row that needs none and skips the cost.


@function
def log_hazard_tail(side: Node, cumulative: Node) -> Node:
    return where(side < 0, log(-expm1(-cumulative)), -cumulative)


@function
def log_gamma_tail(side: Node, shape: Node, x: Node) -> Node:
    tail = where(side > 0, apply("gammaincc", shape, x), where(side < 0, apply("gammainc", shape, x), 1))
    divisor = where(side > 0, x - shape + 1, shape - shape * x / (shape + 1))
    return where(tail > _TINY, log(tail), shape * log(x) - x - log_gamma(shape) - log(divisor))


@function
def log_beta_tail(side: Node, first: Node, second: Node, at: Node, rest: Node) -> Node:
    """A beta distribution's log tail at `at`; `rest` is 1 - `at`. The upper tail is the mirror image's lower one."""
    a, b, x, y = (where(side > 0, *pair) for pair in ((second, first), (first, second), (rest, at), (at, rest)))
    tail = where(equal(side, 0), 1, apply("betainc", a, b, x))
    far = a * log(x) + b * log(y) - apply("betaln", a, b) - log(a - a * x * (a + b) / (a + 1))
    return where(tail > _TINY, log(tail), far)
