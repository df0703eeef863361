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
from fuzzylang.searching.findings import Findings
from fuzzylang.searching.plan import SearchPlan
from fuzzylang.searching.stage import Finalist, FoundRule, Leader

_HELD_OUT = {"test_log_score": "Held-out\nlog score", "test_rmse": "Held-out\nRMSE", "test_brier": "Held-out\nBrier"}
_KEY = (
    "The prior charges for every choice that the search made. Probabilities are among the candidates tried and the "
    "constant."
)
_MOST_LISTED = 20


def progress_line(leader: Leader) -> str:
    rules = f"{count(leader.rules, 'rule')} on {listing(leader.inputs, most=3)}"
    return f"Best of {leader.candidates:,}: ln Z about {leader.log_evidence:.0f}, {rules}"


def rule_lines(model: Finalist) -> list[str]:
    """Each rule beside its probability, and over its reading."""
    lines = []
    for rule in model.rules[:_MOST_LISTED]:
        lines += paragraph(rule.text, f"  {percent(rule.probability):>6}  ", " " * 12)
        lines += paragraph(f"({rule.reading})", " " * 10, " " * 12)
    left = len(model.rules) - _MOST_LISTED
    return lines + ([f"  and {count(left, 'more rule')}"] if left > 0 else [])


def _figures(entries: Sequence[tuple[str, str]]) -> list[str]:
    width = max((len(figure) for figure, _ in entries), default=0)
    return [line for figure, text in entries for line in paragraph(text, f"  {figure:>{width}}  ", " " * (width + 6))]


def _score(value: float) -> str:
    return "-" if math.isnan(value) else number(value, 4)


def _gain(value: float) -> str:
    return NO_ESTIMATE if math.isnan(value) else f"{value:+.1f}"


def search_lines(plan: SearchPlan, found: Findings, paths: Sequence[Path]) -> list[str]:
    case, best = plan.case, found.models[0]
    subject = f"{case.model.outputs[0].name} on {count(case.rows, 'row')} of {case.observations.source}"
    subject += f", with {plan.test_rows:,} more held out" if plan.test_rows else ""
    models = [*found.models, *filter(None, [found.start]), found.constant]
    names = [model.name if k < len(found.models) else f"({model.name})" for k, model in enumerate(models)]
    rows = [
        [name, str(len(m.rules)), evidence(m), f"{m.log_prior:.1f}", percent(m.probability)]
        for name, m in zip(names, models, strict=True)
    ]
    lines = [*paragraph(f"{count(found.candidates, 'candidate')} for {subject}"), ""]
    lines += grid(["Model", "Rules", "ln Z", "ln prior", "Prob."], rows, "<>>>>")
    if best.held_out:
        scores = [[name, *map(_score, m.held_out.values())] for name, m in zip(names, models, strict=True)]
        lines += ["", *grids(["Model", *(_HELD_OUT[key] for key in best.held_out)], scores)]
    lines += ["", *paragraph(f"{_KEY} {plan.remark}")]
    if found.beats_constant:
        scale = f" They give {best.scale}." if best.scale else ""
        lines += ["", *paragraph(f"The rules of {best.name}, and how probable each is.{scale}"), *rule_lines(best)]
    if found.gains:
        origin = found.start.name if found.start else "a constant"
        lines += [
            "",
            *paragraph(f"From {origin} to {best.name}, and what each change adds to ln Z after those above it:"),
        ]
        lines += [line for text, gain in found.gains for line in paragraph(f"{text}: {_gain(gain)}", "  ", "      ")]
    shown = {text for rule in best.rules for text in (rule.text, *rule.sides)} if found.beats_constant else set()
    if others := [(percent(chance), text) for text, chance in found.rules.items() if text not in shown]:
        parts = ", with each side of an OR on its own" if plan.words and plan.words.space.splits else ""
        lines += ["", f"How probable other rules are{parts}:", *_figures(others[:_MOST_LISTED])]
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
        rules = {"rules": [rule.text for rule in model.rules], "readings": list(map(reading, model.rules))}
        return {**figures, **model.held_out, **rules}

    def reading(rule: FoundRule) -> dict[str, Any]:
        return attributes(rule.reading, "where", "share", "outcome") | {"probability": rule.probability}

    return {
        "rows": plan.case.rows,
        "test_rows": plan.test_rows,
        "seed": plan.seed,
        **attributes(found, "candidates", "beats_constant", "conclusion"),
        "warnings": [note.summary for note in plan.notes],
        "models": [entry(model) | {"file": file} for model, file in zip_longest(found.models, map(str, paths))],
        "start": found.start and entry(found.start),
        "constant": entry(found.constant),
        "changes": [{"change": text, "gain": gain} for text, gain in found.gains],
        "rules": [{"rule": text, "probability": chance} for text, chance in found.rules.items()],
        "inputs": found.inputs,
    }
