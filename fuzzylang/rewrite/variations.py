"""A program's statements with one setting changed. The result goes through the checker like any other."""

from collections.abc import Callable, Sequence
from dataclasses import fields, replace
from typing import Any

from fuzzylang.model.distributions import DISTRIBUTIONS
from fuzzylang.model.families import EXPOSURE, FAMILIES, SCALE
from fuzzylang.model.parts import Model
from fuzzylang.syntax import tree

Statements = list[tree.Statement]
# A change takes the statements and the model that they made, and leaves alone what it does not apply to.
Change = Callable[[Sequence[tree.Statement], Model], Statements]

_SCALES = ("sd", "scale", "log_sd")
# The families that can take the place of another.
NOISES = tuple(name for name, family in FAMILIES.items() if len(family.alternatives) > 1)


def _weighted_sum(*parts: tuple[float, tree.Expression]) -> tree.Expression:
    span = parts[0][1].span
    return tree.Operation(
        span, "+", tuple(tree.Operation(span, "*", (tree.Number(span, float(w)), node)) for w, node in parts)
    )


def _stretched(ends: Sequence[tree.Expression], factor: float) -> tuple[tree.Expression, ...]:
    """Points moved away from their middle, or from 0 if that is where they start."""
    if isinstance(ends[0], tree.Number) and ends[0].value == 0:
        return tuple(_weighted_sum((factor, end)) for end in ends)
    return tuple(
        _weighted_sum((factor, end), ((1 - factor) / 2, ends[0]), ((1 - factor) / 2, ends[-1])) for end in ends
    )


def _widened(call: tree.Call, factor: float) -> tree.Call:
    word, given = call.function.word, call.arguments
    if word in ("uniform", "triangular", "pert"):
        return replace(call, arguments=_stretched(given, factor))
    if word == "loguniform":  # The ratio of its ends grows with the square of the factor.
        return replace(call, arguments=(_weighted_sum((1 / factor, given[0])), _weighted_sum((factor, given[1]))))
    names = DISTRIBUTIONS[word].arguments
    multipliers = [factor if name in _SCALES else 1 / factor if name == "rate" else 1.0 for name in names]
    multipliers = [factor**-2] * 2 if word in ("beta", "gamma") else multipliers  # The mean stays where it is.
    return replace(call, arguments=tuple(_weighted_sum(pair) for pair in zip(multipliers, given, strict=True)))


def _rewritten(node: Any, factor: float) -> Any:
    if isinstance(node, tuple):
        return tuple(_rewritten(item, factor) for item in node)
    if isinstance(node, tree.Likelihood) and isinstance(node.family, tree.Call):  # A family is not a prior.
        return replace(node, family=replace(node.family, arguments=_rewritten(node.family.arguments, factor)))
    if isinstance(node, tree.Call) and node.function.word in DISTRIBUTIONS:
        return _widened(node, factor)
    if isinstance(node, tree.Node) and not isinstance(node, tree.Name | tree.Comparison | tree.Logic):
        return replace(node, **{field.name: _rewritten(getattr(node, field.name), factor) for field in fields(node)})
    return node


def prior_widths(factor: float) -> Change:
    """Every distribution that the author wrote, made wider or narrower."""
    return lambda statements, _: [
        _rewritten(statement, factor) if factor != 1 else statement for statement in statements
    ]


def _with_options(
    statements: Sequence[tree.Statement], change: Callable[[tree.Variable, tree.Option], tree.Option]
) -> Statements:
    return [
        replace(s, options=tuple(change(s, option) for option in s.options)) if isinstance(s, tree.Variable) else s
        for s in statements
    ]


def output_ranges(factor: float) -> Change:
    """Widen or narrow the range of each output whose terms follow from its range."""

    def change(variable: tree.Variable, option: tree.Option) -> tree.Option:
        limits = option.value
        if not (
            variable.is_output
            and isinstance(limits, tree.Range)
            and any(o.keyword == "TERMS" for o in variable.options)
        ):
            return option
        low, high = (
            _weighted_sum(((1 + factor) / 2, a), ((1 - factor) / 2, b))
            for a, b in ((limits.low, limits.high), (limits.high, limits.low))
        )
        return replace(option, value=replace(limits, low=low, high=high))

    return lambda statements, _: _with_options(statements, change)


def term_family(family: str) -> Change:
    def change(_: tree.Variable, option: tree.Option) -> tree.Option:
        is_singletons = isinstance(option.value, tree.Name) and option.value.word == "singletons"
        return (
            replace(option, value=tree.Name(option.span, family))
            if option.keyword == "TERMS" and not is_singletons and not option.marks
            else option
        )

    return lambda statements, _: _with_options(statements, change)


def noise(name: str | None, sigma: float | None) -> Change:
    """Use the likelihood family `name`, or the same if None. Its scale is `sigma`, or learned if None."""

    def change(statements: Sequence[tree.Statement], model: Model) -> Statements:
        result = list(statements)
        for output, law in model.scored:
            family, span = FAMILIES[name] if name else law.family, law.span
            fits = family.name in NOISES and family in law.family.alternatives
            if not fits or law.argument(EXPOSURE) not in (None, 1.0) or (sigma and not family.has(SCALE)):
                continue
            old = next((s for s in result if isinstance(s, tree.Likelihood) and s.family.span == span), None)
            arguments: list[tree.Expression] = [tree.Unknown(span) for a in family.arguments if not a.is_size]
            if old and isinstance(old.family, tree.Call) and family is law.family:
                arguments[:-1] = old.family.arguments[:-1]
            if sigma:
                arguments[-1] = tree.Number(span, sigma)
            call = tree.Call(span, tree.Name(span, family.name), tuple(arguments))
            result = [s for s in result if s is not old]
            result.append(tree.Likelihood(span, tree.Name(span, output.name), call, tree.Name(span, law.link)))
        return result

    return change
