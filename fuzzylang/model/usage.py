"""Dependencies among a model's parts, pruning of the unused ones, and the constraints on parameters and data."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from graphlib import TopologicalSorter
from math import inf
from typing import TypeVar

from fuzzylang.diagnostics.wording import with_article
from fuzzylang.model.expressions import Expr, references
from fuzzylang.model.families import REAL
from fuzzylang.model.parts import Expect, Is, Likelihood, Model, Ordering, Output, Term, Variable, clauses
from fuzzylang.model.shapes import Shape, orderings

V = TypeVar("V", bound=Variable)
# By working link, what an adjusted output's start lies strictly between.
START_LIMITS = {"identity": (-inf, inf), "log": (0.0, inf), "logit": (0.0, 1.0)}


def term_expressions(terms: Iterable[Term]) -> Iterator[Expr]:
    for term in terms:
        yield from term.value.arguments if isinstance(term.value, Shape) else (term.value,)


def expressions_of(output: Output) -> list[Expr | None]:
    """All that the output's value is worked out from, apart from its rules' strengths."""
    return [
        output.formula,
        output.start,
        output.default if output.has_default else None,
        *term_expressions(output.terms),
    ]


def shape_orderings(variables: Iterable[Variable]) -> list[Ordering]:
    """The constraints on parameters that make the variables' membership functions valid."""
    shapes = [(t.value, t.span) for v in variables for t in v.terms if isinstance(t.value, Shape)]
    found = (Ordering(a, b, span) for shape, span in shapes for a, b in orderings(shape))
    return [o for o in dict.fromkeys(found) if o.lesser != o.greater and any(references(o.lesser, o.greater))]


def evaluation_order(model: Model) -> list[Output]:
    """The outputs, each after those that it reads. Raises `graphlib.CycleError`."""
    outputs = {output.name: output for output in model.outputs}
    reads = {name: list(references(*expressions_of(output))) for name, output in outputs.items()}
    for rule in model.rules:
        for consequent in rule.consequents:
            reads[consequent.variable] += [clause.variable for clause in clauses(rule.condition)]
    graph = {name: [other for other in dict.fromkeys(read) if other in outputs] for name, read in reads.items()}
    return [outputs[name] for name in TopologicalSorter(graph).static_order()]


def used_terms(model: Model) -> set[Is]:
    censoring = (clause for _, law in model.scored for condition in law.conditions for clause in clauses(condition))
    used = {clause for rule in model.rules for clause in (*clauses(rule.condition), *rule.consequents)}.union(censoring)
    return used | {Is(o.name, t.base) for o in model.outputs for t in o.terms if t.base and Is(o.name, t.name) in used}


def connected(groups: Iterable[Collection[str]]) -> list[set[str]]:
    """Merge the groups that share a name."""
    merged: list[set[str]] = []
    for group in groups:
        touching = [other for other in merged if not other.isdisjoint(group)]
        merged = [other for other in merged if other.isdisjoint(group)] + [set(group).union(*touching)]
    return merged


def coupled_parameters(model: Model) -> list[set[str]]:
    """The sets of parameters that are tied together by orderings, directly or through a sorted group."""
    tied = [set(references(ordering.lesser, ordering.greater)) for ordering in model.orderings]
    restricted = set().union(*tied)
    return [names for names in connected([*tied, *model.sorted_groups]) if names & restricted]


def prune_unused(model: Model) -> Model:
    """The model without the inputs, terms and parameters that cannot affect its outputs or its likelihood."""
    used = used_terms(model)

    def trimmed(variable: V) -> V:
        return replace(variable, terms=tuple(t for t in variable.terms if Is(variable.name, t.name) in used))

    inputs = [trimmed(v) for v in model.inputs]
    outputs = [replace(trimmed(v), optional=len(model.scored) > 1 and bool(v.likelihood)) for v in model.outputs]
    expressions: list[Expr | None] = [factor for rule in model.rules for factor in rule.factors]
    for variable in inputs:
        expressions += term_expressions(variable.terms)
    for output in outputs:
        expressions += expressions_of(output) if output.predicted else ()
        expressions += output.likelihood.expressions if output.likelihood else ()
    needed = set(references(*expressions)).union(
        v.name for v in inputs if any(v.name in (law.group, law.order) for _, law in model.scored)
    )
    # An idle parameter that is ordered against a live one still shapes the live one's prior.
    needed = needed.union(*(names for names in coupled_parameters(model) if names & needed))
    return replace(
        model,
        inputs=tuple(variable for variable in inputs if variable.terms or variable.name in needed),
        outputs=tuple(outputs),
        parameters=tuple(parameter for parameter in model.parameters if parameter.name in needed),
        sorted_groups=tuple(group for group in model.sorted_groups if needed.intersection(group)),
        orderings=tuple(o for o in model.orderings if needed.intersection(references(o.lesser, o.greater))),
    )


