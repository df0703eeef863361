"""Model selection criteria besides the evidence: maximum likelihood, AIC, BIC, cross-validation and test scores."""

import math
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from typing import Any

from fuzzylang import blocks
from fuzzylang.analysis.calibration import Calibration
from fuzzylang.analysis.folds import Folding
from fuzzylang.analysis.mle import maximum_log_likelihood
from fuzzylang.analysis.outturn import Outturn, outturns
from fuzzylang.analysis.validation import HeldOut, Score, cross_validate, on_new_rows, own_calibration
from fuzzylang.arrays import Values
from fuzzylang.blocks import Block, Paragraph, attributes
from fuzzylang.comparison.comparing import Settings
from fuzzylang.comparison.fit_status import without_estimate
from fuzzylang.comparison.number_format import with_error
from fuzzylang.comparison.ranking import Ranking, against_baselines
from fuzzylang.data.table import Table
from fuzzylang.diagnostics import Diagnostic, count, listing, warning
from fuzzylang.diagnostics.settings import setting
from fuzzylang.fitting.binding import BoundModel, on_other_rows
from fuzzylang.fitting.fit import Fit
from fuzzylang.sampling.interface import Control

# Each criterion's name in words, and whether more of it is better.
_CRITERIA = {
    "max_log_likelihood": ("the best fit alone", 1),
    "aic": ("AIC", -1),
    "bic": ("BIC", -1),
    "cv_log_score": ("the cross-validated log score", 1),
    "cv_rmse": ("the cross-validated RMSE", -1),
    "cv_brier": ("the cross-validated Brier score", -1),
    "test_log_score": ("the test log score", 1),
    "test_rmse": ("the test RMSE", -1),
    "test_brier": ("the test Brier score", -1),
}
_HEADERS = {
    "parameter_count": "k",
    "max_log_likelihood": "Best\nln L",
    "log_occam_factor": "Occam\n(ln)",
    "aic": "AIC",
    "bic": "BIC",
}
_SCORES = {"log_score": "log score", "rmse": "RMSE", "brier": "Brier"}


@dataclass(frozen=True)
class Criteria:
    ranking: Ranking
    figures: dict[Fit, dict[str, float]]  # For each model and baseline, by JSON key.
    folds: int
    test_rows: int | None
    disagreements: dict[str, str]  # The model that a criterion prefers, where that is not the evidence's.
    summary: str
    notes: tuple[Diagnostic, ...]
    baselines_preferred: dict[str, str]  # The baseline that a criterion prefers to the evidence's model.
    fold_scheme: str
    fold_column: str | None
    held_out_rows: int
    validation: dict[Fit, list[Calibration]]  # For each fit: on the folds, and then on any test rows.
    outturns: tuple[Outturn, ...]  # Of the test rows, against the leader.

    @property
    def folds_text(self) -> str:
        if self.fold_scheme == "forward":
            periods = f"{count(self.folds, 'period')} of {self.fold_column}"
            return f"validation on the last {count(self.held_out_rows, 'row')}: {periods}, each fitted to all before it"
        folds = "leave-one-out" if self.folds == self.ranking.rows else f"{self.folds}-fold"
        return f"{folds} cross-validation" + (f" that keeps each {self.fold_column} whole" if self.fold_column else "")

    def blocks(self) -> list[Block]:
        names = [f"({fit.name})" if fit in self.ranking.baselines else fit.name for fit in self.figures]
        own = [
            [name, *(_figure(key, each[key]) for key in _HEADERS)]
            for name, each in zip(names, self.figures.values(), strict=True)
        ]
        tables = [blocks.Table(["Model", *_HEADERS.values()], own)]
        for prefix, title in (("cv", "CV"), ("test", "Test")):
            columns = {
                f"{prefix}_{key}{suffix}": header
                for key, name in _SCORES.items()
                for suffix, header in (("", f"{title}\n{name}"), ("_difference", "Less the\nleader's"))
                if any(f"{prefix}_{key}" in each for each in self.figures.values())
            }
            rows = [
                [name, *(_with_error(each, key) for key in columns)]
                for name, each in zip(names, self.figures.values(), strict=True)
            ]
            tables += [blocks.Table(["Model", *columns.values()], rows)] if columns else []
        test = f", and the test has {count(self.test_rows, 'row')}" if self.test_rows else ""
        censored = any(each.kind == "censored" for found in self.validation.values() for each in found)
        unknown = any("-" in row for table in tables for row in table.rows)
        key = (
            f"k counts parameters, and ln Z is the best ln L plus the Occam factor. CV is {self.folds_text}{test}. "
            "Higher is better for a log score, and lower for AIC, BIC and errors. Each ± is a standard error."
            f"{' A dash means no estimate.' if unknown else ''}"
            f"{' An output with censored values has a log score but no error.' if censored else ''}"
        )
        return [
            *tables,
            Paragraph(key, "key"),
            Paragraph(self.summary, "conclusion"),
            *(o.block() for o in self.outturns),
        ]

    def json(self) -> dict[str, Any]:
        folding = attributes(self, "folds", "fold_scheme", "fold_column", "held_out_rows")
        return folding | attributes(self, "test_rows", "disagreements", "baselines_preferred", "summary")


