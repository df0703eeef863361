"""How well a model predicts rows that it was not fitted to."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from fuzzylang.arrays import Array, Values
from fuzzylang.comparison.comparing import Settings
from fuzzylang.data.observations import Observations
from fuzzylang.fitting.cases import Case
from fuzzylang.fitting.fit import Fit
from fuzzylang.fitting.predictive import Predictive, is_swayed, predictive, row_chunks, rows_at_once, weighted_draws
from fuzzylang.model.parts import Model
from fuzzylang.sampling.interface import generator
from fuzzylang.sampling.weights import effective_size, normalised, pareto_tail

_CELLS = 20_000_000  # Draws times rows in all, which sets the time. Memory holds one stretch of rows.
_REFITS_AT_ONCE = 64  # Each holds a copy of the data.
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
    swayed: int = 0  # Rows whose mean a few extreme draws decide.

    def score(self, case: Case) -> Score:
        """Against the observed values of a case that holds those rows."""
        with np.errstate(all="ignore"):
            return Score(float(self.log_densities.sum()), float(np.mean((case.observed - self.means) ** 2)))


def is_binary(model: Model) -> bool:
    return all(likelihood.family.is_binary for _, likelihood in model.scored)


def unknown(case: Case) -> HeldOut:
    return HeldOut(np.full(case.rows, math.nan), np.full((len(case.model.scored), case.rows), math.nan))


def _draws(fit: Fit, rows: int) -> tuple[Array, Array]:
    """Draws by parameters, and their log weights."""
    thetas, weights = weighted_draws(fit, int(np.clip(_CELLS // rows, 1000, 10_000)))
    return thetas, np.log(weights)


def _stretches(fit: Fit, thetas: Array, seen: Observations) -> Iterator[Predictive]:
    return (predictive(fit.case, thetas, seen.subset(rows)) for rows in row_chunks(len(seen.rows), len(thetas)))


def averaged(log_weights: Array, log_densities: Array, means: Array) -> tuple[Array, Array]:
    """Each row's log density and means, averaged over weighted draws."""
    weights, log_total = normalised(log_weights)
    with np.errstate(all="ignore"):
        return special.logsumexp(log_weights[:, None] + log_densities, axis=0) - log_total, weights @ means


def _predicted(fit: Fit, thetas: Array, log_weights: Array, seen: Observations) -> HeldOut:
    weights, parts, swayed = normalised(log_weights)[0], [], 0
    for made in _stretches(fit, thetas, seen):
        means = made.means
        parts.append(averaged(log_weights, made.log_densities, means))
        swayed += int(is_swayed(means, weights).sum())
    log_densities, means = map(np.hstack, zip(*parts, strict=True))
    return HeldOut(log_densities, means, swayed=swayed)


def on_new_rows(fit: Fit, seen: Observations) -> HeldOut:
    return _predicted(fit, *_draws(fit, len(seen.rows)), seen)


def folds_of(rows: int, folds: int, seed: int) -> list[Values]:
    order = np.arange(rows) if folds == rows else generator(seed, 1).permutation(rows)
    return [np.sort(order[k::folds]) for k in range(folds)]


def cross_validate(fits: Sequence[Fit], folds: Sequence[Values], settings: Settings | None) -> list[HeldOut]:
    """Cross-validation by importance sampling: the posterior is reweighted to leave out each fold.

    Where the weights degenerate, the model is refitted without the fold. With no `settings` it counts as unsure.
    """
    reweighted = [_reweighted(fit, folds) for fit in fits]
    results = [held_out for held_out, _ in reweighted]
    failed = [(k, fold) for k, (_, degenerate) in enumerate(reweighted) for fold in degenerate]
    refits, unsure = [0] * len(fits), [0 if fit.status == "ok" else len(folds) for fit in fits]
    for (k, fold), refit in zip(failed, _refits(fits, failed, settings), strict=True):
        unsure[k] += refit is None or refit.status != "ok"
        if refit:
            case = fits[k].case.subset(fold)
            fresh = on_new_rows(refit, case.observations) if refit.has_estimate else unknown(case)
            results[k].log_densities[fold], results[k].means[:, fold] = fresh.log_densities, fresh.means
            results[k] = replace(results[k], swayed=min(results[k].swayed + fresh.swayed, fits[k].rows))
            refits[k] += 1
    return [replace(r, refits=refits[k], unsure=min(unsure[k], len(folds))) for k, r in enumerate(results)]


def _refits(
    fits: Sequence[Fit], failed: Sequence[tuple[int, Values]], settings: Settings | None
) -> Iterator[Fit | None]:
    for start in range(0, len(failed), _REFITS_AT_ONCE):
        batch = failed[start : start + _REFITS_AT_ONCE]
        if settings:
            cases = [fits[k].case.subset(np.delete(np.arange(fits[k].rows), fold)) for k, fold in batch]
            yield from settings.roughly(0.1).fits(cases)
        else:
            yield from [None] * len(batch)


def _reweighted(fit: Fit, folds: Sequence[Values]) -> tuple[HeldOut, list[Values]]:
    """Each fold predicted by the posterior reweighted to leave it out, and the folds for which that is unsound."""
    (thetas, log_weights), seen = _draws(fit, fit.rows), fit.case.observations
    result, degenerate, swayed = unknown(fit.case), [], 0

    def without(fold: Values, log_likelihoods: Array) -> Array:
        if not fit.samples:
            return log_weights
        changed = log_weights - np.maximum(log_likelihoods, -1e100)
        if not _can_reweight(changed):
            degenerate.append(fold)
        return changed

    together = rows_at_once(len(thetas)) // max(map(len, folds))
    if together:  # Small folds share a stretch of rows.
        for start in range(0, len(folds), together):
            batch = folds[start : start + together]
            made = predictive(fit.case, thetas, seen.subset(np.concatenate(batch)))
            log_densities, means, end = made.log_densities, made.means, 0
            swayed += int(is_swayed(means, np.exp(log_weights)).sum())
            for fold in batch:
                own, end = slice(end, end + len(fold)), end + len(fold)
                result.log_densities[fold], result.means[:, fold] = averaged(
                    without(fold, log_densities[:, own].sum(axis=1)), log_densities[:, own], means[:, :, own]
                )
    else:  # A large one is gone through twice: for its weights, and then for its predictions.
        for fold in folds:
            rows = seen.subset(fold)
            total = np.sum([made.log_densities.sum(axis=1) for made in _stretches(fit, thetas, rows)], axis=0)
            part = _predicted(fit, thetas, without(fold, total), rows)
            result.log_densities[fold], result.means[:, fold] = part.log_densities, part.means
            swayed += part.swayed
    return replace(result, swayed=swayed), degenerate


def _can_reweight(log_weights: Array) -> bool:
    weights, _ = normalised(log_weights)
    # The tail's index takes no account of scale, so it says nothing of weights that are all much alike.
    is_even = weights.max() < max(2e-3, 5 / len(weights))
    return effective_size(weights) >= _LEAST_EFFECTIVE and (is_even or pareto_tail(weights) <= _HEAVY_TAIL)


def leave_one_out(fits: Sequence[Fit], settings: Settings | None) -> list[HeldOut]:
    return cross_validate(fits, folds_of(fits[0].rows, fits[0].rows, 0), settings)
