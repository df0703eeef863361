"""A column of cells as numbers, with NaN where one is missing. Nothing ambiguous is guessed."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from fuzzylang.arrays import Array
from fuzzylang.data.cells import TRUTH, Numeral, is_empty, is_missing, numeral
from fuzzylang.data.dates import as_years, dates, holds_dates
from fuzzylang.data.table import Table, fold
from fuzzylang.diagnostics import Diagnostic, FuzzylangError, error, listing, number, suggest, warning
from fuzzylang.diagnostics.settings import setting

LARGEST = 1e100
_NOT_PLAIN = re.compile(r"[^-+0-9.eE \n]")
_PROVES_POINT = re.compile(r"\.(?![0-9]{3}\s*$)|(?<![0-9])0\.|[0-9]{4}\.", re.MULTILINE)
_SAMPLE = 2000  # Rows of the other columns that are looked at for a decimal mark.


@dataclass(frozen=True)
class Column:
    values: Array
    notes: tuple[Diagnostic, ...] = ()
    kind: str = "numbers"  # Or dates, or percentages.


def numbers(table: Table, column: int, levels: Sequence[str] = ()) -> Column:
    if table.parts:
        return _of_parts(table, column, levels)
    result = _words(table, column, levels) if levels else _plain(table, table.columns[column])
    result = result or (_of_dates if holds_dates(table, column) else _spelled)(table, column)
    extreme = np.flatnonzero(np.abs(result.values) > LARGEST)
    if len(extreme):
        raise table.fault(column, extreme.tolist(), "is too large a number", "if it is missing, leave the cell empty")
    return result


def _of_parts(table: Table, column: int, levels: Sequence[str]) -> Column:
    """Each file is read in its own way, since one may have decimal commas and another points."""
    read = [(part.name, numbers(part, k, levels)) for part, k in table.in_parts(column)]
    by_kind = {own.kind: name for name, own in read if not np.isnan(own.values).all()}
    if len(by_kind) > 1:
        kinds = listing((f"{kind} in {name}" for kind, name in by_kind.items()), "and")
        raise FuzzylangError(error(f"{table.headers[column]} holds {kinds}", table.place(column), "write them one way"))
    notes = next((own.notes for _, own in read if own.notes), ())
    return Column(np.concatenate([own.values for _, own in read]), notes, next(iter(by_kind), "numbers"))


def _of_dates(table: Table, column: int) -> Column:
    message = "dates are read as years: 1 January 2024 is 2024, and 2 July 2024 is 2024.5"
    note = warning(message, table.place(column), "give their range and terms in years")
    return Column(as_years(dates(table, column)), (note,), "dates")


def _plain(table: Table, cells: Sequence[Any]) -> Column | None:
    """The quick way, for a column that is already numbers, or is spelt as Python would spell it."""
    if isinstance(cells, np.ndarray) and cells.dtype.kind in "fiub":
        return Column(cells.astype(float))
    with suppress(TypeError, ValueError):
        text = "\n".join(cells)
        certain = table.reading.decimal == "point" or (not table.reading.decimal and _PROVES_POINT.search(text))
        if not _NOT_PLAIN.search(text) and (certain or "." not in text):
            return Column(np.array([float(cell) if cell else np.nan for cell in cells]))
    return None


def _spelled(table: Table, column: int) -> Column:
    cells = table.columns[column]
    numerals = {text: numeral(text.strip()) for text in {cell for cell in cells if isinstance(cell, str)}}
    found = {text: made for text, made in numerals.items() if made}
    # A lone letter among numbers is more likely a slip than a yes or a no.
    truth = {word: value for word, value in TRUTH.items() if len(word) > 1 or not found}
    if any(made.with_point not in (0, 1) for made in found.values()):
        truth = {}
    mark = _decimal_mark(table, column, found)
    values, faulty = np.full(len(cells), np.nan), []
    for index, cell in enumerate(cells):
        if isinstance(cell, str):
            made = numerals[cell]
            value = (
                (made.with_comma if mark == "comma" else made.with_point) if made else truth.get(cell.strip().lower())
            )
        else:
            value = float(min(max(cell, -1e300), 1e300)) if isinstance(cell, Real | Decimal | np.bool_) else None
        if value is not None:
            values[index] = value
        elif not is_missing(cell):
            faulty.append(index)
    if faulty:
        raise _not_a_number(table, column, faulty, mark)
    notes = _unit_notes(table, column, found)
    return Column(values, notes, "percentages" if notes else "numbers")


def _not_a_number(table: Table, column: int, faulty: Sequence[int], mark: str) -> FuzzylangError:
    cells = table.columns[column]
    first = str(cells[faulty[0]]).strip()
    if numeral(first):
        complaint = f"is not a number where the decimal mark is a {mark}"
        remedy = f"spell all its numbers one way, or set {setting('decimal', 'point')} or comma"
        return table.fault(column, faulty, complaint, remedy)
    if first.startswith(("#", "Err:")):
        remedy = "mend its formula in the spreadsheet, or empty the cell to leave the row out"
        return table.fault(column, faulty, "is a spreadsheet's error, not a number", remedy)
    if first.startswith("="):
        remedy = "open the file in a spreadsheet program and save it, so that it holds the results"
        return table.fault(column, faulty, "is a formula with no stored result", remedy)
    words = list(dict.fromkeys(str(cells[i]).strip() for i in faulty))
    remedy = "correct it, or empty the cell to leave the row out"
    if len(faulty) > len(cells) / 2 and len(words) <= 12:
        names = listing(word if word.isidentifier() else f'"{word}"' for word in words)
        remedy = f"for a column of words, list them from low to high on the variable's line: LEVELS {names}"
    return table.fault(column, faulty, "is not a number", remedy)


def _decimal_mark(table: Table, column: int, numerals: Mapping[str, Numeral]) -> str:
    if table.reading.decimal:
        return table.reading.decimal
    own = {made.mark for made in numerals.values()} - {None}
    ambiguous = {text: made for text, made in numerals.items() if not made.mark and made.with_point != made.with_comma}
    if not ambiguous:  # Where both marks occur, the rarer is reported as the mistake.
        return max(("point", "comma"), key=lambda mark: sum(made.mark == mark for made in numerals.values()))
    marks = own or _marks_elsewhere(table)
    has_point = any("." in text for text in ambiguous)
    if not marks and table.reading.separator != ";" and not any("," in text for text in ambiguous):
        return "point"
    # 25.461 among decimal commas may be a thousands mark, or may come from another program.
    groups_by_point = any("." in text for text, made in numerals.items() if made.mark == "comma")
    if marks == {"point"} and not (own and _mixes_marks(numerals, ambiguous)):
        return "point"
    if marks == {"comma"} and (groups_by_point or not has_point):
        return "comma"
    cells = table.columns[column]
    index = next(i for i, cell in enumerate(cells) if isinstance(cell, str) and cell in ambiguous)
    first = ambiguous[cells[index]]
    assert first.with_point is not None and first.with_comma is not None
    readings = number(first.with_point, 15), number(first.with_comma, 15)
    cause = ", because other numbers here have decimal commas" if "comma" in marks else ""
    remedy = f"add {setting('decimal', 'point')} for {readings[0]}, or {setting('decimal', 'comma')} for {readings[1]}"
    raise table.fault(column, [index], f"could be {readings[0]} or {readings[1]}{cause}", remedy)


def _mixes_marks(numerals: Mapping[str, Numeral], ambiguous: Mapping[str, Numeral]) -> bool:
    """Whether 1,234 stands beside 5678.9, which a column with thousands marks would have written 5,678.9."""
    return any("," in text for text in ambiguous) and any(
        re.search("[0-9]{4}", text.partition(".")[0]) for text in numerals
    )


def _marks_elsewhere(table: Table) -> set[str | None]:
    marks: set[str | None] = set()
    for cells in table.columns:
        texts = {cell.strip() for cell in cells[:_SAMPLE] if isinstance(cell, str) and not is_missing(cell)}
        numerals = [numeral(text) for text in texts]
        if sum(map(bool, numerals)) > len(numerals) / 2:
            marks.update(made.mark for made in numerals if made and made.mark)
    return marks


def _unit_notes(table: Table, column: int, numerals: Mapping[str, Numeral]) -> tuple[Diagnostic, ...]:
    units = {made.unit for made in numerals.values() if made.with_point != 0}
    if len(units - {""}) > 1 or units == {"", "%"}:
        cells, unit = table.columns[column], max(units)
        indices = [
            i
            for i, cell in enumerate(cells)
            if isinstance(cell, str) and cell in numerals and numerals[cell].unit == unit
        ]
        raise table.fault(column, indices, "has a unit that other cells of its column lack", "use one unit throughout")
    if "%" in units:
        message = "percentages are read as written: 12% is 12, not 0.12"
        return (warning(message, table.place(column), "for a fraction, divide by 100 after FROM"),)
    return ()


def _words(table: Table, column: int, levels: Sequence[str]) -> Column:
    cells, codes = table.columns[column], {as_word(level): float(k) for k, level in enumerate(levels)}
    words = [None if is_empty(cell) else as_word(cell) for cell in cells]
    strange = [i for i, word in enumerate(words) if word not in codes and not is_missing(cells[i])]
    if strange:
        remedy = suggest(as_word(cells[strange[0]]), levels, "its LEVELS are")
        raise table.fault(column, strange, "is not one of the variable's LEVELS", remedy)
    return Column(np.array([np.nan if word is None else codes.get(word, np.nan) for word in words]))


def as_word(cell: Any) -> str:
    """The form in which a cell is compared with LEVELS."""
    return fold(number(cell, 15) if isinstance(cell, float) else str(cell))


def labels(table: Table, column: int) -> Column:
    """A code for each cell's label, which is the same in any table. A number is one label however it is written."""

    def code(word: str) -> float:
        word = repr(float(word)) if len(word) < 16 and re.fullmatch(r"-?(0|[1-9][0-9]*)(\.[0-9]*)?", word) else word
        return float(int.from_bytes(hashlib.blake2b(word.encode(errors="replace"), digest_size=6).digest()))

    words = [None if is_empty(cell) else as_word(cell) for cell in table.columns[column]]
    codes = {word: np.nan if word is None else code(word) for word in set(words)}
    return Column(np.array([codes[word] for word in words], dtype=float))
