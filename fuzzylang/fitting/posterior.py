"""Fitting one model: choose what to sample, sample it, and gather the posterior."""

import math
from concurrent.futures import Executor
from dataclasses import replace
from typing import Any

import numpy as np

from fuzzylang.arrays import Array
from fuzzylang.compiler.linear import LinearProblem, linear_problem
from fuzzylang.compiler.problems import parameters_at, parameters_only, plain_problem, prior_table
from fuzzylang.compiler.program import Program, program_of
from fuzzylang.compiler.runtime.priors import NORMAL_SCORES, transform
from fuzzylang.fitting.binding import BoundModel
from fuzzylang.fitting.cluster import shared_out
from fuzzylang.fitting.fit import Fit, Job
from fuzzylang.fitting.subsamples import MANY_ROWS, subsamples
from fuzzylang.graph.likelihoods import rough_outputs
from fuzzylang.graph.priors import normal_scores, prior_medians
from fuzzylang.model.distributions import Prior
from fuzzylang.model.expressions import Apply, Expr, Ref
from fuzzylang.model.parts import FACTOR, Model, Parameter
from fuzzylang.model.shapes import CENTRE, CORNER, Shape, roles
from fuzzylang.model.usage import for_prediction
from fuzzylang.sampling.interface import Control, Evidence, Problem, generator
from fuzzylang.sampling.multistart import most_likely
from fuzzylang.sampling.samplers import integrate, rounding_trouble
from fuzzylang.sampling.weights import resample

_MOST_ROWS = 1000
_MOST_STEPS = 40
_PLACINGS = 4
_FLAT = ("uniform", "loguniform")
_FAINT = 1e-7  # The first fit takes the noise to be this share of the outcome's spread, and so ignores the prior.


def _among_the_data(bound: BoundModel, rng: np.random.Generator) -> Array:
    """Starts that put each term among the rows, if the priors do not. Far from the rows, a term has no gradient."""
    model, medians = bound.model, prior_medians(bound.model)
    theta = {name: np.full(_PLACINGS, median) for name, median in medians.items()}
    for variable in (v for v in (*model.inputs, *model.outputs) if v.name in bound.observations.values):
        if not len(seen := bound.observations.known(variable.name)):
            continue
        shapes = [term.value for term in variable.terms if isinstance(term.value, Shape)]
        parts = (
            pair
            for shape in shapes
            for pair in zip(roles(shape.kind, len(shape.arguments)).values(), shape.arguments, strict=True)
        )
        names = {e.name: None for role, e in parts if role in (CENTRE, CORNER) and isinstance(e, Ref)}
        levels = np.sort(rng.uniform(0.1, 0.9, (len(names), _PLACINGS)), axis=0)
        for name, level in zip(sorted(names, key=medians.__getitem__), levels, strict=True):
            theta[name] = np.quantile(seen, level)
    points = normal_scores(model, {p.name: np.clip(theta[p.name], *p.prior.support) for p in model.parameters})
    is_unbounded = [p.prior.distribution not in _FLAT for p in model.parameters]
    return np.asarray(points[(np.abs(points[:, is_unbounded]) > 3).any(axis=1)])


