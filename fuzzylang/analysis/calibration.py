"""Calibration: actual against expected by band of prediction and by input, with Gini, lift, AUC and survival curves."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import special

from fuzzylang.analysis.folds import period_ends
from fuzzylang.arrays import Array, Values
from fuzzylang.blocks import Block, Paragraph, Table
from fuzzylang.comparison.number_format import to_scale
from fuzzylang.diagnostics import count, digits_for, listing, number
from fuzzylang.fitting.binding import BoundModel
from fuzzylang.model.expressions import references
from fuzzylang.model.parts import Output, Variable, clauses
from fuzzylang.model.usage import for_prediction

TAIL = 0.05  # At each end of an interval.
_Z = float(special.ndtri(1 - TAIL))


def _mid_ranks(scores: Array, weights: Array) -> Array:
    """Weighted mid-ranks: the share of the weight below each score, plus half of the share that ties with it."""
    places = np.unique(scores, return_inverse=True)[1]
    own = np.bincount(places, weights)
    return np.asarray((np.cumsum(own) - own / 2)[places] / weights.sum())


def _folds(folds: Values) -> list[Values]:
    order = np.argsort(folds, kind="stable")
    return [rows for rows in np.split(order, np.flatnonzero(np.diff(folds[order])) + 1) if len(rows) > 1]


def gini(actual: Array, scores: Array, sizes: Array, folds: Values = None) -> float:
    """The normalised Gini: 1 if the scores put the rows in the order of actual / size, and 0 for a random order.

    Only rows of one fold are compared, since each fold's scores come from a fit of its own.
    """
    reached, best = 0.0, 0.0
    for rows in _folds(np.zeros(len(actual)) if folds is None else folds):
        y, size = actual[rows], sizes[rows]
        if np.ptp(y / size) > 0:
            own, ideal = (size.sum() * np.sum(y * (_mid_ranks(by, size) - 0.5)) for by in (scores[rows], y / size))
            reached, best = reached + own, best + ideal
    return float(reached / best) if best else math.nan


def auc(is_yes: Array, scores: Array, folds: Values = None) -> float:
    return (1 + gini(is_yes, scores, np.ones(len(scores)), folds)) / 2


def lift(actual: Array, scores: Array, sizes: Array, folds: Values) -> float:
    """The actual figure of each fold's highest band of scores, over that of all rows."""
    tops = [rows[list(bands(rounded(scores[rows]), _most_bands(len(actual))))[-1][1]] for rows in _folds(folds)]
    if not tops or actual.min() < 0 or not actual.any():
        return math.nan
    top = np.concatenate(tops)
    return float(actual[top].sum() / sizes[top].sum() * sizes.sum() / actual.sum())


def jackknifed(name: str, figure: Callable[..., float], columns: Sequence[Values], is_held_out: bool) -> dict[str, Any]:
    """A figure of some columns by its name, and on held-out rows its standard error, by a jackknife over 20 blocks."""
    if math.isnan(value := figure(*columns)) and name == "lift":
        return {}
    blocks = np.random.default_rng(0).permutation(len(columns[0])) % 20
    others = [figure(*(column[blocks != k] for column in columns)) for k in np.unique(blocks)] if is_held_out else []
    return {name: value} | ({f"{name}_error": float(np.std(others)) * math.sqrt(len(others) - 1)} if others else {})


def confusion(actual: Values, called: Values, classes: int) -> Values:
    """The confusion matrix: counts by actual class (rows) and predicted class (columns)."""
    return np.bincount(actual * classes + called, minlength=classes**2).reshape(classes, classes)


def kaplan_meier(times: Array, is_event: Values, at: Array) -> tuple[Array, Array, Array]:
    """The Kaplan-Meier survival probability at each of `at`, and Greenwood's interval on the log-log scale.

    They are NaN past the last time, unless no one is left by then.
    """
    steps, places, leaving = np.unique(times, return_inverse=True, return_counts=True)
    events, at_risk = np.bincount(places, is_event), len(times) - np.cumsum(leaving) + leaving
    with np.errstate(all="ignore"):
        lasting = np.cumprod(1 - events / at_risk)
        spread = _Z * np.sqrt(np.cumsum(events / (at_risk * (at_risk - events)))) / np.abs(np.log(lasting))
        low, high = (np.where(np.isfinite(spread), lasting ** np.exp(sign * spread), np.nan) for sign in (1, -1))
    index = np.searchsorted(steps, at, side="right")
    is_known = (at <= steps[-1]) | (lasting[-1] == 0)
    middle, low, high = (
        np.where(is_known, np.append(first, values)[index], np.nan)
        for first, values in ((1.0, lasting), (np.nan, low), (np.nan, high))
    )
    return middle, low, high


