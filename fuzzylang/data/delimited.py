"""Reads CSV and other delimited text into a table, and detects its separator."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from fuzzylang.data import bulk
from fuzzylang.data.cells import Row, figure_columns, is_missing, is_numeric
from fuzzylang.data.columns import LazyColumns
from fuzzylang.data.layout import table_of
from fuzzylang.data.table import MOST_CELLS, MOST_LINES, MOST_ROWS, Table, too_large
from fuzzylang.data.totals import without_totals
from fuzzylang.diagnostics import Diagnostic, FuzzylangError, error, rows_phrase, warning
from fuzzylang.diagnostics.settings import setting
from fuzzylang.model.reading import ReadOptions

_SEPARATORS = ("\t", ";", "|", ",")
_NAMED = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_MANY_LINES = 2000
_HEAD = 400  # Lines that always show the layout.
_DECLARED = re.compile(r'(?i)"?sep=(.)"?[,;\t]*(?=\n)')


def read_delimited(name: str, text: str, reading: ReadOptions) -> Table:
    separator = _NAMED.get(reading.separator or "", reading.separator)
    if separator is not None and (len(separator) != 1 or separator in '"\n\r'):
        raise FuzzylangError(error(f"{separator} cannot be a separator", None, "give one character, or tab or space"))
    if declared := _DECLARED.match(text):
        separator, text = separator or declared[1].replace('"', ","), text[declared.end() :]
    separator = separator or _sniffed(text)
    if separator == " ":
        text = re.sub(r"(?m)^[ \t]+|[ \t]+$", "", text)
    reading = replace(reading, separator=separator)
    if not (table := _in_bulk(name, text, reading)):
        _require_within_limits(name, text, separator, reading.quotes)
        grid = list(_rows(name, text, separator, reading.quotes))
        grid, notes = _without_padding(name, grid) if separator != "," else (grid, [])
        if not reading.ragged and _has_row_names(text, grid, separator):
            grid[0] = grid[0][0], ["", *grid[0][1]]
        table = table_of(name, grid, reading, notes)
    return replace(without_totals(table), is_in_program_style=separator in ", " or separator not in text)


def _in_bulk(name: str, text: str, reading: ReadOptions) -> Table | None:
    """The table in a long and regular text, or else None. Only its head and its odd lines go through the layout."""
    separator = reading.separator or ","
    if text.count("\n") < _MANY_LINES or not (lines := bulk.split(text, separator, reading.quotes != "ignore")):
        return None
    is_kept, widths = lines.are_ordinary(), lines.widths
    odd = np.flatnonzero(~is_kept)
    shown = np.union1d(np.arange(_HEAD), np.minimum([odd, odd + 1], len(widths) - 1))
    if len(odd) > len(widths) / 4 or len(odd) * widths.max() > MOST_CELLS:
        return None
    grid = [(int(shown[k - 1]) + 1, cells) for k, cells in _rows(name, lines.text(shown), separator, reading.quotes)]
    if any(cells[-1].endswith(",") or len(cells) == widths[_HEAD] - 1 for _, cells in grid[:3]):
        return None  # Padding, or row names.
    table = table_of(name, grid, reading)
    has_ordinary_header, is_kept[shown] = is_kept[: table.rows[0] - 1].any(), False
    is_kept[np.subtract(table.rows, 1)] = True
    if has_ordinary_header or (widths[is_kept] != len(table.headers)).any():
        return None
    kept = np.flatnonzero(is_kept)
    if len(kept) > MOST_ROWS:
        raise too_large(name)
    rows = range(kept[0] + 1, kept[-1] + 2) if len(kept) == kept[-1] + 1 - kept[0] else (kept + 1).tolist()
    fields = lines.firsts[kept]
    return replace(table, columns=LazyColumns(len(table.headers), lambda k: lines.cells(fields + k)), rows=rows)


def _require_within_limits(name: str, text: str, separator: str, quotes: str | None) -> None:
    """Refuse text with too many rows or cells. They are counted first, as cells take far more memory than text."""
    lines = text.count("\n")
    if lines <= MOST_LINES and lines + text.count(separator) <= MOST_CELLS:
        return
    if lines <= MOST_LINES and separator != " " and '"' not in text:
        raise too_large(name)
    rows = cells = 0  # Some of those may be inside quotes, or blank lines.
    for _, row in _rows(name, text, separator, quotes):
        rows, cells = rows + any(row), cells + max(len(row), 1)
        if rows > MOST_LINES or cells > MOST_CELLS:
            raise too_large(name)


def _rows(name: str, text: str, separator: str, quotes: str | None) -> Iterator[Row]:
    own: list[str] = []  # The lines of the current row.

    def lines() -> Iterator[str]:
        for match in re.finditer(r"(?m)^.*", text):
            own.append(match[0] + "\n")
            yield own[-1]

    number, width = 1, 0
    quoting = csv.QUOTE_NONE if quotes == "ignore" else csv.QUOTE_MINIMAL
    try:
        for cells in csv.reader(lines(), delimiter=separator, skipinitialspace=True, quoting=quoting):  # type: ignore[arg-type]
            runs_on = len(own) > 1 or (cells and cells[-1].endswith("\n"))
            if runs_on and not quotes and _joins_rows(own, separator, width):
                raise csv.Error
            if any(cells):
                yield number, cells
            number, width = number + len(own), len(cells) or width
            own.clear()
    except csv.Error:
        if len(own[0]) > csv.field_size_limit():
            message, remedy = f"row {number} has a cell of great length", "check that this is the right file"
        else:
            message = f"a quote in row {number} is never closed, or joins it to the rows below"
            remedy = (
                f"close it, or add {setting('quotes', 'ignore')} if quotes are ordinary characters here, "
                f"or {setting('quotes', 'trust')} if the cell really has several lines"
            )
        raise FuzzylangError(error(message, f"{name}, row {number}", remedy)) from None


def _joins_rows(lines: list[str], separator: str, width: int) -> bool:
    """Whether the lines of one row are badly quoted, or are each as wide as a whole row and have figures."""
    split = [line.split(separator) for line in lines if line.strip()]
    with_figures = sum(any(map(is_numeric, cells)) for cells in split)
    if width > 1 and with_figures > 1 and all(len(cells) >= width for cells in split):
        return True
    padding = re.compile(rf'(?<=") +(?={re.escape(separator)}|$)')
    unpadded = [padding.sub("", line) for line in lines]
    try:
        next(csv.reader(unpadded, delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error:
        return True
    return False


def _has_row_names(text: str, grid: list[Row], separator: str) -> bool:
    """Whether the text is as R's write.table makes it: each row starts with a quoted name that has no header."""
    if len(grid) < 2 or any(len(cells) != len(grid[0][1]) + 1 or not cells[-1] for _, cells in grid[1:]):
        return False
    names = {cells[0] for _, cells in grid[1:]}
    # Decimal commas would make every row one field longer too.
    may_be_split = separator == "," and not "".join(names).isdigit() and not re.search(r",-?[0-9]+\.[0-9]", text)
    return len(names) == len(grid) - 1 and not may_be_split and not re.search(r'(?m)^[^"\n]', text)


