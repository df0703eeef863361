"""The one kernel of a search, and candidates laid out as its data."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from fuzzylang.arrays import Array, Values
from fuzzylang.compiler.rules_as_data import RulesAsData, layout
from fuzzylang.fitting.fit import problem_of
from fuzzylang.model.expressions import references
from fuzzylang.model.parts import Is, Model, clauses
from fuzzylang.model.usage import coupled_parameters, term_expressions
from fuzzylang.sampling.interface import Problem
from fuzzylang.searching.annealing import FEATURES, SIZE
from fuzzylang.searching.candidates import Candidate, Sketch, Space
from fuzzylang.searching.context import SearchContext


@dataclass(frozen=True)
class SearchKernel:
    code: RulesAsData
    # 1 for each parameter that a feature needs; then the same for each conclusion; then those always needed.
    needs: Array
    owners: Values  # For a clause, the number of its input. For a whole rule, that of its conclusion.


@lru_cache(maxsize=4)
def _kernel(model: Model, space: Space, norms: tuple[str, str]) -> SearchKernel:
    variables = {variable.name: variable for variable in (*model.inputs, *model.outputs)}
    ((output, law),) = model.scored

    def of_terms(*named: Is) -> set[str]:
        return set(references(*term_expressions(variables[clause.variable].term(clause.term) for clause in named)))

    # Where corners could cross, the kernel tests them all, so they are always sampled.
    always = set(references(output.default, *law.arguments)).union(*coupled_parameters(model))
    whole = [of_terms(*clauses(rule.condition)).union(references(*rule.factors)) for rule in space.whole_rules]
    rows = [*map(of_terms, space.literals), *whole, *map(of_terms, space.conclusions), always]
    for names in rows:  # A sorted parameter is drawn given those below it.
        for group in model.sorted_groups:
            names.update(group[: max((k for k, name in enumerate(group) if name in names), default=0)])
    needs = np.array([[name in names for name in model.parameter_names] for names in rows], dtype=float)
    owners = [list(variables).index(literal.variable) for literal in space.literals]
    owners += [space.conclusions.index(rule.consequents[0]) for rule in space.whole_rules]
    kernel = RulesAsData(model, space.literals, space.whole_rules, norms, max(space.max_rules, len(space.written)))
    return SearchKernel(kernel, needs, np.array(owners, dtype=np.int64))


@lru_cache(maxsize=4)  # By identity, which is quicker than comparing models.
def kernel_of(context: SearchContext) -> SearchKernel:
    return _kernel(context.case.model, context.space, context.norms)


def live_parameters(context: SearchContext, candidate: Candidate) -> Values:
    """The places of those that can affect its likelihood."""
    kernel, sketches = kernel_of(context), (*context.space.kept, *candidate)
    rows = [-1, *(f for sketch in sketches for f in sketch.features), *(len(kernel.owners) + s.term for s in sketches)]
    return np.flatnonzero(kernel.needs[rows].any(axis=0))


def program_for(context: SearchContext, candidate: Candidate, live: Values, room: int = 0) -> tuple[Array, int]:
    """What the kernel reads, and where in it the slots begin."""
    sketches, width = (*context.space.kept, *candidate), FEATURES + context.space.max_clauses
    slots = np.zeros((max(room, len(sketches)), width))
    for slot, sketch in zip(slots, sketches, strict=False):
        slot[: FEATURES + len(sketch.features)] = sketch.term, sketch.is_or, len(sketch.features), *sketch.features
    program = layout(len(context.case.model.parameters), live, slots)
    return program, len(program) - slots.size


def problem_for(context: SearchContext, candidate: Candidate, live: Values, room: int = 0) -> tuple[Problem, Array]:
    """The problem, whose coordinates are the live parameters, and a view of the slots in its data."""
    whole = problem_of(context.case, kernel_of(context).code.log_density)
    program, start = program_for(context, candidate, live, room)
    data = np.vstack([whole.data, np.zeros((math.ceil(len(program) / context.case.rows), context.case.rows))])
    tail = data[len(whole.data) :].reshape(-1)[: len(program)]
    tail[:] = program
    switches = {k: whole.switches[p] for k, p in enumerate(live.tolist()) if p in whole.switches}
    slots = tail[start:].reshape(-1, FEATURES + context.space.max_clauses)
    return replace(whole, data=data, dimensions=len(live), switches=switches), slots


def sketches_in(slots: Array) -> list[Sketch]:
    rows = [row for row in slots.astype(int).tolist() if row[SIZE]]
    return [Sketch(row[0], bool(row[1]), tuple(row[FEATURES : FEATURES + row[SIZE]])) for row in rows]
