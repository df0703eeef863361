"""Printing nodes as source code. A target language is a table of how it writes each primitive."""

import math
from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence

from fuzzylang.model.ir import DEFINED, Graph, Membership, Node, Norm, Operation, walk

_BINDING = {"<": 0, "<=": 0, "==": 0, "+": 1, "-": 1, "*": 2, "/": 2, "neg": 3}


def indented(lines: Iterable[str]) -> list[str]:
    return [f"    {line}" if line else "" for line in lines]


def expanded(graph: Graph, primitives: Container[str] = ()) -> Graph:
    """The graph with every call to a defined function inlined, for a target that cannot define functions."""

    def expand(node: Node) -> Node:
        if not isinstance(node, Operation) or node.operator in primitives or node.operator not in DEFINED:
            return node
        body = Graph((DEFINED[node.operator].formula(*node.operands),))
        return body.rewritten(expand, {operand: operand for operand in node.operands}).outputs[0]

    return graph.rewritten(expand)


class Printer:
    """Prints nodes as assignments to temporaries. A short expression that is read only once is inlined.

    A primitive's entry is a format of its operands. Without one, arithmetic is infix, and all else is a call by name.
    `scalars` are entries for nodes that do not vary by row. `leaf` writes constants, parameters, columns and symbols.
    """

    def __init__(
        self,
        roots: Sequence[Node],
        primitives: Mapping[str, str],
        leaf: Callable[[Node], str],
        scalars: Mapping[str, str] | None = None,
    ) -> None:
        self._roots, self._primitives, self._leaf = roots, primitives, leaf
        self._scalars = {**primitives, **(scalars or {})}
        self._readers = Counter([*roots, *(operand for node in walk(roots) for operand in node.operands)])
        self._names: dict[Node, str] = {}
        self._inlined: dict[Node, str] = {}
        self.called: set[str] = set()

    def name(self, node: Node) -> str:
        stem = "degree" if isinstance(node, Membership) else "strength" if isinstance(node, Norm) else "value"
        return self._names.setdefault(node, f"{stem}{len(self._names)}")

    def code(self, node: Node) -> str:
        return self._inlined.get(node) or (self.name(node) if node.operands else self._leaf(node))

    def assignments(
        self, nodes: Iterable[Node], named: Container[Node] = (), longest: float = 60
    ) -> Iterator[tuple[Node, str]]:
        """The nodes that get a name, each with its expression. They come after their operands."""
        for node in nodes:
            if isinstance(node, Operation):
                code = self._expression(node)
                if self._readers[node] > 1 or node.label or node in named or len(code) > longest:
                    yield node, code
                else:
                    self._inlined[node] = code

    def body(self) -> tuple[list[tuple[str, str]], list[str]]:
        """The assignments as (name, code), and the roots' code. A `where` evaluates only the branch that it takes."""
        found = self.assignments(walk(self._roots), longest=math.inf)
        return [(self.name(node), code) for node, code in found], list(map(self.code, self._roots))

    def _expression(self, node: Operation) -> str:
        operands = list(map(self.code, node.operands))
        if form := (self._primitives if node.varies_by_row else self._scalars).get(node.operator):
            return form.format(*operands, rest=", ".join(operands[1:]), size=len(operands) - 1)
        if node.operator not in _BINDING:
            self.called.add(node.operator)
            return f"{node.operator}({', '.join(operands)})"
        binding, (first, *rest) = _BINDING[node.operator], node.operands
        if not rest:
            return f"-{self._bracketed(first, binding + 1)}"
        # Brackets on the right keep the order of rounding.
        return f"{self._bracketed(first, binding)} {node.operator} {self._bracketed(rest[0], binding + 1)}"

    def _bracketed(self, node: Node, least: int) -> str:
        is_loose = isinstance(node, Operation) and node in self._inlined and _BINDING.get(node.operator, least) < least
        return f"({self.code(node)})" if is_loose else self.code(node)
