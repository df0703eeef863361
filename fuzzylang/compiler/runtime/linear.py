"""The likelihood with its linear coefficients integrated out.

A basis kernel gives, at the other parameters, a weighted least-squares problem in the coefficients. Its normal
distribution turns the auxiliary coordinates of a point into coefficients, and the result is the likelihood times the
coefficients' prior over their density as drawn. That is an exact change of variables whatever the family and the
priors. With normal noise and unbounded normal priors it does not depend on the auxiliary coordinates at all.
"""

import math

from numba import types

from fuzzylang.arrays import Array
from fuzzylang.compiler.runtime import density
from fuzzylang.compiler.runtime.density import HEADER, LOG_LIKELIHOOD, PRIORS, THETA, call_kernel, floored, score
from fuzzylang.compiler.runtime.priors import NORMAL_SCORES, log_add, log_ndtr, normal, transform
from fuzzylang.native import INTEGER, MATRIX, NOTHING, REAL, VECTOR, add_product, cached, helper, inlined, part
from fuzzylang.sampling.interface import IMPOSSIBLE, Data
from fuzzylang.sampling.signatures import LOG_DENSITY

# The triangular factor of a least-squares problem: R such that RᵀR = AᵀA, where A's last column is the target.
#
# A basis is stored as columns by rows.

Four = tuple[float, float, float, float]


@inlined
def _add(totals: Four, a: float, b: Four) -> Four:
    first, second = add_product(totals[0], a, b[0]), add_product(totals[1], a, b[1])
    return first, second, add_product(totals[2], a, b[2]), add_product(totals[3], a, b[3])


@cached(NOTHING(MATRIX, INTEGER, MATRIX))
def add_gram(basis: Array, size: int, gram: Array) -> None:
    """Add the Gram matrix of the first `size` columns to `gram`'s upper triangle. Both are padded to a multiple of 4.

    Blocks of four by four stay in registers.
    """
    for i in range(0, size, 4):
        a0, a1, a2, a3 = basis[i], basis[i + 1], basis[i + 2], basis[i + 3]
        for j in range(i, size, 4):
            b0, b1, b2, b3 = basis[j], basis[j + 1], basis[j + 2], basis[j + 3]
            t0 = t1 = t2 = t3 = 0.0, 0.0, 0.0, 0.0
            for r in range(basis.shape[1]):
                b = b0[r], b1[r], b2[r], b3[r]
                t0, t1, t2, t3 = _add(t0, a0[r], b), _add(t1, a1[r], b), _add(t2, a2[r], b), _add(t3, a3[r], b)
            block = t0, t1, t2, t3
            for k in range(16):
                gram[i + (k >> 2), j + (k & 3)] += block[k >> 2][k & 3]


@cached(REAL(MATRIX, INTEGER, VECTOR))
def cholesky(matrix: Array, size: int, diagonal: Array) -> float:
    """Replace the upper triangle by its Cholesky factor; `diagonal` is scratch.

    Returns the share of the target's sum of squares that is left, times the least such share of another column.
    Rounding errors grow as its inverse.
    """
    for k in range(size):
        diagonal[k] = matrix[k, k]
    least = 1.0
    for k in range(size - 1):
        row, left = matrix[k, k:size], matrix[k, k] / diagonal[k]
        least, scale = least if left > least else left, 1.0 / math.sqrt(matrix[k, k])
        for j in range(row.shape[0]):
            row[j] *= scale
        for i in range(k + 1, size):
            multiple, source, target = matrix[k, i], matrix[k, i:size], matrix[i, i:size]
            for j in range(target.shape[0] if multiple else 0):
                target[j] -= multiple * source[j]
    last = matrix[size - 1, size - 1]
    matrix[size - 1, size - 1] = math.sqrt(last)
    return float(least * last / diagonal[size - 1]) if least > 0.0 else 0.0