def _figure(key: str, value: float) -> str:
    return "-" if math.isnan(value) else f"{value:.{int(key != 'parameter_count')}f}"


def _with_error(figures: dict[str, float], key: str) -> str:
    value, error = figures.get(key), figures.get(f"{key}_error", math.nan)
    return "" if value is None or value == error == 0 else with_error(value, error)


def criteria(ranking: Ranking, settings: Settings, folding: Folding, test: Table | None) -> Criteria:
    everything: list[Fit] = [*ranking.models, *ranking.baselines]
    fits = [fit for fit in everything if fit.has_estimate]
    tested = on_other_rows([fit.bound for fit in everything], test) if test else None
    maxima = dict(zip(fits, settings.runner.run([(fit.name, partial(_maximum, fit)) for fit in fits]), strict=True))
    held, is_forward = folding.rows, folding.scheme == "forward"
    validated = dict(zip(fits, cross_validate(fits, folding.folds, settings, is_forward), strict=True))
    validation: dict[Fit, list[Calibration]] = {}
    figures: dict[Fit, dict[str, float]] = {}
    notes = list(tested.notes if tested else ())
    leading: dict[str, Score] = {}
    labels = None if folding.groups is None else folding.groups[held]
    for k, fit in enumerate(everything):
        size, top = len(fit.samples), maxima.get(fit, math.nan)
        held_out, held_rows = (validated.get(fit) or HeldOut.unknown(fit.bound)).subset(held), fit.bound.subset(held)
        is_shown = fit.has_posterior
        validation[fit] = held_out.calibration(held_rows, "folds") if is_shown else []
        figures[fit] = {
            "parameter_count": size,
            "max_log_likelihood": top,
            "aic": 2 * size - 2 * top,
            "bic": size * math.log(fit.rows) - 2 * top,
            "log_occam_factor": fit.log_evidence - top,
            **_scored("cv", held_out, held_rows, leading, labels),
            "cv_refits": held_out.refits,
        }
        swayed = held_out.swayed
        if tested:
            bound = tested.bound_models[k]
            on_test = on_new_rows(fit, bound.observations) if fit.has_estimate else HeldOut.unknown(bound)
            figures[fit] |= _scored("test", on_test, bound, leading, None)
            swayed += on_test.swayed
            validation[fit] += on_test.calibration(bound, "test") if is_shown else []
        if held_out.unsure:
            message = f"the cross-validation of {fit.name} rests on {count(held_out.unsure, 'fit')} not marked ok"
            notes.append(warning(message, None, f"treat those figures as rough, or raise {setting('time_limit')}"))
        if swayed:
            message = f"a few extreme draws decide the mean that {fit.name} predicts for {count(swayed, 'row')}"
            notes.append(warning(message, None, "judge it by its log score, and not by its errors"))
    test_rows = tested.bound_models[0].rows if tested else None
    disagreements, preferred = dict[str, str](), dict[str, str]()
    if missing := without_estimate(ranking.models):
        summary = f"The criteria cannot be set against the evidence while there is no estimate for {missing}."
    else:
        favourite = max(ranking.models, key=lambda model: model.log_evidence)
        disagreements = _disagreements(ranking.models, favourite, figures)
        preferred = _disagreements([favourite, *ranking.baselines], favourite, figures)
        summary = _summary(ranking, favourite.name, disagreements, preferred)
    return Criteria(
        ranking=ranking,
        figures=figures,
        folds=len(folding.folds),
        test_rows=test_rows,
        disagreements=disagreements,
        summary=summary,
        notes=tuple(notes),
        baselines_preferred=preferred,
        fold_scheme=folding.scheme,
        fold_column=folding.column,
        held_out_rows=len(held),
        validation=validation,
        outturns=tuple(outturns(everything[0], tested.bound_models[0].observations, "test")) if tested else (),
    )


