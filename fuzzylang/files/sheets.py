"""Reads the cells of an XLSX workbook, with their formulas, formats and merges; and writes cells that stay text."""

import io
import math
import re
import warnings
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from itertools import islice
from typing import Any

import openpyxl
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell
from openpyxl.cell.read_only import ReadOnlyCell
from openpyxl.styles import Font
from openpyxl.worksheet._reader import FORMULA_TAG, WorkSheetParser

from fuzzylang.diagnostics import FuzzylangError, Span, error
from fuzzylang.files.reading import Shown

Place = tuple[int, int]  # A row and a column, both from 1.

_LITERAL = re.compile(r'"[^"]*"|[\\_*].|\[[^]]*\]')  # In a number format, where a % sign scales nothing.


@dataclass(frozen=True)
class Sheet:
    rows: dict[int, dict[int, Any]] = field(default_factory=dict)  # The filled cells, by row and then by column.
    formulas: dict[Place, str] = field(default_factory=dict)
    merges: list[tuple[Place, Place]] = field(default_factory=list)  # The first and last cell of each.
    hidden_rows: set[int] = field(default_factory=set)
    hidden_columns: set[int] = field(default_factory=set)

    @property
    def width(self) -> int:
        return max(map(max, self.rows.values()), default=0)


class _Parser(WorkSheetParser):  # type: ignore[misc]
    """A worksheet parser that gives both a cell's formula and its result, in one pass.

    openpyxl's public readers give only one of them. The one that streams knows nothing of merged or hidden cells,
    and the other keeps every sheet in four times the memory.
    """

    def parse_cell(self, element: Any) -> Any:
        cell = super().parse_cell(element)
        if element.find(FORMULA_TAG) is not None:
            formula = self.parse_formula(element)
            cell["formula"] = formula if isinstance(formula, str) else getattr(formula, "text", "=")
        return cell


class Workbook:
    def __init__(self, content: bytes, most_cells: int, most_rows: int, too_large: FuzzylangError) -> None:
        archive = zipfile.ZipFile(io.BytesIO(content))
        if sum(entry.file_size for entry in archive.infolist()) > 50 * most_cells:
            raise too_large
        for part in archive.namelist():
            if "worksheets/" in part and _is_past(archive, part, most_cells, most_rows):
                raise too_large
        self._most_cells, self._too_large = most_cells, too_large
        self._book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True, keep_links=False)
        settings = b"".join(archive.read(part) for part in archive.namelist() if part.endswith("workbook.xml"))
        self._asks_to_calculate = bool(re.search(rb"fullCalcOnLoad=.(1|true)", settings))
        self.titles: list[str] = [sheet.title for sheet in self._book.worksheets]

    def filled(self) -> dict[str, list[list[Any]]]:
        """The visible sheets that have something in them, each with the filled cells of its first rows."""
        tops = {}
        for title in (title for title in self.titles if self._book[title].sheet_state == "visible"):
            rows = ([c["value"] for c in cells if c["value"] is not None] for _, cells in self._parser(title).parse())
            tops[title] = list(islice(filter(None, rows), 50))
        return {title: rows for title, rows in tops.items() if rows}

    def sheet(self, title: str) -> Sheet:
        """Read one sheet. A formula that was never calculated gets its own text as value, so it is not misread."""
        sheet, parser = Sheet(), self._parser(title)

        @cache
        def format_of(style: int) -> str:
            return _LITERAL.sub("", ReadOnlyCell(self._book[title], 1, 1, 0, style_id=style).number_format)

        padded: dict[int, dict[int, str]] = {}  # By column and row: what shows more zeros than the number has.
        for row, cells in parser.parse():
            for cell in cells:
                place, value, style = (row, cell["column"]), cell["value"], cell["style_id"]
                if "formula" in cell:
                    sheet.formulas[place] = cell["formula"]
                    value = cell["formula"] if value is None and cell["data_type"] != "str" else value
                if style and type(value) in (int, float):
                    if "%" in format_of(style):
                        value = Shown(f"{100 * value:.15g}%")
                    elif text := _padded(value, format_of(style)):
                        padded.setdefault(place[1], {})[row] = text
                if value is not None:
                    sheet.rows.setdefault(row, {})[place[1]] = value
        for column, texts in padded.items():
            _keep_zeros(sheet, column, texts)
        if len(sheet.rows) * sheet.width > self._most_cells:
            raise self._too_large
        sheet.hidden_rows.update(int(row) for row, facts in parser.row_dimensions.items() if _is_hidden(facts))
        for facts in filter(_is_hidden, parser.column_dimensions.values()):
            sheet.hidden_columns.update(range(int(facts["min"]), min(int(facts["max"]), 2**14) + 1))
        for merge in parser.merged_cells.mergeCell if parser.merged_cells else ():
            sheet.merges.append(((merge.min_row, merge.min_col), (merge.max_row, merge.max_col)))
        for row, column in _placeholders(sheet) if self._asks_to_calculate else ():
            sheet.rows[row][column] = sheet.formulas[row, column]
        return sheet

    def _parser(self, title: str) -> _Parser:
        book, sheet = self._book, self._book[title]
        source, strings = sheet._get_source(), sheet._shared_strings
        return _Parser(source, strings, True, book.epoch, book._date_formats, book._timedelta_formats)


