"""Fitting one model, ranking several, and reading either from a file."""

from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from fuzzylang.api.arguments import FilePath, ModelOrPath, data_and_reading, require_within, with_rules
from fuzzylang.api.comparisons import Contenders, obtain
from fuzzylang.api.fits import Comparison, Fit, Ranking
from fuzzylang.api.options import SamplingOptions, settings_from
from fuzzylang.comparison.doubts import warn_unless_ok
from fuzzylang.comparison.saved import read_saved
from fuzzylang.data.sources import read_table
from fuzzylang.data.table import MOST_ROWS
from fuzzylang.sampling.samplers import Nestle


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


def compare(
    models: Contenders,
    data: Any = None,
    *,
    priors: Mapping[str, float] | None = None,
    baselines: bool = True,
    criteria: bool = False,
    folds: int | Literal["loo"] | None = None,
    test: Any = None,
    seed: int = 0,
    precision: float | None = None,
    sampler: str | Nestle = "compiled",
    time_limit: float | None = None,
    jobs: int | None = None,
    executor: Executor | None = None,
) -> Ranking:
    """Rank models, or fits of them, by their evidence on the same rows.

    Given fits and `data`, it fits their models to that data, and says what changed. A list of data is stacked.
    `priors` gives prior weights by model name. `criteria` adds AIC, BIC, the Occam factor and cross-validation in
    so many `folds`, and `test` adds scores on independent rows. Either of those implies `criteria`.
    """
    settings = settings_from(
        SamplingOptions(
            seed=seed, precision=precision, sampler=sampler, time_limit=time_limit, jobs=jobs, executor=executor
        )
    )
    if folds != "loo":
        require_within("folds", folds, 2, MOST_ROWS)
    table = None if test is None else read_table(*data_and_reading(test))
    comparison = obtain(models, {"data": data, "priors": priors}, settings, baselines, refit=True)
    if criteria or folds or table:
        from fuzzylang.analysis.criteria import criteria as other_criteria  # SciPy's optimisers are slow to import.

        number = comparison.ranking.rows if folds == "loo" else folds
        comparison = replace(comparison, criteria=other_criteria(comparison.ranking, settings, number, table))
    return Ranking(comparison)


def load_fit(path: FilePath) -> Fit | Ranking:
    """The fit or the ranking that was saved in a file."""
    ranking, origin, is_fit = read_saved(Path(path))
    warn_unless_ok(ranking.models)
    comparison = Comparison(ranking, origin)
    return Fit(ranking.models[0], comparison) if is_fit else Ranking(comparison)
