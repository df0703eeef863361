"""NumPy evaluation of a model's expressions, memberships and rules. Parameters and inputs broadcast together."""

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from fuzzylang.arrays import Values
from fuzzylang.graph.lowering import degree_node, expression_node, lowered
from fuzzylang.graph.numpy_backend import computed, evaluate_nodes, evaluator
from fuzzylang.model.expressions import Expr
from fuzzylang.model.families import inverse_link
from fuzzylang.model.ir import Column, Defuzzify, Node, Parameter, Symbol
from fuzzylang.model.parts import Condition, Likelihood, Model, Variable
from fuzzylang.model.shapes import Shape

Named = Mapping[Any, Values]
_X = Symbol(0)  # No name of the user's is a number.


@lru_cache(maxsize=256)
def _expression(expression: Expr) -> Node:
    return expression_node(expression, Symbol)


def evaluate(expression: Expr, values: Named) -> Values:
    """The value of an expression, which is NaN or infinite where the arithmetic is undefined."""
    return evaluator(_expression(expression))(values)[0]


def membership(variable: Variable, shape: Shape, theta: Named) -> Callable[[Values], Values]:
    degree = evaluator(degree_node(variable, shape, _X, Symbol))
    return lambda x: degree({**theta, _X.name: x})[0]


def unlinked(link: str, output: Values) -> Values:
    """An output after the inverse of a link."""
    return computed(lambda node: inverse_link(node, link).value, output)


def known_values(model: Model, theta: Named, inputs: Named) -> dict[str, Values]:
    """The values of the parameters and inputs by name, with CLAMP applied to the inputs."""
    clamped = {v.name: np.clip(inputs[v.name], *v.range) for v in model.inputs if v.clamp and v.range}
    return {**theta, **inputs, **clamped}


class Evaluation:
    """Evaluates nodes of a model's graph on demand, and caches the values that were requested.

    An output that is a fuzzy set needs `defuzzify`, a function of its node and its rules' strengths.
    """

    def __init__(
        self, model: Model, values: Named, defuzzify: Callable[[Defuzzify, list[Values]], Values] | None = None
    ) -> None:
        self.nodes = lowered(model)
        self._model, self._values, self._defuzzify = model, values, defuzzify
        self._known: dict[Node, Values] = {}

    def of(self, nodes: Iterable[Node]) -> list[Values]:
        roots = list(nodes)
        found = evaluate_nodes(roots, self._leaf, self._known)
        self._known.update(zip(roots, found, strict=True))
        return found

    @cached_property
    def strengths(self) -> dict[str, Values]:
        """How strongly each rule fires, by its label."""
        rules = self._model.rules
        return dict(zip((rule.label for rule in rules), self.of(map(self.nodes.strength, rules)), strict=True))

    def weighed(self, output: str) -> list[tuple[str, Values, Values]]:
        """Each term's name, weight and value, for an output that is a weighted average or sum."""
        names, weights, values = zip(*self.nodes.weighed[output], strict=True)
        return list(zip(names, self.of(weights), self.of(values), strict=True))

    def _leaf(self, node: Node, operands: list[Values]) -> Values:
        if isinstance(node, Defuzzify):
            assert self._defuzzify
            return self._defuzzify(node, operands[: len(node.activations)])
        assert isinstance(node, Parameter | Column)
        owners = self._model.parameters if isinstance(node, Parameter) else self._model.inputs
        return np.asarray(self._values[owners[node.index].name], dtype=float)


def degree_of(model: Model, condition: Condition, values: Named) -> Values:
    evaluation = Evaluation(model, values)
    return evaluation.of([evaluation.nodes.truth(condition)])[0]


def holds(model: Model, condition: Condition | None, inputs: Named) -> Values:
    """Whether a crisp condition on the inputs alone is true. None never holds."""
    return np.False_ if condition is None else degree_of(model, condition, inputs) > 0.5


def censoring(model: Model, law: Likelihood, inputs: Named) -> Values:
    """Each row's censoring: 1 if the true value lies above the recorded one, -1 if at or below it, and else 0."""
    if law.ends:  # The recorded value is the higher end, if there is one.
        low, high = (inputs[name] for name in law.ends)
        return np.where(np.isnan(high), 1.0, -1.0 * (low != high))
    return holds(model, law.right_censored, inputs) * 1.0 - holds(model, law.left_censored, inputs)
