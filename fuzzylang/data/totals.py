"""Rows that sum up other rows. Their figures show it; a label only says where to look, and how much to ask."""

import re
import warnings
from collections import Counter
from collections.abc import Collection, Sequence
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from fuzzylang.arrays import Values
from fuzzylang.data.cells import is_blank, is_numeric
from fuzzylang.data.rows import figure_columns
from fuzzylang.data.running_sums import Agreement, RunningSums
from fuzzylang.data.table import LeftOut, Table
from fuzzylang.diagnostics import FuzzylangError, error, rows_phrase
from fuzzylang.diagnostics.settings import setting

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


def without_totals(table: Table, summing: Collection[int]) -> Table:
    """`summing` has the numbers of the rows that are totals by their formulas. Raises an error at a doubtful row."""
    if table.reading.total_rows == "keep":
        return table
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):  # Empty columns have no statistics.
        verdicts = _verdicts(table, {i for i, row in enumerate(table.rows) if row in summing})
    doubtful = [table.rows[i] for i, verdict in verdicts.items() if verdict == "doubtful"]
    keep = setting("total_rows", "keep")
    if doubtful and not table.reading.total_rows:
        message = f"{rows_phrase(doubtful)} could be data, or the total or average of other rows"
        remedy = f"add {setting('total_rows', 'skip')} to leave out all such rows, or {keep} to use them all"
        raise FuzzylangError(error(message, f"{table.name}, row {doubtful[0]}", remedy))
    rows = [table.rows[i] for i in sorted(verdicts)]
    return table.without(LeftOut(rows, "totals or averages"), f"to read every row as data, add {keep}")


def _verdicts(table: Table, summing: set[int]) -> dict[int, Verdict]:
    """By index, for the rows that are not plainly data."""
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
    """A row or two of figures below the first total of a table, such as a standard error or last year's sum."""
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
        texts = (cell for cell in set(cells) if isinstance(cell, str) and len(cell) < 60 and cell.strip(_IN_FIGURES))
        kinds = {text: match.lastgroup or "" for text in texts if (match := _LABEL.search(text))}
        labelled = [i for i, cell in enumerate(cells) if cell in kinds] if kinds else []
        if len(labelled) <= _MOST_LABELLED:
            found |= {i: _Label(cells[i], kinds[cells[i]]) for i in labelled}
        blanks = cells.count("") + cells.count(None) if k == 0 or k not in numeric else 0
        if 0 < blanks <= min(len(cells) / 2, _MOST_UNLABELLED):
            found = {i: _Label() for i, cell in enumerate(cells) if is_blank(cell)} | found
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
    """Of a row that is called a total. Its other columns may hold means, ratios or a year."""
    sums = found.is_rounded_sum & (found.addends >= 2) & (found.is_one_sided | found.is_rich)
    rich_sums = sums & found.is_rich
    mostly_agrees = sums.any(axis=1) & found.in_most(found.is_rounded_sum | found.is_mean)
    is_past_chance = follows_total | (sums.sum(axis=1) >= 2) | rich_sums.any(axis=1)
    is_past_chance |= is_at_end & np.any(sums & (found.addends >= 3), axis=1)
    if np.any(mostly_agrees & is_past_chance) or (is_at_end and np.any(rich_sums & (found.addends >= 4))):
        return "total"
    if follows_total and found.in_all(found.is_sum).any():  # Of a group of one row.
        return "total"
    is_stale = found.in_most(found.is_near_sum & found.is_one_sided).any()
    is_average = found.in_all(found.is_mean).any() and found.is_rich.sum() + found.is_finer > 1
    is_suspect = mostly_agrees.any() or rich_sums.any() or (is_at_end and (is_stale or is_average))
    return "doubtful" if is_suspect or _NEVER_A_NAME.search(label) else "data"


def _of_statistic(found: Agreement, agrees: Values, is_at_foot: bool) -> Verdict:
    """Of a row that is called an average, a median or the like. `agrees` says in which columns it is one."""
    rich = int(np.sum(agrees & found.is_rich))
    if rich and found.in_most(agrees):
        is_past_chance = rich > 1 or found.is_finer or (is_at_foot and found.addends.max() >= 3)
        return "total" if is_past_chance else "doubtful"
    return "doubtful" if is_at_foot and (rich or found.in_all(agrees) or found.is_finer) else "data"


def _of_unnamed_sum(found: Agreement, lacks_label: bool, is_at_end: bool) -> Verdict:
    """With no word to go by, the figures must be past chance: several columns agree, many rows, or many digits."""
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
    """Of all the rows above. A middling row is nothing strange, so something else must mark it."""
    agrees = found.is_mean[0]
    is_marked = found.is_finer or (lacks_label and found.figures > 1) or found.odds(agrees) > _PAST_CHANCE
    return bool(found.in_all(agrees) and found.addends[0].max() >= 4 and is_marked)


def _less_chance(verdicts: dict[int, Verdict], labels: dict[int, _Label], foot: int) -> dict[int, Verdict]:
    """A word on several rows, most of which sum up nothing, is a name or a level, as in poor, average, good."""
    uses, hits = Counter(labels.values()), Counter(labels[i] for i in verdicts if i in labels)
    levels = {label for label, rows in uses.items() if hits[label] <= rows / 2}
    return {
        i: verdict if labels.get(i) not in levels or labels[i].kind == "sum" else "doubtful"
        for i, verdict in verdicts.items()
        if labels.get(i) not in levels or (i > foot and verdict == "total")
    }
