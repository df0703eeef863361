"""The default sampler: rounds of exploration and importance sampling, each more thorough than the last.

Importance sampling only confirms what it is shown. So its answer stands only when the nested runs
agree with it and multistart optimisation finds no new mode, or when a search twice as thorough leaves it unchanged.
"""

import math
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace

import numpy as np

from fuzzylang.sampling import multistart
from fuzzylang.sampling.context import SamplerContext
from fuzzylang.sampling.exploration import Discovery, by_multistart, climbing_starts, fit_proposal, nested_runs
from fuzzylang.sampling.importance import LOPSIDED, Estimate, Proposal, importance_sample, refine
from fuzzylang.sampling.interface import UNRESOLVED, Control, Evidence, Problem, Samples
from fuzzylang.sampling.mixture import Mixture, blend, with_more_coordinates
from fuzzylang.sampling.space import plain_space
from fuzzylang.sampling.weights import normalised

_USUAL_PRECISION = 0.02
_LEAST_EFFORT, _MOST_EFFORT = 0.15, 40.0
_LARGE = 12  # Dimensions.
_CHEAP = 1.2e6  # Calls.
_PATIENCE = 3.0  # Importance sampling may multiply the calls so far by this, to get a few effective draws.
_ROUGH = 0.07  # An answer this precise is enough to tell whether another round is needed.
_NOTABLE = 3.0  # A mode within this many nats of the best should not have been missed.


@dataclass(frozen=True)
class _Outcome:
    runs: Sequence[Evidence]  # Of the last round.
    estimate: Estimate | None
    doubt: str = ""  # Why it cannot be trusted.


def sample(problem: Problem, precision: float, seed: int, control: Control, threads: Executor) -> Evidence:
    context = SamplerContext(seed, control, threads)
    effort = min(max(_USUAL_PRECISION / precision, _LEAST_EFFORT), 1.0)
    outcome = (_with_auxiliaries if problem.auxiliary else _rounds)(context, problem, effort, precision)
    result = outcome.estimate.evidence(context) if outcome.estimate else _pooled(outcome.runs, problem)
    if not problem.auxiliary:
        starts = np.array([result.best, *problem.starts, *(run.best for run in outcome.runs[: round(8 * effort)])])
        best, calls = multistart.most_likely(problem, starts, context.rng(), control)
        result, context.calls = replace(result, best=best), context.calls + calls
    is_measured = outcome.estimate is not None and outcome.estimate.is_sound
    result = replace(
        result,
        error=result.error if is_measured else math.inf,
        calls=context.calls,
        runs=tuple(run.runs[0] for run in outcome.runs),
    )
    if control.stopped:
        return replace(result, status="unfinished", reason="it ran out of time")
    return replace(result, status="unreliable" if outcome.doubt else "ok", reason=outcome.doubt)


def explore(context: SamplerContext, problem: Problem, precision: float) -> tuple[Estimate | None, str]:
    """A rough estimate whose proposal covers the modes, and why it cannot be trusted, if there is a reason."""
    effort = min(max(_USUAL_PRECISION / precision, _LEAST_EFFORT), 1.0) / 2
    outcome = _rounds(context, problem, max(effort, _LEAST_EFFORT), max(precision, _ROUGH))
    return outcome.estimate, outcome.doubt


