"""From evidences to probabilities, verdicts and a conclusion."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import ClassVar

import numpy as np

from fuzzylang.diagnostics import Diagnostic, listing
from fuzzylang.fitting.cases import Study
from fuzzylang.fitting.fit import Fit

TOO_CLOSE = "too close to call"
# Kass and Raftery (1995) grade 2 ln B at 2, 6 and 10. Below the first it is not worth more than a bare mention.
SCALE = ((5.0, "very strong"), (3.0, "strong"), (1.0, "positive"))
_ERRORS_APART = 3.0


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Ranked(Fit):
    log_bayes_factor: float  # Against the first of the ranking.
    prior_probability: float
    probability: float
    verdict: str


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Ranking:
    """Models from the most probable down. Its attributes are the keys of `compare --json`."""

    format: ClassVar[int] = 1
    models: list[Ranked]
    baselines: list[Fit]
    conclusion: str
    _study: Study

    @property
    def rows(self) -> int:
        return self.models[0].rows

    @property
    def seed(self) -> int:
        return self.models[0].seed

    @property
    def dropped(self) -> list[dict[str, object]]:
        return [{"rows": list(entry.rows), "reason": entry.reason} for entry in self._study.dropped]

    @property
    def warnings(self) -> list[str]:
        """About the data. Each model has its own as well."""
        return [diagnostic.summary for diagnostic in self._notes]

    @property
    def _notes(self) -> tuple[Diagnostic, ...]:
        return self._study.notes

    def __repr__(self) -> str:
        return f"<fuzzylang.Ranking: {self.conclusion}>"


def grade(gap: float, *errors: float) -> str:
    """The strength of a lead of `gap` nats."""
    if not gap > _ERRORS_APART * math.hypot(*errors) and gap != math.inf:
        return TOO_CLOSE
    return next((word for least, word in SCALE if gap >= least), TOO_CLOSE)


def odds(gap: float) -> str:
    """exp(gap), which may be beyond floating point, to the digits that mean something."""
    if not math.isfinite(gap):
        return "inf"
    if gap < math.log(9950):
        return f"{float(f'{math.exp(gap):.2g}'):g}"
    return f"1e{gap / math.log(10):.0f}" if gap < 1e6 else "1e400000+"


def percent(probability: float) -> str:
    if math.isnan(probability):
        return "-"
    return "<0.1%" if probability < 0.001 else ">99.9%" if probability > 0.999 else f"{probability:.1%}"


def rank(fits: Sequence[Fit], study: Study) -> Ranking:
    priors = np.array([fit._case.model.weight for fit in fits])
    priors /= priors.sum()
    scores = np.array([fit.log_evidence for fit in fits]) + np.log(priors)
    order = np.argsort(-scores, kind="stable")
    leader = fits[order[0]]
    with np.errstate(invalid="ignore"):
        gaps = scores[order[0]] - scores
        probabilities = np.exp(-gaps) / np.exp(-gaps).sum()
    grades = [grade(gaps[k], leader.log_evidence_error, fits[k].log_evidence_error) for k in order]
    grades[0] = TOO_CLOSE if TOO_CLOSE in grades[1:] else "best"
    models = [
        Ranked(
            **{field.name: getattr(fits[k], field.name) for field in fields(Fit)},
            log_bayes_factor=fits[k].log_evidence - leader.log_evidence,
            prior_probability=float(priors[k]),
            probability=float(probabilities[k]),
            verdict=verdict if fits[k].status == "ok" else fits[k].status,
        )
        for k, verdict in zip(order, grades, strict=True)
    ]
    return Ranking(
        models=models, baselines=[], conclusion=_conclusion(models, grades, gaps[order].tolist()), _study=study
    )


def _conclusion(models: Sequence[Ranked], grades: Sequence[str], gaps: Sequence[float]) -> str:
    leader = models[0]
    unsure = [f"{model.name} is {model.status}" for model in models if model.status != "ok"]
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
