"""How well a model predicts rows that it was not fitted to."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from fuzzylang.arrays import Array, Values
from fuzzylang.comparison.comparing import Settings
from fuzzylang.data.observations import Observations
from fuzzylang.fitting.cases import Case
from fuzzylang.fitting.fit import Fit
from fuzzylang.fitting.predictive import predictive, weighted_draws
from fuzzylang.model.parts import Model
from fuzzylang.sampling.interface import generator
from fuzzylang.sampling.weights import effective_size, normalised, pareto_tail

_CELLS = 20_000_000
_LEAST_EFFECTIVE = 200
_HEAVY_TAIL = 0.7


@dataclass(frozen=True)
class Score:
    log_score: float  # Summed over the rows.
    squared_error: float  # Averaged over them.

    def figures(self, prefix: str, model: Model) -> dict[str, float]:
        """By JSON key: the log score, and the Brier score of yes/no outcomes or else the RMSE."""
        log_score = {f"{prefix}_log_score": self.log_score}
        if is_binary(model):
            return log_score | {f"{prefix}_brier": self.squared_error}
        return log_score | {f"{prefix}_rmse": math.sqrt(self.squared_error)}


@dataclass(frozen=True)
class HeldOut:
    """Posterior predictions for rows that the fit has not seen."""

    log_densities: Array  # Of each row.
    means: Array  # Outputs by rows.
    refits: int = 0
    unsure: int = 0  # Folds whose figures could not be confirmed.

    def score(self, case: Case) -> Score:
        """Against the observed values of a case that holds those rows."""
        with np.errstate(all="ignore"):
            return Score(float(self.log_densities.sum()), float(np.mean((case.observed - self.means) ** 2)))


def is_binary(model: Model) -> bool:
    return all(likelihood.family.is_binary for _, likelihood in model.scored)


def _terms(fit: Fit, seen: Observations) -> tuple[Array, Array, Array]:
    """The log weights of the draws, and each draw's log densities and means."""
    thetas, weights = weighted_draws(fit, int(np.clip(_CELLS // len(seen.rows), 200, 10_000)))
    made = predictive(fit.case.model, thetas, seen)
    return np.log(weights), made.log_densities, made.means


def averaged(log_weights: Array, log_densities: Array, means: Array) -> tuple[Array, Array]:
    """Each row's log density and means, averaged over weighted draws."""
    weights, log_total = normalised(log_weights)
    with np.errstate(all="ignore"):
        return special.logsumexp(log_weights[:, None] + log_densities, axis=0) - log_total, weights @ means


def on_new_rows(fit: Fit, seen: Observations) -> HeldOut:
    return HeldOut(*averaged(*_terms(fit, seen)))


def folds_of(rows: int, folds: int, seed: int) -> list[Values]:
    order = np.arange(rows) if folds == rows else generator(seed, 1).permutation(rows)
    return [np.sort(order[k::folds]) for k in range(folds)]


def cross_validate(fits: Sequence[Fit], folds: Sequence[Values], settings: Settings | None) -> list[HeldOut]:
    """Cross-validation by importance sampling: the posterior is reweighted to leave out each fold.

    Where the weights degenerate, the model is refitted without the fold. With no `settings` it counts as unsure.
    """
    results, failed = [], []
    for k, fit in enumerate(fits):
        log_weights, log_densities, means = _terms(fit, fit.case.observations)
        held_out = HeldOut(np.empty(fit.rows), np.empty((len(means), fit.rows)))
        for fold in folds:
            without = log_weights
            if fit.samples:
                without = log_weights - np.maximum(log_densities[:, fold].sum(axis=1), -1e100)
                if not _can_reweight(without):
                    failed.append((k, fold))
            held_out.log_densities[fold], held_out.means[:, fold] = averaged(
                without, log_densities[:, fold], means[:, :, fold]
            )
        results.append(held_out)
    refits, unsure = [0] * len(fits), [0 if fit.status == "ok" else len(folds) for fit in fits]
    cases = [fits[k].case.subset(np.setdiff1d(np.arange(fits[k].rows), fold)) for k, fold in failed]
    again: Sequence[Fit | None] = settings.roughly(0.1).fits(cases) if settings else [None] * len(failed)
    for (k, fold), refit in zip(failed, again, strict=True):
        unsure[k] += refit is None or refit.status != "ok"
        if refit:
            fresh = on_new_rows(refit, fits[k].case.observations.subset(fold))
            results[k].log_densities[fold], results[k].means[:, fold] = fresh.log_densities, fresh.means
            refits[k] += 1
    return [HeldOut(r.log_densities, r.means, refits[k], min(unsure[k], len(folds))) for k, r in enumerate(results)]


def _can_reweight(log_weights: Array) -> bool:
    weights, _ = normalised(log_weights)
    return effective_size(weights) >= _LEAST_EFFECTIVE and (weights.max() < 2e-3 or pareto_tail(weights) <= _HEAVY_TAIL)


def leave_one_out(fits: Sequence[Fit], settings: Settings | None) -> list[HeldOut]:
    return cross_validate(fits, folds_of(fits[0].rows, fits[0].rows, 0), settings)
