"""The changes that sensitivity analysis makes to a model's statements. Each result goes through the checker."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields, replace
from typing import Any

import numpy as np

from fuzzylang.arrays import Array
from fuzzylang.checking.context import Context
from fuzzylang.checking.values import prior
from fuzzylang.model.distributions import DISTRIBUTIONS, Prior
from fuzzylang.model.expressions import Ref, references
from fuzzylang.model.families import FAMILIES, SCALE, Family
from fuzzylang.model.intervals import Interval
from fuzzylang.model.parts import Likelihood, Model, Output, Variable
from fuzzylang.syntax import tree

Statements = list[tree.Statement]
Observed = Mapping[str, Array]
# A change takes the statements, the model that they made and its data. It leaves alone what it does not apply to.
Change = Callable[[Sequence[tree.Statement], Model, Observed], Statements]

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
    if call.is_interval:
        given = tuple(tree.Number(call.span, argument) for argument in prior(Context(), call).arguments)
        call = replace(call, is_interval=False)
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
        family = replace(node.family, arguments=_rewritten(node.family.arguments, factor))
        return replace(node, family=family, modifiers=_rewritten(node.modifiers, factor))
    if isinstance(node, tree.Change):
        return replace(node, values=_rewritten(node.values, factor), widened=factor)
    if isinstance(node, tree.Call) and node.function.word in DISTRIBUTIONS:
        return _widened(node, factor)
    if isinstance(node, tree.Node) and not isinstance(node, tree.Name | tree.Comparison):
        return replace(node, **{field.name: _rewritten(getattr(node, field.name), factor) for field in fields(node)})
    return node


def prior_widths(factor: float) -> Change:
    """A change that makes every prior that the author wrote wider or narrower by this factor."""
    return lambda statements, *_: [
        _rewritten(statement, factor) if factor != 1 else statement for statement in statements
    ]


def _with_options(
    statements: Sequence[tree.Statement], change: Callable[[tree.Variable, tree.Option], tree.Option]
) -> Statements:
    return [
        replace(s, options=tuple(change(s, option) for option in s.options)) if isinstance(s, tree.Variable) else s
        for s in statements
    ]


def _has(variable: tree.Variable, keyword: str) -> bool:
    return any(option.keyword == keyword for option in variable.options)


def _possible(variable: Variable, model: Model) -> Interval:
    """The limits within which a variable's range may be widened. A range with no negative values gets none."""
    assert variable.range is not None
    if any(law.zeros == Ref(variable.name) for _, law in model.scored):
        return 0.0, 1.0
    law = variable.likelihood if isinstance(variable, Output) else None
    if law and law.link != "identity":
        return -math.inf, math.inf
    least, most = law.family.domain if law else (-math.inf, math.inf)
    return max(least, 0.0) if variable.range[0] >= 0 else least, most


def _scaled(limits: Interval, factor: float, possible: Interval) -> Interval:
    """A range scaled about its middle, or from its lower end if nothing lies below, and kept to what is possible."""
    (low, high), (least, most) = limits, possible
    width = min(factor * (high - low), most - least)
    start = low if low == least and high < most else (low + high - width) / 2
    start = max(min(start, most - width), least)
    return start, min(start + width, most)


def _sets_priors(statement: tree.Variable, variable: Variable, model: Model) -> bool:
    """Whether priors follow from the variable's range, which the author's own shapes do not rest on."""
    if variable.range is None or not model.rules or (variable.levels and not _has(statement, "TERMS")):
        return False
    if _has(statement, "TERMS"):
        return True
    if isinstance(variable, Output):
        has_unknowns = any(parameter.prior == Prior("uniform", variable.range) for parameter in model.parameters)
        return has_unknowns and (variable.is_derived or variable.has_default) and not variable.is_mamdani
    return not (variable.clamp or variable.step)


