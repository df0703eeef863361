"""Results and errors as strict JSON."""

import math
from collections.abc import Mapping
from typing import Any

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