def least_squares_starts(
    program: Program, bound: BoundModel, sampled: list[int], seed: int, control: Control
) -> list[Array]:
    """Least-squares starts for the sampler, as normal scores. Empty if rules with only flat priors predict."""
    model = program.model
    predicting = set(for_prediction(model).parameter_names)
    if any(output.unordered for output in model.outputs):
        return []
    free = [k for k, p in enumerate(model.parameters) if p.name in predicting and not p.prior.is_switch]
    priors = [model.parameters[k].prior for k in free if k in sampled]
    if not priors or (model.rules and all(prior.distribution in _FLAT for prior in priors)):
        return []
    from scipy import optimize  # Slow to import.

    rng = generator(seed, 8)
    bound = bound.subset(np.sort(rng.permutation(bound.rows)[:_MOST_ROWS]))
    targets = rough_outputs(model, bound.columns, bound.observed, 0.05)
    spread = targets.std(axis=1, keepdims=True) + 1e-9 * np.abs(targets).mean(axis=1, keepdims=True) + 1e-100
    is_used = np.array([bound.is_measured(output) for output, _ in model.scored])
    predict, table = program.predictor(bound.columns), prior_table(model)
    scored = [model.predicted.index(output) for output, _ in model.scored]
    # Every switch is on, so that all the other parameters count.
    base = np.array([8.0 if p.prior.is_switch else 0.0 for p in model.parameters])

    def point(scores: Array) -> Array:
        result = base.copy()
        result[free] = scores
        return result

    def misses(scores: Array) -> Array:
        theta = np.empty((1, len(base)))
        transform(table, point(scores), NORMAL_SCORES, theta[0])
        relative = np.where(is_used, (predict(theta)[0][scored, 0] - targets) / spread, 0.0)
        return np.asarray(np.clip(np.nan_to_num(relative.ravel(), nan=1e30), -1e30, 1e30))

    def residuals(scores: Array, noise: float, weights: Array) -> Array:
        return np.concatenate([misses(scores) * weights, noise * scores]) * (0.0 if control.stopped else 1.0)

    def fitted(scores: Array, noise: float, weights: Array) -> Array:
        options = {"method": "lm", "x_scale": "jac", "max_nfev": _MOST_STEPS * (len(free) + 1), "ftol": 1e-7}
        return np.asarray(optimize.least_squares(residuals, scores, args=(noise, weights), **options).x)

    found, weights = [], np.ones(targets.size)
    with np.errstate(all="ignore"):
        for start in (*_among_the_data(bound, rng)[:, free], rng.standard_normal(len(free)), np.zeros(len(free))):
            found.append(fitted(start, _FAINT, weights))
            found.append(fitted(found[-1], math.sqrt(np.mean(misses(found[-1]) ** 2)) + _FAINT, weights))
        found.append(found[-1])
        for _ in range(3):  # And one that outliers do not sway.
            sizes = np.abs(misses(found[-1]))
            typical = 1.5 * float(np.median(sizes)) + _FAINT
            found[-1] = fitted(found[-1], typical, 1 / np.hypot(1, sizes / (2 * typical)))
    return [point(scores)[sampled] for scores in found if np.isfinite(scores).all()]


_DRAWS = 12_000  # Of coefficients that were integrated out.
_MOST_GROWN = 30  # Parameters. With more, integrating the linear ones out is worth reading every row.
_MANY_FACTORS = 10
_CHECKED = 12  # Draws at which the integrals over groups are done again.
_LARGEST_GROUP_ERROR = 0.1


def fitted(job: Job, control: Control, threads: Executor, client: Any = None) -> Fit:
    """The job's fit. With the `client` of a cluster, its passes over many rows are shared out."""
    if (logged := _in_logs(job)) is not job:
        fit, names = fitted(logged, control, threads, client), [p.name for p in _factors(job.bound.model)]
        samples = fit.samples | {name: np.exp(fit.samples[name]) for name in names}
        best = fit.best | {name: math.exp(fit.best[name]) for name in names}
        return replace(fit, bound=job.bound, samples=samples, best=best)
    bound, program = job.bound, program_of(job.bound.model)
    plain, columns, observed = plain_problem(program, bound.columns, bound.observed), bound.columns, bound.observed
    must_be_quick = bound.rows > MANY_ROWS and plain.dimensions <= _MOST_GROWN
    linear = None if job.sampler.samples_every_parameter else linear_problem(program, columns, observed, must_be_quick)
    grows = plain.data[0].shape[1] > MANY_ROWS and plain.dimensions > 0
    problem = linear.problem if linear else _with_samples(plain, job, client) if grows else plain
    control.stage = "preparing"
    job.sampler.prepare()
    with control.stopping_after(job.time_limit):
        evidence = _evidence(job, problem, linear, control, threads)
        if linear and problem.auxiliary and evidence.status == "unreliable":  # The normal approximation was poor.
            linear, problem, spent = None, plain, evidence.calls
            evidence = _evidence(job, problem, None, control, threads)
            evidence = replace(evidence, calls=evidence.calls + spent)
    control.stage = "summing up"
    return _gathered(job, program, problem, linear, evidence, control)


