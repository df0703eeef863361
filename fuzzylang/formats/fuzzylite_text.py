"""Writes rules and terms in fuzzylite's syntax, which .fll files use and .fcl files may."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from decimal import Decimal
from functools import reduce

from fuzzylang.formats.exporting import (
    Export,
    coefficients,
    condition_of,
    identifier,
    norms_of,
    split_hedges,
    their_shape,
    unhedged_shape,
    weight_of,
)
from fuzzylang.formats.geometry import FixedShape, highest, outline, with_edges
from fuzzylang.formats.vocabulary import FCL_PAIRS, FUZZYLITE_HEDGES, FUZZYLITE_SHAPES, MISPLACED_BY_FUZZYLITE
from fuzzylang.model.expressions import Apply, Expr, Ref
from fuzzylang.model.parts import Condition, Join, Output, Rule, Term, Variable
from fuzzylang.model.shapes import Shape
from fuzzylang.model.usage import evaluation_order, intermediates, term_expressions
from fuzzylang.syntax.phrases import number_text

Block = tuple[list[Output], dict[str, str], list[Rule]]  # Its outputs, its norms by role, and its rules.
_HEDGES = {ours: theirs for theirs, ours in FUZZYLITE_HEDGES.items()}


def plain(value: float) -> str:
    """The number with no exponent, which not every reader takes."""
    return format(Decimal(number_text(value)), "f")


def use_identifiers(export: Export) -> None:
    """Make every name an identifier. In fuzzylite's formulas x is the rule's strength, so it is renamed too."""
    values = (v for o in export.model.outputs if not o.is_mamdani for v in term_expressions(o.terms))
    has_formula = any(coefficients(value, export.model.inputs) is None for value in values)
    export.rename(lambda name: "x_" if identifier(name) == "x" and has_formula else identifier(name))


def is_paired(norms: dict[str, str]) -> bool:
    """Whether AND and OR can stand in one block of standard FCL."""
    return "and" not in norms or "or" not in norms or FCL_PAIRS.get(norms["and"]) == norms["or"]


def blocks(export: Export, by_output: bool) -> Iterator[Block]:
    """The rules in blocks that share operators. Other tools run these in order, so an output precedes its readers."""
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
            clashes = not found or any(found[-1][1].get(role, norm) != norm for role, norm in norms.items())
            if clashes or (by_output and is_paired(found[-1][1]) and not is_paired(found[-1][1] | norms)):
                found.append((outputs, {}, []))
            found[-1][1].update(norms)
            found[-1][2].append(rule)
        yield from found


def rule_in_words(export: Export, rule: Rule, case: Callable[[str], str], between: str) -> str:
    def words(condition: Condition, inner: bool = False) -> str:
        if isinstance(condition, Join):
            text = f" {case(condition.connective)} ".join(words(operand, True) for operand in condition.operands)
            return f"({text})" if inner else text
        hedges, clause = split_hedges(condition)
        for hedge in (hedge for hedge in hedges if hedge not in _HEDGES):
            remedy = "it is a cube here and something else there; " if hedge == "extremely" else ""
            export.refuse(hedge.upper(), rule.span, f"{remedy}use VERY or SOMEWHAT, or another term")
        theirs = (case(_HEDGES.get(hedge, hedge)) for hedge in hedges)
        return " ".join([export.names[clause.variable], case("is"), *theirs, export.names[clause]])

    weight = f" {case('with')} {plain(weight_of(rule))}" if weight_of(rule) != 1 else ""
    conclusions = between.join(map(words, rule.consequents))
    return f"{case('if')} {words(condition_of(rule))} {case('then')} {conclusions}{weight}"


def upright_points(shape: FixedShape, variable: Variable) -> list[tuple[float, float]]:
    """The shape's corners, so placed that every tool gives an input on a vertical edge the degree at its top."""
    points = outline(shape) or []
    if isinstance(variable, Output):
        return points
    low, high = variable.range or (None, None)  # An edge at the end of the range can do without its foot.
    if len(points) > 2 and points[0][0] == points[1][0] == low and points[0][1] <= points[1][1]:
        del points[0]
    if len(points) > 2 and points[-1][0] == points[-2][0] == high and points[-1][1] <= points[-2][1]:
        del points[-1]
    return with_edges(points, highest, None)


def fuzzylite_term(export: Export, variable: Variable, term: Term) -> str:
    if shape := unhedged_shape(export, term):
        if shape.kind == "points":
            return listed("Discrete", [number for point in upright_points(shape, variable) for number in point])
        note_later_version(export, variable, term)
        shape = FixedShape("rectangle", shape.numbers * 2) if shape.kind == "singleton" else shape
        return listed(*their_shape(export, shape, FUZZYLITE_SHAPES, term.span))
    assert not isinstance(term.value, Shape)
    linear = coefficients(term.value, export.model.inputs)
    if linear is None:
        return f"Function {_formula(export, term.value)}"
    return listed("Linear", linear) if any(linear[:-1]) else listed("Constant", linear[-1:])


def note_later_version(export: Export, variable: Variable, term: Term) -> None:
    kind = term.value.kind if isinstance(term.value, Shape) else ""
    if kind in ("arc", "semi_ellipse"):
        export.note(f"fuzzylite 6 has no {kind}", None, "use a later version")
    elif kind in MISPLACED_BY_FUZZYLITE and isinstance(variable, Output) and variable.is_tsukamoto:
        export.note(
            f"under Tsukamoto's method, fuzzylite 6 misplaces a strength on {kind}", None, "use a later version"
        )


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
    if operator == "sign":
        return f"(gt({parts[0]}, 0) - lt({parts[0]}, 0))"
    return f"{operator}({', '.join(parts)})" if operator.isalnum() else f"({f' {operator} '.join(parts)})"


def require_summed_rules(export: Export, output: Output) -> None:
    if not output.is_fuzzy_set and output.aggregation != "sum" and export.repeats_a_term(output):
        what = f"the AGGREGATE {output.aggregation} of {output.name}"
        export.refuse(what, output.span, "there, every rule counts in a weighted average; use AGGREGATE sum")


def require_no_grid(export: Export, output: Output) -> None:
    if output.grid:
        export.refuse(f"the centroid({output.grid}) of {output.name}", output.span, "remove it, for the exact centroid")
