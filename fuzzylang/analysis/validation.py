"""Held-out predictions and their scores: on test rows, and by cross-validation with importance sampling or refits."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from scipy import special

from fuzzylang.analysis.calibration import Calibration
from fuzzylang.analysis.folds import folds_of
from fuzzylang.analysis.outcome_kinds import Details, Kind, kinds_in
from fuzzylang.arrays import Array, Values
from fuzzylang.comparison.comparing import Settings
from fuzzylang.compiler.program import program_of
from fuzzylang.data.observations import Observations
from fuzzylang.fitting.binding import BoundModel
from fuzzylang.fitting.fit import Fit
from fuzzylang.fitting.predictive import CELLS, Predictive, Response, is_swayed
from fuzzylang.model.parts import Model
from fuzzylang.sampling.weights import effective_size, normalised, pareto_tail

_CELLS = 20_000_000  # Draws times rows in all, which sets the time. Memory holds one stretch of rows.
_REFITS_AT_ONCE = 64  # Each holds a copy of the data.
_LEAST_EFFECTIVE = 200
_HEAVY_TAIL = 0.7


@dataclass(frozen=True)
class Score:
    log_densities: Array  # Of each row.
    squared_errors: Array  # Outputs by rows, and NaN in a cell that has none.

    @property
    def squared_error(self) -> float:
        known = self.squared_errors[~np.isnan(self.squared_errors)]
        return float(known.mean()) if len(known) else math.nan

    def _parts(self, model: Model) -> dict[str, tuple[float, Array]]:
        """The log score, and the Brier score if every output has classes or else the RMSE, with each row's part."""
        cells, mean = int(np.sum(~np.isnan(self.squared_errors))), self.squared_error
        parts = np.nansum(self.squared_errors - mean, axis=0) / max(cells, 1)
        found = {"log_score": (float(self.log_densities.sum()), self.log_densities - self.log_densities.mean())}
        if all(law.family.has_words for _, law in model.scored):
            return found | {"brier": (mean, parts)}
        return found | {"rmse": (math.sqrt(mean), parts / (2 * math.sqrt(mean) or 1.0))}

    def figures(
        self, prefix: str, model: Model, leader: "Score | None" = None, clusters: Values = None
    ) -> dict[str, float]:
        """The scores and their differences from the leader's, with standard errors, by JSON key.

        Rows with the same label in `clusters` are not taken for independent.
        """
        places = np.arange(len(self.log_densities)) if clusters is None else np.unique(clusters, return_inverse=True)[1]
        found: dict[str, float] = {}
        with np.errstate(all="ignore"):
            for name, (value, parts) in self._parts(model).items():
                versions = {f"{prefix}_{name}": (value, parts)}
                if leader:
                    theirs = leader._parts(model)[name]
                    versions[f"{prefix}_{name}_difference"] = value - theirs[0], parts - theirs[1]
                for key, (figure, own) in versions.items():
                    sums = np.bincount(places, own)
                    error = np.sqrt(np.sum(sums**2) * len(sums) / (len(sums) - 1))
                    found |= {key: figure, f"{key}_error": float(error) if math.isfinite(figure) else math.nan}
        return found