def _rounds(context: SamplerContext, problem: Problem, enough: float, precision: float) -> _Outcome:
    """Run rounds until one is trusted. A large problem starts with a quick one, as a fallback and to gauge effort."""
    control, runs, discoveries = context.control, list[Evidence](), list[Discovery]()
    outcome: _Outcome | None = None
    effort, spent = _LEAST_EFFORT if problem.dimensions >= _LARGE and enough > 2 * _LEAST_EFFORT else enough, 0.0
    while True:
        control.stage = "exploring further" if outcome else "exploring"
        fresh, earlier = nested_runs(context, problem, effort), outcome.estimate if outcome else None
        runs, spent = runs + fresh, spent + effort
        if control.stopped or max(run.log_evidence for run in runs) == -math.inf:
            return outcome or _Outcome(fresh, None)
        reference = earlier.log_evidence if earlier else _pooled(fresh, problem).log_evidence
        starts = climbing_starts(context, problem, fresh, effort)
        kept = earlier.proposal if earlier and earlier.is_sound and not earlier.proposal.moves else None
        proposal, found = by_multistart(
            context, fit_proposal(context, problem, runs, kept), discoveries, starts, reference
        )
        discoveries += found
        control.stage, patience = "weighing", math.inf if spent > _MOST_EFFORT else _PATIENCE * context.calls
        # Only many draws show up a corner that the proposal covers thinly.
        estimate = importance_sample(context, proposal, min(max(context.calls // 12, proposal.first_draws), 64_000))
        if not estimate or abs(estimate.log_evidence) > UNRESOLVED:
            return outcome or _Outcome(fresh, None, LOPSIDED)
        surprised = any(mode.log_mass > reference - _NOTABLE for mode in found)
        estimate = refine(context, estimate, max(precision, _ROUGH), patience)
        doubt = _doubt(estimate, earlier, fresh, surprised)
        if effort < enough and not doubt:  # An easy posterior, so a costly search need only be twice as thorough.
            enough, doubt = min(enough, effort * max(2.0, _CHEAP / context.calls)), "the search was brief"
        if not doubt or spent > _MOST_EFFORT:
            estimate = refine(context, estimate, precision)
            doubt = _doubt(estimate, earlier, fresh, surprised)
        if not doubt and estimate.error > precision:
            return _Outcome(fresh, estimate, f"{estimate.draws:,} draws were not enough for that precision")
        if not (outcome and earlier and earlier.is_sound and control.stopped and not estimate.is_sound):
            outcome = _Outcome(fresh, estimate, doubt)
        if not doubt or spent > _MOST_EFFORT or control.stopped:
            return outcome
        effort = max(enough, spent)  # Each round doubles the work so far.


def _with_auxiliaries(context: SamplerContext, problem: Problem, effort: float, precision: float) -> _Outcome:
    """Explore with the auxiliary coordinates held at 0, and then draw those too."""
    count, space = problem.auxiliary, plain_space(problem)
    reduced = replace(problem, dimensions=problem.dimensions - count, auxiliary=0)
    if reduced.dimensions:
        first = _rounds(context, reduced, effort, max(precision, _ROUGH))
        if not first.estimate:
            return first
        found, expected = first.estimate.proposal, first.estimate.log_evidence
        mixture, space = found.mixture, replace(space, bends=found.space.bends)
    else:
        first, expected = _Outcome((), None), problem.log_density(np.empty(0), problem.own_data())
        mixture = Mixture(np.ones(1), np.empty((1, 0)), np.empty((1, 0, 0)))
    usual, broad = (with_more_coordinates(mixture, count, scale) for scale in (1.0, 1.8))
    estimate = importance_sample(context, Proposal(problem, space, blend((0.85, usual), (0.15, broad))))
    if not estimate:
        return replace(first, estimate=None)
    if abs(estimate.log_evidence - expected) < 1.5 + 0.1 * count:
        estimate = refine(context, estimate, precision)
    holds = (
        estimate.is_sound and estimate.error <= precision and abs(estimate.log_evidence - expected) < 1 + 0.1 * count
    )
    return _Outcome(first.runs, estimate, first.doubt if holds else "the auxiliary coordinates matter after all")


def _pooled(runs: Sequence[Evidence], problem: Problem) -> Evidence:
    """The nested runs' pooled estimate, for when there is no other. Any coordinates that they left out are 0."""
    if not runs:
        centre = np.zeros((1, problem.dimensions))
        return Evidence(-math.inf, math.inf, Samples(centre, np.zeros(1), np.ones(1)), 0, centre[0])
    _, log_total = normalised(np.array([run.log_evidence for run in runs]))
    leader = max(runs, key=lambda run: run.log_evidence)
    missing = (0, problem.dimensions - len(leader.best))
    samples = replace(leader.samples, points=np.pad(leader.samples.points, ((0, 0), missing)))
    return replace(
        leader, log_evidence=log_total - math.log(len(runs)), samples=samples, best=np.pad(leader.best, missing)
    )


def _doubt(estimate: Estimate, earlier: Estimate | None, runs: Sequence[Evidence], surprised: bool) -> str:
    """Why the estimate cannot be trusted yet, if there is a reason."""
    if not estimate.is_sound:
        return LOPSIDED
    gaps = np.array([run.log_evidence - estimate.log_evidence for run in runs])
    spread = max(float(np.median([run.error for run in runs])), 0.02)
    close = gaps[gaps > -4 * spread]
    if len(close) and close.mean() > 4 * spread * 1.3 / math.sqrt(len(close)):
        return "nested sampling finds more evidence than importance sampling can confirm"
    if earlier is None or not earlier.is_sound:
        return "its replicates disagree" if surprised or len(close) < len(runs) else ""
    if abs(estimate.log_evidence - earlier.log_evidence) > 3.5 * math.hypot(estimate.error, earlier.error):
        return "each longer search changes the answer, so the posterior has modes that are hard to find"
    return ""