@cached(NOTHING(MATRIX, VECTOR, INTEGER))
def absorb(factor: Array, row: Array, size: int) -> None:
    """Update the factor for one more row of A, by Givens rotations. That is slow, but loses no digits."""
    for k in range(size):
        if row[k]:
            length = math.hypot(factor[k, k], row[k])
            cosine, sine = factor[k, k] / length, row[k] / length
            for j in range(k, size):
                factor[k, j], row[j] = cosine * factor[k, j] + sine * row[j], cosine * row[j] - sine * factor[k, j]


# A normal distribution within bounds and orderings, as a one-to-one map from standard normal coordinates.
#
# The coefficients are drawn from the last to the first, each from a truncated normal given those after it (the GHK
# method). That alone would take no notice of the bounds still to come. So expectation propagation first replaces each
# bound by a normal factor, or site, and the sites of the coefficients still to be drawn steer the present one. Whatever
# the sites are, the density that is returned is that of the draw.

# A row for each coefficient. Its bounds are in units of SCALE from CENTRE. IS_SORTED means below the next one.
PLACE, CENTRE, SCALE, IS_FLAT, LOW, HIGH, IS_SORTED = range(7)
# A row for each bound: on one coefficient, or with IS_GAP on the next one less it. Then the site's natural parameters.
COEFFICIENT, IS_GAP, LEAST, MOST, PRECISION, SHIFT = range(6)
_SWEEPS = 4
_HALF_LOG_TWO_PI = 0.5 * math.log(2.0 * math.pi)


@helper
def _window(low: float, high: float) -> tuple[float, float, float]:
    """The logarithms of a standard normal's chances below, between and above."""
    below, above = log_ndtr(low, 0), log_ndtr(-high, 0)
    greater, lesser = (log_ndtr(-low, 0), above) if low > -high else (log_ndtr(high, 0), below)
    return below, greater + math.log(-math.expm1(lesser - greater)), above


@helper
def _moments(low: float, high: float) -> tuple[float, float]:
    """The mean and the variance of a truncated standard normal, approximated in a far tail or a narrow interval."""
    depth = low if low > -high else -high
    if depth > 30.0 or high - low < 1e-3:
        spread = (high - low) / math.sqrt(12.0) if depth * (high - low) < 3.0 else 1.0 / depth
        return low + spread if low > -high else high - spread, spread * spread
    log_mass = _window(low, high)[1] + _HALF_LOG_TWO_PI
    at_low, at_high = math.exp(-0.5 * low * low - log_mass), math.exp(-0.5 * high * high - log_mass)
    mean = at_low - at_high
    return mean, 1.0 + (low * at_low if at_low else 0.0) - (high * at_high if at_high else 0.0) - mean * mean


@helper
def _invert(factor: Array, size: int, moments: Array) -> None:
    """Fill `moments` with the covariance, and then a row that holds the mean."""
    for i in range(size - 1, -1, -1):
        mean = factor[i, size]
        for k in range(i + 1, size):
            mean -= factor[i, k] * moments[size, k]
        moments[size, i] = mean / factor[i, i]
        for j in range(size - 1, i - 1, -1):
            total = 1.0 / factor[i, i] if j == i else 0.0
            for k in range(i + 1, size):
                total -= factor[i, k] * moments[j, k]
            moments[i, j] = moments[j, i] = total / factor[i, i]


@helper
def _propagate(sites: Array, size: int, moments: Array, reach: Array) -> None:
    """Expectation propagation: update each site to match the moments that its true bound would give."""
    for s in range(sites.shape[0]):
        sites[s, PRECISION] = sites[s, SHIFT] = 0.0
    for step in range(_SWEEPS * sites.shape[0]):
        site = sites[step % sites.shape[0]]
        k, is_gap = int(site[COEFFICIENT]), site[IS_GAP]
        for i in range(size + 1):
            reach[i] = moments[i, k + 1] - moments[i, k] if is_gap else moments[i, k]
        mean, variance = reach[size], reach[k + 1] - reach[k] if is_gap else reach[k]
        precision, shift = 1.0 / variance - site[PRECISION], mean / variance - site[SHIFT]
        centre, deviation = shift / precision, 1.0 / math.sqrt(precision)
        low, high = (site[LEAST] - centre) / deviation, (site[MOST] - centre) / deviation
        if low < -3.5 and high > 3.5 and not site[PRECISION]:
            continue
        offset, shrinkage = _moments(low, high)
        own_precision = precision * (1.0 / shrinkage - 1.0)
        own_shift = precision * (centre + deviation * offset) / shrinkage - shift
        if not (0.0 < own_precision < math.inf and abs(own_shift) < math.inf):
            continue
        more, pull = own_precision - site[PRECISION], own_shift - site[SHIFT]
        site[PRECISION], site[SHIFT] = own_precision, own_shift
        for i in range(size + 1):
            multiple = (more * reach[i] - (pull if i == size else 0.0)) / (1.0 + more * variance)
            for j in range(size):
                moments[i, j] -= multiple * reach[j]


