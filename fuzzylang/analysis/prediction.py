"""Predictions for new rows and for their totals, averaged over parameters and over models."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from fuzzylang.analysis.outcome_kinds import Columns, Quantity, interval_columns, kind_of, mean_columns
from fuzzylang.arrays import Array, Values
from fuzzylang.comparison.comparing import Settings
from fuzzylang.comparison.number_format import percent
from fuzzylang.comparison.ranking import Ranked, Ranking
from fuzzylang.data.cells import is_empty
from fuzzylang.data.labels import group_codes, place
from fuzzylang.data.observations import Observations
from fuzzylang.data.table import Table, fold
from fuzzylang.diagnostics import (
    Diagnostic,
    FuzzylangError,
    count,
    error,
    listing,
    number,
    raise_errors,
    rows_phrase,
    warning,
)
from fuzzylang.diagnostics.layout import paragraph
from fuzzylang.diagnostics.settings import SettingError, setting
from fuzzylang.fitting.binding import BoundModel, Counterpart, counterparts, needed_variables
from fuzzylang.fitting.faults import argument_faults, repeats, start_faults
from fuzzylang.fitting.new_rows import NewRows, beyond_the_data, in_new_group, new_rows
from fuzzylang.fitting.predictive import Predictive, Response, is_swayed, joint_chunks, row_chunks
from fuzzylang.fitting.series import ahead
from fuzzylang.model.expressions import references
from fuzzylang.model.families import COUNTS
from fuzzylang.model.parts import Likelihood, Model, Output
from fuzzylang.model.usage import ancestors
from fuzzylang.sampling.interface import generator

T = TypeVar("T")


@dataclass(frozen=True)
class Forecast:
    """The posterior predictive draws of one output on some rows."""

    output: Output
    law: Likelihood | None  # None for a derived value.
    quantities: dict[str, Quantity]  # By word. The output's own value is under "".
    events: dict[str, Array]  # The chances of a zero, and of passing some values.


def has_tails(law: Likelihood) -> bool:
    return not law.family.has_words and law.family.log_tail is not None


def forecasts(
    leader: Model,
    models: Sequence[Predictive],
    all_twins: Sequence[Sequence[Counterpart]],
    observations: Sequence[Observations],
    beyond: Sequence[float],
    rng: np.random.Generator,
) -> tuple[list[Forecast], Array]:
    """Each output's forecast, pooled over the models, and for each row the share of the draws in which rules fire.

    The derived values of the first model follow.
    """
    parts, covered, derived = [], [], []
    for predictive, twins, seen in zip(models, all_twins, observations, strict=True):
        made = predictive.on_rows(seen)
        means, outcomes = _finite_means(made), made.sample(rng)
        parts.append([_forecast(leader, k, made, twin, means, outcomes, beyond) for k, twin in enumerate(twins)])
        covered.append(made.covered)
        for output in made.model.derived if predictive is models[0] else ():
            derived.append(Forecast(output, None, {"": Quantity(*[made.values[output.name]] * 2)}, {}))
    return [*map(_mixed, zip(*parts, strict=True)), *derived], np.concatenate(covered).mean(axis=0)


def _finite_means(made: Response) -> Array:
    means, seen = np.array([each.mean() for each in made.conditional]), made.seen
    undefined = ~np.isfinite(means).all(axis=(0, 1))
    if any(law.family.support.is_discrete for _, law in made.model.scored):
        undefined |= (np.abs(means) > 1e18).any(axis=(0, 1))  # NumPy cannot draw such counts.
    if undefined.any():
        message = f"{made.model.name} has no finite prediction in {rows_phrase(seen.rows[undefined].tolist())}"
        raise FuzzylangError(error(message, seen.source, "those inputs are outside what its formula can take"))
    return means


def _forecast(
    leader: Model,
    k: int,
    made: Response,
    twin: Counterpart,
    means: Array,
    outcomes: Array,
    beyond: Sequence[float],
) -> Forecast:
    (output, law), (their_output, their_law) = leader.scored[k], made.model.scored[twin.index]
    theirs = made.conditional[twin.index]
    if law.family.has_words:
        size = (their_law if their_law.family.has_words else law).classes or 2
        words = _words(output, their_output, twin, size)
        if their_law.family.is_binary:
            chances = np.array([1 - means[twin.index], means[twin.index]])
        elif their_law.family.has_words:
            chances = np.moveaxis(theirs.chances(), -1, 0)
        else:
            chances = np.array([theirs.chance_of(code) for code in range(size)])
        found = {word: Quantity(chances[j], 1.0 * (outcomes[twin.index] == j)) for j, word in enumerate(words)}
        return Forecast(output, law, {word: q for word, q in found.items() if word is not None}, {})

    def chance_beyond(value: float) -> Values:
        return theirs.chance_beyond(value) if twin.mirror is None else 1 - theirs.chance_beyond(twin.mirror - value)

    events = {"zero": theirs.chance_of(0)} if law.has_zeros or law.family.support == COUNTS else {}
    events |= {f"beyond_{number(value, 15)}": chance_beyond(value) for value in beyond}
    return Forecast(output, law, {"": Quantity(twin.translated(means), twin.translated(outcomes))}, events)


def _words(ours: Output, theirs: Output, twin: Counterpart, size: int) -> list[str | None]:
    """The leader's name for each class of another model. For an unlabelled binary output, yes is "" and no is None."""
    columns = {tuple(map(fold, references(output.column))) for output in (ours, theirs)}
    places = [place(word, ours.levels) for word in theirs.levels]
    if len(columns) == 1 and any(k is not None for k in places):
        return [word if k is None else ours.levels[k] for word, k in zip(theirs.levels[:size], places, strict=False)]
    names = dict(enumerate(ours.levels)) or {1: ""}
    return [names.get(int(code)) for code in replace(twin, index=0).translated(np.arange(size, dtype=float)[None])]


