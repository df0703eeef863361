"""The log density of one observation, under the family's own name.

Each takes the observation, the output and the link, which is a constant that folds away. What does
not depend on the row is written so that LLVM can hoist it out of the loop.
"""

import math

import numpy as np

from fuzzylang.compiler.runtime.elementary import exp, log, log1p
from fuzzylang.model.families import LINKS
from fuzzylang.native import helper, inlined

IDENTITY, LOG, LOGIT, PROBIT = range(len(LINKS))
_LOG_FACTORIALS = np.array([math.lgamma(n + 1.0) for n in range(256)])
_HALF_LOG_TWO_PI = 0.5 * math.log(2.0 * math.pi)


@inlined
def _mean(output: float, link: int) -> float:
    if link == IDENTITY:
        return output
    if link == LOG:
        return exp(output)
    return 1.0 / (1.0 + exp(-output)) if link == LOGIT else 0.5 * math.erfc(-output * math.sqrt(0.5))


@inlined
def _log_mean(output: float, link: int) -> float:
    """Accurate far into the tails, where the mean itself would underflow."""
    if link == LOG:
        return output
    if link == LOGIT:
        return min(output, 0.0) - log1p(exp(-abs(output))) if output == output else output
    if link == PROBIT and output < -35.0:
        r = 1.0 / (output * output)
        return -0.5 / r - math.log(-output) - _HALF_LOG_TWO_PI + log1p(r * (-1.0 + r * (3.0 - 15.0 * r)))
    return log(_mean(output, link))


@inlined
def _log_complement(output: float, link: int) -> float:
    return _log_mean(-output, link) if link >= LOGIT else log1p(-min(_mean(output, link), 1.0))


@helper
def _log_factorial(n: float) -> float:
    if not 0.0 <= n < len(_LOG_FACTORIALS):
        return math.lgamma(n + 1.0) if n >= 0.0 else math.inf
    return float(_LOG_FACTORIALS[int(n)])


@inlined
def normal(y: float, output: float, link: int, sigma: float) -> float:
    z = (y - _mean(output, link)) * (1.0 / sigma)
    return -0.5 * z * z - (math.log(sigma) + _HALF_LOG_TWO_PI)


@helper
def student_t_constant(nu: float) -> float:
    if nu > 1e6:  # The two gamma functions would cancel to nothing.
        return -_HALF_LOG_TWO_PI - 0.25 / nu
    return math.lgamma(0.5 * (nu + 1.0)) - math.lgamma(0.5 * nu) - 0.5 * math.log(nu * math.pi)


@inlined
def student_t(y: float, output: float, link: int, nu: float, sigma: float, constant: float) -> float:
    z = (y - _mean(output, link)) * (1.0 / sigma)
    return constant - math.log(sigma) - 0.5 * (nu + 1.0) * log1p(z * z * (1.0 / nu))


@inlined
def laplace(y: float, output: float, link: int, scale: float) -> float:
    return -abs(y - _mean(output, link)) * (1.0 / scale) - math.log(2.0 * scale)


@inlined
def lognormal(y: float, output: float, link: int, sigma: float) -> float:
    log_y = log(y)
    return normal(log_y, _log_mean(output, link), IDENTITY, sigma) - log_y


@inlined
def bernoulli(y: float, output: float, link: int) -> float:
    if link == IDENTITY:
        return log(output if y > 0.0 else max(1.0 - output, 0.0))
    if link == LOG:
        return output if y > 0.0 else _log_complement(output, link)
    return _log_mean(output if y > 0.0 else -output, link)


@inlined
def binomial(y: float, output: float, link: int, trials: float) -> float:
    result = _log_factorial(trials) - _log_factorial(y) - _log_factorial(trials - y)
    result += y * _log_mean(output, link) if y > 0.0 else 0.0
    return result + ((trials - y) * _log_complement(output, link) if y < trials else 0.0)


@inlined
def poisson(y: float, output: float, link: int, exposure: float) -> float:
    result = -_mean(output, link) * exposure if exposure > 0.0 else 0.0
    return result + (y * (_log_mean(output, link) + log(exposure)) - _log_factorial(y) if y > 0.0 else 0.0)


@helper
def negative_binomial_constant(phi: float) -> float:
    return math.lgamma(phi)


@inlined
def negative_binomial(y: float, output: float, link: int, phi: float, constant: float) -> float:
    result = -(phi + y) * log1p(_mean(output, link) / phi)
    if y == 0.0:
        return result
    if phi > 1e6 * y:  # The two gamma functions would cancel to nothing.
        result += 0.5 * y * (y - 1.0) / phi
    else:
        result += math.lgamma(y + phi) - constant - y * math.log(phi)
    return result + y * _log_mean(output, link) - _log_factorial(y)


@inlined
def gamma(y: float, output: float, link: int, shape: float) -> float:
    ratio = shape * y / _mean(output, link)
    return shape * log(ratio) - ratio - log(y) - math.lgamma(shape)


@inlined
def exponential(y: float, output: float, link: int) -> float:
    return -y / _mean(output, link) - _log_mean(output, link)
