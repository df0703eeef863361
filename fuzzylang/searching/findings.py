"""From screened candidates to what the search reports: finalists weighed in full, and what each change earned."""

import math
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import numpy as np

from fuzzylang.analysis.criteria import is_binary
from fuzzylang.analysis.validation import on_new_rows
from fuzzylang.comparison.baselines import baseline_cases
from fuzzylang.comparison.comparing import Settings
from fuzzylang.comparison.figures import odds
from fuzzylang.comparison.ranking import TOO_CLOSE, grade
from fuzzylang.data.observations import Observations
from fuzzylang.diagnostics import FuzzylangError, count, error, listing
from fuzzylang.sampling.interface import IMPOSSIBLE
from fuzzylang.sampling.weights import normalised
from fuzzylang.searching import tasks
from fuzzylang.searching.candidates import LOG_PRIOR_OF_NO_RULES, Candidate, Sketch, atoms, log_prior, meaning, shortest
from fuzzylang.searching.changes import Change, applied, changes, described, rule_text
from fuzzylang.searching.rounds import Search, hottest
from fuzzylang.searching.tasks import Lead, Record

K = TypeVar("K", Sketch, str)
_SPARE_FINALISTS = 2  # Beyond those that are written, because screening is rough.
_WORTH_LISTING = 0.05
_MOST_ORDERED = 10


@dataclass(frozen=True)
class Weighed:
    name: str
    candidate: Candidate
    log_evidence: float
    log_evidence_error: float
    status: str
    log_prior: float
    held_out: Mapping[str, float]  # By JSON key.
    probability: float = math.nan

    @property
    def score(self) -> float:
        return self.log_evidence + self.log_prior


@dataclass(frozen=True)
class Findings:
    candidates: int
    models: list[Weighed]
    start: Weighed | None
    constant: Weighed
    gains: list[tuple[str, float]]  # Each change towards the best, with the evidence that it adds to those before.
    rules: dict[str, float]
    inputs: dict[str, float]
    beats_constant: bool
    conclusion: str


def findings(search: Search, settings: Settings, best: int, unseen: Observations | None) -> Findings:
    space, name = search.setting.space, search.setting.case.model.name
    distinct: dict[Hashable, Candidate] = {}
    for candidate in search.ranked():
        distinct.setdefault(meaning(space, candidate), candidate)
    if not distinct:
        remedy = "allow more with --seconds or --candidates, or raise --max-rules; the work so far is kept"
        raise FuzzylangError(error("the search ended before it had tried any rule base", None, remedy))
    start = [shortest(space, space.start)] * bool(space.written)
    closest = sorted(distinct.values(), key=lambda candidate: -search.archive[candidate].evidence)[: 2 * (best > 1)]
    weighed = _weighed(
        search, [*list(distinct.values())[: best + _SPARE_FINALISTS], *closest, *start], settings, unseen
    )
    constant = _constant(search, settings, unseen)
    scores = {c: weighed[c].score if c in weighed else search.archive[c].score for c in distinct.values()}
    *shares, last = normalised(np.array([*scores.values(), constant.score]))[0].tolist()
    chances = dict(zip(scores, shares, strict=True))
    finalists = _chosen([weighed[candidate] for candidate in scores if candidate in weighed], best)
    models = [replace(weighed[c], name=f"best{k}", probability=chances[c]) for k, c in enumerate(finalists, 1)]
    original = replace(weighed[start[0]], name=name, probability=chances.get(start[0], math.nan)) if start else None
    rules, inputs = Counter[Sketch](), Counter(dict.fromkeys((literal.variable for literal in space.literals), 0.0))
    for candidate, chance in ((candidate, chance) for candidate, chance in chances.items() if chance > 1e-6):
        sketches = sorted(atoms(space, (*space.kept, *candidate)))
        rules.update(dict.fromkeys(sketches, chance))
        inputs.update({clause.variable: chance for sketch in sketches for clause in space.clauses(sketch)})
    beats = _is_ahead(models[0], constant, models[0].score - constant.score)
    return Findings(
        len(search.archive),
        models,
        original,
        replace(constant, probability=last),
        _gains(search, models[0], original or constant, constant, settings) if beats else [],
        {rule_text(space, sketch): chance for sketch, chance in _likeliest_first(rules) if chance >= _WORTH_LISTING},
        dict(_likeliest_first(inputs)),
        beats,
        _conclusion(search, models, original, constant, beats),
    )


def _likeliest_first(chances: Mapping[K, float]) -> list[tuple[K, float]]:
    """Near ties keep their natural order."""
    return sorted(
        ((key, min(chance, 1.0)) for key, chance in sorted(chances.items())), key=lambda pair: -round(pair[1], 2)
    )


