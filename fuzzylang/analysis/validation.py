"""How well a model predicts rows that it was not fitted to."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from scipy import special

from fuzzylang.analysis.folds import folds_of
from fuzzylang.analysis.row_details import Details, curve_times, details, sides
from fuzzylang.arrays import Array, Values
from fuzzylang.comparison.comparing import Settings
from fuzzylang.compiler.program import program_of
from fuzzylang.data.observations import Observations
from fuzzylang.fitting.cases import Case
from fuzzylang.fitting.fit import Fit
from fuzzylang.fitting.predictive import CELLS, Predictive, is_swayed
from fuzzylang.model.parts import Model
from fuzzylang.sampling.weights import effective_size, normalised, pareto_tail

_CELLS = 20_000_000  # Draws times rows in all, which sets the time. Memory holds one stretch of rows.
_REFITS_AT_ONCE = 64  # Each holds a copy of the data.
_LEAST_EFFECTIVE = 200
_HEAVY_TAIL = 0.7


@dataclass(frozen=True)
class Score:
    log_score: float  # Summed over the rows.
    squared_error: float  # Averaged over the cells that have one.

    def figures(self, prefix: str, model: Model) -> dict[str, float]:
        """By JSON key: the log score, and the Brier score if every outcome is a word, or else the RMSE."""
        log_score = {f"{prefix}_log_score": self.log_score}
        if gives_chances(model):
            return log_score | {f"{prefix}_brier": self.squared_error}
        return log_score | {f"{prefix}_rmse": math.sqrt(self.squared_error)}


@dataclass(frozen=True)
class HeldOut:
    """Posterior predictions for rows, as a rule ones that the fit has not seen."""

    log_densities: Array  # Of each row.
    means: Array  # Outputs by rows.
    refits: int = 0
    unsure: int = 0  # Folds whose figures could not be confirmed.
    swayed: int = 0  # Rows whose mean a few extreme draws decide.
    details: Details = field(default_factory=dict)
    times: dict[int, Array] = field(default_factory=dict)  # Of the curves among the details.

    def subset(self, rows: Values) -> "HeldOut":
        kept = {key: values[..., rows] for key, values in self.details.items()}
        return replace(self, log_densities=self.log_densities[rows], means=self.means[:, rows], details=kept)

    def fill(self, rows: Values, part: "HeldOut") -> None:
        self.log_densities[rows], self.means[:, rows] = part.log_densities, part.means
        for key, values in part.details.items():
            if key not in self.details:
                self.details[key] = np.full((*values.shape[:-1], len(self.log_densities)), math.nan)
            self.details[key][..., rows] = values

    def score(self, case: Case) -> Score:
        """Against the observed values of a case that holds those rows."""
        with np.errstate(all="ignore"):
            errors = np.concatenate([self.squared_errors(case, k) for k in range(len(case.model.scored))])
            return Score(float(self.log_densities.sum()), float(errors.mean()) if len(errors) else math.nan)

    def squared_errors(self, case: Case, k: int) -> Array:
        """Of the k-th scored output, where its cell is not empty.

        One with censored values has none: its exact values alone would favour a model that ignores the others.
        """
        law, y = case.model.scored[k][1], case.observed[k]
        if sides(case, k).any() or (law.family.has_classes and not gives_chances(case.model)):
            return np.empty(0)
        errors = (y - self.means[k]) ** 2
        if law.family.has_classes:
            chances = self.details.get((k, "chances"), math.nan)
            errors = ((chances - (y == np.arange(law.classes)[:, None])) ** 2).sum(axis=0)
        return np.asarray(errors[~np.isnan(y)])


def gives_chances(model: Model) -> bool:
    return all(law.family.has_words for _, law in model.scored)


def _blank(model: Model, rows: int) -> HeldOut:
    return HeldOut(np.full(rows, math.nan), np.full((len(model.scored), rows), math.nan))


def unknown(case: Case) -> HeldOut:
    return _blank(case.model, case.rows)


def _draws(fit: Fit, rows: int) -> Predictive:
    return fit.weighted(int(np.clip(_CELLS // rows, 1000, 10_000)))


def averaged(log_weights: Array, log_densities: Array, means: Array) -> tuple[Array, Array]:
    """Each row's log density and means, averaged over weighted draws."""
    weights, log_total = normalised(log_weights)
    with np.errstate(all="ignore"):
        # Not a dot product, whose last digits depend on how many threads BLAS has.
        mean = np.einsum("d,odr->or", weights, means)
        return special.logsumexp(log_weights[:, None] + log_densities, axis=0) - log_total, mean


