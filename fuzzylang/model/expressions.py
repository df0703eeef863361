"""Arithmetic over numbers, parameters, variables and columns."""

from collections.abc import Iterator
from dataclasses import dataclass

# The trigonometric and hyperbolic functions, which Python and C both have under these names.
TRIGONOMETRIC = (
    "sin",
    "cos",
    "tan",
    "asin",
    "acos",
    "atan",
    "sinh",
    "cosh",
    "tanh",
    "asinh",
    "acosh",
    "atanh",
    "atan2",
)
# The least and the most arguments of each function.
FUNCTIONS = {"log": (1, 1), "exp": (1, 1), "sqrt": (1, 1), "abs": (1, 1), "min": (2, 100), "max": (2, 100)}
FUNCTIONS |= dict.fromkeys((*TRIGONOMETRIC, "floor", "sign", "log10"), (1, 1)) | {"atan2": (2, 2), "fmod": (2, 2)}


@dataclass(frozen=True)
class Ref:
    """A reference by name to a parameter or a variable or, inside FROM, to a column."""

    name: str


@dataclass(frozen=True)
class Apply:
    operator: str  # + * / ^ neg, or one of FUNCTIONS
    operands: tuple["Expr", ...]


Expr = float | Ref | Apply


def references(*expressions: Expr | None) -> Iterator[str]:
    for expression in expressions:
        if isinstance(expression, Ref):
            yield expression.name
        elif isinstance(expression, Apply):
            yield from references(*expression.operands)
