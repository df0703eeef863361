"""Several tables as one, with their columns matched by name."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, combinations
from typing import Any

import numpy as np

from fuzzylang.arrays import Values
from fuzzylang.data.table import MOST_CELLS, MOST_ROWS, ROWS_APART, StackedRow, Table, too_large
from fuzzylang.diagnostics import FuzzylangError, error


def stacked(tables: Sequence[Table]) -> Table:
    """A column that some lack is an error only for a model that reads it."""
    if not tables:
        raise FuzzylangError(error("the list of data is empty", None, "give at least one file or table"))
    if len(tables) == 1:
        return tables[0]
    parts = [part for table in tables for part in table.parts or [table]]
    parts = [part if part.is_file else replace(part, name=f"table {k}") for k, part in enumerate(parts, 1)]
    for one, other in combinations(parts, 2):
        if one.is_file and (one.sha256, one.reading.sheet) == (other.sha256, other.reading.sheet):
            message = (
                f"{one.name} is given twice" if one.name == other.name else f"{other.name} is a copy of {one.name}"
            )
            raise FuzzylangError(error(message, other.name, "leave one out, or its rows would count twice"))
    headers: list[str] = []
    for part in sorted(parts, key=lambda part: bool(part.guess)):  # Names are surest in Unicode.
        known = {k for header in headers for k in part.matches(header)}
        headers += [header for k, header in enumerate(part.headers) if k not in known]
    name, size = " + ".join(part.name for part in parts), sum(len(part.rows) for part in parts)
    if size > MOST_ROWS or size * len(headers) > MOST_CELLS:
        raise too_large(name)
    columns = tuple(tuple(chain.from_iterable(_cells(part, header) for part in parts)) for header in headers)
    numbers = [k * ROWS_APART + row for k, part in enumerate(parts) for row in part.rows]
    rows: Any = named_rows(numbers, [part.name for part in parts])
    notes = tuple(note for part in parts for note in part.notes)
    left_out = tuple(lines for part in parts for lines in part.left_out)
    return Table(name, tuple(headers), columns, rows, parts[0].reading, notes, parts=tuple(parts), left_out=left_out)


def named_rows(numbers: Sequence[int], files: Sequence[str]) -> Values:
    """An array of objects, so that the rows keep their files' names through any selection."""
    return np.fromiter((StackedRow.of(n, files[n // ROWS_APART]) for n in numbers), dtype=object)


def _cells(part: Table, header: str) -> Sequence[Any]:
    found = part.matches(header)
    return part.columns[found[0]] if found else [None] * len(part.rows)
