"""Columns that group rows: detects one whose groups differ beyond chance, and reads one as a group or order key."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from fuzzylang.arrays import Array, Values
from fuzzylang.data.cells import is_missing
from fuzzylang.data.columns import picked
from fuzzylang.data.labels import group_codes, spelling
from fuzzylang.data.numbers import numbers
from fuzzylang.data.table import Table
from fuzzylang.diagnostics import FuzzylangError, error, number, rows_phrase

_MOST_ROWS = 5_000  # Only the first rows are examined, which keeps a sorted table's groups whole.
_FEWEST_GROUPS, _FEWEST_NUMBERED = 5, 7
_LEAST_SHARE = 0.1
_FALSE_ALARMS = 1e-4  # The false positive rate, over all the columns together.


@dataclass(frozen=True)
class Grouping:
    header: str
    groups: int
    share: float  # The share of the variance that lies between groups: the intraclass correlation.
    p_value: float


def strongest_grouping(table: Table, columns: Iterable[int], scores: Array) -> Grouping | None:
    """The column that most significantly groups `scores` (a value or NaN a row; only ranks count), or None."""
    used = ~np.isnan(scores)
    used &= np.cumsum(used) <= _MOST_ROWS
    ordered = np.sort(scores[used])
    ranks = np.searchsorted(ordered, scores[used]) + np.searchsorted(ordered, scores[used], "right") + 1
    normal = special.ndtri(ranks / (2 * len(ordered) + 2))
    named = [k for k in columns if table.headers[k] and table.matches(table.headers[k]) == [k]]
    found = filter(None, (_grouping(table, k, used, normal) for k in named))
    plain = (g for g in found if g.share >= _LEAST_SHARE and g.p_value < _FALSE_ALARMS / len(named))
    return min(plain, key=lambda grouping: (grouping.p_value, -grouping.share), default=None)


def _grouping(table: Table, column: int, used: Values, scores: Array) -> Grouping | None:
    """A one-way analysis of variance of the scores by this column, or None if it does not look like group labels."""
    cells = list(picked(table.columns[column], used))
    words = np.array(["" if is_missing(cell) else spelling(cell) for cell in cells])
    present = words != ""
    if not _FEWEST_GROUPS <= len(set(words[present])) <= present.sum() / 2:
        return None
    try:
        read = numbers(Table(table.name, ("",), (cells,), range(len(cells)), table.reading), 0)
    except FuzzylangError:
        read = None
    if read and read.kind != "dates" and (read.values[present] % 1 != 0).any():
        return None
    _, codes, sizes = np.unique((read.values if read else words)[present], return_inverse=True, return_counts=True)
    y, groups = scores[present], len(sizes)
    means = np.bincount(codes, y) / sizes
    within = float(np.sum((y - means[codes]) ** 2)) / (len(y) - groups)
    if within < 1e-12 or groups < (_FEWEST_NUMBERED if read else _FEWEST_GROUPS):
        return None
    between, freedom = float(sizes @ (means - y.mean()) ** 2) / (groups - 1), groups - 1.0
    if read:
        # Neighbouring values of a measurement have like means, and neighbouring labels do not.
        rough = float(np.mean(np.diff(means) ** 2 / (1 / sizes[1:] + 1 / sizes[:-1])))
        if rough < between / 2:
            return None
        between, freedom = min(between, rough), freedom * 2 / 3
    size = (len(y) - sizes @ sizes / len(y)) / (groups - 1)
    share = (between - within) / (between + (size - 1) * within)
    p_value = special.fdtrc(freedom, len(y) - groups, between / within)
    return Grouping(table.headers[column], groups, float(share), float(p_value))


@dataclass(frozen=True, eq=False)
class Key:
    name: str
    values: Array  # Codes for groups, or numbers that give an order.
    texts: Sequence[str]  # Each row's cell, as text.


def key_column(table: Table, name: str, indices: Values, is_order: bool) -> Key:
    """The named column as a key for the rows at these indices. Raises an error if any of them has no value."""
    column = table.find(name, None)
    values = (numbers(table, column).values if is_order else group_codes(table, column)[0])[indices]
    if len(empty := indices[np.isnan(values)]):
        message = f"{table.headers[column]} is empty in {rows_phrase([table.rows[i] for i in empty])}"
        remedy = f"every row needs {'a place in the order' if is_order else 'a group'}: fill it in, or remove the row"
        raise FuzzylangError(error(message, table.place(column, int(empty[0])), remedy))
    cells = (table.columns[column][i] for i in indices.tolist())
    texts = [number(c, 15) if isinstance(c, float) else str(c).strip().removesuffix(" 00:00:00") for c in cells]
    return Key(table.headers[column], values, texts)
