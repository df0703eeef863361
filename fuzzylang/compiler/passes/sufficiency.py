"""Sufficient statistics: a log density as a sum of terms, each a statistic of the row times a factor with no outcome.

Rows on which every factor agrees are then one row, with their statistics added up: claims, exposure and so on.
"""

from functools import reduce
from itertools import product

from fuzzylang.model.functions import exp, share
from fuzzylang.model.ir import ONE, Column, Depends, Node, Operation, walk

Term = tuple[Node, Node]  # A statistic, which depends on the data alone, and its factor.
_DEEPEST = 12  # A family's formula is shallower, and a rule base need not be entered.


def sufficient_terms(density: Node) -> list[Term] | None:
    """The terms of the density, or None if the outcome cannot be taken out of their factors."""
    observed = set[Node]()
    for node in walk([density]):
        if (isinstance(node, Column) and node.observed) or not observed.isdisjoint(node.operands):
            observed.add(node)
    terms = _terms(density, observed, _DEEPEST)
    if not observed.isdisjoint(walk(factor for _, factor in terms)):
        return None
    factors = dict.fromkeys(factor for _, factor in terms)
    return [(reduce(Node.__add__, (s for s, own in terms if own is factor)), factor) for factor in factors]


def _terms(node: Node, observed: set[Node], depth: int) -> list[Term]:
    if Depends.THETA not in node.depends:
        return [(node, ONE)]
    operator = node.operator if isinstance(node, Operation) and node.varies_by_row and depth else ""
    if operator == "exp" and len(split := _terms(node.operands[0], observed, depth - 1)) == 2:
        (start, one), (statistic, factor) = split
        if one is ONE and isinstance(start, Operation) and start.operator == "log":  # The start of an adjusted output.
            return [(start.operands[0], exp(share(statistic, factor)))]
    if operator not in ("+", "-", "neg", "*", "weigh", "/"):
        return [(ONE, node)]
    *rest, last = parts = [_terms(operand, observed, depth - 1) for operand in node.operands]
    if operator in ("*", "weigh") and min(map(len, parts)) == 1:  # Multiplying a square out would lose digits.
        times = share if operator == "weigh" else Node.__mul__
        return [(share(s, t), times(f, g)) for (s, f), (t, g) in product(*parts)]
    if operator == "/" and len(last) == 1:
        return [(s / last[0][0], f / last[0][1]) for s, f in rest[0]]
    # A sum of rules stays whole, as a column for each would be slower.
    has_data_alone = any(factor is ONE for part in parts for _, factor in part)
    if operator in ("+", "-", "neg") and (node in observed or has_data_alone):
        return [*(rest[0] if rest else ()), *(last if operator == "+" else [(-s, f) for s, f in last])]
    return [(ONE, node)]
