"""The input fields of a preview's case. A field is a data column, so models that name it differently still share it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real

import numpy as np

from fuzzylang.arrays import Array, Values
from fuzzylang.checking.unparse import spelt
from fuzzylang.data.labels import place
from fuzzylang.data.observations import Observations
from fuzzylang.diagnostics import listing, number
from fuzzylang.diagnostics.settings import SettingError
from fuzzylang.fitting.predictive import Predictive
from fuzzylang.graph.evaluation import evaluate, known_values
from fuzzylang.graph.fuzzy_sets import landmarks
from fuzzylang.model.expressions import Ref, references
from fuzzylang.model.families import TRIALS
from fuzzylang.model.parts import Model, Variable
from fuzzylang.model.usage import START_LIMITS, start_complaint

Cell = float | str | None  # A number, a word, or nothing for an empty cell.


@dataclass(frozen=True)
class Field:
    key: str  # The column, or the arithmetic on columns after FROM.
    name: str  # Of the input.
    columns: tuple[str, ...]  # Those of the arithmetic, which may be given in its place.
    words: tuple[str, ...]
    low: float  # The range, or else a guess at where the values lie.
    high: float
    has_range: bool
    whole: bool
    optional: bool
    start: Cell


def key_of(variable: Variable) -> str:
    return spelt(variable.column)


def case_inputs(model: Model) -> list[Variable]:
    return [variable for variable in model.inputs if not variable.is_key]


def extent(variable: Variable, predictive: Predictive, seen: Observations | None) -> tuple[float, float]:
    """A variable's range; without one, the span of the data; without data, a little more than the span of its terms."""
    if variable.range:
        return variable.range
    if seen and variable.name in seen.values and len(known := seen.known(variable.name)) and np.ptp(known) > 0:
        return float(known.min()), float(known.max())
    marks = [float(np.median(mark)) for mark in landmarks(variable, predictive.columns)] or [0.0]
    margin = (max(marks) - min(marks)) / 4 or abs(marks[0])
    return (min(marks) - margin, max(marks) + margin) if margin else (0.0, 10.0)


def fields(predictive: Predictive, seen: Observations | None) -> list[Field]:
    inputs, found = case_inputs(predictive.model), dict[str, Field]()
    plain = {v.column.name for v in inputs if isinstance(v.column, Ref)}
    trials = {name for _, law in predictive.model.scored for name in references(law.argument(TRIALS))}
    for variable in inputs:
        columns = () if isinstance(variable.column, Ref) else tuple(dict.fromkeys(references(variable.column)))
        if not isinstance(variable.column, Ref) and plain.issuperset(columns):
            continue
        (low, high), known = extent(variable, predictive, seen), seen.known(variable.name) if seen else np.empty(0)
        middle = float(np.sort(known)[len(known) // 2]) if len(known) else (low + high) / 2
        middle = min(max(round(middle, 1 - math.floor(math.log10((high - low) / 2 or 1))), low), high)
        whole, key = variable.name in trials, key_of(variable)
        start = cell(variable, round(middle) if whole or variable.levels else middle)
        facts = variable.levels, low, high, bool(variable.range), whole, variable.optional
        found.setdefault(key, Field(key, variable.name, columns, *facts, start))
    return list(found.values())


def cell(variable: Variable, value: float) -> Cell:
    if math.isnan(value):
        return None
    return variable.levels[int(value)] if value in range(len(variable.levels)) else float(value)


def input_values(model: Model, given: Mapping[str, Sequence[Cell]]) -> dict[str, Array]:
    """Each input's values, from the cells given for each field. A cell that the model cannot take becomes infinity."""
    values = {}
    for variable in case_inputs(model):
        columns = set(references(variable.column))
        if not isinstance(variable.column, Ref) and columns <= given.keys():
            words = {v.column.name: v.levels for v in model.inputs if isinstance(v.column, Ref)}
            read = {name: _numbers(name, given[name], words.get(name, ())) for name in columns}
            values[variable.name] = np.atleast_1d(evaluate(variable.column, read))
        elif (key := key_of(variable)) in given:
            values[variable.name] = _numbers(key, given[key], variable.levels)
        else:
            raise SettingError(f"the case has no value for {key}")
    return values


def _numbers(key: str, cells: Sequence[Cell], words: Sequence[str]) -> Array:
    def read(given: Cell) -> float:
        if isinstance(given, str):
            return math.inf if (k := place(given, words)) is None else float(k)
        if given is not None and not (isinstance(given, Real) and abs(given) <= 1e100):
            raise SettingError(f"{key} takes a number, a word or None")
        return math.nan if given is None else math.inf if words and given not in range(len(words)) else float(given)

    return np.array([read(given) for given in cells])


def refusals(model: Model, values: Mapping[str, Array]) -> dict[str, Values]:
    """For each reason why the model cannot take a case, a mask of the cases to which it applies."""
    found: dict[str, Values] = {}
    for variable in case_inputs(model):
        x, name = values[variable.name], variable.name
        found[f"{name} must be {listing(variable.levels, 'or') if variable.levels else 'a number'}"] = np.isinf(x)
        if not variable.optional:
            found[f"{name} has no value, and no rule says what MISSING means"] = np.isnan(x)
        if variable.range and not variable.clamp:
            low, high = variable.range
            is_outside = np.isfinite(x) & ((x < low) | (x > high))
            found[f"{name} is outside its range, {number(low)} to {number(high)}"] = is_outside
    for output, law in model.scored:
        for argument, given in zip(law.family.arguments, law.arguments, strict=True):
            if argument.is_size and values.keys() >= set(references(given)):
                x, rule = (
                    evaluate(given, values),
                    "a whole number, and not negative" if argument.role == TRIALS else "0 or more",
                )
                found[f"the {argument.name}, {spelt(given)}, must be {rule}"] = (x < 0) | (
                    (argument.role == TRIALS) & (x % 1 > 0)
                )
        if law.weight is not None and values.keys() >= set(references(law.weight)):
            found[f"the weight, {spelt(law.weight)}, must be above 0"] = evaluate(law.weight, values) <= 0
        if output.start is not None and values.keys() >= set(references(output.start)):
            x, (least, most) = evaluate(output.start, known_values(model, {}, values)), START_LIMITS[law.working_link]
            found[f"the start of {output.name} {start_complaint(law)}"] = (x <= least) | (x >= most)
    return {reason: where for reason, where in found.items() if where.any()}


def random_cases(model: Model, asked: Sequence[Field], cases: int, rng: np.random.Generator) -> dict[str, Array]:
    """The input values of random cases, drawn uniformly over each field's range or words."""
    given: dict[str, Sequence[Cell]] = {}
    for field in asked:
        values = (
            rng.integers(len(field.words), size=cases) if field.words else rng.uniform(field.low, field.high, cases)
        )
        given[field.key] = (np.round(values) if field.whole else values).tolist()
    return input_values(model, given)
