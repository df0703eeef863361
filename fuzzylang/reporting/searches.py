"""What a search found, as text and as JSON."""

import math
from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any

from fuzzylang.comparison.figures import NO_ESTIMATE, evidence, percent
from fuzzylang.diagnostics import count, listing, number
from fuzzylang.diagnostics.layout import paragraph
from fuzzylang.diagnostics.wording import command
from fuzzylang.reporting.grid import grid, grids
from fuzzylang.reporting.machine import attributes
from fuzzylang.searching.candidates import Space
from fuzzylang.searching.changes import changes, rule_text
from fuzzylang.searching.findings import Finalist, Findings
from fuzzylang.searching.plan import SearchPlan
from fuzzylang.searching.rounds import Search

_HELD_OUT = {"test_log_score": "Held-out\nlog score", "test_rmse": "Held-out\nRMSE", "test_brier": "Held-out\nBrier"}
_KEY = (
    "The prior charges for size: each further rule, and each further clause of a rule, halves it, and rules of "
    "one size share it equally. Probabilities are among the candidates tried and the constant."
)


def progress_line(search: Search) -> str:
    space, leader = search.context.space, search.ranked()[0]
    inputs = dict.fromkeys(clause.variable for sketch in (*space.kept, *leader) for clause in space.clauses(sketch))
    rules = f"{count(len(space.kept) + len(leader), 'rule')} on {listing(inputs, most=3)}"
    return f"Best of {len(search.archive):,}: ln Z about {search.archive[leader].evidence:.0f}, {rules}"


def _rules(space: Space, found: Findings, model: Finalist) -> list[str]:
    if model is found.constant:
        return []
    made = changes(space, model.candidate) if model is not found.start else []
    altered = {change.rule.label: change.new for change in made if change.rule}
    sketches = [altered.get(rule.label, sketch) for rule, sketch in space.written] + [c.new for c in made if not c.rule]
    return [rule_text(space, sketch) for sketch in sketches if sketch]


def _figures(entries: Sequence[tuple[str, str]]) -> list[str]:
    width = max((len(figure) for figure, _ in entries), default=0)
    return [line for figure, text in entries for line in paragraph(text, f"  {figure:>{width}}  ", " " * (width + 6))]


def _score(value: float) -> str:
    return "-" if math.isnan(value) else number(value, 4)


def _gain(value: float) -> str:
    return NO_ESTIMATE if math.isnan(value) else f"{value:+.1f}"


def search_lines(plan: SearchPlan, found: Findings, paths: Sequence[Path]) -> list[str]:
    case, space, best = plan.context.case, plan.context.space, found.models[0]
    subject = f"{case.model.outputs[0].name} on {count(case.rows, 'row')} of {case.observations.source}"
    subject += f", with {len(plan.test_rows.rows):,} more held out" if plan.test_rows else ""
    models = [*found.models, *filter(None, [found.start]), found.constant]
    names = [model.name if model in found.models else f"({model.name})" for model in models]
    rows = [
        [name, str(len(_rules(space, found, m))), evidence(m), f"{m.log_prior:.1f}", percent(m.probability)]
        for name, m in zip(names, models, strict=True)
    ]
    lines = [*paragraph(f"{count(found.candidates, 'candidate')} for {subject}"), ""]
    lines += grid(["Model", "Rules", "ln Z", "ln prior", "Prob."], rows, "<>>>>")
    if best.held_out:
        scores = [[name, *map(_score, m.held_out.values())] for name, m in zip(names, models, strict=True)]
        lines += ["", *grids(["Model", *(_HELD_OUT[key] for key in best.held_out)], scores)]
    lines += ["", *paragraph(_KEY)]
    if found.gains:
        origin = found.start.name if found.start else "a constant"
        lines += [
            "",
            *paragraph(f"From {origin} to {best.name}, and what each change adds to ln Z after those above it:"),
        ]
        lines += [line for text, gain in found.gains for line in paragraph(f"{text}: {_gain(gain)}", "  ", "      ")]
    if found.rules:
        lines += ["", f"How probable each rule is{', with each side of an OR on its own' if space.splits else ''}:"]
        lines += _figures([(percent(chance), text) for text, chance in found.rules.items()])
    if found.beats_constant is not None:
        lines += ["", "How probable it is that each input matters:"]
        lines += _figures([(percent(chance), name) for name, chance in found.inputs.items()])
    lines += ["", *paragraph(found.conclusion)]
    if paths:
        lines += ["", f"Wrote {count(len(paths), 'model')}. Next: {command('compare', paths[0].parent)}"]
    return lines


def search_json(plan: SearchPlan, found: Findings, paths: Sequence[Path]) -> dict[str, Any]:
    def entry(model: Finalist) -> dict[str, Any]:
        figures = attributes(model, "name", "log_evidence", "log_evidence_error", "status", "log_prior", "probability")
        return {**figures, **model.held_out, "rules": _rules(plan.context.space, found, model)}

    return {
        "rows": plan.context.case.rows,
        "test_rows": len(plan.test_rows.rows) if plan.test_rows else None,
        "seed": plan.context.seed,
        **attributes(found, "candidates", "beats_constant", "conclusion"),
        "warnings": [note.summary for note in plan.notes],
        "models": [entry(model) | {"file": file} for model, file in zip_longest(found.models, map(str, paths))],
        "start": found.start and entry(found.start),
        "constant": entry(found.constant),
        "changes": [{"change": text, "gain": gain} for text, gain in found.gains],
        "rules": [{"rule": text, "probability": chance} for text, chance in found.rules.items()],
        "inputs": found.inputs,
    }
