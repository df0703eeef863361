"""From screened candidates to what the search reports: the finalists' evidences, and the gain from each change."""

import math
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import numpy as np

from fuzzylang.analysis.validation import Score, on_new_rows
from fuzzylang.comparison.baselines import constant_baseline
from fuzzylang.comparison.comparing import Settings
from fuzzylang.comparison.doubts import what_would_help
from fuzzylang.comparison.figures import odds
from fuzzylang.comparison.ranking import TOO_CLOSE, grade
from fuzzylang.data.observations import Observations
from fuzzylang.diagnostics import FuzzylangError, count, error, listing
from fuzzylang.diagnostics.settings import setting
from fuzzylang.fitting.cases import Case
from fuzzylang.fitting.fit import is_estimate
from fuzzylang.model.parts import Model
from fuzzylang.sampling.interface import IMPOSSIBLE
from fuzzylang.sampling.weights import normalised
from fuzzylang.searching import tasks
from fuzzylang.searching.candidates import (
    LOG_PRIOR_OF_NO_RULES,
    Candidate,
    Sketch,
    atoms,
    equivalence_key,
    log_prior,
    shortest,
)
from fuzzylang.searching.changes import Change, applied, changes, described, rule_text
from fuzzylang.searching.rounds import Search, initial_power
from fuzzylang.searching.tasks import Lead, Record

K = TypeVar("K", Sketch, str)
_SPARE_FINALISTS = 2  # Beyond those that are written, because screening is rough.
_WORTH_LISTING = 0.05
_MOST_ORDERED = 10


@dataclass(frozen=True)
class Finalist:
    """A rule base whose evidence has been computed in full, as `compare` would."""

    name: str
    candidate: Candidate
    log_evidence: float
    log_evidence_error: float
    status: str
    log_prior: float
    held_out: Mapping[str, float]  # By JSON key.
    probability: float = math.nan

    @property
    def has_estimate(self) -> bool:
        """If not, `log_evidence` is a rough figure, fit only to put the finalists in some order."""
        return is_estimate(self.status, self.log_evidence, self.log_evidence_error)

    def as_reported(self) -> "Finalist":
        """With NaN for each figure of which there is no estimate."""
        if self.has_estimate:
            return self
        unknown = dict.fromkeys(self.held_out, math.nan)
        return replace(self, log_evidence=math.nan, log_evidence_error=math.inf, held_out=unknown)

    @property
    def score(self) -> float:
        return self.log_evidence + self.log_prior


@dataclass(frozen=True)
class Findings:
    candidates: int
    models: list[Finalist]
    start: Finalist | None
    constant: Finalist
    gains: list[tuple[str, float]]  # Each change towards the best, with the evidence that it adds to those before.
    rules: dict[str, float]
    inputs: dict[str, float]
    beats_constant: bool | None  # None, and every probability NaN, while some finalist has no estimate.
    conclusion: str


