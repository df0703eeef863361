"""Common subexpression elimination: equal nodes become one, so a membership that ten rules read is computed once."""

from fuzzylang.model.ir import Graph, Node


def cse(graph: Graph) -> Graph:
    first: dict[object, Node] = {}

    def earliest(node: Node) -> Node:
        meaning = type(node), *(value for name, value in vars(node).items() if name != "label")
        return first.setdefault(meaning, node)

    return graph.rewritten(earliest)
