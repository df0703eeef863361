"""The prior transform, which reads the priors from a table. So one compiled copy serves every model.

A row of the table is a parameter. Those of a sorted group follow one another, from the least up.
"""

import math

from fuzzylang.arrays import Array
from fuzzylang.compiler.runtime.quantiles import NORMAL, UNIFORM, beta, log_add, log_ndtr, quantile
from fuzzylang.native import CONSTANT_MATRIX, INTEGER, NOTHING, VECTOR, cached

# PLACE is the parameter's index in theta, and COORDINATE its index in a point, or -1 to stay at its median.
PLACE, COORDINATE, KIND, A, B, C, LOW, HIGH = range(8)
CUT_BELOW, KEPT, CUT_ABOVE = range(8, 11)  # Logarithms of the chances that a truncation leaves.
# Of REMAINING uniform draws above the member before, a sorted parameter is the one RANKS_UP from the bottom.
RANKS_UP, REMAINING, HAS_FLOOR = range(11, 14)
MARGIN = 14  # The least distance from the member before. LOW and HIGH keep such a distance from the prior's ends.
NORMAL_SCORES, UNIT_CUBE = range(2)


@cached(NOTHING(CONSTANT_MATRIX, VECTOR, INTEGER, VECTOR))
def transform(priors: Array, point: Array, coordinates: int, theta: Array) -> None:
    """Fill theta. `coordinates` says what the point holds."""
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
