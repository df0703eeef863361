"""The default sampler on many rows: the modes are found on a few of them, and raced as the data grow (Chopin, 2002).

Each mode has a population of its own, since the order of the modes can change. They only train a proposal: the evidence
and its error come from importance sampling on all the rows, as they do for a small table.
"""

import math
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import replace

import numpy as np

from fuzzylang.arrays import Array, Values
from fuzzylang.sampling import multistart
from fuzzylang.sampling.context import BATCHES, SamplerContext
from fuzzylang.sampling.importance import LOPSIDED, Estimate, Proposal, drawn, importance_sample, refine
from fuzzylang.sampling.interface import Control, Evidence, Problem, Samples
from fuzzylang.sampling.mixture import Mixture, blend, with_defensive_component
from fuzzylang.sampling.populations import Basin, Population, grown, mixture_for, resampled, swept
from fuzzylang.sampling.rounds import explore
from fuzzylang.sampling.weights import normalised

_HOPELESS = 10.0  # Nats behind, unless luck in the sample of rows could explain it.
_VALLEY = 4.0  # Nats. A dip so deep on the line between two points puts them in different basins.
_CLIMBS, _MOST_RIVALS, _MOST_BASINS = 64, 4, 8
_SPREADING = 24  # Sweeps.
_FIRST_DRAWS = 1600
_MOST_REFITS = 5
_NEWTON_STEPS = 3
_LOST = 3.0  # In ln Z. The populations' own estimate is rough, but should not be so far above the final one.


def sample(problem: Problem, precision: float, seed: int, control: Control, threads: Executor) -> Evidence:
    context, (smallest, *later) = SamplerContext(seed, control, threads), (*problem.samples, problem)
    first, doubt = explore(context, smallest, precision)
    context.calls = round(context.calls * smallest.share)
    racing = _first_populations(context, first, problem) if first else []
    for stage in later:
        if racing and not control.stopped:
            control.report(max(_foreseen(context, each, problem) for each in racing), math.inf)
        control.stage = f"growing to {stage.share:.0%} of the rows"
        racing = _contenders(
            context, [grown(context, each, stage, _size(stage, len(racing))) for each in racing], problem
        )
    control.stage = "weighing on all rows"
    if estimate := _weighed(context, racing, precision) if racing and not control.stopped else None:
        result, doubt = estimate.evidence(context), _doubt(estimate, racing, precision) or doubt
        best, calls = multistart.most_likely(problem, result.best[None], context.rng(), control, tolerance=0.05)
        result = replace(result, best=best, error=result.error if estimate.is_sound else math.inf)
        context.calls += calls
    else:
        point = racing[0].points[:1] if racing else np.zeros((1, problem.dimensions))
        rough = float(problem.at(point)[0]) if racing else -math.inf
        result, doubt = Evidence(rough, math.inf, Samples(point, np.zeros(1), np.ones(1)), 0, point[0]), LOPSIDED
    if control.stopped:
        return replace(result, calls=context.calls, status="unfinished", reason="it ran out of time")
    return replace(result, calls=context.calls, status="unreliable" if doubt else "ok", reason=doubt)


def _foreseen(context: SamplerContext, now: Population, whole: Problem) -> float:
    """A rough log evidence on all the rows: Laplace's, at the peak that a few passes over them point to."""
    size, ratio = whole.dimensions, 1 / now.problems[1].share
    points = np.unique(now.points, axis=0)
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(points.T)) + 1e-18 * np.eye(size))
    steps, peak = (axes * np.sqrt(np.abs(variances) / ratio)).T, now.points[now.values[:, 1].argmax()]
    top = -math.inf
    for _ in range(_NEWTON_STEPS):
        up, down = context.evaluated(whole, np.vstack([peak + steps, peak - steps])).reshape(2, size)
        trials = peak + np.geomspace(0.02, 2, 6)[:, None] * (np.clip((up - down) / 2, -1e3, 1e3) @ steps)
        values = context.evaluated(whole, trials)
        peak, top = (trials[values.argmax()], values.max()) if values.max() > top else (peak, top)
    occam = now.log_evidence - now.values[:, 1].max() - np.sum(variances < 0.25) / 2 * math.log(ratio)
    return float(top + occam)


