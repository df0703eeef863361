"""Rows that a model cannot have given: impossible outcomes, sizes, starts, intervals and truncations."""

from collections.abc import Iterator

import numpy as np

from fuzzylang.arrays import Array, Values
from fuzzylang.data.observations import Observations
from fuzzylang.data.table import MOST_ROWS
from fuzzylang.diagnostics import Diagnostic, FuzzylangError, error, raise_errors
from fuzzylang.graph.evaluation import censoring, evaluate, holds, known_values
from fuzzylang.graph.fuzzy_sets import roughly
from fuzzylang.graph.likelihoods import impossible
from fuzzylang.graph.priors import prior_medians
from fuzzylang.model.expressions import Expr, references
from fuzzylang.model.families import EXPOSURE, TRIALS
from fuzzylang.model.parts import Likelihood, Model, Output, origin_of
from fuzzylang.model.usage import START_LIMITS, ancestors, start_complaint


def _by_row(model: Model, expression: Expr, seen: Observations) -> Array:
    return np.broadcast_to(evaluate(expression, known_values(model, {}, seen.values)), len(seen.rows))


def repeats(model: Model, seen: Observations) -> Values:
    """How many rows each stands for. Raises an error for a number that cannot be."""
    if model.repeats is None:
        return np.ones(len(seen.rows), int)
    counts, remedy = _by_row(model, model.repeats, seen), "REPEATED counts rows; for a mean of several, use WEIGHTED BY"
    for name in references(model.repeats):
        raise_errors(seen.fault(name, ~(counts >= 0) | (counts % 1 != 0), "is not a count", remedy))
    if counts.sum() > MOST_ROWS:
        message = f"written out, the REPEATED rows come to {counts.sum():,.0f}, and the limit is {MOST_ROWS:,}"
        remedy = "give each cell's total, with its exposure or its trials, or its mean, with WEIGHTED BY"
        raise FuzzylangError(error(message, seen.source, remedy))
    return counts.astype(int)


def recording(model: Model, law: Likelihood, seen: Observations) -> dict[str, Array]:
    """By row, how it is "censored" (its side and any lower end) and "truncated" (its two limits)."""
    side = np.broadcast_to(censoring(model, law, seen.values), len(seen.rows))
    start = np.where(side < 0, np.nan_to_num(seen.values[law.ends[0]], nan=-np.inf) if law.ends else -np.inf, -np.inf)
    limits = (-np.inf if law.floor is None else law.floor), (np.inf if law.ceiling is None else law.ceiling)
    return {"censored": np.array([side, start]), "truncated": np.array([_by_row(model, e, seen) for e in limits])}


def outcome_faults(model: Model, seen: Observations) -> Iterator[Diagnostic]:
    for output, law in model.scored:
        remedy = f"the {law.family.name} likelihood at {law.span} cannot give that; correct the data or the family"
        y = seen.values[output.name]
        is_faulty = impossible(model, law, y, seen.values)
        if is_faulty.any() and not y[is_faulty].any():
            remedy = f"if 0 is a true value, add ZEROS ? to the likelihood at {law.span}; if not, empty the cell"
        yield from seen.fault(output.name, is_faulty, law.support.complaint, remedy)
        if np.isnan(y).all():
            remedy = "fill in its column, or remove the output"
            yield error(f"{output.name} has no value in any row", seen.source, remedy)
        both = (holds(model, c, seen.values) for c in (law.right_censored, law.left_censored))
        remedy = f"make the two conditions at {law.span} exclude each other"
        yield from seen.fault(output.name, np.logical_and(*both), "is censored on both sides", remedy)
        yield from argument_faults(model, output, law, seen)
        if law.ends:
            low, high = law.ends
            remedy = "correct the data; CENSORED BETWEEN names the lower end first"
            yield from seen.fault(low, seen.values[low] > seen.values[high], f"is above {origin_of(high)}", remedy)
        yield from _truncation_faults(model, output, law, seen) if law.is_truncated else ()


def _truncation_faults(model: Model, output: Output, law: Likelihood, seen: Observations) -> Iterator[Diagnostic]:
    """A measurement may lie on its limit, by rounding. A count may not, nor a value that is known to lie beyond."""
    found, y, is_count = recording(model, law, seen), seen.values[output.name], law.family.support.is_discrete
    (side, start), (floor, ceiling) = found["censored"], found["truncated"]
    is_under = (side <= 0) & np.where((side < 0) | is_count | ((y == 0) & law.has_zeros), y <= floor, y < floor)
    least = np.where(side < 0, start, y) + is_count * (side != 0)
    is_over = np.where((side != 0) | is_count, least >= ceiling, least > ceiling)
    for rows, word, side_word in ((is_under, "above", "BELOW"), (is_over, "below", "ABOVE")):
        remedy = f"TRUNCATED {side_word}, at {law.span}, says that no such row is in the data: correct or remove it"
        yield from seen.fault(output.name, rows, f"is not {word} its own truncation", remedy)


def argument_faults(model: Model, output: Output, law: Likelihood, seen: Observations) -> Iterator[Diagnostic]:
    """Errors for rows whose inputs give the likelihood an impossible number of trials, exposure, scale or weight."""
    inputs = {variable.name: seen.values[variable.name] for variable in model.inputs if variable.name in seen.values}
    values, y = known_values(model, {}, inputs), seen.values.get(output.name)
    for argument, expression in zip(law.family.arguments, law.arguments, strict=True):
        names = list(references(expression))
        if not values.keys() >= set(names):
            continue
        given, (least, most) = evaluate(expression, values), argument.limits
        remedy = f"the likelihood at {law.span} needs that; correct the data"
        possible = (given < most) & (given >= least if argument.is_size else given > least)
        if argument.role == TRIALS:
            possible &= given % 1 == 0
        if names and not possible.all():
            yield from seen.fault(names[0], ~possible, f"gives an impossible value for the {argument.name}", remedy)
        elif y is not None and argument.role == TRIALS:
            yield from seen.fault(output.name, y > given, "is more than the trials", remedy)
        elif y is not None and argument.role == EXPOSURE:
            yield from seen.fault(output.name, (y > 0) & (given == 0), "is above 0 with no exposure", remedy)
    for name in list(references(law.weight))[:1]:
        remedy = "a row is the mean of so many observations: correct the data, or remove the rows that have none"
        yield from seen.fault(
            name, ~(evaluate(law.weight or 1.0, values) > 0), "gives a weight that is not above 0", remedy
        )


def start_faults(model: Model, seen: Observations, theta: dict[str, float] | None = None) -> Iterator[Diagnostic]:
    """Errors for rows whose start is out of bounds, at `theta` or else at the priors' medians."""
    for output, law in model.scored:
        if output.start is None or law.working_link == "identity":
            continue
        evaluation = roughly(model, {**(prior_medians(model) if theta is None else theta), **seen.values})
        (start,), (least, most) = evaluation.of([evaluation.nodes.value(output.start)]), START_LIMITS[law.working_link]
        is_faulty, remedy = ~((least < start) & (start < most)), "correct the data, or hold the start inside with max"
        if law.working_link == "logit":
            remedy = "a chance of 12% is 0.12: divide the start by 100 if need be, or hold it inside with min and max"
        read = ancestors(model, references(output.start))
        if names := [variable.name for variable in model.inputs if variable.name in read]:
            yield from seen.fault(
                names[0], is_faulty, f"gives {output.name} a start that {start_complaint(law)},", remedy
            )
        elif is_faulty.any():
            yield error(f"the start of {output.name} {start_complaint(law)}", output.span, "move its prior")
