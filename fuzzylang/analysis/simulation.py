"""A model's outputs at given parameters, and data simulated from it."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice, pairwise, product
from typing import Any

import numpy as np

from fuzzylang.arrays import Array, Values
from fuzzylang.comparison.prior_checks import uncovered
from fuzzylang.compiler.program import program_of
from fuzzylang.data.cells import is_empty
from fuzzylang.data.observations import Observations, dropped_notes, is_between, select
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
from fuzzylang.diagnostics.settings import assignment, by_front_end, setting
from fuzzylang.diagnostics.wording import with_article
from fuzzylang.fitting.faults import argument_faults, start_faults
from fuzzylang.fitting.new_rows import uncensored
from fuzzylang.fitting.predictive import Predictive, Response
from fuzzylang.graph import evaluation
from fuzzylang.graph.evaluation import evaluate, known_values, unlinked
from fuzzylang.graph.expectation import in_own_units, names_in, needs_expectation
from fuzzylang.graph.numpy_backend import evaluator
from fuzzylang.graph.priors import draw, holds, require_shapes
from fuzzylang.model.expressions import Apply, Expr, Ref, references
from fuzzylang.model.families import ORDINAL, TRIALS
from fuzzylang.model.parts import Model, Ordering, Output, Variable, clauses
from fuzzylang.model.usage import for_prediction, prune_unused, shape_orderings, without_columns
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
    """The cells of an output without noise. A category is written as its word, and a grade as the nearest level's."""
    if _is_graded(output):
        return cells(output, np.clip(np.ceil(values - 0.5), 0, len(output.levels) - 1))
    return cells(output, values, as_words=output.unordered)


def _is_graded(output: Output) -> bool:
    return output.likelihood is not None and output.likelihood.family is ORDINAL


def group_cells(table: Table, group: Variable) -> list[float | str | None]:
    """Each row's group label, as the table has it."""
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
    """The response at `theta`, each output's values, and warnings where no rule fires. A category is NaN there."""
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
            notes += uncovered(fixed, output, theta, seen, fired == 0)
    return response, {output.name: column for output, column in zip(model.predicted, values, strict=True)}, notes


def evaluate_rows(model: Model, table: Table, given: Mapping[str, float]) -> Sheet:
    """A sheet of the inputs and then the outputs at the given parameters, with a row for every row of the table."""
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
    raise_errors(start_faults(model, selection.observations[0], theta))
    _, outputs, silences = response_at(fixed, theta, selection.observations[0])
    columns: dict[str, list[float | str | None]] = {}
    for variable in (variable for variable in model.inputs if not (variable.is_order or variable.is_end)):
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
    for output in filter(needs_expectation, model.outputs):
        name, values = _in_own_units(
            model, output, theta | {k: _spread(v, selection.kept) for k, v in outputs.items()}, table
        )
        columns[numbered(f"{output.name}_{name}", set(columns))] = cells(output, values, as_words=False)
    return Sheet(columns, (*notes, *silences), int(selection.kept.sum()))


def _in_own_units(model: Model, output: Output, known: Mapping[str, Values], table: Table) -> tuple[str, Array]:
    """The name and values of the outcome's mean or, where that needs what is not given, of the nearest thing."""
    assert output.likelihood
    law, values = output.likelihood, dict(known)
    for variable in model.inputs:
        if variable.name in references(*law.expressions):
            with suppress(FuzzylangError):
                own = select([(table, [variable])])
                read = known_values(replace(model, inputs=(variable,)), {}, own.observations[0].values)
                values[variable.name] = _spread(read[variable.name], own.kept)
    name, node = in_own_units(output, values)
    return name, evaluator(node)({name: values[name] for name in names_in(node)})[0]


def _spread(values: Array, kept: Values) -> Array:
    result = np.full(len(kept), np.nan)
    result[kept] = values
    return result


DEFAULT_ROWS = 100
_SHARE_MISSING = 0.1  # Of the cells drawn for an input that the model calls MISSING.


def needs_table(model: Model) -> bool:
    """Whether some input cannot simply be drawn from its range."""
    return any(not _is_drawable(variable) for variable in uncensored(model, is_truncated=True).inputs)


def _is_drawable(variable: Variable) -> bool:
    return variable.range is not None and isinstance(variable.column, Ref)


