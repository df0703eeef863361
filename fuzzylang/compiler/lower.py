"""From a checked model to its graph. This is the one place where the compiler fires rules."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import reduce

from fuzzylang.compiler import ir
from fuzzylang.compiler.ir import ONE, ZERO, Graph, Node, apply, norm
from fuzzylang.compiler.outcomes import Outcome, log_likelihood
from fuzzylang.model import hedges
from fuzzylang.model.expressions import Apply, Expr, Ref
from fuzzylang.model.parts import Condition, Hedge, Is, Likelihood, Model, Otherwise, Output, Rule, Variable
from fuzzylang.model.shapes import CRISP, FULL_STRENGTH, MISSING, Shape, outline, plain
from fuzzylang.model.usage import evaluation_order, required_orderings

_OPERATORS = {"^": "power", "min": "least", "max": "most", "abs": "fabs"}
# Whether each tests for x strictly above its threshold or strictly below, and its degree where that is so.
_RELATIONS = {">": (True, 1), "<=": (True, 0), "<": (False, 1), ">=": (False, 0)}


@dataclass(frozen=True)
class Conclusion:
    term: str
    implication: str
    strength: Node


def lower(model: Model) -> Graph:
    """The model must be `essential`."""
    return lowered(model).graph()


def lowered(model: Model) -> "Lowering":
    lowering = Lowering(model)
    for output in evaluation_order(model):
        rules = model.rules_for(output)
        lowering.conclude(output, [Conclusion(term, r.implication, lowering.strength(r)) for r, term in rules])
    return lowering


class Lowering:
    """The node of each name and each clause. Those of an output are known once it has been concluded."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._values: dict[str, Node] = {name: ir.Parameter(k) for k, name in enumerate(model.parameter_names)}
        self._degrees: dict[Is, Node] = {}
        self._covered: dict[str, Node] = {}
        self._class_strengths: dict[str, list[Node]] = {}
        for k, variable in enumerate(model.inputs):
            x, present = (
                _clamped(variable, ir.Column(k)),
                apply("is_number", ir.Column(k)) if variable.optional else ONE,
            )
            if variable.optional:  # Any number will do in an empty cell, since all that comes of it is multiplied by 0.
                x = apply("if_positive", present, x, sum(variable.range or ()) / 2)
            self._values[variable.name] = x
            for term in variable.terms:
                assert isinstance(term.value, Shape)
                degree = _negated(present) if term.value == MISSING else present * self._degree(variable, term.value, x)
                self._degrees[Is(variable.name, term.name)] = replace(degree, label=f"{variable.name} IS {term.name}")

    def outcomes(self) -> list[Outcome]:
        return [self._outcome(k, output, law) for k, (output, law) in enumerate(self._model.scored)]

    def _outcome(self, k: int, output: Output, law: Likelihood) -> Outcome:
        y, classes = ir.Column(k, observed=True), [ir.Constant(float(law.classes))] if law.classes else []
        arguments = *map(self.value, law.arguments), *classes, *self._class_strengths.get(output.name, ())
        right, left = (self.truth(c) if c else ZERO for c in (law.right_censored, law.left_censored))
        zeros = None if law.zeros is None else self.value(law.zeros)
        grouping = (self._values[law.group], self.value(law.spread)) if law.group and law.spread is not None else None
        present = apply("is_number", y) if output.optional else ONE
        return Outcome(law, y, self._values[output.name], arguments, present, right - left, zeros, grouping)

    @property
    def class_strengths(self) -> tuple[Node, ...]:
        """Of each category of each output that has them."""
        return tuple(node for o in self._model.predicted for node in self._class_strengths.get(o.name, ()))

    def graph(self) -> Graph:
        model = self._model
        densities = map(log_likelihood, self.outcomes())
        return Graph(
            tuple(self._values[output.name] for output in model.predicted),
            tuple(self._covered[output.name] for output in model.predicted),
            tuple(densities),
            tuple(apply("shortfall", self.value(o.lesser), self.value(o.greater)) for o in required_orderings(model)),
        )

    def value(self, expression: Expr) -> Node:
        if isinstance(expression, Ref):
            return self._values[expression.name]
        if not isinstance(expression, Apply):
            return ir.Constant(expression)
        first, *rest = map(self.value, expression.operands)
        if expression.operator == "^" and expression.operands[1] in range(1, 17):
            return _whole_power(first, int(expression.operands[1]))  # type: ignore[arg-type]
        operator = _OPERATORS.get(expression.operator, expression.operator)
        return reduce(lambda a, b: apply(operator, a, b), rest, first) if rest else apply(operator, first)

    def truth(self, condition: Condition) -> Node:
        if isinstance(condition, Is):
            return self._degrees[condition]
        if isinstance(condition, Hedge):
            return _hedged(condition.kind, self.truth(condition.operand))
        kind = "t" if condition.connective == "and" else "s"
        return norm(f"{kind}_{condition.norm}", *map(self.truth, condition.operands))

    def strength(self, rule: Rule) -> Node:
        if isinstance(rule.condition, Otherwise):
            degree = _negated(norm("s_max", *([self.strength(rival) for rival in self._model.rivals(rule)] or [ZERO])))
        else:
            degree = self.truth(rule.condition)
        strength = math.prod(map(self.value, rule.factors), start=degree)
        return strength if strength.label else replace(strength, label=rule.text)

    def conclude(self, output: Output, conclusions: Sequence[Conclusion]) -> None:
        by_term: dict[str, list[Node]] = {term.name: [] for term in output.terms}
        for conclusion in conclusions:
            by_term[conclusion.term].append(conclusion.strength)
        totals = {term: norm(f"s_{output.aggregation}", *(found or [ZERO])) for term, found in by_term.items()}
        self._degrees |= {Is(output.name, term): norm("t_min", total, ONE) for term, total in totals.items()}
        if not output.predicted:
            return
        if output.formula is not None:
            value, self._covered[output.name] = self.value(output.formula), ONE
        elif output.unordered:
            strengths = self._class_strengths[output.name] = [totals.get(level, ZERO) for level in output.levels]
            value, greatest = _strongest(strengths)
            self._covered[output.name] = apply("if_positive", greatest, 1, 0)
        else:
            if output.is_fuzzy_set:
                inferred, weight = self._mamdani(output, conclusions)
            elif output.is_tsukamoto and output.aggregation == "sum":  # Each rule has a value of its own.
                inferred, weight = self._weighted(output, [(c.term, c.strength) for c in conclusions])
            else:
                inferred, weight = self._weighted(output, totals.items())
            value = apply("if_positive", weight, inferred, self.value(output.default))
            self._covered[output.name] = apply("if_positive", weight, 1, 0)
        self._values[output.name] = _clamped(output, value)

    def _degree(self, variable: Variable, shape: Shape, x: Node) -> Node:
        if shape.kind in _RELATIONS:
            threshold, (is_above, then) = self.value(shape.arguments[0]), _RELATIONS[shape.kind]
            return apply("if_positive", x - threshold if is_above else threshold - x, then, 1 - then)
        ordinary = plain(shape)

        def at(place: Node) -> Node:
            return ir.Membership(ordinary.kind, operands=(place, *map(self.value, ordinary.arguments)))

        if shape.kind in CRISP or not (variable.step and variable.range):
            return at(x)
        (low, high), step = variable.range, variable.step
        last = math.ceil((high - low) / step - 1e-9) - 1
        cell = apply("clamp", apply("floor", (x - low) * (1 / step)), 0, last)
        left, right = cell * step + low, apply("if_positive", -cell + last, (cell + 1) * step + low, high)
        return apply("between", at(left), at(right), apply("clamp", (x - left) / (right - left), 0, 1))

    def _weighted(self, output: Output, strengths: Iterable[tuple[str, Node]]) -> tuple[Node, Node]:
        """The weighted average or sum of the terms' values, and a number that is above 0 where it exists."""
        weight: Node = ZERO
        weighted: Node = ZERO
        for name, strength in strengths:
            term = output.term(name).value
            if isinstance(term, Shape):
                assert output.range
                first, second = map(self.value, term.arguments)
                value = _place(term.kind, strength, first, second, output.range)
            else:
                value = self.value(term)
            weight += strength
            # A term whose rules are silent may have no value here, as log(x) at 0.
            weighted += apply("share" if value.operands else "*", strength, value)
        return weighted if output.defuzzifier == "weighted_sum" else weighted / weight, weight

    def _mamdani(self, output: Output, conclusions: Sequence[Conclusion]) -> tuple[Node, Node]:
        """The defuzzified value, and a number that is above 0 where it exists."""
        assert output.range
        concluded = {conclusion.term for conclusion in conclusions}
        shapes = {t.name: t.value for t in output.terms if t.name in concluded and isinstance(t.value, Shape)}
        places = {name: k for k, name in enumerate(shapes)}
        groups: dict[tuple[int, str, int], list[Node]] = {}
        for k, conclusion in enumerate(conclusions):
            apart = 0 if output.aggregation == "max" else k  # Under max, a term's strongest rule hides the others.
            groups.setdefault((places[conclusion.term], conclusion.implication, apart), []).append(conclusion.strength)
        order = sorted(groups)
        terms = [self._concluded_shape(output, shape) for shape in shapes.values()]
        value = ir.Defuzzify(
            tuple(ir.Activation(term, implication) for term, implication, _ in order),
            tuple((kind, len(arguments)) for kind, arguments, _ in terms),
            output.aggregation,
            output.defuzzifier,
            output.range,
            output.step or 0.0,
            output.grid or 0,
            tuple(words for _, _, words in terms) if any(words for _, _, words in terms) else (),
            operands=(*(norm("s_max", *groups[key]) for key in order), *(a for _, given, _ in terms for a in given)),
            label=output.name,
        )
        return value, apply("is_number", value)

    def _concluded_shape(self, output: Output, shape: Shape) -> tuple[str, list[Node], tuple[str, ...]]:
        """Its kind, arguments and hedges. A straight one under NOT stays straight, and so keeps the quick routes."""
        if shape.hedges == ("not",) and not output.grid and not output.step:  # Those could land on a vertical edge.
            if corners := outline(shape):
                return "points", [n for x, y in corners for n in (self.value(x), _complement(self.value(y)))], ()
            if shape.kind == "ramp":
                return "ramp", [self.value(end) for end in reversed(shape.arguments)], ()
        return shape.kind, list(map(self.value, shape.arguments)), shape.hedges


