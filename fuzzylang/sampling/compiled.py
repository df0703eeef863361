"""The default sampler: replicated nested runs and scouts find the posterior, importance sampling weighs it.

Importance sampling only confirms what it is shown. So its answer stands only when the nested runs
agree with it and the scouts find nothing new, or when a search twice as thorough leaves it unchanged.
"""

import math
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace

import numpy as np

from fuzzylang.arrays import Array
from fuzzylang.sampling import scouts
from fuzzylang.sampling.importance import Estimate, Plan, Workshop, refine, weigh
from fuzzylang.sampling.interface import UNRESOLVED, Control, Evidence, Problem, Samples
from fuzzylang.sampling.mixture import Mixture, blend, defended, fit
from fuzzylang.sampling.nested import nested_run
from fuzzylang.sampling.space import plain_space, straightened
from fuzzylang.sampling.weights import normalised, thinned

REPLICATES = 8
ROUNDS = 4
_SCOUTS = 32  # In each of the REPLICATES parties, in the first round.
_MOST_WALKS = 12
_COMPONENTS = 15
_ROUGH = 0.07
_NOTABLE = 3.0  # A mode within this many nats of the best should not have been missed.
_NEGLIGIBLE = 8.0  # A mode this many nats below the best cannot matter.


@dataclass(frozen=True)
class _Discovery:
    walk: Samples
    mode: Mixture
    log_mass: float  # Roughly.


def sample(problem: Problem, precision: float, seed: int, control: Control, threads: Executor) -> Evidence:
    shop = Workshop(problem, plain_space(problem), seed, control, threads)
    runs: list[Evidence] = []
    walks: list[Samples] = []  # Through modes that only the scouts found.
    result: Evidence | None = None
    doubt = ""
    for effort in range(ROUNDS):
        control.stage = "exploring" + (" further" if effort else "")
        fresh = _explore(shop, effort)
        runs += fresh
        if control.stopped or abs(max(run.log_evidence for run in runs)) > UNRESOLVED:
            break
        main = _imitate(shop, runs)
        side_modes = [_imitate_walk(shop, samples) for samples in walks]
        reference = (result or _pooled(fresh)).log_evidence
        discoveries = _scout(shop, effort, main, side_modes, reference)
        walks += [found.walk for found in discoveries]
        control.stage = "weighing"
        estimate = weigh(shop, Plan(_proposal(shop, main, [*side_modes, *(found.mode for found in discoveries)])))
        if not estimate:
            break
        earlier, discovered = result, any(found.log_mass > reference - _NOTABLE for found in discoveries)
        # A rough answer is enough to tell whether another round is needed.
        for wanted in (max(precision, _ROUGH), precision):
            estimate = refine(shop, estimate, wanted)
            doubt = _doubt(estimate, earlier, fresh, discovered)
            if doubt and effort < ROUNDS - 1:
                break
        if estimate.is_sound or not control.stopped:
            result = estimate.evidence(shop)
        if not estimate.is_sound:
            doubt = "a few draws carry most of the weight, so the error cannot be measured"
        elif not doubt and estimate.error > precision:
            doubt = f"{estimate.draws:,} draws were not enough for that precision"
            break
        if not doubt or not estimate.is_sound or control.stopped:
            break
    result = result or _pooled(runs)
    peaks, heights, calls = scouts.climb(
        problem, np.array([result.best, *(run.best for run in runs)]), shop.rng(), control
    )
    result = replace(
        result, best=peaks[heights.argmax()], calls=shop.calls + calls, runs=tuple(run.runs[0] for run in fresh)
    )
    if control.stopped:
        return replace(result, status="unfinished", reason="it ran out of time")
    return replace(result, status="unreliable" if doubt else "ok", reason=doubt)


def _explore(shop: Workshop, effort: int) -> list[Evidence]:
    dimensions = shop.problem.dimensions
    live = round(max(80, 4 * dimensions) * 1.6**effort)
    steps = round((4 + 1.5 * dimensions) * 1.3**effort)
    runs = shop.each(lambda rng: nested_run(shop.problem, live, steps, rng, shop.control), REPLICATES)
    shop.calls += sum(run.calls for run in runs)
    return [replace(run, samples=thinned(run.samples, 1000, shop.rng())) for run in runs]


def _pooled(runs: Sequence[Evidence]) -> Evidence:
    """The first stage's own estimate, for when there is no other."""
    values = np.array([run.log_evidence for run in runs])
    _, log_total = normalised(values)
    leader = runs[int(values.argmax())]
    scatter = float(values.std(ddof=1)) if np.isfinite(values).all() else math.inf
    return replace(leader, log_evidence=log_total - math.log(len(runs)), error=max(scatter, leader.error))


