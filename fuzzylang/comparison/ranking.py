"""From evidences to probabilities, verdicts and a conclusion."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from fuzzylang.comparison.doubts import what_would_help, without_estimate
from fuzzylang.comparison.figures import NO_ESTIMATE, evidence, factor, odds, percent
from fuzzylang.diagnostics import listing
from fuzzylang.fitting.cases import Study
from fuzzylang.fitting.fit import Fit

TOO_CLOSE = "too close to call"
UNDECIDED = "undecided"  # In place of "best", while a rival has no estimate.
# Kass and Raftery (1995) grade 2 ln B at 2, 6 and 10. Below the first it is not worth more than a bare mention.
SCALE = ((5.0, "very strong"), (3.0, "strong"), (1.0, "positive"))
_ERRORS_APART = 3.0


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Ranked(Fit):
    log_bayes_factor: float  # Against the first of the ranking that has an estimate.
    prior_probability: float
    probability: float  # NaN for all, while any has no estimate.
    verdict: str


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Ranking:
    """Models from the most probable down. One with no estimate stands where its rough figure puts it."""

    models: list[Ranked]
    baselines: list[Ranked]  # Outside the probabilities.
    conclusion: str
    study: Study

    @property
    def rows(self) -> int:
        return self.models[0].rows

    @property
    def seed(self) -> int:
        return self.models[0].seed

    @property
    def dropped(self) -> list[dict[str, object]]:
        return [{"rows": list(entry.rows), "reason": entry.reason} for entry in self.study.dropped]

    @property
    def warnings(self) -> list[str]:
        """About the data. Each model has its own as well."""
        return [diagnostic.summary for diagnostic in self.study.notes]


def cells(model: Ranked) -> list[str]:
    if not model.has_estimate:
        return [model.name, NO_ESTIMATE, "-", "-", model.verdict]
    return [model.name, evidence(model), factor(model.log_bayes_factor), percent(model.probability), model.verdict]


def grade(gap: float, *errors: float) -> str:
    """The strength of a lead of `gap` nats."""
    if not gap > _ERRORS_APART * math.hypot(*errors) and gap != math.inf:
        return TOO_CLOSE
    return next((word for least, word in SCALE if gap >= least), TOO_CLOSE)


def _ranked(fit: Fit, leader: Fit, prior: float, probability: float, verdict: str) -> Ranked:
    return Ranked(
        **{field.name: getattr(fit, field.name) for field in fields(Fit)},
        log_bayes_factor=fit.as_reported().log_evidence - leader.as_reported().log_evidence,
        prior_probability=float(prior),
        probability=float(probability),
        verdict=verdict if fit.status == "ok" else fit.status,
    )


def rank(fits: Sequence[Fit], study: Study, baselines: Sequence[Fit] = ()) -> Ranking:
    priors = np.array([fit.case.model.weight for fit in fits])
    priors /= priors.sum()
    scores = np.array([fit.log_evidence for fit in fits]) + np.log(priors)
    order = np.argsort(-scores, kind="stable")
    first = next((k for k in order if fits[k].has_estimate), order[0])
    leader, is_complete = fits[first], all(fit.has_estimate for fit in fits)
    with np.errstate(invalid="ignore"):
        gaps = scores[first] - scores
        # A model with no estimate could take any share, which leaves every share unknown.
        probabilities = np.exp(-gaps) / np.exp(-gaps).sum() if is_complete else np.full(len(fits), math.nan)
    words = {k: grade(gaps[k], leader.log_evidence_error, fits[k].log_evidence_error) for k in order if k != first}
    words[first] = UNDECIDED if not is_complete else TOO_CLOSE if TOO_CLOSE in words.values() else "best"
    grades = [words[k] for k in order]
    models = [_ranked(fits[k], leader, priors[k], probabilities[k], words[k]) for k in order]
    references = [_ranked(baseline, leader, math.nan, math.nan, "baseline") for baseline in baselines]
    conclusion = _against_baselines(models, references) + _conclusion(models, grades, gaps[order].tolist())
    return Ranking(models=models, baselines=references, conclusion=conclusion, study=study)


def among_estimated(ranking: Ranking) -> Ranking:
    """The ranking of just the models that have an estimate, of which there must be one."""
    kept = [model for model in ranking.models if model.has_estimate]
    return ranking if len(kept) == len(ranking.models) else rank(kept, ranking.study)


def _lead_over_baselines(models: Sequence[Ranked], baselines: Sequence[Ranked]) -> tuple[Ranked, Ranked, float] | None:
    """The best model, the best baseline, and the model's lead, which is 0 if it is too close to call."""
    sound = [baseline for baseline in baselines if baseline.status == "ok"]
    if not sound or any(model.status != "ok" for model in models):
        return None
    best, reference = (max(fits, key=lambda fit: fit.log_evidence) for fits in (models, sound))
    gap = best.log_evidence - reference.log_evidence
    return (
        best,
        reference,
        0.0 if grade(abs(gap), best.log_evidence_error, reference.log_evidence_error) == TOO_CLOSE else gap,
    )


def beats_baselines(models: Sequence[Ranked], baselines: Sequence[Ranked]) -> bool:
    lead = _lead_over_baselines(models, baselines)
    return lead is None or lead[2] > 0


def _against_baselines(models: Sequence[Ranked], baselines: Sequence[Ranked]) -> str:
    """A sentence if no model beats them, or else nothing."""
    lead = _lead_over_baselines(models, baselines)
    if lead is None or lead[2] > 0:
        return ""
    best, reference, gap = lead
    if gap == 0:
        return f"No model clearly beats the {reference.name} baseline. "
    return f"No model beats the {reference.name} baseline, which leads {best.name} by {odds(-gap)} to 1. "


def _conclusion(models: Sequence[Ranked], grades: Sequence[str], gaps: Sequence[float]) -> str:
    leader = models[0]
    unsure = [f"{model.name} is {model.status}" for model in models if model.status != "ok"]
    if missing := without_estimate(models):
        return (
            f"No firm conclusion can be drawn while {listing(unsure, 'and', most=4)}. There is no estimate for "
            f"{missing}, and so no model has a probability: {what_would_help()}."
        )
    if leader.log_evidence == -math.inf:
        return "No model was found that makes these data possible."
    if unsure:
        lead = f", though {leader.name} leads so far" if len(models) > 1 else ""
        return f"No firm conclusion can be drawn while {listing(unsure, 'and', most=4)}{lead}."
    if len(models) == 1:
        return f"{leader.name} is the only model, so there is nothing to rank it against."
    unequal = any(model.prior_probability != leader.prior_probability for model in models)
    judge = "the data and the model priors" if unequal else "the data"
    tied = [k for k, word in enumerate(grades) if word == TOO_CLOSE]
    if tied:
        names = listing((f"{models[k].name} ({percent(models[k].probability)})" for k in tied), "and", most=6)
        blurred = any(gaps[k] >= SCALE[-1][0] for k in tied)
        cause = "the errors are too large to separate them" if blurred else f"{judge} barely separate them"
        return f"It is too close to call between {names}: {cause}."
    return (
        f"{judge.capitalize()} favour {leader.name}, with probability {percent(leader.probability)}: "
        f"the case against the runner-up, {models[1].name}, is {grades[1]}, at odds of {odds(gaps[1])} to 1."
    )
