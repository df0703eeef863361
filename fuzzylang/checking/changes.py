"""Checks conclusions such as y RISES BY ABOUT 20%. Each becomes a term: a factor or an amount, with its prior."""

import math

from fuzzylang.checking.context import DERIVED, Context, refuse
from fuzzylang.checking.values import Slot, constant, value
from fuzzylang.model.distributions import Prior, normal_between
from fuzzylang.model.expressions import Apply, Expr
from fuzzylang.model.parts import AMOUNT, FACTOR, Output, Term
from fuzzylang.syntax import tree
from fuzzylang.syntax.phrases import change

UNSTATED = 0.5  # The prior deviation of the logarithm of a factor that has no size.
_DIRECTIONS = {"rises": (1.0, math.inf), "falls": (0.0, 1.0), "changes": (-math.inf, math.inf)}


def change_term(context: Context, node: tree.Change, output: Output, prefix: str) -> Term:
    kind, sign = FACTOR if node.is_percent or not node.values else AMOUNT, -1 if node.verb == "falls" else 1
    if output.start is None:
        remedy = f"say what it starts from, as in OUTPUT {node.variable.span.text} ADJUSTS tariff, or conclude with IS"
        raise refuse(f"{output.name} has no start for a rule to change", node.span, remedy)
    if output.is_derived and kind == FACTOR:
        message = f"{output.name} starts at 0, which no percentage changes"
        raise refuse(message, node.span, f"give an amount, as in {node.variable.span.text} RISES BY 2")
    size: Expr
    if kind == AMOUNT and len(node.values) == 1 and not node.is_about:
        if isinstance(node.values[0], tree.Unknown):
            remedy = "say roughly how much, as in BY ABOUT 5 or BY 3 TO 8; for any percentage, leave out BY ?"
            raise refuse("? has no standard meaning as an amount", node.values[0].span, remedy)
        size = value(
            context, node.values[0], Slot("an amount", f"{prefix}.{kind}", kind, None, ("parameter", "input", DERIVED))
        )
        _require_unsigned(node, [size] if isinstance(size, float) else [])
    else:
        size = _factor_or_prior(context, node, sign, prefix, kind)
    if kind == AMOUNT and sign < 0:
        size = -size if isinstance(size, float) else Apply("neg", (size,))
    return Term(change(node), size, node.span, change=kind)


def _require_unsigned(node: tree.Change, figures: list[float]) -> None:
    if node.verb != "changes" and any(figure < 0 for figure in figures):
        remedy = "write it without the sign, or use CHANGES BY, which takes signs"
        raise refuse(f"{node.verb.upper()} gives the direction, so its size cannot be negative", node.span, remedy)


def _factor_or_prior(context: Context, node: tree.Change, sign: int, prefix: str, kind: str) -> Expr:
    ends = [constant(context, given, "the size of this change") for given in node.values]
    _require_unsigned(node, ends)
    if len(ends) == 2 and ends[0] >= ends[1]:
        raise refuse("the ends of this change do not rise", node.span, "put the lower figure before TO")
    if kind == FACTOR:
        if any(sign * end <= -100 for end in ends):
            raise refuse("a fall of 100% or more leaves nothing", node.span, "write a smaller one; a halving is 50%")
        if len(ends) == 1 and not node.is_about:
            return (100 + sign * ends[0]) / 100
        ends = sorted(math.log1p(sign * end / 100) for end in ends)
    if ends == [0]:
        raise refuse("ABOUT 0 says nothing of how far off it may be", node.span, "give two ends, as in -5% TO 5%")
    centre, spread = normal_between(*ends) if ends[1:] else (ends[0], abs(ends[0]) / 2) if ends else (0.0, UNSTATED)
    low, high = _DIRECTIONS["changes" if ends else node.verb]
    prior = Prior("lognormal" if kind == FACTOR else "normal", (centre, spread * node.widened), low, high)
    return context.add_parameter(f"{prefix}.{kind}", prior, node.span, kind)