def _sniffed(text: str) -> str:
    """The separator that cuts the most rows, a header among them, into the same number of fields."""
    head = [line.strip(" ") for line in text[:100_000].split("\n")]
    uncommented = [line for line in head if not line.startswith("# ")]

    def score(separator: str) -> float:
        lines = uncommented if separator == " " else head
        rows = list(islice(filter(any, csv.reader(lines, delimiter=separator, skipinitialspace=True)), 200))
        widths = Counter(len(cells) for cells in rows if len(cells) > 1)
        if not widths:
            return 0.0
        width, agreeing = widths.most_common(1)[0]
        # Decimal commas cut rows of figures evenly too, but leave no header of that width.
        has_header = any(len(cells) > 1 and not any(map(is_numeric, cells)) for cells in rows[:30])
        if separator == " ":  # Words have spaces anyway, so only a clean grid with figures counts.
            is_clean = agreeing + (len(rows[0]) == width - 1) == len(rows)
            return 0.5 if is_clean and figure_columns(width, rows[1:]) else 0.0
        bonus = 0.0 if separator == "," else 0.2 * agreeing / len(rows)
        return sum(widths.values()) / len(rows) * (1.0 if has_header else 0.6) + bonus

    scores = {separator: score(separator) for separator in (*_SEPARATORS, " ")}
    best = max(scores, key=lambda separator: scores[separator])
    if scores[best] >= 0.35 and not _is_one_column(head, best):
        return best
    return next((separator for separator in _SEPARATORS if separator not in text), ";")


def _is_one_column(lines: list[str], separator: str) -> bool:
    """Whether the file is a lone name above numbers with commas or spaces in them."""
    first, *rest = [line for line in lines[:200] if line.strip()]
    cells = (line.strip('"') for line in rest)
    return separator in ", " and separator not in first and all(is_numeric(cell) or is_missing(cell) for cell in cells)


def _without_padding(name: str, grid: list[Row]) -> tuple[list[Row], list[Diagnostic]]:
    """Strip the commas that a spreadsheet adds to every line of a semicolon file that it took for a comma file."""
    header = next((cells for _, cells in grid if len(cells) > 1), [""])
    if not header[-1].endswith(",") or len(header) < 2:
        return grid, []
    stray = []
    for number, cells in grid:
        if cells:
            cells[-1], _, beyond = cells[-1].rstrip(",").partition(",,")  # type: ignore[index]
            stray += [number] if beyond else []
    return grid, [warning(f"ignored stray text beyond the last column in {rows_phrase(stray)}", name)] if stray else []
