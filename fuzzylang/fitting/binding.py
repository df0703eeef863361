"""Binding models to data, so that all are scored on the same rows of the same observed values."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

import numpy as np

from fuzzylang.arrays import Array, Values
from fuzzylang.data.groupings import Key, key_column
from fuzzylang.data.labels import place
from fuzzylang.data.observations import Dropped, Observations, Selection, dropped_notes, select
from fuzzylang.data.sources import is_stack, read_table, stacked
from fuzzylang.data.table import Table, fold
from fuzzylang.diagnostics import Diagnostic, FuzzylangError, count, error, listing, raise_errors, rows_phrase, warning
from fuzzylang.diagnostics.settings import setting
from fuzzylang.fitting.faults import outcome_faults, recording, repeats, start_faults
from fuzzylang.fitting.series import FOLLOWS, linked
from fuzzylang.graph.evaluation import censoring, evaluate, known_values
from fuzzylang.model.distributions import Prior
from fuzzylang.model.expressions import Expr, Ref, references
from fuzzylang.model.families import EXPOSURE, REAL, TRIALS
from fuzzylang.model.parts import Likelihood, Model, Output, Variable
from fuzzylang.model.reading import ReadOptions
from fuzzylang.model.usage import governing, intermediates, prune_unused, unobserved


@dataclass(frozen=True, eq=False)
class BoundModel:
    """A model without unused parts and with every prior resolved, together with its rows of data."""

    model: Model
    observations: Observations

    @property
    def rows(self) -> int:
        return len(self.observations.rows)

    def on_rows(self, seen: Observations) -> "BoundModel":
        return replace(self, observations=seen)

    def subset(self, rows: Values) -> "BoundModel":
        return self.on_rows(self.observations.subset(rows))

    @property
    def columns(self) -> Array:
        """The inputs by rows. Under CORRELATED ALONG, the inputs and the outcome of the row before follow them."""
        own, earlier = self.observations.stacked(self.model.inputs), self.observations.earlier
        if not self.model.order:
            return own
        if not earlier:  # Only the outputs are wanted.
            return np.vstack([own, own, np.zeros((2, self.rows))])
        return np.vstack([own, earlier.stacked(needed_variables(self.model)), earlier.values[FOLLOWS]])

    @property
    def observed(self) -> Array:
        return self.observations.stacked([output for output, _ in self.model.scored])

    def values(self, output: Output) -> Array:
        return self.observations.values[output.name]

    def sides(self, output: Output) -> Array:
        """For each row: 1 if the output is censored on the right, -1 if on the left, and else 0."""
        assert output.likelihood
        return np.asarray(
            censoring(self.model, output.likelihood, self.observations.values) * ~np.isnan(self.values(output))
        )

    def sizes(self, output: Output) -> Array:
        """Each row's exposure, trials or weight, where the data give them, and else 1."""
        assert output.likelihood
        given = (*map(output.likelihood.argument, (EXPOSURE, TRIALS)), output.likelihood.weight)
        return self._of_the_data(next((size for size in given if size is not None), 1.0))

    def weights(self, output: Output) -> Array:
        """What turns each row's value into a total: under WEIGHTED BY its weight, and else 1."""
        return self._of_the_data((output.likelihood and output.likelihood.weight) or 1.0)

    def _of_the_data(self, size: Expr) -> Array:
        values = known_values(self.model, {}, {v.name: self.observations.values[v.name] for v in self.model.inputs})
        return np.ones(self.rows) * (evaluate(size, values) if values.keys() >= set(references(size)) else 1.0)

    def is_measured(self, output: Output) -> Values:
        """A mask of the rows whose value comes from the output's family: not empty, censored or one of its ZEROS."""
        assert output.likelihood
        y = self.values(output)
        return ~np.isnan(y) & (self.sides(output) == 0) & ((y != 0) | (output.likelihood.zeros is None))


@dataclass(frozen=True)
class Study:
    bound_models: tuple[BoundModel, ...]
    dropped: tuple[Dropped, ...] = ()
    notes: tuple[Diagnostic, ...] = ()
    files: tuple[tuple[str, str], ...] = ()  # The name and SHA-256 of each data file.
    tables: tuple[Table, ...] = ()  # The table of each bound model, while it is in memory.
    kept: Values = field(default=True, compare=False)  # Where in the tables the bound models' rows are.
    caveat: str = ""  # Where the leader's misses were found to go together, sentences that say how.

    @property
    def usage(self) -> list[str]:
        """A line for each table in memory, which says how many of its rows are used."""
        used = int(np.count_nonzero(np.bincount(np.atleast_1d(self.kept))))
        return list(dict.fromkeys(table.usage(used) for table in self.tables))


