"""From the stages' shortlists to what the search reports: one ranking, and the verdict on it."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fuzzylang.comparison.fit_status import what_would_help
from fuzzylang.comparison.number_format import odds
from fuzzylang.comparison.ranking import TOO_CLOSE, grade
from fuzzylang.diagnostics import count, listing
from fuzzylang.sampling.weights import normalised
from fuzzylang.searching.stage import Finalist, Shortlist

_WORTH_LISTING = 0.05
_IDLE = 1.0  # Nats.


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
    rivals: list[tuple[str, str]] | None = None


def findings(
    shortlists: Sequence[Shortlist],
    constant: Finalist,
    expert: Finalist | None,
    log_weight: float,
    best: int,
    null: str = "a constant",
) -> Findings:
    """Pool the stages, which share the prior equally. `expert` is the file's own rules, unless a shortlist has them.

    `log_weight` is the prior that those have outside the search, and `null` is what the constant is called.
    """
    share, tried = -math.log(len(shortlists)), sum(shortlist.candidates for shortlist in shortlists)
    totals = (max(s.log_total, constant.score + math.log(s.least_odds or 1e-300)) for s in shortlists)
    chances, log_total = normalised(np.array([*(total + share for total in totals), constant.score]))
    weighed = [constant, *(f for s in shortlists for f in (*s.finalists, s.start) if f), *filter(None, [expert])]
    unestimated = len({id(finalist) for finalist in weighed if not finalist.has_estimate})
    if unestimated:  # It could take any share, which leaves every share unknown.
        chances, log_total = chances * math.nan, math.nan

    def pooled(finalist: Finalist, chance: float) -> Finalist:
        rules = tuple(replace(rule, probability=min(rule.probability * chance, 1.0)) for rule in finalist.rules)
        probability = math.exp(min(finalist.score + share - log_total, 0.0))
        return replace(finalist, log_prior=finalist.log_prior + share, probability=probability, rules=rules)

    stages = list(zip(shortlists, chances[:-1].tolist(), strict=True))
    chosen = _chosen([pooled(finalist, chance) for s, chance in stages for finalist in s.finalists], best)
    models = [replace(finalist, name=f"best{k}").as_reported() for k, finalist in enumerate(chosen, 1)]
    start = next((pooled(s.start, chance) for s, chance in stages if s.start), expert)
    start, constant = start and start.as_reported(), replace(constant, probability=float(chances[-1])).as_reported()
    rules, inputs = Counter[str](), Counter[str]()
    for shortlist, chance in stages:
        rules.update({text: chance * within for text, within in shortlist.rules.items()})
        inputs.update({name: chance * within for name, within in shortlist.inputs.items()})
    if unestimated:
        return Findings(tried, models, start, constant, [], {}, dict(inputs), None, _undecided(unestimated))
    leader, beats = models[0], _is_ahead(models[0], constant, models[0].score - constant.score)
    own = next(s for s in shortlists if any(finalist.candidate is leader.candidate for finalist in s.finalists))
    gains = own.gains(leader, constant) if beats else []
    if beats and start and not own.start:
        gains = [(f"replace its rules with those of {leader.name}", leader.log_evidence - start.log_evidence)]
    return Findings(
        tried,
        models,
        start,
        constant,
        gains,
        {
            text: chance
            for text, chance in _likeliest_first(rules).items()
            if chance >= _WORTH_LISTING or own.rivals is not None
        },
        _likeliest_first(inputs),
        beats,
        _conclusion(count(tried, "candidate"), models, start, constant, log_weight, beats, null),
        own.rivals,
    )


def _undecided(unestimated: int) -> str:
    return (
        f"No firm conclusion can be drawn while there is no estimate for {count(unestimated, 'finalist')}, "
        f"and so nothing has a probability: {what_would_help()}."
    )


def _likeliest_first(probabilities: Mapping[str, float]) -> dict[str, float]:
    """The entries sorted by falling probability. Those that agree to two decimals stay in their order."""
    return {key: min(p, 1.0) for key, p in sorted(probabilities.items(), key=lambda pair: -round(pair[1], 2))}


def _is_padded(finalist: Finalist, better: Finalist) -> bool:
    """Whether it only adds to the rules of a better finalist, and the data hardly tell the two apart."""
    own, others = ({side for r in each.rules for side in r.sides or [r.text]} for each in (finalist, better))
    return bool(others) and own > others and abs(finalist.log_evidence - better.log_evidence) < _IDLE


def _chosen(finalists: Sequence[Finalist], best: int) -> list[Finalist]:
    """The most probable finalists, less twins. The last place goes to the highest evidence, if the prior hides it."""
    ranked = sorted([each for each in finalists if not each.broken] or finalists, key=lambda each: -each.score)
    finalists = [each for k, each in enumerate(ranked) if not any(_is_padded(each, better) for better in ranked[:k])]
    chosen = finalists[:best]
    highest = max(finalists, key=lambda model: model.log_evidence)
    if best > 1 and highest.log_evidence > max(model.log_evidence for model in chosen) + 0.5:
        chosen[-1] = highest
    return chosen


def _is_ahead(one: Finalist, other: Finalist, gap: float) -> bool:
    return grade(gap, one.log_evidence_error, other.log_evidence_error) != TOO_CLOSE


def _conclusion(
    tried: str,
    models: Sequence[Finalist],
    start: Finalist | None,
    constant: Finalist,
    log_weight: float,
    beats: bool,
    null: str,
) -> str:
    best = models[0]
    unsure = [
        f"{model.name} is {model.status}" for model in (*models, start, constant) if model and model.status != "ok"
    ]
    caveat = f" No firm conclusion can be drawn while {listing(unsure, 'and', most=3)}." if unsure else ""
    if not beats:
        return f"The search found nothing better than {null} in {tried}: these data support none of its rules.{caveat}"
    caveat += f" No result keeps to {listing(best.broken, 'and')}, so none can be used as it is." if best.broken else ""
    if start and start.candidate is best.candidate:
        return f"The search found nothing better than {start.name} in {tried}.{caveat}"
    # The expert's model stands as compare would take it: with its own weight, which is usually 1.
    own = start.log_evidence + log_weight if start else -math.inf
    rival = start if start and own > constant.score else constant
    gap = best.score - max(own, constant.score)
    called = null if rival is constant else f"{rival.name} as written"
    verdict = f"leads {called} by {odds(gap)} to 1" if _is_ahead(best, rival, gap) else f"does not beat {called}"
    return f"Of {tried}, {best.name} is the most probable. Once charged for the search, it {verdict}.{caveat}"
