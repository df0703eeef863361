"""Fitting one model: choose what to sample, sample it, and gather the posterior."""

import math
from concurrent.futures import Executor
from dataclasses import replace

import numpy as np

from fuzzylang.arrays import Array
from fuzzylang.compiler.linear import LinearProblem, linear_problem
from fuzzylang.compiler.problems import parameters_at, parameters_only, plain_problem
from fuzzylang.compiler.program import Program, program_of
from fuzzylang.fitting.fit import Fit, Job
from fuzzylang.fitting.starts import least_squares_starts
from fuzzylang.sampling.interface import Control, Evidence, Problem, generator
from fuzzylang.sampling.samplers import integrate, rounding_trouble
from fuzzylang.sampling.scouts import most_likely
from fuzzylang.sampling.weights import resample

_DRAWS = 12_000  # Of coefficients that were integrated out.


def fitted(job: Job, control: Control, threads: Executor) -> Fit:
    case, program = job.case, program_of(job.case.model)
    linear = None if job.sampler.samples_every_parameter else linear_problem(program, case.columns, case.observed)
    problem = linear.problem if linear else plain_problem(program, case.columns, case.observed)
    control.stage = "preparing"
    job.sampler.prepare()
    with control.stopping_after(job.time_limit):
        evidence = _evidence(job, problem, linear, control, threads)
        if linear and problem.auxiliary and evidence.status == "unreliable":  # Its normal was too poor a guide.
            linear, problem, spent = None, plain_problem(program, case.columns, case.observed), evidence.calls
            evidence = _evidence(job, problem, None, control, threads)
            evidence = replace(evidence, calls=evidence.calls + spent)
    control.stage = "summing up"
    return _gathered(job, program, problem, linear, evidence, control)


def _evidence(
    job: Job, problem: Problem, linear: LinearProblem | None, control: Control, threads: Executor
) -> Evidence:
    sampled = linear.sampled if linear else list(range(problem.dimensions))
    starts = least_squares_starts(program_of(job.case.model), job.case, sampled, job.seed, control)
    return integrate(job.sampler, replace(problem, starts=tuple(starts)), job.seed, control, threads)


def _gathered(
    job: Job, program: Program, problem: Problem, linear: LinearProblem | None, evidence: Evidence, control: Control
) -> Fit:
    names, kept = program.model.parameter_names, evidence.samples.weights > 0
    points, weights, rng = evidence.samples.points[kept], evidence.samples.weights[kept], generator(job.seed, 9)
    if linear and not problem.auxiliary:
        points, weights = points[resample(weights, _DRAWS, rng)], np.full(_DRAWS, 1 / _DRAWS)
        points = np.hstack([points, rng.standard_normal((_DRAWS, len(linear.coefficients)))])
    peaks = [parameters_at(problem, evidence.best[None], len(names))]
    if linear:
        thetas, log_likelihoods = parameters_at(problem, points, len(names))
        peaks.append(_profile_peak(linear, np.array([evidence.best[: len(linear.sampled)]]), len(names), rng, control))
        evidence = _with_coefficients_checked(evidence, linear, thetas, weights)
    else:  # The sampler has scored them, with the prior's renormalisation.
        thetas = parameters_only(problem, points, len(names))
        log_likelihoods = evidence.samples.log_likelihoods[kept] + program.valid_mass.log
    candidates, values = (np.concatenate(parts) for parts in zip((thetas, log_likelihoods), *peaks, strict=True))
    is_possible = evidence.log_evidence > -math.inf
    return Fit(
        seed=job.seed,
        log_evidence=evidence.log_evidence,
        log_evidence_error=math.hypot(evidence.error, program.valid_mass.error),
        information=max(float(weights @ log_likelihoods) - evidence.log_evidence, 0.0) if is_possible else math.nan,
        calls=evidence.calls,
        status=evidence.status,
        reason=evidence.reason,
        best=dict(zip(names, candidates[values.argmax()].tolist(), strict=True)),
        samples=dict(zip(names, thetas.T.copy(), strict=True)),
        weights=weights,
        case=job.case,
        runs=evidence.runs if job.keeps_runs and not linear else (),
    )


def _with_coefficients_checked(evidence: Evidence, linear: LinearProblem, thetas: Array, weights: Array) -> Evidence:
    """The sampler never saw those that were integrated out."""
    if evidence.status != "ok":
        return evidence
    reason = rounding_trouble(evidence.log_evidence, thetas[:, linear.coefficients], weights, linear.centres)
    return replace(evidence, status="unreliable", reason=reason) if reason else evidence


def _profile_peak(
    linear: LinearProblem, starts: Array, size: int, rng: np.random.Generator, control: Control
) -> tuple[Array, Array]:
    return parameters_at(linear.profile, most_likely(linear.profile, starts, rng, control)[0][None], size)