def simulate(
    model: Model, table: Table | None, rows: int | None, given: Mapping[str, float], noise: bool, seed: int
) -> tuple[Sheet, dict[str, float]]:
    """Simulated data, in columns that the model can read back, and the parameter values that generated them."""
    rng = np.random.default_rng(seed)
    given, model = named_parameters(model, given), without_columns(model)
    written = [output for output, _ in model.scored]
    if noise and model.order:
        remedy = (
            f"remove it for independent rows, or leave the noise out with {by_front_end('--no-noise', 'noise=False')}"
        )
        raise FuzzylangError(error("simulate does not take CORRELATED ALONG", model.scored[0][1].span, remedy))
    used = uncensored(model, is_truncated=True) if noise else for_prediction(model)
    raise_errors(
        error(
            f"{output.name} is worked out from columns, so it cannot be written back as one",
            output.span,
            "simulate it without FROM",
        )
        for output in written
        if not all(isinstance(column, Ref) for column in _columns_of(output))
    )
    sheet, seen = (
        _given_inputs(used, table, rows, rng) if table else _drawn_inputs(model, used, rows or DEFAULT_ROWS, rng)
    )
    theta = _parameters(replace(used, orderings=prune_unused(model).orderings if noise else ()), given, rng)
    raise_errors(start_faults(used, seen, theta))
    response, outputs, notes = response_at(used, theta, seen, seed)
    if noise:
        outputs = _observations(response, rng)
        marks = _marked_as_exact(prune_unused(model), used, seen)
        sheet.columns.update(marks.columns)
        notes += marks.notes
    else:
        outputs |= {output.name: unlinked(law.link, outputs[output.name]) for output, law in model.scored}
    seen_by_rules = {variable.name for variable in used.inputs}
    for output in written:
        own = (cells if noise else output_cells)(output, outputs[output.name])
        sheet.columns.update(dict.fromkeys(references(*reversed(_columns_of(output))), own))
    for variable in (v for v in model.inputs if v.name in references(model.repeats) and v.name not in seen_by_rules):
        sheet.columns.update(dict.fromkeys(references(variable.column), cells(variable, np.ones(len(seen.rows)))))
    return replace(sheet, notes=(*sheet.notes, *notes)), theta


def _columns_of(output: Output) -> tuple[Expr, ...]:
    """What the output is read from. A simulated value is exact, so it is both ends of a CENSORED BETWEEN."""
    return output.column.operands if is_between(output) and isinstance(output.column, Apply) else (output.column,)


def _observations(response: Response, rng: np.random.Generator) -> dict[str, Array]:
    """One simulated observation of each scored output on each row, drawn from its likelihood."""
    result = {}
    for output, likelihood in response.model.scored:
        raise_errors(argument_faults(response.model, output, likelihood, response.seen))
        try:
            result[output.name] = response.distribution(output).sample(rng)[0]
            finite = np.isfinite(result[output.name]).all()
        except ValueError:
            finite = False
        if not finite:
            family = with_article(likelihood.family.name)
            message = f"these parameters give {output.name} a mean or a spread that {family} cannot have"
            remedy = f"choose others with {setting('set')}, or narrow their priors"
            raise FuzzylangError(error(message, likelihood.span, remedy))
    return result


def _marked_as_exact(model: Model, used: Model, seen: Observations) -> Sheet:
    """Indicator columns that mark every row as uncensored, since a model does not say when observation stops."""
    censored = [(output, law) for output, law in model.scored if law.conditions]
    if not censored:
        return Sheet({}, ())
    taken = set(references(*(variable.column for variable in (*used.inputs, *model.outputs))))
    tested = {clause.variable for _, law in censored for condition in law.conditions for clause in clauses(condition)}
    flags = [v for v in model.inputs if v.name in tested - {other.name for other in used.inputs}]
    headers = [v.column.name for v in flags if isinstance(v.column, Ref) and v.column.name not in taken]
    choices = [range(len(v.levels)) or [x for x in (0, 1, *(v.range or ())) if _allows(v, x)] for v in flags]
    names, span = listing((output.name for output, _ in censored), "and"), censored[0][1].span
    for choice in islice(product(*choices), 1000 if len(set(headers)) == len(flags) else 0):
        chosen = {v.name: np.full(len(seen.rows), float(x)) for v, x in zip(flags, choice, strict=True)}
        values = {**seen.values, **chosen}
        if not any(np.any(evaluation.holds(model, c, values)) for _, law in censored for c in law.conditions):
            message = f"no simulated value of {names} is censored, since the model does not say when watching stops"
            note = warning(message, span, "to mimic a trial that ends, cut the values at its end and mark those rows")
            return Sheet({h: cells(v, chosen[v.name]) for h, v in zip(headers, flags, strict=True)}, (note,))
    message = f"simulate draws the true values of {names}, and has no column in which to mark them as not CENSORED"
    raise FuzzylangError(error(message, span, "censor by a column of its own, as in WHEN failed IS no, or remove that"))


