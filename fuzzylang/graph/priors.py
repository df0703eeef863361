"""The joint prior: sorted groups, and the restriction to valid shapes."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from scipy import special

from fuzzylang.arrays import Array, Values
from fuzzylang.diagnostics import FuzzylangError, error, listing, number
from fuzzylang.graph.distributions import Tails, beta_tails, log_between, quantile, tails, window
from fuzzylang.graph.evaluation import evaluate
from fuzzylang.model.expressions import references
from fuzzylang.model.parts import Model, Ordering
from fuzzylang.model.usage import coupled_parameters, required_orderings

LEAST_VALID_SHARE = 1e-3
_LEAST_WINDOW = math.log(1e-10)  # Of the tail that it lies in.
_MASS_PRECISION = 5e-4


@dataclass(frozen=True)
class ValidMass:
    """The prior probability that every shape is valid, as its logarithm."""

    log: float = 0.0
    error: float = 0.0


def transform(model: Model, u: Array) -> dict[str, Values]:
    """The parameters at points of the unit cube, whose last axis follows `model.parameters`."""
    levels = {name: u[..., k] for k, name in enumerate(model.parameter_names)}
    for group in model.sorted_groups:
        # Each order statistic given the one before: a one-to-one map, where sorting would make n! modes.
        floor: Values = 0.0
        floor_rank = 0
        for rank, name in enumerate(group, 1):
            if name in levels:
                share = special.betaincinv(rank - floor_rank, len(group) - rank + 1, levels[name])
                floor = levels[name] = floor + (1 - floor) * share
                floor_rank = rank
    return {parameter.name: quantile(parameter.prior, levels[parameter.name]) for parameter in model.parameters}


def normal_scores(model: Model, theta: Mapping[str, Array]) -> Array:
    """The inverse of `transform`, as draws by parameters, with each level given as a standard normal quantile."""
    places = {p.name: tails(p.prior, theta[p.name]) for p in model.parameters}
    with np.errstate(all="ignore"):
        for group in model.sorted_groups:
            floor: Tails = (-math.inf, 0.0)
            floor_rank = 0
            for rank, name in enumerate(group, 1):
                if name in places:
                    share = log_between(floor, places[name]) - floor[1], places[name][1] - floor[1]
                    floor, places[name] = places[name], beta_tails(share, rank - floor_rank, len(group) - rank + 1)
                    floor_rank = rank
        scores = [np.where(a < b, special.ndtri_exp(a), -special.ndtri_exp(b)) for a, b in places.values()]
    # Rounding can put a value on the very edge of its prior, where the score is infinite.
    return np.asarray(np.nan_to_num(np.transpose(scores), posinf=8.0, neginf=-8.0))


def prior_medians(model: Model) -> dict[str, float]:
    """The parameters at the centre of the unit cube."""
    return {name: float(value) for name, value in transform(model, np.full(len(model.parameters), 0.5)).items()}


def holds(ordering: Ordering, theta: Mapping[str, Values]) -> Values:
    return evaluate(ordering.lesser, theta) <= evaluate(ordering.greater, theta)


def require_shapes(model: Model, theta: Mapping[str, float]) -> None:
    for ordering in (ordering for ordering in required_orderings(model) if not holds(ordering, theta)):
        given = (f"{name} = {number(theta[name])}" for name in references(ordering.lesser, ordering.greater))
        remedy = "corners must rise from left to right, and widths must be positive"
        raise FuzzylangError(error(f"with {listing(given, 'and')}, this is not a shape", ordering.span, remedy))


def _valid(model: Model, theta: Mapping[str, Values], draws: int) -> Values:
    return np.logical_and.reduce([np.ones(draws, bool), *(holds(o, theta) for o in model.orderings)])


def _parts(model: Model) -> list[Model]:
    """The restricted parameters, in sets that are independent of one another."""
    return [
        replace(
            model,
            parameters=tuple(parameter for parameter in model.parameters if parameter.name in names),
            orderings=tuple(o for o in model.orderings if names.intersection(references(o.lesser, o.greater))),
        )
        for names in coupled_parameters(model)
    ]


@lru_cache(maxsize=32)
def valid_mass(model: Model) -> ValidMass:
    """Measured by scrambled Sobol points. Refuses a prior that leaves almost nothing."""
    for p in model.parameters:
        below, kept, above = window(p.prior)
        if not kept > min(below, above) + _LEAST_WINDOW or kept < -1e10:
            message = f"floating point cannot resolve the range of {p.name} in {p.prior}"
            raise FuzzylangError(
                error(message, p.span, "widen the range, move the distribution nearer, or use uniform")
            )
    masses = [_mass(part) for part in _parts(model)]
    return ValidMass(sum(mass.log for mass in masses), math.hypot(*(mass.error for mass in masses)))


def _mass(part: Model) -> ValidMass:
    from scipy.stats import qmc  # Slow to import, and few models get here.

    engines = [qmc.Sobol(len(part.parameters), seed=seed) for seed in range(8)]
    hits, draws = np.zeros(len(engines)), 0
    while True:
        batch = min(max(draws, 2**12), 2**16)
        hits += [_valid(part, transform(part, engine.random(batch)), batch).sum() for engine in engines]
        draws += batch
        share = hits.mean() / draws
        if share < LEAST_VALID_SHARE:
            names = listing(part.parameter_names, "and")
            message = f"the priors of {names} give a valid shape less than once in {1 / LEAST_VALID_SHARE:,.0f} draws"
            remedy = "narrow them so that they overlap less, or sort them, as in PRIOR a < b < c ~ uniform(0, 10)"
            raise FuzzylangError(error(message, part.orderings[0].span, remedy))
        relative_error = hits.std(ddof=1) / hits.mean() / math.sqrt(len(engines))
        if relative_error <= _MASS_PRECISION or draws >= 2**18:
            return ValidMass(math.log(share), float(relative_error))


def draw(model: Model, draws: int, rng: np.random.Generator) -> dict[str, Array]:
    """Draws from the prior, restricted to valid shapes."""
    valid_mass(model)  # Refuses a prior on which the loop below would not end.
    theta = transform(model, rng.random((draws, len(model.parameters))))
    for part in _parts(model):
        kept = np.empty((0, len(part.parameters)))
        while len(kept) < draws:
            u = rng.random((4096, len(part.parameters)))
            kept = np.concatenate([kept, u[_valid(part, transform(part, u), len(u))]])
        theta |= transform(part, kept[:draws])
    return theta
