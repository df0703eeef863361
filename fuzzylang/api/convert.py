"""Converting models to and from other formats, and exporting fits as C or Python."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fuzzylang.api.arguments import FilePath, ModelOrPath, as_model, as_path, require_within
from fuzzylang.api.fits import Fitted, comparison_of, with_verdict
from fuzzylang.api.results import Result
from fuzzylang.blocks import Verbatim
from fuzzylang.comparison.fit_status import require_estimate, warn_unless_ok
from fuzzylang.comparison.saved import is_saved, read_saved
from fuzzylang.diagnostics import FuzzylangError, count, error, listing
from fuzzylang.diagnostics.settings import SettingError, by_front_end, setting
from fuzzylang.files.ledger import one_run
from fuzzylang.files.writing import prepare_to_write, write_all
from fuzzylang.fitting.exporting import caveats, with_draws
from fuzzylang.formats import conversion
from fuzzylang.formats.conversion import files_of
from fuzzylang.model.parts import Model
from fuzzylang.model.usage import for_prediction

if TYPE_CHECKING:
    from fuzzylang.api.fits import Fitted


@one_run()
def convert(
    source: "ModelOrPath | Fitted",
    target: FilePath,
    *,
    learn: bool = False,
    matlab_grid: bool = False,
    draws: int | None = None,
    force: bool = False,
) -> Result:
    """Write a model, or a .fbl, .fis, .fcl or .fll file, in one of those formats or as .c or .py.

    `learn` turns fixed corners into priors around their values. `matlab_grid` takes centroids on 101 points.
    A fit, or a saved one, becomes .c or .py that carries so many `draws` (by default 200) and gives intervals.
    """
    given: Any = Path(source) if isinstance(source, str | os.PathLike) else source
    target = Path(target)
    is_model = isinstance(given, Model) or (isinstance(given, Path) and given.suffix.lower() in conversion.SOURCES)
    if not is_model and is_fit(given):
        if learn or matlab_grid:
            raise SettingError(f"{setting('learn' if learn else 'matlab_grid', True)} is for models, not for fits")
        return convert_fit(given, target, draws, force)
    if draws is not None:
        making = by_front_end("fit --save FILE", "fuzzylang.fit")
        raise SettingError(f"{setting('draws')} needs a fit to draw from: make one with {making}, and convert that")
    source = as_model(given) if isinstance(given, Model) else as_path(given)
    if learn and target.suffix.lower() != ".fbl":
        raise SettingError(f"{setting('learn', True)} writes priors, which only a .fbl file can hold")
    if matlab_grid and (isinstance(source, Model) or source.suffix.lower() == ".fbl"):
        raise SettingError(f"in a .fbl file, write DEFUZZIFY centroid(101) in place of {setting('matlab_grid', True)}")
    prepare_to_write(conversion.files_of(target) if target.name else [], force)
    made = conversion.convert(source, target, learn, matlab_grid)
    write_all(made.files, force)
    model = made.model
    parts = [count(len(model.inputs), "input"), count(len(model.outputs), "output"), count(len(model.rules), "rule")]
    content = {"files": [str(path) for path in made.files], "warnings": [note.summary for note in made.notes]}
    return Result([Verbatim([f"Wrote {listing(made.files, 'and')}: {listing(parts, 'and')}."])], content, made.notes)


DRAWS, MOST_DRAWS = 200, 4000


def is_fit(source: object) -> bool:
    return isinstance(source, Fitted) or (isinstance(source, Path) and is_saved(source))


def convert_fit(source: Fitted | Path, target: Path, draws: int | None, force: bool) -> Result:
    require_within("draws", draws, 2, MOST_DRAWS)
    if target.suffix.lower() not in (".c", ".py"):
        freezing = by_front_end("fit --freeze FILE", "freeze()")
        remedy = f"for any other format, make a fixed model with {freezing}, and convert that"
        raise FuzzylangError(error(f"a fit converts only to .c or .py, not to {target}", None, remedy))
    paths = files_of(target)
    prepare_to_write(paths, force)
    ranking = comparison_of(source).ranking if isinstance(source, Fitted) else read_saved(source)[0]
    fit, *others = ranking.models
    if others:
        remedy = by_front_end("save one alone, with fit --save", "give one of them, such as ranking.models[0]")
        raise FuzzylangError(
            error(f"this is a ranking of {len(others) + 1} models, and an export holds one", None, remedy)
        )
    require_estimate(fit, "draw from")
    if not fit.has_posterior:
        raise FuzzylangError(error(f"the data are impossible under {fit.name}", None, "see the warning of its fit"))
    warn_unless_ok([fit])
    write_all(dict(zip(paths, with_draws(fit, target, draws or DRAWS, ranking.verdict), strict=True)), force)
    model = for_prediction(fit.model)
    notes = [*(fit.notes[:1] if fit.status != "ok" else ()), *caveats(fit.model)]
    parts = [count(len(model.inputs), "input"), count(len(model.predicted), "output"), count(draws or DRAWS, "draw")]
    content = {"files": list(map(str, paths)), "draws": draws or DRAWS, "warnings": [note.summary for note in notes]}
    wrote = Verbatim([f"Wrote {listing(paths, 'and')}: {listing(parts, 'and')}."])
    return with_verdict(ranking, Result, [wrote], content, notes)
