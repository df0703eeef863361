"""The lowered form that the Numba and C emitters share: how each output is worked out, and in what order."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from fuzzylang.model.parts import Model, Output, Rule
from fuzzylang.model.shapes import SHAPES, STRAIGHT, TRAPEZOIDAL, Shape
from fuzzylang.model.usage import evaluation_order

# The operators under which straight lines stay straight, and which the sweep follows.
_STRAIGHT_IMPLICATIONS = {"min", "product", "lukasiewicz", "drastic", "nilpotent"}
_STRAIGHT_AGGREGATIONS = {"max", "sum", "lukasiewicz"}
# Quadrature lays knots at up to 56 doublings of a scale on each side of a centre, and then at summits.
_MOST_KNOTS = dict.fromkeys(set(SHAPES) - set(STRAIGHT), 113) | {"gaussian": 15, "gaussian_product": 34}
_MOST_KNOTS |= dict.fromkeys(("sigmoid_difference", "sigmoid_product"), 235)


@dataclass(frozen=True)
class Activation:
    """A term, shaped by the strongest of some rules."""

    term: int
    rules: tuple[Rule, ...]

    @property
    def implication(self) -> str:
        return self.rules[0].implication


@dataclass(frozen=True)
class Plan:
    output: Output
    # Only "strengths" if another output's rules are all that read it.
    route: Literal["formula", "strengths", "average", "sweep", "quadrature"]
    by_term: tuple[tuple[Rule, ...], ...] = ()
    activations: tuple[Activation, ...] = ()
    # "trapezoids" or "gaussians" where level cuts give the same value as the route, far sooner.
    shortcut: str = ""


def plans(model: Model) -> list[Plan]:
    return [_plan(model, output) for output in evaluation_order(model)]


def _plan(model: Model, output: Output) -> Plan:
    if output.formula is not None:
        return Plan(output, "formula")
    concluding: dict[str, list[Rule]] = {term.name: [] for term in output.terms}
    for rule, term in model.rules_for(output):
        concluding[term].append(rule)
    by_term = tuple(map(tuple, concluding.values()))
    if not (output.predicted and output.is_mamdani):
        return Plan(output, "average" if output.predicted else "strengths", by_term)
    kinds = {term.value.kind for term in output.terms if isinstance(term.value, Shape)}
    implications = {rule.implication for rules in by_term for rule in rules}
    stays_straight = implications <= _STRAIGHT_IMPLICATIONS and output.aggregation in _STRAIGHT_AGGREGATIONS
    sweeps = (output.step or kinds <= set(STRAIGHT)) and stays_straight and not output.grid
    shortcut = _shortcut(output, kinds, implications)
    return Plan(output, "sweep" if sweeps else "quadrature", by_term, _activations(output, by_term), shortcut)


def _shortcut(output: Output, kinds: set[str], implications: set[str]) -> str:
    straight = kinds <= set(TRAPEZOIDAL)
    allowed = {"max": {"min"}, "sum": {"min", "product"} if straight else {"product"}}.get(output.aggregation, set())
    if output.defuzzifier != "centroid" or output.step or output.grid or not implications <= allowed:
        return ""
    return "trapezoids" if straight else "gaussians" if kinds == {"gaussian"} else ""


def _activations(output: Output, by_term: Sequence[Sequence[Rule]]) -> tuple[Activation, ...]:
    """Under max, a term's strongest rule hides the others."""
    groups: dict[tuple[int, str], list[Rule]] = {}
    for term, rules in enumerate(by_term):
        for rule in rules:
            groups.setdefault((term, rule.implication if output.aggregation == "max" else rule.label), []).append(rule)
    return tuple(Activation(term, tuple(rules)) for (term, _), rules in groups.items())


def room(plan: Plan) -> tuple[int, int]:
    """The most knots that an output's terms lay, and the most edges that a row's rules then make of them."""
    output, fired = plan.output, len(plan.activations)
    assert output.range
    shapes = [term.value for term in output.terms if isinstance(term.value, Shape)]
    if output.grid:
        return 2, 2
    if output.step:
        knots = math.ceil((output.range[1] - output.range[0]) / output.step) + 2
    else:
        knots = 2 + sum(_MOST_KNOTS.get(shape.kind, max(len(shape.arguments), 4)) for shape in shapes)
    # A rule clips its term at two levels at most, and each level cuts each rise and each fall once.
    cuts = sum(2 * (knots if output.step else max(len(shapes[a.term].arguments), 4)) for a in plan.activations)
    return knots, knots + cuts + (4 * min(fired, 500) ** 2 if output.aggregation == "nilpotent" else 0)
