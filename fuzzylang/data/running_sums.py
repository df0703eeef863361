"""The arithmetic of totals: which stretches of other rows a row is the sum or the mean of."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import product
from typing import Any

import numpy as np

from fuzzylang.arrays import Array, Values
from fuzzylang.data.cells import is_numeric, numeral
from fuzzylang.data.numbers import plain

_NESTING = 40  # A subtotal may reach back over so many others.
_LONGEST_GROUP = 1000  # Of those whose subtotals have no word to mark them.


@dataclass(frozen=True)
class Agreement:
    """How one row agrees with the stretches that it might sum up. The arrays are stretches by columns."""

    figures: int  # How many the row has.
    is_rich: Values  # By column: its figure has two digits or more, and so seldom agrees by chance.
    is_finer: bool  # It shows more decimals than the other rows do.
    steps: Values  # By column: how many figures as precise as its own the column spans. The more, the less is chance.
    addends: Values  # How many of the stretch's values are not 0.
    is_sum: Values
    is_rounded_sum: Values  # Allowing for addends that are shown rounded.
    is_near_sum: Values
    is_mean: Values
    is_one_sided: Values  # The addends do not cancel, as they do when small signed numbers agree by chance.

    def in_all(self, agrees: Values) -> Values:
        """By stretch, whether all the row's figures agree."""
        return np.asarray(agrees.sum(axis=-1) == self.figures)

    def in_most(self, agrees: Values) -> Values:
        return np.asarray(agrees.sum(axis=-1) > self.figures / 2)

    def odds(self, agrees: Values) -> Array:
        """By stretch, roughly the odds against these columns agreeing by chance."""
        return np.asarray(np.where(agrees, self.steps, 1.0).prod(axis=-1))


class RunningSums:
    """Rows are asked about from the top down, and those that are totals are removed as they are found."""

    def __init__(self, columns: Sequence[Sequence[Any]], decimal: str | None) -> None:
        # Rows by decimal marks by columns, as a column's mark is settled only if a model reads it.
        self._values = np.stack([_readings(cells, decimal) for cells in columns], axis=-1)
        self._is_data = np.ones(len(self._values), bool)
        self._row, self._running = 0, self._sums(0, 0)
        self._breaks = [self._running]  # The running sums at the top, and at each total so far.
        self._step = _last_digit(self._values[1 : -1 : len(self._values) // 20 + 1]).min(axis=0)
        self._span = np.fmax.reduce(self._values[:, 0]) - np.fmin.reduce(self._values[:, 0])

    def _sums(self, start: int, end: int) -> Array:
        """The sum, the sum of sizes, the count, and the count of what is not 0."""
        values = self._values[start:end][self._is_data[start:end]]
        known = np.nan_to_num(values)
        return np.array([part.sum(axis=0) for part in (known, np.abs(known), ~np.isnan(values), known != 0)])

    def _above(self, row: int) -> Array:
        self._row, self._running = row, self._running + self._sums(self._row, row)
        return self._running

    def remove(self, row: int) -> None:
        self._breaks.append(self._above(row))
        self._is_data[row] = False

    def agreement(self, row: int, ends: Sequence[int]) -> Agreement:
        """With the rows back to the top or to an earlier total, and with those below it as far as each of `ends`."""
        stretches = [self._above(row) - start for start in (self._breaks[0], *self._breaks[1:][-_NESTING:])]
        sums, sizes, counts, addends = np.swapaxes([*stretches, *(self._sums(row + 1, end) for end in ends)], 0, 1)
        own, digit = self._values[row], _last_digit(self._values[row])

        def agrees(expected: Array, slack: Array, least: int) -> Values:
            return np.any((np.abs(own - expected) <= slack + 1e-9 * np.abs(own)) & (counts >= least), axis=1)

        return Agreement(
            figures=int(np.sum(~np.isnan(own[0]))),
            is_rich=np.any(np.abs(own) >= 10 * digit, axis=0),
            is_finer=bool(np.any(digit[0] < self._step[0])),
            steps=np.fmax(self._span / digit[0], 1),
            addends=addends[:, 0],
            is_sum=agrees(sums, np.zeros(1), 1),
            is_rounded_sum=agrees(sums, np.minimum(np.maximum(digit, self._step * counts**0.5), 0.01 * sizes), 1),
            is_near_sum=agrees(sums, 0.2 * np.abs(sums), 3),
            is_mean=agrees(sums / counts, digit / 2, 2),
            is_one_sided=np.any(np.abs(sums) > sizes / 2, axis=1),
        )

    def subtotals(self) -> list[int]:
        """The rows that part the whole table into groups, each with its sum below it, or each with its sum above."""
        last = len(self._values) - 1
        for mark, foot in product((0, 1), (0, 1)):  # A grand total may follow.
            values = np.nan_to_num(self._values[: last + 1 - foot, mark])
            if rows := _closing_rows(values) or [last - foot - row for row in _closing_rows(values[::-1])]:
                return rows
        return []

    def columns_that_show(self, statistic: Any, row: int) -> Values:
        """By column, whether the row has this statistic of the rows above it."""
        above, own = self._values[:row][self._is_data[:row]], self._values[row]
        expected = statistic(above, axis=0) if len(above) >= 3 else np.nan
        return np.any(np.abs(own - expected) <= 0.501 * _last_digit(own), axis=0)


def _closing_rows(values: Array) -> list[int]:
    rows, start = list[int](), 0
    while start < len(values):
        group = values[start : start + _LONGEST_GROUP]
        closes = np.isclose(np.cumsum(group, axis=0)[:-1], group[1:], 1e-9, 0).all(axis=1) & group[1:].any(axis=1)
        if not closes.any():
            return []
        rows.append(start + 1 + int(closes.argmax()))
        start = rows[-1] + 1
    # Replicated designs, repeated rows and small counts fall into such groups by chance.
    is_telling = len(values) > 2.5 * len(rows) and len(np.unique(values[rows], axis=0)) > 1
    return rows if is_telling and np.abs(values[rows]).max() >= 10 else []


def _readings(cells: Sequence[Any], decimal: str | None) -> Array:
    """Each cell with a decimal point and with a decimal comma."""
    if (values := plain(cells, decimal)) is not None:
        return np.column_stack([values, values])

    def both(cell: Any) -> list[float]:
        if isinstance(cell, str) and (made := numeral(cell)):
            return ([value for value in (made.with_point, made.with_comma) if value is not None] * 2)[:2]
        return [float(min(max(cell, -1e300), 1e300)) if is_numeric(cell) else np.nan] * 2

    known = {cell: both(cell) for cell in set(cells)}
    return np.array([known[cell] for cell in cells])


def _last_digit(values: Array) -> Array:
    """What one in the last place of each is worth: 0.01 for 41.17, and 1 for 1200."""
    exponents = [Decimal(f"{value:.12g}").as_tuple().exponent for value in values.ravel().tolist()]
    return np.reshape([10.0 ** min(e, 0) if isinstance(e, int) else 1.0 for e in exponents], values.shape)