@contextmanager
def refusing_damage(name: str, place: Span | str) -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):  # About styles and extensions that hold no cells.
            yield
    except (FuzzylangError, MemoryError):
        raise
    except Exception as problem:  # openpyxl passes on whatever its zip and XML readers raise.
        remedy = "open it in a spreadsheet program and save it again, as XLSX or CSV, without a password"
        raise FuzzylangError(error(f"{name} is not a readable XLSX workbook ({problem})", place, remedy)) from None


def _is_past(archive: zipfile.ZipFile, part: str, most_cells: int, most_rows: int) -> bool:
    """Whether a sheet has too many cells or rows. It counts closing tags while unzipping, to save memory."""
    cells = rows = 0
    with archive.open(part) as stream:
        while cells <= most_cells and rows <= most_rows and (chunk := stream.read(2**22)):
            cells += chunk.count(b"</c>") + chunk.count(b":c>")
            rows += chunk.count(b"</c></row>")
    return cells > most_cells or rows > most_rows


def _padded(value: float, number_format: str) -> str | None:
    if not (zeros := re.fullmatch(r"0+(?:\.(0+))?", number_format)):
        return None
    text = f"{value:0{len(number_format)}.{len(zeros[1] or '')}f}"
    return text if float(text) == value and text != f"{value:.15g}" else None


def _keep_zeros(sheet: Sheet, column: int, texts: dict[int, str]) -> None:
    """Keep a format's padding zeros where they tell labels apart: in 001, or in a column with both 1.1 and 1.10."""
    plain = {cells.get(column) for row, cells in sheet.rows.items() if row not in texts}
    for row, text in texts.items():
        if re.match("0[0-9]", text) or (float(text) in plain and float(text) % 1):
            sheet.rows[row][column] = Shown(text)


def _is_hidden(facts: dict[str, str]) -> bool:
    return facts.get("hidden") in ("1", "true") or any(float(facts.get(size, 1)) == 0 for size in ("ht", "width"))


def _placeholders(sheet: Sheet) -> list[Place]:
    """The formula cells whose stored 0 is a placeholder, from programs that leave calculation to the next reader."""
    by_column = defaultdict[int, list[Place]](list)
    for place in sheet.formulas:
        by_column[place[1]].append(place)
    zeros = [own for own in by_column.values() if all(sheet.rows.get(r, {}).get(c) in (0, "0%") for r, c in own)]
    return [place for own in zeros if len(own) > 1 or len(zeros) == len(by_column) for place in own]


def new_workbook() -> Any:
    return openpyxl.Workbook(write_only=True)


def literal(sheet: Any, value: Any, is_bold: bool = False) -> Any:
    """What to append to a sheet for this value. Text never becomes a formula or an error."""
    if value is None or isinstance(value, int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    if isinstance(value, float) and math.isnan(value):
        return None
    cell = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub(lambda found: repr(found[0])[1:-1], str(value)))
    cell.data_type = "s"
    if is_bold:
        cell.font = Font(bold=True)
    return cell


def as_bytes(book: Any) -> bytes:
    book.save(file := io.BytesIO())
    return file.getvalue()
