"""The values of a model's variables in a table, on rows that every compared model can use."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from fuzzylang.arrays import Array, Values
from fuzzylang.data.dates import DAY_NUMBERS, are_day_numbers
from fuzzylang.data.numbers import labels, numbers, percent_note
from fuzzylang.data.table import Table, row_place
from fuzzylang.diagnostics import (
    Diagnostic,
    FuzzylangError,
    collecting,
    count,
    error,
    listing,
    number,
    raise_errors,
    rows_phrase,
    warning,
)
from fuzzylang.diagnostics.settings import setting
from fuzzylang.interpreter.expressions import evaluate
from fuzzylang.model.expressions import Ref, references
from fuzzylang.model.parts import Output, Variable


@dataclass(frozen=True, eq=False)
class Observations:
    source: str
    rows: Values  # Their numbers in the source.
    values: Mapping[str, Array]  # By variable.
    columns: Mapping[str, str] = field(default_factory=dict)  # The headers behind each variable.
    percent: Mapping[str, str] = field(default_factory=dict)  # The scale of each that was read from percentages.

    def stacked(self, variables: Sequence[Variable]) -> Array:
        """The values as a matrix of variables by rows."""
        return np.array([self.values[v.name] for v in variables], dtype=float).reshape(len(variables), len(self.rows))

    def known(self, name: str) -> Array:
        """A variable's values, less those that are missing."""
        return np.asarray(self.values[name][~np.isnan(self.values[name])])

    def subset(self, kept: Values) -> "Observations":
        values = {name: column[kept] for name, column in self.values.items()}
        return replace(self, rows=self.rows[kept], values=values)

    def fault(self, name: str, faulty: Values, complaint: str, remedy: str) -> list[Diagnostic]:
        """An error that names the rows where `faulty` is true, if there are any."""
        indices = np.flatnonzero(np.broadcast_to(faulty, len(self.rows)))
        if not len(indices):
            return []
        message = f"{name} {complaint} in {rows_phrase(self.rows[indices].tolist())}"
        shown = self.values[name][indices[:4]]
        if np.isfinite(shown).all():
            message += f": {listing(number(value, 15) for value in shown)}{' ...' if len(indices) > 4 else ''}"
        place = f"{row_place(self.source, self.rows[indices[0]])}, column {self.columns.get(name, name)}"
        return [error(message, place, remedy)]


@dataclass(frozen=True)
class Dropped:
    rows: tuple[int, ...]
    reason: str


@dataclass(frozen=True)
class Selection:
    observations: tuple[Observations, ...]  # One for each set of variables, all on the same rows.
    kept: Values  # Which rows of the table they are.
    dropped: tuple[Dropped, ...]
    notes: tuple[Diagnostic, ...]


def select(requests: Sequence[tuple[Table, Sequence[Variable]]]) -> Selection:
    """Read each set of variables, leaving out for all the rows where any lacks a value that it needs.

    An optional variable is NaN where its cell is empty. The tables are equally long.
    """
    errors: list[Diagnostic] = []
    notes = [note for table, _ in requests for note in table.notes]
    read: dict[tuple[Table, int, tuple[str, ...] | None], Array] = {}
    located, needed, percentages, chosen = [], set(), set(), {}
    for table, variables in requests:
        keys = {}
        for variable in variables:
            for name in references(variable.column):
                with collecting(errors):
                    words = None if variable.is_grouping else variable.levels
                    key = keys[variable.name, name] = table, table.find(name, variable.span), words
                    needed.update([] if variable.optional else [key])
                    if key not in read:
                        read[key] = np.empty(0)  # So that a faulty column is read, and reported, once.
                        column = labels(table, key[1]) if words is None else numbers(table, key[1], words)
                        read[key], chosen[key] = column.values, column.percent
                        if column.kind == "percentages":
                            percentages.add(key)
                        else:
                            notes += column.notes
        located.append(keys)
    kept = np.ones(len(requests[0][0].rows), bool)
    dropped = []
    for (table, column_number, levels), values in read.items():
        if (table, column_number, levels) in needed and np.isnan(values).any():
            kept &= ~np.isnan(values)
            rows = tuple(np.asarray(table.rows)[np.isnan(values)].tolist())
            dropped.append(Dropped(rows, f"no value for {table.headers[column_number]}"))
    for (table, variables), keys in zip(requests, located, strict=True):
        outcomes = [[keys.get((v.name, n)) for n in references(v.column)] for v in variables if isinstance(v, Output)]
        if len(outcomes) > 1 and not errors:
            has_none = np.all([np.isnan([read[key] for key in own if key]).any(axis=0) for own in outcomes], axis=0)
            kept &= ~has_none
            dropped += (
                [Dropped(tuple(np.asarray(table.rows)[has_none].tolist()), "no outcome")] if has_none.any() else []
            )
    observations = []
    for (table, variables), keys in zip(requests, located, strict=True):
        values_of, headers, empty, scales = {}, {}, {}, dict[str, str]()
        for variable in variables:
            own = {name: keys.get((variable.name, name)) for name in references(variable.column)}
            columns = {name: read[key][kept] for name, key in own.items() if key and len(read[key])}
            if len(columns) == len(own):
                empty[variable.name] = np.isnan(list(columns.values())).any(axis=0)
                if given := next(filter(None, (chosen[key] for key in own.values() if key)), None):
                    scales[variable.name] = given
                if shares := {name: key for name, key in own.items() if key and key in percentages}:
                    fractions = columns | {name: columns[name] / 100 for name in shares}
                    scale = scales[variable.name] = variable.percent or _scale(variable, columns, fractions)
                    columns = fractions if scale == "fraction" else columns
                    notes += [percent_note(table, key[1], scale) for key in shares.values()]
                values = _without_rounding(variable, evaluate(variable.column, columns))
                values_of[variable.name] = np.where(empty[variable.name], np.nan, values)
                headers[variable.name] = listing((table.headers[key[1]] for key in own.values() if key), "and")
        observations.append(Observations(table.name, np.asarray(table.rows)[kept], values_of, headers, scales))
        for variable in (variable for variable in variables if variable.name in values_of):
            errors += _faults(
                variable, observations[-1].subset(~empty[variable.name]) if variable.optional else observations[-1]
            )
    raise_errors(errors)
    return Selection(tuple(observations), kept, tuple(dict.fromkeys(dropped)), tuple(dict.fromkeys(notes)))


