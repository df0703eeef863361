"""Arithmetic."""

from collections.abc import Callable, Mapping
from functools import reduce

import numpy as np

from fuzzylang.arrays import Values
from fuzzylang.model.expressions import Apply, Expr, Ref

_UNARY: dict[str, Callable[[Values], Values]] = {
    "neg": np.negative,
    "log": np.log,
    "log10": np.log10,
    "exp": np.exp,
    "sqrt": np.sqrt,
    "abs": np.abs,
    **{name: getattr(np, name) for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "floor", "sign")},
    **{f"a{name}": getattr(np, f"arc{name}") for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
}
_BINARY: dict[str, Callable[[Values, Values], Values]] = {
    "+": np.add,
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
    "min": np.minimum,
    "max": np.maximum,
    "atan2": np.arctan2,
    "fmod": np.fmod,
}


def evaluate(expression: Expr, values: Mapping[str, Values]) -> Values:
    """The value, which is NaN or infinite where the arithmetic has none."""
    if isinstance(expression, Ref):
        return np.asarray(values[expression.name], dtype=float)
    if not isinstance(expression, Apply):
        return np.float64(expression)
    operands = [evaluate(operand, values) for operand in expression.operands]
    with np.errstate(all="ignore"):
        if expression.operator in _UNARY:
            return _UNARY[expression.operator](operands[0])
        return reduce(_BINARY[expression.operator], operands)