def _swayed(model: Model, means: Array, weights: Array) -> int:
    amounts = [k for k, (_, law) in enumerate(model.scored) if not law.family.has_classes]
    return int(is_swayed(means[amounts], weights).sum()) if amounts else 0


def _times(case: Case) -> dict[int, Array]:
    return {k: curve_times(case, k) for k, (_, law) in enumerate(case.model.scored) if law.conditions}


def predicted(
    predictive: Predictive, seen: Observations, times: dict[int, Array], log_weights: Array | None = None
) -> HeldOut:
    log_weights = np.log(predictive.weights) if log_weights is None else log_weights
    weights, result, swayed = normalised(log_weights)[0], _blank(predictive.model, len(seen.rows)), 0
    for rows, made in predictive.chunks(seen):
        means, more = made.means, details(made, weights, len(seen.rows), times)
        result.fill(rows, HeldOut(*averaged(log_weights, made.log_densities, means), details=more))
        swayed += _swayed(predictive.model, means, weights)
    return replace(result, swayed=swayed, times=times)


def on_new_rows(fit: Fit, seen: Observations) -> HeldOut:
    return predicted(_draws(fit, len(seen.rows)), seen, _times(Case(fit.case.model, seen)))


def on_own_rows(fit: Fit) -> HeldOut:
    """Predictions that are not held out, from fewer draws."""
    predictive = fit.weighted(int(np.clip(_CELLS // 10 // fit.rows, 50, 1000)))
    return predicted(predictive, fit.case.observations, _times(fit.case))


def cross_validate(
    fits: Sequence[Fit], folds: Sequence[Values], settings: Settings | None, forward: bool = False
) -> list[HeldOut]:
    """Cross-validation by importance sampling: the posterior is reweighted to leave out each fold.

    Going `forward`, all later folds are left out with it. Where the weights degenerate, the model is refitted.
    With no `settings` such a fold counts as unsure.
    """

    def left_out(f: int) -> Values:
        return np.concatenate(folds[f:]) if forward else folds[f]

    reweighted = [
        _by_likelihoods(fit, folds, left_out) if forward or fit.case.model.is_grouped else _by_rows(fit, folds)
        for fit in fits
    ]
    results = [held_out for held_out, _ in reweighted]
    failed = [(k, f) for k, (_, degenerate) in enumerate(reweighted) for f in degenerate]
    refits, unsure = [0] * len(fits), [0 if fit.status == "ok" else len(folds) for fit in fits]
    for (k, f), refit in zip(failed, _refits(fits, failed, left_out, settings), strict=True):
        unsure[k] += refit is None or refit.status != "ok"
        if refit:
            case = fits[k].case.subset(folds[f])
            fresh = unknown(case)
            if refit.has_estimate:
                fresh = predicted(_draws(refit, case.rows), case.observations, _times(fits[k].case))
            results[k].fill(folds[f], fresh)
            results[k] = replace(results[k], swayed=min(results[k].swayed + fresh.swayed, fits[k].rows))
            refits[k] += 1
    return [replace(r, refits=refits[k], unsure=min(unsure[k], len(folds))) for k, r in enumerate(results)]


def _refits(
    fits: Sequence[Fit], failed: Sequence[tuple[int, int]], left_out: Callable[[int], Values], settings: Settings | None
) -> Iterator[Fit | None]:
    for start in range(0, len(failed), _REFITS_AT_ONCE):
        batch = failed[start : start + _REFITS_AT_ONCE]
        if settings:
            cases = [fits[k].case.subset(np.delete(np.arange(fits[k].rows), left_out(f))) for k, f in batch]
            yield from settings.roughly(0.1).fits(cases)
        else:
            yield from [None] * len(batch)


def _without(fit: Fit, log_weights: Array, log_likelihoods: Array) -> tuple[Array, bool]:
    """The log weights less what some rows gave them, and whether those are sound."""
    if not fit.samples:
        return log_weights, True
    changed = log_weights - np.maximum(log_likelihoods, -1e100)
    return changed, _can_reweight(changed)


def _by_rows(fit: Fit, folds: Sequence[Values]) -> tuple[HeldOut, list[int]]:
    """Each fold predicted by the posterior reweighted to leave it out, and the folds for which that is unsound."""
    predictive, seen, times = _draws(fit, fit.rows), fit.case.observations, _times(fit.case)
    log_weights, together = np.log(predictive.weights), CELLS // predictive.draws // max(map(len, folds))
    if not together:
        return _by_likelihoods(fit, folds, folds.__getitem__)
    result, degenerate, swayed = unknown(fit.case), [], 0
    has_details = any(law.family.has_classes or not law.is_plain for _, law in fit.case.model.scored)
    for start in range(0, len(folds), together):  # Small folds share a stretch of rows.
        batch = folds[start : start + together]
        made = predictive.on_rows(seen.subset(np.concatenate(batch)))
        log_densities, means, end = made.log_densities, made.means, 0
        swayed += _swayed(fit.case.model, means, np.exp(log_weights))
        for f, fold in enumerate(batch, start):
            own, end = slice(end, end + len(fold)), end + len(fold)
            changed, is_sound = _without(fit, log_weights, log_densities[:, own].sum(axis=1))
            degenerate += [] if is_sound else [f]
            more = details(made.part(slice(None), own), normalised(changed)[0], fit.rows, times) if has_details else {}
            result.fill(fold, HeldOut(*averaged(changed, log_densities[:, own], means[:, :, own]), details=more))
    return replace(result, swayed=swayed, times=times), degenerate


def _by_likelihoods(fit: Fit, folds: Sequence[Values], left_out: Callable[[int], Values]) -> tuple[HeldOut, list[int]]:
    """The same from the likelihood of whole sets of rows, in which the groups' offsets are integrated out."""
    case, times = fit.case, _times(fit.case)
    # Each draw costs a call for each fold.
    predictive = _draws(fit, max(fit.rows, 1000 * len(folds)))
    group = next((case.observations.values[law.group] for _, law in case.model.scored if law.group), None)
    result, degenerate, swayed = unknown(case), [], 0

    def log_likelihoods(rows: Values) -> Array:
        part = case.subset(rows)
        score = program_of(case.model).scorer(part.columns, part.observed)
        return np.array([score(theta) for theta in predictive.thetas])

    for f, fold in enumerate(folds):
        gone, given = left_out(f), case
        if group is None:
            lost = log_likelihoods(gone)
        else:
            # Other groups cancel out. One row that stays is always taken, so that there is a case to predict from.
            stay = np.delete(np.arange(case.rows), gone)
            kin = np.union1d(stay[np.isin(group[stay], group[gone])], stay[:1])
            with np.errstate(invalid="ignore"):
                lost, given = log_likelihoods(np.union1d(kin, gone)) - log_likelihoods(kin), case.subset(kin)
        changed, is_sound = _without(fit, np.log(predictive.weights), np.nan_to_num(lost, nan=0.0))
        degenerate += [] if is_sound else [f]
        part = predicted(replace(predictive, fitted=given), case.observations.subset(fold), times, changed)
        result.fill(fold, part)
        swayed += part.swayed
    return replace(result, swayed=swayed, times=times), degenerate


def _can_reweight(log_weights: Array) -> bool:
    weights, _ = normalised(log_weights)
    # The tail's index takes no account of scale, so it says nothing of weights that are all much alike.
    is_even = weights.max() < max(2e-3, 5 / len(weights))
    return effective_size(weights) >= _LEAST_EFFECTIVE and (is_even or pareto_tail(weights) <= _HEAVY_TAIL)


def leave_one_out(fits: Sequence[Fit], settings: Settings | None) -> list[HeldOut]:
    return cross_validate(fits, folds_of(fits[0].rows, fits[0].rows, 0), settings)
