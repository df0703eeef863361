"""`predict`, `diff`, `explain`, `sensitivity` and `power`. Each takes fits, or models."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict
from typing import Any, Literal, Unpack

import numpy as np

from fuzzylang.analysis import explanation, prediction
from fuzzylang.analysis import power as power_analysis
from fuzzylang.analysis import sensitivity as sensitivity_analysis
from fuzzylang.analysis.difference import difference
from fuzzylang.api.arguments import (
    AnalysisOptions,
    ModelOrPath,
    as_list,
    as_path,
    data_and_reading,
    require_within,
    settings_from,
    with_rules,
)
from fuzzylang.api.comparisons import Contenders, is_fitted, obtain, single_fit
from fuzzylang.api.fits import Fitted, verdict_json, with_verdict
from fuzzylang.api.monitor import announce, current_monitor
from fuzzylang.api.results import CsvResult, Result, TableResult
from fuzzylang.comparison.fit_status import left_out, require_estimate
from fuzzylang.comparison.ranking import Ranking, among_estimated
from fuzzylang.comparison.warnings import doubts, status_warnings
from fuzzylang.data.sources import read_table
from fuzzylang.data.table import MOST_ROWS, Table
from fuzzylang.diagnostics import FuzzylangError, error, listing
from fuzzylang.diagnostics.settings import SettingError, setting
from fuzzylang.files.ledger import one_run
from fuzzylang.fitting.binding import bind
from fuzzylang.fitting.fit import Fit
from fuzzylang.model.parts import Model
from fuzzylang.model.reading import ReadOptions
from fuzzylang.model.usage import prune_unused, without_columns
from fuzzylang.rewrite.variations import NOISES

_TERM_FAMILIES = ("triangles", "trapezoids", "partition", "gaussians")
_Sigma = float | Literal["learn"]


def _forewarned(ranking: Ranking, leaving_out: bool = True) -> list[str]:
    """The warnings about the fits that an analysis uses. If a fit is not ok, they are also shown before work begins."""
    messages = [*status_warnings(ranking), *map(str, left_out(ranking.models) if leaving_out else ())]
    if doubts(ranking):
        current_monitor().forewarn(*messages)
    return messages


@one_run()
def predict(
    fitted: Contenders,
    new: Any,
    *,
    level: float = 0.9,
    beyond: float | Iterable[float] | None = None,
    total: bool = False,
    by: str | None = None,
    from_prior: bool = False,
    **options: Unpack[AnalysisOptions],
) -> CsvResult:
    """Predictions for the rows of `new`, with intervals that cover `level`, averaged over the models.

    `beyond` adds the chance of passing each value. `total` gives the rows' total instead, and `by` one for each value
    of a column. `from_prior` gives what one model implies before it has seen any data.
    """
    settings = settings_from(options, AnalysisOptions)
    require_within("level", level, 0.01, 0.995)
    limits, is_total = [float(value) for value in _numbers("beyond", beyond, -1e100, 1e100)], total or by is not None
    if limits and is_total:
        raise SettingError(f"{setting('beyond')} is about single rows, so it cannot go with totals")
    table = read_table(*data_and_reading(new))
    source: Ranking | prediction.Unfitted
    if from_prior:
        source, cautions, warnings, verdict = _unfitted(fitted, options, settings.seed), [], [], {}
    else:
        ranking = obtain(fitted, options, settings, baselines=True).ranking
        require_estimate(ranking.models[0], "predict with")
        source, cautions, verdict = among_estimated(ranking), _forewarned(ranking), verdict_json(ranking)
        warnings = [note.summary for note in left_out(ranking.models)]
        warnings += [f"{name}: {note.summary}" for name, note in doubts(ranking)]
    if is_total:
        made = prediction.totals(source, table, level, settings, by)
    else:
        made = prediction.predict(source, table, level, settings, limits)
    announce(table.usage(made.used, "inputs that are missing or unknown to the model"))
    content = {"level": level, "weights": made.weights, "rows": list(table.rows), "columns": made.columns, **verdict}
    content["warnings"] = [*(note.summary for note in made.notes), *warnings]
    messages = [made.summary(level, source if from_prior else ranking), *made.notes, *cautions]
    return CsvResult(content, messages, table, None if is_total else new, extends=not is_total)


def _unfitted(given: Contenders, options: AnalysisOptions, seed: int) -> prediction.Unfitted:
    item, *others = as_list(given)
    if others or is_fitted(item):
        raise SettingError(f"{setting('from_prior', True)} takes one model that has not been fitted")
    model, (data, reading) = prune_unused(without_columns(with_rules(item))), data_and_reading(options.get("data"))
    for waiting in [p for p in model.parameters if p.prior.relative_to][:1]:
        if data is None and not model.data:
            message = f"the prior of {waiting.name} takes its scale from observed data, and there are none"
            raise FuzzylangError(error(message, waiting.span, "give the output a range, or write that prior"))
        model = bind([with_rules(item)], data, reading).bound_models[0].model
    return prediction.Unfitted(model, seed)


@one_run()
def diff(old: Fitted | ModelOrPath, new: Fitted | ModelOrPath, data: Any) -> Result:
    """The rules that differ between two fixed models or fits, and how the predictions for the rows of `data` move."""

    def side(given: Fitted | ModelOrPath) -> Model | Fit:
        if not isinstance(given, Fitted) and not is_fitted(given):
            return with_rules(given)
        return single_fit(given if isinstance(given, Fitted) else as_path(given), "diff takes one on each side")[0]

    sides, table = (side(old), side(new)), read_table(*data_and_reading(data))
    found = difference(*sides, table)
    announce(table.usage(found.rows, "inputs that are missing or unknown to a model"))
    doubtful = [note for each in sides if isinstance(each, Fit) and each.status != "ok" for note in each.notes[:1]]
    return Result(found.blocks(), found.json(), [*found.notes, *doubtful])


def explain(
    fitted: Contenders,
    *,
    row: int | None = None,
    case: Mapping[str, Any] | None = None,
    **options: Unpack[AnalysisOptions],
) -> TableResult:
    """Each rule's worth in ln Z and the most influential rows; or the firing strengths on one `row` or new `case`."""
    settings = settings_from(options, AnalysisOptions)
    if row is not None and case is not None:
        raise SettingError(f"give either {setting('row')} or {setting('case')}, not both")
    table = None if case is None else _one_row(case)
    ranking = obtain(fitted, options, settings, baselines=True).ranking
    if not any(model.has_estimate for model in ranking.models):
        require_estimate(ranking.models[0], "explain")
    cautions, whole, ranking = _forewarned(ranking), ranking, among_estimated(ranking)
    if table or row is not None:
        cases = [explanation.explain_case(model, row, table) for model in ranking.models]
        strengths = [
            {"model": each.model, "rule": label, "text": each.texts[label], "strength": strength}
            for each in cases
            for label, strength in each.strengths.items()
        ]
        blocks = [block for each in cases for block in each.blocks()]
        return with_verdict(
            whole, TableResult, blocks, {"cases": [asdict(each) for each in cases]}, strengths, cautions
        )
    worths, deciding = explanation.rule_worths(ranking.models, settings), explanation.deciding_rows(ranking, settings)
    result = explanation.Explanation(worths, deciding)
    return with_verdict(whole, TableResult, result.blocks(), content := result.json(), content["rules"], cautions)


