"""JSON and CSV."""

import csv
import io
import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from fuzzylang.checking.spelling import model_facts
from fuzzylang.data.cells import is_numeric
from fuzzylang.diagnostics import Diagnostic, Span

if TYPE_CHECKING:
    from fuzzylang.analysis.criteria import Criteria
    from fuzzylang.analysis.evaluation import Sheet
    from fuzzylang.analysis.experience import Experience
    from fuzzylang.comparison.ranking import Ranking
    from fuzzylang.fitting.fit import Fit

FORMAT = 1
EVIDENCE_KEYS = ("name", "log_evidence", "log_evidence_error")
RANK_KEYS = ("log_bayes_factor", "prior_probability", "probability", "verdict")
_POSTERIOR_KEYS = ("calls", "status", "reason", "warnings", "information", "parameters", "inclusion", "best")


def attributes(item: object, *keys: str) -> dict[str, Any]:
    return {key: getattr(item, key) for key in keys}


def fit_json(fit: "Fit") -> dict[str, Any]:
    return attributes(fit.as_reported(), "rows", "seed", *EVIDENCE_KEYS, *_POSTERIOR_KEYS) | {"words": words_json(fit)}


def experiences(fit: "Fit", criteria: "Criteria | None") -> list["Experience"]:
    """Held out if there are criteria, and else on the fitted rows."""
    from fuzzylang.analysis.experience import own_experience  # It needs SciPy, which is slow to import.

    return criteria.validation[fit] if criteria else own_experience(fit)


def validation_json(fit: "Fit", criteria: "Criteria | None") -> list[dict[str, Any]]:
    return [asdict(each) for each in experiences(fit, criteria)]


def words_json(fit: "Fit") -> list[dict[str, Any]]:
    from fuzzylang.comparison.meanings import meanings  # It needs SciPy, which is slow to import.

    return [attributes(word, "variable", "term", "meaning", "share") for word in meanings(fit)]


def ranking_json(ranking: "Ranking", criteria: "Criteria | None") -> dict[str, Any]:
    def entry(fit: "Fit", *keys: str) -> dict[str, Any]:
        figures = attributes(fit.as_reported(), *EVIDENCE_KEYS, *keys, *_POSTERIOR_KEYS)
        return figures | {"words": words_json(fit)} | (criteria.figures[fit] if criteria else {})

    content = attributes(ranking, "rows", "seed", "conclusion", "beats_baselines", "dropped", "warnings") | {
        "models": [entry(m, *RANK_KEYS) | {"validation": validation_json(m, criteria)} for m in ranking.models],
        "baselines": [entry(b, "log_bayes_factor") | model_facts(b.case.model) for b in ranking.baselines],
    }
    return content | {"criteria": criteria_json(criteria)} if criteria else content


def criteria_json(criteria: "Criteria") -> dict[str, Any]:
    folding = attributes(criteria, "folds", "fold_scheme", "fold_column", "held_out_rows")
    return folding | attributes(criteria, "test_rows", "disagreements", "baselines_preferred", "summary")


def sheet_json(sheet: "Sheet") -> dict[str, Any]:
    return {"columns": sheet.columns, "warnings": [note.summary for note in sheet.notes]}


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
