"""What `check` reports of a model without sampling: its size, priors, likelihoods, defaults and warnings."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from fuzzylang.blocks import Block, Paragraph, Verbatim
from fuzzylang.checking.unparse import model_facts
from fuzzylang.comparison.changes import unit_of, worded
from fuzzylang.comparison.expectations import expectation_blocks, expectations_json
from fuzzylang.comparison.number_format import with_interval
from fuzzylang.comparison.prior_checks import conclusions_out_of_range, prior_checks
from fuzzylang.diagnostics import Diagnostic, count, number, raise_errors
from fuzzylang.diagnostics.layout import display_width, paragraph, printable
from fuzzylang.fitting.binding import bind
from fuzzylang.fitting.predictive import INTERVAL
from fuzzylang.graph.evaluation import evaluate, unlinked
from fuzzylang.graph.priors import draw, quantile, valid_mass
from fuzzylang.model.expressions import references
from fuzzylang.model.parts import FACTOR, Model
from fuzzylang.model.reading import ReadOptions
from fuzzylang.model.shapes import Shape
from fuzzylang.model.usage import coupled_parameters, prune_unused

_DRAWS = 40_000  # Of priors that are sorted or restricted, and so have no closed form.


@dataclass(frozen=True)
class Inspection:
    model: Model
    rows: int | None
    source: str
    warnings: tuple[Diagnostic, ...]
    usage: tuple[str, ...] = ()

    def blocks(self) -> list[Block]:
        model = self.model
        if not model.outputs:
            return [Paragraph(f"{model.name}: has no rules and no formula, so compare passes over it")]
        size = f"{count(len(model.inputs), 'input')}, {count(len(model.rules), 'rule') if model.rules else 'a formula'}"
        title = f"{model.name}: {size}, {count(len(model.parameters), 'parameter')}; {self.source}"
        return [
            Verbatim([*paragraph(title, "", "    "), *assumptions(model, _spreads(model))]),
            *expectation_blocks(model),
        ]

    def json(self) -> dict[str, Any]:
        warnings = [note.summary for note in self.warnings]
        found = {"prior_intervals": _spreads(self.model), "expectations": expectations_json(self.model)}
        return {"name": self.model.name, "rows": self.rows, **model_facts(self.model), **found, "warnings": warnings}


def _spreads(model: Model) -> dict[str, dict[str, Any]]:
    """Each prior's median and 90% interval. A change is in percent, and a conclusion is in its outcome's units."""
    levels, found = np.array([0.5, *INTERVAL]), {}
    tied = set[str]().union(*model.sorted_groups, *coupled_parameters(model))
    drawn = draw(model, _DRAWS, np.random.default_rng(0)) if tied else {}
    stated = {
        tuple(references(t.expression)): (o, t)
        for o in model.outputs
        if not o.is_mamdani
        for t in o.terms
        if not isinstance(t.value, Shape)
    }
    for p in (p for p in model.parameters if not (p.prior.is_switch or p.prior.relative_to)):
        values, unit = np.quantile(drawn[p.name], levels) if p.name in tied else quantile(p.prior, levels), ""
        output, term = stated.get((p.name,), (None, None))
        if output and term and term.change:
            values, unit = evaluate(term.expression, {p.name: values}), unit_of(output, term.change)
            values = 100 * (values - 1) if term.change == FACTOR else values
        elif output and term and output.likelihood and output.likelihood.link != "identity":
            values = unlinked(output.likelihood.link, evaluate(term.expression, {p.name: values}))
            unit = output.likelihood.family.output
        median, (low, high) = float(values[0]), sorted(values[1:].tolist())
        text = f"{unit and f'a {unit} of '}{with_interval(median, low, high)}"
        text = worded(median, low, high, unit) if term and term.change else f"median: {text}"
        found[p.name] = {"median": median, "interval": [low, high], "unit": unit, "text": text}
    return found


def assumptions(model: Model, spreads: Mapping[str, Mapping[str, Any]] | None = None) -> list[str]:
    """Lines that list the model's priors, likelihoods and defaults, with every `?` spelt out."""
    facts = model_facts(model)
    for output in (output for output in model.outputs if output.levels and output.name in facts["defaults"]):
        if output.unordered:
            facts["defaults"][output.name] = "any of its categories, with equal chances"
        elif isinstance(output.default, float) and output.default in range(len(output.levels)):
            facts["defaults"][output.name] = output.levels[int(output.default)]
    laws = facts["priors"] | facts["likelihoods"]
    width = min(max(map(display_width, laws), default=0), 32)
    lines = []
    for name, law in laws.items():
        lines.append(printable(f"  {name}{' ' * (width - display_width(name))} ~ {law}"))
        lines += [f"{' ' * (width + 5)}{spreads[name]['text']}"] if spreads and name in spreads else []
    notes = [f"restricted to {text}" for text in facts["restrictions"]]
    notes += [f"where no rule fires, {name} is {value}" for name, value in facts["defaults"].items()]
    if model.weight != 1:
        notes.append(f"the model's prior weight is {number(model.weight)}")
    return lines + [line for note in notes for line in paragraph(note, "  ", "    ")]


def inspect(model: Model, data: Any, reading: ReadOptions) -> Inspection:
    if not model.scored or (data is None and model.data is None):
        valid_mass(prune_unused(model))
        raise_errors(conclusions_out_of_range(prune_unused(model)))
        return Inspection(prune_unused(model), None, "no data to check it against", model.warnings)
    study = bind([model], data, reading)
    (bound,) = study.bound_models
    source = f"{count(bound.rows, 'row')} of {bound.observations.source}"
    warnings = (*study.notes, *bound.model.warnings, *prior_checks(bound))
    return Inspection(bound.model, bound.rows, source, warnings, tuple(study.usage))
