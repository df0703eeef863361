"""Reads a rule table's CSV or XLSX file as a grid of text, with every cell in its place and uninterpreted."""

import csv
import io
import re
from itertools import product

from fuzzylang.diagnostics import FuzzylangError, Span, error, listing, rows_phrase
from fuzzylang.files.reading import decode

Grid = list[list[str]]

_MOST_CELLS = 1_000_000
AS_TEXT = "'"  # Before a workbook's text that would pass for a number, as in Excel.


def read_grid(name: str, content: bytes, named_at: Span) -> tuple[Grid, str, str | None]:
    """All the file's rows, their separator, which is "" in a workbook, and their code page if it was guessed."""
    if content.startswith(b"PK\x03\x04") or name.lower().endswith(".xlsx"):
        rows, separator, guess = _workbook(name, content, named_at), "", None
    else:
        text, guess = decode(content, name)
        rows, separator = _delimited(name, text)
    blanks = re.compile(r"[ \t\n]+" if guess else r"\s+")  # Under a wrong code page, an odd space may be a letter.
    return [[blanks.sub(" ", cell).strip(" ") for cell in row] for row in rows], separator, guess


def _delimited(name: str, text: str) -> tuple[Grid, str]:
    declared = re.match(r"(?i)sep=(.)\n", text)
    text = text[declared.end() :] if declared else text
    header = re.sub('"[^"]*"', "", text.lstrip(" \n").partition("\n")[0])
    separator = declared[1] if declared else max(",;\t", key=header.count)
    rows: Grid = []
    lines = io.StringIO(re.sub(rf'(?m)" +(?={re.escape(separator)}|$)', '"', text))
    try:
        for row in csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True):
            rows.append(row)
    except (csv.Error, ValueError):
        remedy = 'put double quotes around the whole cell, and write a quote inside it as ""'
        raise FuzzylangError(
            error("the quotes in this row do not pair up", f"{name}, row {len(rows) + 1}", remedy)
        ) from None
    return rows, separator


def _text(cell: object) -> str:
    is_numeral = isinstance(cell, str) and re.fullmatch(r"\s*-?[0-9]+\.[0-9]+\s*", cell)
    return AS_TEXT + str(cell).strip() if is_numeral else str(cell).removesuffix(" 00:00:00")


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
    rows = [[_text(sheet.rows.get(r + 1, {}).get(c + 1, "")) for c in range(width)] for r in range(height)]
    for (top, left), (bottom, right) in sheet.merges:  # An empty cell would mean any value.
        for r, c in product(range(top - 1, min(bottom, height)), range(left - 1, min(right, width))):
            rows[r][c] = rows[top - 1][left - 1]
    _refuse_hidden(name, rows, sheet.hidden_rows, sheet.hidden_columns, named_at)
    return rows


def _refuse_hidden(name: str, grid: Grid, hidden_rows: set[int], hidden_columns: set[int], named_at: Span) -> None:
    """Refuse hidden rows or columns: a rule may be hidden to switch it off, or only to see the others better."""
    from openpyxl.utils import get_column_letter

    rows = [r for r, cells in enumerate(grid, 1) if r in hidden_rows and any(cells)]
    columns = [c for c, cells in enumerate(zip(*grid, strict=True), 1) if c in hidden_columns and any(cells[1:])]
    if rows or columns:
        hidden = rows_phrase(rows) if rows else f"column {get_column_letter(columns[0])}"
        message = f"part of the rules in {name} is hidden or filtered out: {hidden}"
        raise FuzzylangError(error(message, named_at, "show it again if it should count, or else delete it"))
