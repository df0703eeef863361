"""Least-squares fits as starting points. They reach modes far outside the prior, which no draw from it would."""

import math

import numpy as np

from fuzzylang.arrays import Array
from fuzzylang.compiler.priors import prior_table
from fuzzylang.compiler.program import Program
from fuzzylang.compiler.runtime.priors import NORMAL_SCORES, transform
from fuzzylang.fitting.cases import Case
from fuzzylang.graph.likelihoods import rough_outputs
from fuzzylang.graph.priors import normal_scores, prior_medians
from fuzzylang.model.expressions import Ref
from fuzzylang.model.shapes import CENTRE, CORNER, Shape, roles
from fuzzylang.model.usage import for_prediction
from fuzzylang.sampling.interface import Control, generator

_MOST_ROWS = 1000
_MOST_STEPS = 40
_PLACINGS = 4
_FLAT = ("uniform", "loguniform")
_FAINT = 1e-7  # The first fit takes the noise to be this share of the outcome's spread, and so ignores the prior.


def _among_the_data(case: Case, rng: np.random.Generator) -> Array:
    """Points that put each term where the rows are, if the priors do not. Elsewhere a term gives no slope to follow."""
    model, medians = case.model, prior_medians(case.model)
    theta = {name: np.full(_PLACINGS, median) for name, median in medians.items()}
    for variable in (v for v in (*model.inputs, *model.outputs) if v.name in case.observations.values):
        if not len(seen := case.observations.known(variable.name)):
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


def least_squares_starts(program: Program, case: Case, sampled: list[int], seed: int, control: Control) -> list[Array]:
    """Normal scores of the sampled parameters. There are none where rules with bounded priors make the prediction."""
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
    case = case.subset(np.sort(rng.permutation(case.rows)[:_MOST_ROWS]))
    targets = rough_outputs(model, case.columns, case.observed, 0.05)
    spread = targets.std(axis=1, keepdims=True) + 1e-9 * np.abs(targets).mean(axis=1, keepdims=True) + 1e-100
    is_used = np.array([case.is_measured(output) for output, _ in model.scored])
    predict, table = program.predictor(case.columns), prior_table(model)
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
        for start in (*_among_the_data(case, rng)[:, free], rng.standard_normal(len(free)), np.zeros(len(free))):
            found.append(fitted(start, _FAINT, weights))
            found.append(fitted(found[-1], math.sqrt(np.mean(misses(found[-1]) ** 2)) + _FAINT, weights))
        found.append(found[-1])
        for _ in range(3):  # And one that outliers do not sway.
            sizes = np.abs(misses(found[-1]))
            typical = 1.5 * float(np.median(sizes)) + _FAINT
            found[-1] = fitted(found[-1], typical, 1 / np.hypot(1, sizes / (2 * typical)))
    return [point(scores)[sampled] for scores in found if np.isfinite(scores).all()]
