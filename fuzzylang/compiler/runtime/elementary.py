"""exp, log, sine and Mills' ratio as plain arithmetic. Calls to the C library stop a loop from vectorising.

exp and log are good to a few units in the last place, and treat 0, infinity and NaN as the library does.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.polynomial import chebyshev
from scipy import special

from fuzzylang.arrays import Array, Values
from fuzzylang.graph.numpy_backend import MOST_TERMS, NEGLIGIBLE
from fuzzylang.native import helper, inlined, multiply_add, reinterpret

_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10  # The first has spare zero bits.
_ROUNDER = 1.5 * 2.0**52  # Adding it leaves a whole number in the lowest bits.
_ROOT_HALF = int(np.float64(math.sqrt(0.5)).view(np.int64))


def _polynomial(coefficients: Values) -> Callable[[float], float]:
    """A polynomial, highest power first. Its length is constant, so it unrolls and vectorises.

    Its odd and even powers go through Horner's rule apart, which halves the chain of steps that wait on each other.
    """
    table = np.pad(np.array(coefficients, dtype=float), (len(coefficients) % 2, 0))
    length = len(table)

    @inlined
    def horner(x: float) -> float:
        odd, even, square = table[0], table[1], x * x
        for k in range(1, length // 2):
            odd, even = multiply_add(odd, square, table[2 * k]), multiply_add(even, square, table[2 * k + 1])
        return multiply_add(odd, x, even)

    return horner


def _scaled_mills_ratio(t: Values) -> Values:
    z = 4 * (1 + t) / (1 - t)
    return (z + 4) * math.sqrt(math.pi / 2) * special.erfcx(z / math.sqrt(2))


_exp_series = _polynomial([1 / math.factorial(k) for k in range(12, -1, -1)])
_atanh_series = _polynomial([2 / k for k in range(19, 0, -2)])
_sine_series = _polynomial([(-1) ** k / math.factorial(2 * k + 1) for k in range(9, -1, -1)])
_mills_series = _polynomial(chebyshev.cheb2poly(chebyshev.chebinterpolate(_scaled_mills_ratio, 19))[::-1])


@inlined
def exp(x: float) -> float:
    x = -746.0 if x < -746.0 else 710.0 if x > 710.0 else x
    k = (x * (1.0 / math.log(2.0)) + _ROUNDER) - _ROUNDER
    total = _exp_series(multiply_add(k, -_LN2_LOW, multiply_add(k, -_LN2_HIGH, x)))
    half = (0.5 * k + _ROUNDER) - _ROUNDER  # 2^k in two factors, as it may not be a normal number.
    first, second = reinterpret(half + _ROUNDER) + 1023 << 52, reinterpret((k - half) + _ROUNDER) + 1023 << 52
    return float(total * reinterpret(first) * reinterpret(second))


@inlined
def log(x: float) -> float:
    tiny = x < 1e-300
    shifted = reinterpret(x * 2.0**100 if tiny else x) - _ROOT_HALF
    m = reinterpret((shifted & 2**52 - 1) + _ROOT_HALF)  # Between sqrt(1/2) and sqrt(2).
    biased = (shifted >> 52 & 4095) ^ 2048
    k = reinterpret(reinterpret(_ROUNDER) + biased) - (_ROUNDER + (2148.0 if tiny else 2048.0))
    s = (m - 1.0) / (m + 1.0)
    result = float(k * _LN2_HIGH + (s * _atanh_series(s * s) + k * _LN2_LOW))
    return result if (x > 0.0) & (x < math.inf) else -math.inf if x == 0.0 else x if x > 0.0 else math.nan


@inlined
def log1p(x: float) -> float:
    whole = 1.0 + x
    lost = (x - (whole - 1.0)) / whole  # What rounding took from x, to first order.
    return log(whole) + (lost if lost == lost else 0.0)


@inlined
def sine(x: float) -> float:
    """sin(x), for x between 0 and π/2."""
    return x * _sine_series(x * x)


@inlined
def mills_ratio(z: float) -> float:
    """The normal tail beyond z >= 0 over the density at z, to about 1e-13."""
    reciprocal = 1.0 / (z + 4.0)
    return _mills_series((z - 4.0) * reciprocal) * reciprocal


@helper
def log_wright(shape: float, z: float) -> float:
    """The Tweedie series, as the NumPy back end sums it. This one does not vectorise."""
    peak = math.exp((z - shape * math.log(shape)) / (1.0 + shape))
    spread, middle = math.sqrt(peak / (1.0 + shape)), max(np.floor(peak + 0.5), 1.0)
    step, total = np.floor(spread / 3.0) if spread > 6.0 else 1.0, 1.0
    factorial = math.lgamma(middle + 1.0)
    top = middle * z - factorial - math.lgamma(middle * shape)
    for side in range(2):
        k, own = middle, factorial
        for _ in range(MOST_TERMS):
            k += -step if side else step
            if not k >= 1.0:
                break
            own = math.lgamma(k + 1.0) if side or step > 1.0 else own + math.log(k)
            term = k * z - own - math.lgamma(k * shape) - top
            total += math.exp(term)
            if not term > -NEGLIGIBLE:
                break
    return float(top + math.log(total * step))


SERIES_TABLE = 128  # It holds a shape, the largest z that it serves, a first term, its own length, and then ratios.


@helper
def log_wright_by_table(table: Array, shape: float, z: float) -> float:
    """`log_wright` for a series that peaks early. Each term is the last times a ratio, which rows share."""
    if table[0] != shape:
        table[0], table[2], table[3] = shape, -math.lgamma(shape), 4.0
        table[1] = shape * math.log(shape) + (1.0 + shape) * math.log(min(30.0, 300.0 / (1.0 + shape)))
    if z <= table[1]:
        factor, term, total = exp(z - table[1]), 1.0, 1.0
        for at in range(4, SERIES_TABLE):
            if at >= table[3]:
                k, table[3] = at - 3.0, at + 1.0
                table[at] = math.exp(table[1] + math.lgamma(k * shape) - math.lgamma((k + 1.0) * shape)) / (k + 1.0)
            term *= factor * table[at]
            total += term
            if term < 1e-15 * total:
                return float(z + table[2] + log(total))
    return log_wright(shape, z)