def _imitate(shop: Workshop, runs: Sequence[Evidence]) -> Mixture:
    """A mixture fitted to the runs that found anything worth having, with an equal say for each.

    It also chooses the shop's space: a straightened one, if the mixture fits clearly better there.
    """
    top = max(run.log_evidence for run in runs)
    good = [run.samples for run in runs if run.log_evidence > top - _NEGLIGIBLE - 3 * run.error]
    points, weights = np.concatenate([s.points for s in good]), np.concatenate([s.weights for s in good])
    samples = thinned(Samples(points, np.zeros(len(points)), weights), 8000, shop.rng())
    plain, fits = plain_space(shop.problem), []
    for space in filter(None, (plain, straightened(plain, samples))):
        z = space.from_cube(samples.points)
        mixture = fit(z, samples.weights, space, _COMPONENTS, shop.rng())
        fits.append((samples.weights @ mixture.log_density(z) - 0.3 * (space is not plain), space, mixture))
    _, shop.space, mixture = max(fits, key=lambda scored: scored[0])
    return mixture


def _imitate_walk(shop: Workshop, samples: Samples) -> Mixture:
    return fit(shop.space.from_cube(samples.points), samples.weights, shop.space, 2, shop.rng())


def _proposal(shop: Workshop, main: Mixture, side_modes: Sequence[Mixture]) -> Mixture:
    return defended(blend((1.0, main), *((0.5 / len(side_modes), mode) for mode in side_modes)), shop.space)


def _scout(shop: Workshop, effort: int, main: Mixture, known: Sequence[Mixture], reference: float) -> list[_Discovery]:
    """The modes that climbs from random starts reach, and the proposal does not cover."""
    problem, climbs = shop.problem, _SCOUTS * 2**effort
    parties = shop.each(
        lambda rng: scouts.search(problem, climbs, reference - _NEGLIGIBLE, rng, shop.control), REPLICATES
    )
    shop.calls += sum(party[2] for party in parties)
    peaks, heights = np.concatenate([party[0] for party in parties]), np.concatenate([party[1] for party in parties])
    found: list[_Discovery] = []

    def surprise(z: Array, log_likelihoods: Array) -> Array:
        """The log of each point's importance weight over the mean weight. It is near 0 where all is well."""
        proposal = _proposal(shop, main, [*known, *(discovery.mode for discovery in found)])
        return np.asarray(log_likelihoods + shop.space.log_prior(z) - proposal.log_density(z) - reference)

    z, waiting = shop.space.from_cube(peaks), np.ones(len(peaks), bool)
    for _ in range(_MOST_WALKS):
        waiting &= surprise(z, heights) > 4
        if not waiting.any():
            break
        chosen = int(np.where(waiting, heights, -math.inf).argmax())
        waiting[chosen] = False
        samples, calls = scouts.walk(problem, peaks[chosen], shop.rng(), shop.control)
        shop.calls += calls
        visited = shop.space.from_cube(samples.points)
        if np.median(surprise(visited, samples.log_likelihoods)) < 2:
            continue  # It walked into a known mode.
        mode = _imitate_walk(shop, samples)
        mass = np.mean(samples.log_likelihoods + shop.space.log_prior(visited) - mode.log_density(visited))
        if mass > reference - _NEGLIGIBLE:
            found.append(_Discovery(samples, mode, float(mass)))
        else:  # Too slight to sample, and so is any other climb that ended in it.
            waiting &= heights + shop.space.log_prior(z) - mode.log_density(z) > mass + 8
    return found


def _doubt(estimate: Estimate, earlier: Evidence | None, runs: Sequence[Evidence], discovered: bool) -> str:
    """Why the estimate cannot be trusted yet, if there is a reason."""
    gaps = np.array([run.log_evidence - estimate.log_evidence for run in runs])
    spread = max(float(np.median([run.error for run in runs])), 0.02)
    close = gaps[gaps > -4 * spread]
    if len(close) and close.mean() > 4 * spread * 1.3 / math.sqrt(len(close)):
        return "nested sampling finds more evidence than importance sampling can confirm"
    if earlier is None:
        return "its replicates disagree" if discovered or len(close) < len(runs) else ""
    if abs(estimate.log_evidence - earlier.log_evidence) > 3.5 * math.hypot(estimate.error, earlier.error):
        return "each longer search changes the answer, so the posterior has modes that are hard to find"
    return ""
