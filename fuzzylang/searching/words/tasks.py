"""The tasks of the search over words: exploring, screening, pruning and computing full evidences.

Each depends only on its arguments and returns plain JSON values, so it can run on any machine and go in the journal.
A task that was stopped returns None.
"""

import math
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import astuple, dataclass, replace

import numpy as np
from scipy import special

from fuzzylang.analysis.validation import HeldOut
from fuzzylang.arrays import Array
from fuzzylang.compiler.problems import parameters_at
from fuzzylang.data.observations import Observations
from fuzzylang.fitting.binding import BoundModel
from fuzzylang.fitting.predictive import Predictive, Response
from fuzzylang.sampling.interface import IMPOSSIBLE, Control, Problem, Sampler, Samples, generator
from fuzzylang.sampling.samplers import integrate
from fuzzylang.sampling.weights import effective_size, normalised, thinned
from fuzzylang.searching.stage import Record
from fuzzylang.searching.words import annealing
from fuzzylang.searching.words.candidates import Candidate, is_allowed, log_prior, shortest
from fuzzylang.searching.words.context import (
    SearchContext,
    kernel_of,
    live_parameters,
    model_of,
    problem_for,
    rules_in,
    slots_for,
)

LOG_LIKELIHOOD = "height"  # Its key in the journal.
_SNAPSHOTS, _PROPOSALS = 100, 12
_SWEEPS, _DRAWS, _FREEDOM = 400, 1500, 6  # The last is the Student-t proposal's degrees of freedom.


@dataclass(frozen=True)
class ChainStart:
    """Where a chain starts: a candidate, and a point in the unit cube of all parameters."""

    candidate: Candidate
    u: tuple[float, ...]
    initial_power: float = 1.0  # The power of the likelihood at which annealing begins.


def _cube(context: SearchContext, lead: ChainStart) -> Array:
    return np.array(lead.u or [0.5] * len(context.bound.model.parameters))


