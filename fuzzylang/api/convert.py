"""Models to and from other formats."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fuzzylang.api.arguments import FilePath, ModelOrPath, as_model, as_path
from fuzzylang.api.results import Result
from fuzzylang.blocks import Verbatim
from fuzzylang.diagnostics import count, listing
from fuzzylang.diagnostics.settings import SettingError, by_front_end, setting
from fuzzylang.files.ledger import one_run
from fuzzylang.files.writing import prepare_to_write, write_all
from fuzzylang.formats import conversion
from fuzzylang.model.parts import Model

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
    if not (isinstance(given, Model) or (isinstance(given, Path) and given.suffix.lower() in conversion.SOURCES)):
        from fuzzylang.api.convert_fit import convert_fit, is_fit  # It needs Numba, which is slow to import.

        if is_fit(given):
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
