"""A model's outputs at given parameters."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from fuzzylang.arrays import Array, Values
from fuzzylang.comparison.prior_checks import uncovered
from fuzzylang.compiler.program import program_of
from fuzzylang.data.cells import is_empty
from fuzzylang.data.observations import Observations, dropped_notes, select
from fuzzylang.data.table import Table
from fuzzylang.diagnostics import (
    Diagnostic,
    FuzzylangError,
    error,
    listing,
    number,
    raise_errors,
    rows_phrase,
    suggest,
    warning,
)
from fuzzylang.diagnostics.settings import assignment, setting
from fuzzylang.fitting.predictive import Predictive, Response
from fuzzylang.graph.evaluation import evaluate
from fuzzylang.graph.priors import require_shapes
from fuzzylang.model.expressions import references
from fuzzylang.model.families import ORDINAL
from fuzzylang.model.parts import Model, Output, Variable
from fuzzylang.model.usage import for_prediction
from fuzzylang.syntax.quoting import numbered


@dataclass(frozen=True)
class Sheet:
    """Named columns of numbers or words, with None for an empty cell."""

    columns: dict[str, list[float | str | None]]
    notes: tuple[Diagnostic, ...]
    used: int = 0  # Rows of the table that it was made from.

    def json(self) -> dict[str, Any]:
        return {"columns": self.columns, "warnings": [note.summary for note in self.notes]}


def cells(variable: Variable, values: Array, as_words: bool = True) -> list[float | str | None]:
    if variable.levels and as_words:
        return [
            None if np.isnan(v) else variable.levels[int(v)] if v in range(len(variable.levels)) else v
            for v in values.tolist()
        ]
    return [None if value != value else value for value in values.tolist()]


def output_cells(output: Output, values: Array) -> list[float | str | None]:
    """An output with no noise. A category is a word, and so is a grade: the one that the value is nearest to."""
    if _is_graded(output):
        return cells(output, np.clip(np.ceil(values - 0.5), 0, len(output.levels) - 1))
    return cells(output, values, as_words=output.unordered)


def _is_graded(output: Output) -> bool:
    return output.likelihood is not None and output.likelihood.family is ORDINAL


def group_cells(table: Table, group: Variable) -> list[float | str | None]:
    """The labels as the table has them."""
    column = table.columns[table.find(next(references(group.column)), group.span)]
    return [None if is_empty(cell) else str(cell) for cell in column]


def named_parameters(model: Model, given: Mapping[str, float]) -> dict[str, float]:
    """The given values under their parameters' exact names."""
    result, errors = {}, []
    priors = {parameter.name: parameter.prior for parameter in model.parameters}
    for name, value in given.items():
        found = [name] if name in priors else [other for other in priors if other.casefold() == name.casefold()]
        if len(found) != 1:
            remedy = suggest(name, priors, "its parameters are") or f"it has none, so leave out {setting('set')}"
            errors.append(error(f"{model.name} has no parameter {name}", None, remedy))
        elif priors[found[0]].is_switch and value not in (0, 1):
            errors.append(error(f"{name} is on or off, so it cannot be {number(value)}", None, "set it to 1 or 0"))
        else:
            result[found[0]] = value
    for rule in model.rules:
        for factor in rule.factors:
            if result.keys() >= set(references(factor)) and not 0 <= evaluate(factor, result) <= 1:
                remedy = f"change the value that {setting('set')} gives"
                errors.append(error("a rule's weight must lie between 0 and 1", rule.span, remedy))
    raise_errors(errors)
    return result


def response_at(
    model: Model, theta: Mapping[str, float], seen: Observations, seed: int = 0
) -> tuple[Response, dict[str, Array], list[Diagnostic]]:
    """Also each output on each row, and warnings about the rows where no rule fires. There a category is NaN."""
    fixed, draws = for_prediction(model), {name: np.array([value]) for name, value in theta.items()}
    require_shapes(fixed, theta)
    outputs, covered = program_of(fixed).outputs(
        Predictive(fixed, draws, np.ones(1)).thetas, seen.stacked(fixed.inputs)
    )
    response = Predictive(model, draws, np.ones(1), seed=seed).response(seen, list(outputs), list(covered))
    values, notes = outputs[: len(covered), 0].copy(), list[Diagnostic]()
    for output, column, fired in zip(model.predicted, values, covered[:, 0], strict=True):
        if not np.isfinite(column).all():
            rows = rows_phrase(seen.rows[~np.isfinite(column)].tolist())
            message = f"{output.name} has no value in {rows} of {seen.source}"
            remedy = "its arithmetic overflows, divides by 0, or takes the log or root of too small a number"
            raise FuzzylangError(error(message, output.span, remedy))
        silent = seen.rows[fired == 0].tolist()
        if output.unordered and silent:
            column[fired == 0] = np.nan
            message = f"no rule for {output.name} fires in {rows_phrase(silent)}, so no category leads there"
            notes.append(warning(message, output.span, "add a rule for such cases, or an OTHERWISE"))
        else:
            notes += uncovered(output, silent)
    return response, {output.name: column for output, column in zip(model.predicted, values, strict=True)}, notes


def evaluate_rows(model: Model, table: Table, given: Mapping[str, float]) -> Sheet:
    """The inputs and then the outputs, with a row for every row of the table."""
    theta, fixed = named_parameters(model, given), for_prediction(model)
    free = [parameter for parameter in fixed.parameters if parameter.name not in theta]
    if free:
        message = (
            f"eval needs a value for every parameter, and there is none for {listing((p.name for p in free), 'or')}"
        )
        remedy = f"add {assignment(free[0].name)} for each, or write numbers in the model"
        raise FuzzylangError(error(message, free[0].span, remedy))
    selection = select([(table, fixed.inputs)])
    notes = [*selection.notes, *dropped_notes(selection, table.name, "have no output")]
    _, outputs, silences = response_at(fixed, theta, selection.observations[0])
    columns: dict[str, list[float | str | None]] = {}
    for variable in model.inputs:
        with suppress(FuzzylangError):  # An input that nothing uses is shown only if it can be read.
            if variable.is_grouping:
                columns.setdefault(next(references(variable.column)), group_cells(table, variable))
                continue
            own = (
                select([(table, [variable])])
                if variable.name not in (v.name for v in fixed.inputs) or selection.dropped
                else selection
            )
            columns[variable.name] = cells(variable, _spread(own.observations[0].values[variable.name], own.kept))
    for output in model.outputs:
        columns[output.name] = output_cells(output, _spread(outputs[output.name], selection.kept))
    for output in filter(_is_graded, model.outputs):
        name = numbered(f"{output.name}_score", set(columns))
        columns[name] = cells(output, _spread(outputs[output.name], selection.kept), as_words=False)
    return Sheet(columns, (*notes, *silences), int(selection.kept.sum()))


def _spread(values: Array, kept: Values) -> Array:
    result = np.full(len(kept), np.nan)
    result[kept] = values
    return result
