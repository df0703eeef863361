"""Reading the terms of other formats."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace

from fuzzylang.checking.context import refuse
from fuzzylang.diagnostics import Span, count
from fuzzylang.formats.geometry import FixedShape, outline, rises, simplest, uncrossed
from fuzzylang.formats.scanning import real
from fuzzylang.formats.system import System, Variable
from fuzzylang.formats.vocabulary import FUZZYLITE_SHAPES, Shapes, known
from fuzzylang.model.expressions import FUNCTIONS
from fuzzylang.model.shapes import POSITIVE, WIDTH, roles
from fuzzylang.syntax import tree
from fuzzylang.syntax.entries import call_node, number_node
from fuzzylang.syntax.parser import parse_expression

FUZZYLITE_TERMS = dict.fromkeys((*FUZZYLITE_SHAPES, "Binary", "Constant", "Linear", "Function"))


def shape(name: str, shapes: Shapes, given: Sequence[float], span: Span) -> FixedShape:
    kind, order = shapes[name]
    if len(given) != len(order) and (order or len(given) % 2 or len(given) < 4):
        wanted = count(len(order), "number") if order else "two or more pairs of numbers"
        raise refuse(f"{name} takes {wanted}, not {len(given)}", span, "write decimals with a point")
    numbers = [given[k] for k in order] or list(given)
    for k, role in enumerate(roles(kind, len(numbers)).values()):
        numbers[k] = abs(numbers[k]) if role == WIDTH else numbers[k]  # Training leaves some widths negative.
        if role in (WIDTH, POSITIVE) and not numbers[k] > 0:
            raise refuse(f"the width and slope of this {name} must be above 0", span, "correct its numbers")
    return valid(uncrossed(FixedShape(kind, tuple(numbers))), span)


def valid(fixed: FixedShape, span: Span) -> FixedShape:
    if not rises(fixed):
        raise refuse("the corners of this term do not go from left to right", span, "put them in rising order")
    if not all(map(math.isfinite, fixed.numbers)) and fixed.kind != "ramp" and (points := outline(fixed)):
        fixed = simplest(points)
    if not all(map(math.isfinite, fixed.numbers)):
        raise refuse("this term has a number that is not finite", span, "write a finite one")
    return fixed


def fuzzylite_term(
    system: System, variable: Variable, kind: Span, given: Sequence[Span], span: Span
) -> FixedShape | tree.Expression:
    name = known(kind, FUZZYLITE_TERMS, "shape")
    if name in ("Linear", "Function") and not variable.is_output:
        raise refuse(f"an input's term cannot be a {name}", kind, "use a shape such as Triangle or Discrete")
    if name == "Function":
        return formula(given[0].to(given[-1]) if given else kind, fuzzylite=True)
    numbers = [real(word, finite=name in ("Constant", "Linear")) for word in given]
    if name == "Constant" and len(numbers) == 1 and not variable.is_output:
        return FixedShape("points", (0.0, numbers[0], 1.0, numbers[0]))
    if name in ("Constant", "Linear"):
        return linear(system, numbers, span, name == "Constant")
    size = len(FUZZYLITE_SHAPES[name][1]) if name != "Binary" else 2
    has_height = len(numbers) == size + 1 if size else len(numbers) % 2 == 1
    height = numbers.pop() if has_height else 1.0
    if name == "Binary" and len(numbers) == 2:
        degrees = (0.0, 1.0) if numbers[1] > numbers[0] else (1.0, 0.0)
        fixed = valid(FixedShape("points", (numbers[0], degrees[0], numbers[0], degrees[1])), span)
    else:
        fixed = shape(name, {**FUZZYLITE_SHAPES, "Binary": ("ramp", (0, 1))}, numbers, span)
    if height == 1:
        return fixed
    points = outline(fixed)
    if not points:
        raise refuse(f"a {name} with a height of {given[-1].text} cannot be converted", given[-1], "make the height 1")
    return simplest([(x, degree * height) for x, degree in points])


def linear(system: System, numbers: Sequence[float], span: Span, constant: bool = False) -> tree.Expression:
    """A Sugeno term, from a coefficient for each input and then a constant."""
    inputs = [] if constant else system.inputs
    if len(numbers) - len(inputs) not in ((1,) if constant else (0, 1)):
        wanted = count(len(inputs) + 1, "number")
        remedy = "write just its value" if constant else "write one for each input, and then a constant"
        raise refuse(f"this term takes {wanted}, not {len(numbers)}", span, remedy)
    parts: list[tree.Expression] = []
    for factor, variable in zip(numbers, [*inputs, None], strict=False):
        size: tree.Expression = tree.Number(span, abs(factor)) if parts else number_node(factor, span)
        if variable and factor != 0:
            name = replace(variable.name, span=span)
            size = name if size == tree.Number(span, 1.0) else tree.Operation(span, "*", (size, name))
        if factor != 0:
            parts.append(tree.Operation(span, "neg", (size,)) if factor < 0 and parts else size)
    return tree.Operation(span, "+", tuple(parts)) if len(parts) > 1 else parts[0] if parts else tree.Number(span, 0.0)


def formula(span: Span, fuzzylite: bool) -> tree.Expression:
    def ours(node: tree.Expression) -> tree.Expression:
        if isinstance(node, tree.Name) and fuzzylite and node.text == "x":
            remedy = "to fuzzylite, x is the rule's strength; if an input is meant, rename it"
            raise refuse("a formula that reads x cannot be converted", node.span, remedy)
        if isinstance(node, tree.Operation):
            operands = tuple(map(ours, node.operands))
            power, is_tilde = operands[0], node.operator == "neg" and re.match(r"~\s*[^\s(]", node.span.text)
            if is_tilde and isinstance(power, tree.Operation) and power.operator == "^":  # It binds tighter there.
                return replace(power, operands=(replace(node, operands=power.operands[:1]), power.operands[1]))
            return replace(node, operands=operands)
        if isinstance(node, tree.Call):
            return called(node, tuple(map(ours, node.arguments)))
        if not isinstance(node, tree.Name | tree.Number):
            raise refuse("this is not arithmetic", node.span, "write numbers, inputs, + - * / ^ and functions")
        return node

    def called(node: tree.Call, arguments: tuple[tree.Expression, ...]) -> tree.Expression:
        word, place = node.function.word, node.span
        if word == "pow" and len(arguments) == 2:
            return tree.Operation(place, "^", arguments)
        if word == "log10" or (word == "log" and not fuzzylite):
            logarithms = (call_node("log", given, place) for given in (arguments, [tree.Number(place, 10.0)]))
            return tree.Operation(place, "/", tuple(logarithms))
        word = {"ln": "log", "fabs": "abs"}.get(word, word)
        if word not in FUNCTIONS:
            remedy = f"formulas here have {', '.join(FUNCTIONS)}"
            raise refuse(f"the function {node.function.text} cannot be converted", node.function.span, remedy)
        return call_node(word, arguments, place)

    return ours(parse_expression(span, span.text.replace("~", "-")))
