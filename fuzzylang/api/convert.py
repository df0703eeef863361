"""Models to and from other formats."""

from pathlib import Path

from fuzzylang.api.arguments import FilePath, ModelOrPath, as_path
from fuzzylang.api.results import Result
from fuzzylang.diagnostics import count, listing
from fuzzylang.diagnostics.settings import SettingError, setting
from fuzzylang.files.writing import prepare_to_write, write_new
from fuzzylang.formats import conversion
from fuzzylang.model.parts import Model


def convert(
    source: ModelOrPath, target: FilePath, *, learn: bool = False, matlab_grid: bool = False, force: bool = False
) -> Result:
    """Write a model, or a .fbl, .fis, .fcl or .fll file, in one of those formats or as .c or .py.

    `learn` turns fixed corners into priors around their values. `matlab_grid` takes centroids on 101 points.
    """
    source, target = source if isinstance(source, Model) else as_path(source), Path(target)
    if learn and target.suffix.lower() != ".fbl":
        raise SettingError(f"{setting('learn', True)} writes priors, which only a .fbl file can hold")
    if matlab_grid and (isinstance(source, Model) or source.suffix.lower() == ".fbl"):
        raise SettingError(f"in a .fbl file, write DEFUZZIFY centroid(101) in place of {setting('matlab_grid', True)}")
    prepare_to_write(conversion.files_of(target) if target.name else [], force)
    made = conversion.convert(source, target, learn, matlab_grid)
    for path, text in made.files.items():
        write_new(path, text, force)
    model = made.model
    parts = [count(len(model.inputs), "input"), count(len(model.outputs), "output"), count(len(model.rules), "rule")]
    content = {"files": [str(path) for path in made.files], "warnings": [note.summary for note in made.notes]}
    return Result([f"Wrote {listing(made.files, 'and')}: {listing(parts, 'and')}."], content, made.notes)
