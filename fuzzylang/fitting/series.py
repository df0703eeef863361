"""CORRELATED ALONG: linking each row to an earlier one, and carrying that row's miss forward."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from fuzzylang.arrays import Array, Values
from fuzzylang.data.observations import Observations
from fuzzylang.data.table import row_place
from fuzzylang.diagnostics import FuzzylangError, error, rows_phrase
from fuzzylang.model.parts import Model, origin_of

# Beside an earlier row's values: 1 if there is such a row and else 0, and how many steps back it lies.
FOLLOWS, STEPS = "(follows)", "(steps)"


def _places(model: Model, seen: Observations) -> tuple[Array, Array]:
    """Each row's series and time. A row with no group is a series of its own."""
    ((_, law),) = model.scored
    assert law.order
    series = seen.values[law.group] if law.group else np.zeros(len(seen.rows))
    return np.where(np.isnan(series), -1.0 - seen.rows.astype(int), series), seen.values[law.order]


def _latest_before(model: Model, seen: Observations, known: Observations) -> Observations:
    """For each row, the latest of the `known` rows before it in its series. Any known row stands in for none."""
    (series, times), (known_series, known_times) = _places(model, seen), _places(model, known)
    order = np.lexsort((known_times, known_series))
    # Complex numbers sort by their real part and then by their imaginary one.
    found = np.searchsorted((known_series + 1j * known_times)[order], series + 1j * times) - 1
    follows = (found >= 0) & (known_series[order[found]] == series)
    earlier = replace(known, earlier=None).subset(order[found])
    return replace(earlier, values={**earlier.values, FOLLOWS: 1.0 * follows, STEPS: np.ones(len(times))})


def linked(model: Model, seen: Observations, fitted: Observations | None = None) -> Observations:
    """Observed rows, each linked to the one before it, which may be one of the `fitted` rows."""
    if not model.order:
        return seen
    series, times = _places(model, seen)
    _, places, counts = np.unique(series + 1j * times, return_inverse=True, return_counts=True)
    if counts.max() > 1:
        rows, name = seen.rows[places == counts.argmax()].tolist(), origin_of(model.order)
        message = f"{rows_phrase(rows)} have the same {name}, so neither comes before the other"
        remedy = (
            f"if there are several series, name their column with GROUPED BY; if rows share each {name}, group by it"
        )
        raise FuzzylangError(error(message, row_place(seen.source, rows[1]), remedy))
    known = seen
    if fitted:
        values = {name: np.concatenate([fitted.values[name], own]) for name, own in seen.values.items()}
        known = replace(seen, rows=np.concatenate([fitted.rows, seen.rows]), values=values)
    return replace(seen, earlier=_latest_before(model, seen, known))


def ahead(model: Model, seen: Observations, fitted: Observations) -> Observations:
    """Rows to forecast, each linked to the last fitted row before it. A gap in time counts in the usual steps."""
    if not model.order:
        return seen
    earlier, times = _latest_before(model, seen, fitted), seen.values[model.order]
    spacings = np.diff(np.unique(fitted.values[model.order]))
    start = np.where(earlier.values[FOLLOWS], earlier.values[model.order], times.min())
    by_time = np.round((times - start) / (np.median(spacings) if len(spacings) else np.inf))
    steps = np.zeros(len(times))
    for chain in chains(model, replace(seen, earlier=earlier)):
        counted = np.unique(times[chain], return_inverse=True)[1] + 1
        steps[chain] = counted + np.maximum.accumulate(np.maximum(by_time[chain] - counted, 0))
    return replace(seen, earlier=replace(earlier, values={**earlier.values, STEPS: steps}))


def chains(model: Model, seen: Observations) -> list[Values]:
    """The indices, in order of time, of each set of rows that go on from the same earlier row."""
    assert seen.earlier and model.order
    series, times = _places(model, seen)
    start = series + 1j * np.where(seen.earlier.values[FOLLOWS], seen.earlier.values[model.order], -1e300)
    order = np.lexsort((times, start.imag, start.real))
    return np.split(order, np.flatnonzero(np.diff(start[order])) + 1)


def innovations(model: Model, seen: Observations, rho: Array, noise: Array) -> Array:
    """Standard normal `noise`, given the correlation of the misses of rows that go on from the same one."""
    assert seen.earlier
    steps, follows, result = seen.earlier.values[STEPS], seen.earlier.values[FOLLOWS], noise.copy()
    left = np.sqrt(1 - follows * rho ** (2 * steps))  # The deviation that is left, given the earlier row.
    for chain in chains(model, seen):
        for before, row in pairwise(chain):
            kept = rho[:, 0] ** (steps[row] - steps[before]) * left[:, before] / left[:, row]
            result[:, row] = kept * result[:, before] + np.sqrt(np.maximum(1 - kept**2, 0)) * noise[:, row]
    return result
