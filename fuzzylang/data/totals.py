"""Finds and leaves out rows of totals or averages. Figures decide; a label sets where to look and how strictly."""

import re
import warnings
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from itertools import product
from typing import Any, Literal, NamedTuple

import numpy as np

from fuzzylang.arrays import Array, Values
from fuzzylang.data.cells import figure_columns, is_blank, is_numeric, numeral
from fuzzylang.data.columns import factorised, mapped
from fuzzylang.data.numbers import plain
from fuzzylang.data.table import LeftOut, Table
from fuzzylang.diagnostics import FuzzylangError, error, rows_phrase
from fuzzylang.diagnostics.settings import setting

_NESTING = 40  # A subtotal may reach back over so many others.
_LONGEST_GROUP = 1000  # The most rows in a group whose subtotal has no word to mark it.


@dataclass(frozen=True)
class Agreement:
    """How one row agrees with the stretches of rows that it might sum up. The arrays are stretches by columns."""

    figures: int  # How many numbers the row has.
    is_rich: Values  # By column: its figure has two digits or more, and so seldom agrees by chance.
    is_finer: bool  # The row shows more decimals than the other rows do.
    steps: Values  # By column: its span in units of the row's last digit. The more, the less likely a chance match.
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
    """Running sums of a table's columns. Rows are queried from the top down, and totals are removed when found."""

    def __init__(self, columns: Sequence[Sequence[Any]], decimal: str | None) -> None:
        # Rows by decimal marks by columns, as a column's mark is settled only if a model reads it.
        self._values = np.array([_readings(cells, decimal).T for cells in columns]).T  # Each column lies together.
        self._is_data = np.ones(len(self._values), bool)
        self._row, self._running = 0, self._sums(0, 0)
        self._breaks = [self._running]  # The running sums at the top, and at each total so far.
        self._step = _last_digit(self._values[1 : -1 : len(self._values) // 20 + 1]).min(axis=0)
        self._span = np.fmax.reduce(self._values[:, 0]) - np.fmin.reduce(self._values[:, 0])

    def _sums(self, start: int, end: int) -> Array:
        """For the data rows in a stretch: the sum, the sum of absolute values, the count, and the count of nonzeros."""
        values = self._values[start:end]
        is_known = ~np.isnan(values) & self._is_data[start:end, None, None]
        known = values if is_known.all() else np.where(is_known, values, 0.0)
        return np.array([part.sum(axis=0) for part in (known, np.abs(known), is_known, known != 0)])

    def _above(self, row: int) -> Array:
        self._row, self._running = row, self._running + self._sums(self._row, row)
        return self._running

    def remove(self, row: int) -> None:
        self._breaks.append(self._above(row))
        self._is_data[row] = False

    def agreement(self, row: int, ends: Sequence[int]) -> Agreement:
        """Compare a row with the rows back to the top or an earlier total, and with those below, to each of `ends`."""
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
            values = self._values[: last + 1 - foot, mark]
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
        group = np.nan_to_num(values[start : start + _LONGEST_GROUP])
        closes = np.isclose(np.cumsum(group, axis=0)[:-1], group[1:], 1e-9, 0).all(axis=1) & group[1:].any(axis=1)
        if not closes.any() or (len(rows) > 100 and start < 2.5 * len(rows)):
            return []
        rows.append(start + 1 + int(closes.argmax()))
        start = rows[-1] + 1
    # Replicated designs, repeated rows and small counts fall into such groups by chance.
    sums = np.nan_to_num(values[rows])
    is_telling = len(values) > 2.5 * len(rows) and len(np.unique(sums, axis=0)) > 1
    return rows if is_telling and np.abs(sums).max() >= 10 else []


def _readings(cells: Sequence[Any], decimal: str | None) -> Array:
    """An array of cells by 2: each cell's value read with a decimal point and with a decimal comma."""
    if (values := plain(cells, decimal)) is not None:
        return np.broadcast_to(values[:, None], (len(values), 2))

    def both(cell: Any) -> list[float]:
        if isinstance(cell, str) and (made := numeral(cell)):
            return ([value for value in (made.with_point, made.with_comma) if value is not None] * 2)[:2]
        return [float(min(max(cell, -1e300), 1e300)) if is_numeric(cell) else np.nan] * 2

    return np.asarray(mapped(both, cells))


def _last_digit(values: Array) -> Array:
    """The unit of each value's last decimal place: 0.01 for 41.17, and 1 for 1200."""
    exponents = [Decimal(f"{value:.12g}").as_tuple().exponent for value in values.ravel().tolist()]
    return np.reshape([10.0 ** min(e, 0) if isinstance(e, int) else 1.0 for e in exponents], values.shape)


Verdict = Literal["data", "doubtful", "total"]

_LABEL = re.compile(
    r"""\b(?: (?P<sum> (?:sub|grand)?totaa?l(?:s|e|en|es|t)? | (?:zwischen|gesamt)?summ[ea] | (?:ins)?gesamt | sum[as]?
                     | (?:gesamt)?ergebnis | som+[ae] | (?:over)?all | razem | итого | всего | [合总小][計计] | Σ)
            | (?P<mean> means? | averages? | avg | mittel(?:wert)? | durchschnitt | moyenne | m[eé]dia | promedio
                      | gemiddelde | среднее | 平均[值値]? | ^Ø$)
            | (?P<median> median) | (?P<min> min(?:imum)?) | (?P<max> max(?:imum)?)
            | (?P<deviation> sd | std | stdev | deviation) | (?P<count> count) )\b""",
    re.VERBOSE | re.IGNORECASE,
)
_IN_FIGURES = "0123456789.,+- "
_NEVER_A_NAME = re.compile(r"(?:grand|sub)[ -]?total|total\s*:", re.IGNORECASE)
_STATISTICS = {
    "median": np.nanmedian,
    "min": np.nanmin,
    "max": np.nanmax,
    "deviation": partial(np.nanstd, ddof=1),
    "count": lambda values, axis: np.sum(~np.isnan(values), axis),
}
_FOOT = 10  # Rows at the end, where several summaries may follow one another.
_PAST_CHANCE = 1000  # Odds against agreeing by chance, beyond which a row with no telling label is asked about.
_MOST_FIGURES = 500_000  # Columns are compared from the left until they hold so many, and at least three are.
_MOST_LABELLED, _MOST_UNLABELLED = 10_000, 500  # Past these, such labels are part of the data.


class _Label(NamedTuple):
    text: str = ""  # Empty where the row lacks a label that other rows have.
    kind: str = ""  # The statistic that it names.


def without_totals(table: Table, summing: Collection[int] = ()) -> Table:
    """The table less its totals; `summing` numbers the rows whose formulas are totals. Raises at a doubtful row."""
    if table.reading.total_rows == "keep":
        return table
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):  # Empty columns have no statistics.
        verdicts = _verdicts(table, {i for i, row in enumerate(table.rows if summing else ()) if row in summing})
    doubtful = [table.rows[i] for i, verdict in verdicts.items() if verdict == "doubtful"]
    keep = setting("total_rows", "keep")
    if doubtful and not table.reading.total_rows:
        message = f"{rows_phrase(doubtful)} could be data, or the total or average of other rows"
        remedy = f"add {setting('total_rows', 'skip')} to leave out all such rows, or {keep} to use them all"
        raise FuzzylangError(error(message, f"{table.name}, row {doubtful[0]}", remedy))
    rows = [table.rows[i] for i in sorted(verdicts)]
    return table.without(LeftOut(rows, "totals or averages"), f"to read every row as data, add {keep}")


def _verdicts(table: Table, summing: set[int]) -> dict[int, Verdict]:
    """The verdict, "total" or "doubtful", on each row that is not plainly data, by the row's index."""
    size = len(table.rows)
    sample = list(zip(*(cells[:: size // 40 + 1] for cells in table.columns), strict=True))
    numeric = figure_columns(len(table.columns), sample)
    verdicts: dict[int, Verdict] = dict.fromkeys(summing, "total")
    if not numeric or size < 3:
        return verdicts
    labels = _labels(table, numeric)
    sums = RunningSums([table.columns[k] for k in numeric[: max(_MOST_FIGURES // size, 3)]], table.reading.decimal)
    foot = size - 1  # The last row that has figures and an ordinary label.
    while foot > max(size - _FOOT, 0) and (foot in labels or not any(is_numeric(c[foot]) for c in table.columns)):
        foot -= 1
    subtotals = set(sums.subtotals())
    order = sorted({0, *range(max(foot - 1, 0), size), *labels, *summing, *subtotals})
    for i in order:
        verdict: Verdict = "total"
        if i not in summing:
            ends = []
            if i == 0 or 0 in verdicts:  # Totals may stand above their rows, if the first row is one.
                ends = [next((j for j in order if j > i and j in labels), size), *([size] if i == 0 else [])]
            verdict = _of_row(sums, i, ends, labels.get(i), foot, follows_total=bool(verdicts))
        if verdict != "data" or i in subtotals:
            verdicts[i] = "total" if verdict == "total" else "doubtful"
            sums.remove(i)
    worded = {i: label for i, label in labels.items() if label.text and i not in summing}
    verdicts = _less_chance(verdicts, worded, foot)
    return verdicts | dict.fromkeys(_among_summaries(table, numeric, verdicts), "doubtful")


def _among_summaries(table: Table, numeric: Sequence[int], verdicts: dict[int, Verdict]) -> list[int]:
    """The one or two rows of figures below a table's first total, such as a standard error or last year's sum."""
    size, first = len(table.rows), min(verdicts, default=0)
    if first < max(size - _FOOT, 3) or verdicts[first] != "total":
        return []
    below = (i for i in range(first, size) if i not in verdicts)
    rest = [i for i in below if any(is_numeric(table.columns[k][i]) for k in numeric)]
    closes_a_group = len(verdicts) > 1 and size - 1 in verdicts  # The first total was then a subtotal.
    return [] if len(rest) > 2 or closes_a_group else rest


def _labels(table: Table, numeric: Sequence[int]) -> dict[int, _Label]:
    """By index, the rows with a word such as "total" in some cell, and those that lack a label."""
    found: dict[int, _Label] = {}
    for k, cells in enumerate(table.columns):
        if k > 0 and k in numeric and len(cells) > _MOST_LABELLED:
            continue
        distinct, codes = factorised(cells)
        texts = (cell for cell in distinct if isinstance(cell, str) and len(cell) < 60 and cell.strip(_IN_FIGURES))
        kinds = {text: match.lastgroup or "" for text in texts if (match := _LABEL.search(text))}
        labelled = np.flatnonzero(mapped(kinds.__contains__, distinct, bool)[codes]).tolist() if kinds else []
        if len(labelled) <= _MOST_LABELLED:
            found |= {i: _Label(cells[i], kinds[cells[i]]) for i in labelled}
        if (k == 0 or k not in numeric) and ("" in distinct or None in distinct):
            blanks = np.flatnonzero(mapped(is_blank, distinct, bool)[codes]).tolist()
            if len(blanks) <= min(len(cells) / 2, _MOST_UNLABELLED):
                found = dict.fromkeys(blanks, _Label()) | found
    return found


def _of_row(
    sums: RunningSums, row: int, ends: Sequence[int], label: _Label | None, foot: int, follows_total: bool
) -> Verdict:
    found, is_at_end, is_at_foot = sums.agreement(row, ends), row == 0 or row >= foot, row > foot
    if not found.figures:
        return "data"
    if not label or not label.kind:
        verdict = _of_unnamed_sum(found, label is not None, is_at_end)
        is_suspect = verdict == "data" and is_at_end and _could_be_unnamed_mean(found, label is not None)
        return "doubtful" if is_suspect else verdict
    if label.kind == "sum":
        return _of_total(found, label.text, is_at_end, follows_total)
    if label.kind == "mean":
        return _of_statistic(found, max(found.is_mean, key=np.sum), is_at_foot)
    if is_at_foot:
        return _of_statistic(found, sums.columns_that_show(_STATISTICS[label.kind], row), is_at_foot)
    return "data"


def _of_total(found: Agreement, label: str, is_at_end: bool, follows_total: bool) -> Verdict:
    """The verdict on a row labelled as a total. Its other columns may hold means, ratios or a year."""
    sums = found.is_rounded_sum & (found.addends >= 2) & (found.is_one_sided | found.is_rich)
    rich_sums = sums & found.is_rich
    mostly_agrees = sums.any(axis=1) & found.in_most(found.is_rounded_sum | found.is_mean)
    is_past_chance = follows_total | (sums.sum(axis=1) >= 2) | rich_sums.any(axis=1)
    is_past_chance |= is_at_end & np.any(sums & (found.addends >= 3), axis=1)
    if np.any(mostly_agrees & is_past_chance) or (is_at_end and np.any(rich_sums & (found.addends >= 4))):
        return "total"
    if follows_total and found.in_all(found.is_sum).any():  # The subtotal of a group of one row.
        return "total"
    is_stale = found.in_most(found.is_near_sum & found.is_one_sided).any()
    is_average = found.in_all(found.is_mean).any() and found.is_rich.sum() + found.is_finer > 1
    is_suspect = mostly_agrees.any() or rich_sums.any() or (is_at_end and (is_stale or is_average))
    return "doubtful" if is_suspect or _NEVER_A_NAME.search(label) else "data"


def _of_statistic(found: Agreement, agrees: Values, is_at_foot: bool) -> Verdict:
    """The verdict on a row labelled as a mean, a median or the like. `agrees` marks the columns where it is one."""
    rich = int(np.sum(agrees & found.is_rich))
    if rich and found.in_most(agrees):
        is_past_chance = rich > 1 or found.is_finer or (is_at_foot and found.addends.max() >= 3)
        return "total" if is_past_chance else "doubtful"
    return "doubtful" if is_at_foot and (rich or found.in_all(agrees) or found.is_finer) else "data"


def _of_unnamed_sum(found: Agreement, lacks_label: bool, is_at_end: bool) -> Verdict:
    """The verdict on a row not labelled as a total. It takes agreement in several columns, many rows or digits."""
    is_telling = found.is_one_sided & (found.addends >= 2)
    sums, rounded_sums = found.is_sum & is_telling, found.is_rounded_sum & is_telling
    columns, rows, is_whole = sums.sum(axis=1), np.max(found.addends * sums, axis=1), found.in_all(found.is_sum)
    if np.any(is_whole & (columns >= 2) & (rows >= 5)):
        return "total"
    signs = (
        is_whole & (columns >= 2) & (lacks_label | (rows >= 3)),
        (rows >= 4) & (is_whole | (columns >= 2) | lacks_label),
        rows >= 8,
        is_at_end & lacks_label & np.any(sums & found.is_rich, axis=1),
        is_at_end & found.in_most(rounded_sums) & (found.odds(rounded_sums & (found.addends >= 3)) > _PAST_CHANCE),
    )
    return "doubtful" if np.any(signs) else "data"


def _could_be_unnamed_mean(found: Agreement, lacks_label: bool) -> bool:
    """Whether the row may be the mean of all those above. A middling row is common, so it needs another sign too."""
    agrees = found.is_mean[0]
    is_marked = found.is_finer or (lacks_label and found.figures > 1) or found.odds(agrees) > _PAST_CHANCE
    return bool(found.in_all(agrees) and found.addends[0].max() >= 4 and is_marked)


def _less_chance(verdicts: dict[int, Verdict], labels: dict[int, _Label], foot: int) -> dict[int, Verdict]:
    """The verdicts, less those on a label whose rows mostly sum up nothing: a level, as in poor, average, good."""
    uses, hits = Counter(labels.values()), Counter(labels[i] for i in verdicts if i in labels)
    levels = {label for label, rows in uses.items() if hits[label] <= rows / 2}
    return {
        i: verdict if labels.get(i) not in levels or labels[i].kind == "sum" else "doubtful"
        for i, verdict in verdicts.items()
        if labels.get(i) not in levels or (i > foot and verdict == "total")
    }
