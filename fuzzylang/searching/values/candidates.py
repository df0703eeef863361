"""Candidate rule bases as small tuples, the space that they come from, and their prior."""

import math
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from random import Random
from typing import Any, NamedTuple

import numpy as np

from fuzzylang.arrays import Array, Values
from fuzzylang.model import limits

Term = tuple[int, int]

# Each word has a home among the rows, so that LOW is low: a range for the share of the rows below its edge.
WORDS = ("VERY_LOW", "LOW", "LOWISH", "HIGHISH", "HIGH", "VERY_HIGH")
_SHARES_BELOW = (0.15, 0.35, 0.5, 0.65, 0.85)
_LEAST_ROWS = 2.0  # On each side of an edge.


@dataclass(frozen=True, eq=False)
class Edges:
    """Ramps on an input. Term (a, b) rises from 0 at `marks[a]` to 1 at `marks[b]`; if a is b, it is x > `marks[a]`."""

    input: int
    values: Array
    marks: Array
    is_crisp: bool  # Whether it has only thresholds, which leave the author's terms the only words.

    def degrees(self, term: Term) -> Array:
        low, high = self.marks[term[0]], self.marks[term[1]]
        if low == high:
            return np.asarray(self.values > low, dtype=float)
        return np.asarray(np.minimum(np.maximum((self.values - low) / (high - low), 0.0), 1.0))

    def on_rows(self, rows: Values) -> "Edges":
        return replace(self, values=self.values[rows])

    @cached_property
    def words(self) -> dict[Term, int]:
        """Every allowed term, with the index of its label in WORDS. A rule base uses one term for each label."""
        rows, found = len(self.values), {}
        counts = [int((self.values > mark).sum()) for mark in self.marks]
        excess = [float(np.maximum(self.values - mark, 0).sum()) for mark in self.marks]
        for a, low in enumerate(self.marks):
            for b in range(a, a + 1 if self.is_crisp else len(self.marks)):
                above = (excess[a] - excess[b]) / (self.marks[b] - low) if a < b else counts[a]
                if _LEAST_ROWS <= above <= rows - _LEAST_ROWS:
                    found[a, b] = int(np.searchsorted(_SHARES_BELOW, 1 - above / rows))
        return found

    @cached_property
    def _by_word(self) -> dict[int, list[Term]]:
        return {word: [t for t, w in self.words.items() if w == word] for word in sorted(set(self.words.values()))}

    def word(self, term: Term) -> int | None:
        return self.words.get(term)

    def word_cost(self, term: Term) -> float:
        """Minus the log prior probability of the term's label, which is charged for each clause."""
        return math.log(len(self._by_word))

    def meaning_cost(self, term: Term) -> float:
        """Minus the log prior probability of this term given its label, which is charged once in a rule base."""
        return math.log(len(self._by_word[self.words[term]]))

    def drawn(self, rng: Random) -> Term:
        return rng.choice(rng.choice(list(self._by_word.values())))

    def nudged(self, term: Term, rng: Random) -> Term:
        step = rng.choice((-1, 1)) * int(len(self.marks) ** (rng.random() ** 2 * 0.8))
        left, right = (1, 1) if self.is_crisp else rng.choice(((1, 0), (0, 1), (1, 1), (-1, 1)))
        return term[0] + left * step, term[1] + right * step


