"""Other ways to choose a model, beside the evidence."""

import math
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial

from fuzzylang.analysis.experience import Experience, experience
from fuzzylang.analysis.folds import Folding
from fuzzylang.analysis.maximum import maximum_log_likelihood
from fuzzylang.analysis.validation import cross_validate, on_new_rows, unknown
from fuzzylang.comparison.comparing import Settings
from fuzzylang.comparison.doubts import without_estimate
from fuzzylang.comparison.ranking import Ranking, against_baselines
from fuzzylang.data.table import Table
from fuzzylang.diagnostics import Diagnostic, count, listing, warning
from fuzzylang.diagnostics.settings import setting
from fuzzylang.fitting.cases import on_other_rows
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


@dataclass(frozen=True)
class Criteria:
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
    validation: dict[Fit, list[Experience]]  # For each fit: on the folds, and then on any test rows.


def criteria(ranking: Ranking, settings: Settings, folding: Folding, test: Table | None) -> Criteria:
    everything: list[Fit] = [*ranking.models, *ranking.baselines]
    fits = [fit for fit in everything if fit.has_estimate]
    tested = on_other_rows([fit.case for fit in everything], test) if test else None
    maxima = dict(zip(fits, settings.runner.run([(fit.name, partial(_maximum, fit)) for fit in fits]), strict=True))
    held, is_forward = folding.rows, folding.scheme == "forward"
    validated = dict(zip(fits, cross_validate(fits, folding.folds, settings, is_forward), strict=True))
    validation: dict[Fit, list[Experience]] = {}
    figures: dict[Fit, dict[str, float]] = {}
    notes = list(tested.notes if tested else ())
    for k, fit in enumerate(everything):
        size, top = len(fit.samples), maxima.get(fit, math.nan)
        held_out, held_case = (validated.get(fit) or unknown(fit.case)).subset(held), fit.case.subset(held)
        is_shown = fit.has_posterior
        validation[fit] = experience(held_case, held_out, "folds") if is_shown else []
        figures[fit] = {
            "parameter_count": size,
            "max_log_likelihood": top,
            "aic": 2 * size - 2 * top,
            "bic": size * math.log(fit.rows) - 2 * top,
            "log_occam_factor": fit.log_evidence - top,
            **held_out.score(held_case).figures("cv", fit.case.model),
            "cv_refits": held_out.refits,
        }
        swayed = held_out.swayed
        if tested:
            case = tested.cases[k]
            on_test = on_new_rows(fit, case.observations) if fit.has_estimate else unknown(case)
            figures[fit] |= on_test.score(case).figures("test", case.model)
            swayed += on_test.swayed
            validation[fit] += experience(case, on_test, "test") if is_shown else []
        if held_out.unsure:
            message = f"the cross-validation of {fit.name} rests on {count(held_out.unsure, 'fit')} not marked ok"
            notes.append(warning(message, None, f"treat those figures as rough, or raise {setting('time_limit')}"))
        if swayed:
            message = f"a few extreme draws decide the mean that {fit.name} predicts for {count(swayed, 'row')}"
            notes.append(warning(message, None, "judge it by its log score, and not by its errors"))
    test_rows = tested.cases[0].rows if tested else None
    disagreements, preferred = dict[str, str](), dict[str, str]()
    if missing := without_estimate(ranking.models):
        summary = f"The criteria cannot be set against the evidence while there is no estimate for {missing}."
    else:
        favourite = max(ranking.models, key=lambda model: model.log_evidence)
        disagreements = _disagreements(ranking.models, favourite, figures)
        preferred = _disagreements([favourite, *ranking.baselines], favourite, figures)
        summary = _summary(ranking, favourite.name, disagreements, preferred)
    return Criteria(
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
