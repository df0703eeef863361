"""Samples of a large table's rows, each about four times the last, for a sampler to grow through."""

import math

import numpy as np

from fuzzylang.arrays import Array, Values

MANY_ROWS = 3500  # Distinct ones. With fewer, a fit reads them all on every call.
_FIRST = 1000
_GROWTH = 4.0
_BITS = 62


def _along_a_curve(rows: Array) -> Values:
    """An order of the rows in which neighbours are alike: Morton's curve through each column's ranks."""
    columns = [column for column in np.nan_to_num(rows[:_BITS], nan=-1e300) if np.ptp(column)]
    depth, key = min(_BITS // max(len(columns), 1), 10), np.zeros(rows.shape[1], np.int64)
    for k, column in enumerate(columns):
        marks = np.sort(column[:: max(len(column) // 20_000, 1)])
        marks = np.unique(np.append(marks[np.linspace(0, len(marks) - 1, 2**depth - 1).astype(int)], column.max()))
        cells = np.searchsorted(marks, column) * (2**depth - 1) // max(len(marks) - 1, 1)
        spread = sum((np.arange(2**depth) >> bit & 1) << (bit * len(columns)) for bit in range(depth))
        key |= np.asarray(spread)[cells] << (len(columns) - 1 - k)
    return np.argsort(key, kind="stable")


def subsamples(columns: Array, observed: Array, groups: Array | None, rng: np.random.Generator) -> list[Values]:
    """The indices of each sample, from the smallest up.

    Evenly spaced rows along the curve stratify on every column at once, so a sample has its share of a rare event or
    category, whatever the order of the file. Groups are taken whole, if the smallest sample then has enough of them.
    """
    size = columns.shape[1]
    stages = max(round(math.log(size / _FIRST, _GROWTH)), 1)
    shares = np.geomspace(_FIRST / size, 1, stages + 1)[:-1]
    places, rows = np.arange(size), np.vstack([observed, columns])
    if groups is not None and len(np.unique(groups)) * shares[0] >= 30:
        places = np.unique(groups, return_inverse=True)[1]
        rows = np.array([np.bincount(places, np.nan_to_num(row)) / np.bincount(places) for row in rows])
    order, samples = _along_a_curve(rows), []
    for share in shares:
        is_taken = np.zeros(len(order), bool)
        is_taken[order[np.arange(rng.random() / share, len(order), 1 / share).astype(int)]] = True
        samples.append(np.flatnonzero(is_taken[places]))
    return samples
