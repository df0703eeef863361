"""Nodes as assignments, in the notation that Python and C share."""

from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator

from fuzzylang.compiler.ir import Graph, Membership, Node, Norm, Operation, walk

_BINDING = {"+": 1, "-": 1, "*": 2, "/": 2, "neg": 3}
_LONGEST_INLINED = 60


def indented(lines: Iterable[str]) -> list[str]:
    return [f"    {line}" if line else "" for line in lines]


class Printer:
    """Gives nodes names. One that is read only once, and is short, stands in the expression that reads it."""

    def __init__(self, graph: Graph, leaf: Callable[[Node], str], call: Callable[[Operation, list[str]], str]) -> None:
        """`leaf` spells constants, parameters and columns, and `call` any operation but + - * / and negation."""
        self._leaf, self._call = leaf, call
        self._readers = Counter([*graph.roots, *(operand for node in walk(graph.roots) for operand in node.operands)])
        self._names: dict[Node, str] = {}
        self._inlined: dict[Node, str] = {}

    def name(self, node: Node) -> str:
        stem = "degree" if isinstance(node, Membership) else "strength" if isinstance(node, Norm) else "value"
        return self._names.setdefault(node, f"{stem}{len(self._names)}")

    def code(self, node: Node) -> str:
        return self._inlined.get(node) or (self.name(node) if node.operands else self._leaf(node))

    def assignments(self, nodes: Iterable[Node], named: Container[Node] = ()) -> Iterator[tuple[Node, str]]:
        """The nodes that get a name, each with its expression. They come after their operands."""
        for node in nodes:
            if isinstance(node, Operation):
                code = self._expression(node)
                if self._readers[node] > 1 or node.label or node in named or len(code) > _LONGEST_INLINED:
                    yield node, code
                else:
                    self._inlined[node] = code

    def _expression(self, node: Operation) -> str:
        if node.operator not in _BINDING:
            return self._call(node, [self.code(operand) for operand in node.operands])
        binding, (first, *rest) = _BINDING[node.operator], node.operands
        if not rest:
            return f"-{self._bracketed(first, binding + 1)}"
        # Brackets on the right keep the order of rounding.
        return f"{self._bracketed(first, binding)} {node.operator} {self._bracketed(rest[0], binding + 1)}"

    def _bracketed(self, node: Node, least: int) -> str:
        is_loose = isinstance(node, Operation) and node in self._inlined and _BINDING.get(node.operator, least) < least
        return f"({self.code(node)})" if is_loose else self.code(node)
