"""What a posterior says of each row beyond its mean: the chances of classes, of zero, and of lasting."""

import numpy as np

from fuzzylang.arrays import Array
from fuzzylang.fitting.cases import Case
from fuzzylang.fitting.predictive import Response
from fuzzylang.graph.evaluation import censoring
from fuzzylang.sampling.interface import generator
from fuzzylang.sampling.weights import resample

# By the place of a scored output and a name. The last axis of each array is the rows.
Details = dict[tuple[int, str], Array]

_TIMES = 25
_CURVE_CELLS = 1_000_000  # Draws times rows, for each of those times.


def sides(case: Case, k: int) -> Array:
    """For each row of the k-th scored output: 1 if it is censored on the right, -1 if on the left, and else 0."""
    output, law = case.model.scored[k]
    return np.asarray(
        censoring(case.model, law, case.observations.values) * ~np.isnan(case.observations.values[output.name])
    )


def curve_times(case: Case, k: int) -> Array:
    """Where the chance of lasting is worked out: evenly over the recorded values, and closer where they crowd."""
    y = case.observations.known(case.model.scored[k][0].name)
    if not len(y):
        return np.empty(0)
    start = min(y.min(), 0.0) if case.model.scored[k][1].support.limits[0] >= 0 else y.min()
    distinct = np.unique(y)
    crowded = distinct if len(distinct) <= _TIMES else np.quantile(y, np.linspace(0, 1, _TIMES), method="lower")
    times = np.concatenate([np.linspace(start, y.max(), _TIMES // 2), crowded])
    return np.unique(np.floor(times) if case.model.scored[k][1].support.is_discrete else times)


def details(made: Response, weights: Array, rows: int, times: dict[int, Array]) -> Details:
    """Averages over the weighted draws. `times` is by censored output, and `rows` counts all that will be asked."""

    def mean(values: Array) -> Array:
        return np.asarray(np.einsum("d,dr...->...r", weights, values))

    found: Details = {}
    for k, (output, law) in enumerate(made.model.scored):
        if law.family.has_classes:
            found[k, "chances"] = mean(made.scored[k].chances())
        if law.zeros is not None:
            found[k, "zero"] = mean(made.scored[k].chance_of(0))
        if k in times:
            y = made.seen.values[output.name]
            found[k, "beyond"] = found[k, "from"] = mean(made.scored[k].chance_beyond(y))
            if law.support.is_discrete:
                found[k, "from"] = np.where(y > 0, mean(made.scored[k].chance_beyond(np.maximum(y - 1, 0))), 1.0)
            elif law.zeros is not None:
                found[k, "from"] = found[k, "beyond"] + (y == 0) * found[k, "zero"]
            few = resample(weights, int(np.clip(_CURVE_CELLS // rows, 20, 400)), generator(0))
            found[k, "curve"] = (
                made.part(few, slice(None)).scored[k].chance_beyond(times[k][:, None, None]).mean(axis=1)
            )
    return found
