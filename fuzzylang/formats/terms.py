"""Reading the terms of other formats."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fuzzylang.checking.context import refuse
from fuzzylang.diagnostics import Span, count
from fuzzylang.formats.formulas import formula
from fuzzylang.formats.geometry import FixedShape, Points, highest, outline, rises, simplest, uncrossed, with_edges
from fuzzylang.formats.system import System, Term, Variable, real
from fuzzylang.formats.vocabulary import FUZZYLITE, FUZZYLITE_SHAPES, Shapes, known
from fuzzylang.graph.numpy_backend import on_arrays
from fuzzylang.model.shapes import POSITIVE, WIDTH, roles
from fuzzylang.syntax import tree
from fuzzylang.syntax.printer import number_node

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
    system: System, variable: Variable, name: tree.Name, kind: Span, given: Sequence[Span], span: Span
) -> Term:
    word = known(kind, FUZZYLITE_TERMS, "shape")
    if word in ("Linear", "Function") and not variable.is_output:
        raise refuse(f"an input's term cannot be a {word}", kind, "use a shape such as Triangle or Discrete")
    if word == "Function":
        return Term(name, formula(given[0].to(given[-1]) if given else kind, FUZZYLITE, input_names(system)), span)
    numbers = [real(part, finite=word in ("Constant", "Linear")) for part in given]
    if word == "Constant" and len(numbers) == 1 and not variable.is_output:
        return Term(name, FixedShape("points", (0.0, numbers[0], 1.0, numbers[0])), span)
    if word in ("Constant", "Linear"):
        return Term(name, linear(system, numbers, span, word == "Constant"), span)
    return fuzzylite_shape(name, word, FUZZYLITE_SHAPES, numbers, span)


def input_names(system: System) -> frozenset[str]:
    return frozenset(variable.name.text for variable in system.inputs)


def fuzzylite_shape(name: tree.Name, word: str, shapes: Shapes, numbers: list[float], span: Span) -> Term:
    """A term from fuzzylite's shape and numbers. A surplus number is a height; a word not in `shapes` is Binary."""
    size = len(shapes[word][1]) if word in shapes else 2
    has_height = len(numbers) == size + 1 if size else len(numbers) % 2 == 1
    height = numbers.pop() if has_height else 1.0
    if not 0 <= height <= 1:
        raise refuse(f"a height of {height:g} cannot be converted", span, "a degree lies between 0 and 1")
    if word not in shapes and len(numbers) == 2 and (numbers[0] < numbers[1] or numbers[0] > numbers[1]):
        degrees = (0.0, 1.0) if numbers[1] > numbers[0] else (1.0, 0.0)
        fixed = valid(FixedShape("points", (numbers[0], degrees[0], numbers[0], degrees[1])), span)
    elif word not in shapes:
        raise refuse(f"{word} takes a start and a direction", span, "write two numbers that differ, as in 5 inf")
    else:
        fixed = shape(word, shapes, numbers, span)
    if height != 1 and (points := outline(fixed)):
        fixed, height = simplest([(x, degree * height) for x, degree in points]), 1.0
    return Term(name, fixed, span, height, is_listed=word in shapes and not size)


def settle_edges(system: System, variable: Variable, tool: str) -> None:
    """Give an input's lists of points the degree that the tool gives them exactly on a vertical edge."""
    for k, term in enumerate(variable.terms):
        points = outline(term.value) if isinstance(term.value, FixedShape) else None
        if variable.is_output or not term.is_listed or not points:
            continue

        def theirs(edge: Points, points: Points = points) -> int:
            is_last = tool == FUZZYLITE and points[0][0] < edge[0][0] == points[-1][0]
            return len(edge) - 1 if is_last else 0

        settled = with_edges(points, theirs, variable.range)
        if settled != with_edges(points, highest, variable.range):
            variable.terms[k] = replace(term, value=simplest(settled))
            message = f"exactly on a vertical edge, {tool} does not give the degree at its top, so here the edge leans"
            system.note_once(message, term.span, "if a value on the edge should count fully, make it upright again")


def require_no_dip(term: Term, limits: tuple[float, float] | None, tool: str) -> None:
    """Refuse a difference of sigmoids that goes negative: some tools give 0 there, and we give its magnitude."""
    if not isinstance(term.value, FixedShape) or term.value.kind != "sigmoid_difference":
        return
    left, left_slope, right, right_slope = term.value.numbers
    x = np.concatenate(
        [at + np.linspace(-40, 40, 801) / (slope or 1) for at, slope in ((left, left_slope), (right, right_slope))]
    )
    with np.errstate(all="ignore"):
        x = np.clip(x, *limits) if limits else x
        dip = (on_arrays("sigmoid")(x, right, right_slope) - on_arrays("sigmoid")(x, left, left_slope)).max()
    if dip > 1e-6:
        message = f"this difference of sigmoids dips below 0, where {tool} cuts it off, and cannot be converted"
        raise refuse(message, term.span, "give its two sides one slope")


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
