"""What a search found, as blocks and as JSON."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from itertools import zip_longest
from pathlib import Path
from typing import Any

from fuzzylang.blocks import Block, Heading, Items, Paragraph, Table, Verbatim, attributes
from fuzzylang.comparison.number_format import NO_ESTIMATE, evidence, percent, with_error
from fuzzylang.comparison.ranking_table import EVIDENCE_KEYS
from fuzzylang.diagnostics import count
from fuzzylang.diagnostics.wording import command
from fuzzylang.searching.findings import Findings
from fuzzylang.searching.plan import SearchPlan
from fuzzylang.searching.stage import Finalist

_HELD_OUT = {"test_log_score": "Held-out\nlog score", "test_rmse": "Held-out\nRMSE", "test_brier": "Held-out\nBrier"}
_KEY = (
    "The prior charges for every choice that the search made. Probabilities are among the rule bases tried, "
    "written or not, and the constant."
)
_MOST_LISTED = 20


@dataclass(frozen=True)
class SearchSummary:
    plan: SearchPlan
    found: Findings
    paths: Sequence[Path]  # Of the files written.

    def blocks(self) -> Iterator[Block]:
        found, best = self.found, self.found.models[0]
        yield from self._tables()
        yield Paragraph(f"{_KEY} {self.plan.remark}", "key")
        if found.beats_constant:
            yield _rules(best)
        if found.gains:
            origin = found.start.name if found.start else self.plan.null
            title = f"From {origin} to {best.name}, and what each change adds to ln Z after those above it:"
            yield Items(
                title, [("", f"{text}: {NO_ESTIMATE if math.isnan(x) else f'{x:+.1f}'}") for text, x in found.gains]
            )
        shown = {text for rule in best.rules for text in (rule.text, *rule.sides)} if found.beats_constant else set()
        if others := [(percent(chance), text) for text, chance in found.rules.items() if text not in shown]:
            parts = ", with each side of an OR on its own" if self.plan.words and self.plan.words.space.splits else ""
            yield Items(f"How probable other rules are{parts}:", others[:_MOST_LISTED])
        if found.rivals:
            lines = [line for one, other in found.rivals[:_MOST_LISTED] for line in (("either", one), ("or", other))]
            yield Items("Rivals for one job, with the likelier first:", lines)
        if found.beats_constant is not None:
            inputs = [(percent(chance), name) for name, chance in found.inputs.items()]
            yield Items("How probable it is that each input matters:", inputs)
        yield Paragraph(found.conclusion, "conclusion")
        if self.paths:
            yield Verbatim(
                [f"Wrote {count(len(self.paths), 'model')}. Next: {command('compare', self.paths[0].parent)}"]
            )

    def _tables(self) -> Iterator[Block]:
        found, bound = self.found, self.plan.bound
        subject = f"{bound.model.scored[0][0].name} on {count(bound.rows, 'row')} of {bound.observations.source}"
        subject += f", with {self.plan.test_rows:,} more held out" if self.plan.test_rows else ""
        yield Heading(f"{count(found.candidates, 'candidate')} for {subject}")
        named = [(m.name, m) for m in found.models] + [(f"({m.name})", m) for m in (found.start, found.constant) if m]
        rows = [
            [name, str(len(m.rules)), evidence(m), f"{m.log_prior:.1f}", percent(m.probability)] for name, m in named
        ]
        yield Table(["Model", "Rules", "ln Z", "ln prior", "Prob."], rows, "<>>>>")
        if keys := [key for key in found.models[0].held_out if key in _HELD_OUT]:
            rows = [[name, *(with_error(m.held_out[k], m.held_out[f"{k}_error"]) for k in keys)] for name, m in named]
            yield Table(["Model", *(_HELD_OUT[key] for key in keys)], rows)

    def json(self) -> dict[str, Any]:
        plan, found = self.plan, self.found
        return {
            "rows": plan.bound.rows,
            **attributes(plan, "test_rows", "seed"),
            **attributes(found, "candidates", "beats_constant", "conclusion"),
            "warnings": [note.summary for note in plan.notes],
            "models": [
                _entry(model) | {"file": file} for model, file in zip_longest(found.models, map(str, self.paths))
            ],
            "start": found.start and _entry(found.start),
            "constant": _entry(found.constant),
            "changes": [{"change": text, "gain": gain} for text, gain in found.gains],
            "rules": [{"rule": text, "probability": chance} for text, chance in found.rules.items()],
            "inputs": found.inputs,
            **({} if found.rivals is None else {"rivals": found.rivals}),
        }


def _rules(model: Finalist) -> Block:
    """Each rule beside its probability, and over its description."""
    items, scale = [], f" They give {model.scale}." if model.scale else ""
    for rule in model.rules[:_MOST_LISTED]:
        items += [(f"{percent(rule.probability):>6}", rule.text), ("", f"({rule.reading})")]
    items += [("", f"and {count(left, 'more rule')}")] if (left := len(model.rules) - _MOST_LISTED) > 0 else []
    return Items(f"The rules of {model.name}, and how probable each is.{scale}", items)


def _entry(model: Finalist) -> dict[str, Any]:
    figures = attributes(model, *EVIDENCE_KEYS, "status", "log_prior", "probability")
    readings = [asdict(rule.reading) | {"probability": rule.probability} for rule in model.rules]
    return {**figures, **model.held_out, "rules": [rule.text for rule in model.rules], "readings": readings}
