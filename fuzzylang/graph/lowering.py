"""Lowering a checked model, with its log-likelihood, to a graph. This is the one place where rules fire."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, reduce

from fuzzylang.graph.outcomes import Outcome, given_miss, linked, log_likelihood, outcome_of, standard_miss
from fuzzylang.model import ir
from fuzzylang.model.expressions import Apply, Expr, Ref
from fuzzylang.model.functions import (
    between,
    clamp,
    exp,
    floor,
    if_positive,
    is_number,
    log,
    share,
    shortfall,
    weigh,
)
from fuzzylang.model.ir import ONE, ZERO, Graph, Node, Offset, apply
from fuzzylang.model.norms import hedge_not, hedged, joined, s_max, t_min
from fuzzylang.model.parts import FACTOR, Condition, Hedge, Is, Likelihood, Model, Otherwise, Output, Rule, Variable
from fuzzylang.model.shapes import CRISP, MISSING, SHAPES, Shape, outline, plain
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
    return lowered(model).graph()


@lru_cache(maxsize=64)
def lowered(model: Model) -> "Lowering":
    lowering = Lowering(model)
    for output in evaluation_order(model):
        rules = model.rules_for(output)
        lowering.conclude(output, [Conclusion(term, r.implication, lowering.strength(r)) for r, term in rules])
    return lowering


def expression_node(expression: Expr, named: Callable[[str], Node]) -> Node:
    if isinstance(expression, Ref):
        return named(expression.name)
    if not isinstance(expression, Apply):
        return ir.Constant(expression)
    first, *rest = (expression_node(operand, named) for operand in expression.operands)
    # Only compiled loops gain by multiplying, and a power is rounded once.
    if expression.operator == "^" and named is not ir.Symbol and expression.operands[1] in range(1, 17):
        return _whole_power(first, int(expression.operands[1]))  # type: ignore[arg-type]
    operator = _OPERATORS.get(expression.operator, expression.operator)
    return reduce(lambda a, b: apply(operator, a, b), rest, first) if rest else apply(operator, first)


def degree_node(variable: Variable, shape: Shape, x: Node, named: Callable[[str], Node]) -> Node:
    """The degree of x in a term of the variable."""
    if shape == MISSING:
        return hedge_not(is_number(x))
    ordinary = plain(shape)
    arguments = [expression_node(argument, named) for argument in ordinary.arguments]
    if shape.kind in _RELATIONS:
        is_above, then = _RELATIONS[shape.kind]
        return if_positive(x - arguments[0] if is_above else arguments[0] - x, then, 1 - then)

    def at(place: Node) -> Node:
        return ir.Membership(ordinary.kind, operands=(place, *arguments))

    if shape.kind in CRISP or not (variable.step and variable.range):
        return hedged(shape.hedges, at(x))
    (low, high), step = variable.range, variable.step
    last = math.ceil((high - low) / step - 1e-9) - 1
    cell = clamp(floor((x - low) * (1 / step)), 0, last)
    left, right = cell * step + low, if_positive(-cell + last, (cell + 1) * step + low, high)
    return hedged(shape.hedges, between(at(left), at(right), clamp((x - left) / (right - left), 0, 1)))


class Lowering:
    """Builds the node of each name, clause and rule. An output's nodes exist once `conclude` has been called on it."""

    def __init__(self, model: Model) -> None:
        self._model, self.rules = model, model.rules
        self.values: dict[str, Node] = {name: ir.Parameter(k) for k, name in enumerate(model.parameter_names)}
        self._truths: dict[Condition, Node] = {}
        self._strengths: dict[Rule, Node] = {}
        # By output:
        self.covered: dict[str, Node] = {}  # 1 where some rule fires, and else 0.
        self.class_strengths: dict[str, list[Node]] = {}  # Of each category.
        self.fuzzy_sets: dict[str, ir.Defuzzify] = {}
        self.weighed: dict[str, list[tuple[str, Node, Node]]] = {}  # Otherwise each term, its weight and its value.
        self._linked: dict[str, Node] = {}  # Of an adjusted output, on the scale of its likelihood's working link.
        for k, variable in enumerate(model.inputs):
            x, present = _clamped(variable, ir.Column(k)), is_number(ir.Column(k)) if variable.optional else ONE
            # Any number will do in an empty cell, since all that comes of it is multiplied by 0.
            if variable.optional and not variable.is_end:
                x = if_positive(present, x, sum(variable.range or ()) / 2)
            self._read(variable, x, present)

    def _read(self, variable: Variable, x: Node, present: Node = ONE) -> None:
        """Give a variable its value, and each of its shapes a degree there."""
        self.values[variable.name] = x
        for term in variable.terms:
            if isinstance(term.value, Shape):
                degree = present * degree_node(variable, term.value, x, self.values.__getitem__)
                degree = hedge_not(present) if term.value == MISSING else degree
                self._truths[Is(variable.name, term.name)] = replace(degree, label=f"{variable.name} IS {term.name}")

    def outcomes(self) -> list[Outcome]:
        return [self._outcome(k, output, law) for k, (output, law) in enumerate(self._model.scored)]

    def _outcome(self, k: int, output: Output, law: Likelihood) -> Outcome:
        y, centre = ir.Column(k, observed=True), self._linked.get(output.name, self.values[output.name])
        right, left = (self.truth(c) if c else ZERO for c in (law.right_censored, law.left_censored))
        outcome = replace(
            outcome_of(law, self.value, y, centre, right - left, self.class_strengths.get(output.name, ())),
            likelihood=replace(law, link=law.working_link),
            present=is_number(y) if output.optional else ONE,
        )
        if law.group and law.spread is not None:
            outcome = replace(
                outcome, output=centre + Offset(), grouping=(self.values[law.group], self.value(law.spread))
            )
        if law.rho is None:
            return outcome
        last, follows = (ir.Column(2 * len(self._model.inputs) + k) for k in range(2))
        (miss,) = self.earlier([standard_miss(replace(outcome, observed=last))])
        return given_miss(outcome, miss, self.value(law.rho) * follows)

    def earlier(self, nodes: Sequence[Node]) -> tuple[Node, ...]:
        """The nodes' values on the row before, whose inputs follow a row's own columns. See `BoundModel.columns`."""
        size = len(self._model.inputs)

        def shifted(node: Node) -> Node:
            return ir.Column(size + node.index) if isinstance(node, ir.Column) and node.index < size else node

        return Graph(tuple(nodes)).rewritten(shifted).outputs

    def graph(self) -> Graph:
        model = self._model
        outputs = tuple(self.values[output.name] for output in model.predicted)
        return Graph(
            # A back end works out a fuzzy set only where it is an output, so those of the row before are too.
            outputs + (self.earlier(outputs) if model.order else ()),
            tuple(self.covered[output.name] for output in model.predicted),
            tuple(map(log_likelihood, self.outcomes())),
            tuple(shortfall(self.value(o.lesser), self.value(o.greater)) for o in required_orderings(model)),
        )

    def value(self, expression: Expr) -> Node:
        return expression_node(expression, self.values.__getitem__)

    def truth(self, condition: Condition) -> Node:
        if isinstance(condition, Is) or condition in self._truths:
            return self._truths[condition]
        if isinstance(condition, Hedge):
            return self._truths.setdefault(condition, hedged([condition.kind], self.truth(condition.operand)))
        degrees = [self.truth(operand) for operand in condition.operands] or [ONE]
        if condition.least:
            return self._truths.setdefault(condition, _kth_largest(degrees, condition.least))
        name = f"{'t' if condition.connective == 'and' else 's'}_{condition.norm}"
        return self._truths.setdefault(condition, joined(name, *degrees))

    def strength(self, rule: Rule) -> Node:
        if rule in self._strengths:
            return self._strengths[rule]
        if isinstance(rule.condition, Otherwise):
            degree = hedge_not(joined("s_max", *([self.strength(r) for r in self._model.rivals(rule)] or [ZERO])))
        else:
            degree = self.truth(rule.condition)
        strength = math.prod(map(self.value, rule.factors), start=degree)
        return self._strengths.setdefault(rule, strength if strength.label else replace(strength, label=rule.text))

    def conclude(self, output: Output, conclusions: Sequence[Conclusion]) -> None:
        if output.is_derived or output.start is not None:
            value = self.value(output.formula) if output.formula is not None else self._stacked(output, conclusions)
            self.covered[output.name] = ONE
            self._read(output, _clamped(output, value))
            if output.clamp and output.likelihood:
                self._linked[output.name] = linked(self.values[output.name], output.likelihood.working_link)
            return
        by_term: dict[str, list[Node]] = {term.name: [] for term in output.terms}
        for conclusion in conclusions:
            by_term[conclusion.term].append(conclusion.strength)
        totals = {term: joined(f"s_{output.aggregation}", *(found or [ZERO])) for term, found in by_term.items()}
        self._truths |= {Is(output.name, term): t_min(total, ONE) for term, total in totals.items()}
        if not output.predicted:
            return
        if output.formula is not None:
            value, self.covered[output.name] = self.value(output.formula), ONE
        elif output.unordered:
            strengths = self.class_strengths[output.name] = [totals.get(level, ZERO) for level in output.levels]
            self._weighted(output, totals.items())
            value, greatest = _strongest(strengths)
            self.covered[output.name] = if_positive(greatest, 1, 0)
        else:
            if output.is_fuzzy_set:
                inferred, weight = self._mamdani(output, conclusions)
            elif output.is_tsukamoto and output.aggregation == "sum":  # Each rule has a value of its own.
                inferred, weight = self._weighted(output, [(c.term, c.strength) for c in conclusions])
            else:
                inferred, weight = self._weighted(output, totals.items())
            value = if_positive(weight, inferred, self.value(output.default))
            self.covered[output.name] = if_positive(weight, 1, 0)
        self.values[output.name] = _clamped(output, value)

    def _stacked(self, output: Output, conclusions: Sequence[Conclusion]) -> Node:
        """The start times each factor to the power of its rule's strength, plus each amount times its rule's."""
        assert output.start is not None
        start = self.value(output.start)
        logs: Node = ZERO
        amounts: Node = ZERO
        for conclusion in conclusions:
            term = output.term(conclusion.term)
            if term.change == FACTOR:
                logs += conclusion.strength * _logarithm(self.value(term.expression))
            else:  # An amount may have no value where its rule is silent.
                amounts += share(conclusion.strength, self.value(term.expression))
        scaled = start if logs is ZERO else start * exp(logs)
        value = (scaled / (1 - start + scaled) if output.has_odds else scaled) + amounts
        if output.likelihood and (link := output.likelihood.working_link) != "identity":
            self._linked[output.name] = linked(start, link) + logs if amounts is ZERO else linked(value, link)
        return value

    def _weighted(self, output: Output, strengths: Iterable[tuple[str, Node]]) -> tuple[Node, Node]:
        """The weighted average or sum of the terms' values, and a number that is above 0 where it exists."""
        weight: Node = ZERO
        weighted: Node = ZERO
        self.weighed[output.name] = []
        for name, strength in strengths:
            term = output.term(name).value
            if isinstance(term, Shape):
                place = SHAPES[term.kind].place
                assert place and output.range
                value = place(t_min(strength, ONE), *map(self.value, term.arguments), *map(ir.lift, output.range))
            else:
                value = self.value(term)
            self.weighed[output.name].append((name, strength, value))
            weight += strength
            # A term whose rules are silent may have no value here, as log(x) at 0.
            weighted += weigh(strength, value) if value.operands else apply("*", strength, value)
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
        value = self.fuzzy_sets[output.name] = ir.Defuzzify(
            tuple(ir.Activation(term, implication) for term, implication, _ in order),
            tuple((kind, len(arguments)) for kind, arguments, _ in terms),
            output.aggregation,
            output.defuzzifier,
            output.range,
            output.step or 0.0,
            output.grid or 0,
            tuple(words for _, _, words in terms) if any(words for _, _, words in terms) else (),
            tuple(shapes),
            operands=(*(joined("s_max", *groups[key]) for key in order), *(a for _, given, _ in terms for a in given)),
            label=output.name,
        )
        return value, is_number(value)

    def _concluded_shape(self, output: Output, shape: Shape) -> tuple[str, list[Node], tuple[str, ...]]:
        """A consequent's kind, arguments and hedges. NOT is folded into a linear shape, to keep the fast routes."""
        if shape.hedges == ("not",) and not output.grid and not output.step:  # Those could land on a vertical edge.
            if corners := outline(shape):
                return "points", [n for x, y in corners for n in (self.value(x), _complement(self.value(y)))], ()
            if shape.kind == "ramp":
                return "ramp", [self.value(end) for end in reversed(shape.arguments)], ()
        return shape.kind, list(map(self.value, shape.arguments)), shape.hedges