@cached(NOTHING(MATRIX, MATRIX, MATRIX, MATRIX, VECTOR))
def steer(factor: Array, sites: Array, conditionals: Array, moments: Array, row: Array) -> None:
    """Fit the sites, and fill each row of `conditionals` with the factor's row after absorbing the earlier sites."""
    size = conditionals.shape[0]
    _invert(factor, size, moments)
    _propagate(sites, size, moments, row)
    for i in range(size):
        for j in range(i, size + 1):
            moments[i, j] = factor[i, j]
    s = 0
    for k in range(size):
        for j in range(k, size + 1):
            conditionals[k, j] = moments[k, j]
        while s < sites.shape[0] and sites[s, COEFFICIENT] == k:
            root = math.sqrt(sites[s, PRECISION])
            if root:
                for j in range(size):
                    row[j] = 0.0
                row[k + 1] = root if sites[s, IS_GAP] else 0.0
                row[k], row[size] = -root if sites[s, IS_GAP] else root, sites[s, SHIFT] / root
                absorb(moments, row, size + 1)
            s += 1


@cached(types.UniTuple(REAL, 2)(REAL, REAL, REAL))
def truncated(score: float, low: float, high: float) -> tuple[float, float]:
    """The quantile of a truncated standard normal at a normal score, and the logarithm of the chance that is kept."""
    below, kept, above = _window(low, high)
    x = normal(log_add(below, kept + log_ndtr(score, 0)), log_add(above, kept + log_ndtr(-score, 0)))
    return low if x < low else high if x > high else x, kept


# Further parts of the settings. BASIS has `stride` rows for each output: the columns, the offset and the output.
# WEIGHTS has two: each row's root weight, and its target less the offset, times that. The last four are scratch.
OPTIONS, COEFFICIENTS, SITES, COLUMNS, BASIS, WEIGHTS, FIXED_GRAM, FACTOR, CONDITIONALS, MOMENTS, VECTORS = range(3, 14)
# In the options. A BASIS_KERNEL of 0 means that the basis is fixed, and that only the noise scales it: that is the
# parameter at NOISE, and ROWS rows have it. CONSTANT then holds the rest of their log-likelihood.
BASIS_KERNEL, INPUTS, OUTPUTS, NOISE, ROWS, CONSTANT = range(6)
# Above 0, MOST_STEPS of Fisher scoring are taken, and the model's own kernel gives the likelihood.
# SAMPLED coordinates come before the auxiliary ones. A FIRMNESS below 1 weakens the coefficients' priors.
MOST_STEPS, SAMPLED, LOG_PRIOR_CONSTANT, FIRMNESS = range(6, 10)
# Where only the likelihood's own parameters are sampled, any normal near the right one will do. So those are rounded
# for Fisher scoring, and CONDITIONALS has so many SLOTS to keep its results in, each with a key in a spare column.
SLOTS = 10
_STEPS_IN_A_NAT = 8.0
_TRUSTED = 1e-10
_SETTLED = 0.3  # In squared posterior deviations.


@helper
def _weigh(basis: Array, root_weights: Array, targets: Array, coefficients: Array) -> None:
    """Weight the basis, rescale it to standardised coefficients, and store the target as its next column."""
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
    """Draw the coefficients into theta and, standardised, into `drawn`. Returns ln(prior / proposal density)."""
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