def ranges(factor: float, of_outputs: bool) -> Change:
    """Widen or narrow the ranges that priors follow from. Each keeps its marks, and that of an input keeps its rows."""

    def change(statements: Sequence[tree.Statement], model: Model, observed: Observed) -> Statements:
        variables = {variable.name: variable for variable in (model.outputs if of_outputs else model.inputs)}

        def scale(statement: tree.Variable, option: tree.Option) -> tree.Option:
            variable, written = variables.get(statement.name.text), option.value
            if not (variable and isinstance(written, tree.Range) and _sets_priors(statement, variable, model)):
                return option
            assert variable.range is not None
            held = np.empty(0) if of_outputs else np.clip(observed[variable.name], *variable.range)
            points = np.concatenate([_scaled(variable.range, factor, _possible(variable, model)), variable.marks, held])
            low, high = (tree.Number(written.span, float(end)) for end in (np.nanmin(points), np.nanmax(points)))
            return replace(option, value=replace(written, low=low, high=high))

        return _with_options(statements, scale) if factor != 1 else list(statements)

    return change


def moved_marks(share: float) -> Change:
    """Move each mark after AT by this share of the way to the next one up, or down if it is negative."""

    def change(statements: Sequence[tree.Statement], model: Model, _: Observed) -> Statements:
        variables = {variable.name: variable for variable in (*model.inputs, *model.outputs)}

        def move(statement: tree.Variable, option: tree.Option) -> tree.Option:
            variable = variables.get(statement.name.text)
            if not (option.marks and variable and variable.range):
                return option
            gaps = np.pad(np.diff(variable.marks), (0, 1) if share > 0 else (1, 0), mode="edge")
            moved = np.clip(variable.marks + share * gaps, *variable.range)
            marks = (tree.Number(node.span, float(mark)) for node, mark in zip(option.marks, moved, strict=True))
            return replace(option, marks=tuple(marks))

        return _with_options(statements, move)

    return change


def term_family(family: str) -> Change:
    def change(_: tree.Variable, option: tree.Option) -> tree.Option:
        is_singletons = isinstance(option.value, tree.Name) and option.value.word == "singletons"
        return (
            replace(option, value=tree.Name(option.span, family))
            if option.keyword == "TERMS" and not is_singletons and not option.marks
            else option
        )

    return lambda statements, *_: _with_options(statements, change)


def noise(name: str | None, sigma: float | None) -> Change:
    """Use the likelihood family `name`, or the same if None. Its scale is `sigma`, or learned if None.

    The link, the exposure, zeros, censoring and groups stay.
    """

    def change(statements: Sequence[tree.Statement], model: Model, _: Observed) -> Statements:
        result, outputs = list(statements), {output.name for output in model.outputs}
        for output, law in model.scored:
            family, span = FAMILIES[name] if name else law.family, law.span
            if family.name not in NOISES or family not in law.family.alternatives or (sigma and not family.has(SCALE)):
                continue
            if law.weight is not None and not family.weighted:
                continue
            old = next((s for s in result if isinstance(s, tree.Likelihood) and s.family.span == span), None)
            written = old.family.arguments if old and isinstance(old.family, tree.Call) else ()
            arguments = _arguments(law, written, family, sigma, outputs)
            if arguments is None:
                continue
            call, link = tree.Call(span, tree.Name(span, family.name), arguments), tree.Name(span, law.link)
            result = [s for s in result if s is not old]
            result.append(tree.Likelihood(span, tree.Name(span, output.name), call, link, old.modifiers if old else ()))
        return result

    return change


def _arguments(
    law: Likelihood, written: Sequence[tree.Expression], family: Family, sigma: float | None, outputs: set[str]
) -> tuple[tree.Expression, ...] | None:
    """The new family's arguments. One that depends on an output is kept; if it cannot be, the result is None."""
    old = list(zip(law.family.arguments, law.arguments, written, strict=False))
    arguments: list[tree.Expression] = [tree.Unknown(law.span) for a in family.arguments if not a.is_size]
    if family is law.family and written:
        arguments[:-1] = written[: max(len(arguments) - 1, 0)]
    if sigma:
        arguments[-1] = tree.Number(law.span, sigma)
    for argument, value, node in old:
        if argument.is_size:
            arguments.append(node)
        elif not outputs.isdisjoint(references(value)):
            if sigma or family is law.family or argument.role != SCALE:
                return None
            arguments[-1] = node
    return tuple(arguments)
