"""What `check` reports of a model without sampling: its size, priors, likelihoods, defaults and warnings."""

from dataclasses import dataclass
from typing import Any

from fuzzylang.blocks import Block, Paragraph, Verbatim
from fuzzylang.checking.unparse import model_facts
from fuzzylang.comparison.prior_checks import conclusions_out_of_range, prior_checks
from fuzzylang.diagnostics import Diagnostic, count, number, raise_errors
from fuzzylang.diagnostics.layout import display_width, paragraph, printable
from fuzzylang.fitting.binding import bind
from fuzzylang.graph.priors import valid_mass
from fuzzylang.model.parts import Model
from fuzzylang.model.reading import ReadOptions
from fuzzylang.model.usage import prune_unused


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
        return [Verbatim([*paragraph(title, "", "    "), *assumptions(model)])]

    def json(self) -> dict[str, Any]:
        warnings = [note.summary for note in self.warnings]
        return {"name": self.model.name, "rows": self.rows, **model_facts(self.model), "warnings": warnings}


def assumptions(model: Model) -> list[str]:
    """Lines that list the model's priors, likelihoods and defaults, with every `?` spelt out."""
    facts = model_facts(model)
    for output in (output for output in model.outputs if output.levels and output.name in facts["defaults"]):
        if output.unordered:
            facts["defaults"][output.name] = "any of its categories, with equal chances"
        elif isinstance(output.default, float) and output.default in range(len(output.levels)):
            facts["defaults"][output.name] = output.levels[int(output.default)]
    laws = facts["priors"] | facts["likelihoods"]
    width = min(max(map(display_width, laws), default=0), 32)
    lines = [printable(f"  {name}{' ' * (width - display_width(name))} ~ {law}") for name, law in laws.items()]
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