def _complement(degree: Node) -> Node:
    return ir.Constant(1 - degree.value) if isinstance(degree, ir.Constant) else ONE - degree


def _hedged(hedge: str, degree: Node) -> Node:
    word, numbers = hedges.parts(hedge)
    return ir.Norm(f"hedge_{word}", operands=(degree, *map(ir.Constant, numbers)))


def _place(kind: str, strength: Node, a: Node, b: Node, limits: tuple[float, float]) -> Node:
    """Where a monotone shape with the arguments a and b reaches a strength. But for a sigmoid, it is affine in them."""
    w = norm("t_min", strength, ONE)
    if kind == "sigmoid":
        end = apply("if_positive", b, limits[1], limits[0])
        return apply("if_positive", w - FULL_STRENGTH, end, a + apply("log", w / (ONE - w)) / b)
    if kind == "concave":
        along = ir.Constant(2.0) - ONE / norm("s_max", w, ir.Constant(1e-200))  # Finite where the rule is silent.
    elif kind == "arc":
        along = ONE - apply("sqrt", ONE - w * w)
    else:
        along = w if kind == "ramp" else _hedged("seldom", w)
    return b + (a - b) * along if kind == "z_shape" else a + (b - a) * along


def _strongest(strengths: Sequence[Node]) -> tuple[Node, Node]:
    """The place of the first of the greatest, and its strength."""
    place: Node = ZERO
    greatest = strengths[0]
    for k, strength in enumerate(strengths[1:], 1):
        place, greatest = apply("if_positive", strength - greatest, k, place), norm("s_max", greatest, strength)
    return place, greatest


def _negated(degree: Node) -> Node:
    return ir.Norm("hedge_not", operands=(degree,))


def _clamped(variable: Variable, value: Node) -> Node:
    return apply("clamp", value, *variable.range) if variable.clamp and variable.range else value


def _whole_power(base: Node, exponent: int) -> Node:
    """By multiplying, which vectorises."""
    if exponent == 1:
        return base
    half = _whole_power(base, exponent // 2)
    return half * half * base if exponent % 2 else half * half
