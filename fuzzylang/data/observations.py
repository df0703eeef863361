"""Reads the values of models' variables from a table, on the rows that every compared model can use."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from fuzzylang.arrays import Array, Values
from fuzzylang.data.dates import DAY_NUMBERS, are_day_numbers
from fuzzylang.data.labels import Groups, group_codes
from fuzzylang.data.numbers import Column, numbers, percent_note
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
from fuzzylang.graph.evaluation import evaluate
from fuzzylang.model.expressions import Apply, Expr, Ref, references
from fuzzylang.model.parts import Output, Variable, origin_of


@dataclass(frozen=True, eq=False)
class Observations:
    source: str
    rows: Values  # The rows' numbers in the source.
    values: Mapping[str, Array]  # By variable.
    columns: Mapping[str, str] = field(default_factory=dict)  # The headers behind each variable.
    percent: Mapping[str, str] = field(default_factory=dict)  # The scale of each variable read from percentages.
    groups: Groups | None = None  # The code of each label, where the rows are grouped.
    earlier: "Observations | None" = None  # Under CORRELATED ALONG, the row that each goes on from.
    are_new: bool = False  # The rows are to be predicted, so only a truncation that they hold applies to them.

    def stacked(self, variables: Sequence[Variable]) -> Array:
        """The values as a matrix of variables by rows."""
        return np.array([self.values[v.name] for v in variables], dtype=float).reshape(len(variables), len(self.rows))

    def known(self, name: str) -> Array:
        """A variable's values, less those that are missing."""
        return np.asarray(self.values[name][~np.isnan(self.values[name])])

    def subset(self, kept: Values) -> "Observations":
        values = {name: column[kept] for name, column in self.values.items()}
        return replace(self, rows=self.rows[kept], values=values, earlier=self.earlier and self.earlier.subset(kept))

    def fault(self, name: str, faulty: Values, complaint: str, remedy: str) -> list[Diagnostic]:
        """An error that names the rows where `faulty` is true, if there are any."""
        indices = np.flatnonzero(np.broadcast_to(faulty, len(self.rows)))
        if not len(indices):
            return []
        shown_name = origin_of(name) if name.endswith(" (end)") else name
        message = f"{shown_name} {complaint} in {rows_phrase(self.rows[indices].tolist())}"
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
    repeats: Values = 1  # How often each kept row stands in the observations.

    @property
    def places(self) -> Values:
        """The index in the table of each observed row."""
        return np.repeat(np.flatnonzero(self.kept), self.repeats)


class _Origin(NamedTuple):
    """A column, and how it is read."""

    table: Table
    column: int
    levels: tuple[str, ...] | None  # None for the labels of groups.
    groups: tuple[tuple[str, float], ...]  # The group codes that a fit already knows.

    @property
    def header(self) -> str:
        return self.table.headers[self.column]

    def read(self, keyword: str) -> Column:
        if self.levels is not None:
            return numbers(self.table, self.column, self.levels, keyword)
        codes, groups = group_codes(self.table, self.column, dict(self.groups))
        return Column(codes, groups=groups)


class _Located(NamedTuple):
    """A variable, with the column behind each name in its FROM."""

    variable: Variable
    origins: dict[str, _Origin]


def _lacking(column: Expr, cells: Mapping[str, Array]) -> Values:
    """The rows on which a variable has no value. One that is either of two ends needs only one of them."""
    if isinstance(column, Apply) and column.operator == "either":
        return np.logical_and(*(_lacking(end, cells) for end in column.operands))
    return np.any([np.isnan(cells[name]) for name in references(column)], axis=0)


def select(requests: Sequence[tuple[Table, Sequence[Variable]]]) -> Selection:
    """Read each set of variables from its table. A row where any set lacks a needed value is left out for all.

    An optional variable is NaN where its cell is empty. The tables are equally long.
    """
    errors: list[Diagnostic] = []
    located, columns = _read(requests, errors)
    notes = [note for table, _ in requests for note in table.notes]
    notes += [note for column in columns.values() if column.kind != "percentages" for note in column.notes]
    kept, dropped = np.ones(len(requests[0][0].rows), bool), []
    for table, lacking, reason in _gaps(located, columns):
        if lacking.any():
            kept &= ~lacking
            dropped.append(Dropped(tuple(np.asarray(table.rows)[lacking].tolist()), reason))
    observations = [
        _observed(table, variables, columns, kept, notes, errors)
        for (table, _), variables in zip(requests, located, strict=True)
    ]
    raise_errors(errors)
    return Selection(tuple(observations), kept, tuple(dict.fromkeys(dropped)), tuple(dict.fromkeys(notes)))


