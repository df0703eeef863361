"""Everything that can be said of a model before it is sampled."""

from dataclasses import dataclass
from typing import Any

from fuzzylang.comparison.prior_checks import prior_checks
from fuzzylang.diagnostics import Diagnostic, count
from fuzzylang.fitting.cases import bind
from fuzzylang.graph.priors import valid_mass
from fuzzylang.model.parts import Model
from fuzzylang.model.reading import Reading
from fuzzylang.model.usage import essential


@dataclass(frozen=True)
class Inspection:
    model: Model
    rows: int | None
    source: str
    warnings: tuple[Diagnostic, ...]
    usage: tuple[str, ...] = ()


def inspect(model: Model, data: Any, reading: Reading) -> Inspection:
    if not model.outputs or (data is None and model.data is None):
        valid_mass(essential(model))
        return Inspection(essential(model), None, "no data to check it against", model.warnings)
    study = bind([model], data, reading)
    (case,) = study.cases
    source = f"{count(case.rows, 'row')} of {case.observations.source}"
    warnings = (*study.notes, *case.model.warnings, *prior_checks(case))
    return Inspection(case.model, case.rows, source, warnings, tuple(study.usage))
