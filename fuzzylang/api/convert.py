"""Converting models to and from other formats, SQL and Excel among them, and exporting fits as C or Python."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fuzzylang.api.arguments import FilePath, ModelOrPath, as_model, as_path, data_and_reading, require_within
from fuzzylang.api.comparisons import single_fit
from fuzzylang.api.fits import Fitted, with_verdict
from fuzzylang.api.results import Result
from fuzzylang.blocks import Verbatim
from fuzzylang.comparison.expectations import broken, findings
from fuzzylang.comparison.saved import is_saved
from fuzzylang.data.sources import read_table
from fuzzylang.diagnostics import FuzzylangError, count, error, listing, raise_errors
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
    dialect: str | None = None,
    table: str | None = None,
    strengths: bool = False,
    data: Any = None,
    force: bool = False,
) -> Result:
    """Write a model, or a .fbl, .fis, .fcl or .fll file, in one of those formats or as .sql, .xlsx, .c or .py.

    `learn` turns fixed corners into priors around their values. `matlab_grid` takes centroids on 101 points.
    A fit, or a saved one, becomes .c or .py that carries so many `draws` (by default 200) and gives intervals.
    A query needs a `dialect` and the `table` that it reads, and adds the rules' `strengths` if asked. `data` spells
    the names of its columns, and fills the cases of a workbook.
    """
    given: Any = Path(source) if isinstance(source, str | os.PathLike) else source
    target = Path(target)
    (rows, reading), kind = data_and_reading(data), target.suffix.lower()
    for name, value in {"dialect": dialect, "table": table, "strengths": strengths}.items():
        if value and kind != ".sql":
            raise SettingError(f"{setting(name)} is for .sql files")
    if rows is not None and kind not in (".sql", ".xlsx"):
        raise SettingError(f"{setting('data')} is for .sql and .xlsx files")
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
    destination = conversion.Destination(dialect, table, strengths, None if rows is None else read_table(rows, reading))
    made = conversion.convert(source, target, learn, matlab_grid, destination)
    model = made.model
    if target.suffix.lower() != ".fbl":
        raise_errors(broken(model, findings(model), _NOT_EXPORTED))
    write_all(made.files, force)
    parts = [count(len(model.inputs), "input"), count(len(model.outputs), "output"), count(len(model.rules), "rule")]
    content = {"files": [str(path) for path in made.files], "warnings": [note.summary for note in made.notes]}
    return Result([Verbatim([f"Wrote {listing(made.files, 'and')}: {listing(parts, 'and')}."])], content, made.notes)


DRAWS, MOST_DRAWS = 200, 4000
_NOT_EXPORTED = "it is not exported; change the rules, or this"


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
    fit, ranking = single_fit(source, "an export holds one")
    raise_errors(broken(fit.model, findings(fit), _NOT_EXPORTED))
    write_all(dict(zip(paths, with_draws(fit, target, draws or DRAWS, ranking.verdict), strict=True)), force)
    model = for_prediction(fit.model)
    notes = [*(fit.notes[:1] if fit.status != "ok" else ()), *caveats(fit.model)]
    parts = [count(len(model.inputs), "input"), count(len(model.predicted), "output"), count(draws or DRAWS, "draw")]
    content = {"files": list(map(str, paths)), "draws": draws or DRAWS, "warnings": [note.summary for note in notes]}
    wrote = Verbatim([f"Wrote {listing(paths, 'and')}: {listing(parts, 'and')}."])
    return with_verdict(ranking, Result, [wrote], content, notes)