def explore(
    context: SearchContext, lead: ChainStart, steps: int, stream: int, control: Control, _: Executor
) -> Record | None:
    """Anneal from a chain start, and propose the rule bases among which the cooled chain moves."""
    control.stage = "exploring"
    space, kernel, rng = context.space, kernel_of(context), generator(context.seed, 5, stream)
    u = _cube(context, lead)
    start = tuple(lead.candidate[k] for k in rng.permutation(len(lead.candidate))[: space.max_rules - len(space.kept)])
    problem, slots = problem_for(context, start, np.arange(len(u)), space.max_rules)
    snapshots = np.empty((_SNAPSHOTS, 1 + len(u) + slots.size))
    shape = kernel.needs, kernel.owners, len(space.literals), len(space.kept)
    annealing.anneal(
        problem.log_density, problem.data, slots, *shape, steps, lead.initial_power, u, snapshots, rng, control.signal
    )
    if control.stopped:
        return None
    visits, best = Counter[Candidate](), {}
    for row in snapshots[np.argsort(snapshots[:, 0], kind="stable")]:
        candidate = shortest(space, rules_in(row[1 + len(u) :].reshape(slots.shape))[len(space.kept) :])
        if is_allowed(space, candidate):
            visits[candidate] += 1
            best[candidate] = float(row[0]), row[1 : 1 + len(u)].tolist()
    # The most visited, and those with the highest log-likelihood plus log prior.
    by_score = sorted(best, key=lambda candidate: -best[candidate][0] - log_prior(space, candidate))
    chosen = dict.fromkeys([*by_score[: _PROPOSALS // 2], *(c for c, _ in visits.most_common(_PROPOSALS // 2))])
    return {"found": [{"rules": list(map(astuple, c)), LOG_LIKELIHOOD: best[c][0], "u": best[c][1]} for c in chosen]}


def screen(
    context: SearchContext, leads: Sequence[ChainStart], stream: int, control: Control, _: Executor
) -> Record | None:
    """For each chain start, the log evidence of the one mode that a short chain finds. It errs on the low side."""
    control.stage = "screening" if kernel_of(context).code.code.is_compiled else "compiling"
    found = []
    for k, lead in enumerate(leads):
        rng = generator(context.seed, 6, stream, k)
        live, u = live_parameters(context, lead.candidate), _cube(context, lead)
        problem, _slots = problem_for(context, lead.candidate, live)
        sweeps = _SWEEPS * (1 if lead.initial_power > 0.1 else 4)
        chain, log_likelihoods = np.empty((sweeps, len(live))), np.empty(sweeps)
        if len(live):
            annealing.sample_parameters(
                problem.log_density,
                problem.data,
                u[live],
                lead.initial_power,
                chain,
                log_likelihoods,
                rng,
                control.signal,
            )
        else:
            log_likelihoods[:] = problem.log_density(np.empty(0), problem.data)
        if control.stopped:
            return None
        u[live] = chain[log_likelihoods.argmax()]
        evidence = _local_evidence(problem, chain[sweeps // 3 :], rng, control) if len(live) else log_likelihoods[0]
        found.append(
            {
                "evidence": max(float(evidence), IMPOSSIBLE),
                LOG_LIKELIHOOD: float(log_likelihoods.max()),
                "u": u.tolist(),
            }
        )
    return None if control.stopped else {"found": found}


def _local_evidence(problem: Problem, chain: Array, rng: np.random.Generator, control: Control) -> float:
    """A mode's log evidence, by importance sampling from a Student-t fitted to the chain's probits, then refitted."""
    z, size = special.ndtri(chain), chain.shape[1]
    centre, spread, parts = z.mean(axis=0), np.atleast_2d(np.cov(z.T)), []
    for _ in range(2):
        factor = np.linalg.cholesky(1.2 * spread + np.diag(0.02 * np.diag(spread) + 1e-20))
        white = rng.standard_normal((_DRAWS, size)) / np.sqrt(rng.chisquare(_FREEDOM, (_DRAWS, 1)) / _FREEDOM)
        z, log_likelihoods = centre + white @ factor.T, np.empty(_DRAWS)
        points = np.clip(special.ndtr(z), 1e-300, 1 - 1e-16)
        annealing.evaluate(problem.log_density, problem.data, points, log_likelihoods, control.signal)
        log_density = (
            math.lgamma((_FREEDOM + size) / 2)
            - math.lgamma(_FREEDOM / 2)
            - size / 2 * math.log(_FREEDOM / 2)
            - np.log(np.diag(factor)).sum()
            - (_FREEDOM + size) / 2 * np.log1p((white**2).sum(axis=1) / _FREEDOM)
        )
        parts.append(log_likelihoods - 0.5 * (z**2).sum(axis=1) - log_density)
        weights, _total = normalised(parts[-1])
        trust = effective_size(weights) / (effective_size(weights) + 4 * size)
        centre = centre + trust * (weights @ z - centre)
        spread = spread + trust * (((z - centre).T * weights) @ (z - centre) - spread)
    return normalised(np.concatenate(parts))[1] - math.log(2 * _DRAWS)


def thin(context: SearchContext, lead: ChainStart, size: int, control: Control, _: Executor) -> Record | None:
    """The indices of `size` rules to keep. Those that add least likelihood at the start's parameters go first."""
    control.stage = "pruning"
    u, fixed = np.array(lead.u), len(context.space.kept)
    problem, slots = problem_for(context, lead.candidate, np.arange(len(u)))
    kept = list(range(len(lead.candidate)))

    def without(k: int) -> float:
        clauses, slots[fixed + k, annealing.SIZE] = slots[fixed + k, annealing.SIZE], 0
        value = problem.log_density(u, problem.data)
        slots[fixed + k, annealing.SIZE] = clauses
        return value

    while len(kept) > size and not control.stopped:
        # Two rules can each be idle while the other stays, so the likeliest few are weighed afresh before each goes.
        cheapest = sorted(kept, key=without, reverse=True)[:12]
        for _drop in range(min(len(kept) - size, 1 + len(kept) // 40, len(cheapest))):
            cheapest.remove(k := max(cheapest, key=without))
            kept.remove(k)
            slots[fixed + k, annealing.SIZE] = 0
    return None if control.stopped else {"kept": kept}


def full_evidence(
    context: SearchContext,
    candidate: Candidate,
    sampler: Sampler,
    time_limit: float,
    test_rows: Observations | None,
    control: Control,
    threads: Executor,
) -> Record | None:
    """The evidence as `compare` would find it, and the scores on rows that the search has not seen."""
    live = live_parameters(context, candidate)
    problem, _ = problem_for(context, candidate, live, in_cube=False)
    sampler.prepare()
    with control.stopping_after(time_limit):
        evidence = integrate(sampler, problem, context.seed, control, threads)
    error = math.hypot(evidence.error, kernel_of(context).code.valid_mass.error)
    record = {"evidence": max(evidence.log_evidence, IMPOSSIBLE), "error": min(error, 1e100), "status": evidence.status}
    return record | (_scores(context, candidate, problem, evidence.samples, test_rows) if test_rows else {})


def _response(context: SearchContext, candidate: Candidate, thetas: Array, seen: Observations) -> Response:
    predictive = Predictive.at(context.bound, thetas)
    ((output, law),) = predictive.model.scored
    if output.unordered or law.group:  # The search's kernel gives neither strengths nor offsets.
        own = BoundModel(model_of(context, candidate), context.bound.observations)
        return replace(predictive, model=own.model, fitted=own).on_rows(seen)
    columns, slots = seen.stacked(predictive.model.inputs), slots_for(context, candidate)
    return predictive.response(seen, [kernel_of(context).code.predict(thetas, columns, slots)], [])


def _scores(
    context: SearchContext, candidate: Candidate, problem: Problem, samples: Samples, test_rows: Observations
) -> Record:
    model = context.bound.model
    draws = thinned(samples, int(np.clip(2e7 // len(test_rows.rows), 20, 1000)), generator(context.seed, 7))
    thetas, _ = parameters_at(problem, draws.points, len(model.parameters))
    made = _response(context, candidate, thetas, test_rows)
    held_out = HeldOut.unknown(tested := BoundModel(model, test_rows))
    held_out.fill(slice(None), made, np.log(draws.weights), made.log_densities)
    score = held_out.score(tested)
    # A journal holds only finite numbers.
    squared_error = float(np.nan_to_num(score.squared_error, nan=1e300))
    errors = {key: x for key, x in score.figures("test", tested.model).items() if "_error" in key and math.isfinite(x)}
    return {"log_score": max(float(score.log_densities.sum()), IMPOSSIBLE), "squared_error": squared_error} | errors
