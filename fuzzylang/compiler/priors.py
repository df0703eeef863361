"""A model's priors as the table that `runtime.priors` reads."""

import math
from collections.abc import Sequence

import numpy as np

from fuzzylang.arrays import Array
from fuzzylang.compiler.runtime.priors import MARGIN
from fuzzylang.compiler.runtime.quantiles import KINDS
from fuzzylang.graph.distributions import window
from fuzzylang.model.distributions import Prior
from fuzzylang.model.expressions import references
from fuzzylang.model.parts import Model
from fuzzylang.model.shapes import Shape


def _margin(prior: Prior, is_in_shape: bool) -> float:
    """How far a parameter is kept from the ends of its prior, and from its neighbours in a sorted group.

    Far in a tail it would round onto them. A term would then have a vertical edge or no width, which can fit far
    better than any true shape nearby, and rounding would have given that a prior probability.
    """
    (low, high), ends = prior.support, [abs(end) for end in prior.support if math.isfinite(end)]
    if prior.is_switch or not is_in_shape:
        return 0.0
    if len(ends) == 2 and prior.distribution != "loguniform":
        return max(1e-12 * (high - low), 4 * math.ulp(max(ends)))
    return max(1e-290, 4 * math.ulp(min(ends, default=0.0)))


def prior_table(model: Model, sampled: Sequence[int] | None = None) -> Array:
    """`sampled` gives the places of the parameters that a point holds, if it does not hold all."""
    places = {name: k for k, name in enumerate(model.parameter_names)}
    coordinates = {place: k for k, place in enumerate(places.values() if sampled is None else sampled)}
    orders: dict[str, tuple[int, int, bool]] = {}
    for group in model.sorted_groups:
        floor_rank = 0
        for rank, name in enumerate(group, 1):
            if name in places:
                orders[name], floor_rank = (rank - floor_rank, len(group) - floor_rank, floor_rank > 0), rank
    shapes = [t.value for v in (*model.inputs, *model.outputs) for t in v.terms if isinstance(t.value, Shape)]
    in_shapes, rows = set(references(*(argument for shape in shapes for argument in shape.arguments))), []
    for name in {**orders, **places}:
        place, prior = places[name], model.parameters[places[name]].prior
        order, margin = orders.get(name, (0, 0, False)), _margin(prior, name in in_shapes)
        limits = prior.support[0] + margin, prior.support[1] - margin * (1 + order[1] - order[0])
        law = KINDS.index(prior.distribution), *(*prior.arguments, 0.0, 0.0)[:3], *limits, *window(prior)
        rows.append([place, coordinates.get(place, -1), *law, *order, margin])
    return np.array(rows, dtype=float).reshape(-1, MARGIN + 1)
