"""The kinds of outcome (amount, binary, classes, censored), with their prediction columns, errors and calibration."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from fuzzylang.analysis.calibration import (
    Calibration,
    Curve,
    Series,
    auc,
    bands,
    confusion,
    gini,
    jackknifed,
    kaplan_meier,
    lift,
    measured,
    rounded,
)
from fuzzylang.arrays import Array, Values
from fuzzylang.fitting.binding import BoundModel
from fuzzylang.fitting.predictive import Response
from fuzzylang.graph.likelihoods import OutcomeDistribution
from fuzzylang.model.families import TRIALS
from fuzzylang.model.parts import Likelihood, Output
from fuzzylang.sampling.interface import generator
from fuzzylang.sampling.weights import resample

Details = dict[str, Array]  # What is predicted of an output, by name. The last axis of each array is the rows.
Columns = Iterator[tuple[str, Values]]
# By name, what adds up over the rows: the actual values, their means and simulated ones. All are NaN in an empty row.
Totals = dict[str, tuple[Array, Array, Array]]

_TIMES = 25
_CURVES = 3
_CURVE_CELLS = 1_000_000  # Draws times rows, for each of those times.


@dataclass(frozen=True)
class Quantity:
    """The draws of one predicted number, or of a class's 0/1 indicator: means and simulated outcomes, draws by rows."""

    means: Array
    outcomes: Array


def interval_columns(stem: str, draws: Array, level: float, is_observed: bool = False) -> Columns:
    ends, size = np.array([1 - level, 1 + level]) / 2, len(draws)
    ordered = np.sort(np.ascontiguousarray(draws.T))  # Several times quicker than np.quantile.
    # An observed value's ends are draws themselves, so that those of a count are whole numbers.
    places = np.ceil(ends * size - 1e-9) - 1 if is_observed else ends * (size - 1)
    below, above = ordered[:, np.floor(places).astype(int)], ordered[:, np.ceil(places).astype(int)]
    low, high = (below + places % 1 * (above - below)).T
    yield from ((f"{stem}_low", low), (f"{stem}_high", high))


def mean_columns(stem: str, draws: Array, level: float) -> Columns:
    yield stem, draws.mean(axis=0)
    yield from interval_columns(stem, draws, level)


def _average(weights: Array, values: Array) -> Array:
    """The weighted mean over the draws. It avoids a dot product, whose last digits depend on BLAS's thread count."""
    return np.asarray(np.einsum("d,dr...->...r", weights, values))


def _share(name: str, happened: Values, chance: Array) -> Series:
    return Series(name, "share", happened * 1.0, chance, np.ones(len(chance)), chance)


