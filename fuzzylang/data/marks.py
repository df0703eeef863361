"""A column's decimal mark. Its own cells may prove it; other columns can only raise a doubt."""

import re
from collections.abc import Mapping

from fuzzylang.data.cells import Numeral, is_missing, numeral
from fuzzylang.data.table import Table
from fuzzylang.diagnostics import number
from fuzzylang.diagnostics.settings import setting

_SAMPLE = 2000  # Rows of the other columns that are looked at.
_UNPROVED = "nothing in its column shows whether that is a decimal mark or marks thousands"


def decimal_mark(table: Table, column: int, numerals: Mapping[str, Numeral]) -> str:
    """Either "point" or "comma", from the column's texts. Raises an error where it matters and is not known."""
    if table.reading.decimal:
        return table.reading.decimal
    proofs = [made.mark for made in numerals.values() if made.mark]
    # Those like 1.200 or 1,200, and the rest.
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
    """The other mark then marks thousands, unless it looks like a slip for the decimal one."""
    thousands = "," if mark == "point" else "."
    if not any(thousands in text for text in open_ones) or any(thousands in text for text in others):
        return None
    sizes = [abs(made.with_point or made.with_comma or 0) for made in others.values()]
    return None if 100 <= max(sizes) < 1000 else "no other number of its column has a mark for thousands"


def _doubt_of_point(table: Table, open_ones: Mapping[str, Numeral], wholes: Mapping[str, Numeral]) -> str | None:
    """Where the column proves nothing, a point is decimal only in the kinds of file that programs write so."""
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
