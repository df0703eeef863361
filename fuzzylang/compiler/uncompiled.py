"""Nodes worked out on whole arrays, with nothing to compile. That suits work that is done only once."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import special

from fuzzylang.arrays import Array, Values
from fuzzylang.compiler.ir import Column, Constant, Membership, Node, Operation, Parameter, walk
from fuzzylang.interpreter.norms import HEDGES, S_NORMS, T_NORMS
from fuzzylang.interpreter.shapes import DEGREES
from fuzzylang.model.expressions import TRIGONOMETRIC

_ROWS_AT_ONCE = 8192
_OPERATIONS: dict[str, Callable[..., Values]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "neg": np.negative,
    "least": np.minimum,
    "most": np.maximum,
    "clamp": np.clip,
    **{name: getattr(np, name) for name in ("power", "log", "log1p", "exp", "sqrt", "fabs", "floor", "sign", "fmod")},
    **{name: getattr(np, name.replace("a", "arc", 1) if name[0] == "a" else name) for name in TRIGONOMETRIC},
    **{name: getattr(special, name) for name in ("expit", "log_expit", "ndtr", "log_ndtr")},
    "log_gamma": special.gammaln,
    "log_add": np.logaddexp,
    "share": lambda weight, value: np.where(weight != 0, weight * value, 0.0),
    "if_positive": lambda test, then, otherwise: np.where(test > 0, then, otherwise),
    "is_number": lambda x: np.where(np.isnan(x), 0.0, 1.0),
    "between": lambda left, right, along: np.where(along < 1, left + (right - left) * along, right),
    **{f"t_{name}": norm for name, norm in T_NORMS.items()},
    **{f"s_{name}": norm for name, norm in S_NORMS.items()},
    **{f"hedge_{name}": hedge for name, hedge in HEDGES.items()},
}


def can_evaluate(node: Node) -> bool:
    """Given its operands."""
    if isinstance(node, Operation):
        return isinstance(node, Membership) or node.operator in _OPERATIONS
    return isinstance(node, Constant | Parameter | Column)


def evaluate(
    roots: Sequence[Node],
    thetas: Array,
    columns: Array,
    observed: Array,
    other: Callable[[Node, list[Values]], Values] | None = None,
) -> Array:
    """Roots by draws by rows. `other` works out any other node from its operands."""
    nodes = list(walk(roots))
    last_reader = {operand: node for node in nodes for operand in node.operands} | dict.fromkeys(roots)
    result = np.empty((len(roots), len(thetas), columns.shape[1]))
    for start in range(0, columns.shape[1], _ROWS_AT_ONCE):
        rows, values = slice(start, start + _ROWS_AT_ONCE), dict[Node, Values]()
        for node in nodes:
            operands = [values[operand] for operand in node.operands]
            if isinstance(node, Column):
                values[node] = (observed if node.observed else columns)[node.index, rows]
            elif isinstance(node, Parameter | Constant):
                values[node] = thetas[:, node.index, None] if isinstance(node, Parameter) else np.float64(node.value)
            elif isinstance(node, Operation) and can_evaluate(node):
                with np.errstate(all="ignore"):
                    values[node] = (DEGREES if isinstance(node, Membership) else _OPERATIONS)[node.operator](*operands)
            else:
                assert other
                values[node] = other(node, operands)
            for spent in {operand for operand in node.operands if last_reader[operand] is node}:
                del values[spent]
        for k, root in enumerate(roots):
            result[k, :, rows] = values[root]
    return result