@dataclass(frozen=True, eq=False)
class Runs:
    """Runs of an input's own terms. Term (a, b) is the union of the author's terms from the a-th to the b-th."""

    input: int
    names: tuple[str, ...]
    memberships: Array  # Terms by rows.

    @cached_property
    def is_exhaustive(self) -> bool:
        """Whether the memberships sum to 1 on every row, so that NOT some terms equals any of the others."""
        return bool(np.allclose(self.memberships.sum(axis=0), 1))

    def degrees(self, term: Term) -> Array:
        return np.asarray(np.minimum(self.memberships[term[0] : term[1] + 1].sum(axis=0), 1.0))

    def members(self, term: Term) -> tuple[str, ...]:
        return self.names[term[0] : term[1] + 1]

    def on_rows(self, rows: Values) -> "Runs":
        return replace(self, memberships=self.memberships[:, rows])

    @cached_property
    def terms(self) -> list[Term]:
        size = len(self.names)
        longest = max(size - 2, 1)  # A longer run is NOT the term that is left.
        return [(a, b) for a in range(size) for b in range(a, min(a + longest, size))]

    def word(self, term: Term) -> int | None:
        return self.terms.index(term) if term in self.terms else None

    def word_cost(self, term: Term) -> float:
        return math.log(len(self.terms))

    def meaning_cost(self, term: Term) -> float:
        return 0.0

    def drawn(self, rng: Random) -> Term:
        return rng.choice(self.terms)

    def nudged(self, term: Term, rng: Random) -> Term:
        return self.drawn(rng)


@dataclass(frozen=True, eq=False)
class Subsets:
    """Sets of an input's categories. Term (bits, 0) is ONE OF those whose bits are set, at most half of them."""

    input: int
    names: tuple[str, ...]
    codes: Values
    is_exhaustive = True

    def degrees(self, term: Term) -> Array:
        return np.asarray(np.take([term[0] >> k & 1 for k in range(len(self.names))], self.codes), dtype=float)

    def on_rows(self, rows: Values) -> "Subsets":
        return replace(self, codes=self.codes[rows])

    def members(self, term: Term) -> tuple[str, ...]:
        return tuple(name for k, name in enumerate(self.names) if term[0] >> k & 1)

    def word(self, term: Term) -> int | None:
        return term[0] if 1 <= term[0].bit_count() <= len(self.names) // 2 else None

    def word_cost(self, term: Term) -> float:
        return math.log(len(self.names) // 2 * math.comb(len(self.names), term[0].bit_count()))

    def meaning_cost(self, term: Term) -> float:
        return 0.0

    def drawn(self, rng: Random) -> Term:
        return sum(1 << k for k in rng.sample(range(len(self.names)), rng.randint(1, len(self.names) // 2))), 0

    def nudged(self, term: Term, rng: Random) -> Term:
        return term[0] ^ sum(1 << k for k in rng.sample(range(len(self.names)), rng.randint(1, 2))), 0


Scale = Edges | Runs | Subsets


def marks_for(x: Array) -> Array:
    """Round breakpoints for ramps, spread over both the quantiles and the range of `x`. More rows give more of them."""
    size = int(np.clip(math.sqrt(len(x)), 8, 80))
    wanted = np.union1d(np.quantile(x, np.linspace(0, 1, size), method="nearest"), np.linspace(x.min(), x.max(), 5))
    if len(distinct := np.unique(x)) <= size:
        wanted = distinct
    gaps = np.diff(wanted)
    room = np.maximum(np.minimum(np.append(gaps, gaps[-1]), np.insert(gaps, 0, gaps[0])), 1e-4 * np.ptp(x))
    marks = np.unique([round(mark, -math.floor(math.log10(gap))) for mark, gap in zip(wanted, room, strict=True)])
    return np.asarray(marks + 0.0)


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
        """Minus the log prior probability of a clause given its input: of its scale, its label, and NOT or none."""
        scale = self.scales[clause.scale]
        return math.log(2 * len(self.scales_of[scale.input])) + scale.word_cost(clause.term)

    def read_by(self, candidate: Candidate) -> set[int]:
        tested = {self.scales[clause.scale].input for rule in candidate.rules for clause in rule.condition}
        return tested.union(*(rule.slopes for rule in candidate.rules))


def _log_choose(n: int, k: int) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)


def log_prior(space: Space, candidate: Candidate) -> float:
    """The log prior probability of a rule base, as docs/search.md describes it, or -inf if it is not allowed."""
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
    """A key that is equal for rule bases that differ only in their terms' breakpoints, rule weights or slope prior."""
    return candidate.likelihood, frozenset(
        (frozenset((c.scale, space.scales[c.scale].word(c.term), c.negated) for c in rule.condition), *rule[1:3])
        for rule in candidate.rules
    )
