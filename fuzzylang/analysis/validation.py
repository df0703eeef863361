"""How well a model predicts rows that it was not fitted to."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from fuzzylang.arrays import Array, Values
from fuzzylang.comparison.comparing import Settings
from fuzzylang.data.observations import Observations
from fuzzylang.fitting.fit import Fit
from fuzzylang.fitting.predictive import predictive, weighted_draws
from fuzzylang.sampling.interface import generator
from fuzzylang.sampling.weights import effective_size, normalised, pareto_tail

_CELLS = 20_000_000
_LEAST_EFFECTIVE = 200
_HEAVY_TAIL = 0.7


@dataclass(frozen=True)
class HeldOut:
    log_densities: Array  # Of each row.
    means: Array  # Outputs by rows.
    refits: int = 0
    unsure: int = 0  # Folds whose figures could not be confirmed.


def _terms(fit: Fit, seen: Observations) -> tuple[Array, Array, Array]:
    """The log weights of the draws, and each draw's log densities and means."""
    thetas, weights = weighted_draws(fit, int(np.clip(_CELLS // len(seen.rows), 200, 10_000)))
    made = predictive(fit.case.model, thetas, seen)
    return np.log(weights), made.log_densities, made.means


def _averaged(log_weights: Array, log_densities: Array, means: Array) -> tuple[Array, Array]:
    weights, log_total = normalised(log_weights)
    with np.errstate(all="ignore"):
        return special.logsumexp(log_weights[:, None] + log_densities, axis=0) - log_total, weights @ means


def on_new_rows(fit: Fit, seen: Observations) -> HeldOut:
    return HeldOut(*_averaged(*_terms(fit, seen)))


def folds_of(rows: int, folds: int, seed: int) -> list[Values]:
    order = np.arange(rows) if folds == rows else generator(seed, 1).permutation(rows)
    return [np.sort(order[k::folds]) for k in range(folds)]


def cross_validate(fits: Sequence[Fit], folds: Sequence[Values], settings: Settings | None) -> list[HeldOut]:
    """Each fold is divided out of the samples' weights. Where that leaves too few draws that count, the
    model is fitted again without the fold, or, with no settings to do that, the fold is counted as unsure.
    """
    results, failed = [], []
    for k, fit in enumerate(fits):
        log_weights, log_densities, means = _terms(fit, fit.case.observations)
        held_out = HeldOut(np.empty(fit.rows), np.empty((len(means), fit.rows)))
        for fold in folds:
            without = log_weights - np.maximum(log_densities[:, fold].sum(axis=1), -1e100) * bool(fit.samples)
            if fit.samples and not _can_reweight(without):
                failed.append((k, fold))
            held_out.log_densities[fold], held_out.means[:, fold] = _averaged(
                without, log_densities[:, fold], means[:, :, fold]
            )
        results.append(held_out)
    refits, unsure = [0] * len(fits), [int(fit.status != "ok") * len(folds) for fit in fits]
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
