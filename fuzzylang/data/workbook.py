"""Excel workbooks."""

import io
import warnings
import zipfile
from collections.abc import Iterator
from typing import Any

import openpyxl

from fuzzylang.data.cells import is_blank
from fuzzylang.data.layout import Row, table_of
from fuzzylang.data.table import MOST_BYTES, MOST_CELLS, MOST_ROWS, Table, fold, too_large
from fuzzylang.diagnostics import FuzzylangError, error, listing, suggest
from fuzzylang.diagnostics.settings import setting
from fuzzylang.model.reading import Reading


def read_workbook(name: str, content: bytes, reading: Reading) -> Table:
    try:
        with warnings.catch_warnings(action="ignore"):  # About styles and extensions that hold no data.
            sheet, grid = _sheet(name, content, reading.sheet)
    except FuzzylangError:
        raise
    except Exception as problem:  # openpyxl passes on whatever its zip and XML readers raise.
        remedy = "open it in a spreadsheet program and save it again, as XLSX or CSV"
        raise FuzzylangError(error(f"{name} is not a readable XLSX workbook ({problem})", name, remedy)) from None
    return table_of(f"{name} (sheet {sheet})" if reading.sheet else name, grid, reading)


def _sheet(name: str, content: bytes, wanted: str | None) -> tuple[str, list[Row]]:
    if sum(entry.file_size for entry in zipfile.ZipFile(io.BytesIO(content)).infolist()) > 5 * MOST_BYTES:
        raise too_large(name)
    book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
    titles = [sheet.title for sheet in book.worksheets]
    if wanted is not None:
        chosen = [title for title in titles if fold(title) == fold(wanted)]
        if not chosen:
            raise FuzzylangError(
                error(f"{name} has no sheet {wanted}", name, suggest(wanted, titles, "its sheets are"))
            )
    else:
        filled = (
            t
            for t in titles
            if book[t].sheet_state == "visible" and any(any(c is not None for c in row) for row in _cells(book[t]))
        )
        chosen = list(filled) or titles[:1]
        if len(chosen) > 1:
            remedy = f"choose one with {setting('sheet')}: {listing(chosen, 'or')}"
            raise FuzzylangError(error(f"{name} has {len(chosen)} sheets with something in them", name, remedy))
    rows: list[list[Any]] = []
    size = 0
    for cells in _cells(book[chosen[0]]):
        rows.append(list(cells))
        size += len(cells)
        if len(rows) > 2 * MOST_ROWS or size > MOST_CELLS:
            raise too_large(name)
    width = max((k + 1 for cells in rows for k, cell in enumerate(cells) if not is_blank(cell)), default=0)
    rows = [cells[:width] + [None] * (width - len(cells)) for cells in rows]
    if any(None in cells for cells in rows) or not width:
        _show_formulas(content, chosen[0], rows)
    return chosen[0], list(enumerate(rows, 1))


def _cells(sheet: Any) -> Iterator[tuple[Any, ...]]:
    sheet.reset_dimensions()  # Some programs record a wrong size, which would cut the data short.
    yield from sheet.iter_rows(values_only=True)


def _show_formulas(content: bytes, title: str, rows: list[list[Any]]) -> None:
    """Put in the text of each formula that was never calculated, which would otherwise pass for a missing value."""
    archive = zipfile.ZipFile(io.BytesIO(content))
    if not any(b"</f>" in archive.read(part) for part in archive.namelist() if part.startswith("xl/worksheets/")):
        return
    typed = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)[title]
    written = openpyxl.load_workbook(io.BytesIO(content), read_only=True)[title]
    typed.reset_dimensions()
    for cells, results, formulas in zip(rows, typed.iter_rows(), _cells(written), strict=False):
        for k, (result, formula) in enumerate(zip(results[: len(cells)], formulas, strict=False)):
            if cells[k] is None and str(formula).startswith("=") and result.data_type != "str":
                cells[k] = formula
