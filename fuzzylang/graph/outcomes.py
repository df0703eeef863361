"""A scored output's log-likelihood: its family, wrapped in censoring, zeros, empty cells and groups."""

import math
from dataclasses import dataclass

from fuzzylang.model.families import Mean, inverse_link
from fuzzylang.model.functions import if_positive, log, log1p, log_add, share
from fuzzylang.model.ir import Grouped, Node, Offset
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
        return bool(law.family.normalised) and law.link == law.family.link and law.zeros is None and not law.conditions

    @property
    def mu(self) -> Mean:
        return inverse_link(self.output + Offset() if self.grouping else self.output, self.likelihood.link)


def log_likelihood(outcome: Outcome) -> Node:
    law, y, side = outcome.likelihood, outcome.observed, outcome.side
    mu, is_zero = outcome.mu, if_positive(abs(y), 0, 1)
    result = law.family.log_density(y, mu, *outcome.arguments)
    if outcome.zeros is not None and not law.family.support.is_discrete:
        result = if_positive(is_zero, -math.inf, result)
    if law.conditions:
        assert law.family.log_tail
        result = if_positive(side * side, law.family.log_tail(side, y, mu, *outcome.arguments), result)
    if outcome.zeros is not None:
        allows_zero = is_zero
        if law.conditions:
            allows_zero = if_positive(side * side, if_positive(-y, side, -side), is_zero)
        result += log1p(-outcome.zeros)
        result = if_positive(allows_zero, log_add(log(outcome.zeros), result), result)
    result = share(outcome.present, result)
    if not outcome.grouping:
        return result
    is_smooth = law.family.is_log_concave and not law.family.has_kink and law.zeros is None
    shape = "quadratic" if outcome.is_normal else "smooth" if is_smooth else "rough"
    return Grouped(shape, operands=(result, *outcome.grouping))
