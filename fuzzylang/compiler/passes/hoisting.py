"""Hoisting: subexpressions of the data alone are computed once a fit, and become the graph's columns."""

from dataclasses import dataclass, replace

from fuzzylang.compiler.passes.sufficiency import sufficient_terms
from fuzzylang.graph.cse import cse
from fuzzylang.model.functions import share
from fuzzylang.model.ir import (
    ONE,
    ZERO,
    Column,
    Constant,
    Defuzzify,
    Depends,
    Graph,
    Grouped,
    Item,
    Membership,
    Node,
    Offset,
    Operation,
    walk,
)

_MOST_COLUMNS = 160  # Reading more from memory would cost as much as working them out.


@dataclass(frozen=True)
class Hoisted:
    """A graph after hoisting. Its columns are the `inputs`. Its observed columns are the `observations` and then, for
    each of the `tallied` terms, the distinct values of its nodes, of which the last is a count.
    """

    graph: Graph
    inputs: tuple[Node, ...]
    observations: tuple[Node, ...]
    tallied: tuple[tuple[Node, ...], ...]
    # If the `observations` are sufficient statistics, they add up over rows that agree in these of the `inputs`.
    keys: list[int] | None


def hoisted(graph: Graph, counts: Column) -> Hoisted:
    """Hoist the work on the data alone out of a graph. `counts` is the column of each row's multiplicity."""
    parts = [_without_tallies(density) for density in graph.log_densities]
    densities, tallies = [rest for rest, _ in parts], [term for _, terms in parts for term in terms]
    others = walk(replace(graph, log_densities=()).roots)
    may_pool = densities and not tallies and not any(isinstance(node, Column) and node.observed for node in others)
    terms = sufficient_terms(sum(densities, start=ZERO)) if may_pool else None
    # Until the end, each statistic stands in a column past any real one.
    statistics = {counts.index + _MOST_COLUMNS + k: term for k, term in enumerate(terms or ())}
    pooled = [share(Column(k, observed=True), factor) for k, (_, factor) in statistics.items()]
    graph = cse(replace(graph, log_densities=tuple(pooled or (_counted(counts, each) for each in densities))))
    frontier = _frontier(graph)
    observations = tuple(node for node in frontier if any(isinstance(n, Column) and n.observed for n in walk([node])))
    inputs = tuple(node for node in frontier if node not in observations)
    new: dict[Node, Node] = {node: Column(k) for k, node in enumerate(inputs)}
    new |= {node: Column(k, observed=True) for k, node in enumerate(observations)}
    graph, tallied, place = graph.rewritten(known=new), [], len(observations)
    for weight, term in tallies:
        read = _frontier(own := cse(Graph((term,))))
        (term,) = own.rewritten(known={node: Column(place + k, observed=True) for k, node in enumerate(read)}).outputs
        graph = replace(graph, tallies=(*graph.tallies, share(Column(place + len(read), observed=True), term)))
        tallied.append((*read, share(counts, weight)))
        place += len(read) + 1
    if terms:
        observations = tuple(share(counts, statistics[n.index][0]) for n in observations if isinstance(n, Column))
    keys = [node.index for node in walk(graph.log_densities) if isinstance(node, Column) and not node.observed]
    return Hoisted(graph, inputs, observations, tuple(tallied), keys if terms else None)


def _frontier(graph: Graph) -> list[Node]:
    """The nodes that depend on the data alone, and that the rest of the graph reads."""
    nodes, fixed = list(walk(graph.roots)), set[Node]()
    for node in nodes:
        if Depends.THETA not in node.depends and fixed.issuperset(node.operands):
            fixed.update([node] if isinstance(node, Operation | Constant | Column | Defuzzify) else [])
    read = [*graph.roots, *(operand for node in nodes if node not in fixed for operand in node.operands)]
    frontier = [node for node in dict.fromkeys(read) if node in fixed and node.varies_by_row]
    return frontier if len(frontier) <= _MOST_COLUMNS else [node for node in nodes if isinstance(node, Column)]


def _counted(counts: Column, density: Node) -> Node:
    if isinstance(density, Grouped):
        return replace(density, operands=(share(counts, density.operands[0]), *density.operands[1:]))
    return share(counts, density)


def _without_tallies(density: Node) -> tuple[Node, list[tuple[Node, Node]]]:
    """Split a log density into the rest, and the costly terms that few distinct rows need, each with its weight."""
    if not isinstance(density, Operation) or density.operator not in ("+", "-"):
        return density, []
    left, right = density.operands
    rest, terms = _without_tallies(left)
    weight, term = right.operands if getattr(right, "operator", "") == "weigh" else (ONE, right)
    is_costly = density.operator == "+" and getattr(term, "operator", "") in ("log_rising", "log_wright")
    if is_costly and not any(isinstance(n, Membership | Defuzzify | Item | Offset) for n in walk([term])):
        return rest, [*terms, (weight, term)]
    return replace(density, operands=(rest, right)), terms