def _read(
    requests: Sequence[tuple[Table, Sequence[Variable]]], errors: list[Diagnostic]
) -> tuple[list[list[_Located]], dict[_Origin, Column]]:
    """The readable variables of each request, and their columns. Each column is read, and reported on, once."""
    located, columns, tried = list[list[_Located]](), dict[_Origin, Column](), set[_Origin]()
    for table, variables in requests:
        located.append([])
        for variable in variables:
            levels, origins = None if variable.is_grouping else variable.levels, {}
            groups = tuple((variable.groups or {}).items())
            for name in references(variable.column):
                with collecting(errors):
                    origins[name] = origin = _Origin(table, table.find(name, variable.span), levels, groups)
                    if origin not in tried:
                        tried.add(origin)
                        columns[origin] = origin.read(variable.keyword)
            if all(origins.get(name) in columns for name in references(variable.column)):
                located[-1].append(_Located(variable, origins))
    return located, columns


def _gaps(
    located: Sequence[Sequence[_Located]], columns: Mapping[_Origin, Column]
) -> Iterator[tuple[Table, Values, str]]:
    """Each set of a table's rows that cannot be used, with the reason."""
    measured = [own for own in chain(*located) if not own.variable.optional and not is_between(own.variable)]
    needed = {origin for own in measured for origin in own.origins.values()}
    for origin in (origin for origin in columns if origin in needed):
        yield origin.table, np.isnan(columns[origin].values), f"no value for {origin.header}"
    for variables in located:
        outcomes = [own for own in variables if isinstance(own.variable, Output)]
        if len(outcomes) > 1 or any(is_between(own.variable) for own in outcomes):
            lacking = [
                _lacking(v.column, {name: columns[at].values for name, at in own.items()}) for v, own in outcomes
            ]
            yield next(iter(outcomes[0].origins.values())).table, np.all(lacking, axis=0), "no outcome"


def is_between(variable: Variable) -> bool:
    return isinstance(variable, Output) and bool(variable.likelihood and variable.likelihood.ends)


def _observed(
    table: Table,
    variables: Sequence[_Located],
    columns: Mapping[_Origin, Column],
    kept: Values,
    notes: list[Diagnostic],
    errors: list[Diagnostic],
) -> Observations:
    values, headers, scales, known = {}, {}, {}, {}
    for variable, origins in variables:
        own = {name: columns[origin] for name, origin in origins.items()}
        cells = {name: column.values[kept] for name, column in own.items()}
        scale = next((column.percent for column in own.values() if column.percent), None)
        if unscaled := [name for name, column in own.items() if column.kind == "percentages"]:
            fractions = cells | {name: cells[name] / 100 for name in unscaled}
            scale = variable.percent or _scale(variable, cells, fractions)
            cells = fractions if scale == "fraction" else cells
            notes += [percent_note(table, origins[name].column, scale) for name in unscaled]
        if scale:
            scales[variable.name] = scale
        known[variable.name] = ~_lacking(variable.column, cells)
        worked_out = _without_rounding(variable, evaluate(variable.column, cells))
        values[variable.name] = np.where(known[variable.name], worked_out, np.nan)
        headers[variable.name] = listing((origin.header for origin in origins.values()), "and")
    groups = next(filter(None, (columns[origin].groups for _, own in variables for origin in own.values())), None)
    observed = Observations(table.name, np.asarray(table.rows)[kept], values, headers, scales, groups)
    for variable, _ in variables:
        errors += _faults(variable, observed.subset(known[variable.name]) if variable.optional else observed)
    return observed


def _scale(variable: Variable, whole: Mapping[str, Array], fractions: Mapping[str, Array]) -> str:
    """The scale for percentages: "whole" unless only fractions fit. A stray 120% in [0, 100] does not change it."""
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
