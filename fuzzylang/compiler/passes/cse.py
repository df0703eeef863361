"""Equal nodes become one node, so that a membership that ten rules read is worked out once."""

from fuzzylang.model.ir import Graph, Node


def cse(graph: Graph) -> Graph:
    first: dict[object, Node] = {}

    def earliest(node: Node) -> Node:
        meaning = type(node), *(value for name, value in vars(node).items() if name != "label")
        return first.setdefault(meaning, node)

    return graph.rewritten(earliest)
