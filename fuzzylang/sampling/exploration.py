"""The first stage: nested sampling and multistart optimisation find the modes, and a proposal is fitted to them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fuzzylang.arrays import Array
from fuzzylang.sampling import multistart
from fuzzylang.sampling.context import SamplerContext
from fuzzylang.sampling.importance import Proposal
from fuzzylang.sampling.interface import Evidence, Problem, Samples
from fuzzylang.sampling.mixture import Mixture, blend, fit_mixture, with_defensive_component
from fuzzylang.sampling.nested import nested_run
from fuzzylang.sampling.space import Space, plain_space, straightened
from fuzzylang.sampling.weights import thinned

REPLICATES = 8
_CLIMBS = 192
_MOST_WALKS = 12
_WALKS_AT_ONCE = 2
_COMPONENTS = 14
_NEGLIGIBLE = 8.0  # A mode this many nats below the best cannot matter.


@dataclass(frozen=True)
class Discovery:
    """A mode that only multistart optimisation found."""

    walk: Samples
    log_mass: float  # Roughly.


def nested_runs(context: SamplerContext, problem: Problem, effort: float) -> list[Evidence]:
    """Independent nested sampling runs. An effort of 1 suits the default precision; cost is about linear in it."""
    dimensions = problem.dimensions
    live = round(max(max(80, 4 * dimensions) * effort**0.7, 1.5 * dimensions + 8))
    steps = round((4 + 1.5 * dimensions) * effort**0.3)
    runs = context.map(lambda _, rng: nested_run(problem, live, steps, rng, context.control), range(REPLICATES))
    context.calls += sum(run.calls for run in runs)
    return [replace(run, samples=thinned(run.samples, 1000, context.rng())) for run in runs]


def fit_proposal(
    context: SamplerContext, problem: Problem, runs: Sequence[Evidence], earlier: Proposal | None
) -> Proposal:
    """Fit a mixture proposal to the nested runs whose evidence is not negligible, weighting those runs equally.

    Its space is a straightened one, if the mixture fits clearly better there. An earlier proposal that worked is
    kept as a part, with its space, since a new fit can overlook a small mode that the old one covered.
    """
    top = max(run.log_evidence for run in runs)
    good = [run.samples for run in runs if run.log_evidence >= top - _NEGLIGIBLE - 3 * run.error]
    points, weights = np.concatenate([s.points for s in good]), np.concatenate([s.weights for s in good])
    samples = thinned(Samples(points, np.zeros(len(points)), weights), 8000, context.rng())
    plain, fits = plain_space(problem), []
    for space in [earlier.space] if earlier else filter(None, (plain, straightened(plain, samples))):
        z = space.coordinates(samples.points)
        mixture = fit_mixture(z, samples.weights, space, _COMPONENTS, context.rng())
        score = samples.weights @ mixture.log_density(z) - (0.0 if space is plain else 0.3)
        whole = fit_mixture(z, samples.weights, space, 1, context.rng())  # It reaches between and around the others.
        parts = [(0.88, mixture), (0.12, replace(whole, factors=1.3 * whole.factors))]
        fits.append((score, Proposal(problem, space, blend(*parts, *([(0.6, earlier.mixture)] if earlier else [])))))
    return max(fits, key=lambda scored: scored[0])[1]


def _mode(context: SamplerContext, space: Space, walk: Samples) -> Mixture:
    return fit_mixture(space.coordinates(walk.points), walk.weights, space, 2, context.rng())


def _joined(main: Proposal, modes: Sequence[Mixture]) -> Proposal:
    mixture = blend((1.0, main.mixture), *((0.5 / len(modes), mode) for mode in modes))
    return replace(main, mixture=with_defensive_component(mixture, main.space))


def by_multistart(
    context: SamplerContext, main: Proposal, known: Sequence[Discovery], starts: Array, reference: float
) -> tuple[Proposal, list[Discovery]]:
    """Look for missed modes by multistart optimisation. Returns the proposal with all modes added, and the new ones.

    `reference` is the best estimate so far of the log evidence.
    """
    problem, space, control = main.problem, main.space, context.control
    modes, found = [_mode(context, space, discovery.walk) for discovery in known], list[Discovery]()
    worthwhile = reference - _NEGLIGIBLE - problem.dimensions
    parties = context.map(
        lambda party, rng: multistart.search(problem, party, worthwhile, rng, control),
        np.array_split(starts, min(2 * REPLICATES, len(starts))),
    )
    context.calls += sum(party.calls for party in parties)
    points, values = (np.concatenate([getattr(p, part) for p in parties]) for part in ("points", "log_likelihoods"))

    def log_weights(points: Array, log_likelihoods: Array, mixture: Mixture) -> Array:
        z = space.coordinates(points)
        return np.asarray(log_likelihoods + space.log_prior(z) - mixture.log_density(z))

    waiting, log_posteriors = np.ones(len(points), bool), multistart.Peaks(points, values, 0).log_posteriors
    for _ in range(_MOST_WALKS // _WALKS_AT_ONCE):
        # Where all is well, each point's importance weight is near the evidence.
        waiting &= log_weights(points, values, _joined(main, modes).mixture) > reference + 4
        chosen = np.flatnonzero(waiting)[np.argsort(-log_posteriors[waiting])[:_WALKS_AT_ONCE]]
        waiting[chosen] = False
        for walk, calls in context.map(lambda k, rng: multistart.walk(problem, points[k], rng, control), chosen):
            context.calls += calls
            weights = log_weights(walk.points, walk.log_likelihoods, _joined(main, modes).mixture)
            if control.stopped or np.median(weights) < reference + 2:
                continue  # It walked into a known mode.
            mode = _mode(context, space, walk)
            mass = float(np.mean(log_weights(walk.points, walk.log_likelihoods, mode)))
            if mass > reference - _NEGLIGIBLE:
                modes.append(mode)
                found.append(Discovery(walk, mass))
                reference = max(reference, mass)
            else:  # Too slight to sample, and so is any other climb that ended in it.
                waiting &= log_weights(points, values, mode) > mass + 8
    return _joined(main, modes), found


def climbing_starts(context: SamplerContext, problem: Problem, runs: Sequence[Evidence], effort: float) -> Array:
    random = multistart.random_starts(problem, math.ceil(_CLIMBS * effort), context.rng())
    return np.vstack([*problem.starts, max(runs, key=lambda run: run.log_evidence).best, random])
