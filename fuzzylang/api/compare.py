"""Fitting one model, ranking several, and reading either from a file."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from fuzzylang.analysis.criteria import criteria as other_criteria
from fuzzylang.analysis.folds import at_random, by_group, forward
from fuzzylang.api.arguments import (
    FilePath,
    ModelOrPath,
    SamplingOptions,
    as_list,
    data_and_reading,
    require_within,
    settings_from,
    with_rules,
)
from fuzzylang.api.comparisons import Contenders, obtain, opened
from fuzzylang.api.fits import Comparison, Fit, Fitted, Ranking, comparison_of
from fuzzylang.api.monitor import announce
from fuzzylang.api.results import Result
from fuzzylang.comparison.fit_status import warn_unless_ok
from fuzzylang.comparison.ranking_table import Incomplete
from fuzzylang.data.groupings import Key
from fuzzylang.data.sources import read_table
from fuzzylang.data.table import MOST_ROWS
from fuzzylang.diagnostics.settings import SettingError, setting
from fuzzylang.files.ledger import one_run
from fuzzylang.fitting.binding import key_of, rows_in
from fuzzylang.fitting.checkpoints import Checkpoints
from fuzzylang.sampling.samplers import Nestle


@one_run()
def fit(
    model: ModelOrPath,
    data: Any = None,
    *,
    seed: int = 0,
    precision: float | None = None,
    sampler: str | Nestle = "compiled",
    time_limit: float | None = None,
    jobs: int | None = None,
    executor: Executor | None = None,
) -> Fit:
    """One model's evidence and posterior. `data` is a path, a dict of arrays or a DataFrame; by default its DATA."""
    settings = settings_from(
        SamplingOptions(
            seed=seed, precision=precision, sampler=sampler, time_limit=time_limit, jobs=jobs, executor=executor
        )
    )
    comparison = obtain(with_rules(model), {"data": data}, settings)
    return Fit(comparison.ranking.models[0], comparison)


@one_run()
def compare(
    models: Contenders,
    data: Any = None,
    *,
    priors: Mapping[str, float] | None = None,
    baselines: bool = True,
    criteria: bool = False,
    folds: int | Literal["loo"] | None = None,
    fold_by: str | None = None,
    forward_by: str | None = None,
    test: Any = None,
    sequence_by: str | None = None,
    seed: int = 0,
    precision: float | None = None,
    sampler: str | Nestle = "compiled",
    time_limit: float | None = None,
    jobs: int | None = None,
    executor: Executor | None = None,
    progress: Callable[[int, int, dict[str, str]], None] | None = None,
) -> Ranking:
    """Rank models, or fits of them, by their evidence on the same rows.

    Given fits and `data`, it fits their models to that data, and says what changed. A list of data is stacked.
    `priors` gives prior weights by model name. `criteria` adds AIC, BIC, the Occam factor and cross-validation in
    so many `folds`, and `test` adds scores on independent rows. The folds keep each group of the column `fold_by`
    whole, or go forward in the order of `forward_by`. Any of those implies `criteria`. `sequence_by` follows the
    evidence as rows arrive in the order of a column. Fits hold only the columns that their models read, so a named
    column comes from `data`, or else from their DATA.

    `progress` is called many times a second with the tasks done, their number, and the stage of each one in hand.
    """
    settings = settings_from(
        SamplingOptions(
            seed=seed, precision=precision, sampler=sampler, time_limit=time_limit, jobs=jobs, executor=executor
        )
    )
    if progress:
        runner = replace(settings.runner, watch=lambda now: progress(now.done, now.total, dict(now.stages)))
        settings = replace(settings, runner=runner)
    if folds != "loo":
        require_within("folds", folds, 2, MOST_ROWS)
    if fold_by is not None and forward_by is not None:
        raise SettingError(f"give either {setting('fold_by')} or {setting('forward_by')}, not both")
    table = None if test is None else read_table(*data_and_reading(test))
    items, columns = as_list(models), (fold_by, forward_by, sequence_by)
    settings = replace(settings, orders=tuple(str(name) for name in (forward_by, sequence_by) if name is not None))
    to_fit = None if any(name is not None for name in columns) and _are_fitted_to(items, data) else data
    comparison = obtain(items, {"data": to_fit, "priors": priors}, settings, baselines, refit=True)
    ranking = comparison.ranking

    def key(name: str | None, is_order: bool) -> Key | None:
        bound_models = [model.bound for model in ranking.models]
        return None if name is None else key_of(bound_models, *data_and_reading(data), str(name), is_order)

    groups, times, arrivals = key(fold_by, False), key(forward_by, True), key(sequence_by, True)
    if criteria or folds or table or groups or times:
        if groups:
            folding = by_group(groups, folds, settings.seed)
        else:
            folding = forward(times, folds) if times else at_random(ranking.rows, folds, settings.seed)
        comparison = replace(comparison, criteria=other_criteria(ranking, settings, folding, table))
        if table and comparison.criteria:
            announce(table.usage(comparison.criteria.test_rows or 0))
    if arrivals:
        from fuzzylang.analysis.sequence import evidence_sequence

        comparison = replace(comparison, sequence=evidence_sequence(ranking, arrivals, settings))
    return Ranking(comparison)


def incomplete(checkpoints: Checkpoints) -> Result | None:
    """The models that a comparison had finished when it was stopped, if there are any."""
    fits = {job.bound.model.name: fit for job, fit in checkpoints.fits.items() if job.keeps_runs}  # Not the baselines.
    finished = sorted(filter(None, fits.values()), key=lambda fit: -fit.log_evidence)
    found = Incomplete(finished, [name for name, fit in fits.items() if not fit])
    return Result(found.blocks(), found.json()) if finished else None


def _are_fitted_to(items: Sequence[object], data: Any) -> bool:
    """Whether all items are fits in memory of exactly the rows in `data`, which then only supplies a column."""
    fits = [item for item in items if isinstance(item, Fitted)]
    bound_models = [model.bound for item in fits for model in comparison_of(item).ranking.models]
    source, reading = data_and_reading(data)
    return source is not None and 0 < len(fits) == len(items) and rows_in(bound_models, source, reading) is not None


@one_run()
def load_fit(path: FilePath) -> Fit | Ranking:
    """The fit or the ranking that was saved in a file."""
    ranking, origin, is_fit = opened(Path(path))
    warn_unless_ok(ranking.models)
    comparison = Comparison(ranking, origin)
    return Fit(ranking.models[0], comparison) if is_fit else Ranking(comparison)
