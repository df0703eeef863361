"""Cutting a grouped density in two: what is worked out once a call, and what is worked out for each trial offset."""

from fuzzylang.model.ir import Column, Graph, Grouped, Node, Offset, walk


def separated(node: Grouped) -> tuple[Graph, Graph]:
    """The first graph's outputs are the group, the spread, and all else that the second reads as its columns.

    The second reads the offset as one more column, and gives each row's log density as `covered`.
    """
    density, group, spread = node.operands
    nodes, late = list(walk([density])), set[Node]()
    for part in nodes:
        if (
            isinstance(part, Offset)
            or (isinstance(part, Column) and part.observed)
            or not late.isdisjoint(part.operands)
        ):
            late.add(part)
    read = (operand for part in nodes if part in late for operand in part.operands)
    carried = list(dict.fromkeys(operand for operand in read if operand not in late and operand.varies_by_row))
    columns: dict[Node, Node] = {part: Column(2 + k) for k, part in enumerate(carried)}
    columns |= {part: Column(2 + len(carried)) for part in nodes if isinstance(part, Offset)}
    return Graph((group, spread, *carried)), Graph((), (density,)).rewritten(known=columns)