def wilson(share: float, trials: float) -> tuple[float, float]:
    centre, half = share + _Z**2 / 2 / trials, _Z * math.sqrt(share * (1 - share) / trials + _Z**2 / 4 / trials**2)
    return max((centre - half) / (1 + _Z**2 / trials), 0.0), min((centre + half) / (1 + _Z**2 / trials), 1.0)


def garwood(events: float) -> tuple[float, float]:
    """The exact interval for the mean of a Poisson count."""
    return float(special.gammaincinv(events, TAIL)) if events else 0.0, float(special.gammaincinv(events + 1, 1 - TAIL))


_MOST_BANDS = 10
_ROWS_IN_A_BAND = 15
_MOST_WORDS = 20  # The rarer words of an input share a band.
_FIGURES = {"gini": "Gini {:.2f}", "lift": "lift {:.2f}", "auc": "AUC {:.2f}"}
_FIGURES["accuracy"] = "the likeliest class is right in {:.0%}"
_KEYS = {
    "gini": "A Gini of 1 puts the rows in their true order, and one of 0 does no better than chance.",
    "lift": "Lift is the actual figure of the highest band over that of all rows.",
    "auc": "AUC is the chance that a yes is given a higher chance than a no.",
}


@dataclass(frozen=True)
class Band:
    label: str
    rows: int
    actual: float
    low: float  # The 90% interval of the actual figure.
    high: float
    expected: float

    def figures(self, digits: int) -> tuple[str, str, str]:
        if not self.high > self.low:
            return number(self.actual, digits), "", number(self.expected, digits)
        actual, low, high, expected = to_scale([self.actual, self.low, self.high, self.expected], self.high - self.low)
        return actual, f"{low} to {high}", expected


@dataclass(frozen=True)
class Measure:
    """One predicted quantity against its actual value: overall, by band of prediction and by band of each input."""

    name: str
    overall: Band
    by_prediction: list[Band]
    by_input: dict[str, list[Band]]


@dataclass(frozen=True)
class Curve:
    """A survival curve: the Kaplan-Meier estimate with its interval, and the model's expected curve."""

    label: str
    rows: int
    times: list[float]
    actual: list[float]
    low: list[float]
    high: list[float]
    expected: list[float]


@dataclass(frozen=True)
class Calibration:
    """The calibration and accuracy of one output's predictions. What does not suit its family is None or empty."""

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
    gini_error: float | None = None  # Standard errors, on held-out rows.
    lift_error: float | None = None
    auc_error: float | None = None
    classes: tuple[str, ...] = ()
    confusion: list[list[int]] = field(default_factory=list)
    survival: list[Curve] = field(default_factory=list)

    def has(self, key: str) -> bool:
        return getattr(self, key, None) is not None and math.isfinite(getattr(self, key))

    @property
    def events(self) -> tuple[str, str, str]:
        """For a censored output, as text: the actual number of events, their name, and the expected number."""
        overall, what = self.measures[0].overall, self.measures[0].name.removesuffix(" per row")
        return f"{overall.actual * self.rows:,.0f}", what, f"{overall.expected * self.rows:,.1f}"

    def blocks(self) -> list[Block]:
        """A sentence, and a table by band of prediction or by class."""
        first, parts = self.measures[0], []
        rows, header = [(band.label, band) for band in (*first.by_prediction, first.overall)], "Band of prediction"
        if self.kind == "censored":
            parts, header = ["{} {} against {} expected".format(*self.events)], "Predicted mean"
        elif self.kind == "classes":
            rows, header = [(word, m.overall) for word, m in zip(self.classes, self.measures, strict=True)], "Share of"
        else:
            digits = digits_for([first.overall.actual, first.overall.expected], 3, math.inf)
            parts = ["{} {} against {} expected".format(first.name, *first.overall.figures(digits)[::2])]
        for key in filter(self.has, _FIGURES):
            error = f" ± {max(getattr(self, f'{key}_error'), 0.01):.2f}" if self.has(f"{key}_error") else ""
            parts.append(_FIGURES[key].format(getattr(self, key)) + error)
        digits, cells = digits_for((band.actual for _, band in rows), 3), []
        for label, band in rows:
            ratio = f"{band.actual / band.expected:.2f}" if band.expected > 0 <= band.actual else ""
            cells.append([label, f"{band.rows:,}", *band.figures(digits), ratio])
        table = Table([header, "Rows", "Actual", "90% interval", "Expected", "Actual ÷ expected"], cells)
        return [Paragraph(f"{self.output}. On {count(self.rows, 'row')}: {listing(parts)}."), table]


def calibration_key(calibrated: Sequence[Calibration]) -> str:
    notes = [text for name, text in _KEYS.items() if any(each.has(name) for each in calibrated)]
    if any(each.kind == "censored" for each in calibrated):
        notes.append("The events to expect are the hazard that each row ran up while it was watched.")
    return " ".join(["By chance alone, about one interval in ten misses the expected figure.", *notes])