def _doubt(estimate: Estimate, racing: Sequence[Population], precision: float) -> str:
    if not estimate.is_sound:
        return LOPSIDED
    if normalised(np.array([each.log_evidence for each in racing]))[1] > estimate.log_evidence + _LOST:
        return "the growing populations find more evidence than importance sampling can confirm"
    return f"{estimate.draws:,} draws were not enough for that precision" if estimate.error > precision else ""


def _size(problem: Problem, populations: int) -> int:
    """A population is larger while it is cheap, which is also while the posterior is hardest."""
    return round(
        (250 + 25 * problem.dimensions) * min(math.pow(problem.share, -0.4), 4.0) / math.pow(populations, 0.25)
    )


def _may_win(context: SamplerContext, whole: Problem, fitted: Problem, points: Array) -> Values:
    """Whether each point is as near the best of them, on all the rows, as being `fitted` to a sample could explain."""
    values = context.evaluated(whole, points)
    return (values.max() - values) * fitted.share < 1.5 * whole.dimensions + 6


def _contenders(context: SamplerContext, racing: Sequence[Population], whole: Problem) -> list[Population]:
    if len(racing) < 2:
        return list(racing)
    evidences, reached = np.array([each.log_evidence for each in racing]), racing[0].problems[1]
    is_kept = evidences >= evidences.max() - _HOPELESS
    if reached is not whole:
        is_kept |= _may_win(context, whole, reached, np.array([p.points[p.values[:, 1].argmax()] for p in racing]))
    return [each for each, kept in zip(racing, is_kept, strict=True) if kept]


