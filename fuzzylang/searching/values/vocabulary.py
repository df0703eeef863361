"""What a found rule may say of an input. A term is a pair of small numbers, which its scale gives a meaning."""

import math
from dataclasses import dataclass
from functools import cached_property
from random import Random

import numpy as np

from fuzzylang.arrays import Array, Values

Term = tuple[int, int]

# Each word has a home among the rows, so that LOW is low: a range for the share of the rows below its edge.
WORDS = ("VERY_LOW", "LOW", "LOWISH", "HIGHISH", "HIGH", "VERY_HIGH")
_SHARES_BELOW = (0.15, 0.35, 0.5, 0.65, 0.85)
_LEAST_ROWS = 2.0  # On each side of an edge.


@dataclass(frozen=True, eq=False)
class Edges:
    """Term (a, b) rises from 0 at `marks[a]` to 1 at `marks[b]`. If a is b, it is the threshold x > `marks[a]`."""

    input: int
    values: Array
    marks: Array
    is_crisp: bool  # Whether it has only thresholds, which leave the author's terms the only words.

    def degrees(self, term: Term) -> Array:
        low, high = self.marks[term[0]], self.marks[term[1]]
        if low == high:
            return np.asarray(self.values > low, dtype=float)
        return np.asarray(np.minimum(np.maximum((self.values - low) / (high - low), 0.0), 1.0))

    @cached_property
    def words(self) -> dict[Term, int]:
        """Every term, with its place in WORDS. A rule base gives each word one meaning."""
        rows, found = len(self.values), {}
        excess = [float(np.maximum(self.values - mark, 0).sum()) for mark in self.marks]
        for a, low in enumerate(self.marks):
            for b in range(a, a + 1 if self.is_crisp else len(self.marks)):
                above = (excess[a] - excess[b]) / (self.marks[b] - low) if a < b else (self.values > low).sum()
                if _LEAST_ROWS <= above <= rows - _LEAST_ROWS:
                    found[a, b] = int(np.searchsorted(_SHARES_BELOW, 1 - above / rows))
        return found

    @cached_property
    def _by_word(self) -> dict[int, list[Term]]:
        return {word: [t for t, w in self.words.items() if w == word] for word in sorted(set(self.words.values()))}

    def word(self, term: Term) -> int | None:
        return self.words.get(term)

    def word_cost(self, term: Term) -> float:
        """Minus the log chance of its word, which is paid for each clause."""
        return math.log(len(self._by_word))

    def meaning_cost(self, term: Term) -> float:
        """Minus the log chance that its word has this meaning, which is paid once."""
        return math.log(len(self._by_word[self.words[term]]))

    def drawn(self, rng: Random) -> Term:
        return rng.choice(rng.choice(list(self._by_word.values())))

    def nudged(self, term: Term, rng: Random) -> Term:
        step = rng.choice((-1, 1)) * int(len(self.marks) ** (rng.random() ** 2 * 0.8))
        left, right = (1, 1) if self.is_crisp else rng.choice(((1, 0), (0, 1), (1, 1), (-1, 1)))
        return term[0] + left * step, term[1] + right * step


@dataclass(frozen=True, eq=False)
class Runs:
    """Term (a, b) is any of the author's terms from the a-th to the b-th."""

    input: int
    names: tuple[str, ...]
    memberships: Array  # Terms by rows.

    @cached_property
    def is_exhaustive(self) -> bool:
        """Whether NOT some of its terms is the same as any of the others."""
        return bool(np.allclose(self.memberships.sum(axis=0), 1))

    def degrees(self, term: Term) -> Array:
        return np.asarray(np.minimum(self.memberships[term[0] : term[1] + 1].sum(axis=0), 1.0))

    def members(self, term: Term) -> tuple[str, ...]:
        return self.names[term[0] : term[1] + 1]

    @cached_property
    def _terms(self) -> list[Term]:
        size = len(self.names)
        longest = max(size - 2, 1)  # A longer run is NOT the term that is left.
        return [(a, b) for a in range(size) for b in range(a, min(a + longest, size))]

    def word(self, term: Term) -> int | None:
        return self._terms.index(term) if term in self._terms else None

    def word_cost(self, term: Term) -> float:
        return math.log(len(self._terms))

    def meaning_cost(self, term: Term) -> float:
        return 0.0

    def drawn(self, rng: Random) -> Term:
        return rng.choice(self._terms)

    def nudged(self, term: Term, rng: Random) -> Term:
        return self.drawn(rng)


@dataclass(frozen=True, eq=False)
class Subsets:
    """Term (bits, 0) is ONE OF the categories whose bits are set. It holds half of them at most."""

    input: int
    names: tuple[str, ...]
    codes: Values
    is_exhaustive = True

    def degrees(self, term: Term) -> Array:
        return np.asarray(np.take([term[0] >> k & 1 for k in range(len(self.names))], self.codes), dtype=float)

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
    """Readable numbers, spread both among the rows and along the range. More rows can place an edge more finely."""
    size = int(np.clip(math.sqrt(len(x)), 8, 80))
    wanted = np.union1d(np.quantile(x, np.linspace(0, 1, size), method="nearest"), np.linspace(x.min(), x.max(), 5))
    if len(distinct := np.unique(x)) <= size:
        wanted = distinct
    gaps = np.diff(wanted)
    room = np.maximum(np.minimum(np.append(gaps, gaps[-1]), np.insert(gaps, 0, gaps[0])), 1e-4 * np.ptp(x))
    marks = np.unique([round(mark, -math.floor(math.log10(gap))) for mark, gap in zip(wanted, room, strict=True)])
    return np.asarray(marks + 0.0)