@dataclass(frozen=True)
class Series:
    """Actual and expected values by row. A band's figure is its sum of either, divided by its sum of `sizes`."""

    name: str
    noise: str  # share, count or amount
    actual: Array
    expected: Array
    sizes: Array
    scores: Array  # What the bands of prediction are cut by.


def measured(bound: BoundModel, output: Output, kind: str, basis: str, series: Sequence[Series]) -> Calibration:
    group = output.likelihood.group if output.likelihood else None
    return Calibration(output.name, kind, basis, bound.rows, [_measure(bound, each, group) for each in series])


def _most_bands(rows: int) -> int:
    return int(np.clip(rows // _ROWS_IN_A_BAND, 2, _MOST_BANDS))


def _measure(bound: BoundModel, series: Series, group: str | None) -> Measure:
    values, most = bound.observations.values, _most_bands(bound.rows)
    clusters = values[group] if group else np.arange(bound.rows)

    def table(parts: Iterator[tuple[str, Values]]) -> list[Band]:
        return [band_of(label, series, rows, clusters[rows]) for label, rows in parts]

    by_input = {v.name: table(input_bands(v, values[v.name], most)) for v in _inputs(bound)}
    (overall,) = table(iter([("all", np.arange(bound.rows))]))
    return Measure(series.name, overall, table(bands(rounded(series.scores), most)), by_input)


def _inputs(bound: BoundModel) -> list[Variable]:
    """The inputs to band by. Groupings are left out, as are censoring indicators, which are part of the outcome."""
    model = bound.model
    marks = {clause.variable for _, law in model.scored for c in law.conditions for clause in clauses(c)}
    marks.update(references(model.repeats))
    marks -= {variable.name for variable in for_prediction(model).inputs}
    return [variable for variable in model.inputs if not variable.is_key and variable.name not in marks]


def rounded(scores: Array, digits: int | None = None) -> Array:
    """The scores to a few significant digits, so that those that print alike or differ by rounding error are tied."""
    with np.errstate(all="ignore"):
        digits = digits or digits_for([scores.min(), scores.max()], 3)
        unit = 10.0 ** (np.floor(np.log10(np.abs(scores))) + 1 - digits)
        return np.where(np.isfinite(scores / unit), np.round(scores / unit) * unit, scores)


def bands(values: Array, most: int) -> Iterator[tuple[str, Values]]:
    """The label and the indices of bands of about equal size, from low to high. Equal values stay together."""
    known = np.flatnonzero(~np.isnan(values))
    order = known[np.argsort(values[known], kind="stable")]
    parts = np.split(order, period_ends(values[known], most)[:-1]) if len(known) else []
    ends = values[[part[end] for part in parts for end in (0, -1)]]
    digits = digits_for(ends[np.isfinite(ends)], 3)
    for part in parts:
        yield " to ".join(dict.fromkeys(number(values[part[end]], digits) for end in (0, -1))), part


def input_bands(variable: Variable, values: Array, most: int) -> Iterator[tuple[str, Values]]:
    if variable.levels:
        codes, counts = np.unique(values[~np.isnan(values)], return_counts=True)
        common = np.sort(codes[np.argsort(-counts, kind="stable")[:_MOST_WORDS]])
        yield from ((variable.levels[int(code)], np.flatnonzero(values == code)) for code in common)
        if len(codes) > len(common):
            yield "(others)", np.flatnonzero(~np.isin(values, common) & ~np.isnan(values))
    else:
        yield from bands(values, _MOST_BANDS if len(np.unique(values)) <= min(_MOST_BANDS, len(values) // 5) else most)
    if np.isnan(values).any():
        yield "(missing)", np.flatnonzero(np.isnan(values))


def band_of(label: str, series: Series, rows: Values, clusters: Values) -> Band:
    """One band's actual and expected figures. The interval allows for correlation in groups and for overdispersion."""
    actual, expected, sizes = series.actual[rows], series.expected[rows], series.sizes[rows]
    total, size = float(actual.sum()), float(sizes.sum())
    misses = actual - expected - sizes * (total - expected.sum()) / size
    sums = np.bincount(np.unique(clusters, return_inverse=True)[1], misses)
    variance = float(np.sum(sums**2)) * len(sums) / (len(sums) - 1) if len(sums) > 1 else math.nan
    figure = total / size
    if series.noise == "amount":
        half = float(special.stdtrit(len(sums) - 1, 1 - TAIL)) * math.sqrt(variance) / size
        low, high = figure - half, figure + half
    else:
        plain = total * (1 - figure) if series.noise == "share" else total
        is_plain = series.noise == "share" and len(sums) == size  # Single, independent trials.
        excess = variance / plain if plain > 0 and variance > plain and not is_plain else 1.0
        if series.noise == "share":
            low, high = wilson(figure, size / excess)
        else:
            low, high = (end * excess / size for end in garwood(total / excess))
    return Band(label, len(rows), figure, low, high, float(expected.sum()) / size)
