"""Rewrites nodes into primitives that a database or a spreadsheet can run.

NaN stands for NULL, or for an error in a cell. These targets have no infinity, and some stop at the logarithm of 0, so
formulas that pass through either are written another way.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from fuzzylang.formats import centroids
from fuzzylang.graph.numpy_backend import on_arrays
from fuzzylang.model import ir
from fuzzylang.model.functions import equal, exp, floor, sign, where
from fuzzylang.model.ir import DEFINED, Comparison, Constant, Graph, Node, Operation, apply, walk
from fuzzylang.model.norms import s_max, t_min

NAN = Constant(math.nan)


@dataclass(frozen=True, eq=False, repr=False)
class Number(Node):
    """A number of the model that its user may change."""

    name: str
    value: float

    def own_dependence(self) -> ir.Depends:
        return ir.Depends.THETA


def _points(x: Node, *numbers: Node) -> Node:
    """A branch for each side, so that none of no width is divided by. A vertical edge takes its top."""
    corners = [(at, centroids.constants([y])[0]) for at, y in zip(numbers[::2], numbers[1::2], strict=True)]
    result: Node = Constant(corners[-1][1])
    for (x0, y0), (x1, y1) in reversed(list(pairwise(corners))):
        side = y0 + (y1 - y0) * ((x - x0) / (x1 - x0)) if y0 < y1 else y1 + (y0 - y1) * ((x1 - x) / (x1 - x0))
        result = where(x < x1, y0 if y0 == y1 else side, result)
        result = where(x <= x0, y0, result) if y1 < y0 else result
    return where(x < corners[0][0], corners[0][1], result)


def _s_shape(x: Node, left: Node, right: Node) -> Node:
    t = where(x < right, where(x > left, (x - left) / (right - left), 0), 1)
    return where(t < 0.5, 2 * t * t, 1 - 2 * (1 - t) * (1 - t))


_FORMULAS: dict[str, Callable[..., Node]] = {
    "points": _points,
    "triangle": lambda x, a, b, c: _points(x, *map(ir.lift, (a, 0, b, 1, c, 0))),
    "trapezoid": lambda x, a, b, c, d: _points(x, *map(ir.lift, (a, 0, b, 1, c, 1, d, 0))),
    "ramp": lambda x, zero_at, one_at: t_min(s_max((x - zero_at) / (one_at - zero_at), 0), 1),
    "s_shape": _s_shape,
    "sigmoid": lambda x, centre, slope: 1 / (1 + exp(t_min(slope * (centre - x), 700))),
    "expit": lambda x: 1 / (1 + exp(-DEFINED["most"](x, -700))),
    "fmod": lambda a, b: sign(a) * (abs(a) - abs(b) * floor(abs(a / b))),
}
# These pass on a NaN, where a target's own minimum and maximum may not. They serve where there can be none.
_WITHOUT_NAN: dict[str, Callable[..., Node]] = {
    "least": t_min,
    "most": s_max,
    "clamp": lambda x, a, b: t_min(s_max(x, a), b),
}
_DOMAINS: dict[str, Callable[[Node], Node]] = {
    **dict.fromkeys(("log", "log10"), lambda x: x > 0),
    **dict.fromkeys(("asin", "acos"), lambda x: abs(x) <= 1),
    **dict.fromkeys(("sinh", "cosh"), lambda x: abs(x) < 709),
    "sqrt": lambda x: x >= 0,
    "acosh": lambda x: x >= 1,
    "atanh": lambda x: abs(x) < 1,
}


def _is(node: Node, *operators: str) -> bool:
    return isinstance(node, Operation) and node.operator in operators


def is_partial(root: Node) -> bool:
    """Whether it may have no value on a row whose inputs are in order."""
    return any(_is(n, "power", "exp", *_DOMAINS) or (_is(n, "/") and n.operands[1].varies_by_row) for n in walk([root]))


def _as_powers(exponent: Node) -> Node | None:
    """exp(s log f + t log g) as f^s g^t, which shows the factors as they were written."""
    if _is(exponent, "+"):
        first, second = map(_as_powers, exponent.operands)
        return first * second if first and second else None
    if _is(exponent, "*") and _is(exponent.operands[1], "log"):
        return exponent.operands[1].operands[0] ** exponent.operands[0]
    return exponent.operands[0] if _is(exponent, "log") and not exponent.varies_by_row else None


def _formula(node: Operation) -> Node | None:
    """An equal of the node that is simpler, or nearer to primitives."""
    name, (first, *rest) = node.operator, node.operands
    if all(isinstance(operand, Constant) for operand in node.operands) and name not in ("and", "known"):
        with np.errstate(all="ignore"):
            return Constant(float(on_arrays(name)(*np.array(centroids.constants(node.operands)))))
    if name == "where" and isinstance(first, Constant):
        return rest[0 if first.value else 1]
    if name in ("+", "*") and any(ir.is_constant(operand, name == "*") for operand in node.operands):
        return first * rest[0] if name == "*" else first + rest[0]
    if name == "==" and first is rest[0]:
        return Comparison("known", operands=(first,))
    if name == "<" and ir.is_constant(first, 0) and _is(rest[0], "-"):
        return rest[0].operands[1] < rest[0].operands[0]
    if name == "/" and _is(first, "-") and isinstance(rest[0], Constant) and rest[0].value < 0:
        return (first.operands[1] - first.operands[0]) / -rest[0].value
    if name in _WITHOUT_NAN and not any(map(is_partial, node.operands)):
        return _WITHOUT_NAN[name](first, *rest)
    if name in _FORMULAS or (name in DEFINED and name not in ("t_min", "s_max")):
        return (_FORMULAS.get(name) or DEFINED[name].formula)(first, *rest)
    return _as_powers(first) if name == "exp" else None


def simplified(node: Node) -> Node:
    """The node in primitives, with its constants folded."""
    made = (
        centroids.centroid(node) if isinstance(node, ir.Defuzzify) else isinstance(node, Operation) and _formula(node)
    )
    return node if made is None or made is False else _again(made, node, simplified)


def _again(made: Node, old: Node, change: Callable[[Node], Node]) -> Node:
    """Apply a change to the part of `made` that is new."""
    near = [*old.operands, *(inner for operand in old.operands for inner in operand.operands)]
    return Graph((made,)).rewritten(change, {node: node for node in near}).outputs[0]


def guarded(node: Node, fade: bool) -> Node:
    """The node, or NaN outside its domain. Where degrees `fade`, a product that would underflow is 0."""
    if not isinstance(node, Operation):
        return node
    x, *rest = node.operands
    if node.operator in _DOMAINS:
        return where(_DOMAINS[node.operator](x), node, NAN)
    if node.operator == "exp":
        return where(x < -700, 0, where(x < 709, node, NAN))
    if node.operator == "*" and fade and x.varies_by_row and rest[0].varies_by_row:
        return where(apply("sqrt", abs(x)) * apply("sqrt", abs(rest[0])) < 1e-150, 0, node)
    if node.operator == "power" and not (isinstance(x, Constant | Number) and x.value > 0):
        at_zero = where(rest[0] > 0, 0, where(equal(rest[0], 0), 1, NAN))
        elsewhere = where(equal(x, 0), at_zero, where(equal(floor(rest[0]), rest[0]), node, NAN))
        return _again(
            where(x > 0, node, elsewhere),
            node,
            lambda new: simplified(new) if new.depends == 0 or _is(new, "where") else new,
        )
    return node