def findings(search: Search, settings: Settings, best: int, test_rows: Observations | None) -> Findings:
    space, name = search.context.space, search.context.case.model.name
    distinct: dict[Hashable, Candidate] = {}
    for candidate in search.ranked():
        distinct.setdefault(equivalence_key(space, candidate), candidate)
    if not distinct:
        remedy = (
            f"allow more with {setting('seconds')} or {setting('candidates')}, or raise {setting('max_rules')}; "
            "the work so far is kept"
        )
        raise FuzzylangError(error("the search ended before it had tried any rule base", None, remedy))
    start = [shortest(space, space.start)] if space.written else []
    shortlist = list(distinct.values())[: best + _SPARE_FINALISTS]
    if best > 1:  # `_chosen` may give the last place to the highest evidence, whatever its prior.
        shortlist += sorted(distinct.values(), key=lambda candidate: -search.archive[candidate].evidence)[:2]
    fitted = _fitted(search, [*shortlist, *start], settings, test_rows)
    constant = _constant(search, settings, test_rows)
    scores = {c: fitted[c].score if c in fitted else search.archive[c].score for c in distinct.values()}
    *shares, last = normalised(np.array([*scores.values(), constant.score]))[0].tolist()
    unestimated = sum(not finalist.has_estimate for finalist in (*fitted.values(), constant))
    if unestimated:  # It could take any share, which leaves every share unknown.
        shares, last = [math.nan] * len(shares), math.nan
    probabilities = dict(zip(scores, shares, strict=True))
    finalists = _chosen([fitted[candidate] for candidate in scores if candidate in fitted], best)
    models = [replace(fitted[c], name=f"best{k}", probability=probabilities[c]) for k, c in enumerate(finalists, 1)]
    original = (
        replace(fitted[start[0]], name=name, probability=probabilities.get(start[0], math.nan)) if start else None
    )
    models, original = [model.as_reported() for model in models], original and original.as_reported()
    constant = replace(constant, probability=last).as_reported()
    rules, inputs = Counter[Sketch](), Counter(dict.fromkeys((literal.variable for literal in space.literals), 0.0))
    if unestimated:
        unknown = dict.fromkeys(inputs, math.nan)
        return Findings(len(search.archive), models, original, constant, [], {}, unknown, None, _undecided(unestimated))
    for candidate, probability in probabilities.items():
        if probability <= 1e-6:
            continue
        sketches = sorted(atoms(space, (*space.kept, *candidate)))
        rules.update(dict.fromkeys(sketches, probability))
        inputs.update({clause.variable: probability for sketch in sketches for clause in space.clauses(sketch)})
    beats = _is_ahead(models[0], constant, models[0].score - constant.score)
    return Findings(
        len(search.archive),
        models,
        original,
        constant,
        _gains(search, models[0], original or constant, constant, settings) if beats else [],
        {
            rule_text(space, sketch): probability
            for sketch, probability in _likeliest_first(rules)
            if probability >= _WORTH_LISTING
        },
        dict(_likeliest_first(inputs)),
        beats,
        _conclusion(search, models, original, constant, beats),
    )


def _undecided(unestimated: int) -> str:
    return (
        f"No firm conclusion can be drawn while there is no estimate for {count(unestimated, 'finalist')}, "
        f"and so nothing has a probability: {what_would_help()}."
    )


def _likeliest_first(probabilities: Mapping[K, float]) -> list[tuple[K, float]]:
    """By falling probability. Those that agree to two decimals stay in the order of their keys."""
    return sorted(
        ((key, min(probability, 1.0)) for key, probability in sorted(probabilities.items())),
        key=lambda pair: -round(pair[1], 2),
    )


def _chosen(finalists: Sequence[Finalist], best: int) -> list[Candidate]:
    """The most probable finalists. The last place goes to the highest evidence, if the prior would hide it."""
    chosen = sorted(finalists, key=lambda model: -model.score)[:best]
    highest = max(finalists, key=lambda model: model.log_evidence)
    if best > 1 and highest.log_evidence > max(model.log_evidence for model in chosen) + 0.5:
        chosen[-1] = highest
    return [model.candidate for model in chosen]


def _scores(search: Search, record: Record) -> dict[str, float]:
    if "log_score" not in record:
        return {}
    score = Score(_restored(record["log_score"]), record["squared_error"])
    return _figures(score, search.context.case.model)


def _figures(score: Score, model: Model) -> dict[str, float]:
    """The distance from a mean says nothing of a class or of a censored value, so those have only a log score."""
    ((_, law),), figures = model.scored, score.figures("test", model)
    return {"test_log_score": figures["test_log_score"]} if law.classes or law.conditions else figures


def _restored(log_value: float) -> float:
    """A journal holds -inf as IMPOSSIBLE."""
    return log_value if log_value > IMPOSSIBLE else -math.inf