def _mixed(parts: Sequence[Forecast]) -> Forecast:
    """One forecast that pools the draws of several models. A model gives probability 0 to a class that it lacks."""
    if len(parts) == 1:
        return parts[0]
    quantities = {}
    for word in dict.fromkeys(word for part in parts for word in part.quantities):
        zeros = (np.zeros(next(iter(part.quantities.values())).means.shape) for part in parts)
        each = [part.quantities.get(word, Quantity(none, none)) for part, none in zip(parts, zeros, strict=True)]
        quantities[word] = Quantity(np.vstack([q.means for q in each]), np.vstack([q.outcomes for q in each]))
    events = {name: np.vstack([part.events[name] for part in parts]) for name in parts[0].events}
    return replace(parts[0], quantities=quantities, events=events)


DRAWS, _FEWEST_DRAWS = 4000, 500
_MOST_CELLS = 100_000_000  # Draws times rows, while that leaves enough draws.
UNCOVERED, SWAYED, NEW_GROUP = "no rule fires", "a few draws decide the mean", "a new group"
BEYOND = "beyond the data"
_FEW_UNRECORDED = 0.1
_MOST_TOTALS = 1000  # Each holds all its draws.


@dataclass(frozen=True)
class Prediction:
    weights: dict[str, float]  # Of the models in the mixture.
    columns: dict[str, list[object]]  # The new ones, with a cell for every row of the table or for every total.
    notes: tuple[Diagnostic, ...]
    used: int  # Rows of the table that have a prediction.

    def summary(self, level: float, source: "Ranking | Unfitted") -> str:
        """Which models predict, and the ranking's verdict. A share is shown only where the ranking shows it."""
        if isinstance(source, Unfitted):
            return f"Predicted by the priors of {source.name}, before any data, with {100 * level:g}% intervals."
        shares = {model.name: model.probability for model in source.models}
        names = (name + ("" if math.isnan(shares[name]) else f" ({percent(shares[name])})") for name in self.weights)
        text = f"Predicted by {listing(names, 'and')}, with {100 * level:g}% intervals. {source.verdict}"
        return "\n".join(paragraph(text.strip()))


