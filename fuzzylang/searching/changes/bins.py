"""The inputs in bins, with every clause that a rule could have. A sum over rows is then one for all clauses at once."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from fuzzylang.arrays import Array, Values
from fuzzylang.searching.values.candidates import Clause, Edges, Runs, Scale, Space, Term, marks_for

Condition = tuple[int, ...]  # Indices of clauses, joined by AND as a product.
_EVERY_SUBSET = 10  # Of more categories than this, only the likeliest sets are tried.


@dataclass(frozen=True, eq=False)
class Bins:
    clauses: list[Clause]
    log_priors: Array  # Of each clause.
    owners: Values  # The input of each clause.
    # By input:
    tops: list[Array]  # The greatest value in each bin.
    degrees: list[Array]  # Its clauses by bins.
    codes: Values  # Each row's bin.

    def coded(self, columns: Sequence[Array]) -> Values:
        return np.array([np.searchsorted(tops[:-1], x) for tops, x in zip(self.tops, columns, strict=True)])

    def strength(self, condition: Condition, codes: Values | None = None) -> Array:
        codes = self.codes if codes is None else codes
        result = np.ones(codes.shape[1])
        for k, j in ((k, self.owners[k]) for k in condition):
            result *= self.degrees[j][k - self._firsts[j]].take(codes[j])
        return result

    def sums(self, columns: Array, squared: Array) -> tuple[Array, Array]:
        """Over the rows, each clause's degree times each of the `columns`, and its square times `squared`."""
        totals = np.split(self._one_hot @ np.vstack([columns, squared]).T, self._ends[:-1])
        plain = np.vstack([degrees @ own[:, :-1] for degrees, own in zip(self.degrees, totals, strict=True)])
        return plain, np.concatenate([each @ own[:, -1] for each, own in zip(self._squares, totals, strict=True)])

    @cached_property
    def _firsts(self) -> Values:
        return np.searchsorted(self.owners, range(len(self.tops)))

    @cached_property
    def _ends(self) -> Values:
        return np.cumsum(list(map(len, self.tops)))

    @cached_property
    def _squares(self) -> list[Array]:
        return [degrees**2 for degrees in self.degrees]

    @cached_property
    def _one_hot(self) -> sparse.csc_array:
        inputs, rows = self.codes.shape
        places = (self.codes.T + np.insert(self._ends[:-1], 0, 0)).ravel().astype(np.int32)
        parts = np.ones(len(places)), places, np.arange(0, len(places) + 1, inputs, dtype=np.int32)
        return sparse.csc_array(parts, shape=(self._ends[-1], rows))


def binned(space: Space, columns: Array, slopes: Array, curvatures: Array) -> Bins:
    """`slopes` and `curvatures` are those of each row's log-likelihood, which put many categories in order."""
    clauses, costs, all_tops, all_degrees, all_codes = list[Clause](), list[float](), [], [], []
    for x, places in zip(columns, space.scales_of, strict=True):
        scales = [space.scales[place] for place in places]
        is_labelled = not any(isinstance(scale, Edges) for scale in scales) and len(np.unique(x)) < 1000
        order = np.argsort(x, kind="stable")
        ends = np.union1d(np.searchsorted(x[order], np.unique(x) if is_labelled else marks_for(x), "right"), [len(x)])
        ends = ends[ends > 0]
        middles, tops = order[(np.insert(ends[:-1], 0, 0) + ends - 1) // 2], x[order[ends - 1]]
        codes, degrees = np.searchsorted(tops, x), []
        for place, scale in zip(places, scales, strict=True):
            small, misses = scale.on_rows(middles), np.bincount(codes, slopes) / (np.bincount(codes, curvatures) + 4)
            for term, cost in _terms(scale, misses):
                degrees += [own := small.degrees(term), 1 - own]
                clauses += [Clause(place, term, False), Clause(place, term, True)]
                costs += [cost + math.log(2 * len(places) * len(space.inputs))] * 2
        all_tops.append(tops)
        all_degrees.append(np.array(degrees))
        all_codes.append(codes)
    owners = np.array([space.scales[clause.scale].input for clause in clauses])
    return Bins(clauses, -np.array(costs), owners, all_tops, all_degrees, np.array(all_codes, dtype=np.int16))


def _terms(scale: Scale, misses: Array) -> Iterator[tuple[Term, float]]:
    """Each term, with minus its log prior probability. Thresholds and ramps have half each."""
    if isinstance(scale, Edges):
        kinds = [kind for is_ramp in (False, True) if (kind := [t for t in scale.words if (t[0] < t[1]) == is_ramp])]
        yield from ((term, math.log(len(kinds) * len(kind))) for kind in kinds for term in kind)
    elif isinstance(scale, Runs):
        yield from ((term, scale.word_cost(term)) for term in scale.terms)
    else:
        bits = [1 << k for k in np.argsort(misses).tolist()]
        likeliest = {*bits, *(sum(side[:size]) for side in (bits, bits[::-1]) for size in range(len(bits)))}
        sets = range(2 ** len(bits)) if len(bits) <= _EVERY_SUBSET else sorted(likeliest)
        yield from (((own, 0), scale.word_cost((own, 0))) for own in sets if scale.word((own, 0)))