def _factors(model: Model) -> list[Parameter]:
    return [p for p in model.parameters if p.role == FACTOR and p.prior.distribution == "lognormal"]


def _in_logs(job: Job) -> Job:
    """The job with its factors as their logarithms, if enough are then linear coefficients to be integrated out."""
    model, factors = job.bound.model, _factors(job.bound.model)
    is_grown = job.bound.rows > MANY_ROWS and len(model.parameters) <= _MOST_GROWN
    if len(factors) < _MANY_FACTORS or is_grown or job.sampler.samples_every_parameter:
        return job

    def logged(prior: Prior) -> Prior:
        low, high = (math.log(end) if end else -math.inf for end in prior.support)
        return Prior("normal", prior.arguments, low, high)

    powers: dict[object, Expr] = {Ref(p.name): Apply("exp", (Ref(p.name),)) for p in factors}
    outputs = (
        replace(o, terms=tuple(replace(t, value=powers.get(t.value, t.value)) for t in o.terms)) for o in model.outputs
    )
    parameters = tuple(replace(p, prior=logged(p.prior)) if p in factors else p for p in model.parameters)
    return replace(job, bound=replace(job.bound, model=replace(model, outputs=tuple(outputs), parameters=parameters)))


def _with_samples(problem: Problem, job: Job, client: Any) -> Problem:
    bound, program, size = job.bound, program_of(job.bound.model), problem.data[0].shape[1]
    columns, observed = bound.columns, bound.observed
    groups = next((bound.observations.values[v.name] for v in bound.model.inputs if v.is_grouping), None)
    parts = subsamples(columns, observed, groups, generator(job.seed, 10))
    samples = (plain_problem(program, columns[:, rows], observed[:, rows]) for rows in parts)
    stages = [*(replace(each, share=min(each.data[0].shape[1] / size, 0.99)) for each in samples), problem]
    *smaller, whole = (shared_out(stage, bound.model, client) if client else stage for stage in stages)
    return replace(whole, samples=tuple(smaller))


def _evidence(
    job: Job, problem: Problem, linear: LinearProblem | None, control: Control, threads: Executor
) -> Evidence:
    sampled = linear.sampled if linear else list(range(problem.dimensions))
    starts = least_squares_starts(program_of(job.bound.model), job.bound, sampled, job.seed, control)
    samples = tuple(replace(sample, starts=tuple(starts)) for sample in problem.samples)
    return integrate(job.sampler, replace(problem, starts=tuple(starts), samples=samples), job.seed, control, threads)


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
    if job.bound.model.is_grouped and evidence.log_evidence > -math.inf:
        evidence = _with_groups_checked(evidence, program, job.bound, thetas[resample(weights, _CHECKED, rng)])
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
        bound=job.bound,
        runs=evidence.runs if job.keeps_runs and not linear else (),
    )


def _with_coefficients_checked(evidence: Evidence, linear: LinearProblem, thetas: Array, weights: Array) -> Evidence:
    """The evidence, marked unreliable if rounding harms the integrated-out coefficients, unseen by the sampler."""
    if evidence.status != "ok":
        return evidence
    reason = rounding_trouble(evidence.log_evidence, thetas[:, linear.coefficients], weights, linear.centres)
    return replace(evidence, status="unreliable", reason=reason) if reason else evidence


def _with_groups_checked(evidence: Evidence, program: Program, bound: BoundModel, thetas: Array) -> Evidence:
    """The evidence, with the error of integrating out the groups' offsets, as measured at some posterior draws."""
    error = math.sqrt(np.mean(program.integration_errors(thetas, bound.columns, bound.observed) ** 2))
    if evidence.status == "ok" and not error < _LARGEST_GROUP_ERROR:
        evidence = replace(evidence, status="unreliable", reason="the groups' offsets could not be integrated out")
    return replace(evidence, error=math.hypot(evidence.error, error) if error == error else math.inf)


def _profile_peak(
    linear: LinearProblem, starts: Array, size: int, rng: np.random.Generator, control: Control
) -> tuple[Array, Array]:
    return parameters_at(linear.profile, most_likely(linear.profile, starts, rng, control)[0][None], size)