def _scale(variable: Variable, whole: Mapping[str, Array], fractions: Mapping[str, Array]) -> str:
    """12% is 12, unless only fractions fit. A stray 120% does not make fractions of a column in [0, 100]."""
    low, high = variable.range or (-np.inf, np.inf)

    def misfits(columns: Mapping[str, Array]) -> int:
        values = _without_rounding(variable, evaluate(variable.column, columns))
        law = variable.likelihood if isinstance(variable, Output) else None
        is_impossible = law is not None and law.support.excludes(values) & ~np.isnan(values)
        return int(np.sum((values < low) | (values > high) | is_impossible))

    is_for_shares = variable.range is None or max(abs(low), abs(high)) <= 5
    strays = 0 if is_for_shares else np.count_nonzero(np.nan_to_num(evaluate(variable.column, whole))) / 2
    return "fraction" if misfits(whole) > max(misfits(fractions), strays) else "whole"


def _without_rounding(variable: Variable, values: Array) -> Array:
    """A value that only rounding has put past an end of its range, as 0.1 + 0.2 is past 0.3, is at that end."""
    if variable.range is None:
        return values
    low, high = variable.range
    # Anything more shows in 15 digits. The second part allows for a difference that should be 0.
    below, above = (max(1e-14 * abs(end), 1e-12 * min(high - low, 1.0)) for end in (low, high))
    return np.where((low - below <= values) & (values <= high + above), np.clip(values, low, high), values)


def _faults(variable: Variable, observations: Observations) -> list[Diagnostic]:
    values = observations.values[variable.name]
    if not isinstance(variable.column, Ref) and not np.isfinite(values).all():
        remedy = "its FROM takes the log or root of too small a number, or divides by zero; log(1 + x) allows a zero"
        return observations.fault(variable.name, ~np.isfinite(values), "cannot be worked out", remedy)
    if variable.range is None or variable.clamp or isinstance(variable, Output) or not len(values):
        return []
    low, high = variable.range
    wider = f"[{number(min(low, values.min()), 15)}, {number(max(high, values.max()), 15)}]"
    remedy = f"correct the data, widen the range at {variable.span} to {wider}, or add CLAMP to use its nearest end"
    if observations.percent.get(variable.name) == "whole":
        remedy += f". If 12% should be 0.12, add {setting('percent', 'fraction')}"
    if 1800 <= low <= high <= 2200 and are_day_numbers(values):
        remedy = f"these look like a spreadsheet's day numbers: {DAY_NUMBERS}"
    complaint = f"is outside its range [{number(low, 15)}, {number(high, 15)}]"
    return observations.fault(variable.name, (values < low) | (values > high), complaint, remedy)


def dropped_notes(selection: Selection, source: str, consequence: str) -> list[Diagnostic]:
    if not selection.dropped:
        return []
    reasons = "; ".join(f"{entry.reason} in {rows_phrase(entry.rows)}" for entry in selection.dropped)
    lost = int((~selection.kept).sum())
    message = f"{lost:,} of {count(len(selection.kept), 'row')} {consequence}: {reasons}"
    if not selection.kept.any():
        raise FuzzylangError(error(f"no row is complete: {reasons}", source, "fill them in, or use fewer columns"))
    return [warning(message, source, "fill in the missing values to use them")]
