"""Columns of results as CSV, XLSX or Parquet. Text stays text in a spreadsheet."""

import csv
import io
import math
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from fuzzylang.data.cells import is_blank, is_empty, is_numeric
from fuzzylang.data.numbers import numbers, uses_decimal_comma
from fuzzylang.data.table import Table
from fuzzylang.diagnostics import FuzzylangError, error
from fuzzylang.diagnostics.settings import require
from fuzzylang.syntax.quoting import numbered

Columns = Sequence[tuple[str, Sequence[Any]]]
_MOST_SHEET_ROWS = 1_048_575
_CODE = re.compile(r"\s*(\+|0\d|\d{16})")  # A number that would not come back as it was written.


def file_content(path: Path, columns: Columns, source: Table | None, copied: int) -> bytes:
    """The kind of file that the extension names. So many of the first columns are `copied` from the source."""
    kind = path.suffix.lower()
    if kind in (".xlsx", ".parquet"):
        typed = [(name, _typed(source, k) if source and k < copied else own) for k, (name, own) in enumerate(columns)]
        return _workbook(path, typed) if kind == ".xlsx" else _parquet(typed)
    first = source and (source.parts or [source])[0]
    is_text = first is not None and first.reading.separator not in (None, " ")
    separator = "\t" if kind == ".tsv" else first.reading.separator if first and is_text else None
    text = csv_text(columns, separator or ",", "," if first and is_text and uses_decimal_comma(first) else ".")
    # Without the mark, Excel reads accents in the local code page.
    return text.encode("utf-8" if text.isascii() or kind not in (".csv", ".tsv") else "utf-8-sig", "backslashreplace")


def csv_text(columns: Columns, separator: str = ",", mark: str = ".") -> str:
    def cell(value: object) -> str:
        if isinstance(value, float):
            return "" if math.isnan(value) else repr(float(value)).removesuffix(".0").replace(".", mark)
        text = "" if value is None else str(value)
        # A spreadsheet would run text that starts like a formula. The apostrophe makes it show the text instead.
        is_formula = text.lstrip().startswith(("=", "+", "-", "@")) and text.strip("-+ ") and not is_numeric(text)
        return f"'{text}" if is_formula else text

    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator="\n")
    writer.writerow(cell(header) for header, _ in columns)
    writer.writerows(map(cell, row) for row in zip(*(cells for _, cells in columns), strict=True))
    return text.getvalue()


def _typed(table: Table, k: int) -> Sequence[Any]:
    """A column's cells, as numbers if they are text that loses nothing by it."""
    cells = table.columns[k]
    texts = {cell for cell in cells if isinstance(cell, str) and not is_blank(cell)}
    if texts and all(is_numeric(text) and not _CODE.match(text) for text in texts):
        with suppress(FuzzylangError):
            if (column := numbers(table, k)).kind == "numbers" and not column.percent:
                cells = (column.values if (column.values % 1).any() else column.values.astype(int)).tolist()
    return [None if is_empty(cell) else cell.item() if isinstance(cell, np.generic) else cell for cell in cells]


def _workbook(path: Path, columns: Columns) -> bytes:
    from fuzzylang.files.sheets import as_bytes, literal, new_workbook  # openpyxl is slow to import.

    if len(columns[0][1]) > _MOST_SHEET_ROWS:
        message = f"{path} would pass Excel's limit of {_MOST_SHEET_ROWS:,} rows"
        raise FuzzylangError(error(message, None, "write .csv or .parquet"))
    sheet = (book := new_workbook()).create_sheet("Results")
    sheet.freeze_panes = "A2"
    sheet.append([literal(sheet, name, is_bold=True) for name, _ in columns])
    for row in zip(*(cells for _, cells in columns), strict=True):
        sheet.append([literal(sheet, cell) for cell in row])
    return as_bytes(book)


def _parquet(columns: Columns) -> bytes:
    arrow, arrays, file = require("pyarrow", "parquet"), dict[str, Any](), io.BytesIO()
    for name, cells in columns:
        try:
            array = arrow.array(cells, from_pandas=True)
        except (arrow.ArrowException, OverflowError):  # A column has one type.
            array = arrow.array([None if is_empty(cell) else str(cell) for cell in cells])
        arrays[numbered(name, arrays)] = array
    require("pyarrow.parquet", "parquet").write_table(arrow.table(arrays), file)
    return file.getvalue()
