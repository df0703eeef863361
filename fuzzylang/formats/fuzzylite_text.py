"""Rules and terms in the words of fuzzylite, which .fll files use and .fcl files may."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from decimal import Decimal
from functools import reduce

from fuzzylang.formats.exporting import (
    Export,
    coefficients,
    condition_of,
    fixed_shape,
    identifier,
    norms_of,
    split_hedges,
    their_shape,
    weight_of,
)
from fuzzylang.formats.geometry import FixedShape
from fuzzylang.formats.vocabulary import FUZZYLITE_SHAPES
from fuzzylang.model.expressions import Apply, Expr, Ref
from fuzzylang.model.parts import Condition, Join, Output, Rule, Term
from fuzzylang.model.shapes import Shape
from fuzzylang.model.usage import evaluation_order, intermediates, term_expressions
from fuzzylang.syntax.phrases import number_text

Block = tuple[list[Output], dict[str, str], list[Rule]]  # Its outputs, its norms by role, and its rules.


def plain(value: float) -> str:
    """The number with no exponent, which not every reader takes."""
    return format(Decimal(number_text(value)), "f")


def use_identifiers(export: Export) -> None:
    """Make every name an identifier. In fuzzylite's formulas x is the rule's strength, so it is renamed too."""
    values = (v for o in export.model.outputs if not o.is_mamdani for v in term_expressions(o.terms))
    has_formula = any(coefficients(value, export.model.inputs) is None for value in values)
    export.rename(lambda name: "x_" if identifier(name) == "x" and has_formula else identifier(name))


def blocks(export: Export, by_output: bool) -> Iterator[Block]:
    """Rules that can share operators. Other tools run them in order, so an output comes before those that read it."""
    model = export.model
    stages = [[o] for o in evaluation_order(model)] if by_output or intermediates(model) else [list(model.outputs)]
    for outputs in stages:
        found: list[Block] = []
        names = {output.name for output in outputs}
        for rule in model.rules:
            rule = replace(rule, consequents=tuple(c for c in rule.consequents if c.variable in names))
            if not rule.consequents:
                continue
            norms = norms_of(export, rule)
            if not found or any(found[-1][1].get(role, norm) != norm for role, norm in norms.items()):
                found.append((outputs, {}, []))
            found[-1][1].update(norms)
            found[-1][2].append(rule)
        yield from found


def rule_in_words(export: Export, rule: Rule, case: Callable[[str], str], between: str) -> str:
    def words(condition: Condition, inner: bool = False) -> str:
        if isinstance(condition, Join):
            text = f" {case(condition.connective)} ".join(words(operand, True) for operand in condition.operands)
            return f"({text})" if inner else text
        hedges, clause = split_hedges(export, condition, rule.span)
        return " ".join([export.names[clause.variable], *map(case, ["is", *hedges]), export.names[clause]])

    weight = f" {case('with')} {plain(weight_of(rule))}" if weight_of(rule) != 1 else ""
    conclusions = between.join(map(words, rule.consequents))
    return f"{case('if')} {words(condition_of(rule))} {case('then')} {conclusions}{weight}"


def fuzzylite_term(export: Export, term: Term) -> str:
    if shape := fixed_shape(term):
        shape = FixedShape("rectangle", shape.numbers * 2) if shape.kind == "singleton" else shape
        return listed(*their_shape(export, shape, FUZZYLITE_SHAPES, term.span))
    assert not isinstance(term.value, Shape)
    linear = coefficients(term.value, export.model.inputs)
    if linear is None:
        return f"Function {_formula(export, term.value)}"
    return listed("Linear", linear) if any(linear[:-1]) else listed("Constant", linear[-1:])


def listed(name: str, numbers: Sequence[float]) -> str:
    return " ".join([name, *map(plain, numbers)])


def _formula(export: Export, expression: Expr) -> str:
    """The expression fully bracketed, since fuzzylite has its own operator precedence."""
    if not isinstance(expression, Apply):
        if isinstance(expression, Ref):
            return export.names[expression.name]
        return plain(expression) if expression >= 0 else f"(0 - {plain(-expression)})"
    operator, parts = expression.operator, [_formula(export, operand) for operand in expression.operands]
    if operator in ("min", "max"):
        return reduce(lambda a, b: f"{operator}({a}, {b})", parts)
    if operator == "neg":
        return f"(0 - {parts[0]})"
    return f"{operator}({parts[0]})" if operator.isalpha() else f"({f' {operator} '.join(parts)})"


def require_summed_rules(export: Export, output: Output) -> None:
    if not output.is_mamdani and output.aggregation != "sum" and export.repeats_a_term(output):
        what = f"the AGGREGATE {output.aggregation} of {output.name}"
        export.refuse(what, output.span, "there, every rule counts in a weighted average; use AGGREGATE sum")


def require_no_grid(export: Export, output: Output) -> None:
    if output.grid:
        export.refuse(f"the centroid({output.grid}) of {output.name}", output.span, "remove it, for the exact centroid")