def tables_for(models: Sequence[Model], data: Any, reading: ReadOptions) -> list[Table]:
    """The table given, or else the one that each model's DATA names."""
    if is_stack(data):
        return [stacked([tables_for(models, part, reading)[0] for part in data])] * len(models)
    if data is not None:
        same = (
            m.data for m in models if m.data and isinstance(data, str | os.PathLike) and _same_file(m.data.path, data)
        )
        named = next(same, None)
        return [read_table(data, reading.over(named.reading) if named else reading)] * len(models)
    remedy = 'add a line such as DATA "file.csv", or give the data with ' + setting("data")
    raise_errors(error(f"{m.name} does not name its data", m.sources[0].name, remedy) for m in models if not m.data)
    read: dict[tuple[str, ReadOptions], Table] = {}
    tables = []
    for file in (model.data for model in models if model.data):
        key = os.path.abspath(file.path), reading.over(file.reading)
        if key not in read:
            read[key] = read_table(file.path, key[1], file.span)
        tables.append(read[key])
    return tables


def _same_file(one: os.PathLike[str], other: str | os.PathLike[str]) -> bool:
    return os.path.abspath(one) == os.path.abspath(other)


def needed_variables(model: Model) -> list[Variable]:
    return [*model.inputs, *(output for output, _ in model.scored)]


def bind(models: Sequence[Model], data: Any = None, reading: ReadOptions | None = None) -> Study:
    remedy = "add an OUTPUT for what was observed, with rules that read the derived values"
    raise_errors(error(f"{m.name} has nothing to fit", m.sources[0].name, remedy) for m in models if not m.scored)
    tables = tables_for(models, data, reading or ReadOptions())
    for model, table in zip(models, tables, strict=True):
        if len(table.rows) != len(tables[0].rows):
            sizes = [f"{t.name} ({count(len(t.rows), 'row')})" for t in (tables[0], table)]
            message = f"{models[0].name} reads {sizes[0]}, but {model.name} reads {sizes[1]}"
            remedy = f"evidences compare only on the same data: give one file with {setting('data')}"
            raise FuzzylangError(error(message, model.data.span if model.data else None, remedy))
    trimmed = [_for_table(model, table) for model, table in zip(models, tables, strict=True)]
    selection = _selected(trimmed, tables)
    consequence = "are left out" + (" for every model" if len(models) > 1 else "")
    notes = (*selection.notes, *dropped_notes(selection, tables[0].name, consequence))
    bound_models = [
        BoundModel(model, observations) for model, observations in zip(trimmed, selection.observations, strict=True)
    ]
    raise_errors(fault for bound in bound_models for fault in outcome_faults(bound.model, bound.observations))
    require_fairness(bound_models)
    files = tuple(dict.fromkeys((part.name, part.sha256) for table in tables for part in table.parts or [table]))
    settled = tuple(bound_to(bound.model, bound.observations) for bound in bound_models)
    raise_errors(fault for bound in settled for fault in start_faults(bound.model, bound.observations))
    return Study(settled, selection.dropped, notes, files, tuple(tables), selection.places)


def _selected(models: Sequence[Model], tables: Sequence[Table]) -> Selection:
    """The rows that the models are scored on, with any that are REPEATED written out."""
    selection = select([(table, needed_variables(model)) for model, table in zip(models, tables, strict=True)])
    first, *others = (repeats(*pair) for pair in zip(models, selection.observations, strict=True))
    for model in (model for model, own in zip(models[1:], others, strict=True) if not np.array_equal(first, own)):
        message = f"{models[0].name} and {model.name} disagree on how often the rows are REPEATED"
        raise FuzzylangError(error(message, model.scored[0][1].span, "give both the same, as in a shared INCLUDE"))
    if models[0].repeats is None:
        return selection
    if len(first) and not first.any():
        raise FuzzylangError(error("every row is REPEATED 0 times", tables[0].name, "check the column that it names"))
    rows = np.repeat(np.arange(len(first)), first)
    return replace(selection, observations=tuple(seen.subset(rows) for seen in selection.observations), repeats=first)


def bound_to(model: Model, observations: Observations) -> BoundModel:
    """Bind a model to checked observations. An output with no observations is unscored, and only feeds other rules."""
    hidden = {output.name for output, _ in model.scored} - observations.values.keys()
    model = _with_settled_priors(BoundModel(prune_unused(unobserved(model, hidden)), observations))
    scales, groups = observations.percent, observations.groups
    inputs = tuple(
        replace(v, percent=scales.get(v.name), groups=groups if v.is_grouping else None) for v in model.inputs
    )
    outputs = tuple(replace(v, percent=scales.get(v.name)) for v in model.outputs)
    return BoundModel(replace(model, inputs=inputs, outputs=outputs), linked(model, observations))


