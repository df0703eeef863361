"""Reading and checking the rows to predict. They need no outcomes, no censoring indicators and no groups."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fuzzylang.arrays import Values
from fuzzylang.data.labels import word_codes
from fuzzylang.data.observations import Observations, Selection, dropped_notes, select
from fuzzylang.data.table import Table
from fuzzylang.diagnostics import Diagnostic, number, rows_phrase, warning
from fuzzylang.fitting.binding import BoundModel
from fuzzylang.model.expressions import Ref, references
from fuzzylang.model.parts import Likelihood, Model, Variable
from fuzzylang.model.usage import prune_unused

INCOMPLETE = "an input is missing"


@dataclass(frozen=True)
class NewRows:
    observations: list[Observations]  # For each model, of the rows that all can predict.
    kept: Values  # Which rows of the table those are.
    reasons: Values  # For each row of the table, why it has no prediction, or "".
    notes: list[Diagnostic]


def uncensored(model: Model, is_truncated: bool = False) -> Model:
    """The model for cases taken singly: without censoring, repeats or correlation, or the parts that only those use."""

    def alone(law: Likelihood) -> Likelihood:
        law = law if is_truncated else replace(law, floor=None, ceiling=None)
        return replace(law, right_censored=None, left_censored=None, ends=(), repeats=None, order=None, rho=None)

    outputs = tuple(replace(o, likelihood=o.likelihood and alone(o.likelihood)) for o in model.outputs)
    return prune_unused(replace(model, outputs=outputs))


def _inputs(model: Model, table: Table) -> list[Variable]:
    """The inputs that prediction needs, and any groups, truncations and repeats that the table has."""
    needed = {variable.name: variable for variable in uncensored(model).inputs if not variable.is_grouping}
    extras = {name for _, law in model.scored for name in (law.group, *references(law.floor, law.ceiling, law.repeats))}
    present = (v for v in model.inputs if v.name in extras and all(map(table.matches, references(v.column))))
    return [*needed.values(), *(replace(v, optional=True) for v in present if v.name not in needed)]


def _filled(model: Model, seen: Observations) -> Observations:
    empty = {variable.name: np.full(len(seen.rows), np.nan) for variable in model.inputs}
    return replace(seen, values=empty | dict(seen.values), are_new=True)


def select_inputs(models: Sequence[Model], table: Table) -> Selection:
    """Read each model's inputs. One that prediction does not need is NaN, and a value it cannot take is an error."""
    selection = select([(table, _inputs(model, table)) for model in models])
    return replace(selection, observations=tuple(map(_filled, models, selection.observations)))


def new_rows(models: Sequence[Model], table: Table) -> NewRows:
    """Like `select_inputs`, but a value that a model cannot take drops only its row, provided other rows remain."""
    wanted = [[*_inputs(model, table), *(v for v in model.inputs if v.is_order)] for model in models]
    readable, strays = _without_strange_words(table, [variable for inputs in wanted for variable in inputs])
    # With CLAMP, a value is read as it stands, in range or not.
    selection = select([(readable, [replace(v, clamp=True) for v in inputs]) for inputs in wanted])
    for inputs, seen in zip(wanted, selection.observations, strict=True):
        for reason, outside in _outside_ranges(inputs, seen):
            strays[reason] = np.isin(table.rows, seen.rows[outside])
    reasons, notes = np.where(selection.kept, "", INCOMPLETE).astype(object), list(selection.notes)
    for reason, rows in strays.items():
        reasons[rows] = reason
        message = f"{reason}, so there is no prediction in {rows_phrase(np.asarray(table.rows)[rows].tolist())}"
        remedy = "correct the data, or extend the model to such cases and refit it"
        cells = (str(column[rows.argmax()]) for column in table.columns)
        notes.append(warning(message, table.name, remedy + table.encoding_advice(*cells)))
    kept = reasons == ""
    if not kept.any():
        select([(table, inputs) for inputs in wanted])  # It raises the error that says why.
    gaps = set(np.asarray(table.rows)[reasons == INCOMPLETE].tolist())
    dropped = (replace(entry, rows=tuple(row for row in entry.rows if row in gaps)) for entry in selection.dropped)
    incomplete = replace(selection, kept=reasons != INCOMPLETE, dropped=tuple(d for d in dropped if d.rows))
    notes += dropped_notes(incomplete, table.name, "have no prediction")
    pairs = zip(models, selection.observations, strict=True)
    return NewRows([_filled(model, seen.subset(kept[selection.kept])) for model, seen in pairs], kept, reasons, notes)


def _without_strange_words(table: Table, variables: Sequence[Variable]) -> tuple[Table, dict[str, Values]]:
    """The table with unknown levels and categories emptied, and a mask of the affected rows for each reason."""
    readable, strays = table, dict[str, Values]()
    for variable in variables:
        if variable.levels and isinstance(variable.column, Ref) and table.matches(variable.column.name):
            k = table.find(variable.column.name, variable.span)
            if (strange := word_codes(table, k, variable.levels) < 0).any():
                readable = readable.emptied(k, strange.tolist())
                reason = f"{variable.name} is not one of its {variable.keyword}"
                strays[reason] = strange | strays.get(reason, False)
    return readable, strays


def _outside_ranges(inputs: Sequence[Variable], seen: Observations) -> Iterator[tuple[str, Values]]:
    for variable in inputs:
        if variable.range and not variable.clamp:
            (low, high), values = variable.range, seen.values[variable.name]
            if (outside := (values < low) | (values > high)).any():
                yield f"{variable.name} is outside its range [{number(low, 15)}, {number(high, 15)}]", outside


def in_new_group(bound: BoundModel, seen: Observations) -> Values:
    """For each row, whether its group is absent from the fitted rows. All False if the model has no groups."""
    group = next((variable.name for variable in bound.model.inputs if variable.is_grouping), None)
    return ~np.isin(seen.values[group], bound.observations.values[group]) if group else np.zeros(len(seen.rows), bool)


def beyond_the_data(bound: BoundModel, seen: Observations) -> Values:
    """For each row, whether the rules extrapolate: an input that is clamped or has no range is beyond the data."""
    is_beyond = np.zeros(len(seen.rows), bool)
    for variable in uncensored(bound.model).inputs if bound.model.rules else ():
        fitted, x = bound.observations.known(variable.name), seen.values[variable.name]
        if (variable.clamp or not variable.range) and not (variable.levels or variable.is_grouping) and len(fitted):
            is_beyond |= (x < fitted.min()) | (x > fitted.max())
    return is_beyond
