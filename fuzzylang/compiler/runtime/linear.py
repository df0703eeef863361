"""The likelihood with its linear coefficients integrated out.

A basis kernel gives, at the other parameters, a weighted least-squares problem in the coefficients. Its normal
distribution turns the auxiliary coordinates of a point into coefficients, and the result is the likelihood times the
coefficients' prior over their density as drawn. That is an exact change of variables whatever the family and the
priors. With normal noise and unbounded normal priors it does not depend on the auxiliary coordinates at all.
"""

import math

from fuzzylang.arrays import Array
from fuzzylang.compiler.runtime import density
from fuzzylang.compiler.runtime.bounded import CENTRE, HIGH, IS_FLAT, IS_SORTED, LOW, PLACE, SCALE, steer, truncated
from fuzzylang.compiler.runtime.density import HEADER, LOG_LIKELIHOOD, PRIORS, THETA, call_kernel, floored, score
from fuzzylang.compiler.runtime.factors import absorb, add_gram, cholesky
from fuzzylang.compiler.runtime.priors import NORMAL_SCORES, transform
from fuzzylang.native import MATRIX, REAL, VECTOR, cached, helper, part
from fuzzylang.sampling.interface import IMPOSSIBLE, Data
from fuzzylang.sampling.signatures import LOG_DENSITY

# Further parts of the settings. BASIS has `stride` rows for each output: the columns, the offset and the output.
# WEIGHTS has two: each row's root weight, and its target less the offset, times that. The last four are scratch.
OPTIONS, COEFFICIENTS, SITES, COLUMNS, BASIS, WEIGHTS, FIXED_GRAM, FACTOR, CONDITIONALS, MOMENTS, VECTORS = range(3, 14)
# In the options. A BASIS_KERNEL of 0 means that the basis is fixed, and that only the noise scales it: that is the
# parameter at NOISE, and ROWS rows have it. CONSTANT then holds the rest of their log-likelihood.
BASIS_KERNEL, INPUTS, OUTPUTS, NOISE, ROWS, CONSTANT = range(6)
# Above 0, MOST_STEPS of Fisher scoring are taken, and the model's own kernel gives the likelihood.
# SAMPLED coordinates come before the auxiliary ones. A FIRMNESS below 1 weakens the coefficients' priors.
MOST_STEPS, SAMPLED, LOG_PRIOR_CONSTANT, FIRMNESS = range(6, 10)
_TRUSTED = 1e-10
_SETTLED = 0.3  # In squared posterior deviations.


@helper
def _weigh(basis: Array, root_weights: Array, targets: Array, coefficients: Array) -> None:
    """Put the basis in the coefficients' own units, and the target after it."""
    size = coefficients.shape[0]
    target = basis[size]
    for r in range(target.shape[0]):
        target[r] = targets[r]
    for k in range(size):
        column, centre, scale = basis[k], coefficients[k, CENTRE], coefficients[k, SCALE]
        for r in range(target.shape[0]):
            weighted = column[r] * root_weights[r]
            column[r], target[r] = weighted * scale, target[r] - weighted * centre


@helper
def _start(factor: Array, size: int, diagonal: float) -> None:
    for i in range(size + 1):
        for j in range(factor.shape[1]):
            factor[i, j] = 0.0
        factor[i, i] = diagonal if i < size else 0.0