@dataclass(frozen=True)
class HeldOut:
    """Posterior predictions and log predictive densities for rows, usually ones that the fit has not seen."""

    kinds: list[Kind]  # Of each scored output,
    details: list[Details]  # and what is predicted of it.
    log_densities: Array  # Of each row.
    is_swayed: Values  # For each row, whether a few extreme draws decide its mean.
    refits: int = 0
    unsure: int = 0  # Folds whose figures could not be confirmed.

    @staticmethod
    def unknown(bound: BoundModel) -> "HeldOut":
        kinds = kinds_in(bound)
        details = [{"mean": np.full(bound.rows, math.nan)} for _ in kinds]
        return HeldOut(kinds, details, np.full(bound.rows, math.nan), np.zeros(bound.rows, bool))

    @property
    def means(self) -> Array:
        """The predictive means, as outputs by rows."""
        return np.array([own["mean"] for own in self.details])

    @property
    def swayed(self) -> int:
        return int(self.is_swayed.sum())

    def subset(self, rows: Values) -> "HeldOut":
        details = [{name: values[..., rows] for name, values in own.items()} for own in self.details]
        return replace(self, details=details, log_densities=self.log_densities[rows], is_swayed=self.is_swayed[rows])

    def fill(self, rows: Values, made: Response, log_weights: Array, log_densities: Array) -> None:
        """Store the predictions and log predictive densities of `rows`, averaged over the weighted draws in `made`."""
        (weights, log_total), size = normalised(log_weights), len(self.log_densities)
        with np.errstate(all="ignore"):
            self.log_densities[rows] = special.logsumexp(log_weights[:, None] + log_densities, axis=0) - log_total
            for kind, own in zip(self.kinds, self.details, strict=True):
                for name, values in kind.details(made, weights, size).items():
                    if name not in own:
                        own[name] = np.full((*values.shape[:-1], size), math.nan)
                    own[name][..., rows] = values

    def predict(
        self, rows: Values, predictive: Predictive, seen: Observations, log_weights: Array | None = None
    ) -> None:
        """Compute and store the predictions of `rows`, whose observations are `seen`."""
        log_weights = np.log(predictive.weights) if log_weights is None else log_weights
        for part, made in predictive.chunks(seen):
            self.fill(rows[part], made, log_weights, made.log_densities)
            self.is_swayed[rows[part]] = _swayed(made, normalised(log_weights)[0])

    def score(self, bound: BoundModel) -> Score:
        """The log score and mean squared error against the observations in `bound`, which holds the same rows."""
        with np.errstate(all="ignore"):
            found = (kind.squared_errors(bound, own) for kind, own in zip(self.kinds, self.details, strict=True))
            errors = np.array([e if len(e) else np.full(bound.rows, math.nan) for e in found]) + 0 * bound.observed
        # One prediction that is missing leaves the mean error unknown.
        is_whole = not np.isnan(self.means[~np.isnan(bound.observed)]).any()
        return Score(self.log_densities, errors if is_whole else errors * math.nan)

    def calibration(self, bound: BoundModel, basis: str) -> list[Calibration]:
        """The calibration of each scored output that has observed values, and a prediction for all of them."""
        found = []
        for k, (output, _) in enumerate(bound.model.scored):
            rows = np.flatnonzero(~np.isnan(bound.values(output)) & (bound.sizes(output) > 0))
            if len(rows) and not np.isnan(self.means[k, rows]).any():
                with np.errstate(all="ignore"):
                    found.append(self.kinds[k].calibration(bound.subset(rows), self.subset(rows).details[k], basis))
        return found


