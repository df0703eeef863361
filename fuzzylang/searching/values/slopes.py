"""Which inputs each line needs. One factorisation serves every choice: adding or dropping a slope is one sweep."""

import math

import numpy as np

from fuzzylang.arrays import Array
from fuzzylang.searching.values.candidates import Candidate, log_prior
from fuzzylang.searching.values.noise import Quadratic
from fuzzylang.searching.values.scoring import Scorer

_SHORTLIST = 3  # Of slopes to add and of slopes to drop, for which the prior is worked out.


def _sweep(matrix: Array, k: int) -> None:
    """Goodnight's sweep, which takes column k into the regression, or out of it again."""
    pivot, column = matrix[k, k], matrix[k].copy()
    matrix -= np.outer(column, column / pivot)
    matrix[k] = matrix[:, k] = column / abs(pivot)
    matrix[k, k] = -1 / pivot


def with_best_slopes(scorer: Scorer, candidate: Candidate, quadratic: Quadratic, inputs: tuple[int, ...]) -> Candidate:
    """Stepwise selection among `inputs`, which include those of its lines, by evidence times prior."""
    full = candidate._replace(rules=tuple(rule._replace(slopes=inputs) for rule in candidate.rules))
    matrix = scorer.gram(full, quadratic)
    matrix = np.triu(matrix) + np.triu(matrix, 1).T
    columns = [(r, j) for r in range(len(full.rules)) for j in (None, *inputs)]
    is_slope = np.array([j is not None for _, j in columns])
    for k, (r, j) in enumerate(columns):
        if j is None or j in candidate.rules[r].slopes:
            _sweep(matrix, k)
    prior = log_prior(scorer.space, candidate)
    for _ in range(2 * len(columns)):
        pivots = matrix.diagonal()[:-1]  # Negative for the columns that are in.
        gains = 0.5 * (matrix[-1, :-1] ** 2 / pivots - np.log(np.abs(pivots)))
        options = []
        for side in (pivots > 0, pivots < 0):
            places = np.flatnonzero(side & is_slope)
            for k in places[np.argsort(-gains[places])[:_SHORTLIST]].tolist():
                other = toggled(candidate, *columns[k])
                options.append((gains[k] + log_prior(scorer.space, other), k, other))
        score, k, other = max(options, default=(-math.inf, 0, candidate))
        if not score > prior + 1e-6:
            break
        _sweep(matrix, k)
        candidate, prior = other, log_prior(scorer.space, other)
    return candidate


def toggled(candidate: Candidate, place: int, slope: int | None) -> Candidate:
    """With the slope added to that rule's line, or dropped from it."""
    assert slope is not None
    rules = list(candidate.rules)
    rules[place] = rules[place]._replace(slopes=tuple(sorted({slope}.symmetric_difference(rules[place].slopes))))
    return candidate._replace(rules=tuple(rules))
