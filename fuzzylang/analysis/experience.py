"""Actual against expected, by band of prediction and by each input, with the measures that suit each family."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np
from scipy import special

from fuzzylang.analysis import metrics
from fuzzylang.analysis.folds import period_ends
from fuzzylang.analysis.row_details import sides
from fuzzylang.analysis.validation import HeldOut, on_own_rows
from fuzzylang.arrays import Array, Values
from fuzzylang.diagnostics import digits_for, number
from fuzzylang.fitting.cases import Case
from fuzzylang.fitting.fit import Fit
from fuzzylang.graph.evaluation import evaluate, known_values
from fuzzylang.model.expressions import references
from fuzzylang.model.families import EXPOSURE, TRIALS
from fuzzylang.model.parts import Variable, clauses
from fuzzylang.model.usage import for_prediction

_MOST_BANDS = 10
_ROWS_IN_A_BAND = 15
_MOST_WORDS = 20  # The rarer words of an input share a band.
_CURVES = 3


@dataclass(frozen=True)
class Band:
    label: str
    rows: int
    actual: float
    low: float  # The 90% interval of the actual figure.
    high: float
    expected: float


@dataclass(frozen=True)
class Measure:
    """One figure that the model predicts, set against its actual value."""

    name: str
    overall: Band
    by_prediction: list[Band]
    by_input: dict[str, list[Band]]


@dataclass(frozen=True)
class Curve:
    """The chance of a value above each time: by Kaplan and Meier, and by the model."""

    label: str
    rows: int
    times: list[float]
    actual: list[float]
    low: list[float]
    high: list[float]
    expected: list[float]


@dataclass(frozen=True)
class Experience:
    """How one output's predictions fared. What does not suit its family is None, or empty."""

    output: str
    kind: str  # amount, count, binary, classes or censored
    basis: str  # fitted, folds or test
    rows: int
    measures: list[Measure]
    rmse: float | None = None
    deviation: float | None = None  # Of the outcomes, which is the RMSE of their average.
    gini: float | None = None
    lift: float | None = None
    auc: float | None = None
    accuracy: float | None = None
    classes: tuple[str, ...] = ()
    confusion: list[list[int]] = field(default_factory=list)
    survival: list[Curve] = field(default_factory=list)


@dataclass(frozen=True)
class _Series:
    """By row. A band's figure is its sum of `actual` or of `expected`, over its sum of `sizes`."""

    name: str
    noise: str  # share, count or amount
    actual: Array
    expected: Array
    sizes: Array
    scores: Array  # What the bands of prediction are cut by.


@lru_cache(maxsize=8)  # The JSON, the plots and the report all ask.
def own_experience(fit: Fit) -> list[Experience]:
    return experience(fit.case, on_own_rows(fit), "fitted") if fit.has_posterior else []


def experience(case: Case, predicted: HeldOut, basis: str) -> list[Experience]:
    """For each scored output that has values, and a prediction for all of them."""
    found = []
    for k, y in enumerate(case.observed):
        rows = np.flatnonzero(~np.isnan(y) & (sizes_of(case, k) > 0))
        if len(rows) and not np.isnan(predicted.means[k, rows]).any():
            with np.errstate(all="ignore"):
                found.append(_of_output(case.subset(rows), predicted.subset(rows), k, basis))
    return found


def sizes_of(case: Case, k: int) -> Array:
    """Each row's exposure or trials, where the data give them, and else 1."""
    law = case.model.scored[k][1]
    size = next((e for role in (EXPOSURE, TRIALS) if (e := law.argument(role)) is not None), 1.0)
    values = known_values(case.model, {}, {v.name: case.observations.values[v.name] for v in case.model.inputs})
    return np.ones(case.rows) * (evaluate(size, values) if values.keys() >= set(references(size)) else 1.0)