def _logarithm(factor: Node) -> Node:
    if isinstance(factor, ir.Constant):
        return ir.Constant(math.log(factor.value))
    return factor.operands[0] if isinstance(factor, ir.Operation) and factor.operator == "exp" else log(factor)


def _kth_largest(degrees: Sequence[Node], k: int) -> Node:
    largest: list[Node] = []  # So far, from the top down.
    for degree in degrees:
        for place, held in enumerate(largest):
            largest[place], degree = s_max(held, degree), t_min(held, degree)
        largest = [*largest, degree][:k]
    return largest[-1]


def _complement(degree: Node) -> Node:
    return ir.Constant(1 - degree.value) if isinstance(degree, ir.Constant) else ONE - degree


def _strongest(strengths: Sequence[Node]) -> tuple[Node, Node]:
    """The index of the greatest strength (the first, in a tie), and that strength."""
    place: Node = ZERO
    greatest = strengths[0]
    for k, strength in enumerate(strengths[1:], 1):
        place, greatest = if_positive(strength - greatest, k, place), s_max(greatest, strength)
    return place, greatest


def _clamped(variable: Variable, value: Node) -> Node:
    return clamp(value, *variable.range) if variable.clamp and variable.range else value


def _whole_power(base: Node, exponent: int) -> Node:
    """An integer power by repeated squaring, which vectorises."""
    if exponent == 1:
        return base
    half = _whole_power(base, exponent // 2)
    return half * half * base if exponent % 2 else half * half
