"""Converts a model from one file format to another, chosen by the files' extensions."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from fuzzylang.checking.checker import check
from fuzzylang.checking.loading import Program, read_source
from fuzzylang.checking.paths import load, require_rules
from fuzzylang.data.numbers import numbers
from fuzzylang.data.table import Table
from fuzzylang.diagnostics import Diagnostic, FuzzylangError, Source, Span, error, listing, raise_errors, warning
from fuzzylang.diagnostics.settings import setting
from fuzzylang.formats.exporting import Export, left_out, prepared
from fuzzylang.formats.fcl import reader as fcl_reader
from fuzzylang.formats.fcl import writer as fcl_writer
from fuzzylang.formats.fis import reader as fis_reader
from fuzzylang.formats.fis import writer as fis_writer
from fuzzylang.formats.fll import reader as fll_reader
from fuzzylang.formats.fll import writer as fll_writer
from fuzzylang.formats.importer import as_entries
from fuzzylang.formats.system import System
from fuzzylang.model.expressions import references
from fuzzylang.model.parts import Model
from fuzzylang.model.usage import for_prediction
from fuzzylang.rewrite.freezing import inlined, with_data_from
from fuzzylang.rewrite.loosening import loosened
from fuzzylang.syntax.printer import Entry, printed, statements_of

READERS: dict[str, Callable[[Source], System]] = {
    ".fis": fis_reader.read,
    ".fcl": fcl_reader.read,
    ".fll": fll_reader.read,
}
WRITERS: dict[str, Callable[[Export], Iterator[str]]] = {
    ".fis": fis_writer.write,
    ".fcl": fcl_writer.write,
    ".fll": fll_writer.write,
}
SOURCES, TARGETS = (".fbl", *READERS), (".fbl", *WRITERS, ".sql", ".xlsx", ".c", ".py")


@dataclass(frozen=True)
class Converted:
    files: dict[Path, str | bytes]
    model: Model
    notes: tuple[Diagnostic, ...]


@dataclass(frozen=True)
class Destination:
    """What a query or a workbook needs to know beside the model."""

    dialect: str | None = None
    table: str | None = None
    strengths: bool = False
    data: Table | None = None  # It spells the columns' names, and fills a workbook's cases.


def files_of(target: Path) -> list[Path]:
    return [target, target.with_suffix(".h")] if target.suffix.lower() == ".c" else [target]


def convert(
    origin: Path | Model,
    target: Path,
    learn: bool = False,
    matlab_grid: bool = False,
    destination: Destination | None = None,
) -> Converted:
    for given, allowed, verb in ((origin, SOURCES, "read"), (target, TARGETS, "write")):
        if isinstance(given, Path) and given.suffix.lower() not in allowed:
            remedy = f"the extension says what a file is: {listing(allowed, 'or')}"
            raise FuzzylangError(error(f"convert cannot {verb} {given}", None, remedy))
    extension = target.suffix.lower()
    if isinstance(origin, Model) or origin.suffix.lower() == ".fbl":
        model = require_rules(origin if isinstance(origin, Model) else load(origin))
        notes: list[Diagnostic] = []
        listed = with_data_from(inlined(model), model, target.parent) if extension == ".fbl" else []
    else:
        source = read_source(origin, foreign=True)
        system = READERS[origin.suffix.lower()](source)
        listed = as_entries(system, fis_writer.MATLAB_GRID if matlab_grid else None)
        model, notes = _checked(listed, [source], origin.stem, system.errors), system.notes
        if source.guess:
            remedy = "if its letters come out wrong, save it as UTF-8 and convert it again"
            notes.append(warning(f"{origin} was read as {source.guess}, by a guess", None, remedy))
    if learn:
        listed, before = loosened(listed, model), len(model.parameters)
        model = _checked(listed, model.sources, model.name)
        if len(model.parameters) == before:
            remedy = "write ? or a prior in place of the numbers that the data should settle"
            notes.append(warning(f"{setting('learn', True)} found no fixed corner inside a range", None, remedy))
    texts: Sequence[str | bytes] = (
        [printed(listed)]
        if extension == ".fbl"
        else _exported(require_rules(model), target, destination or Destination(), notes)
    )
    model = for_prediction(model) if extension not in (".fbl", *WRITERS) else model
    return Converted(dict(zip(files_of(target), texts, strict=True)), model, tuple(dict.fromkeys(notes)))


def _checked(listed: Sequence[Entry], sources: Sequence[Source], name: str, errors: Sequence[Diagnostic] = ()) -> Model:
    return check(Program(statements_of(listed), list(sources), list(errors)), name)


def _headers(model: Model, data: Table, notes: list[Diagnostic]) -> dict[str, str]:
    """The header of each column that the model reads."""
    found = {}
    for variable in for_prediction(model).inputs:
        for name in references(variable.column):
            found[name] = data.headers[k := data.find(name, variable.span)]
            if not variable.levels and (kind := numbers(data, k).kind) != "numbers":
                message = f"the export takes {found[name]} as plain numbers, where the data has {kind}"
                notes.append(warning(message, variable.span, "give it the numbers that eval shows for that column"))
    return found


def _exported(model: Model, target: Path, to: Destination, notes: list[Diagnostic]) -> Sequence[str | bytes]:
    extension = target.suffix.lower()
    if extension in (".sql", ".xlsx"):
        from fuzzylang.formats import sql, workbook  # Their libraries are slow to import.

        headers = _headers(model, to.data, notes) if to.data else {}
        if extension == ".sql":
            content, said = sql.write(
                model, to.dialect, to.table, to.strengths, headers, to.data.headers if to.data else ()
            )
            notes += said
            return [content]
        book, said = workbook.write(model, to.data, headers)
        notes += said
        return [book]
    if extension in WRITERS:
        export = prepared(model, extension)
        text = "".join(f"{line}\n" for line in WRITERS[extension](export))
        raise_errors(sorted(export.errors, key=lambda fault: fault.place.start if isinstance(fault.place, Span) else 0))
        notes += export.notes
        return [text]
    from fuzzylang.compiler.backends import c_source
    from fuzzylang.compiler.backends import python as python_source  # They need Numba, which is slow to import.

    notes += left_out(model)
    return list(c_source.generate(model, target.stem)) if extension == ".c" else [python_source.generate(model)]
