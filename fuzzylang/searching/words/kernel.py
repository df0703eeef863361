"""The one kernel of a search, and candidates laid out as its data."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from fuzzylang.arrays import Array, Values
from fuzzylang.compiler.program import merged
from fuzzylang.compiler.rules_as_data import RulesAsData
from fuzzylang.model.expressions import references
from fuzzylang.model.parts import Is, Join, Model, clauses
from fuzzylang.model.usage import coupled_parameters, essential, term_expressions
from fuzzylang.sampling.interface import Problem
from fuzzylang.searching.words.annealing import FEATURES, SIZE
from fuzzylang.searching.words.candidates import Candidate, Sketch, Space
from fuzzylang.searching.words.context import SearchContext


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
    always = set(references(output.default, *law.expressions)).union(*coupled_parameters(model))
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


def model_of(context: SearchContext, candidate: Candidate) -> Model:
    """The candidate as an ordinary model, which needs a kernel of its own."""
    space, rules = context.space, []
    for k, sketch in enumerate((*space.kept, *candidate)):
        condition = Join("or" if sketch.is_or else "and", context.norms[sketch.is_or], tuple(space.clauses(sketch)))
        new = replace(context.case.model.rules[-1], condition=condition, consequents=(space.conclusions[sketch.term],))
        rules.append(replace(space.whole_rule(sketch) or new, label=f"rule {k + 1}"))
    return essential(replace(context.case.model, rules=tuple(rules)))


def slots_for(context: SearchContext, candidate: Candidate, room: int = 0) -> Array:
    sketches, width = (*context.space.kept, *candidate), FEATURES + context.space.max_clauses
    slots = np.zeros((max(room, len(sketches)), width))
    for slot, sketch in zip(slots, sketches, strict=False):
        slot[: FEATURES + len(sketch.features)] = sketch.term, sketch.is_or, len(sketch.features), *sketch.features
    return slots


@lru_cache(maxsize=4)
def _rows(context: SearchContext) -> Array:
    return kernel_of(context).code.rows(*merged(context.case.columns, context.case.observed))


def problem_for(
    context: SearchContext, candidate: Candidate, live: Values, room: int = 0, in_cube: bool = True
) -> tuple[Problem, Array]:
    """The problem, whose coordinates are the live parameters, and a view of the slots in its data."""
    return kernel_of(context).code.problem(_rows(context), slots_for(context, candidate, room), live, in_cube)


def sketches_in(slots: Array) -> list[Sketch]:
    rows = [row for row in slots.astype(int).tolist() if row[SIZE]]
    return [Sketch(row[0], bool(row[1]), tuple(row[FEATURES : FEATURES + row[SIZE]])) for row in rows]
