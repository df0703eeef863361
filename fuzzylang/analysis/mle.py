"""The maximum of the likelihood over all the values that the priors allow."""

import math

import numpy as np

from fuzzylang.arrays import Array
from fuzzylang.compiler.program import program_of
from fuzzylang.fitting.fit import Fit
from fuzzylang.sampling.interface import Control

_STARTS = 3
_PASSES = 4


def maximum_log_likelihood(fit: Fit, control: Control) -> float:
    from scipy import optimize  # Slow to import.

    model, columns, observed = fit.model, fit.bound.columns, fit.bound.observed
    score = program_of(model).scorer(columns, observed)
    low, high = np.array([parameter.prior.support for parameter in model.parameters]).reshape(-1, 2).T
    index = {name: k for k, name in enumerate(model.parameter_names)}
    groups = [[index[name] for name in group if name in index] for group in model.sorted_groups]

    def log_likelihood(theta: Array) -> float:
        theta = np.minimum(np.maximum(theta, low), high)
        for group in groups:
            theta[group] = np.sort(theta[group])
        return score(theta)

    predictive = fit.weighted(2000)
    thetas, weights = predictive.thetas, predictive.weights
    log_likelihoods = np.array([log_likelihood(theta) for theta in thetas])
    starts = [fit.at_best().thetas[0], *thetas[np.argsort(-log_likelihoods)[:_STARTS]]]
    best = max(log_likelihood(starts[0]), log_likelihoods.max())
    free = np.flatnonzero([not parameter.prior.is_switch for parameter in model.parameters])
    if not len(free) or best == -math.inf:
        return float(best)
    # In the posterior's own axes the maximum is round, however correlated the parameters are.
    centred = (thetas[:, free] - weights @ thetas[:, free]) * np.sqrt(weights)[:, None]
    scale = np.sqrt((centred**2).sum(axis=0)) + 1e-300
    _, lengths, directions = np.linalg.svd(centred / scale, full_matrices=False)
    axes = np.zeros((len(lengths), len(low)))
    axes[:, free] = lengths[:, None] * directions * scale

    for start in starts:

        def objective(step: Array, start: Array = start) -> float:
            return 0.0 if control.stopped else -max(log_likelihood(start + step @ axes), -1e100)

        step, reached = np.zeros(len(axes)), math.inf
        for _ in range(_PASSES):  # A fresh simplex gets past the kinks where the last one collapsed.
            simplex = step + np.vstack([np.zeros(len(step)), 0.7 * np.eye(len(step))])
            options = {
                "initial_simplex": simplex,
                "adaptive": len(step) > 2,
                "fatol": 1e-8,
                "xatol": 1e-3,
                "maxfev": 300 * len(step),
            }
            result = optimize.minimize(objective, step, method="Nelder-Mead", options=options)
            step, gain, reached = result.x, reached - result.fun, result.fun
            if gain < 1e-5 or -reached < best - 2:
                break
        best = max(best, -reached)
    return float(best)
