"""Choosing among pooled rules. One fit, with a switch for each rule, gives every selection its probability."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from fuzzylang.arrays import Array, Values
from fuzzylang.comparison.changes import rule_text
from fuzzylang.comparison.comparing import Settings
from fuzzylang.comparison.term_descriptions import readings
from fuzzylang.diagnostics import FuzzylangError, error
from fuzzylang.diagnostics.settings import setting
from fuzzylang.fitting.binding import BoundModel, bound_to
from fuzzylang.fitting.fit import Fit, posterior_medians
from fuzzylang.graph.evaluation import known_values
from fuzzylang.graph.fuzzy_sets import strengths
from fuzzylang.model.parts import Is, Model, Rule, clauses
from fuzzylang.model.shapes import MISSING
from fuzzylang.model.usage import ancestors
from fuzzylang.searching.pooling import Pool
from fuzzylang.searching.stage import LOG_PRIOR_OF_NO_RULES, Finalist, FoundRule, Shortlist, finalist_of, overlaps
from fuzzylang.searching.subject import SearchOptions, Subject, as_file, tidied
from fuzzylang.syntax import tree
from fuzzylang.syntax.printer import Entry

Selection = tuple[bool, ...]
_LEAST_ODDS = 0.02  # Of a finalist, against the likeliest selection.


def shortlist(
    pool: Pool, subject: Subject, options: SearchOptions, bound: BoundModel, test: BoundModel | None, settings: Settings
) -> Shortlist:
    (fit,) = settings.roughly(0.1).fits([bound])
    rules = [rule for rule in fit.model.rules if rule.label in pool.authors]
    is_on = np.array([fit.samples.get(rule.label, np.ones(len(fit.weights))) > 0 for rule in rules]).T
    is_last = np.array([rule.is_otherwise for rule in rules])
    is_allowed = (
        (is_on[:, is_last].sum(axis=1) < 2) & is_on.any(axis=1) & (is_on.sum(axis=1) <= (options.max_rules or math.inf))
    )
    if not (share := float(fit.weights @ is_allowed)):
        remedy = f"raise {setting('max_rules')} or {setting('time_limit')}, or pool fewer rules"
        raise FuzzylangError(error("no likely selection of these rules is allowed", None, remedy))
    weights, tried = fit.weights * is_allowed / share, Counter[Selection]()
    for row, weight in zip(map(tuple, is_on[is_allowed].tolist()), weights[is_allowed].tolist(), strict=True):
        tried[row] += weight
    chances = dict(zip((rule.label for rule in rules), np.minimum(weights @ is_on, 1).tolist(), strict=True))
    texts = {
        rule.label: f"{', '.join(pool.authors[rule.label])}: {rule_text(rule).removeprefix('MAYBE ')}" for rule in rules
    }
    # The selections that a file can hold, with one OTHERWISE at most, share the prior that the constant leaves.
    log_scale = LOG_PRIOR_OF_NO_RULES - math.log((1 + is_last.sum()) / 2 ** is_last.sum())
    log_prior = log_scale - math.log(2) * sum(rule.label in fit.inclusion for rule in rules)
    chosen = [{r.label for r, is_in in zip(rules, own, strict=True) if is_in} for own in _distinct(tried, options.best)]
    files = [tidied(_entries(pool, fit.model, labels), subject, clamped=False) for labels in chosen]
    fits = settings.roughly(0.05).fits([bound_to(as_file(entries), bound.observations) for entries in files])

    def finalist(own: Fit, entries: Sequence[Entry], labels: set[str]) -> Finalist:
        said = zip(own.model.rules, readings(own.model, posterior_medians(own), bound.observations), strict=True)
        found = tuple(
            FoundRule(texts[r.label], reading, chances[r.label])
            if r.label in labels
            else FoundRule(r.text, reading, math.nan)
            for r, reading in said
        )
        made = replace(finalist_of(own, log_prior, test), rules=found, entries=tuple(entries), candidate=labels)
        return made if fit.has_estimate else replace(made, status=fit.status, log_evidence_error=math.inf)

    read = [ancestors(fit.model, (clause.variable for clause in clauses(rule.condition))) for rule in rules]
    inputs = {v.name: np.array([v.name in names for names in read]) for v in fit.model.inputs}
    return Shortlist(
        len(tried),
        list(map(finalist, fits, files, chosen)),
        fit.log_evidence + math.log(share) + log_scale,
        {texts[label]: chance for label, chance in chances.items()},
        {name: float(weights @ is_on[:, readers].any(axis=1)) for name, readers in inputs.items() if readers.any()},
        rivals=[(texts[a.label], texts[b.label]) for a, b in _rivals(pool, fit, rules, is_on, weights)],
    )


def _distinct(tried: Counter[Selection], best: int) -> list[Selection]:
    """The likeliest selections, but for those that only add a rule to a likelier one, or drop one from it."""
    chosen: list[Selection] = []
    for selection, chance in tried.most_common():
        if len(chosen) == best or (chosen and chance < _LEAST_ODDS * tried[chosen[0]]):
            break
        chosen += [selection] * all(np.not_equal(selection, other).sum() > 1 for other in chosen)
    return chosen


def _entries(pool: Pool, model: Model, labels: set[str]) -> list[Entry]:
    """The file of a selection. A rule that alone says MISSING of an input stays at no weight, to keep those rows."""
    missing = {Is(v.name, term.name) for v in model.inputs for term in v.terms if term.value == MISSING}
    dropped = pool.authors.keys() - labels
    missing -= {clause for rule in model.rules if rule.label not in dropped for clause in clauses(rule.condition)}
    idle = {rule.label for rule in model.rules if missing.intersection(clauses(rule.condition))}

    def kept(rule: tree.Rule) -> tree.Rule | None:
        label = rule.label.text if rule.label else ""
        return (
            replace(rule, weight=tree.Number(rule.span, 0.0)) if label in idle else None if label in dropped else rule
        )

    return pool.entries([kept(rule) for rule, _ in pool.rules])


def _rivals(pool: Pool, fit: Fit, rules: Sequence[Rule], is_on: Values, weights: Array) -> Iterator[tuple[Rule, Rule]]:
    """Pairs of which one will do: they seldom go together, and stand in for each other or cover the same rows."""
    model = replace(fit.model, rules=tuple(replace(rule, factors=()) for rule in fit.model.rules))
    fired = strengths(model, known_values(model, posterior_medians(fit), fit.bound.observations.values))
    covered = np.array([np.broadcast_to(fired[rule.label], fit.rows) for rule in rules])
    both, each = (is_on.T * weights) @ is_on, weights @ is_on
    for j, k in combinations(range(len(rules)), 2):
        spread = math.sqrt(max(each[j] * (1 - each[j]) * each[k] * (1 - each[k]), 0))
        stand_in = spread > 0.04 and both[j, k] - each[j] * each[k] < -0.3 * spread
        is_alike = overlaps(covered[[j]], covered[k])[0] > 0.5 or (rules[j].is_otherwise and rules[k].is_otherwise)
        is_contest = is_alike and pool.authors[rules[j].label] != pool.authors[rules[k].label]
        if both[j, k] < 0.5 < each[j] + each[k] - both[j, k] and (stand_in or is_contest):
            yield (rules[j], rules[k]) if each[j] >= each[k] else (rules[k], rules[j])
