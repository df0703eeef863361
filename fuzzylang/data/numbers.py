"""Reads a column of cells as numbers, with NaN where one is missing. Nothing ambiguous is guessed."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from fuzzylang.arrays import Array, Values, as_years
from fuzzylang.data.cells import MERGED, TRUTH, Numeral, is_missing, is_numeric, numeral
from fuzzylang.data.columns import PackedCells, factorised, mapped
from fuzzylang.data.dates import DAY_NUMBERS, dates, durations, holds_dates, may_be_day_numbers, months_among
from fuzzylang.data.labels import Groups, listed_words
from fuzzylang.data.table import Table
from fuzzylang.diagnostics import Diagnostic, FuzzylangError, error, listing, number, warning
from fuzzylang.diagnostics.settings import setting
from fuzzylang.files.reading import decodings

_SAMPLE = 2000  # Rows of the other columns that are looked at.
_UNPROVED = "nothing in its column shows whether that is a decimal mark or marks thousands"


def decimal_mark(table: Table, column: int, numerals: Mapping[str, Numeral]) -> str:
    """Either "point" or "comma", from the column's texts. Raises an error where it matters and is not known."""
    if table.reading.decimal:
        return table.reading.decimal
    proofs = [made.mark for made in numerals.values() if made.mark]
    # The ambiguous texts, such as 1.200 or 1,200, and the rest.
    open_ones = {text: made for text, made in numerals.items() if not made.mark and made.with_point != made.with_comma}
    others = {text: made for text, made in numerals.items() if text not in open_ones}
    mark = max(("point", "comma"), key=proofs.count)  # Where both are proved, the rarer is reported as the mistake.
    if not open_ones:
        return mark
    doubt = _doubt_of_proof(mark, open_ones, others) if proofs else _doubt_of_point(table, open_ones, others)
    if doubt is None:
        return mark
    index, text = next((i, c) for i, c in enumerate(table.columns[column]) if isinstance(c, str) and c in open_ones)
    point, comma = (number(value or 0, 15) for value in (open_ones[text].with_point, open_ones[text].with_comma))
    remedy = f"add {setting('decimal', 'point')} for {point}, or {setting('decimal', 'comma')} for {comma}"
    raise table.fault(column, [index], f"could be {point} or {comma}: {doubt}", remedy)


def _doubt_of_proof(mark: str, open_ones: Mapping[str, Numeral], others: Mapping[str, Numeral]) -> str | None:
    """A reason to doubt that the mark other than the proved one means thousands (it may be a typo), or None."""
    thousands = "," if mark == "point" else "."
    if not any(thousands in text for text in open_ones) or any(thousands in text for text in others):
        return None
    sizes = [abs(made.with_point or made.with_comma or 0) for made in others.values()]
    return None if 100 <= max(sizes) < 1000 else "no other number of its column has a mark for thousands"


def _doubt_of_point(table: Table, open_ones: Mapping[str, Numeral], wholes: Mapping[str, Numeral]) -> str | None:
    """Why an unproved decimal point is in doubt, or None. It is assumed only in files of the kind programs write."""
    marks = {"." if "." in text else "," for text in open_ones}
    units = {made.unit for made in open_ones.values()}
    if marks == {","} and units <= {"$", "£"}:
        return None
    if len(marks) > 1 or not table.is_in_program_style:
        return _UNPROVED
    if _has_decimal_commas(table):
        return "other numbers here have decimal commas"
    # Whatever padded 1.2 to 1.200 would have padded 950 too, and 950 is far from 1.234.
    is_padded = any(re.search(r"[.,][0-9]{2}0", text) for text in open_ones)
    largest = max((abs(made.with_point or 0) for made in wholes.values()), default=None)
    as_decimals = max(min(abs(made.with_point or 0), abs(made.with_comma or 0)) for made in open_ones.values())
    is_grouped = largest is not None and (is_padded or largest > max(3 * as_decimals, 20))
    if marks == {","}:
        return None if is_grouped and (largest or 0) < 1000 else _UNPROVED
    if is_grouped:
        return "other numbers of its column have no decimals"
    return "money seldom has three decimals" if units - {"", "%"} else None