def _one_row(case: Mapping[str, Any]) -> Table:
    columns = {str(name): np.array(value, dtype=object).ravel().tolist() for name, value in case.items()}
    if any(len(cells) != 1 for cells in columns.values()):
        raise SettingError(f"{setting('case')} takes one value for each column")
    return Table(setting("case"), tuple(columns), tuple(columns.values()), [1], ReadOptions(decimal="point"))


def sensitivity(
    fitted: Contenders,
    *,
    prior_scale: float | Iterable[float] | None = None,
    range_scale: float | Iterable[float] | None = None,
    family: str | Iterable[str] | None = None,
    noise: str | Iterable[str] | None = None,
    sigma: _Sigma | Iterable[_Sigma] | None = None,
    drop: int | Iterable[int] | None = None,
    input_range_scale: float | Iterable[float] | None = None,
    mark_shift: float | Iterable[float] | None = None,
    **options: Unpack[AnalysisOptions],
) -> TableResult:
    """Whether the winner survives other settings: the usual ones one at a time, or those given in every combination."""
    settings = settings_from(options, AnalysisOptions)
    axes = sensitivity_analysis.Axes(
        _numbers("prior_scale", prior_scale, 1e-6, 1e6),
        _numbers("range_scale", range_scale, 1e-6, 1e6),
        _words("family", family, _TERM_FAMILIES),
        _words("noise", noise, NOISES),
        _numbers("sigma", [None if value == "learn" else value for value in as_list(sigma)], 1e-100, 1e100),
        _numbers("drop", drop, 0, MOST_ROWS),
        _numbers("input_range_scale", input_range_scale, 1e-6, 1e6),
        _numbers("mark_shift", mark_shift, -0.9, 0.9),
    )
    ranking = obtain(fitted, options, settings.roughly(0.1), baselines=True).ranking
    require_estimate(ranking.models[0], "test")
    cautions = _forewarned(ranking, leaving_out=False)
    result = sensitivity_analysis.sensitivity(ranking, axes, settings)
    content = result.json()
    records = [{"setting": each["setting"], **model} for each in content["variations"] for model in each["models"]]
    return with_verdict(ranking, TableResult, result.blocks(), content, records, cautions)


def _numbers(name: str, given: Any, low: float, high: float) -> tuple[Any, ...]:
    values = tuple(as_list(given))
    for value in values:
        require_within(name, value, low, high)
    return values


def _words(name: str, given: str | Iterable[str] | None, choices: tuple[str, ...]) -> tuple[str, ...]:
    words = tuple(as_list(given))
    if not set(words) <= set(choices):
        raise SettingError(f"the choices for {setting(name)} are {listing(choices, 'and')}")
    return words


def power(
    fitted: Contenders,
    *,
    rows: int | Iterable[int] | None = None,
    simulations: int = 40,
    **options: Unpack[AnalysisOptions],
) -> TableResult:
    """The chance that the comparison would be settled with each total of `rows`."""
    settings = settings_from(options, AnalysisOptions)
    require_within("simulations", simulations, 2, 10_000)
    sizes = [int(size) for size in _numbers("rows", rows, 1, 10**9)]
    ranking = obtain(fitted, options, settings.roughly(0.05), baselines=True).ranking
    has_rivals = sum(model.has_estimate for model in ranking.models) > 1
    for contender in ranking.models[:1] if has_rivals else ranking.models:
        require_estimate(contender, "simulate from")
    cautions = _forewarned(ranking)
    result = power_analysis.power(ranking, sizes, int(simulations), settings)
    return with_verdict(ranking, TableResult, result.blocks(), content := result.json(), content["prospects"], cautions)
