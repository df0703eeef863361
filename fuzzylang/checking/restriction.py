"""Restricting the joint prior to valid shapes.

Two common restrictions have an exact form: a corner held by plain numbers is a truncated prior, and
a chain of corners with one prior is a sorted group. What is left stays as the model's orderings,
whose prior mass `graph.priors` measures.
"""

from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

from fuzzylang.checking.context import refuse
from fuzzylang.diagnostics import listing
from fuzzylang.model.distributions import Prior
from fuzzylang.model.expressions import Ref, references
from fuzzylang.model.intervals import Interval, bounds
from fuzzylang.model.parts import Model, Ordering
from fuzzylang.model.usage import connected, shape_orderings

_REMEDY = "change the priors so that the corners can rise from left to right"


def restricted(model: Model) -> Model:
    priors = {parameter.name: parameter.prior for parameter in model.parameters}
    orderings = shape_orderings((*model.inputs, *model.outputs))
    below: dict[str, set[str]] = {name: set() for name in priors}  # The parameters that each must not be below.
    for group in model.sorted_groups:
        for lesser, greater in pairwise(group):
            below[greater].add(lesser)
    for ordering in orderings:
        if isinstance(ordering.lesser, Ref) and isinstance(ordering.greater, Ref):
            below[ordering.greater.name].add(ordering.lesser.name)
    order = _rising_order(below, orderings)
    room = _valid_intervals(priors, orderings, below, order)

    groups = list(model.sorted_groups)
    grouped = {name for group in groups for name in group}
    for names in connected({name, *below[name]} for name in order):
        chain = [name for name in order if name in names]
        narrowed = {name: _narrowed(priors[name], room[name]) for name in chain}
        is_chain = all(lesser in below[greater] for lesser, greater in pairwise(chain))
        if len(chain) > 1 and is_chain and len(set(narrowed.values())) == 1 and not priors[chain[0]].is_switch:
            groups = [group for group in groups if names.isdisjoint(group)] + [tuple(chain)]
            priors |= narrowed
        else:  # A sorted group's members must keep one prior between them.
            priors |= {name: prior for name, prior in narrowed.items() if name not in grouped}

    support = {name: prior.support for name, prior in priors.items()}
    rank = {name: (group, k) for group in groups for k, name in enumerate(group)}

    def guaranteed(ordering: Ordering) -> bool:
        a, b = ordering.lesser, ordering.greater
        if isinstance(a, Ref) and isinstance(b, Ref) and a.name in rank and b.name in rank[a.name][0]:
            return rank[a.name][1] < rank[b.name][1]
        return bounds(a, support)[1] <= bounds(b, support)[0]

    return replace(
        model,
        parameters=tuple(replace(parameter, prior=priors[parameter.name]) for parameter in model.parameters),
        sorted_groups=tuple(groups),
        orderings=tuple(ordering for ordering in orderings if not guaranteed(ordering)),
    )


def _rising_order(below: dict[str, set[str]], orderings: list[Ordering]) -> list[str]:
    try:
        return list(TopologicalSorter({name: sorted(others) for name, others in below.items()}).static_order())
    except CycleError as problem:
        names = set(problem.args[1])
        culprit = next(o for o in reversed(orderings) if names.issuperset(references(o.lesser, o.greater)))
        message = f"{listing(sorted(names), 'and')} must be in one order here and in the opposite order elsewhere"
        raise refuse(message, culprit.span, "corners go from left to right") from None


def _valid_intervals(
    priors: dict[str, Prior], orderings: list[Ordering], below: dict[str, set[str]], order: list[str]
) -> dict[str, Interval]:
    """The values that each parameter can take in a valid shape."""
    low = {name: prior.support[0] for name, prior in priors.items()}
    high = {name: prior.support[1] for name, prior in priors.items()}
    for ordering in orderings:
        a, b = ordering.lesser, ordering.greater
        if isinstance(a, float) and isinstance(b, Ref):
            low[b.name] = max(low[b.name], a)
        if isinstance(a, Ref) and isinstance(b, float):
            high[a.name] = min(high[a.name], b)
    for name in order:
        low[name] = max([low[name], *(low[other] for other in below[name])])
    for name in reversed(order):
        for other in below[name]:
            high[other] = min(high[other], high[name])
    for ordering in orderings:
        for name in references(ordering.lesser, ordering.greater):
            if low[name] >= high[name] and not priors[name].is_switch:
                raise refuse(f"no value that the prior of {name} allows makes this a shape", ordering.span, _REMEDY)
    return {name: (low[name], high[name]) for name in priors}


def _narrowed(prior: Prior, room: Interval) -> Prior:
    if prior.is_switch or room == prior.support:
        return prior
    if prior.distribution in ("uniform", "loguniform") and not prior.relative_to:
        return Prior(prior.distribution, room)
    return replace(prior, low=room[0], high=room[1])
