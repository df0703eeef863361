"""From evidences to probabilities, verdicts and a conclusion."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from fuzzylang.comparison.fit_status import what_would_help, without_estimate
from fuzzylang.comparison.number_format import odds, percent
from fuzzylang.diagnostics import listing
from fuzzylang.fitting.binding import Study
from fuzzylang.fitting.fit import Fit

TOO_CLOSE = "too close to call"
UNDECIDED = "undecided"  # In place of "best", while a rival has no estimate or the rows are not independent.
# Kass and Raftery (1995) grade 2 ln B at 2, 6 and 10. Below the first it is not worth more than a bare mention.
SCALE = ((5.0, "very strong"), (3.0, "strong"), (1.0, "positive"))
_ERRORS_APART = 3.0


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Ranked(Fit):
    log_bayes_factor: float  # Against the first of the ranking that has an estimate.
    prior_probability: float
    probability_among_models: float  # NaN for all, while any has no estimate.
    verdict_among_models: str
    # As the table shows them. A near certainty that only reflects a lack of good rivals is NaN.
    probability: float = math.nan
    verdict: str = ""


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
    def beats_baselines(self) -> bool | None:
        """Whether some model leads every baseline by more than a close call. None if that is not known."""
        contest = against_baselines(self.models, self.baselines)
        if contest and contest.lead <= 0:
            return False
        return True if contest and not without_estimate(self.baselines) else None

    @property
    def verdict(self) -> str:
        """The conclusion, for whatever is made from this ranking. It is empty for a lone fit."""
        return self.conclusion if len(self.models) > 1 or self.baselines or self.study.caveat else ""

    @property
    def dropped(self) -> list[dict[str, object]]:
        return [{"rows": list(entry.rows), "reason": entry.reason} for entry in self.study.dropped]

    @property
    def warnings(self) -> list[str]:
        """The warnings about the data. Each model has its own warnings as well."""
        return [diagnostic.summary for diagnostic in self.study.notes]


def grade(gap: float, *errors: float) -> str:
    """The Kass and Raftery grade of a lead of `gap` nats. TOO_CLOSE if it is small or within three standard errors."""
    if not gap > _ERRORS_APART * math.hypot(*errors) and gap != math.inf:
        return TOO_CLOSE
    return next((word for least, word in SCALE if gap >= least), TOO_CLOSE)


def _ranked(fit: Fit, leader: Fit, prior: float, probability: float, verdict: str) -> Ranked:
    return Ranked(
        **{field.name: getattr(fit, field.name) for field in fields(Fit)},
        log_bayes_factor=fit.as_reported().log_evidence - leader.as_reported().log_evidence,
        prior_probability=float(prior),
        probability_among_models=float(probability),
        verdict_among_models=verdict if fit.status == "ok" else fit.status,
    )


def rank(fits: Sequence[Fit], study: Study, baselines: Sequence[Fit] = ()) -> Ranking:
    priors = np.array([fit.model.weight for fit in fits])
    scores = np.array([fit.log_evidence for fit in fits]) + (np.log(priors) - math.log(priors.sum()))
    priors /= priors.sum()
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
    contest = against_baselines(models, references)
    conclusion = _conclusion(models, references, grades, gaps[order].tolist(), bool(study.caveat))
    is_shown = len(models) > 1 and not study.caveat and not (contest and contest.lead <= 0)

    def as_shown(fit: Ranked) -> Ranked:
        probability = fit.probability_among_models if is_shown else math.nan
        return replace(fit, probability=probability, verdict=_verdict(fit, contest, bool(study.caveat)))

    return Ranking(
        models=list(map(as_shown, models)),
        baselines=list(map(as_shown, references)),
        conclusion=f"{conclusion} {study.caveat}".strip(),
        study=study,
    )


def _verdict(fit: Ranked, contest: "Contest | None", is_in_doubt: bool) -> str:
    word = fit.verdict_among_models
    if contest and contest.lead <= 0:
        if word in ("best", TOO_CLOSE):
            return (
                "loses to a baseline" if contest.lead else "ties with baseline" if fit is contest.model else TOO_CLOSE
            )
        if fit is contest.baseline and fit.status == "ok":
            return "baseline, unbeaten"
    if word in (grade for _, grade in SCALE):
        return UNDECIDED if is_in_doubt else f"{word} against"
    return UNDECIDED if is_in_doubt and word in ("best", TOO_CLOSE) else word


def among_estimated(ranking: Ranking) -> Ranking:
    """The ranking of just the models that have an estimate, of which there must be one."""
    kept = [model for model in ranking.models if model.has_estimate]
    return ranking if len(kept) == len(ranking.models) else rank(kept, ranking.study, ranking.baselines)


@dataclass(frozen=True)
class Contest:
    """The model with the highest evidence, against the baseline with the highest."""

    model: Ranked
    baseline: Ranked
    lead: float  # The model's, in nats. 0 if it is too close to call.


def against_baselines(models: Sequence[Ranked], baselines: Sequence[Ranked]) -> Contest | None:
    """The best model against the best baseline, or None if some model has no estimate or no baseline has one."""
    estimated = [baseline for baseline in baselines if baseline.has_posterior]
    if not estimated or without_estimate(models):
        return None
    best, reference = (max(fits, key=lambda fit: fit.log_evidence) for fits in (models, estimated))
    return Contest(best, reference, _lead(best, reference))


def _lead(model: Ranked, baseline: Ranked) -> float:
    gap = model.log_evidence - baseline.log_evidence
    return 0.0 if grade(abs(gap), model.log_evidence_error, baseline.log_evidence_error) == TOO_CLOSE else gap


def _conclusion(
    models: Sequence[Ranked],
    baselines: Sequence[Ranked],
    grades: Sequence[str],
    gaps: Sequence[float],
    is_in_doubt: bool,
) -> str:
    """The ranking's conclusion in words. Each sentence must hold if it is quoted alone."""
    leader, contest = models[0], against_baselines(models, baselines)
    unsure = listing((f"{model.name} is {model.status}" for model in models if model.status != "ok"), "and", most=4)
    if missing := without_estimate(models):
        return (
            f"No firm conclusion can be drawn while {unsure}. There is no estimate for "
            f"{missing}, and so no model has a probability: {what_would_help()}."
        )
    if leader.log_evidence == -math.inf:
        return "No model was found that makes these data possible."
    if contest and contest.lead <= 0:
        if unsure:
            so_far = f"no model beats the {contest.baseline.name} baseline so far"
            return f"No firm conclusion can be drawn while {unsure}, but {so_far}."
        return _baseline_unbeaten(contest, models[:1] if is_in_doubt else models, grades, gaps)
    if unsure or is_in_doubt:
        unsure = unsure or "the rows are wrongly taken for independent"
        lead = f", though {leader.name} leads so far" if len(models) > 1 else ""
        return f"No firm conclusion can be drawn while {unsure}{lead}."
    if missing := without_estimate(baselines):
        caveat = f"the {missing} baseline, which has no estimate, may yet beat every model"
    elif contest and _lead(leader, contest.baseline) <= 0:
        caveat = f"by its evidence alone {leader.name} does not beat the {contest.baseline.name} baseline"
    elif contest and len(models) == 1:
        caveat = f"it leads the {contest.baseline.name} baseline by {odds(contest.lead)} to 1"
    else:
        caveat = ""
    return _among_models(models, grades, gaps) + (f"; but {caveat}." if caveat else ".")


