"""Builds the space of rule bases with lines, and their likelihoods, from the rows."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from fuzzylang.arrays import Array, Values
from fuzzylang.diagnostics import FuzzylangError, error
from fuzzylang.fitting.cases import Case
from fuzzylang.graph.evaluation import censoring, degree_of, known_values
from fuzzylang.graph.likelihoods import rough_outputs
from fuzzylang.graph.priors import prior_medians
from fuzzylang.model.expressions import references
from fuzzylang.model.parts import Is, Model, Variable
from fuzzylang.searching.options import DEFAULT_RULES, VALUE_CLAUSES, SearchOptions
from fuzzylang.searching.subject import Subject
from fuzzylang.searching.values.candidates import Space
from fuzzylang.searching.values.noise import Noise
from fuzzylang.searching.values.vocabulary import Edges, Runs, Scale, Subsets, marks_for


@dataclass(frozen=True, eq=False)
class ValueContext:
    """All that a task needs, on any machine."""

    space: Space
    columns: Array  # Inputs by rows.
    noises: tuple[Noise, ...]
    seed: int


def value_context(
    subject: Subject, cases: Sequence[Case], recut: frozenset[str], options: SearchOptions, seed: int
) -> ValueContext:
    """`cases` has a stand-in model for each likelihood. Learned terms are held at their priors' middle."""
    model, scales, inputs = cases[0].model, list[Scale](), list[Variable]()
    values = known_values(model, prior_medians(model), cases[0].observations.values)
    for variable in (v for v in model.inputs if any(v.name == usable.name for usable in subject.inputs)):
        if own := list(_scales(model, variable, len(inputs), values, variable.name in recut)):
            scales += own
            inputs.append(variable)
    if not inputs:
        remedy = "give it more rows, or an input whose values differ"
        raise FuzzylangError(error("no input varies enough for a rule to read", cases[0].observations.source, remedy))
    (output,) = model.outputs
    space = Space(
        inputs=tuple(variable.name for variable in inputs),
        scales=tuple(scales),
        numeric=() if output.unordered else tuple(k for k, variable in enumerate(inputs) if not variable.unordered),
        classes=len(output.levels) if output.unordered else 0,
        likelihoods=len(cases),
        max_rules=options.max_rules or DEFAULT_RULES,
        max_clauses=options.max_clauses or VALUE_CLAUSES,
    )
    return ValueContext(space, np.array([values[name] for name in space.inputs]), tuple(map(_noise, cases)), seed)


def _scales(
    model: Model, variable: Variable, place: int, values: Mapping[str, Values], is_recut: bool
) -> Iterator[Scale]:
    x = np.asarray(values[variable.name])
    if not np.ptp(x):
        return
    if variable.unordered:
        present, codes = np.unique(x.astype(int), return_inverse=True)
        yield Subsets(place, tuple(variable.levels[k] for k in present), codes)
        return
    names = [term.name for term in variable.terms if not term.anonymous]
    degrees = {name: degree_of(model, Is(variable.name, name), values) for name in names}
    # In the order of the rows where they hold, which makes neighbours of terms however they were listed.
    ordered = sorted((n for n in names if np.ptp(degrees[n])), key=lambda n: degrees[n] @ x / degrees[n].sum())
    if ordered:
        yield Runs(place, tuple(ordered), np.array([degrees[name] for name in ordered], dtype=float))
    if not (ordered and (variable.levels or len(np.unique(x)) == 2)):
        edges = Edges(place, x, marks_for(x), is_crisp=not is_recut)
        yield from [edges] if edges.words else []


def _noise(case: Case) -> Noise:
    model = case.model
    ((output, law),) = model.scored
    named, rough = set(references(*law.expressions)), rough_outputs(model, case.columns, case.observed, 0.5)[0]
    deviation = float(rough.std()) or max(abs(float(rough[0])), 1.0)
    place = 1 - math.floor(math.log10(deviation))
    values = known_values(model, {}, case.observations.values)
    return Noise(
        law,
        tuple(parameter for parameter in model.parameters if parameter.name in named),
        case.observations.values[output.name],
        censoring(model, law, case.observations.values),
        {name: column for name, column in values.items() if name in named},
        round(float(rough.mean()), place),
        round(deviation, place),
    )
