"""A model's priors as the table that `runtime.priors` reads."""

from collections.abc import Sequence

import numpy as np

from fuzzylang.arrays import Array
from fuzzylang.compiler.runtime.priors import HAS_FLOOR
from fuzzylang.compiler.runtime.quantiles import KINDS
from fuzzylang.interpreter.distributions import window
from fuzzylang.model.parts import Model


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
    rows = []
    for name in {**orders, **places}:
        place, prior = places[name], model.parameters[places[name]].prior
        law = KINDS.index(prior.distribution), *(*prior.arguments, 0.0, 0.0)[:3], *prior.support, *window(prior)
        rows.append([place, coordinates.get(place, -1), *law, *orders.get(name, (0, 0, False))])
    return np.array(rows, dtype=float).reshape(-1, HAS_FLOOR + 1)
