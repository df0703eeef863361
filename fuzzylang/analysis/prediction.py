"""Predictions for new rows, averaged over parameters and over models."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fuzzylang.arrays import Values
from fuzzylang.comparison.ranking import Ranked, Ranking
from fuzzylang.data.observations import Observations, dropped_notes, select
from fuzzylang.data.table import Table
from fuzzylang.diagnostics import Diagnostic, FuzzylangError, count, error, rows_phrase, warning
from fuzzylang.fitting.cases import aligned, argument_faults
from fuzzylang.fitting.fit import posterior_draws
from fuzzylang.fitting.predictive import is_swayed, predictive, row_chunks
from fuzzylang.sampling.interface import generator

DRAWS = 4000
UNCOVERED, INCOMPLETE, SWAYED = "no rule fires", "an input is missing", "a few draws decide the mean"


@dataclass(frozen=True)
class Prediction:
    weights: dict[str, float]  # Of the models in the mixture.
    columns: dict[str, list[object]]  # The new ones, with a cell for every row of the table.
    notes: tuple[Diagnostic, ...]


def predict(ranking: Ranking, table: Table, level: float, seed: int) -> Prediction:
    shares = {model: round(model.probability * DRAWS) for model in ranking.models if model.probability * DRAWS > 0.5}
    if not shares:
        raise FuzzylangError(
            error("no model makes the data possible, so none can predict", None, "run compare to see why")
        )
    selection = select([(table, model.case.model.inputs) for model in shares])
    notes = [*selection.notes, *dropped_notes(selection, table.name, "have no prediction")]
    faults = [
        fault
        for model, seen in zip(shares, selection.observations, strict=True)
        for output, likelihood in model.case.model.scored
        for fault in argument_faults(model.case.model, output, likelihood, seen)
    ]
    if faults:
        raise FuzzylangError(*faults)
    rng, rows = generator(seed, 2), int(selection.kept.sum())
    parts = [
        _summaries(shares, [seen.subset(chunk) for seen in selection.observations], level, rng)
        for chunk in row_chunks(rows, DRAWS)
    ]
    figures = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    uncovered, swayed = figures.pop(UNCOVERED), figures.pop(SWAYED)
    if uncovered.any():
        where = rows_phrase(selection.observations[0].rows[uncovered].tolist())
        message = f"no rule fires on {count(int(uncovered.sum()), 'new row')}, which get the default value: {where}"
        notes.append(warning(message, table.name, "do not rely on them; add a rule for such cases"))
    if swayed.any():
        where = rows_phrase(selection.observations[0].rows[swayed].tolist())
        message = f"a few extreme draws decide the mean in {where}, so it will vary with the seed"
        remedy = "go by the intervals; more data, or narrower priors on the noise and the slopes, would steady it"
        notes.append(warning(message, table.name, remedy))
    remarks = np.select([uncovered & swayed, uncovered, swayed], [f"{UNCOVERED}; {SWAYED}", UNCOVERED, SWAYED], "")
    columns: dict[str, list[object]] = {}
    for name, values in (*figures.items(), ("note", remarks)):
        cells = np.full(len(table.rows), INCOMPLETE if name == "note" else None, dtype=object)
        cells[selection.kept] = values.tolist()
        while table.matches(name):
            name = f"predicted_{name}"
        columns[name] = cells.tolist()
    return Prediction({model.name: model.probability for model in shares}, columns, tuple(notes))


def _summaries(
    shares: dict[Ranked, int], observations: Sequence[Observations], level: float, rng: np.random.Generator
) -> dict[str, Values]:
    """The columns for some rows, and under UNCOVERED and SWAYED whether each row needs that note."""
    leader = next(iter(shares)).case
    means, outcomes, covered = [], [], []
    for (model, draws), seen in zip(shares.items(), observations, strict=True):
        made = predictive(model.case, posterior_draws(model, draws), seen)
        means.append(aligned(leader, model.case, made.means))
        undefined = ~np.isfinite(means[-1]).all(axis=(0, 1))
        if any(law.family.support.is_discrete for _, law in model.case.model.scored):
            undefined |= (np.abs(means[-1]) > 1e18).any(axis=(0, 1))  # NumPy cannot draw such counts.
        if undefined.any():
            message = f"{model.name} has no finite prediction in {rows_phrase(seen.rows[undefined].tolist())}"
            raise FuzzylangError(error(message, seen.source, "those inputs are outside what its formula can take"))
        outcomes.append(aligned(leader, model.case, made.observe(rng)))
        covered.append(made.covered)
    ends = [(1 - level) / 2, (1 + level) / 2]
    mixed = np.hstack(means)
    columns = {UNCOVERED: np.concatenate(covered).mean(axis=0) < 0.5, SWAYED: is_swayed(mixed)}
    for (output, law), mean, outcome in zip(leader.model.scored, mixed, np.hstack(outcomes), strict=True):
        stem = f"{output.name}_{'probability' if law.family.is_binary else 'mean'}"
        if law.family.is_binary and output.levels:
            columns[f"{output.name}_{output.levels[0]}_probability"] = 1 - mean.mean(axis=0)
            stem = f"{output.name}_{output.levels[1]}_probability"
        columns[stem] = mean.mean(axis=0)
        columns[f"{stem}_low"], columns[f"{stem}_high"] = np.quantile(mean, ends, axis=0)
        if not law.family.is_binary:
            columns[f"{output.name}_low"], columns[f"{output.name}_high"] = np.quantile(
                outcome, ends, axis=0, method="inverted_cdf"
            )
    return columns
