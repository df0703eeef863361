"""The commands that write a model in another form."""

import os
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from fuzzylang.cli.console import console
from fuzzylang.cli.options import Force, Models
from fuzzylang.diagnostics import FuzzylangError, count, error, listing, raise_errors
from fuzzylang.files.writing import prepare_to_write, write_atomically


def convert(
    source: Annotated[Path, Argument(metavar="IN", help=".fbl, .fis, .fcl or .fll.", show_default=False)],
    target: Annotated[Path, Argument(metavar="OUT", help="One of those, .c or .py.", show_default=False)],
    learn: Annotated[bool, Option("--learn", help="Turn fixed corners into priors around their values.")] = False,
    matlab_grid: Annotated[bool, Option("--matlab-grid", help="Take centroids on 101 points, as MATLAB does.")] = False,
    force: Force = False,
) -> None:
    """Import, export, or write a model as C or Python.

    Example: fuzzylang convert tipper.fis tipper.fbl --learn
    """
    from fuzzylang.formats import conversion

    if learn and target.suffix.lower() != ".fbl":
        raise typer.BadParameter("only a .fbl file can hold priors", param_hint="--learn")
    if matlab_grid and source.suffix.lower() == ".fbl":
        raise typer.BadParameter("in a .fbl file, write DEFUZZIFY centroid(101)", param_hint="--matlab-grid")
    prepare_to_write(conversion.files_of(target) if target.name else [], force)
    made = conversion.convert(source, target, learn, matlab_grid)
    for path, text in made.files.items():
        write_atomically(path, text.encode(errors="backslashreplace"))
    model = made.model
    parts = [count(len(model.inputs), "input"), count(len(model.outputs), "output"), count(len(model.rules), "rule")]
    console.tell(*made.notes, f"Wrote {listing(made.files, 'and')}: {listing(parts, 'and')}.")


def fmt(
    models: Models,
    check: Annotated[bool, Option("--check", help="Change nothing, and fail if a file would change.")] = False,
) -> None:
    """Tidy the layout of model files.

    Example: fuzzylang fmt models
    """
    from fuzzylang.checking.loading import read_source
    from fuzzylang.checking.paths import model_files, tidied

    files, errors = model_files(models)
    changed = []
    for file in files:
        try:
            source = read_source(file)
            text = tidied(source)
            if text != source.text and not check:
                _rewrite(file, text)
            changed += [file] * (text != source.text)
        except FuzzylangError as problem:
            errors += problem.diagnostics
    if changed or not errors:
        lines = [f"{'Would format' if check else 'Formatted'} {file}" for file in changed]
        console.show(lines or [f"{count(len(files), 'file')} already formatted."])
    raise_errors(errors)
    raise typer.Exit(int(check and bool(changed)))


def _rewrite(file: Path, text: str) -> None:
    """In UTF-8, with the line ends that it had. A link stays a link."""
    real = Path(os.path.realpath(file))
    if not os.access(real, os.W_OK):
        raise FuzzylangError(error(f"{file} is read-only", None, "make it writable, or leave it out"))
    before = real.read_bytes()
    content = text.replace("\n", "\r\n" if b"\r" in before else "\n").encode()
    write_atomically(real, content)
