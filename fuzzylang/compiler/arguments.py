"""What a caller passes to a kernel, as arrays in the kernel's own order."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fuzzylang.arrays import Array, widened
from fuzzylang.data.labels import group_codes
from fuzzylang.data.numbers import numbers
from fuzzylang.data.sources import read_table
from fuzzylang.data.table import Table
from fuzzylang.diagnostics import count, listing
from fuzzylang.graph.evaluation import evaluate
from fuzzylang.model.expressions import Apply, Expr, Ref, references
from fuzzylang.model.parts import Variable


def _numbers(given: Any, what: str) -> Array:
    try:
        return np.asarray(widened(np.asarray(given)), dtype=np.float64)
    except (TypeError, ValueError):
        raise TypeError(f"{what} must be an array of numbers") from None


def _contiguous(array: Array) -> Array:
    return array if array.flags.carray else np.array(array, order="C")


def _by_name(given: Any) -> Mapping[str, Any] | None:
    """The parts of a dict, a DataFrame, a structured array, or a Series that is labelled with words."""
    if isinstance(given, Mapping):
        return given
    names = getattr(getattr(given, "dtype", None), "names", None) or getattr(given, "columns", None)
    if names is None and hasattr(given, "keys"):
        names = given.keys()
    if names is None or not any(isinstance(name, str) for name in names):
        return None
    return {name: given[name] for name in names}


def parameter_array(given: Any, what: str, names: Sequence[str]) -> Array:
    """One vector of parameters, or draws by parameters."""
    named = _by_name(given)
    if named is not None and (isinstance(given, Mapping) or not named.keys().isdisjoint(names)):
        if missing := [name for name in names if name not in named]:
            raise ValueError(f"{what} has no value for {listing(missing, 'or')}")
        columns = np.broadcast_arrays(*(_numbers(named[name], what) for name in names))
        given = np.stack(columns, axis=-1) if columns else []
    array = _contiguous(_numbers(given, what))
    if array.ndim not in (1, 2) or array.shape[-1] != len(names):
        wanted = f"{count(len(names), 'number')} ({listing(names)})"
        raise ValueError(f"{what} must hold {wanted}, but its shape is {array.shape}")
    return array


def column_array(given: Any, what: str, variables: Sequence[Variable]) -> tuple[Array, bool]:
    """Variables by rows, and whether it was given as a single row."""
    named = _by_name(given)
    if named is not None and variables:
        is_row = all(np.ndim(values) == 0 for values in named.values())
        table = read_table({name: [values] for name, values in named.items()} if is_row else named)
        sources = [_source(variable, table, what) for variable in variables]
        if isinstance(given, Mapping) or any(source is not None for source in sources):
            return _named_columns(table, variables, sources, what), is_row
    array = _numbers(given, what)
    if array.ndim == 2 and array.shape[1] == len(variables):
        return _contiguous(array.T), False
    if array.ndim == 1 and len(variables) == 1:
        return _contiguous(array[None]), False
    if array.ndim <= 1 and array.size == len(variables):
        return _contiguous(array.reshape(-1, 1)), True
    wanted = f"rows by {count(len(variables), 'column')} ({listing(variable.name for variable in variables)})"
    raise ValueError(f"{what} must be {wanted}, but its shape is {array.shape}")


def _source(variable: Variable, table: Table, what: str) -> Expr | None:
    """The variable in terms of the table's columns: as its FROM says, or else under its own name."""
    read = list(references(variable.column))
    if not all(map(table.matches, read)):
        return Ref(variable.name) if table.matches(variable.name) else None
    if isinstance(variable.column, Apply) and any(table.matches(n) == table.matches(variable.name) for n in read):
        raise ValueError(
            f"the column {variable.name} of {what} could hold the values before or after its FROM: "
            "pass the values after it as an array, or give the variable a name of its own"
        )
    return variable.column


def _named_columns(table: Table, variables: Sequence[Variable], sources: Sequence[Expr | None], what: str) -> Array:
    if missing := [variable.name for variable, source in zip(variables, sources, strict=True) if source is None]:
        raise ValueError(f"{what} has no column for {listing(missing, 'or')}: its columns are {listing(table.headers)}")
    columns = [
        evaluate(source, {name: _column(table, name, variable) for name in references(source)})
        for variable, source in zip(variables, sources, strict=True)
        if source is not None
    ]
    return np.array(columns, dtype=float)


def _column(table: Table, name: str, variable: Variable) -> Array:
    """Levels may be given as their words or, where no word is itself a number, as 0, 1, 2."""
    place, levels = table.find(name, None), variable.levels
    if variable.is_grouping:
        return group_codes(table, place)[0]
    has_words = bool(levels) and any(isinstance(cell, str | bool | np.bool_) for cell in table.columns[place])
    are_words = has_words or any(level[:1].isdigit() for level in levels)
    column = numbers(table, place, levels if are_words else (), variable.keyword)
    return column.values / 100 if column.kind == "percentages" and variable.percent == "fraction" else column.values