def on_other_rows(bound_models: Sequence[BoundModel], table: Table) -> Study:
    """The same models, priors included, with the rows of another table."""
    selection = _selected([bound.model for bound in bound_models], [table] * len(bound_models))
    notes = (*selection.notes, *dropped_notes(selection, table.name, "are left out"))
    moved = tuple(
        bound.on_rows(linked(bound.model, seen, bound.observations))
        for bound, seen in zip(bound_models, selection.observations, strict=True)
    )
    raise_errors(
        fault
        for bound in moved
        for fault in (*outcome_faults(bound.model, bound.observations), *start_faults(bound.model, bound.observations))
    )
    return Study(moved, selection.dropped, notes, (), (table,) * len(bound_models), selection.places)


def rows_in(bound_models: Sequence[BoundModel], data: Any, reading: ReadOptions) -> tuple[list[Table], Values] | None:
    """Each bound model's table and the places of the rows in use, or None if the data differ from the rows bound."""
    tables = tables_for([bound.model for bound in bound_models], data, reading)
    selection = _selected([bound.model for bound in bound_models], tables)
    is_same = all(
        np.array_equal(values, bound.observations.values[name], equal_nan=True)
        for bound, seen in zip(bound_models, selection.observations, strict=True)
        for name, values in seen.values.items()
    )
    return (tables, selection.places) if is_same else None


def key_of(bound_models: Sequence[BoundModel], data: Any, reading: ReadOptions, column: str, is_order: bool) -> Key:
    """Read a further column, of groups or of an order, for the bound rows from the data that they came from."""
    if not (found := rows_in(bound_models, data, reading)):
        message = f"{column} cannot be read, as the data no longer hold the rows that were fitted"
        raise FuzzylangError(error(message, None, f"name the data with {setting('data')}"))
    tables, kept = found
    return key_column(next((table for table in tables if table.matches(column)), tables[0]), column, kept, is_order)


def require_fairness(bound_models: Sequence[BoundModel]) -> None:
    raise_errors(fault for bound in bound_models[1:] for fault in _unfairness(bound_models[0], bound))


@dataclass(frozen=True)
class Counterpart:
    """A scored output of another model that has the same observations."""

    index: int
    mirror: float | None = None  # Where its LEVELS run the other way, its values are this minus the first model's.
    codes: tuple[int, ...] = ()  # Where its classes come in another order, the first model's code for each.

    def translated(self, values: Array) -> Array:
        """This output's row of the other model's `values`, recoded to the first model's numbering of the levels."""
        if self.codes:
            return np.asarray(np.interp(values[self.index], range(len(self.codes)), self.codes))
        return np.asarray(values[self.index] if self.mirror is None else self.mirror - values[self.index])


def counterparts(first: BoundModel, other: BoundModel) -> list[Counterpart] | None:
    """For each scored output of `first`, which of `other`'s has the same observations."""
    theirs = other.observed
    found: list[Counterpart] = []
    if first.observed.shape != theirs.shape:
        return None
    for ours, y in zip(first.model.scored, first.observed, strict=True):
        free = [k for k in range(len(theirs)) if all(k != twin.index for twin in found)]
        candidates = [Counterpart(k) for k in free]
        candidates += [Counterpart(k, mirror) for k in free if (mirror := _mirror(ours, other.model.scored[k]))]
        candidates += [Counterpart(k, codes=codes) for k in free if (codes := _codes(ours, other.model.scored[k]))]
        twins = [twin for twin in candidates if np.allclose(twin.translated(theirs), y, 1e-12, 0, equal_nan=True)]
        if not twins:
            return None
        found.append(twins[0])
    return found


def aligned(first: BoundModel, other: BoundModel, values: Array) -> Array:
    """Means or outcomes of `other` (outputs by rows), put in the order and the coding of `first`'s outputs."""
    twins = counterparts(first, other)
    assert twins is not None
    return np.array([twin.translated(values) for twin in twins])


def _share_words(one: Output, other: Output) -> bool:
    """Whether both outputs read the same column of words. One with no LEVELS may read them as yes and no."""
    columns = {tuple(map(fold, references(output.column))) for output in (one, other)}
    return bool(one.levels or other.levels) and len(columns) == 1


def _mirror(*pair: tuple[Output, Likelihood]) -> float | None:
    """The sum of a level's code and its reversed code, if reversing the LEVELS keeps the support; else None."""
    (one, our_law), (other, their_law) = pair
    if not _share_words(one, other):
        return None
    if our_law.family.is_binary and their_law.family.is_binary:
        return 1.0
    is_symmetric = our_law.family.support == their_law.family.support == REAL
    return max(len(one.levels), len(other.levels)) - 1.0 if is_symmetric else None


