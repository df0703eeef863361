"""Building a sampler's `Problem` from a model and its rows, and mapping sampled points back to parameters."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import special

from fuzzylang.arrays import Array, Values
from fuzzylang.compiler.program import Program, program_of, unmerged
from fuzzylang.compiler.runtime import density
from fuzzylang.compiler.runtime.arrays import pack, unpack
from fuzzylang.compiler.runtime.priors import KINDS, MARGIN, NORMAL_SCORES
from fuzzylang.graph.priors import window
from fuzzylang.model.distributions import Prior
from fuzzylang.model.expressions import references
from fuzzylang.model.parts import Model
from fuzzylang.model.shapes import Shape
from fuzzylang.native import ready
from fuzzylang.sampling.interface import Data, Problem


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
    """The priors as `runtime.priors` reads them. `sampled` lists the parameters that a point holds, if not all."""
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


def header(kernel: int, inputs: int, log_valid_mass: float, coordinates: int = NORMAL_SCORES) -> list[float]:
    """The header of a problem's settings, as `runtime.density` lays it out."""
    return [kernel, inputs, log_valid_mass, coordinates, 0.0]


def switches(model: Model, sampled: Sequence[int]) -> dict[int, float]:
    priors = (model.parameters[place].prior for place in sampled)
    return {k: -float(special.ndtri(prior.arguments[0])) for k, prior in enumerate(priors) if prior.is_switch}


def plain_problem(program: Program, columns: Array, observed: Array, row_by_row: bool = False) -> Problem:
    """The problem over all parameters. `row_by_row` leaves the rows unmerged, for a caller that takes them in turn."""
    model, size = program.model, len(program.model.parameters)
    rows = program.rows(*unmerged(columns, observed), False) if row_by_row else program.distinct_rows(columns, observed)
    top = header(program.code.address, program.inputs, program.valid_mass.log)
    settings = pack(top, prior_table(model), np.zeros(size))
    return Problem(ready(density.log_density), size, (rows, settings), switches(model, range(size)))


def rebuilt(model: Model, data: Data) -> Problem:
    """A plain problem from the data of one that another process made, where the kernel had another address."""
    settings = data[1].copy()
    unpack(settings, density.HEADER)[0, density.KERNEL] = program_of(model).code.address
    return Problem(
        ready(density.log_density), len(model.parameters), (np.require(data[0], None, ["C", "W", "A"]), settings)
    )


def parameters_at(problem: Problem, points: Values, size: int) -> tuple[Array, Array]:
    """The parameters at each point, and the log-likelihoods there without the prior's renormalisation."""
    thetas, log_likelihoods = np.empty((len(points), size)), np.empty(len(points))
    density.record(problem.log_density, problem.own_data(), np.ascontiguousarray(points), thetas, log_likelihoods)
    return thetas, log_likelihoods


def parameters_only(problem: Problem, points: Values, size: int) -> Array:
    """The parameters at each point. They do not depend on the data, so only one row is evaluated."""
    rows, settings = problem.data
    return parameters_at(replace(problem, data=(rows[:, :1].copy(), settings)), points, size)[0]