@helper
def _coarsen(theta: Array, coefficients: Array) -> int:
    """Round the sampled parameters. Returns a key for what they then are."""
    for k in range(coefficients.shape[0]):
        theta[int(coefficients[k, PLACE])] = 0.0
    key = 0
    for k in range(theta.shape[0] - 2):
        if 0.0 < abs(theta[k]) < math.inf:
            steps = math.floor(_STEPS_IN_A_NAT * math.log(abs(theta[k])) + 0.5)
            theta[k] = math.copysign(math.exp(steps / _STEPS_IN_A_NAT), theta[k])
            key = (key * 40_009 + steps + (20_000 if theta[k] < 0.0 else 0)) % (2**47 - 1)
    return key


@cached(REAL(VECTOR, VECTOR, MATRIX))
def _approximate(settings: Array, theta: Array, conditionals: Array) -> float:
    """Fill `conditionals` with the coefficients' normal distribution. Returns what `_factorise` does."""
    options, coefficients, sites = part(settings, OPTIONS)[0], part(settings, COEFFICIENTS), part(settings, SITES)
    factor, vectors = part(settings, FACTOR), part(settings, VECTORS)
    size, drawn, step, top = coefficients.shape[0], vectors[1], vectors[2], IMPOSSIBLE
    for taken in range(int(options[MOST_STEPS]) + 1):
        theta[-1] = 0.0 if taken else 1.0  # The first step starts from the data, not from the coefficients.
        value = _factorise(settings, theta)
        if not value > IMPOSSIBLE:
            return top if taken else value  # If it overshot, the last step's distribution will do.
        top = value
        if sites.shape[0]:
            steer(factor, sites, conditionals, part(settings, MOMENTS), vectors[0])
        else:
            for i in range(size):
                for j in range(i, size + 1):
                    conditionals[i, j] = factor[i, j]
        if taken < options[MOST_STEPS]:
            for k in range(size):
                step[k] = drawn[k]
            _draw(conditionals, coefficients, step[:0], drawn, theta)
            for k in range(size):
                step[k] -= drawn[k]
            if taken and _squares(factor, step, size, 0.0) < _SETTLED:
                break
    return top


@cached(LOG_DENSITY, first_class=True)
def log_density(point: Array, data: Data) -> float:
    """The log-likelihood with the coefficients integrated out or, with weakened priors, about maximised over them."""
    rows, settings = data
    header, theta, options = part(settings, HEADER)[0], part(settings, THETA)[0], part(settings, OPTIONS)[0]
    coefficients, factor, drawn = part(settings, COEFFICIENTS), part(settings, FACTOR), part(settings, VECTORS)[1]
    size, scores, slots = coefficients.shape[0], point[int(options[SAMPLED]) :], int(options[SLOTS])
    transform(part(settings, PRIORS), point, NORMAL_SCORES, theta)
    header[LOG_LIKELIHOOD], key, value = IMPOSSIBLE, _coarsen(theta, coefficients) if slots > 1 else 0, 0.0
    conditionals = part(settings, CONDITIONALS)[key % slots * size : (key % slots + 1) * size]
    if slots == 1 or conditionals[0, size + 1] != key + 1:
        value = _approximate(settings, theta, conditionals)
        conditionals[0, size + 1] = key + 1 if value > IMPOSSIBLE else 0
        if not value > IMPOSSIBLE:
            return floored(value)
    if slots > 1:
        transform(part(settings, PRIORS), point, NORMAL_SCORES, theta)
    log_ratio = _draw(conditionals, coefficients, scores, drawn, theta) + options[LOG_PRIOR_CONSTANT]
    if options[MOST_STEPS]:
        value = score(header, theta, rows)
    else:
        value -= 0.5 * _squares(factor, drawn, size, 1.0)
        for k in range(size):
            value += 0.5 * (options[FIRMNESS] * drawn[k]) ** 2
    header[LOG_LIKELIHOOD] = value
    return floored(value + (log_ratio if options[FIRMNESS] == 1.0 else 0.0) - header[density.LOG_VALID_MASS])