def _codes(*pair: tuple[Output, Likelihood]) -> tuple[int, ...]:
    """The first output's code for each level of the second, if both likelihoods give each level a probability."""
    by_word = all(law.family.has_words for _, law in pair)
    if not (by_word and _share_words(pair[0][0], pair[1][0])):
        return ()
    return _places(pair[0][0], pair[1][0])


def _places(ours: Output, theirs: Output) -> tuple[int, ...]:
    return tuple(-1 if (k := place(word, ours.levels)) is None else k for word in theirs.levels)


def _for_table(model: Model, table: Table) -> Model:
    """The pruned model, with no likelihood for an output that only feeds another and has no column in the table."""
    read = intermediates(model)
    hidden = [
        output
        for output, likelihood in model.scored
        if output.name in read and not likelihood.stated and output.column == Ref(output.name)
        if not table.matches(output.name)
    ]
    remedy = "if it was observed, name its column with FROM"
    chained = [output for output in hidden if output.name not in governing(model)]
    notes = [warning(f"{o.name} has no column, so it only passes on its rules", o.span, remedy) for o in chained]
    return prune_unused(replace(unobserved(model, {o.name for o in hidden}), warnings=(*model.warnings, *notes)))


def _unfairness(first: BoundModel, other: BoundModel) -> Iterator[Diagnostic]:
    """Errors that say why the evidences of two bound models would not be comparable."""
    names = first.model.name, other.model.name
    twins = counterparts(first, other)
    if twins is None and (renumbered := list(_renumbered(first, other))):
        yield from renumbered
    elif twins is None:
        ones, twos = (
            f"{listing((o.name for o, _ in c.model.scored), 'and')} from {c.observations.source}"
            for c in (first, other)
        )
        message = f"{names[0]} explains {ones}, and {names[1]} explains {twos}: the observed values differ"
        remedy = "evidences compare only on the same outcomes; for a log scale use lognormal, not FROM log(...)"
        yield error(message, other.model.scored[0][0].span, remedy)
    for (output, ours), twin in zip(first.model.scored, twins or (), strict=False):
        theirs = other.model.scored[twin.index][1]
        kinds = ["a probability" if law.family.support.is_discrete else "a density" for law in (ours, theirs)]
        if kinds[0] != kinds[1]:
            message = (
                f"{names[0]} gives {output.name} {kinds[0]} ({ours.family}) and "
                f"{names[1]} gives it {kinds[1]} ({theirs.family}), which cannot be compared"
            )
            yield error(message, theirs.span, "use families for counts in both, or families for measurements in both")
        elif not ours.family.support.is_discrete and ours.has_zeros != theirs.has_zeros:
            with_zeros, without = names if ours.has_zeros else names[::-1]
            message = f"{with_zeros} gives a zero {output.name} a probability, and {without} gives it a density"
            yield error(message, theirs.span, "those cannot be compared: write ZEROS in both, or in neither")
        one, two = recording(first.model, ours, first.observations), recording(other.model, theirs, other.observations)
        for word, keyword in (("censored", "CENSORED WHEN"), ("truncated", "TRUNCATED")):
            differs = (one[word] != two[word]).any(axis=0) & ~np.isnan(first.observations.values[output.name])
            if differs.any():
                rows = rows_phrase(first.observations.rows[differs].tolist())
                message = f"{names[0]} and {names[1]} disagree on whether {output.name} is {word} in {rows}"
                yield error(message, theirs.span, f"give both the same {keyword}, for example in a shared INCLUDE")


def _renumbered(first: BoundModel, other: BoundModel) -> Iterator[Diagnostic]:
    """Errors for each column of words that the two models code as different numbers."""
    for (ours, _), (theirs, _) in product(first.model.scored, other.model.scored):
        if _share_words(ours, theirs) and _places(ours, theirs) != tuple(range(len(ours.levels))):
            one, two = (f"LEVELS {listing(o.levels)}" if o.levels else "no LEVELS" for o in (ours, theirs))
            message = (
                f"{first.model.name} gives {ours.name} {one}, and {other.model.name} gives it {two}: "
                "the words count as 0, 1, 2 in that order, so the two explain different numbers"
            )
            yield error(message, theirs.span, "list the same LEVELS in the same order in both")


def _with_settled_priors(bound: BoundModel) -> Model:
    parameters = []
    for parameter in bound.model.parameters:
        prior = parameter.prior
        if prior.relative_to:
            span = float(np.ptp(bound.observations.known(prior.relative_to)))
            if span == 0:
                message = f"every observed {prior.relative_to} is the same, so nothing sets the scale of its noise"
                raise FuzzylangError(error(message, parameter.span, "give it a range, or write a prior for the noise"))
            prior = Prior(prior.distribution, tuple(argument * span for argument in prior.arguments))
        parameters.append(replace(parameter, prior=prior))
    return replace(bound.model, parameters=tuple(parameters))
