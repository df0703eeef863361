"""Classifies single cells: a number in some country's spelling, a yes or no, or a missing value."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Number
from typing import Any

from fuzzylang.files.reading import Shown

MISSING = frozenset(
    {"", "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "-nan", "null", "none", "nil", "missing", "\\n"}
    | {"?", "-", "--", "–", "—", ".", "..", "..."}
)
TRUTH = dict.fromkeys(("yes", "true", "y", "t"), 1.0) | dict.fromkeys(("no", "false", "n", "f"), 0.0)
MERGED = "#MERGED"  # In place of a figure that is merged across several columns.

_SPACES = " \u00a0\u202f\u2009"
_FULL_WIDTH = str.maketrans("０１２３４５６７８９．，－", "0123456789.,-")
_NUMBER = re.compile(
    rf"""(?:(?P<outside>[$€£¥₹]|R\$)[{_SPACES}]*(?=\())? (?P<open>\()?
    (?P<sign>[-+−–])? (?P<before>[$€£¥₹%]|R\$)? [{_SPACES}]* (?P<late_sign>[-−])?
    (?P<digits>[.,]?[0-9](?:[0-9.,'’{_SPACES}]*[0-9])?\.?) (?P<exponent>[eE][-+−]?[0-9]+)?
    [{_SPACES}]? (?P<after>[$€£¥₹%])? (?P<last_sign>-)? (?(open)\))""",
    re.VERBOSE,
)


def _spelling(decimal: str, marks: str) -> re.Pattern[str]:
    grouped = rf"[1-9][0-9]{{0,2}}(?:[{marks}'’{_SPACES}][0-9]{{3}})+"
    lakhs = r"|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}" if marks == "," else ""
    return re.compile(rf"(?:[0-9]*|{grouped}{lakhs})(?:[{decimal}][0-9]*)?")


_SPELLINGS = {".": _spelling(".", ","), ",": _spelling(",", ".")}


@dataclass(frozen=True)
class Numeral:
    """A number's text read with a decimal point and with a decimal comma. A reading that is invalid is None."""

    with_point: float | None
    with_comma: float | None
    unit: str = ""

    @property
    def mark(self) -> str | None:
        """The decimal mark that this spelling proves, or None if both are possible."""
        return "point" if self.with_comma is None else "comma" if self.with_point is None else None


def numeral(text: str) -> Numeral | None:
    if isinstance(text, Shown):
        return Numeral(value := float(text.rstrip("%")), value, "%" * text.endswith("%"))
    text = text.strip()
    match = _NUMBER.fullmatch(text.translate(_FULL_WIDTH)) if len(text) < 400 else None
    signs = [match[name] for name in ("open", "sign", "late_sign", "last_sign") if match[name]] if match else []
    if not match or len(signs) > 1:
        return None
    sign, exponent = "" if signs in ([], ["+"]) else "-", (match["exponent"] or "").replace("−", "-")

    def read(decimal: str) -> float | None:
        bare = re.sub(rf"[^0-9{decimal}]", "", match["digits"])
        if not _SPELLINGS[decimal].fullmatch(match["digits"]) or (exponent and bare != match["digits"]):
            return None
        return float(sign + bare.replace(",", ".") + exponent)

    with_point, with_comma = read("."), read(",")
    unit = match["outside"] or match["before"] or match["after"] or ""
    return None if with_point is None and with_comma is None else Numeral(with_point, with_comma, unit)


def is_blank(cell: Any) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def is_numeric(cell: Any) -> bool:
    return numeral(cell) is not None if isinstance(cell, str) else isinstance(cell, Number)


def is_missing(cell: Any) -> bool:
    if isinstance(cell, str):
        return cell.strip().casefold() in MISSING
    return cell is None or (isinstance(cell, float) and math.isnan(cell)) or str(cell) in ("<NA>", "NaT", "nan", "--")


def is_empty(cell: Any) -> bool:
    """Whether the cell holds no word at all. Python's None is not the level None, though it prints as that."""
    return is_blank(cell) or (not isinstance(cell, str) and is_missing(cell))


Row = tuple[int, Sequence[Any]]  # A row's number, and its cells.


def trimmed(cells: Sequence[Any]) -> Sequence[Any]:
    end = len(cells)
    while end and is_blank(cells[end - 1]):
        end -= 1
    return cells[:end]


def filled(cells: Sequence[Any]) -> int:
    return sum(not is_blank(cell) for cell in cells)


def figure_columns(width: int, sample: Sequence[Sequence[Any]]) -> list[int]:
    """The indices of the columns in which over a third of the sampled rows have a number."""
    figures = [sum(k < len(row) and is_numeric(row[k]) for row in sample) for k in range(width)]
    return [k for k, how_many in enumerate(figures) if how_many > len(sample) / 3]
