"""The figures and dates in a rule table's cells, read by the code that reads data and respelt as a model has them."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from fuzzylang.checking.context import refuse
from fuzzylang.data.cells import Numeral, numeral
from fuzzylang.data.dates import dates, is_date
from fuzzylang.data.numbers import numbers
from fuzzylang.data.table import CellError, Table
from fuzzylang.diagnostics import Span, number
from fuzzylang.files.encodings import decodings
from fuzzylang.files.grids import AS_TEXT
from fuzzylang.syntax.phrases import number_text

# What stands between the figures of a cell. A quoted name is kept whole.
_BETWEEN_FIGURES = re.compile(
    r'(?i)(\s*(?:"[^"]*"|[<>]=?|[≤≥]|\b(?:not|very|extremely|somewhat|indeed|seldom|between|and|about|within)\b)\s*)'
)
_PERCENTAGE = re.compile(r'(?<![0-9.,])([0-9]*[.,]?[0-9]+(?:e[-+][0-9]+)?) ?%(?![^"]*")')  # Not in a quoted name.
_PLAIN_FIGURE = "leave out any mark for thousands, as in 2500; to a figure with three decimals, add a 0, as in 2.5000"
_PLAIN_DATE = "write dates year first, as in 2024-03-31"

Place = tuple[Span, int]  # A cell, and one of its pieces.


def respelt(columns: Sequence[Sequence[Span]]) -> dict[Span, str]:
    """The text of each cell. As in a data file, a column's own figures must show its decimal mark."""
    pieces = {cell: _BETWEEN_FIGURES.split(_checked(cell)) for column in columns for cell in column}
    said = [{(cell, k): text for cell in column for k, text in enumerate(pieces[cell])} for column in columns]
    every = [text for column in said for text in column.values() if numeral(text)]
    for column in said:
        days = {place: text for place, text in column.items() if is_date(text)}
        figures = {place: text for place, text in column.items() if place not in days and _figure(place[0], text)}
        for (cell, k), text in (
            _read(days, _dates, _PLAIN_DATE, ()) | _read(figures, _figures, _PLAIN_FIGURE, every)
        ).items():
            pieces[cell][k] = text
        for (cell, _), text in column.items():
            _refuse_range(cell, text.removeprefix("(").removesuffix(")"))
            _refuse_thousands(cell, text)
    return {cell: "".join(texts) for cell, texts in pieces.items()}


def _figure(cell: Span, text: str) -> Numeral | None:
    return next(filter(None, map(numeral, decodings(text, cell.source.guess))), None)


def _checked(cell: Span) -> str:
    text = cell.text.removeprefix(AS_TEXT)
    if re.fullmatch(r"\( ?[0-9.,]+ ?\)", text):
        figure = text.strip("( )")
        raise refuse(f"this could be {figure}, or -{figure} as accountants write it", cell, "write one of those")
    if found := _PERCENTAGE.search(text):
        whole = float(found[1].replace(",", "."))
        remedy = "write it as a plain number, on the variable's own scale and in a cell with no percent format"
        raise refuse(f"{found[0]} could be {number(whole, 15)} or {number(whole / 100, 15)}", cell, remedy)
    return text


def _refuse_range(cell: Span, text: str) -> None:
    """Worked out as arithmetic, 10-20 would be -10."""
    for dash in () if is_date(text) or numeral(text) else re.finditer(r"(?i)\s*(?:[-−–—]|\bto\b)\s*", text):
        low, high = text[: dash.start()], text[dash.end() :]
        if all(_figure(cell, end) or is_date(end) for end in (low, high)):
            if re.fullmatch(r"(19|20)\d\d-\d", text):
                return  # The parser asks whether it is a month.
            remedy = (
                f"for an input, write BETWEEN {low} AND {high}; for an output, one value, or uniform({low}, {high})"
            )
            raise refuse(f"{text} looks like a range, but no term has that name", cell, remedy)


def _refuse_thousands(cell: Span, text: str) -> None:
    """Inside a formula, where no column of figures shows the decimal mark."""
    found = re.search(r"(?<![\w.,])[1-9][0-9]{0,2}\.[0-9]{3}(?![\w.])", text)
    if found and cell.source.separator == ";" and not (numeral(text) or text.strip().startswith('"')):
        raise refuse(f"{found[0]} could be {float(found[0]):g} or {found[0].replace('.', '')}", cell, _PLAIN_FIGURE)


def _read(
    texts: Mapping[Place, str], read: Callable[[Table], list[str]], remedy: str, others: Sequence[str]
) -> dict[Place, str]:
    if not texts:
        return {}
    places = list(texts)
    source = places[0][0].source
    cells = [_typed(cell, text) for (cell, _), text in texts.items()]
    table = Table(source.name, ("", ""), (cells, others), [cell.line for cell, _ in places], guess=source.guess)
    try:
        return dict(zip(places, read(replace(table, is_in_program_style=source.separator == ",")), strict=True))
    except CellError as problem:
        raise refuse(problem.diagnostics[0].message, places[problem.index][0], remedy) from None


def _typed(cell: Span, text: str) -> str | float:
    """A workbook's numbers leave no doubt about their point."""
    is_number = cell.source.separator == "" and re.fullmatch(r"-?[0-9]+\.[0-9]+(e[-+][0-9]+)?", cell.text)
    return float(text) if is_number else text


def _dates(table: Table) -> list[str]:
    return [text.removesuffix("T00:00:00") for text in np.datetime_as_string(dates(table, 0), "s")]


def _figures(table: Table) -> list[str]:
    def spelt(text: str, value: float) -> str:
        """What the language reads alike stays as its author wrote it."""
        return text if re.fullmatch(r"-?[0-9]*\.?[0-9]+", text) and float(text) == value else number_text(value)

    return list(map(spelt, map(str, table.columns[0]), numbers(table, 0).values.tolist()))
