"""AND, OR and the hedges."""

from collections.abc import Callable, Sequence

import numpy as np

from fuzzylang.arrays import Values
from fuzzylang.model.norms import hedge_parts

Norm = Callable[[Values, Values], Values]


def _ratio(above: Values, below: Values, otherwise: float) -> Values:
    return np.where(below > 0, above / np.where(below > 0, below, 1.0), otherwise)


T_NORMS: dict[str, Norm] = {
    "min": np.minimum,
    "product": np.multiply,
    "lukasiewicz": lambda a, b: np.maximum(a + b - 1, 0.0),
    "einstein": lambda a, b: a * b / (2 - (a + b - a * b)),
    "hamacher": lambda a, b: a * _ratio(b, a + b - a * b, 0.0),
    "drastic": lambda a, b: np.where(np.maximum(a, b) >= 1, np.minimum(a, b), 0.0),
    "nilpotent": lambda a, b: np.where(a + b > 1, np.minimum(a, b), 0.0),
}

S_NORMS: dict[str, Norm] = {
    "max": np.maximum,
    "probor": lambda a, b: a + b * (1 - a),
    "lukasiewicz": lambda a, b: np.minimum(a + b, 1.0),
    "einstein": lambda a, b: (a + b) / (1 + a * b),
    "hamacher": lambda a, b: _ratio(a * (1 - b) + b * (1 - a), (1 - a) + a * (1 - b), 1.0),
    "drastic": lambda a, b: np.where(np.minimum(a, b) <= 0, np.maximum(a, b), 1.0),
    "nilpotent": lambda a, b: np.where(a + b < 1, np.maximum(a, b), 1.0),
    "sum": np.add,
}

HEDGES: dict[str, Callable[..., Values]] = {
    "not": lambda degree: np.maximum(1 - degree, 0.0),
    "very": lambda degree: degree**2,
    "extremely": lambda degree: degree**3,
    "somewhat": np.sqrt,
    "indeed": lambda degree: np.where(degree <= 0.5, 2 * degree**2, 1 - 2 * (1 - degree) ** 2),
    "seldom": lambda degree: np.where(degree <= 0.5, np.sqrt(degree / 2), 1 - np.sqrt(np.abs(1 - degree) / 2)),
    "power": lambda degree, exponent: np.where(degree > 0, degree**exponent, 0.0),
    "scaled": np.multiply,
}


def hedged(given: Sequence[str], degree: Values) -> Values:
    """The last hedge acts first."""
    for word, numbers in map(hedge_parts, reversed(given)):
        degree = HEDGES[word](degree, *numbers)
    return degree
