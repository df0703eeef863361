"""The cells of a small table as text, each in its place and none of them interpreted."""

import csv
import io
import re
from itertools import product

from fuzzylang.diagnostics import FuzzylangError, Span, error, listing, rows_phrase
from fuzzylang.files.reading import decode

Grid = list[list[str]]

_MOST_CELLS = 1_000_000
# As a spreadsheet saves 0.25 where it puts semicolons between cells. 1,250 could be either, and stays as it is.
_DECIMAL_COMMA = re.compile(r"([<>≤≥=\s]*[-−]?(?![1-9][0-9]{0,2},[0-9]{3}$)[0-9]+),([0-9]+)")


def read_grid(name: str, content: bytes, named_at: Span) -> Grid:
    """The rows from the first, with one space for each run of blanks and line breaks in a cell."""
    is_workbook = content.startswith(b"PK\x03\x04") or name.lower().endswith(".xlsx")
    rows = _workbook(name, content, named_at) if is_workbook else _delimited(name, decode(content, name))
    return [[" ".join(cell.split()) for cell in row] for row in rows]


def _delimited(name: str, text: str) -> Grid:
    declared = re.match(r"(?i)sep=(.)\n", text)
    text = text[declared.end() :] if declared else text
    header = re.sub('"[^"]*"', "", text.lstrip(" \n").partition("\n")[0])
    separator = declared[1] if declared else max(",;\t", key=header.count)
    rows: Grid = []
    lines = io.StringIO(re.sub(rf'(?m)" +(?={re.escape(separator)}|$)', '"', text))
    try:
        for row in csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True):
            rows.append([_with_point(cell) for cell in row] if separator == ";" else row)
    except (csv.Error, ValueError):
        remedy = 'put double quotes around the whole cell, and write a quote inside it as ""'
        raise FuzzylangError(
            error("the quotes in this row do not pair up", f"{name}, row {len(rows) + 1}", remedy)
        ) from None
    return rows


def _with_point(cell: str) -> str:
    found = _DECIMAL_COMMA.fullmatch(cell.strip())
    return f"{found[1]}.{found[2]}" if found else cell


def _workbook(name: str, content: bytes, named_at: Span) -> Grid:
    from fuzzylang.files.sheets import Workbook, refusing_damage  # openpyxl is slow to import.

    too_large = FuzzylangError(
        error(f"{name} is too large for a rule table", named_at, "check that it is the right file")
    )
    with refusing_damage(name, named_at):
        book = Workbook(content, _MOST_CELLS, _MOST_CELLS, too_large)
        filled = list(book.filled())
        chosen = [title for title in filled if title.strip().casefold() == "rules"] or filled
        if len(chosen) > 1:
            message = f"{name} has several sheets with something in them: {listing(chosen, 'and')}"
            raise FuzzylangError(error(message, named_at, "give the one that holds the rules the name Rules"))
        if not chosen:
            return []
        sheet = book.sheet(chosen[0])
    height, width = max(sheet.rows), sheet.width
    if height * width > _MOST_CELLS:
        raise too_large
    rows = [[str(sheet.rows.get(r + 1, {}).get(c + 1, "")) for c in range(width)] for r in range(height)]
    for (top, left), (bottom, right) in sheet.merges:  # An empty cell would mean any value.
        for r, c in product(range(top - 1, min(bottom, height)), range(left - 1, min(right, width))):
            rows[r][c] = rows[top - 1][left - 1]
    _refuse_hidden(name, rows, sheet.hidden_rows, sheet.hidden_columns, named_at)
    return rows


def _refuse_hidden(name: str, grid: Grid, hidden_rows: set[int], hidden_columns: set[int], named_at: Span) -> None:
    """Its owner may have hidden a rule to switch it off, or only to see the others better."""
    from openpyxl.utils import get_column_letter

    rows = [r for r, cells in enumerate(grid, 1) if r in hidden_rows and any(cells)]
    columns = [c for c, cells in enumerate(zip(*grid, strict=True), 1) if c in hidden_columns and any(cells[1:])]
    if rows or columns:
        hidden = rows_phrase(rows) if rows else f"column {get_column_letter(columns[0])}"
        message = f"part of the rules in {name} is hidden or filtered out: {hidden}"
        raise FuzzylangError(error(message, named_at, "show it again if it should count, or else delete it"))
