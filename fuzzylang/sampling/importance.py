"""The second stage: adaptive importance sampling, which improves the proposal and draws to the wanted precision."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fuzzylang.arrays import Array
from fuzzylang.sampling import ais, multistart
from fuzzylang.sampling.context import BATCHES, SamplerContext
from fuzzylang.sampling.emulator import emulated
from fuzzylang.sampling.interface import Evidence, Problem, Samples
from fuzzylang.sampling.mixture import Mixture, blend, fit_mixture, fit_with_tails, with_defensive_component
from fuzzylang.sampling.space import Space
from fuzzylang.sampling.weights import effective_size, normalised, pareto_tail, resample, thinned

_PLAIN_DRAWS = 16_000
_ANNEALED_DRAWS = 640
_WORTH_ANNEALING = 3e-4  # Below this share of effective draws, annealing is the cheaper way.
_MOST_DRAWS = 100_000_000
_MOST_MOVES = 2_000  # For each dimension.
_KEPT = 20_000
_LEAST_EFFECTIVE = 200
_HEAVY_TAIL = 0.7
_OUTLYING = 0.1  # A draw whose squared weight is this share of the total marks a place that is thinly covered.
_PATCH_WALKS, _PATCH_LENGTH = 4, 240
LOPSIDED = "a few draws carry most of the weight, so the error cannot be measured"


@dataclass(frozen=True)
class Proposal:
    """An importance sampling proposal for a problem, and how many more times it may be adapted."""

    problem: Problem
    space: Space
    mixture: Mixture
    moves: int = 0  # Of annealing, for each draw.
    refits_left: int = 3
    patches_left: int = 5
    plain_draws: int = _PLAIN_DRAWS

    @property
    def first_draws(self) -> int:
        return _ANNEALED_DRAWS if self.moves else self.plain_draws


@dataclass(frozen=True)
class _Batch:
    """A batch of importance draws, reduced to all their weights and a subsample of their points."""

    log_weights: Array
    samples: Samples
    best: tuple[float, Array]


@dataclass(frozen=True)
class Estimate:
    proposal: Proposal
    batches: tuple[_Batch, ...]
    draws: int
    log_evidence: float
    effective: float
    tail: float
    heaviest: float  # The greatest weight, as a share of the total.

    @property
    def error(self) -> float:
        """The standard error, widened where a heavy tail makes the sample variance run low."""
        widening = 1 + 2 * min(max(self.tail - 0.4, 0.0), 1.0)
        return widening * math.sqrt(max(1 / self.effective - 1 / self.draws, 0.0))

    @property
    def efficiency(self) -> float:
        return self.effective / self.draws

    @property
    def is_sound(self) -> bool:
        return self.effective >= _LEAST_EFFECTIVE and self.tail <= _HEAVY_TAIL

    @property
    def samples(self) -> Samples:
        shares, _ = normalised(np.array([normalised(batch.log_weights)[1] for batch in self.batches]))
        parts = [batch.samples for batch in self.batches]
        return Samples(
            np.concatenate([part.points for part in parts]),
            np.concatenate([part.log_likelihoods for part in parts]),
            np.concatenate([share * part.weights for share, part in zip(shares, parts, strict=True)]),
        )

    def evidence(self, context: SamplerContext) -> Evidence:
        best = max((batch.best for batch in self.batches), key=lambda pair: pair[0])[1]
        samples = thinned(self.samples, _KEPT, context.rng())
        return Evidence(self.log_evidence, self.error, samples, context.calls, best)


def drawn(context: SamplerContext, proposal: Proposal, each: int) -> list[ais.Draws]:
    """Batches of weighted draws, less any that a stop cut short."""
    problem, space, mixture, control = proposal.problem, proposal.space, proposal.mixture, context.control
    if proposal.moves or not problem.samples:
        made = context.map(
            lambda size, rng: ais.draw(problem, space, mixture, size, proposal.moves, rng, control), [each] * BATCHES
        )
        context.calls += sum(draws.calls for draws in made)
        return [draws for draws in made if len(draws.points) == each]
    made = [ais.unscored(space, mixture, each, context.rng()) for _ in range(BATCHES)]
    scores = context.evaluated(problem, np.vstack([draws.points for draws in made])).reshape(BATCHES, each)
    pairs = () if control.stopped else zip(made, scores, strict=True)
    return [replace(draws, log_likelihoods=own, log_weights=draws.log_weights + own) for draws, own in pairs]


def importance_sample(
    context: SamplerContext, proposal: Proposal, size: int = 0, earlier: Sequence[_Batch] = ()
) -> Estimate | None:
    """Estimate the evidence from new draws and the `earlier` ones. None if stopped before any batch was done."""
    each = (size or proposal.first_draws) // BATCHES

    def batch(draws: ais.Draws, rng: np.random.Generator) -> _Batch:
        samples = Samples(draws.points, draws.log_likelihoods, normalised(draws.log_weights)[0])
        top = draws.log_likelihoods.argmax()
        best = float(draws.log_likelihoods[top]), draws.points[top].copy()
        return _Batch(draws.log_weights, thinned(samples, _KEPT // 4, rng) if each > _KEPT // 4 else samples, best)

    batches = (*earlier, *context.map(batch, drawn(context, proposal, each)))
    if len(batches) == len(earlier):
        return None
    weights, log_total = normalised(np.concatenate([made.log_weights for made in batches]))
    effective = effective_size(weights) if log_total > -math.inf else 1.0
    # A tail's shape means nothing where even its largest weight is a speck of the total.
    tail = pareto_tail(weights) if weights.max() > 1e-3 else 0.0
    log_evidence = log_total - math.log(len(weights))
    return Estimate(proposal, batches, len(weights), log_evidence, effective, tail, float(weights.max()))


def _refitted(context: SamplerContext, estimate: Estimate) -> Proposal:
    """The proposal refitted to the weighted draws, which reach places that the first samples did not."""
    samples, proposal, rng = estimate.samples, estimate.proposal, context.rng()
    space, fit, components, old_share = proposal.space, fit_mixture, 30, 0.3
    if proposal.problem.samples:  # Draws are costly, so there are few to fit to.
        samples = emulated(space, proposal.mixture, samples, estimate.log_evidence, rng)
        fit, components, old_share = fit_with_tails, 8, 0.15
    # Capping the weights stops a few stragglers from becoming components of no width.
    weights = np.minimum(samples.weights, 1 / max(estimate.effective, 500))
    kept, times = np.unique(resample(weights, 8000, rng), return_counts=True)
    improved = fit(space.coordinates(samples.points[kept]), times.astype(float), space, components, rng)
    mixture = blend((1 - old_share, with_defensive_component(improved, space)), (old_share, proposal.mixture))
    return replace(proposal, mixture=mixture, moves=0, refits_left=proposal.refits_left - 1)


def _patched(context: SamplerContext, estimate: Estimate) -> Proposal:
    """The proposal with components added around the heaviest draws, fitted to short MCMC chains from them.

    A refit would pass over them, since each has only a draw or two.
    """
    samples, proposal = estimate.samples, estimate.proposal
    problem, space, patches = proposal.problem, proposal.space, []
    starts = samples.points[np.argsort(-samples.weights)[:_PATCH_WALKS]]
    for walk, calls in context.map(
        lambda p, rng: multistart.walk(problem, p, rng, context.control, _PATCH_LENGTH, 0.0), starts
    ):
        context.calls += calls
        z = space.coordinates(walk.points)
        excess = walk.log_likelihoods + space.log_prior(z) - proposal.mixture.log_density(z) - estimate.log_evidence
        patches.append((0.05, fit_mixture(z, np.exp(np.clip(excess, -5.0, 3.0)), space, 3, context.rng())))
    return replace(proposal, mixture=blend((0.8, proposal.mixture), *patches), patches_left=proposal.patches_left - 1)


def _wants_patch(estimate: Estimate) -> bool:
    has_outlier = estimate.heaviest**2 * estimate.effective > _OUTLYING or estimate.tail > _HEAVY_TAIL
    return (
        has_outlier and estimate.effective > 50 and estimate.proposal.patches_left > 0 and not estimate.proposal.moves
    )


def refine(context: SamplerContext, estimate: Estimate, precision: float, patience: float = math.inf) -> Estimate:
    """Adapt and draw until the estimate is sound and precise, or no more can be done, or the run is stopped.

    An estimate with hardly any effective draws when the run's calls reach `patience` is given up.
    """
    while not context.control.stopped:
        if estimate.is_sound and estimate.proposal.problem.share == 1:
            context.control.report(estimate.log_evidence, estimate.error)
        if estimate.is_sound and estimate.error <= 0.9 * precision and not _wants_patch(estimate):
            break
        if context.calls > patience and estimate.effective < _LEAST_EFFECTIVE / 10:
            break
        following = _next_estimate(context, estimate, precision)
        if not following or (context.control.stopped and following.effective < estimate.effective):
            break
        estimate = following
    return estimate


def _next_estimate(context: SamplerContext, estimate: Estimate, precision: float) -> Estimate | None:
    proposal, dimensions = estimate.proposal, estimate.proposal.problem.dimensions
    if _wants_patch(estimate):
        return importance_sample(context, _patched(context, estimate), min(estimate.draws, 4 * _PLAIN_DRAWS))
    shortfall = max((estimate.error / (0.85 * precision)) ** 2, 1.5 * _LEAST_EFFECTIVE / estimate.effective)
    wanted = estimate.draws * max(shortfall, 2.0 if estimate.tail > _HEAVY_TAIL else 1.0)
    # A refit discards the draws so far, and takes as long as 150,000 cheap ones.
    worthwhile = 3 * estimate.draws if proposal.problem.samples else max(4 * estimate.draws, 150_000)
    if proposal.refits_left and estimate.effective > 50 and wanted > worthwhile:
        refitted = importance_sample(context, _refitted(context, estimate), min(estimate.draws, 4 * _PLAIN_DRAWS))
        if not refitted or refitted.efficiency > (0.8 if proposal.problem.samples else 1.5) * estimate.efficiency:
            return refitted
        return replace(estimate, proposal=replace(proposal, refits_left=0))
    if _is_lopsided(estimate):
        moves = max(3 * proposal.moves, 8 * dimensions)
        annealed = replace(proposal, moves=moves, refits_left=0)
        return importance_sample(context, annealed) if moves < _MOST_MOVES * dimensions else None
    more = np.clip(wanted - estimate.draws, proposal.first_draws / 2, min(2 * estimate.draws, 1_000_000))
    return importance_sample(context, proposal, int(more), estimate.batches) if estimate.draws < _MOST_DRAWS else None


def _is_lopsided(estimate: Estimate) -> bool:
    """Whether annealing further would be cheaper than drawing more."""
    tried, heavy = estimate.draws / estimate.proposal.first_draws, estimate.tail > _HEAVY_TAIL
    if estimate.proposal.moves:
        return estimate.efficiency < 0.03 or (tried >= 16 and heavy)
    return (tried >= 25 and estimate.efficiency < _WORTH_ANNEALING) or (tried >= 200 and heavy)