def _chosen(finalists: Sequence[Weighed], best: int) -> list[Candidate]:
    """The most probable. The last place goes to the highest evidence, if the prior would otherwise hide it."""
    chosen = sorted(finalists, key=lambda model: -model.score)[:best]
    highest = max(finalists, key=lambda model: model.log_evidence)
    if best > 1 and highest.log_evidence > max(model.log_evidence for model in chosen) + 0.5:
        chosen[-1] = highest
    return [model.candidate for model in chosen]


def _scores(search: Search, record: Record) -> dict[str, float]:
    if "log_score" not in record:
        return {}
    squared = record["squared_error"]
    misfit = {"test_brier": squared} if is_binary(search.setting.case) else {"test_rmse": math.sqrt(squared)}
    return {"test_log_score": record["log_score"] if record["log_score"] > IMPOSSIBLE else -math.inf, **misfit}


def _weighed(
    search: Search, candidates: Sequence[Candidate], settings: Settings, unseen: Observations | None = None
) -> dict[Candidate, Weighed]:
    how, distinct = (settings.sampler, settings.time_limit), list(dict.fromkeys(candidates))
    about = unseen and {name: values.tolist() for name, values in unseen.values.items()}
    work = [(("weigh", c, how, about), partial(tasks.weigh, search.setting, c, *how, unseen)) for c in distinct]
    result = {}
    for candidate, record in zip(distinct, search.results(work), strict=True):
        evidence = record["evidence"] if record["evidence"] > IMPOSSIBLE else -math.inf
        prior = log_prior(search.setting.space, candidate)
        result[candidate] = Weighed(
            "", candidate, evidence, record["error"], record["status"], prior, _scores(search, record)
        )
    return result


def _constant(search: Search, settings: Settings, unseen: Observations | None) -> Weighed:
    case, record = search.setting.case, {}
    (fit,) = settings.fits(baseline_cases([case], case)[:1])
    if unseen:
        held = on_new_rows(fit, unseen)
        squared = np.mean((held.means[0] - unseen.values[case.model.outputs[0].name]) ** 2)
        record = {"log_score": float(held.log_densities.sum()), "squared_error": float(squared)}
    figures = fit.log_evidence, fit.log_evidence_error, fit.status
    return Weighed("constant", (), *figures, LOG_PRIOR_OF_NO_RULES, _scores(search, record))


def _gains(
    search: Search, best: Weighed, start: Weighed, constant: Weighed, settings: Settings
) -> list[tuple[str, float]]:
    space = search.setting.space
    order = _most_rewarding_first(search, best.candidate)
    steps = [applied(space, order[: k + 1]) for k in range(len(order))]
    known = {start.candidate: start, best.candidate: best} | ({} if space.kept else {(): constant})
    known |= _weighed(search, [step for step in steps if step not in known], settings.roughly(0.1))
    evidences = [start.log_evidence, *(known[step].log_evidence for step in steps)]
    return [(described(space, change), evidences[k + 1] - evidences[k]) for k, change in enumerate(order)]


def _most_rewarding_first(search: Search, best: Candidate) -> list[Change]:
    space, done = search.setting.space, list[Change]()
    waiting = sorted(changes(space, best), key=lambda change: change.new is None)  # No row is left bare on the way.
    while 1 < len(waiting) <= _MOST_ORDERED:
        leads = [Lead(applied(space, [*done, change]), search.archive[best].u, hottest(search)) for change in waiting]
        evidences = [found.evidence if found else -math.inf for found in search.screened(leads, 0)]
        done.append(waiting.pop(int(np.argmax(evidences))))
    return done + waiting


def _is_ahead(one: Weighed, other: Weighed, gap: float) -> bool:
    return grade(gap, one.log_evidence_error, other.log_evidence_error) != TOO_CLOSE


def _conclusion(
    search: Search, models: Sequence[Weighed], start: Weighed | None, constant: Weighed, beats: bool
) -> str:
    space, best, tried = search.setting.space, models[0], count(len(search.archive), "candidate")
    unsure = [
        f"{model.name} is {model.status}" for model in (*models, start, constant) if model and model.status != "ok"
    ]
    doubt = f" No firm conclusion can be drawn while {listing(unsure, 'and', most=3)}." * bool(unsure)
    if not beats:
        return (
            f"The search found nothing better than a constant in {tried}: these data support none of its rules.{doubt}"
        )
    if start and meaning(space, start.candidate) == meaning(space, best.candidate):
        return f"The search found nothing better than {start.name} in {tried}.{doubt}"
    # The expert's model stands as compare would take it: with its own weight, which is usually 1.
    own = start.log_evidence + math.log(search.setting.case.model.weight) if start else -math.inf
    rival = start if start and own > constant.score else constant
    gap = best.score - max(own, constant.score)
    called = "a constant" if rival is constant else f"{rival.name} as written"
    verdict = f"leads {called} by {odds(gap)} to 1" if _is_ahead(best, rival, gap) else f"does not beat {called}"
    return f"Of {tried}, {best.name} is the most probable. Once charged for the search, it {verdict}.{doubt}"
