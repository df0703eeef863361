"""Reads a sheet of an Excel workbook as a table, to match the CSV saved from it wherever that shows as much."""

import re
from collections import Counter
from dataclasses import replace

from openpyxl.utils import get_column_letter

from fuzzylang.data.cells import MERGED, is_blank, is_numeric
from fuzzylang.data.layout import table_of
from fuzzylang.data.table import MOST_CELLS, MOST_LINES, LeftOut, Table, fold, too_large
from fuzzylang.data.totals import without_totals
from fuzzylang.diagnostics import Diagnostic, FuzzylangError, error, listing, rows_phrase, suggest, warning
from fuzzylang.diagnostics.settings import setting
from fuzzylang.files.sheets import Sheet, Workbook, refusing_damage
from fuzzylang.model.reading import ReadOptions

_REFERENCE = re.compile(r"(?<![\w!.$:])\$?([A-Z]{1,3})\$?([0-9]+)(?![\w(])(?::\$?[A-Z]{1,3}\$?([0-9]+))?")
_OF_A_TABLE = re.compile(r"=(SUBTOTAL\(\d+,|SUM\(|AVERAGE\()\w*\[[^]@#[]+\]\)")  # As in SUBTOTAL(109,Costs[wages]).


def read_workbook(name: str, content: bytes, reading: ReadOptions) -> Table:
    with refusing_damage(name, name):
        book = Workbook(content, MOST_CELLS, MOST_LINES, too_large(name))
        title, notes = _chosen(name, book, reading.sheet)
        sheet = book.sheet(title)
    summing = _summing_rows(sheet)
    for (top, left), (bottom, _) in sheet.merges:
        if left in sheet.rows.get(top, ()):
            for row in range(top + 1, min(bottom, top + len(sheet.rows)) + 1):
                sheet.rows.get(row, {})[left] = sheet.rows[top][left]
    columns = range(1, sheet.width + 1)
    grid = [(row, list(map(cells.get, columns))) for row, cells in sorted(sheet.rows.items())]
    table = table_of(f"{name} (sheet {title})" if reading.sheet else name, grid, reading, notes)
    return _with_hidden(_with_shared_figures(without_totals(table, summing), sheet), sheet)


def _chosen(name: str, book: Workbook, wanted: str | None) -> tuple[str, list[Diagnostic]]:
    if wanted is not None:
        for title in book.titles:
            if fold(title) == fold(wanted):
                return title, []
        remedy = suggest(wanted, book.titles, "its sheets are")
        raise FuzzylangError(error(f"{name} has no sheet {wanted}", name, remedy))
    filled = book.filled()
    if len(filled) < 2:
        return next(iter(filled), book.titles[0]), []
    tables = [t for t, rows in filled.items() if sum(len(row) > 1 or is_numeric(row[0]) for row in rows) > 1]
    remedy = f"choose one with {setting('sheet')}: {listing(filled, 'or')}"
    if len(tables) != 1:
        raise FuzzylangError(error(f"{name} has {len(filled)} sheets with something in them", name, remedy))
    return tables[0], [warning(f"read the sheet {tables[0]}, as no other holds a table", name, remedy)]


def _summing_rows(sheet: Sheet) -> set[int]:
    """The rows in which formulas that sum up their own columns outnumber the figures that were typed."""
    summing = Counter(row for (row, column), formula in sheet.formulas.items() if _sums_up(formula, row, column))

    def typed(row: int) -> int:
        return sum(is_numeric(cell) and (row, k) not in sheet.formulas for k, cell in sheet.rows.get(row, {}).items())

    rows = {row for row, formulas in summing.items() if formulas > typed(row)}
    return rows if len(rows) < len(sheet.rows) / 2 else set()  # Otherwise each row follows from those before it.


def _sums_up(formula: str, row: int, column: int) -> bool:
    """Whether the formula reads several cells of its own column, all above it or all below, and no others."""
    references = _REFERENCE.findall(formula)
    rows = {int(end) for _, *ends in references for end in ends if end}
    is_own = {letters for letters, _, _ in references} == {get_column_letter(column)}
    return (is_own and len(rows) > 1 and not min(rows) <= row <= max(rows)) or bool(_OF_A_TABLE.fullmatch(formula))


def _with_shared_figures(table: Table, sheet: Sheet) -> Table:
    """The table with figures merged across columns marked MERGED, as each may be per column or for all together."""
    shared = {
        (row, k)
        for (top, left), (bottom, right) in sheet.merges
        if right > left and is_numeric(sheet.rows.get(top, {}).get(left))
        for row in range(top, min(bottom, table.rows[-1]) + 1)
        for k in range(left - 1, min(right, len(table.columns)))
    }
    columns = list(table.columns)
    for k in {k for _, k in shared}:
        columns[k] = [MERGED if (row, k) in shared else cell for row, cell in zip(table.rows, columns[k], strict=True)]
    return replace(table, columns=tuple(columns))


def _with_hidden(table: Table, sheet: Sheet) -> Table:
    """Apply the `hidden` option. By default, hidden rows and columns are used, as in the CSV, with a warning."""
    rows = [row for row in table.rows if row in sheet.hidden_rows]
    names = [name for k, name in enumerate(table.headers, 1) if k in sheet.hidden_columns and not is_blank(name)]
    if table.reading.hidden == "skip":
        headers = tuple("" if k in sheet.hidden_columns else name for k, name in enumerate(table.headers, 1))
        return replace(table.without(LeftOut(rows, "hidden")), headers=headers)
    if table.reading.hidden or not (rows or names):
        return table
    hidden = [rows_phrase(rows)] if rows else []
    hidden += [f"column{'s' if len(names) > 1 else ''} {listing(names, 'and')}"] if names else []
    message = f"what is hidden or filtered out is read like the rest: {'; '.join(hidden)}"
    remedy = f"add {setting('hidden', 'skip')} to leave it out, or {setting('hidden', 'keep')} to use it unwarned"
    return replace(table, notes=(*table.notes, warning(message, table.name, remedy)))
