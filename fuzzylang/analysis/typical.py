"""One set of parameters to stand for a whole fit, and how far its predictions are from the fit's."""

import math
from dataclasses import dataclass

import numpy as np

from fuzzylang.arrays import Array
from fuzzylang.data.observations import Observations
from fuzzylang.fitting.fit import Fit, best_theta, posterior_draws, posterior_medians
from fuzzylang.fitting.predictive import predictive, row_chunks
from fuzzylang.interpreter.likelihoods import INVERSE_LINKS
from fuzzylang.model.usage import coupled_parameters, for_prediction
from fuzzylang.sampling.interface import generator

_DRAWS = 1000
_MOST_ROWS = 1000  # In the search. Distances are measured on ten times as many.
_ROUNDS, _MOVES = 40, 50


@dataclass(frozen=True)
class Distance:
    """Between a frozen model's predictions and the posterior mean's, over the fitted rows."""

    rms: float
    largest: float
    spread: float  # The deviation of the posterior mean's predictions from row to row.


def _some_rows(fit: Fit, most: int) -> Observations:
    return fit.case.observations.subset(slice(None, None, math.ceil(fit.rows / most)))


def _predictions(fit: Fit, thetas: Array, seen: Observations) -> Array:
    """Scored outputs by draws by rows, after any link: a mean, a median, a chance or a rate."""
    pairs = zip(fit.case.model.scored, predictive(fit.case, thetas, seen).outputs, strict=True)
    with np.errstate(over="ignore"):
        return np.array([INVERSE_LINKS[law.link](output) for (_, law), output in pairs])


def _posterior_mean(fit: Fit, seen: Observations) -> Array:
    draws = posterior_draws(fit, _DRAWS)
    parts = (_predictions(fit, draws, seen.subset(rows)) for rows in row_chunks(len(seen.rows), _DRAWS))
    return np.hstack([part.mean(axis=1) for part in parts])


def typical_parameters(fit: Fit) -> dict[str, float]:
    """The parameters whose predictions are nearest the posterior mean's, by least squares.

    The search starts from the nearest draw and moves only towards other draws, so it keeps within the posterior and
    keeps every order. Parameters that no prediction depends on, such as the noise, take their medians.
    """
    model, medians = fit.case.model, posterior_medians(fit)
    moving = np.isin(model.parameter_names, for_prediction(model).parameter_names)
    if not moving.any():
        return medians
    middle, seen = np.array(list(medians.values())), _some_rows(fit, _MOST_ROWS)
    is_switch = np.array([parameter.prior.is_switch for parameter in model.parameters])
    # A parameter that is ordered against another has to move with it.
    moving |= np.isin(model.parameter_names, [name for group in model.sorted_groups for name in group])
    moving |= np.isin(model.parameter_names, [name for group in coupled_parameters(model) for name in group])
    draws = np.where(moving, posterior_draws(fit, _DRAWS), middle)
    target = _posterior_mean(fit, seen)[:, None]
    scale = target.var(axis=2, keepdims=True)  # So that outputs in different units count alike.
    scale[~(scale > 0)] = 1.0

    def nearest(thetas: Array) -> Array:
        with np.errstate(all="ignore"):
            misses = ((_predictions(fit, thetas, seen) - target) ** 2 / scale).mean(axis=(0, 2))
        return np.asarray(thetas[np.argmin(np.nan_to_num(misses, nan=np.inf))])

    theta, rng = nearest(np.vstack([middle, np.where(moving, best_theta(fit), middle), draws])), generator(fit.seed, 9)
    for _ in range(_ROUNDS):
        steps = 0.5 ** rng.uniform(1, 6, (_MOVES, 1)) * (draws[rng.integers(_DRAWS, size=_MOVES)] - theta)
        theta = nearest(np.vstack([theta, theta + steps * ~is_switch]))
    return dict(zip(medians, theta.tolist(), strict=True))


def distances(fit: Fit, parameters: dict[str, float]) -> dict[str, Distance]:
    """By scored output."""
    seen, theta = _some_rows(fit, 10 * _MOST_ROWS), np.array([[parameters[name] for name in fit.samples]], dtype=float)
    full = _posterior_mean(fit, seen)
    with np.errstate(all="ignore"):
        misses = np.abs(_predictions(fit, theta, seen)[:, 0] - full)
        return {
            output.name: Distance(float(np.sqrt(np.mean(miss**2))), float(miss.max()), float(mean.std()))
            for (output, _), miss, mean in zip(fit.case.model.scored, misses, full, strict=True)
        }
