"""What changed since a saved fit, as text and as JSON."""

from typing import Any

from fuzzylang.comparison.changes import Changes
from fuzzylang.comparison.ranking import Ranked
from fuzzylang.diagnostics import count
from fuzzylang.diagnostics.layout import paragraph
from fuzzylang.reporting.grid import grid
from fuzzylang.reporting.machine import attributes
from fuzzylang.reporting.standings import probability


def change_lines(changes: Changes) -> list[str]:
    before, now = changes.before, changes.now
    rows = [
        [new.name, _evidence(old), _evidence(new), probability(before, old), probability(now, new)]
        for old, new in changes.pairs
    ]
    headers = ["Model", "ln Z\nbefore", "ln Z\nnow", "Probability\nbefore", "Probability\nnow"]
    closing = f"Evidences compare only within a column. The conclusion before: {before.conclusion}"
    return [*paragraph(_summary(changes)), "", *grid(headers, rows, "<>>>>"), "", *paragraph(closing)]


def changes_json(changes: Changes) -> dict[str, Any]:
    keys = "name", "log_evidence", "log_evidence_error", "status"
    models = [
        attributes(old.as_reported(), *keys) | attributes(old, "log_bayes_factor", "probability")
        for old in changes.before.models
    ]
    return attributes(changes, "rows_kept", "rows_added", "rows_removed") | {
        "leader_changed": changes.before.models[0].name != changes.now.models[0].name,
        "summary": _summary(changes),
        "before": attributes(changes.before, "rows", "conclusion", "beats_baselines") | {"models": models},
    }


def _evidence(model: Ranked) -> str:
    return f"{model.log_evidence:.2f}" if model.has_estimate else "-"


def _summary(changes: Changes) -> str:
    rows = f"{changes.rows_kept:,} kept, {changes.rows_added:,} new"
    rows += f", {changes.rows_removed:,} removed or altered" if changes.rows_removed else ""
    sentences = [f"The saved fit had {count(changes.before.rows, 'row')}, and this has {changes.now.rows:,}: {rows}."]
    if not changes.rows_kept:
        sentences.append("To add to the earlier rows, give their file as well.")
    old, new = changes.before.models[0].name, changes.now.models[0].name
    if len(changes.now.models) > 1:
        sentences.append(f"{new} still comes first." if old == new else f"{new} now comes first, in place of {old}.")
    return " ".join(sentences)