def _fitted(
    search: Search, candidates: Sequence[Candidate], settings: Settings, test_rows: Observations | None = None
) -> dict[Candidate, Finalist]:
    how, distinct = (settings.sampler, settings.time_limit), list(dict.fromkeys(candidates))
    about = test_rows and {name: values.tolist() for name, values in test_rows.values.items()}
    work = [
        (("weigh", c, how, about), partial(tasks.full_evidence, search.context, c, *how, test_rows)) for c in distinct
    ]
    result = {}
    for candidate, record in zip(distinct, search.results(work), strict=True):
        evidence = _restored(record["evidence"])
        prior = log_prior(search.context.space, candidate)
        result[candidate] = Finalist(
            "", candidate, evidence, record["error"], record["status"], prior, _scores(search, record)
        )
    return result


def _constant(search: Search, settings: Settings, test_rows: Observations | None) -> Finalist:
    case, scores = search.context.case, {}
    (fit,) = settings.fits([constant_baseline(case)])
    if test_rows:
        # The constant of a category reads the outcome's column as a stand-in for an input.
        outcome = test_rows.values[case.model.outputs[0].name]
        seen = replace(test_rows, values={v.name: outcome for v in fit.case.model.inputs} | dict(test_rows.values))
        scores = _figures(on_new_rows(fit, seen).score(Case(case.model, test_rows)), case.model)
    return Finalist("constant", (), fit.log_evidence, fit.log_evidence_error, fit.status, LOG_PRIOR_OF_NO_RULES, scores)


def _gains(
    search: Search, best: Finalist, start: Finalist, constant: Finalist, settings: Settings
) -> list[tuple[str, float]]:
    space = search.context.space
    order = _greedy_order(search, best.candidate)
    steps = [applied(space, order[: k + 1]) for k in range(len(order))]
    known = {start.candidate: start, best.candidate: best} | ({} if space.kept else {(): constant})
    known |= _fitted(search, [step for step in steps if step not in known], settings.roughly(0.1))
    evidences = [start.log_evidence, *(known[step].as_reported().log_evidence for step in steps)]
    return [(described(space, change), evidences[k + 1] - evidences[k]) for k, change in enumerate(order)]


def _greedy_order(search: Search, best: Candidate) -> list[Change]:
    space, done = search.context.space, list[Change]()
    # Drops come last, so that the rules cover every row.
    waiting = sorted(changes(space, best), key=lambda change: change.new is None)
    while 1 < len(waiting) <= _MOST_ORDERED:
        leads = [
            Lead(applied(space, [*done, change]), search.archive[best].u, initial_power(search)) for change in waiting
        ]
        evidences = [found.evidence if found else -math.inf for found in search.screened(leads, 0)]
        done.append(waiting.pop(int(np.argmax(evidences))))
    return done + waiting


def _is_ahead(one: Finalist, other: Finalist, gap: float) -> bool:
    return grade(gap, one.log_evidence_error, other.log_evidence_error) != TOO_CLOSE


def _conclusion(
    search: Search, models: Sequence[Finalist], start: Finalist | None, constant: Finalist, beats: bool
) -> str:
    space, best, tried = search.context.space, models[0], count(len(search.archive), "candidate")
    unsure = [
        f"{model.name} is {model.status}" for model in (*models, start, constant) if model and model.status != "ok"
    ]
    caveat = f" No firm conclusion can be drawn while {listing(unsure, 'and', most=3)}." if unsure else ""
    if not beats:
        return (
            f"The search found nothing better than a constant in {tried}: these data support none of its rules.{caveat}"
        )
    if start and equivalence_key(space, start.candidate) == equivalence_key(space, best.candidate):
        return f"The search found nothing better than {start.name} in {tried}.{caveat}"
    # The expert's model stands as compare would take it: with its own weight, which is usually 1.
    own = start.log_evidence + math.log(search.context.case.model.weight) if start else -math.inf
    rival = start if start and own > constant.score else constant
    gap = best.score - max(own, constant.score)
    called = "a constant" if rival is constant else f"{rival.name} as written"
    verdict = f"leads {called} by {odds(gap)} to 1" if _is_ahead(best, rival, gap) else f"does not beat {called}"
    return f"Of {tried}, {best.name} is the most probable. Once charged for the search, it {verdict}.{caveat}"
