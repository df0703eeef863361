"""A model and its rows as a sampler's problem."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import special

from fuzzylang.arrays import Array, Values
from fuzzylang.compiler.priors import prior_table
from fuzzylang.compiler.program import Program, merged, unmerged
from fuzzylang.compiler.runtime import density
from fuzzylang.compiler.runtime.priors import NORMAL_SCORES
from fuzzylang.compiler.runtime.settings import pack
from fuzzylang.model.parts import Model
from fuzzylang.native import ready
from fuzzylang.sampling.interface import Problem


def header(kernel: int, inputs: int, log_valid_mass: float, coordinates: int = NORMAL_SCORES) -> list[float]:
    """As `runtime.density` lays it out."""
    return [kernel, inputs, log_valid_mass, coordinates, 0.0]


def switches(model: Model, sampled: Sequence[int]) -> dict[int, float]:
    priors = (model.parameters[place].prior for place in sampled)
    return {k: -float(special.ndtri(prior.arguments[0])) for k, prior in enumerate(priors) if prior.is_switch}


def plain_problem(program: Program, columns: Array, observed: Array, row_by_row: bool = False) -> Problem:
    """Over all the parameters. `row_by_row` keeps the rows as they are, for a caller that takes them in turn."""
    model, size = program.model, len(program.model.parameters)
    rows = program.rows(*(unmerged if row_by_row else merged)(columns, observed), tally=not row_by_row)
    top = header(program.code.address, program.inputs, program.valid_mass.log)
    settings = pack(top, prior_table(model), np.zeros(size))
    return Problem(ready(density.log_density), size, (rows, settings), switches(model, range(size)))


def parameters_at(problem: Problem, points: Values, size: int) -> tuple[Array, Array]:
    """Points by parameters, and the log-likelihoods without the prior's renormalisation."""
    thetas, log_likelihoods = np.empty((len(points), size)), np.empty(len(points))
    density.record(problem.log_density, problem.own_data(), np.ascontiguousarray(points), thetas, log_likelihoods)
    return thetas, log_likelihoods


def parameters_only(problem: Problem, points: Values, size: int) -> Array:
    """Points by parameters. They do not depend on the rows, so one row does for them all."""
    rows, settings = problem.data
    return parameters_at(replace(problem, data=(rows[:, :1].copy(), settings)), points, size)[0]
