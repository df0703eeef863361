"""The parameters in which outputs are affine, and each output as an offset plus a basis times those parameters.

Sets of parameters are bit masks.
"""

from collections.abc import Collection, Sequence

from fuzzylang.model.functions import share
from fuzzylang.model.ir import ONE, ZERO, Depends, Graph, Node, Operation, Parameter, apply, is_constant, walk

_PRODUCTS = ("*", "weigh")
# The operands in which each operation is linear. A product is linear in one at a time.
_LINEAR = {"+": (0, 1), "-": (0, 1), "neg": (0,), "*": (0, 1), "/": (0,), "weigh": (1,), "if_positive": (1, 2)}


def _reach(nodes: Sequence[Node]) -> dict[Node, int]:
    """The parameters that each node depends on."""
    reach: dict[Node, int] = {}
    for node in nodes:
        reach[node] = 1 << node.index if isinstance(node, Parameter) else 0
        for operand in node.operands:
            reach[node] |= reach[operand]
    return reach


def affine_parameters(outputs: Sequence[Node], others: Sequence[Node], candidates: Collection[int]) -> list[int]:
    """The candidates in which the outputs are jointly affine, and on which the `others` do not depend."""
    nodes = list(walk([*outputs, *others]))
    reach, kept = _reach(nodes), sum(1 << k for k in candidates)
    for node in others:
        kept &= ~reach[node]
    for node in nodes:
        linear = _LINEAR.get(getattr(node, "operator", ""), ())
        for k, operand in enumerate(node.operands):
            kept &= ~0 if k in linear else ~reach[operand]
    for node in nodes:
        if getattr(node, "operator", "") == "*":
            kept &= ~min((reach[operand] & kept for operand in reversed(node.operands)), key=int.bit_count)
    return [k for k in sorted(candidates) if kept >> k & 1]


def basis(output: Node, parameters: Sequence[int]) -> list[Node]:
    """The output's derivative with respect to each parameter, by reverse-mode differentiation.

    A derivative is carried as two factors, of which the second depends on the data alone and can be hoisted.
    """
    nodes, mask = list(walk([output])), sum(1 << k for k in parameters)
    reach = _reach(nodes)
    columns: dict[int, Node] = dict.fromkeys(parameters, ZERO)
    arriving: dict[Node, list[tuple[Node, Node]]] = {output: [(ONE, ONE)]}
    for node in (node for node in reversed(nodes) if reach[node] & mask):
        (moving, fixed), *others = arriving[node]
        if others:
            moving, fixed = sum((share(*pair) for pair in arriving[node]), start=ZERO), ONE
        if isinstance(node, Parameter):
            columns[node.index] += share(moving, fixed)
        for k, operand in enumerate(node.operands):
            if reach[operand] & mask:
                assert isinstance(node, Operation)
                arriving.setdefault(operand, []).append(_passed_back(node, k, moving, fixed))
    return list(columns.values())


def _passed_back(node: Operation, k: int, moving: Node, fixed: Node) -> tuple[Node, Node]:
    operator, operands = node.operator, node.operands
    if operator == "if_positive":
        return apply(operator, operands[0], *((moving, ZERO) if k == 1 else (ZERO, moving))), fixed
    if operator not in (*_PRODUCTS, "/"):
        return moving, -fixed if operator == "neg" or (operator, k) == ("-", 1) else fixed
    factor = ONE / operands[1] if operator == "/" else operands[1 - k]
    if operator == "weigh" or Depends.THETA in factor.depends:
        return share(moving, factor), fixed
    return moving, fixed * factor


def offset(output: Node, parameters: Collection[int]) -> Node:
    """The output with the given parameters set to 0."""

    def folded(node: Node) -> Node:
        if isinstance(node, Parameter):
            return ZERO if node.index in parameters else node
        operator, operands = getattr(node, "operator", ""), node.operands
        if operator == "+" or (operator == "-" and is_constant(operands[1], 0)):
            return operands[0] + operands[1]
        zeros = [operands[k] is ZERO for k in _LINEAR.get(operator, ())]
        return ZERO if zeros and (any(zeros) if operator == "*" else all(zeros)) else node

    return Graph((output,)).rewritten(folded).outputs[0]
