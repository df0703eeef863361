"""From inputs to the strengths of rules, and from those to outputs."""

from collections.abc import Callable, Mapping
from functools import reduce

import numpy as np

from fuzzylang.arrays import Array, Values
from fuzzylang.model.expressions import Expr
from fuzzylang.model.parts import Condition, Hedge, Is, Model, Otherwise, Output, Term, Variable, clauses
from fuzzylang.model.shapes import MISSING, Shape
from fuzzylang.model.usage import evaluation_order
from reference.defuzzification import Activation, defuzzify
from reference.expressions import evaluate
from reference.norms import S_NORMS, T_NORMS, hedged
from reference.shapes import membership, place


def known_values(model: Model, theta: Mapping[str, Values], inputs: Mapping[str, Values]) -> dict[str, Values]:
    """What each name stands for, after CLAMP."""
    clamped = {v.name: np.clip(inputs[v.name], *v.range) for v in model.inputs if v.clamp and v.range}
    return {**theta, **inputs, **clamped}


def _degree(variable: Variable, term: Term, values: Mapping[str, Values]) -> Values:
    assert isinstance(term.value, Shape)
    degree = membership(variable, term.value, values)(values[variable.name])
    is_zeroed = variable.optional and term.value != MISSING
    return np.where(np.isnan(values[variable.name]), 0.0, degree) if is_zeroed else degree


def truth(condition: Condition, degrees: Mapping[Is, Values]) -> Values:
    if isinstance(condition, Is):
        return degrees[condition]
    if isinstance(condition, Hedge):
        return hedged([condition.kind], truth(condition.operand, degrees))
    if not condition.operands:  # ALWAYS
        return np.ones(np.broadcast_shapes(*map(np.shape, degrees.values())))
    norm = (T_NORMS if condition.connective == "and" else S_NORMS)[condition.norm]
    return reduce(norm, (truth(operand, degrees) for operand in condition.operands))


def degree_of(model: Model, condition: Condition, values: Mapping[str, Values]) -> Values:
    """For a condition on the inputs alone."""
    variables = {variable.name: variable for variable in model.inputs}
    owners = ((clause, variables[clause.variable]) for clause in clauses(condition))
    return truth(condition, {c: _degree(variable, variable.term(c.term), values) for c, variable in owners})


def holds(model: Model, condition: Condition | None, inputs: Mapping[str, Values]) -> Values:
    """For a crisp condition on the inputs alone. None never holds."""
    if condition is None:
        return np.False_
    return degree_of(model, condition, known_values(model, {}, inputs)) > 0.5


def strengths(model: Model, values: Mapping[str, Values]) -> dict[str, Values]:
    """How strongly each rule fires, by its label."""
    return degrees_and_strengths(model, values)[1]


def degrees_and_strengths(model: Model, values: Mapping[str, Values]) -> tuple[dict[Is, Values], dict[str, Values]]:
    degrees = {Is(v.name, term.name): _degree(v, term, values) for v in model.inputs for term in v.terms}
    result: dict[str, Values] = {}
    for output in evaluation_order(model):
        for rule, _ in sorted(model.rules_for(output), key=lambda pair: pair[0].is_otherwise):
            if isinstance(rule.condition, Otherwise):
                degree = 1 - reduce(np.maximum, (result[rival.label] for rival in model.rivals(rule)), np.float64(0))
            else:
                degree = truth(rule.condition, degrees)
            result[rule.label] = reduce(np.multiply, (evaluate(factor, values) for factor in rule.factors), degree)
        for name, total in _accumulated(model, output, result).items():
            degrees[Is(output.name, name)] = np.minimum(total, 1.0)
    return degrees, result


def _accumulated(model: Model, output: Output, fired: Mapping[str, Values]) -> dict[str, Values]:
    totals: dict[str, Values] = {term.name: 0.0 for term in output.terms}
    for rule, term in model.rules_for(output):
        totals[term] = S_NORMS[output.aggregation](totals[term], fired[rule.label])
    return totals


def class_strengths(model: Model, output: Output, fired: Mapping[str, Values]) -> Array:
    """The summed strength of each category's rules, along a last axis."""
    totals = _accumulated(model, output, fired)
    return np.stack(np.broadcast_arrays(*(totals.get(level, 0.0) for level in output.levels)), axis=-1)


def predict(model: Model, theta: Mapping[str, float], inputs: Mapping[str, Array], rows: int) -> dict[str, Array]:
    values = known_values(model, theta, inputs)
    fired = {label: np.broadcast_to(strength, rows) for label, strength in strengths(model, values).items()}

    def exactly(output: Output) -> Values:
        return np.array([_mamdani(model, output, theta, fired, row) for row in range(rows)])

    values = with_outputs(model, values, fired, exactly, (rows,))
    return {output.name: values[output.name] for output in model.predicted}


def with_outputs(
    model: Model,
    known: Mapping[str, Values],
    fired: Mapping[str, Values],
    defuzzified: Callable[[Output], Values],
    shape: tuple[int, ...],
) -> dict[str, Values]:
    """The known values and those of the outputs. `defuzzified` gives that of a fuzzy set, or NaN if it is empty."""
    values = dict(known)
    for output in evaluation_order(model):
        if not output.predicted:
            continue
        if output.formula is not None:
            result = evaluate(output.formula, values)
        elif output.unordered:
            result = class_strengths(model, output, fired).argmax(axis=-1).astype(float)
        elif output.is_fuzzy_set:
            result = defuzzified(output)
            result = np.where(np.isnan(result), evaluate(output.default, values), result)
        else:
            result = _weighted(model, output, fired, values)
        if output.clamp and output.range:
            result = np.clip(result, *output.range)
        values[output.name] = np.broadcast_to(result, shape)
    return values


def _mamdani(model: Model, output: Output, theta: Mapping[str, float], fired: Mapping[str, Array], row: int) -> float:
    shapes = {term.name: term.value for term in output.terms if isinstance(term.value, Shape)}
    rules = model.rules_for(output)
    return defuzzify(output, [Activation(shapes[t], r.implication, fired[r.label][row]) for r, t in rules], theta)


def conclusions(
    model: Model, output: Output, fired: Mapping[str, Values], values: Mapping[str, Values]
) -> list[tuple[str, Values, Values]]:
    """What a Sugeno or a Tsukamoto output weighs: each term's name, its weight and its value."""
    weights = list(_accumulated(model, output, fired).items())
    if output.is_tsukamoto and output.aggregation == "sum":  # Each rule has a value of its own.
        weights = [(term, fired[rule.label]) for rule, term in model.rules_for(output)]
    given = {term.name: term.value for term in output.terms}

    def value(term: Shape | Expr, weight: Values) -> Values:
        return place(output, term, weight, values) if isinstance(term, Shape) else evaluate(term, values)

    return [(name, weight, value(given[name], weight)) for name, weight in weights]


def _weighted(model: Model, output: Output, fired: Mapping[str, Values], values: Mapping[str, Values]) -> Values:
    total: Values = 0.0
    weighted: Values = 0.0
    with np.errstate(all="ignore"):
        for _, weight, value in conclusions(model, output, fired, values):
            total, weighted = total + weight, weighted + np.where(weight > 0, weight * value, 0.0)
        result = weighted if output.defuzzifier == "weighted_sum" else weighted / total
        return np.where(total > 0, result, evaluate(output.default, values))
