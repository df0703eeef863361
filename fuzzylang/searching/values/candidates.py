"""Candidate rule bases as small tuples, the space that they come from, and their prior."""

import math
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from fuzzylang.model import limits
from fuzzylang.searching.values.vocabulary import Scale, Term

# How far a slope may be expected to move the outcome, in its deviations, for a deviation of the input.
SLOPE_SCALES = (0.1, 0.2, 0.5, 1.0, 2.0)
_SLOPE_CHANCE = 0.4  # That a line reads an input which the rule base uses.
_MOST_COST = -math.log(2 * limits.LEAST_WEIGHT)  # Or MODEL PRIOR could not state it.
WEIGHTS = (1.0, 0.5, 0.2)  # Of a rule that concludes a class.


class Clause(NamedTuple):
    scale: int
    term: Term
    negated: bool


Condition = tuple[Clause, ...]  # Joined by AND. That of OTHERWISE is empty.


class Rule(NamedTuple):
    condition: Condition
    slopes: tuple[int, ...] = ()  # The inputs of its line. With none, it concludes a plain value.
    label: int = 0  # Or the class that it concludes,
    weight: int = 0  # and its place in WEIGHTS.


class Candidate(NamedTuple):
    rules: tuple[Rule, ...]  # In order, so OTHERWISE comes first.
    likelihood: int = 0
    slope_scale: int = 2

    def with_rules(self, rules: Iterable[Rule]) -> "Candidate":
        return Candidate(tuple(sorted(rules)), self.likelihood, self.slope_scale)


def from_json(lists: Sequence[Any]) -> Candidate:
    rules = (
        Rule(tuple(Clause(scale, (a, b), negated) for scale, (a, b), negated in condition), tuple(slopes), *rest)
        for condition, slopes, *rest in lists[0]
    )
    return Candidate(tuple(rules), *lists[1:])


@dataclass(frozen=True, eq=False)
class Space:
    inputs: tuple[str, ...]
    scales: tuple[Scale, ...]
    numeric: tuple[int, ...]  # The inputs that a line may read.
    classes: int  # Of an output whose rules conclude classes, or else 0.
    likelihoods: int
    max_rules: int
    max_clauses: int

    @cached_property
    def scales_of(self) -> list[list[int]]:
        return [[k for k, scale in enumerate(self.scales) if scale.input == j] for j in range(len(self.inputs))]

    def clause_cost(self, clause: Clause) -> float:
        """Given its input, minus the log chance of its scale, of its word, and of NOT or none."""
        scale = self.scales[clause.scale]
        return math.log(2 * len(self.scales_of[scale.input])) + scale.word_cost(clause.term)

    def read_by(self, candidate: Candidate) -> set[int]:
        tested = {self.scales[clause.scale].input for rule in candidate.rules for clause in rule.condition}
        return tested.union(*(rule.slopes for rule in candidate.rules))


def _log_choose(n: int, k: int) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)


def log_prior(space: Space, candidate: Candidate) -> float:
    """The chance of drawing this rule base, as docs/search.md describes it, or -inf if it is not allowed."""
    rules, meanings = candidate.rules, dict[tuple[int, int], Term]()
    read = space.read_by(candidate)
    if not read or len(rules) > space.max_rules or len({rule.condition for rule in rules}) < len(rules):
        return -math.inf
    cost = math.log(2 * len(space.inputs) * space.likelihoods) + _log_choose(len(space.inputs), len(read))
    cost += len(rules) * math.log(2) - math.lgamma(len(rules))
    for rule in rules[1:]:
        size = len(rule.condition)
        if not 1 <= size <= space.max_clauses or len({clause[:2] for clause in rule.condition}) < size:
            return -math.inf
        cost += size * math.log(2 * len(read)) - math.lgamma(size + 1)
        for clause in rule.condition:
            word = space.scales[clause.scale].word(clause.term)
            if word is None or meanings.setdefault((clause.scale, word), clause.term) != clause.term:
                return -math.inf
            cost += space.clause_cost(clause)
    cost += sum(space.scales[place].meaning_cost(term) for (place, _), term in meanings.items())
    if space.classes:
        cost += len(rules) * math.log(space.classes * len(WEIGHTS))
    else:
        possible, slopes = len(rules) * len(read.intersection(space.numeric)), sum(len(r.slopes) for r in rules)
        cost -= slopes * math.log(_SLOPE_CHANCE) + (possible - slopes) * math.log1p(-_SLOPE_CHANCE)
        cost += math.log(len(SLOPE_SCALES))
    return -cost if cost < _MOST_COST else -math.inf


def wording(space: Space, candidate: Candidate) -> Hashable:
    """Equal for rule bases that differ only in where exactly their words lie, or in how their lines are shrunk."""
    return candidate.likelihood, frozenset(
        (frozenset((c.scale, space.scales[c.scale].word(c.term), c.negated) for c in rule.condition), *rule[1:3])
        for rule in candidate.rules
    )