class Unfitted:
    """A model as a fit to no rows, whose posterior is its prior."""

    probability_among_models = 1.0

    def __init__(self, model: Model, seed: int) -> None:
        if model.order:
            remedy = "remove it, or fit the model to the rows that come before"
            raise FuzzylangError(
                error("a prior has no misses for CORRELATED ALONG to carry", model.scored[0][1].span, remedy)
            )
        nothing = {variable.name: np.zeros(0) for variable in needed_variables(model)}
        self.name, self.bound, self._seed = model.name, BoundModel(model, Observations("", np.zeros(0), nothing)), seed

    def predictive(self, draws: int) -> Predictive:
        return Predictive.prior(self.bound.model, 2 ** draws.bit_length(), self._seed).first(draws)


class _Mixture:
    """The model average: draws in proportion to each model's probability, on the rows that all of them can predict."""

    def __init__(self, source: Ranking | Unfitted, table: Table, settings: Settings, is_total: bool = False) -> None:
        self._draws = int(np.clip(_MOST_CELLS // len(table.rows), _FEWEST_DRAWS, DRAWS))
        given: Sequence[Ranked | Unfitted] = source.models if isinstance(source, Ranking) else [source]
        models = [model for model in given if model.probability_among_models * self._draws > 0.5]
        if not models:
            message = "no model makes the data possible, so none can predict"
            raise FuzzylangError(error(message, None, "run compare to see why"))
        self.weights = {model.name: model.probability_among_models for model in models}
        self._models = [model.predictive(round(model.probability_among_models * self._draws)) for model in models]
        self.leader, self._settings = models[0].bound, settings
        self._twins = [counterparts(self.leader, model.bound) or [] for model in models]
        self.new: NewRows = new_rows([model.bound.model for model in models], table)
        pairs = [(model.bound, seen) for model, seen in zip(models, self.new.observations, strict=True)]
        raise_errors(
            fault for c, seen in pairs for scored in c.model.scored for fault in argument_faults(c.model, *scored, seen)
        )
        raise_errors(fault for bound, seen in pairs for fault in start_faults(bound.model, seen))
        self.places = np.flatnonzero(self.new.kept)  # Of each predicted row in the table.
        if is_total and not any(
            np.isnan(pairs[0][1].values[name]).all() for name in references(self.leader.model.repeats)
        ):
            rows = np.repeat(np.arange(len(self.places)), repeats(self.leader.model, pairs[0][1]))
            self.places, pairs = self.places[rows], [(bound, seen.subset(rows)) for bound, seen in pairs]
        self._seen = [ahead(bound.model, seen, bound.observations) for bound, seen in pairs]
        is_new = np.any([in_new_group(*pair) for pair in pairs], axis=0)
        # By note, which rows need it. They are filled in as the rows are drawn.
        self.flags = {UNCOVERED: np.zeros_like(is_new), SWAYED: np.zeros_like(is_new), NEW_GROUP: is_new}
        self.flags[BEYOND] = np.any([beyond_the_data(*pair) for pair in pairs], axis=0)

    def stretches(
        self, summarise: Callable[[slice, list[Forecast]], T], beyond: Sequence[float] = (), jointly: bool = False
    ) -> Iterator[T]:
        """A summary of the forecasts for each stretch of rows. Each has its own random stream, for any thread."""

        def work(k: int, rows: slice) -> T:
            seen, rng = [each.subset(rows) for each in self._seen], generator(self._settings.seed, 2, *[k][:k])
            made, covered = forecasts(self.leader.model, self._models, self._twins, seen, beyond, rng)
            self.flags[UNCOVERED][rows] = covered < 0.5
            if means := [
                q.means for each in made if each.law and not each.law.classes for q in each.quantities.values()
            ]:
                self.flags[SWAYED][rows] = is_swayed(np.array(means))
            return summarise(rows, made)

        draws = self._draws * (max(law.classes for _, law in self.leader.model.scored) or 1)
        chunks = list(joint_chunks(self._seen, draws) if jointly else row_chunks(len(self._seen[0].rows), draws))
        return self._settings.runner.on_threads(work, range(len(chunks)), chunks)

    def weights_of(self, output: Output, rows: slice) -> Array:
        return self.leader.on_rows(self._seen[0].subset(rows)).weights(output)

    def notes(self) -> Iterator[Diagnostic]:
        yield from self.new.notes
        seen = self._seen[0]
        found = {note: seen.rows[flags].tolist() for note, flags in self.flags.items()}
        if rows := found[UNCOVERED]:
            message = (
                f"no rule fires on {count(len(rows), 'new row')}, which get the default value: {rows_phrase(rows)}"
            )
            yield warning(message, seen.source, "do not rely on them; add a rule for such cases")
        if rows := found[SWAYED]:
            message = f"a few extreme draws decide the mean in {rows_phrase(rows)}, so it will vary with the seed"
            remedy = "go by the intervals; more data, or narrower priors on the noise and the slopes, would steady it"
            yield warning(message, seen.source, remedy)
        if rows := found[BEYOND]:
            message = f"an input lies beyond all the fitted rows in {rows_phrase(rows)}"
            remedy = (
                "the intervals do not allow for that; under CLAMP, a value past the range counts as its nearest end"
            )
            yield warning(message, seen.source, remedy)
        if rows := found[NEW_GROUP]:
            message = f"the fit does not know the group of {rows_phrase(rows)}, so the intervals allow for any group"
            remedy = "a row that names no group counts as a group of its own; name a fitted group to use its offset"
            yield warning(message, seen.source, remedy)


def predict(
    source: Ranking | Unfitted, table: Table, level: float, settings: Settings, beyond: Sequence[float] = ()
) -> Prediction:
    mixture = _Mixture(source, table, settings)
    if beyond and not any(has_tails(law) for _, law in mixture.leader.model.scored):
        raise SettingError(f"{setting('beyond')} is for measurements and counts; each class has its chance without it")
    parts = list(
        mixture.stretches(
            lambda _, made: [c for each in made for c in _columns(mixture.leader.model, each, level)], beyond
        )
    )
    columns: dict[str, list[object]] = {}

    def add(name: str, cells: Values, values: Sequence[object]) -> None:
        cells[mixture.new.kept] = values
        while table.matches(name) or name in columns:
            name = f"predicted_{name}"
        columns[name] = cells.tolist()

    for pieces in zip(*parts, strict=True):
        add(pieces[0][0], np.full(len(table.rows), None), np.concatenate([values for _, values in pieces]).tolist())
    flags = zip(*mixture.flags.values(), strict=True)
    remarks = ["; ".join(note for note, flag in zip(mixture.flags, row, strict=True) if flag) for row in flags]
    add("note", mixture.new.reasons.copy(), remarks)
    return Prediction(mixture.weights, columns, tuple(mixture.notes()), int(mixture.new.kept.sum()))


def _columns(model: Model, forecast: Forecast, level: float) -> Columns:
    if forecast.law is None:
        draws = forecast.quantities[""].means
        is_sure = ancestors(model, [forecast.output.name]).isdisjoint(model.parameter_names)
        yield from [(forecast.output.name, draws[0])] if is_sure else mean_columns(forecast.output.name, draws, level)
        return
    yield from kind_of(forecast.output).columns(forecast.quantities, level)
    for event, draws in forecast.events.items():
        yield from mean_columns(f"{forecast.output.name}_{event}_probability", draws, level)


def totals(source: Ranking | Unfitted, table: Table, level: float, settings: Settings, by: str | None) -> Prediction:
    """Predicted totals of all rows, or for each value of `by`. Rows share each draw, so their errors do not cancel."""
    names, places = _divisions(table, by)
    mixture, sums = _Mixture(source, table, settings, is_total=True), dict[str, Array]()
    partial = _partial_outcomes(source) if isinstance(source, Ranking) else {}
    kept, divisions = mixture.new.kept, places[mixture.places]

    def summed(rows: slice, made: list[Forecast]) -> dict[str, Array]:
        members = 1.0 * (divisions[rows, None] == np.arange(len(names)))
        found = {}
        for each in (each for each in made if each.law and each.output.name not in partial):
            weighted = members * mixture.weights_of(each.output, rows)[:, None]
            for word, q in each.quantities.items():
                stem = "_".join(filter(None, (each.output.name, word, "total")))
                found[stem] = np.array([q.means @ weighted, q.outcomes @ weighted])
        return found

    for part in mixture.stretches(summed, jointly=True):
        sums = {stem: sums.get(stem, 0.0) + own for stem, own in part.items()}
    counted, left_out = (np.bincount(places[rows], minlength=len(names)) for rows in (mixture.places, ~kept))
    columns: dict[str, list[object]] = {"rows": counted.tolist(), "rows_left_out": left_out.tolist()}
    for stem, (means, outcomes) in sums.items():
        figures = (
            *mean_columns(f"{stem}_mean", means, level),
            *interval_columns(stem, outcomes, level, is_observed=True),
        )
        columns |= {
            name: [float(x) if n else None for x, n in zip(values, counted, strict=True)] for name, values in figures
        }
    if by is not None:
        columns = {f"by_{by}" if by in columns else by: names, **columns}
    return Prediction(mixture.weights, columns, (*mixture.notes(), *partial.values()), int(mixture.new.kept.sum()))


def _partial_outcomes(ranking: Ranking) -> dict[str, Diagnostic]:
    """The outcomes that have no total, as only some rows have them, and why. It raises an error if that is all of them.

    A few rows that lack a model's one outcome are taken to be unrecorded, like those that lack an input.
    """
    bound, found = ranking.models[0].bound, {}
    for output, _ in bound.model.scored:
        reasons = {fold(f"no value for {column}") for column in references(output.column)}
        dropped = sum(len(entry.rows) for entry in ranking.study.dropped if fold(entry.reason) in reasons)
        empty = int(np.isnan(bound.values(output)).sum()) + dropped * (dropped > _FEW_UNRECORDED * bound.rows)
        if empty:
            message = f"there is no total of {output.name}, which was empty in {count(empty, 'row')} of the data"
            remedy = (
                "the fit cannot say which new rows will have one. If an empty cell means none, write 0 there and add "
                "ZEROS ?; if it means unknown, remove those rows and fit again"
            )
            found[output.name] = warning(message, output.span, remedy)
    if len(found) == len(bound.model.scored):
        raise FuzzylangError(*(error(note.message, note.place, note.remedy) for note in found.values()))
    return found


def _divisions(table: Table, by: str | None) -> tuple[list[object], Values]:
    """The distinct values of the column `by` in order of appearance, and each row's index among them."""
    if by is None:
        return [None], np.zeros(len(table.rows), int)
    column = table.find(by, None)
    codes = np.nan_to_num(group_codes(table, column)[0], nan=-1.0)
    _, firsts, places = np.unique(codes, return_index=True, return_inverse=True)
    if len(firsts) > _MOST_TOTALS:
        message = f"{by} has {len(firsts):,} different values, and the limit for totals is {_MOST_TOTALS:,}"
        raise FuzzylangError(error(message, table.place(column), "add a column that puts them in bands"))
    cells = (table.columns[column][first] for first in np.sort(firsts))
    names = [None if is_empty(cell) else cell.item() if isinstance(cell, np.generic) else cell for cell in cells]
    return names, np.argsort(np.argsort(firsts))[places]