@dataclass(frozen=True)
class Amount:
    """An outcome that is a measurement or a count."""

    output: Output
    law: Likelihood

    def columns(self, quantities: Mapping[str, Quantity], level: float) -> Columns:
        """The columns that `predict` writes. `quantities` is keyed by class, with the output's own value under ""."""
        yield from mean_columns(f"{self.output.name}_mean", quantities[""].means, level)
        yield from interval_columns(self.output.name, quantities[""].outcomes, level, is_observed=True)

    def details(self, made: Response, weights: Array, rows: int) -> Details:
        """The predictive mean, and the probability of any ZEROS. `rows` is the total over all chunks of rows."""
        own = made.distribution(self.output)
        zeros = {"zero": _average(weights, own.chance_of(0))} if self.law.has_zeros else {}
        return {"mean": _average(weights, own.mean())} | zeros

    def squared_errors(self, bound: BoundModel, details: Details) -> Array:
        weights = bound.weights(self.output)
        return np.asarray((bound.values(self.output) - details["mean"]) ** 2 * weights / weights.mean())

    def calibration(self, bound: BoundModel, details: Details, basis: str) -> Calibration:
        law, sizes, weights = self.law, bound.sizes(self.output), bound.weights(self.output)
        each, predicted = details.get("filled in", bound.values(self.output)), details["mean"]
        y, mean, kind = each * weights, predicted * weights, "count" if law.support.is_discrete else "amount"
        per = "trial" if law.family.has(TRIALS) else "unit of exposure" if law.weight is None else "unit of weight"
        noise = "amount" if law.ends else "share" if law.family.has(TRIALS) and (y <= sizes).all() else kind
        name = ("mean" if (sizes == 1).all() else f"mean per {per}") + (" (filled in)" if law.ends else "")
        series = [Series(name, noise, y, mean, sizes, mean / sizes)]
        series += [_share("share of zeros", y == 0, details["zero"])] if law.has_zeros and not law.ends else []
        found = measured(bound, self.output, kind, basis, series)
        if law.ends:  # A value that the model has filled in would flatter it, row by row.
            return found
        folds, is_held_out = details.get("fold", np.zeros(len(y))), basis != "fitted"
        return replace(
            found,
            rmse=math.sqrt(np.average((each - predicted) ** 2, weights=weights)),
            deviation=math.sqrt(np.average((each - y.sum() / weights.sum()) ** 2, weights=weights)),
            **jackknifed("gini", gini, (y, rounded(mean / sizes, 12), sizes, folds), is_held_out),
            **jackknifed("lift", lift, (y, mean / sizes, sizes, folds), is_held_out),
        )

    def totals(self, bound: BoundModel, own: OutcomeDistribution, simulated: Array, rng: np.random.Generator) -> Totals:
        y, words, weights = bound.values(self.output), self.output.levels, bound.weights(self.output)
        name = f"the count of {self.output.name} {words[1]}" if self.law.family.is_binary and words else ""
        return {
            name or f"the total of {self.output.name}": (
                y * weights,
                own.mean() * weights + 0 * y,
                simulated * weights + 0 * y,
            )
        }


class Between(Amount):
    """An amount known only to lie between two ends. Its mean between them adds up as the true values would."""

    def details(self, made: Response, weights: Array, rows: int) -> Details:
        filled = made.distribution(self.output).filled_in(made.seen.values[self.output.name])
        return super().details(made, weights, rows) | {"filled in": _average(weights, filled)}

    def squared_errors(self, bound: BoundModel, details: Details) -> Array:
        return np.empty(0)

    def totals(self, bound: BoundModel, own: OutcomeDistribution, simulated: Array, rng: np.random.Generator) -> Totals:
        filled = own.filled_in(bound.values(self.output)).mean(axis=0) + 0 * bound.values(self.output)
        return {f"the filled-in total of {self.output.name}": (filled, own.mean() + 0 * filled, simulated + 0 * filled)}


class YesNo(Amount):
    def columns(self, quantities: Mapping[str, Quantity], level: float) -> Columns:
        for k, word in enumerate(dict.fromkeys((*self.output.levels[:2], *quantities))):
            stem = "_".join(filter(None, (self.output.name, word, "probability")))
            columns = list(mean_columns(stem, quantities[word].means, level))
            yield from columns[:1] if word and k == 0 else columns  # The no's interval would only repeat the yes's.

    def calibration(self, bound: BoundModel, details: Details, basis: str) -> Calibration:
        words, y, chance = self.output.levels or ("no", "yes"), bound.values(self.output), details["mean"]
        found = measured(bound, self.output, "binary", basis, [_share(f"share {words[-1]}", y, chance)])
        table = confusion(y.astype(int), (chance > 0.5) * 1, 2)
        ranking = jackknifed("auc", auc, (y, chance, details.get("fold", np.zeros(len(y)))), basis != "fitted")
        return replace(found, classes=words, confusion=table.tolist(), accuracy=table.trace() / bound.rows, **ranking)


