"""From what a function is given to a ranking: by fitting models, or by joining fits that exist."""

import platform
import sys
from collections.abc import Iterable, Sequence
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fuzzylang.analysis.outturn import of_update
from fuzzylang.api.arguments import (
    AnalysisOptions,
    ModelOrPath,
    as_list,
    as_models,
    as_numbers,
    as_path,
    data_and_reading,
    file_behind,
)
from fuzzylang.api.fits import Comparison, Fitted, comparison_of
from fuzzylang.api.monitor import announce
from fuzzylang.checking.checker import as_written
from fuzzylang.checking.paths import model_files, require_rules, shared_parts
from fuzzylang.comparison import comparing
from fuzzylang.comparison.comparing import Settings
from fuzzylang.comparison.fit_status import require_estimate, warn_unless_ok
from fuzzylang.comparison.ranking import Ranking, rank
from fuzzylang.comparison.ranking_table import changes
from fuzzylang.comparison.saved import Origin, is_saved, joined, read_saved
from fuzzylang.data.table import usage
from fuzzylang.diagnostics import FuzzylangError, error, raise_errors, warning
from fuzzylang.diagnostics.settings import SettingError, by_front_end, setting
from fuzzylang.diagnostics.wording import command
from fuzzylang.files.ledger import note_input
from fuzzylang.fitting.binding import Study, bind
from fuzzylang.fitting.fit import Fit
from fuzzylang.model.parts import Model
from fuzzylang.model.reading import ReadOptions

Contenders = Fitted | ModelOrPath | Iterable[Fitted | ModelOrPath]


def this_run() -> Origin:
    versions = {name: version(name) for name in ("fuzzylang", "numba", "numpy", "scipy")}
    made_by = by_front_end(command(*sys.argv[1:]), "# Made from Python, with the files and the seed shown here.")
    return Origin(made_by, versions | {"Python": platform.python_version()})


def obtain(
    given: Contenders, options: AnalysisOptions, settings: Settings, baselines: bool = False, refit: bool = False
) -> Comparison:
    """A comparison of what is given: models are fitted, and fits are ranked again. It warns of any fit that is not ok.

    With `refit`, fits that come with data have their models fitted to it.
    """
    items = as_list(given)
    (data, reading), priors = data_and_reading(options.get("data")), as_numbers("priors", options.get("priors"))
    fitted = [item for item in items if is_fitted(item)]
    if not fitted:
        study = items[0] if items and isinstance(items[0], Study) else study_for(items, priors, data, reading)
        announce(*study.usage)
        result = Comparison(comparing.compare(study, settings, baselines), this_run())
    elif refit and data is not None and len(fitted) == len(items):
        before = _reranked(fitted, priors, baselines=True).ranking
        study = bind([as_written(fit.model) for fit in before.models], data, reading)
        announce(*study.usage)
        now = comparing.compare(study, settings, baselines)
        changed = changes(before, now)
        result = Comparison(now, this_run(), changes=changed, outturns=tuple(of_update(changed)))
    elif data is not None or len(fitted) < len(items):
        raise SettingError(
            "a fit holds its own models, so it takes no others"
            if len(fitted) < len(items)
            else f"a fit holds its own data; to fit its models to other rows, give {setting('data')} to compare"
        )
    else:
        result = _reranked(fitted, priors, baselines)
        if not any(isinstance(item, Fitted) for item in fitted):
            gaps = {"missing values": len({row for entry in result.ranking.study.dropped for row in entry.rows})}
            announce(
                usage(f"{result.ranking.models[0].bound.observations.source}, as saved", result.ranking.rows, gaps)
            )
    warn_unless_ok(result.ranking.models)
    return result


def opened(path: Path) -> tuple[Ranking, Origin, bool]:
    """Read a saved fit. Its source files count as inputs of the run, since a further column may be read from them."""
    ranking, origin, is_fit = read_saved(path)
    note_input(*(file_behind(name) for name, _ in ranking.study.files))
    note_input(*(Path(source.name) for fit in ranking.models for source in fit.model.sources))
    return ranking, origin, is_fit


def single_fit(source: Fitted | Path, need: str) -> tuple[Fit, Ranking]:
    """The one fit in a result or a saved file, which must have a posterior, and its ranking."""
    ranking = comparison_of(source).ranking if isinstance(source, Fitted) else opened(source)[0]
    fit, *others = ranking.models
    if others:
        remedy = by_front_end("save one alone, with fit --save", "give one of them, such as ranking.models[0]")
        raise FuzzylangError(error(f"this is a ranking of {len(others) + 1} models, and {need}", None, remedy))
    require_estimate(fit, "draw from")
    if not fit.has_posterior:
        raise FuzzylangError(error(f"the data are impossible under {fit.name}", None, "see the warning of its fit"))
    warn_unless_ok([fit])
    return fit, ranking


def is_fitted(item: object) -> bool:
    return isinstance(item, Fitted) or (not isinstance(item, Model | Study) and is_saved(as_path(item)))


def study_for(items: Sequence[object], priors: dict[str, float], data: Any, reading: ReadOptions) -> Study:
    """Bind the models. A file in a folder is skipped, with a warning, if others include it and it cannot be ranked."""

    def study_of(chosen: Sequence[object], weights: dict[str, float]) -> Study:
        return bind(comparing.with_weights(_models(chosen), weights), data, reading)

    try:
        return study_of(items, priors)
    except FuzzylangError:
        paths = [as_path(item) for item in items if not isinstance(item, Model)]
        (files, errors), parts = model_files(paths), shared_parts(paths)
        if errors or not parts:
            raise
    everything = [*(item for item in items if isinstance(item, Model)), *files]
    left_out, notes = list(parts), []
    study_of([item for item in everything if item not in left_out], {})  # Any fault of the others is their own.
    for part in parts:
        try:
            study_of([item for item in everything if item not in left_out or item == part], {})
            left_out.remove(part)
        except FuzzylangError as problem:
            message = f"{part} is not ranked: other models include it, and it cannot stand as a model beside them"
            notes.append(warning(message, None, problem.diagnostics[0].message))
    study = study_of([item for item in everything if item not in left_out], priors)
    return replace(study, notes=(*notes, *study.notes))


def _models(items: Sequence[object]) -> list[Model]:
    """Load the models to compare. A file that only declares variables is skipped, unless it is all that there is."""
    models, errors = as_models(require_rules(item) if isinstance(item, Model) else item for item in items)
    raise_errors(errors)
    return [model for model in models if model.scored] or [require_rules(models[0])]


def _reranked(items: Sequence[Any], priors: dict[str, float], baselines: bool) -> Comparison:
    parts = {
        item: comparison_of(item) if isinstance(item, Fitted) else Comparison(*opened(as_path(item))[:2])
        for item in dict.fromkeys(items)
    }
    ranking = joined(
        [(part.ranking.models[0].name if isinstance(k, Fitted) else str(k), part.ranking) for k, part in parts.items()]
    )
    models = comparing.with_weights([fit.model for fit in ranking.models], priors)
    fits = [fit.with_model(model) for fit, model in zip(ranking.models, models, strict=True)]
    origin, now = parts[items[0]].origin, this_run().command
    if not origin.command.endswith(now):
        origin = replace(origin, command=f"{origin.command}\n{now}")
    changed = parts[items[0]].changes if len(parts) == 1 and not priors else None
    return Comparison(rank(fits, ranking.study, ranking.baselines if baselines else ()), origin, changes=changed)
