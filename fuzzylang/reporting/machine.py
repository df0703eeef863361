"""JSON and CSV."""

import csv
import io
import json
import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from fuzzylang.checking.spelling import model_facts
from fuzzylang.data.cells import is_numeric

if TYPE_CHECKING:
    from fuzzylang.analysis.evaluation import Sheet
    from fuzzylang.comparison.ranking import Ranking
    from fuzzylang.fitting.fit import Fit

FORMAT = 1
_EVIDENCE_KEYS = ("name", "log_evidence", "log_evidence_error")
_RANK_KEYS = ("log_bayes_factor", "prior_probability", "probability", "verdict")
_POSTERIOR_KEYS = ("calls", "status", "reason", "warnings", "information", "parameters", "inclusion", "best")


def attributes(item: object, *keys: str) -> dict[str, Any]:
    return {key: getattr(item, key) for key in keys}


def fit_json(fit: "Fit") -> dict[str, Any]:
    return attributes(fit, "rows", "seed", *_EVIDENCE_KEYS, *_POSTERIOR_KEYS)


def ranking_json(ranking: "Ranking", extras: "Mapping[Fit, Mapping[str, Any]] | None" = None) -> dict[str, Any]:
    """`extras` holds further keys for each model and baseline."""

    def entry(fit: "Fit", *keys: str) -> dict[str, Any]:
        return attributes(fit, *_EVIDENCE_KEYS, *keys, *_POSTERIOR_KEYS) | dict((extras or {}).get(fit, {}))

    return attributes(ranking, "rows", "seed", "conclusion", "dropped", "warnings") | {
        "models": [entry(model, *_RANK_KEYS) for model in ranking.models],
        "baselines": [entry(b, "log_bayes_factor") | model_facts(b._case.model) for b in ranking.baselines],
    }


def json_text(content: Mapping[str, Any]) -> str:
    """Strict JSON: a number that is not finite becomes null."""
    return json.dumps(_finite({"format": FORMAT, **content}), indent=2, allow_nan=False)


def _finite(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def sheet_text(sheet: "Sheet", as_json: bool, **facts: Any) -> str:
    if as_json:
        return json_text({**facts, "columns": sheet.columns, "warnings": [note.summary for note in sheet.notes]})
    return csv_text(list(sheet.columns), list(sheet.columns.values()))


def csv_text(headers: Sequence[str], columns: Sequence[Sequence[object]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(_cell, headers))
    writer.writerows(map(_cell, row) for row in zip(*columns, strict=True))
    return text.getvalue()


def _cell(value: object) -> str:
    if isinstance(value, float):
        return "" if math.isnan(value) else repr(float(value)).removesuffix(".0")
    text = "" if value is None else str(value)
    # A spreadsheet would run text that starts like a formula. The apostrophe makes it show the text instead.
    is_formula = text.lstrip().startswith(("=", "+", "-", "@")) and text.strip("-+ ") and not is_numeric(text)
    return f"'{text}" if is_formula else text
