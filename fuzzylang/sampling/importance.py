"""The second stage: improve the mixture, then draw from it until the evidence is precise enough."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from fuzzylang.arrays import Array
from fuzzylang.sampling import annealing
from fuzzylang.sampling.interface import Control, Evidence, Problem, Samples, generator
from fuzzylang.sampling.mixture import Mixture, blend, defended, fit
from fuzzylang.sampling.space import Space
from fuzzylang.sampling.weights import effective_size, normalised, pareto_tail, resample, thinned

T = TypeVar("T")

_BATCHES = 4  # Fixed, so that the result does not depend on the number of threads.
_PLAIN_DRAWS = 40_000
_ANNEALED_DRAWS = 1_000
_WORTH_ANNEALING = 3e-4  # Below this share of effective draws, annealing is the cheaper way.
_MOST_DRAWS = 20_000_000
_MOST_MOVES = 2_000  # For each dimension.
_KEPT = 20_000
_LEAST_EFFECTIVE = 200
_HEAVY_TAIL = 0.7


@dataclass
class Workshop:
    """One run's problem and resources, and its count of likelihood calls."""

    problem: Problem
    space: Space
    seed: int
    control: Control
    threads: Executor
    calls: int = 0
    streams: int = 0

    def rng(self) -> np.random.Generator:
        self.streams += 1
        return generator(self.seed, self.streams)

    def each(self, task: Callable[[np.random.Generator], T], times: int) -> list[T]:
        return list(self.threads.map(task, [self.rng() for _ in range(times)]))


@dataclass(frozen=True)
class _Batch:
    """Draws boiled down to all their weights and a few of their points."""

    log_weights: Array
    samples: Samples
    best: tuple[float, Array]


@dataclass(frozen=True)
class Plan:
    mixture: Mixture
    moves: int = 0
    refits_left: int = 3

    @property
    def first_draws(self) -> int:
        return _ANNEALED_DRAWS if self.moves else _PLAIN_DRAWS


@dataclass(frozen=True)
class Estimate:
    plan: Plan
    batches: tuple[_Batch, ...]
    draws: int
    log_evidence: float
    effective: float
    tail: float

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

    def evidence(self, shop: Workshop) -> Evidence:
        best = max((batch.best for batch in self.batches), key=lambda pair: pair[0])[1]
        return Evidence(self.log_evidence, self.error, thinned(self.samples, _KEPT, shop.rng()), shop.calls, best)


def weigh(shop: Workshop, plan: Plan, size: int = 0, earlier: Sequence[_Batch] = ()) -> Estimate | None:
    """Draw, and add to the earlier draws. None if the run was stopped first."""
    each = (size or plan.first_draws) // _BATCHES

    def batch(rng: np.random.Generator) -> tuple[_Batch | None, int]:
        draws = annealing.draw(shop.problem, shop.space, plan.mixture, each, plan.moves, rng, shop.control)
        if len(draws.points) < each:
            return None, draws.calls
        samples = Samples(draws.points, draws.log_likelihoods, normalised(draws.log_weights)[0])
        top = draws.log_likelihoods.argmax()
        best = float(draws.log_likelihoods[top]), draws.points[top].copy()
        return _Batch(draws.log_weights, thinned(samples, _KEPT, rng) if each > _KEPT else samples, best), draws.calls

    results = shop.each(batch, _BATCHES)
    shop.calls += sum(calls for _, calls in results)
    batches = (*earlier, *(made for made, _ in results if made))
    if len(batches) < len(earlier) + _BATCHES:
        return None
    weights, log_total = normalised(np.concatenate([made.log_weights for made in batches]))
    effective = effective_size(weights) if log_total > -math.inf else 1.0
    # A tail's shape means nothing where even its largest weight is a speck of the total.
    tail = pareto_tail(weights) if weights.max() > 3e-4 else 0.0
    return Estimate(plan, batches, len(weights), log_total - math.log(len(weights)), effective, tail)


def _refitted(shop: Workshop, estimate: Estimate) -> Plan:
    """A mixture fitted to the weighted draws, which reach places that the first samples did not."""
    samples, plan, rng = estimate.samples, estimate.plan, shop.rng()
    # Capping the weights stops a few stragglers from becoming components of no width.
    weights = np.minimum(samples.weights, 1 / max(estimate.effective, 500))
    kept, times = np.unique(resample(weights, 8000, rng), return_counts=True)
    improved = fit(shop.space.from_cube(samples.points[kept]), times.astype(float), shop.space, 30, rng)
    return Plan(blend((0.7, defended(improved, shop.space)), (0.3, plan.mixture)), refits_left=plan.refits_left - 1)


def refine(shop: Workshop, estimate: Estimate, precision: float) -> Estimate:
    """Work until the estimate is sound and precise, or no more can be done, or the run is stopped."""
    while not (estimate.is_sound and estimate.error <= 0.9 * precision):
        following = _next_estimate(shop, estimate, precision)
        if not following:
            break
        estimate = following
    return estimate


def _next_estimate(shop: Workshop, estimate: Estimate, precision: float) -> Estimate | None:
    plan = estimate.plan
    shortfall = max((estimate.error / (0.8 * precision)) ** 2, 1.5 * _LEAST_EFFECTIVE / estimate.effective)
    wanted = estimate.draws * max(shortfall, 2.0 if estimate.tail > _HEAVY_TAIL else 1.0)
    if plan.refits_left and estimate.effective > 50 and wanted > max(4 * estimate.draws, 200_000):
        refitted = weigh(shop, _refitted(shop, estimate))
        if not refitted or refitted.efficiency > 1.5 * estimate.efficiency:
            return refitted
        return replace(estimate, plan=replace(plan, refits_left=0))
    if _is_lopsided(estimate):
        moves = max(3 * plan.moves, 8 * shop.problem.dimensions)
        return weigh(shop, Plan(plan.mixture, moves, 0)) if moves < _MOST_MOVES * shop.problem.dimensions else None
    more = np.clip(wanted - estimate.draws, plan.first_draws, min(2 * estimate.draws, 500_000))
    return weigh(shop, plan, int(more), estimate.batches) if estimate.draws < _MOST_DRAWS else None


def _is_lopsided(estimate: Estimate) -> bool:
    """Whether annealing further would be cheaper than drawing more."""
    tried, heavy = estimate.draws / estimate.plan.first_draws, estimate.tail > _HEAVY_TAIL
    if estimate.plan.moves:
        return estimate.efficiency < 0.03 or (tried >= 16 and heavy)
    return (tried >= 16 and estimate.efficiency < _WORTH_ANNEALING) or (tried >= 100 and heavy)