def _baseline_unbeaten(contest: Contest, models: Sequence[Ranked], grades: Sequence[str], gaps: Sequence[float]) -> str:
    baseline = f"the {contest.baseline.name} baseline"
    if contest.baseline.status != "ok":
        baseline += f" (itself {contest.baseline.status})"
    if contest.lead == 0:
        opening = f"No model clearly beats {baseline}: {contest.model.name} only ties with it."
    else:
        opening = f"No model beats {baseline}, which leads {contest.model.name} by {odds(-contest.lead)} to 1."
    if len(models) == 1:
        return opening
    if tied := [model.name for model, word in zip(models, grades, strict=True) if word == TOO_CLOSE]:
        return f"{opening} Among the models, it is too close to call between {listing(tied, 'and', most=6)}."
    priors = ", with the model priors" if _has_unequal_priors(models) else ""
    return f"{opening} {models[1].name} is worse than {models[0].name}, by {odds(gaps[1])} to 1{priors}."


def _has_unequal_priors(models: Sequence[Ranked]) -> bool:
    return len({model.prior_probability for model in models}) > 1


def _among_models(models: Sequence[Ranked], grades: Sequence[str], gaps: Sequence[float]) -> str:
    leader = models[0]
    if len(models) == 1:
        return f"{leader.name} is the only model, so there is no rival to rank it against"
    judge = "the data and the model priors" if _has_unequal_priors(models) else "the data"
    tied = [k for k, word in enumerate(grades) if word == TOO_CLOSE]
    if tied:
        names = listing(
            (f"{models[k].name} ({percent(models[k].probability_among_models)})" for k in tied), "and", most=6
        )
        blurred = any(gaps[k] >= SCALE[-1][0] for k in tied)
        cause = "the errors are too large to separate them" if blurred else f"{judge} barely separate them"
        return f"It is too close to call between {names}: {cause}"
    return (
        f"{judge.capitalize()} favour {leader.name}, with probability {percent(leader.probability_among_models)}: "
        f"the case against the runner-up, {models[1].name}, is {grades[1]}, at odds of {odds(gaps[1])} to 1"
    )
