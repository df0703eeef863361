"""An outcome as it was recorded, and its log-likelihood as nodes: with zeros, censoring, truncation and groups."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from fuzzylang.model.expressions import Expr, Ref
from fuzzylang.model.families import Mean, inverse_link
from fuzzylang.model.functions import (
    either,
    exp,
    expm1,
    floor,
    if_positive,
    is_number,
    least,
    log,
    log1p,
    log_add,
    most,
    share,
    sqrt,
)
from fuzzylang.model.ir import ONE, ZERO, Grouped, Node, lift
from fuzzylang.model.parts import Likelihood

Window = tuple[Node | None, Node | None]  # The values above the first, and at or below the second. None is open.


@dataclass(frozen=True)
class Outcome:
    likelihood: Likelihood
    observed: Node
    output: Node  # With the offset of the row's group.
    arguments: tuple[Node, ...]
    present: Node  # 0 where the cell is empty, and else 1.
    side: Node  # 1 where it is right censored, -1 where left, and else 0.
    zeros: Node | None
    ends: tuple[Node, ...]  # Of CENSORED BETWEEN. An open one is infinite.
    window: Window  # Of truncation.
    grouping: tuple[Node, Node] | None = None  # The group and the spread.

    @property
    def is_normal(self) -> bool:
        """Whether some function of the outcome is normal around the output, on every row."""
        law = self.likelihood
        is_whole = law.zeros is None and not law.is_censored and not law.is_truncated
        return bool(law.family.normalised) and law.link == law.family.link and is_whole

    @property
    def mu(self) -> Mean:
        return inverse_link(self.output, self.likelihood.link)


def outcome_of(
    law: Likelihood, value: Callable[[Expr], Node], y: Node, output: Node, side: Node, strengths: Sequence[Node]
) -> Outcome:
    arguments = tuple(map(value, law.arguments))
    if law.weight is not None and law.family.weighted:
        arguments = law.family.weighted(value(law.weight), *arguments)
    arguments += (*([lift(law.classes)] if law.classes else []), *strengths)
    opens = -math.inf, math.inf
    ends = tuple(either(value(Ref(name)), end) for name, end in zip(law.ends, opens, strict=False))
    low, high = (
        None if e is None else either(value(e), end) for e, end in zip((law.floor, law.ceiling), opens, strict=True)
    )
    if high and law.family.support.is_discrete:  # A count that is below 5 is at most 4.
        high = -floor(-high) - 1
    zeros = None if law.zeros is None else value(law.zeros)
    return Outcome(law, y, output, arguments, is_number(y), side, zeros, ends, (low, high))


def linked(mean: Node, link: str) -> Node:
    return {"identity": mean, "log": log(mean), "logit": log(mean) - log1p(-mean)}[link]


def _normal_mean(outcome: Outcome) -> Node:
    return outcome.mu.log if outcome.likelihood.family.link == "log" else outcome.mu.value


def standard_miss(outcome: Outcome) -> Node:
    """How many deviations a normal or lognormal outcome lies above its centre."""
    assert outcome.likelihood.family.normalised
    return (outcome.likelihood.family.normalised(outcome.observed) - _normal_mean(outcome)) / outcome.arguments[0]


def given_miss(outcome: Outcome, miss: Node, correlation: Node) -> Outcome:
    """A normal or lognormal outcome, given the standard miss of a row that it is correlated with."""
    law, (sigma,) = outcome.likelihood, outcome.arguments
    centre = _normal_mean(outcome) + correlation * sigma * miss
    narrowed = sigma * sqrt(1 - correlation * correlation)
    return replace(outcome, likelihood=replace(law, link=law.family.link), output=centre, arguments=(narrowed,))


def within_support(outcome: Outcome, at: Node, formula: Callable[..., Node], below: Node, above: Node) -> Node:
    """A formula of the family at a point, or the given values where the point lies below or above all of its own."""
    support = outcome.likelihood.family.support
    inside = formula(floor(at) if support.is_discrete else at, outcome.mu, *outcome.arguments)
    return if_positive(support.limits[0] - at, below, if_positive(support.limits[1] - at, inside, above))


def narrowed(window: Window, low: Node | None, high: Node | None) -> Window:
    first, last = window
    return most(first, low) if first and low else first or low, least(last, high) if last and high else last or high


def log_chance(outcome: Outcome, window: Window) -> Node:
    """The log of the chance of a value in the window, before any truncation."""
    (low, high), log_tail, never = window, outcome.likelihood.family.log_tail, lift(-math.inf)
    assert log_tail

    def tail(side: Node, at: Node | None) -> Node:
        limits = (ZERO, never) if side is ONE else (never, ZERO)
        return within_support(outcome, at, lambda *given: log_tail(side, *given), *limits) if at else ZERO

    def less(whole: Node, part: Node) -> Node:
        return if_positive(whole - part, whole + log(-expm1(part - whole)), never)

    above, below = tail(ONE, low), tail(-ONE, high)
    result = above + below
    if low and high:  # The difference of the two smaller tails loses the fewest digits.
        result = if_positive(below - above, less(above, tail(ONE, high)), less(below, tail(-ONE, low)))
    if outcome.zeros is None:
        return result
    holds_zero = (if_positive(-low, 1, 0) if low else ONE) * (if_positive(-high, 0, 1) if high else ONE)
    result += log1p(-outcome.zeros)
    return if_positive(holds_zero, log_add(log(outcome.zeros), result), result)


def mean_within(outcome: Outcome, window: Window) -> Node:
    """The mean of the values in the window."""
    family, (low, high) = outcome.likelihood.family, window
    assert family.upper_mean
    whole = family.mean(outcome.mu.value, *outcome.arguments)
    part = within_support(outcome, low, family.upper_mean, whole, ZERO) if low else whole
    part -= within_support(outcome, high, family.upper_mean, whole, ZERO) if high else ZERO
    mean = (1 - (outcome.zeros or ZERO)) * part / exp(log_chance(outcome, window))
    # Far out in a tail, the ratio is all rounding, and the mean is at the nearer end.
    nearest = low if low and not high else high if high and not low else most(low or ZERO, least(whole, high or ZERO))
    mean = if_positive(log_chance(outcome, window) + (700 if not high else 25), mean, nearest)
    return least(most(mean, low or mean), high or mean)


def recorded_window(outcome: Outcome) -> tuple[Node, Window]:
    """1 where the value is censored and else 0, and the window in which it is then known to lie."""
    law, y, side = outcome.likelihood, outcome.observed, outcome.side
    if outcome.ends:
        low, high = outcome.ends
        return if_positive(high - low, 1, 0), narrowed(outcome.window, low, high)
    above = if_positive(side, y, -math.inf) if law.right_censored else None
    return side * side, narrowed(outcome.window, above, if_positive(-side, y, math.inf) if law.left_censored else None)


def log_likelihood(outcome: Outcome) -> Node:
    law, y, side, zeros = outcome.likelihood, outcome.observed, outcome.side, outcome.zeros
    mu, is_zero = outcome.mu, if_positive(abs(y), 0, 1)
    result = law.family.log_density(y, mu, *outcome.arguments)
    if zeros is not None:
        result = (result if law.family.support.is_discrete else if_positive(is_zero, -math.inf, result)) + log1p(-zeros)
        result = if_positive(is_zero, log_add(log(zeros), result), result)
    if law.is_censored:
        assert law.family.log_tail
        is_censored, window = recorded_window(outcome)
        is_one_tail = zeros is None and not law.ends and not law.is_truncated  # A row then pays only for its own.
        chance = law.family.log_tail(side, y, mu, *outcome.arguments) if is_one_tail else log_chance(outcome, window)
        result = if_positive(is_censored, chance, result)
    if law.is_truncated:
        result -= log_chance(outcome, outcome.window)
    result = share(outcome.present, result)
    if not outcome.grouping:
        return result
    is_smooth = law.family.is_log_concave and not law.family.has_kink and zeros is None and not law.is_truncated
    shape = "quadratic" if outcome.is_normal else "smooth" if is_smooth else "rough"
    return Grouped(shape, operands=(result, *outcome.grouping))
