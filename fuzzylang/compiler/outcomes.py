"""A scored output's log-likelihood: its family, wrapped in censoring, zeros, empty cells and groups."""

import math
from dataclasses import dataclass

from fuzzylang.compiler.densities import NORMAL_OUTCOMES, TAILS, if_positive, inverse_link, log, log1p, log_density
from fuzzylang.compiler.ir import Grouped, Node, Offset, apply, share
from fuzzylang.model.parts import Likelihood


@dataclass(frozen=True)
class Outcome:
    likelihood: Likelihood
    observed: Node
    output: Node
    arguments: tuple[Node, ...]
    present: Node  # 0 where the cell is empty, and else 1.
    side: Node  # 1 where it is right censored, -1 where left, and else 0.
    zeros: Node | None
    grouping: tuple[Node, Node] | None  # The group and the spread.

    @property
    def is_normal(self) -> bool:
        """Whether some function of the outcome is normal around the output, on every row."""
        law = self.likelihood
        return (law.family.name, law.link) in NORMAL_OUTCOMES and law.zeros is None and not law.conditions


def log_likelihood(outcome: Outcome) -> Node:
    law, y, side = outcome.likelihood, outcome.observed, outcome.side
    output = outcome.output + Offset() if outcome.grouping else outcome.output
    result = log_density(law, y, output, outcome.arguments)
    is_zero = if_positive(apply("fabs", y), 0, 1)
    if outcome.zeros is not None and not law.family.support.is_discrete:
        result = if_positive(is_zero, -math.inf, result)
    if law.conditions:
        tail = TAILS[law.family.name](side, y, inverse_link(output, law.link), *outcome.arguments)
        result = if_positive(side * side, tail, result)
    if outcome.zeros is not None:
        allows_zero = is_zero
        if law.conditions:
            allows_zero = if_positive(side * side, if_positive(-y, side, -side), is_zero)
        result += log1p(-outcome.zeros)
        result = if_positive(allows_zero, apply("log_add", log(outcome.zeros), result), result)
    result = share(outcome.present, result)
    if not outcome.grouping:
        return result
    is_smooth = law.family.is_log_concave and not law.family.has_kink and law.zeros is None
    shape = "quadratic" if outcome.is_normal else "smooth" if is_smooth else "rough"
    return Grouped(shape, operands=(result, *outcome.grouping))