def _has_decimal_commas(table: Table) -> bool:
    for cells in table.columns:
        texts = {cell for cell in cells[:_SAMPLE] if isinstance(cell, str)}
        if any("," in text for text in texts):
            numerals = [numeral(text) for text in texts if not is_missing(text)]
            if sum(map(bool, numerals)) > len(numerals) / 2 and any(n and n.mark == "comma" for n in numerals):
                return True
    return False


def uses_decimal_comma(table: Table) -> bool:
    """Whether a number added to this file should. Among whole numbers alone, semicolons mean a decimal comma."""
    if table.reading.decimal or _has_decimal_commas(table):
        return table.reading.decimal != "point"
    texts = (cell for cells in table.columns for cell in cells[:_SAMPLE] if isinstance(cell, str))
    return table.reading.separator == ";" and not any("." in text and is_numeric(text) for text in texts)


LARGEST = 1e100
_NOT_PLAIN = re.compile(r"[^-+0-9.eE \n]")
_PROVES_POINT = re.compile(r"\.(?![0-9]{3}\s*$)|(?<![0-9])0\.|[0-9]{4}\.", re.MULTILINE)
_DASH = re.compile(r"\s*(?:R?[$€£¥₹])?\s*[-–—]\s*[$€£¥₹]?\s*")


@dataclass(frozen=True)
class Column:
    values: Array
    notes: tuple[Diagnostic, ...] = ()
    kind: str = "numbers"  # Or dates, durations, or percentages whose scale no option has set: 12% is then 12.
    percent: str | None = None  # The scale of its percentages, if an option has decided it.
    groups: Groups | None = None  # For labels, the code of each.


def numbers(table: Table, column: int, levels: Sequence[str] = (), keyword: str = "LEVELS") -> Column:
    if levels:
        return Column(listed_words(table, column, levels, keyword))
    if table.parts:
        return _of_parts(table, column)
    if holds_dates(table, column):
        return _of_dates(table, column, dates(table, column))
    if lengths := durations(table, column):
        remedy = "for another unit, name it in the column's header: seconds, minutes, hours, weeks, months or years"
        note = warning(f"lengths of time are read in {lengths[1]}", table.place(column), remedy)
        return Column(lengths[0], (note,), "durations")
    values = plain(table.columns[column], table.reading.decimal)
    result = _spelled(table, column) if values is None else Column(values)
    extreme = np.flatnonzero(np.abs(result.values) > LARGEST)
    if len(extreme):
        raise table.fault(column, extreme.tolist(), "is too large a number", "if it is missing, leave the cell empty")
    if result.kind == "numbers" and (months := months_among(table, column, result.values)) is not None:
        return _of_dates(table, column, months)
    if result.kind == "numbers" and may_be_day_numbers(table.headers[column], result.values):
        message = "these look like dates that a spreadsheet has turned into day numbers; they are read as plain numbers"
        return Column(result.values, (warning(message, table.place(column), DAY_NUMBERS),))
    return result


def percent_note(table: Table, column: int, scale: str) -> Diagnostic:
    if scale == "fraction":
        message, other = "percentages are read as fractions, which fit the model: 12% is 0.12", "whole"
    else:
        message, other = "percentages are read as written: 12% is 12, not 0.12", "fraction"
    return warning(message, table.place(column), f"for the other scale, add {setting('percent', other)}")


def _or_give_scale() -> str:
    return f", or add {setting('percent', 'whole')} if a bare 12 is 12%, or fraction if a bare 0.12 is"


