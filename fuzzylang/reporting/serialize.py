"""Results and errors as strict JSON, and columns as CSV that is safe to open in a spreadsheet."""

import csv
import io
import math
from collections.abc import Mapping, Sequence
from typing import Any

from fuzzylang.data.cells import is_numeric
from fuzzylang.diagnostics import Diagnostic, Span

FORMAT = 1


def error_json(fault: Diagnostic) -> dict[str, Any]:
    place = fault.place
    where = {"line": place.line, "column": place.column, "file": place.source.name} if isinstance(place, Span) else {}
    return {"message": fault.message, "place": str(place or ""), "remedy": fault.remedy, **where}


def json_object(content: Mapping[str, Any]) -> dict[str, Any]:
    """The content as strict JSON holds it: keys are text, tuples are lists, and a number that is not finite is None."""
    return {"format": FORMAT, **_strict(content)}


def _strict(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(key): _strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_strict(item) for item in value]
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    return value


def csv_text(columns: Sequence[tuple[str, Sequence[object]]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(_cell(header) for header, _ in columns)
    writer.writerows(map(_cell, row) for row in zip(*(cells for _, cells in columns), strict=True))
    return text.getvalue()


def _cell(value: object) -> str:
    if isinstance(value, float):
        return "" if math.isnan(value) else repr(float(value)).removesuffix(".0")
    text = "" if value is None else str(value)
    # A spreadsheet would run text that starts like a formula. The apostrophe makes it show the text instead.
    is_formula = text.lstrip().startswith(("=", "+", "-", "@")) and text.strip("-+ ") and not is_numeric(text)
    return f"'{text}" if is_formula else text