def _scored(
    prefix: str, held_out: HeldOut, bound: BoundModel, leading: dict[str, Score], labels: Values
) -> dict[str, float]:
    """The held-out figures of one fit. The first to be scored is the leader, whose scores are kept in `leading`."""
    score, groups = (
        held_out.score(bound),
        (bound.observations.values[law.group] for _, law in bound.model.scored if law.group),
    )
    return score.figures(
        prefix, bound.model, leading.setdefault(prefix, score), next(groups, None) if labels is None else labels
    )


def _maximum(fit: Fit, control: Control, _: Executor) -> float:
    control.stage = "optimising"
    return maximum_log_likelihood(fit, control)


def _disagreements(models: Sequence[Fit], favourite: Fit, figures: dict[Fit, dict[str, float]]) -> dict[str, str]:
    found = {}
    for key, (_, sign) in _CRITERIA.items():
        scores = {
            model: sign * figures[model][key] for model in models if math.isfinite(figures[model].get(key, math.nan))
        }
        if favourite in scores:
            best = max(scores, key=lambda model: scores[model])
            # A smaller lead could be the noise of the optimiser or of the samples.
            tolerance = 0.01 * abs(scores[favourite]) if key.endswith(("rmse", "brier")) else 0.1
            if scores[best] > scores[favourite] + tolerance:
                found[key] = best.name
    return found


def _summary(ranking: Ranking, favourite: str, disagreements: dict[str, str], baselines: dict[str, str]) -> str:
    rivals: dict[str, list[str]] = {}
    for key, name in (*((key, f"the {name} baseline") for key, name in baselines.items()), *disagreements.items()):
        rivals.setdefault(name, []).append(_CRITERIA[key][0])
    preferences = "; ".join(f"{name} is preferred by {listing(keys, 'and')}" for name, keys in rivals.items())
    contest = against_baselines(ranking.models, ranking.baselines)
    if contest and contest.lead <= 0:
        place = f"{'loses to' if contest.lead else 'only ties with'} the {contest.baseline.name} baseline"
        if not rivals:
            return f"By its evidence {favourite} {place}, though no other criterion prefers a rival to it."
        return f"By its evidence {favourite} {place}. Against {favourite}, {preferences}."
    if not rivals:
        others = "another model or a baseline" if ranking.baselines else "another model"
        return f"No criterion prefers {others} to {favourite}, which has the highest evidence."
    return f"{favourite} has the highest evidence, but {preferences}."


def calibrations(fit: Fit, criteria: Criteria | None) -> list[Calibration]:
    """A fit's calibration: on held-out rows if there are criteria, and else on the fitted rows."""
    return criteria.validation[fit] if criteria else own_calibration(fit)
