"""A column that groups or orders the rows, and that no model need read."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fuzzylang.arrays import Array, Values
from fuzzylang.data.labels import group_codes
from fuzzylang.data.numbers import numbers
from fuzzylang.data.table import Table
from fuzzylang.diagnostics import FuzzylangError, error, number, rows_phrase


@dataclass(frozen=True, eq=False)
class Key:
    name: str
    values: Array  # Codes for groups, or numbers that give an order.
    texts: Sequence[str]  # As the cells have them.


def key_column(table: Table, name: str, kept: Values, is_order: bool) -> Key:
    """The column on the rows that `kept` marks, each of which must have a value."""
    column, indices = table.find(name, None), np.flatnonzero(kept)
    values = (numbers(table, column).values if is_order else group_codes(table, column)[0])[indices]
    if len(empty := indices[np.isnan(values)]):
        message = f"{table.headers[column]} is empty in {rows_phrase([table.rows[i] for i in empty])}"
        remedy = f"every row needs {'a place in the order' if is_order else 'a group'}: fill it in, or remove the row"
        raise FuzzylangError(error(message, table.place(column, int(empty[0])), remedy))
    cells = (table.columns[column][i] for i in indices.tolist())
    texts = [number(c, 15) if isinstance(c, float) else str(c).strip().removesuffix(" 00:00:00") for c in cells]
    return Key(table.headers[column], values, texts)