def _allows(variable: Variable, value: float) -> bool:
    return variable.range is None or variable.range[0] <= value <= variable.range[1]


def _parameters(model: Model, given: Mapping[str, float], rng: np.random.Generator) -> dict[str, float]:
    """The given parameter values, and for the others a prior draw that keeps every shape and ordering valid."""
    raise_errors(
        error(
            f"the prior of {p.name} depends on observed data",
            p.span,
            f"add {assignment(p.name)}, or give the output a range",
        )
        for p in model.parameters
        if p.prior.relative_to and p.name not in given
    )
    draws = 4000
    theta = draw(model, draws, rng) | {
        name: np.full(draws, given[name]) for name in model.parameter_names if name in given
    }
    places = {parameter.name: parameter.span for parameter in model.parameters}
    pairs = (pair for group in model.sorted_groups for pair in pairwise(name for name in group if name in places))
    valid = np.ones(draws, bool)
    for ordering in [
        *shape_orderings((*model.inputs, *model.outputs)),
        *(Ordering(Ref(a), Ref(b), places[b]) for a, b in pairs),
    ]:
        valid &= holds(ordering, theta)
        if not valid.any():
            message = f"the values of {setting('set')} put this out of order"
            raise FuzzylangError(error(message, ordering.span, "corners rise from left to right"))
    return {name: float(values[valid.argmax()]) for name, values in theta.items()}


def _drawn_inputs(model: Model, used: Model, rows: int, rng: np.random.Generator) -> tuple[Sheet, Observations]:
    raise_errors(
        error(
            f"there is no way to draw {v.name}",
            v.span,
            f"take the inputs from a file with {setting('data')}" + ("" if v.range else ", or give it a range"),
        )
        for v in used.inputs
        if not (_is_drawable(v) or v.is_grouping)
    )
    trials = {name for _, law in model.scored for name in references(law.argument(TRIALS))}
    drawn: dict[str, Array] = {}
    columns, values = {}, {}
    for variable in filter(_is_drawable, model.inputs):
        assert variable.range
        header, (low, high) = next(references(variable.column)), variable.range
        if header not in drawn:
            if variable.levels:
                drawn[header] = rng.integers(len(variable.levels), size=rows).astype(float)
            elif variable.name in trials:
                drawn[header] = np.floor(rng.uniform(np.ceil(low), np.floor(high) + 1, rows))
            else:
                drawn[header] = rng.uniform(low, high, rows)
            readers = [v for v in used.inputs if v.column == variable.column]
            if readers and all(reader.optional for reader in readers):
                drawn[header][rng.random(rows) < _SHARE_MISSING] = np.nan
            columns[header] = cells(variable, drawn[header])
        values[variable.name] = drawn[header]
    for group in (variable for variable in used.inputs if variable.is_grouping):
        header = next(references(group.column))
        if header not in drawn:  # There are about as many groups as each has rows.
            drawn[header] = (rng.permutation(rows) % math.ceil(math.sqrt(rows)) + 1).astype(float)
            columns[header] = [f"group {code:.0f}" for code in drawn[header]]
        values[group.name] = drawn[header]
    return Sheet(columns, ()), Observations("the simulated rows", np.arange(2, rows + 2), values)


def _given_inputs(used: Model, table: Table, rows: int | None, rng: np.random.Generator) -> tuple[Sheet, Observations]:
    """Inputs from a table: its own rows, or `rows` of them drawn with replacement."""
    scales = select([(table, used.inputs)]).observations[0].percent
    sources = {
        name: Variable(name, v.span, Ref(name), levels=v.levels, optional=v.optional, percent=scales.get(v.name))
        for v in used.inputs
        if not v.is_grouping
        for name in references(v.column)
    }
    selection = select([(table, used.inputs), (table, list(sources.values()))])
    notes: list[Diagnostic] = [*selection.notes, *dropped_notes(selection, table.name, "are left out")]
    chosen = slice(None) if rows is None else rng.integers(int(selection.kept.sum()), size=rows)
    seen, raw = (observations.subset(chosen) for observations in selection.observations)
    columns = {name: cells(source, raw.values[name]) for name, source in sources.items()}
    for group in (variable for variable in used.inputs if variable.is_grouping):
        labels = np.array(group_cells(table, group), dtype=object)[selection.kept][chosen]
        columns.setdefault(next(references(group.column)), labels.tolist())
    return Sheet(columns, tuple(notes), int(selection.kept.sum())), seen