def _of_output(case: Case, predicted: HeldOut, k: int, basis: str) -> Experience:
    (output, law), y, mean = case.model.scored[k], case.observed[k], predicted.means[k]
    ones, sizes, side = np.ones(case.rows), sizes_of(case, k), sides(case, k)

    def described(kind: str, *series: _Series) -> Experience:
        return Experience(output.name, kind, basis, case.rows, [_measure(case, each, law.group) for each in series])

    def share(name: str, happened: Values, chance: Array) -> _Series:
        return _Series(name, "share", happened * 1.0, chance, ones, chance)

    if side.any():
        beyond, onward = predicted.details[k, "beyond"], predicted.details[k, "from"]
        result = described(
            "censored",
            _Series(
                "exact values per row" if side.max() < 1 else "events per row",
                "count",
                *_events(side, beyond, onward),
                ones,
                mean,
            ),
        )
        return replace(result, survival=_curves(y, side, mean, predicted.times[k], predicted.details[k, "curve"]))
    if law.family.has_classes:
        chances = predicted.details[k, "chances"]
        result = described(
            "classes", *(share(f"share {word}", y == c, chances[c]) for c, word in enumerate(output.levels))
        )
        table = metrics.confusion(y.astype(int), chances.argmax(axis=0), law.classes)
        return replace(result, classes=output.levels, confusion=table.tolist(), accuracy=table.trace() / case.rows)
    if law.family.is_binary:
        words, table = output.levels or ("no", "yes"), metrics.confusion(y.astype(int), (mean > 0.5) * 1, 2)
        result = replace(described("binary", share(f"share {words[-1]}", y, mean)), auc=metrics.auc(y, mean))
        return replace(result, classes=words, confusion=table.tolist(), accuracy=table.trace() / case.rows)
    kind = "count" if law.support.is_discrete else "amount"
    unit = "mean" if (sizes == 1).all() else "mean per trial" if law.family.has(TRIALS) else "mean per unit of exposure"
    noise = "share" if law.family.has(TRIALS) and (y <= sizes).all() else kind
    zeros = [share("share of zeros", y == 0, predicted.details[k, "zero"])] if law.zeros is not None else []
    result = described(kind, _Series(unit, noise, y, mean, sizes, mean / sizes), *zeros)
    top, overall = result.measures[0].by_prediction[-1], result.measures[0].overall
    lift = top.actual / overall.actual if y.min() >= 0 and overall.actual > 0 else None
    rmse = math.sqrt(np.mean((y - mean) ** 2))
    return replace(
        result, rmse=rmse, deviation=float(y.std()), gini=metrics.gini(y, _rounded(mean / sizes, 12), sizes), lift=lift
    )


def _events(side: Array, beyond: Array, onward: Array) -> tuple[Values, Values]:
    """Whether each row's event happened, and the hazard that it ran up, which is the number of events to expect.

    The chance of lasting is known to lie between `beyond` and `onward`, and the hazard is the mean of -ln of it there.
    With censoring on the left alone, time runs backwards.
    """
    if side.max() < 1:
        side, beyond, onward = -side, np.where(side, 1 - beyond, 1 - onward), 1 - beyond
    low = np.maximum(beyond, 1e-300)
    high = np.where(side > 0, low, np.where(side < 0, 1.0, onward))
    spread_out = 1 - (special.xlogy(high, high) - special.xlogy(low, low)) / np.maximum(high - low, 1e-300)
    return (side < 1) * 1.0, np.where(high - low > 1e-6 * high, spread_out, -np.log(low))


