"""The cells of a small table as text, each in its place and none of them interpreted."""

import csv
import io
import re
import warnings
import zipfile
from typing import Any

from fuzzylang.diagnostics import FuzzylangError, Span, error, listing
from fuzzylang.files.reading import decode

Grid = list[list[str]]

_MOST_CELLS = 1_000_000
_MOST_UNPACKED_BYTES = 50 * 2**20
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
    import openpyxl  # It is slow to import.

    too_large = FuzzylangError(
        error(f"{name} is too large for a rule table", named_at, "check that it is the right file")
    )
    try:
        if sum(entry.file_size for entry in zipfile.ZipFile(io.BytesIO(content)).infolist()) > _MOST_UNPACKED_BYTES:
            raise too_large
        with warnings.catch_warnings(action="ignore"):  # About styles and extensions that hold no cells.
            results, written = (openpyxl.load_workbook(io.BytesIO(content), data_only=only) for only in (True, False))
    except FuzzylangError:
        raise
    except Exception as problem:  # openpyxl passes on whatever its zip and XML readers raise.
        remedy = "open it in a spreadsheet program and save it again, as XLSX or CSV, without a password"
        raise FuzzylangError(error(f"{name} is not a readable XLSX workbook ({problem})", named_at, remedy)) from None
    if any(sheet.max_row * sheet.max_column > _MOST_CELLS for sheet in written.worksheets):
        raise too_large
    shown = (sheet for sheet in written.worksheets if sheet.sheet_state == "visible")
    filled = [sheet.title for sheet in shown if any(cell is not None for row in sheet.values for cell in row)]
    chosen = [title for title in filled if title.strip().casefold() == "rules"] or filled
    if len(chosen) > 1:
        message = f"{name} has several sheets with something in them: {listing(chosen, 'and')}"
        raise FuzzylangError(error(message, named_at, "give the one that holds the rules the name Rules"))
    return _cells(results[chosen[0]], written[chosen[0]]) if chosen else []


def _cells(results: Any, written: Any) -> Grid:
    """Neither a merged cell nor a formula that was never worked out may pass for an empty one."""

    def text(cell: Any) -> str:
        result = results[cell.coordinate]
        value = cell.value if result.value is None and result.data_type != "str" else result.value
        return "" if value is None else str(value)

    rows = [[text(cell) for cell in row] for row in written.iter_rows(min_row=1, min_col=1)]
    for merged in written.merged_cells.ranges:
        for row, column in merged.cells:
            rows[row - 1][column - 1] = rows[merged.min_row - 1][merged.min_col - 1]
    return rows
