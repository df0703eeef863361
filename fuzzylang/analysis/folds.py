"""Ways to divide the rows for cross-validation: at random, by group, or forward in time."""

from dataclasses import dataclass

import numpy as np

from fuzzylang.arrays import Array, Values
from fuzzylang.data.groupings import Key
from fuzzylang.diagnostics import FuzzylangError, count, error
from fuzzylang.sampling.interface import generator

DEFAULT_FOLDS = 5


@dataclass(frozen=True)
class Folding:
    folds: list[Values]  # The indices of each fold's rows.
    scheme: str = "random"  # Or "group", or "forward", where the earliest rows are in no fold.
    column: str | None = None
    groups: Array | None = None  # Each row's, where folds keep them whole.

    @property
    def rows(self) -> Values:
        """The sorted indices of all the rows that some fold holds out."""
        return np.sort(np.concatenate(self.folds))


def folds_of(rows: int, folds: int, seed: int) -> list[Values]:
    order = np.arange(rows) if folds == rows else generator(seed, 1).permutation(rows)
    return [np.sort(order[k::folds]) for k in range(folds)]


def _number(wanted: int | str | None, most: int, units: str, each: str, least: int = 2) -> int:
    chosen = most if isinstance(wanted, str) else min(DEFAULT_FOLDS, most) if wanted is None else wanted
    if not least <= chosen <= most:
        message = f"{units} cannot be cut into {count(max(chosen, least), 'fold')}"
        remedy = f"cross-validation takes from {count(least, 'fold')} to one for each {each}"
        raise FuzzylangError(error(message, None, remedy))
    return chosen


def at_random(rows: int, wanted: int | str | None, seed: int) -> Folding:
    """Random folds. Here and below, `wanted` is a number of folds, "loo" for the most possible, or None for default."""
    return Folding(folds_of(rows, _number(wanted, rows, count(rows, "row"), "row"), seed))


def by_group(key: Key, wanted: int | str | None, seed: int) -> Folding:
    """Folds that keep each group whole. From the largest down, each group joins the fold with the fewest rows."""
    _, group, sizes = np.unique(key.values, return_inverse=True, return_counts=True)
    number = _number(wanted, len(sizes), f"{count(len(sizes), 'group')} of {key.name}", "group")
    shuffled = generator(seed, 1).permutation(len(sizes))
    totals, fold = np.zeros(number), np.zeros(len(sizes), int)
    for g in shuffled[np.argsort(-sizes[shuffled], kind="stable")]:
        fold[g] = totals.argmin()
        totals[fold[g]] += sizes[g]
    return Folding([np.flatnonzero(fold[group] == k) for k in range(number)], "group", key.name, key.values)


def forward(key: Key, wanted: int | str | None) -> Folding:
    """Forward-chaining folds. The first period is only for training, so is in no fold. Equal times stay together."""
    times = len(np.unique(key.values))
    number = _number(wanted, times - 1, f"{count(times, 'value')} of {key.name}", "value after the first", 1)
    periods = np.split(np.argsort(key.values, kind="stable"), period_ends(key.values, number + 1)[:-1])
    return Folding([np.sort(period) for period in periods[1:]], "forward", key.name)


def period_ends(times: Array, periods: int) -> Values:
    """The cumulative row count at the end of each of up to `periods` periods, as even in size as tied times allow."""
    ends = np.cumsum(np.unique(times, return_counts=True)[1])
    if len(ends) <= periods:
        return ends
    chosen = [-1]
    for left in range(periods, 0, -1):
        done = ends[chosen[-1]] if chosen[-1] >= 0 else 0
        candidates = ends[chosen[-1] + 1 : len(ends) - left + 1]
        chosen.append(chosen[-1] + 1 + int(np.abs(candidates - done - (ends[-1] - done) / left).argmin()))
    return ends[chosen[1:]]