class Classes(Amount):
    """An outcome that is an ordered grade or an unordered category."""

    def columns(self, quantities: Mapping[str, Quantity], level: float) -> Columns:
        likeliest = np.argmax([quantity.means.mean(axis=0) for quantity in quantities.values()], axis=0)
        yield f"{self.output.name}_likeliest", np.array(list(quantities), dtype=object)[likeliest]
        for word, quantity in quantities.items():
            yield from mean_columns(f"{self.output.name}_{word}_probability", quantity.means, level)

    def details(self, made: Response, weights: Array, rows: int) -> Details:
        chances = _average(weights, made.distribution(self.output).chances())
        return {"mean": np.einsum("c,cr->r", np.arange(len(chances)), chances), "chances": chances}

    def squared_errors(self, bound: BoundModel, details: Details) -> Array:
        """Each row's Brier score. Empty if some other output is an amount, whose errors cannot be added to these."""
        if not all(law.family.has_words for _, law in bound.model.scored):
            return np.empty(0)
        happened = bound.values(self.output) == np.arange(self.law.classes)[:, None]
        return np.asarray(((details.get("chances", math.nan) - happened) ** 2).sum(axis=0))

    def calibration(self, bound: BoundModel, details: Details, basis: str) -> Calibration:
        words, y, chances = self.output.levels, bound.values(self.output), details["chances"]
        series = [_share(f"share {word}", y == k, chances[k]) for k, word in enumerate(words)]
        found = measured(bound, self.output, "classes", basis, series)
        table = confusion(y.astype(int), chances.argmax(axis=0), self.law.classes)
        return replace(found, classes=words, confusion=table.tolist(), accuracy=table.trace() / bound.rows)

    def totals(self, bound: BoundModel, own: OutcomeDistribution, simulated: Array, rng: np.random.Generator) -> Totals:
        y, chances = bound.values(self.output), own.chances()
        return {
            f"the count of {self.output.name} {word}": (
                (y == k) + 0 * y,
                chances[..., k] + 0 * y,
                (simulated == k) + 0 * y,
            )
            for k, word in enumerate(self.output.levels)
        }