def for_prediction(model: Model) -> Model:
    """The model pruned to what computes the outputs at given parameters, with no likelihoods or orderings."""
    outputs = tuple(replace(output, likelihood=None) for output in model.outputs)
    return prune_unused(replace(model, outputs=outputs, orderings=()))


def governing(model: Model) -> set[str]:
    """The names of the outputs that another output's likelihood reads."""
    read = {name for output, law in model.scored for name in references(*law.expressions) if name != output.name}
    return read.intersection(output.name for output in model.outputs)


def intermediates(model: Model) -> set[str]:
    """The outputs that other outputs, or their likelihoods, read."""
    read = {clause.variable for rule in model.rules for clause in clauses(rule.condition)}
    read.update(references(*(e for output in model.outputs for e in expressions_of(output))))
    return read.intersection(output.name for output in model.outputs) | governing(model)


def without_columns(model: Model) -> Model:
    """The model for use without data: an output that another's likelihood reads is scored only if it states one."""
    return unobserved(model, {o.name for o, law in model.scored if not law.stated} & governing(model))


def unobserved(model: Model, names: Collection[str]) -> Model:
    """The model with these intermediate outputs left out of the likelihood."""
    in_formulas = set(references(*(output.formula for output in model.outputs))) | governing(model)
    outputs = tuple(
        replace(output, likelihood=None, predicted=output.name in in_formulas) if output.name in names else output
        for output in model.outputs
    )
    return replace(model, outputs=outputs)


def why_not_correlated(model: Model, law: Likelihood) -> str:
    """What rules out CORRELATED ALONG for this likelihood, or "" if nothing does."""
    obstacles = {
        f"the {law.family.name} family": not law.family.normalised,
        "ZEROS": law.zeros is not None,
        "CENSORED": law.is_censored,
        "TRUNCATED": law.is_truncated,
        "WEIGHTED BY": law.weight is not None,
        "REPEATED": law.repeats is not None,
        f"both GROUPED BY and LINK {law.working_link}": bool(law.group) and law.working_link != law.family.link,
        "a second observed output": len(without_columns(model).scored) > 1,
    }
    return next((what for what, is_there in obstacles.items() if is_there), "")


def ancestors(model: Model, names: Iterable[str]) -> set[str]:
    """These names, and every variable and parameter that they are worked out from."""
    found = set(names)
    for variable in (*reversed(evaluation_order(model)), *model.inputs):
        if variable.name in found:
            found.update(references(*term_expressions(variable.terms)))
            if isinstance(variable, Output):
                rules = [rule for rule, _ in model.rules_for(variable)]
                found.update(references(*expressions_of(variable), *(f for rule in rules for f in rule.factors)))
                found.update(clause.variable for rule in rules for clause in clauses(rule.condition))
    return found


def inputs_of(expected: Expect) -> set[str]:
    """The inputs that an expectation names."""
    named = {clause.variable for clause in clauses(expected.when)} | set(references(*(e for _, e in expected.bounds)))
    return named | ({expected.along} - {""})


def start_complaint(law: Likelihood) -> str:
    if law.working_link == "logit":
        return "is not strictly between 0 and 1, as a chance or a share must be"
    why = (
        f"the {law.family.output} of {with_article(law.family.name)}"
        if law.family.link == "log"
        else "a start with groups"
    )
    return f"is not above 0, as {why} must be"


def required_orderings(model: Model) -> list[Ordering]:
    """The constraints that the parameters must satisfy before the outputs can be computed."""
    return list(dict.fromkeys([*shape_orderings((*model.inputs, *model.predicted)), *model.orderings]))


def value_limits(model: Model) -> list[tuple[float, float]]:
    """The least and the most that each input, and then each observed output, can be."""
    inputs = [variable.range if variable.range and not variable.clamp else REAL.limits for variable in model.inputs]
    return inputs + [_recorded_limits(law) for _, law in model.scored]


def _recorded_limits(law: Likelihood) -> tuple[float, float]:
    """The limits of a recorded outcome. A censored one may lie on an open end of the family's support."""
    low, high = law.support.limits
    least = min(low, 0.0) if law.right_censored or law.ends else low
    return least, max(high, 1.0) if law.left_censored or law.ends else high
