"""Hoisting: subexpressions of the data alone are computed once a fit, and become the graph's columns."""

from dataclasses import dataclass, replace

from fuzzylang.compiler.passes.cse import cse
from fuzzylang.compiler.passes.sufficiency import sufficient_terms
from fuzzylang.model.functions import share
from fuzzylang.model.ir import ZERO, Column, Constant, Defuzzify, Depends, Graph, Grouped, Node, Operation, walk

_MOST_COLUMNS = 160  # Reading more from memory would cost as much as working them out.


@dataclass(frozen=True)
class Hoisted:
    """A graph after hoisting. Its columns are the `inputs`. Its observed columns are the `observations` and then, for
    each of the `tallied` outcomes, its distinct values and their counts.
    """

    graph: Graph
    inputs: tuple[Node, ...]
    observations: tuple[Node, ...]
    tallied: tuple[int, ...]
    # If the `observations` are sufficient statistics, they add up over rows that agree in these of the `inputs`.
    keys: list[int] | None


def hoisted(graph: Graph, counts: Column) -> Hoisted:
    """Hoist the work on the data alone out of a graph. `counts` is the column of each row's multiplicity."""
    parts = [_without_tallies(density) for density in graph.log_densities]
    densities, tallies = [rest for rest, _ in parts], [term for _, terms in parts for term in terms]
    others = walk(replace(graph, log_densities=()).roots)
    may_pool = densities and not tallies and not any(isinstance(node, Column) and node.observed for node in others)
    terms = sufficient_terms(sum(densities, start=ZERO)) if may_pool else None
    statistics = [share(counts, statistic) for statistic, _ in terms or ()]
    first = counts.index + _MOST_COLUMNS  # Until the end, the statistics stand in columns past any real one.
    if terms:
        densities = [share(Column(first + k, observed=True), factor) for k, (_, factor) in enumerate(terms)]
    counted = densities if terms else [_counted(counts, density) for density in densities]
    graph = cse(replace(graph, log_densities=tuple(counted), tallies=tuple(tallies)))
    fixed, reads_outcomes = set[Node](), set[Node]()
    nodes = list(walk(replace(graph, tallies=()).roots))
    for node in nodes:
        if Depends.THETA not in node.depends and fixed.issuperset(node.operands):
            fixed.update([node] if isinstance(node, Operation | Constant | Column | Defuzzify) else [])
        if (isinstance(node, Column) and node.observed) or not reads_outcomes.isdisjoint(node.operands):
            reads_outcomes.add(node)
    read = [*graph.roots, *(operand for node in nodes if node not in fixed for operand in node.operands)]
    frontier = [node for node in dict.fromkeys(read) if node in fixed and node.varies_by_row]
    if len(frontier) > _MOST_COLUMNS:
        frontier = [node for node in nodes if isinstance(node, Column)]
    inputs = tuple(node for node in frontier if node not in reads_outcomes)
    observations = tuple(node for node in frontier if node in reads_outcomes)
    new: dict[Node, Node] = {node: Column(k) for k, node in enumerate(inputs)}
    new |= {node: Column(k, observed=True) for k, node in enumerate(observations)}
    tallies, tallied = list[Node](), list[int]()
    for term in graph.tallies:
        shape, outcome = term.operands
        assert isinstance(outcome, Column)
        values, times = (Column(len(observations) + 2 * len(tallied) + k, observed=True) for k in range(2))
        tallies.append(share(times, replace(term, operands=(shape, values))))
        tallied.append(outcome.index)
    graph = replace(replace(graph, tallies=()).rewritten(known=new), tallies=tuple(tallies))
    if terms:
        observations = tuple(statistics[node.index - first] for node in observations if isinstance(node, Column))
    keys = [node.index for node in walk(graph.log_densities) if isinstance(node, Column) and not node.observed]
    return Hoisted(graph, inputs, observations, tuple(tallied), keys if terms else None)


def _counted(counts: Column, density: Node) -> Node:
    if isinstance(density, Grouped):
        return replace(density, operands=(share(counts, density.operands[0]), *density.operands[1:]))
    return share(counts, density)


def _without_tallies(density: Node) -> tuple[Node, list[Node]]:
    """Split a log density into the rest, and the costly terms that depend on a row only through its observed count."""
    if not isinstance(density, Operation) or density.operator not in ("+", "-"):
        return density, []
    left, right = density.operands
    rest, terms = _without_tallies(left)
    if density.operator == "+" and isinstance(right, Operation) and right.operator == "log_rising":
        shape, outcome = right.operands
        if not shape.varies_by_row and isinstance(outcome, Column):
            return rest, [*terms, right]
    return replace(density, operands=(rest, right)), terms