@dataclass(frozen=True)
class Censored:
    """An outcome of any other kind, with some values censored: known only as a lower or an upper limit."""

    exact: Amount
    times: Array  # The times at which the survival curve is evaluated.

    def details(self, made: Response, weights: Array, rows: int) -> Details:
        """The uncensored details, plus P(Y > y) and P(Y >= y) at each row's value, and its survival curve."""
        (output, law), found = (self.exact.output, self.exact.law), self.exact.details(made, weights, rows)
        own, y = made.distribution(output), made.seen.values[output.name]
        found["beyond"] = found["from"] = _average(weights, own.chance_beyond(y))
        if law.support.is_discrete or law.has_zeros:
            found["from"] = found["beyond"] + _average(weights, own.chance_of(y))
        few = resample(weights, int(np.clip(_CURVE_CELLS // rows, 20, 400)), generator(0))
        lasting = made.part(few, slice(None)).distribution(output).chance_beyond(self.times[:, None, None])
        return found | {"curve": lasting.mean(axis=1)}

    def squared_errors(self, bound: BoundModel, details: Details) -> Array:
        """Empty if any row is censored, as errors on exact values alone would favour a model that ignores the rest."""
        return np.empty(0) if bound.sides(self.exact.output).any() else self.exact.squared_errors(bound, details)

    def calibration(self, bound: BoundModel, details: Details, basis: str) -> Calibration:
        output, mean = self.exact.output, details["mean"]
        if not (side := bound.sides(output)).any():
            return self.exact.calibration(bound, details, basis)
        name = "exact values per row" if side.max() < 1 else "events per row"
        events = Series(
            name, "count", *_events(side, details["beyond"], details["from"], side.max() < 1), np.ones(bound.rows), mean
        )
        # Kaplan and Meier's curve is that of rows that were all watched from the start.
        is_truncated = self.exact.law.is_truncated
        curves = [] if is_truncated else _curves(bound.values(output), side, mean, self.times, details["curve"])
        return replace(measured(bound, output, "censored", basis, [events]), survival=curves)

    def totals(self, bound: BoundModel, own: OutcomeDistribution, simulated: Array, rng: np.random.Generator) -> Totals:
        """No model says when watching stops, so the events are set against the hazard that the rows ran up."""
        output = self.exact.output
        y, beyond = bound.values(output), own.chance_beyond(bound.values(output))
        events, hazard = _events(bound.sides(output), beyond, beyond + own.chance_of(y), not own.law.right_censored)
        hazard = np.nan_to_num(hazard + 0 * y)
        return {
            f"the count of uncensored {output.name}": (events + 0 * y, hazard, np.asarray(rng.poisson(hazard), float))
        }


Kind = Amount | Censored


def kind_of(output: Output) -> Amount:
    """The outcome kind of an output's true values, ignoring any censoring."""
    law = output.likelihood
    assert law
    return (Classes if law.family.has_classes else YesNo if law.family.is_binary else Amount)(output, law)


def kinds_in(bound: BoundModel) -> list[Kind]:
    """The outcome kind of each scored output as the rows record it, so Censored if its likelihood has censoring."""
    return [
        Censored(kind_of(o), _curve_times(bound, o, law))
        if law.conditions
        else Between(o, law)
        if law.ends
        else kind_of(o)
        for o, law in bound.model.scored
    ]


def _curve_times(bound: BoundModel, output: Output, law: Likelihood) -> Array:
    """The times for a survival curve: evenly spaced over the recorded values, and closer where those are dense."""
    if not len(y := bound.observations.known(output.name)):
        return np.empty(0)
    start, distinct = min(y.min(), 0.0) if law.support.limits[0] >= 0 else y.min(), np.unique(y)
    crowded = distinct if len(distinct) <= _TIMES else np.quantile(y, np.linspace(0, 1, _TIMES), method="lower")
    times = np.concatenate([np.linspace(start, y.max(), _TIMES // 2), crowded])
    return np.unique(np.floor(times) if law.support.is_discrete else times)


def _events(side: Array, beyond: Array, onward: Array, is_left: bool) -> tuple[Values, Values]:
    """Each row's event indicator, and its cumulative hazard, which is its expected number of events.

    The survival probability lies between `beyond` and `onward`, and the hazard is the mean of -ln of it there.
    With censoring on the left alone, time runs backwards.
    """
    if is_left:
        side, beyond, onward = -side, np.where(side, 1 - beyond, 1 - onward), 1 - beyond
    low = np.maximum(beyond, 1e-300)
    high = np.where(side > 0, low, np.where(side < 0, 1.0, onward))
    spread_out = 1 - (special.xlogy(high, high) - special.xlogy(low, low)) / np.maximum(high - low, 1e-300)
    return (side < 1) * 1.0, np.where(high - low > 1e-6 * high, spread_out, -np.log(low))


def _curves(y: Array, side: Array, mean: Array, times: Array, lasting: Array) -> list[Curve]:
    """Survival curves for all rows, then by band of prediction. Kaplan-Meier gives none under two-sided censoring."""
    if side.min() < 0 < side.max():
        return []
    parts, curves = list(bands(rounded(mean), min(_CURVES, max(len(y) // 10, 1)))), []
    for label, rows in [("all", np.arange(len(y))), *(parts if len(parts) > 1 else [])]:
        if side.max() > 0:
            actual, low, high = kaplan_meier(y[rows], side[rows] == 0, times)
        else:
            below = kaplan_meier(-y[rows], side[rows] == 0, np.nextafter(-times, -np.inf))
            actual, high, low = (1 - values for values in below)
        columns = (times, actual, low, high, lasting[:, rows].mean(axis=1))
        curves.append(Curve(label, len(rows), *(column.tolist() for column in columns)))
    return curves