def _of_parts(table: Table, column: int) -> Column:
    """A stacked table's column, read file by file, since one may have decimal commas and another points."""
    read = [(part.name, numbers(part, k)) for part, k in table.in_parts(column)]
    by_kind = {own.kind: name for name, own in read if not np.isnan(own.values).all()}
    if len(by_kind) > 1:
        kinds = listing((f"{kind} in {name}" for kind, name in by_kind.items()), "and")
        remedy = "write them one way" + (_or_give_scale() if by_kind.keys() == {"numbers", "percentages"} else "")
        raise FuzzylangError(error(f"{table.headers[column]} holds {kinds}", table.place(column), remedy))
    notes = next((own.notes for _, own in read if own.notes), ())
    percent = next((own.percent for _, own in read if own.percent), None)
    return Column(np.concatenate([own.values for _, own in read]), notes, next(iter(by_kind), "numbers"), percent)


def _of_dates(table: Table, column: int, moments: Values) -> Column:
    message = "dates are read as years: 1 January 2024 is 2024, and 2 July 2024 is 2024.5"
    note = warning(message, table.place(column), "a range or a rule may give a year, or a date as in 2024-07-02")
    return Column(as_years(moments), (note,), "dates")


def plain(cells: Sequence[Any], decimal: str | None) -> Array | None:
    """The fast path: the cells as floats if they are already numbers or spelt as in Python, and otherwise None."""
    if isinstance(cells, np.ndarray) and cells.dtype.kind in "fiub":
        return cells.astype(float)
    if isinstance(cells, PackedCells):
        values = plain(cells.factors[0], decimal)
        return None if values is None else values[cells.factors[1]]
    with suppress(TypeError, ValueError):
        text = "\n".join(cells)
        certain = decimal == "point" or (not decimal and _PROVES_POINT.search(text))
        if not _NOT_PLAIN.search(text) and (certain or "." not in text):
            return np.array([float(cell) if cell else np.nan for cell in cells])
    return None


def _spelled(table: Table, column: int) -> Column:
    cells, codes = factorised(table.columns[column])
    texts = {cell for cell in cells if isinstance(cell, str)}
    numerals = {text: made for text in texts if (made := numeral(text))}
    for text in texts - numerals.keys():  # Under another code page, a pound sign is a letter.
        if made := next(filter(None, map(numeral, decodings(text, table.guess))), None):
            numerals[text] = made
    mark, divisor = decimal_mark(table, column, numerals), 100 if table.reading.percent == "fraction" else 1
    meanings = _truth_values(texts, numerals) | _zero_dashes(table, column, texts, numerals)
    for text, made in numerals.items():
        if (value := made.with_comma if mark == "comma" else made.with_point) is not None:
            meanings[text] = value / divisor if made.unit == "%" else value
    values, faulty = np.full(len(cells), np.nan), []
    for index, cell in enumerate(cells):
        if isinstance(cell, str) and cell in meanings:
            values[index] = meanings[cell]
        elif isinstance(cell, Real | Decimal | np.bool_):
            values[index] = float(min(max(cell, -1e300), 1e300))
        elif not is_missing(cell) and not (isinstance(cell, str) and _DASH.fullmatch(cell)):
            faulty.append(index)
    if faulty:
        raise _not_a_number(table, column, np.flatnonzero(np.isin(codes, faulty)).tolist(), mark)
    values = values[codes]
    if _unit(table, column, numerals, values) != "%":
        return Column(values)
    if table.reading.percent:
        return Column(values, percent=table.reading.percent)
    return Column(values, (percent_note(table, column, "whole"),), "percentages")


def _truth_values(texts: set[str], numerals: Mapping[str, Numeral]) -> dict[str, float]:
    if any(made.with_point not in (0, 1) for made in numerals.values()):
        return {}
    # A lone letter among numbers is more likely a slip than a yes or a no.
    truth = {word: value for word, value in TRUTH.items() if len(word) > 1 or not numerals}
    return {text: truth[word] for text in texts if (word := text.strip().lower()) in truth}


