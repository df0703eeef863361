"""One set of parameters to stand for a whole fit, and how far its predictions are from the fit's."""

import math
from dataclasses import dataclass

import numpy as np

from fuzzylang.arrays import Array
from fuzzylang.data.observations import Observations
from fuzzylang.fitting.fit import Fit, posterior_medians
from fuzzylang.fitting.predictive import Predictive, row_chunks
from fuzzylang.graph.evaluation import unlinked
from fuzzylang.model.usage import coupled_parameters, for_prediction, governing
from fuzzylang.sampling.interface import generator

_DRAWS = 1000
_MOST_ROWS = 1000  # In the search. Distances are measured on ten times as many.
_ROUNDS, _MOVES = 40, 50


@dataclass(frozen=True)
class Distance:
    """How far a frozen model's predictions are from the posterior mean predictions, over the fitted rows."""

    rms: float
    largest: float
    spread: float  # The deviation of the posterior mean's predictions from row to row.


def _some_rows(fit: Fit, most: int) -> Observations:
    return fit.bound.observations.subset(slice(None, None, math.ceil(fit.rows / most)))


def _predictions(fit: Fit, thetas: Array, seen: Observations) -> dict[str, Array]:
    """Each output's mean, median, probability or rate, as draws by rows, with every group offset at 0.

    Categories give their chances side by side. An output that governs a likelihood counts too.
    """
    model, made = fit.model, Predictive.at(fit.bound, thetas).on_rows(seen, typical_group=True)
    result, governors = {}, governing(model)
    for (output, law), each in zip(model.scored, made.scored, strict=True):
        value = each.chances() if output.unordered else unlinked(law.link, each.output)
        result[output.name] = value.reshape(len(thetas), -1)
    return result | {o.name: made.values[o.name] for o in model.outputs if o.name in governors - result.keys()}


def _posterior_mean(fit: Fit, seen: Observations) -> dict[str, Array]:
    draws = fit.predictive(_DRAWS).thetas
    parts = (_predictions(fit, draws, seen.subset(rows)) for rows in row_chunks(len(seen.rows), _DRAWS))
    means = [{name: values.mean(axis=0) for name, values in part.items()} for part in parts]
    return {name: np.concatenate([part[name] for part in means]) for name in means[0]}


def typical_parameters(fit: Fit) -> dict[str, float]:
    """The parameters whose predictions are nearest the posterior mean's, by least squares.

    The search starts from the nearest draw and moves only towards other draws, so it keeps within the posterior and
    keeps every order. Parameters that no prediction depends on, such as the noise, take their medians.
    """
    model, medians = fit.model, posterior_medians(fit)
    moving = np.isin(model.parameter_names, for_prediction(model).parameter_names)
    if not moving.any():
        return medians
    middle, seen = np.array(list(medians.values())), _some_rows(fit, _MOST_ROWS)
    is_switch = np.array([parameter.prior.is_switch for parameter in model.parameters])
    # A parameter that is ordered against another has to move with it.
    moving |= np.isin(model.parameter_names, [name for group in model.sorted_groups for name in group])
    moving |= np.isin(model.parameter_names, [name for group in coupled_parameters(model) for name in group])
    draws = np.where(moving, fit.predictive(_DRAWS).thetas, middle)
    targets = _posterior_mean(fit, seen)
    # So that outputs in different units count alike.
    scales = {name: target.var() if target.var() > 0 else 1.0 for name, target in targets.items()}

    def nearest(thetas: Array) -> Array:
        with np.errstate(all="ignore"):
            made = _predictions(fit, thetas, seen)
            misses = np.mean([((made[n] - targets[n]) ** 2 / scales[n]).mean(axis=1) for n in targets], axis=0)
        return np.asarray(thetas[np.argmin(np.nan_to_num(misses, nan=np.inf))])

    theta, rng = (
        nearest(np.vstack([middle, np.where(moving, fit.at_best().thetas[0], middle), draws])),
        generator(fit.seed, 9),
    )
    for _ in range(_ROUNDS):
        steps = 0.5 ** rng.uniform(1, 6, (_MOVES, 1)) * (draws[rng.integers(_DRAWS, size=_MOVES)] - theta)
        theta = nearest(np.vstack([theta, theta + steps * ~is_switch]))
    return dict(zip(medians, theta.tolist(), strict=True))


def distances(fit: Fit, parameters: dict[str, float]) -> dict[str, Distance]:
    """The Distance at these parameters, for each output that is scored or that governs a likelihood."""
    seen, theta = _some_rows(fit, 10 * _MOST_ROWS), np.array([[parameters[name] for name in fit.samples]], dtype=float)
    full = _posterior_mean(fit, seen)
    with np.errstate(all="ignore"):
        misses = {name: np.abs(values[0] - full[name]) for name, values in _predictions(fit, theta, seen).items()}
        return {
            name: Distance(float(np.sqrt(np.mean(miss**2))), float(miss.max()), float(full[name].std()))
            for name, miss in misses.items()
        }