@cached(REAL(VECTOR, VECTOR))
def _factorise(settings: Array, theta: Array) -> float:
    """Fill the factor, priors included. Returns the log-likelihood of a perfect fit, or IMPOSSIBLE or less."""
    options, coefficients, factor = part(settings, OPTIONS)[0], part(settings, COEFFICIENTS), part(settings, FACTOR)
    basis, weights, scratch = part(settings, BASIS), part(settings, WEIGHTS), part(settings, VECTORS)[0]
    size, outputs, scale = coefficients.shape[0], int(options[OUTPUTS]), 1.0
    stride = (basis.shape[0] - 2) // outputs
    _start(factor, size, options[FIRMNESS] ** 2)
    if options[BASIS_KERNEL]:
        columns, inputs = part(settings, COLUMNS), int(options[INPUTS])
        top = float(
            call_kernel(int(options[BASIS_KERNEL]), (theta, columns[:inputs], columns[inputs:], basis, weights))
        )
        if not top > IMPOSSIBLE:
            return top
        for j in range(outputs):
            _weigh(basis[j * stride :], weights[2 * j], weights[2 * j + 1], coefficients)
            add_gram(basis[j * stride :], size + 1, factor)
    else:
        scale, gram = 1.0 / theta[int(options[NOISE])], part(settings, FIXED_GRAM)
        top = options[CONSTANT] + options[ROWS] * math.log(scale)
        for i in range(size + 1):
            for j in range(size + 1):
                factor[i, j] += gram[i, j] * (scale * scale)
    if not cholesky(factor, size + 1, scratch) > _TRUSTED:
        _start(factor, size, options[FIRMNESS])
        for at in range(outputs * basis.shape[1]):
            for k in range(size + 1):
                scratch[k] = basis[at % outputs * stride + k, at // outputs] * scale
            absorb(factor, scratch, size + 1)
    return top if factor[size, size] < math.inf else IMPOSSIBLE


@cached(REAL(MATRIX, MATRIX, VECTOR, VECTOR, VECTOR))
def _draw(conditionals: Array, coefficients: Array, scores: Array, drawn: Array, theta: Array) -> float:
    """Fill `drawn` in the coefficients' own units, and theta. Returns the log of their prior over their density."""
    size, log_ratio = coefficients.shape[0], 0.0
    for k in range(size - 1, -1, -1):
        own, pivot, shift = coefficients[k], conditionals[k, k], conditionals[k, size]
        for j in range(k + 1, size):
            shift -= conditionals[k, j] * drawn[j]
        most = drawn[k + 1] if own[IS_SORTED] else own[HIGH]
        x, low, high, kept = (
            scores[k] if k < scores.shape[0] else 0.0,
            own[LOW] * pivot - shift,
            most * pivot - shift,
            0.0,
        )
        if low > -8.0 - abs(x) or high < 8.0 + abs(x):
            x, kept = truncated(x, low, high)
        value = (x + shift) / pivot
        drawn[k] = own[LOW] if value < own[LOW] else most if value > most else value
        theta[int(own[PLACE])] = own[CENTRE] + own[SCALE] * drawn[k]
        log_ratio += 0.5 * x * x + kept - math.log(pivot) - (0.0 if own[IS_FLAT] else 0.5 * drawn[k] ** 2)
    return float(log_ratio)


@helper
def _squares(factor: Array, vector: Array, size: int, target: float) -> float:
    """|R (vector, -target)|²."""
    total = (factor[size, size] * target) ** 2
    for i in range(size):
        residual = -factor[i, size] * target
        for j in range(i, size):
            residual += factor[i, j] * vector[j]
        total += residual * residual
    return float(total)


@cached(LOG_DENSITY, first_class=True)
def log_density(point: Array, data: Data) -> float:
    """With weakened priors it gives the likelihood itself, which is then near its highest over the coefficients."""
    rows, settings = data
    header, theta, options = part(settings, HEADER)[0], part(settings, THETA)[0], part(settings, OPTIONS)[0]
    coefficients, sites, factor = part(settings, COEFFICIENTS), part(settings, SITES), part(settings, FACTOR)
    conditionals, vectors = part(settings, CONDITIONALS), part(settings, VECTORS)
    size, drawn, step, scores = coefficients.shape[0], vectors[1], vectors[2], point[int(options[SAMPLED]) :]
    transform(part(settings, PRIORS), point, NORMAL_SCORES, theta)
    value = header[LOG_LIKELIHOOD] = IMPOSSIBLE
    for taken in range(int(options[MOST_STEPS]) + 1):
        theta[-1] = 0.0 if taken else 1.0  # The first step starts from the data, not from the coefficients.
        value = _factorise(settings, theta)
        if not value > IMPOSSIBLE:
            if not taken:
                return floored(value)
            break  # It overshot, and the last step's distribution will do.
        if sites.shape[0]:
            steer(factor, sites, conditionals, part(settings, MOMENTS), vectors[0])
        else:
            for i in range(size):
                for j in range(i, size + 1):
                    conditionals[i, j] = factor[i, j]
        if taken < options[MOST_STEPS]:
            for k in range(size):
                step[k] = drawn[k]
            _draw(conditionals, coefficients, scores[:0], drawn, theta)
            for k in range(size):
                step[k] -= drawn[k]
            if taken and _squares(factor, step, size, 0.0) < _SETTLED:
                break
    log_ratio = _draw(conditionals, coefficients, scores, drawn, theta) + options[LOG_PRIOR_CONSTANT]
    if options[MOST_STEPS]:
        value = score(header, theta, rows)
    else:
        value -= 0.5 * _squares(factor, drawn, size, 1.0)
        for k in range(size):
            value += 0.5 * (options[FIRMNESS] * drawn[k]) ** 2
    header[LOG_LIKELIHOOD] = value
    return floored(value + (log_ratio if options[FIRMNESS] == 1.0 else 0.0) - header[density.LOG_VALID_MASS])