def _zero_dashes(table: Table, column: int, texts: set[str], numerals: Mapping[str, Numeral]) -> dict[str, float]:
    """The dashes that mean 0. A dash is a missing value, except in the accounting format, which pads it for 0."""
    dashes = {text for text in texts - numerals.keys() if _DASH.fullmatch(text)}
    if table.reading.dash or not dashes:
        return dict.fromkeys(dashes if table.reading.dash == "zero" else (), 0.0)
    is_money = any("(" in text or made.unit not in ("", "%") for text, made in numerals.items())
    zeros = {text for text in dashes if len(text.strip()) > 1 or (is_money and text.endswith("  "))}
    doubtful = {text for text in dashes if is_money or text.endswith(" ")}
    if doubtful and not zeros:
        indices = [i for i, cell in enumerate(table.columns[column]) if isinstance(cell, str) and cell in doubtful]
        remedy = f"add {setting('dash', 'zero')} or {setting('dash', 'missing')}"
        raise table.fault(column, indices, "could be a missing value, or zero in the accounting format", remedy)
    return dict.fromkeys(zeros, 0.0)


def _unit(table: Table, column: int, numerals: Mapping[str, Numeral], values: Array) -> str:
    """The column's one unit. A bare number may stand among amounts of money, but not among percentages."""
    if not (units := {made.unit for made in numerals.values()} - {""}):
        return ""
    cells = table.columns[column]
    own = mapped(lambda cell: numerals[cell].unit if isinstance(cell, str) and cell in numerals else "", cells, "U2")
    has_bare = np.any((own == "") & (np.abs(values) > 0))
    if len(units) == 1 and not (units == {"%"} and has_bare and not table.reading.percent):
        return units.pop()
    remedy = "use one unit throughout" + (_or_give_scale() if units == {"%"} else "")
    indices = np.flatnonzero(own == max(units)).tolist()
    raise table.fault(column, indices, "has a unit that other cells of its column lack", remedy)


def _not_a_number(table: Table, column: int, faulty: Sequence[int], mark: str) -> FuzzylangError:
    cells = table.columns[column]
    first = str(cells[faulty[0]]).strip()
    complaint, remedy = "is not a number", "correct it, or empty the cell to leave the row out"
    words = list(dict.fromkeys(str(cells[i]).strip() for i in faulty))
    if numeral(first):
        complaint = f"is not a number where the decimal mark is a {mark}"
        remedy = f"spell all its numbers one way, or set {setting('decimal', 'point')} or comma"
    elif first == MERGED:
        complaint, remedy = "is a figure merged across columns", "unmerge the cells, and give each its own figure"
    elif first.startswith(("#", "Err:")):
        complaint = "is a spreadsheet's error, not a number"
        remedy = "mend its formula in the spreadsheet, or empty the cell to leave the row out"
    elif first.startswith("="):
        complaint = "is a formula with no stored result"
        remedy = "open the file in a spreadsheet program and save it, so that it holds the results"
    elif first[:1] in "<>≤≥" and numeral(first.lstrip("<>≤≥=")):
        complaint = "is a limit, and no number can stand for it"
        remedy = "write the limit alone and mark such rows in another column; an outcome can then be CENSORED WHEN so"
    elif len(faulty) > len(cells) / 2 and len(words) <= 12:
        names = listing(word if word.isidentifier() else f'"{word}"' for word in words)
        remedy = f"for a column of words, list them from low to high on the variable's line: LEVELS {names}"
    elif table.matches(first):
        remedy = "another header starts here: put each table in a file of its own, and stack the files"
    elif faulty[0] == 0 and len(cells) > 1 and table.is_file and not any(is_numeric(c[0]) for c in table.columns):
        remedy += f". If this row holds units or more of the header, add {setting('first_row', table.rows[1])}"
    return table.fault(column, faulty, complaint, remedy)