def _draws(fit: Fit, rows: int) -> Predictive:
    return fit.weighted(int(np.clip(_CELLS // rows, 1000, 10_000)))


def _swayed(made: Response, weights: Array) -> Values:
    amounts = [each.mean() for each in made.scored if not each.law.family.has_classes]
    return is_swayed(np.array(amounts), weights) if amounts else False


def predicted(predictive: Predictive, seen: Observations) -> HeldOut:
    result = HeldOut.unknown(BoundModel(predictive.model, seen))
    result.predict(np.arange(len(seen.rows)), predictive, seen)
    return result


def on_new_rows(fit: Fit, seen: Observations) -> HeldOut:
    return predicted(_draws(fit, len(seen.rows)), seen)


@lru_cache(maxsize=8)  # The JSON, the plots and the report all ask.
def own_calibration(fit: Fit) -> list[Calibration]:
    """The in-sample calibration: on the fitted rows, and from fewer draws than held-out predictions use."""
    if not fit.has_posterior:
        return []
    predictive = fit.weighted(int(np.clip(_CELLS // 10 // fit.rows, 50, 1000)))
    return predicted(predictive, fit.bound.observations).calibration(fit.bound, "fitted")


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
        _by_likelihoods(fit, folds, left_out) if forward or fit.model.is_grouped else _by_rows(fit, folds)
        for fit in fits
    ]
    results = [held_out for held_out, _ in reweighted]
    failed = [(k, f) for k, (_, degenerate) in enumerate(reweighted) for f in degenerate]
    refits, unsure = [0] * len(fits), [0 if fit.status == "ok" else len(folds) for fit in fits]
    for (k, f), refit in zip(failed, _refits(fits, failed, left_out, settings), strict=True):
        unsure[k] += refit is None or refit.status != "ok"
        if refit:
            if refit.has_estimate:
                results[k].predict(folds[f], _draws(refit, len(folds[f])), fits[k].bound.observations.subset(folds[f]))
            else:
                for values in (results[k].log_densities, *(v for own in results[k].details for v in own.values())):
                    values[..., folds[f]] = math.nan
            refits[k] += 1
    labels = np.zeros(fits[0].rows if fits else 0)
    for f, fold in enumerate(folds if fits else ()):
        labels[fold] = f
    for own in (own for result in results for own in result.details):
        own["fold"] = labels
    return [replace(r, refits=refits[k], unsure=min(unsure[k], len(folds))) for k, r in enumerate(results)]


def _refits(
    fits: Sequence[Fit], failed: Sequence[tuple[int, int]], left_out: Callable[[int], Values], settings: Settings | None
) -> Iterator[Fit | None]:
    for start in range(0, len(failed), _REFITS_AT_ONCE):
        batch = failed[start : start + _REFITS_AT_ONCE]
        if settings:
            bound_models = [fits[k].bound.subset(np.delete(np.arange(fits[k].rows), left_out(f))) for k, f in batch]
            yield from settings.roughly(0.1).fits(bound_models)
        else:
            yield from [None] * len(batch)


def _without(fit: Fit, log_weights: Array, log_likelihoods: Array) -> tuple[Array, bool]:
    """Importance log weights with some rows' likelihood divided out, and whether those weights are reliable."""
    if not fit.samples:
        return log_weights, True
    changed = log_weights - np.maximum(log_likelihoods, -1e100)
    return changed, _can_reweight(changed)


def _by_rows(fit: Fit, folds: Sequence[Values]) -> tuple[HeldOut, list[int]]:
    """Each fold predicted by the posterior reweighted to leave it out, and the folds for which that is unsound."""
    predictive, seen = _draws(fit, fit.rows), fit.bound.observations
    log_weights, together = np.log(predictive.weights), CELLS // predictive.draws // max(map(len, folds))
    if not together:
        return _by_likelihoods(fit, folds, folds.__getitem__)
    result, degenerate = HeldOut.unknown(fit.bound), []
    for start in range(0, len(folds), together):  # Small folds share a stretch of rows.
        batch = folds[start : start + together]
        made = predictive.on_rows(seen.subset(rows := np.concatenate(batch)))
        log_densities, end = made.log_densities, 0
        result.is_swayed[rows] = _swayed(made, predictive.weights)
        for f, fold in enumerate(batch, start):
            own, end = slice(end, end + len(fold)), end + len(fold)
            changed, is_sound = _without(fit, log_weights, log_densities[:, own].sum(axis=1))
            degenerate += [] if is_sound else [f]
            result.fill(fold, made.part(slice(None), own), changed, log_densities[:, own])
    return result, degenerate


def _by_likelihoods(fit: Fit, folds: Sequence[Values], left_out: Callable[[int], Values]) -> tuple[HeldOut, list[int]]:
    """Like `_by_rows`, but from the joint likelihood of the rows left out, with the groups' offsets integrated out."""
    bound = fit.bound
    # Each draw costs a call for each fold.
    predictive = _draws(fit, max(fit.rows, 1000 * len(folds)))
    group = next((bound.observations.values[law.group] for _, law in bound.model.scored if law.group), None)
    result, degenerate = HeldOut.unknown(bound), []

    def log_likelihoods(rows: Values) -> Array:
        part = bound.subset(rows)
        score = program_of(bound.model).scorer(part.columns, part.observed)
        return np.array([score(theta) for theta in predictive.thetas])

    for f, fold in enumerate(folds):
        gone, given = left_out(f), bound
        if group is None:
            lost = log_likelihoods(gone)
        else:
            # Other groups cancel out. One row that stays is always taken, so that `given` is never empty.
            stay = np.delete(np.arange(bound.rows), gone)
            kin = np.union1d(stay[np.isin(group[stay], group[gone])], stay[:1])
            with np.errstate(invalid="ignore"):
                lost, given = log_likelihoods(np.union1d(kin, gone)) - log_likelihoods(kin), bound.subset(kin)
        changed, is_sound = _without(fit, np.log(predictive.weights), np.nan_to_num(lost, nan=0.0))
        degenerate += [] if is_sound else [f]
        result.predict(fold, replace(predictive, fitted=given), bound.observations.subset(fold), changed)
    return result, degenerate


def _can_reweight(log_weights: Array) -> bool:
    weights, _ = normalised(log_weights)
    # The tail's index takes no account of scale, so it says nothing of weights that are all much alike.
    is_even = weights.max() < max(2e-3, 5 / len(weights))
    return effective_size(weights) >= _LEAST_EFFECTIVE and (is_even or pareto_tail(weights) <= _HEAVY_TAIL)


def leave_one_out(fits: Sequence[Fit], settings: Settings | None) -> list[HeldOut]:
    return cross_validate(fits, folds_of(fits[0].rows, fits[0].rows, 0), settings)