def _weighed(context: SamplerContext, racing: Sequence[Population], precision: float) -> Estimate | None:
    """Importance sampling on all the rows. While that would take long, the populations first move on, to fit better."""
    problem, space, latest = racing[0].problems[1], racing[0].basin.space, None
    shares = normalised(np.array([each.log_evidence for each in racing]))[0] + 0.04
    for _ in range(_MOST_REFITS):
        mixtures = [mixture_for(context, space, each.visited) for each in racing]
        mixture = with_defensive_component(blend(*zip(shares, mixtures, strict=True)), space)
        proposal = Proposal(problem, space, mixture, refits_left=2, patches_left=0, plain_draws=_FIRST_DRAWS)
        latest = (estimate := importance_sample(context, proposal)) or latest
        moves = sum(len(each.visited) for each in racing)
        if not estimate or estimate.draws * (estimate.error / precision) ** 2 < 24 * _FIRST_DRAWS + moves:
            break
        for _ in range(max(len(racing[0].visited) // len(racing[0].points) // 2, 4)):
            racing = [swept(context, *pair, 0.6)[0] for pair in zip(racing, mixtures, strict=True)]
    return latest and refine(context, latest, precision)


def _with_rivals(context: SamplerContext, first: Estimate, whole: Problem) -> Mixture:
    """The first proposal, with any modes that the sample's luck put far behind, but which may win on all the rows."""
    problem, space, mixture, control = (
        first.proposal.problem,
        first.proposal.space,
        first.proposal.mixture,
        context.control,
    )
    starts = np.vstack([first.evidence(context).best, multistart.random_starts(problem, _CLIMBS - 1, context.rng())])
    climbs = context.map(lambda part, rng: multistart.climb(problem, part, rng, control), np.split(starts, BATCHES))
    peaks, calls = np.vstack([climb.points for climb in climbs]), sum(climb.calls for climb in climbs)
    heights = np.concatenate([climb.log_posteriors for climb in climbs])
    context.calls += round(problem.share * calls)
    order, known = np.argsort(-heights), [starts[0]]
    for peak in peaks[order][_may_win(context, whole, problem, peaks[order])]:
        densities = mixture.log_density(space.coordinates(np.array([known[0], peak])))
        is_covered = densities[1] > densities[0] - _VALLEY - problem.dimensions / 2
        if len(known) > _MOST_RIVALS or is_covered or any(_is_joined(context, problem, peak, k) for k in known):
            continue
        known.append(peak)
        mixture = blend((0.85, mixture), (0.15, _mode_at(context, first.proposal, mixture, peak)))
    return mixture


def _mode_at(context: SamplerContext, proposal: Proposal, others: Mixture, peak: Array) -> Mixture:
    """A component for a lesser mode, from a population that spreads from its peak but is kept out of the `others`."""
    problem, space, size = proposal.problem, proposal.space, 40 + 10 * len(peak)
    centre = space.coordinates(peak[None])
    centre[:, space.continuous :] = np.clip(centre[:, space.continuous :], 0.05, 0.95)
    mixture = Mixture(np.ones(1), centre, others.factors[[others.shares.argmax()]])
    basin, points = Basin(space, blend((1, mixture), (1, others)), (0,)), np.tile(peak, (size, 1))
    points += 1e-3 * context.rng().standard_normal(points.shape)
    values = np.column_stack([context.evaluated(problem, points)] * 2)
    now = Population(basin, (problem, problem), 1.0, points, values, points)
    for _ in range(_SPREADING):
        now, _ = swept(context, now, mixture, 0.3)
        mixture = mixture_for(context, space, now.visited[-4 * size :])
    return mixture


def _is_joined(context: SamplerContext, problem: Problem, one: Array, other: Array) -> bool:
    line = np.linspace(one, other, 12)
    heights = context.evaluated(problem, line) - 0.5 * (line**2).sum(axis=1)
    return bool(heights.min() > min(heights[0], heights[-1]) - _VALLEY)


def _basins(context: SamplerContext, problem: Problem, tops: dict[int, Array]) -> Iterator[tuple[int, ...]]:
    """Group the components, whose best points come highest first, by whether a valley lies between those."""
    groups: list[list[int]] = []
    for k, top in tops.items():
        joined = next(
            (g for g in groups if any(_is_joined(context, problem, top, tops[other]) for other in g[:3])), None
        )
        if joined is None and len(groups) < _MOST_BASINS:
            groups.append([k])
        else:
            (joined or groups[-1]).append(k)
    return map(tuple, groups)


def _first_populations(context: SamplerContext, first: Estimate, whole: Problem) -> list[Population]:
    """A population for each basin, drawn from the proposal, which covers lesser modes as the posterior does not."""
    problem, space, mixture = first.proposal.problem, first.proposal.space, _with_rivals(context, first, whole)
    each = int(_size(problem, 1) * np.clip(1 / first.efficiency, 6, 30)) // BATCHES
    counted = context.calls
    batches = drawn(context, Proposal(problem, space, mixture), each)
    context.calls = counted + round(problem.share * each * BATCHES)
    if context.control.stopped:
        return []
    points, values, log_weights = (
        np.concatenate([getattr(batch, name) for batch in batches])
        for name in ("points", "log_likelihoods", "log_weights")
    )
    regions, order = (
        mixture.log_parts(space.coordinates(points)).argmax(axis=0),
        np.argsort((points**2).sum(1) / 2 - values),
    )
    components, firsts, sizes = np.unique(regions[order], return_index=True, return_counts=True)
    heaviest = np.array([log_weights[regions == k].max() for k in components])
    matters = (heaviest > heaviest.max() - _HOPELESS) | _may_win(context, whole, problem, points[order[firsts]])
    # The defensive component covers the whole prior, so it marks no basin.
    is_narrow = ~(mixture.factors == np.eye(space.continuous)).all(axis=(1, 2))[components]
    chosen = (matters & is_narrow & (sizes > 3 * problem.dimensions)) | (firsts == 0)
    tops = {int(regions[order[at]]): points[order[at]] for at in np.sort(firsts[chosen])}
    groups, kept = list(_basins(context, problem, tops)), list(tops)
    marks = Mixture(mixture.shares[kept], mixture.centres[kept], mixture.factors[kept])
    basins, both = (
        (Basin(space, marks, tuple(map(kept.index, group))) for group in groups),
        np.column_stack([values] * 2),
    )
    return [
        resampled(
            context,
            Population(basin, (problem, problem), 1.0, points, both, points),
            np.where(basin.holds(points), log_weights, -math.inf),
            _size(problem, len(groups)),
        )
        for basin in basins
    ]