def _curves(y: Array, side: Array, mean: Array, times: Array, lasting: Array) -> list[Curve]:
    """For all rows and then by band of prediction. Kaplan and Meier cannot take censoring on both sides."""
    if side.min() < 0 < side.max():
        return []
    bands, curves = list(_bands(_rounded(mean), min(_CURVES, max(len(y) // 10, 1)))), []
    for label, rows in [("all", np.arange(len(y))), *(bands if len(bands) > 1 else [])]:
        if side.max() > 0:
            actual, low, high = metrics.kaplan_meier(y[rows], side[rows] == 0, times)
        else:
            below = metrics.kaplan_meier(-y[rows], side[rows] == 0, np.nextafter(-times, -np.inf))
            actual, high, low = (1 - values for values in below)
        columns = (times, actual, low, high, lasting[:, rows].mean(axis=1))
        curves.append(Curve(label, len(rows), *(column.tolist() for column in columns)))
    return curves


def _measure(case: Case, series: _Series, group: str | None) -> Measure:
    values, most = case.observations.values, int(np.clip(case.rows // _ROWS_IN_A_BAND, 2, _MOST_BANDS))
    clusters = values[group] if group else np.arange(case.rows)

    def table(bands: Iterator[tuple[str, Values]]) -> list[Band]:
        return [_band(label, series, rows, clusters[rows]) for label, rows in bands]

    by_input = {v.name: table(_input_bands(v, values[v.name], most)) for v in _inputs(case)}
    (overall,) = table(iter([("all", np.arange(case.rows))]))
    return Measure(series.name, overall, table(_bands(_rounded(series.scores), most)), by_input)


def _inputs(case: Case) -> list[Variable]:
    """One that only marks censoring is part of the outcome, so bands of it would mislead."""
    model = case.model
    marks = {clause.variable for _, law in model.scored for c in law.conditions for clause in clauses(c)}
    marks -= {variable.name for variable in for_prediction(model).inputs}
    return [variable for variable in model.inputs if not variable.is_grouping and variable.name not in marks]


def _rounded(scores: Array, digits: int | None = None) -> Array:
    """So that predictions that look alike, or that only rounding has parted, count as equal."""
    with np.errstate(all="ignore"):
        digits = digits or digits_for([scores.min(), scores.max()], 3)
        unit = 10.0 ** (np.floor(np.log10(np.abs(scores))) + 1 - digits)
        return np.where(np.isfinite(scores / unit), np.round(scores / unit) * unit, scores)


def _bands(values: Array, most: int) -> Iterator[tuple[str, Values]]:
    """The label and the indices of bands of about equal size, from low to high. Equal values stay together."""
    known = np.flatnonzero(~np.isnan(values))
    order = known[np.argsort(values[known], kind="stable")]
    parts = np.split(order, period_ends(values[known], most)[:-1]) if len(known) else []
    ends = values[[part[end] for part in parts for end in (0, -1)]]
    digits = digits_for(ends[np.isfinite(ends)], 3)
    for part in parts:
        yield " to ".join(dict.fromkeys(number(values[part[end]], digits) for end in (0, -1))), part


def _input_bands(variable: Variable, values: Array, most: int) -> Iterator[tuple[str, Values]]:
    if variable.levels:
        codes, counts = np.unique(values[~np.isnan(values)], return_counts=True)
        common = np.sort(codes[np.argsort(-counts, kind="stable")[:_MOST_WORDS]])
        yield from ((variable.levels[int(code)], np.flatnonzero(values == code)) for code in common)
        if len(codes) > len(common):
            yield "(others)", np.flatnonzero(~np.isin(values, common) & ~np.isnan(values))
    else:
        yield from _bands(values, _MOST_BANDS if len(np.unique(values)) <= min(_MOST_BANDS, len(values) // 5) else most)
    if np.isnan(values).any():
        yield "(missing)", np.flatnonzero(np.isnan(values))


def _band(label: str, series: _Series, rows: Values, clusters: Values) -> Band:
    """The interval allows for rows of one group that move together, and for counts that vary more than Poisson's."""
    actual, expected, sizes = series.actual[rows], series.expected[rows], series.sizes[rows]
    total, size = float(actual.sum()), float(sizes.sum())
    misses = actual - expected - sizes * (total - expected.sum()) / size
    sums = np.bincount(np.unique(clusters, return_inverse=True)[1], misses)
    variance = float(np.sum(sums**2)) * len(sums) / (len(sums) - 1) if len(sums) > 1 else math.nan
    figure = total / size
    if series.noise == "amount":
        half = float(special.stdtrit(len(sums) - 1, 1 - metrics.TAIL)) * math.sqrt(variance) / size
        low, high = figure - half, figure + half
    else:
        plain = total * (1 - figure) if series.noise == "share" else total
        is_plain = series.noise == "share" and len(sums) == size  # Single, independent trials.
        excess = variance / plain if plain > 0 and variance > plain and not is_plain else 1.0
        if series.noise == "share":
            low, high = metrics.wilson(figure, size / excess)
        else:
            low, high = (end * excess / size for end in metrics.garwood(total / excess))
    return Band(label, len(rows), figure, low, high, float(expected.sum()) / size)
