"""Starter models for a table."""

from pathlib import Path
from typing import Any

from fuzzylang.api.arguments import FilePath, data_and_reading
from fuzzylang.api.results import TableResult
from fuzzylang.checking.checker import check
from fuzzylang.checking.loading import regather
from fuzzylang.data.sources import read_table
from fuzzylang.diagnostics import Source, Span, listing
from fuzzylang.diagnostics.layout import paragraph
from fuzzylang.diagnostics.wording import command
from fuzzylang.files.writing import prepare_to_write, write_atomically
from fuzzylang.model.parts import Model
from fuzzylang.reporting.descriptions import survey_lines, survey_records
from fuzzylang.rewrite.inlining import data_statement
from fuzzylang.rewrite.starter import RULES_FILE, VARIABLES_FILE, starter


class InitResult(TableResult):
    model: Model


def init(data: Any, target: str, *, out: FilePath | None = ".", force: bool = False) -> InitResult:
    """Write a variables file and a rule file that predict the column `target`. With `out=None`, write nothing.

    The result's `model` is the starter model, and its `files` holds each file's text.
    """
    given, reading = data_and_reading(data)
    table, folder = read_table(given, reading), Path(out or "")
    if table is given:
        reading = table.reading
    named = data_statement(Path(table.name), reading, folder, Span(Source("", ""), 0, 0)) if table.is_file else None
    made = starter(table, target, named)
    files, lines = {str(folder / name): text for name, text in made.files.items()}, survey_lines(table, made)
    if out is not None:
        prepare_to_write(list(map(Path, files)), force, folders_exist=False)
        for path, text in files.items():
            write_atomically(Path(path), text.encode(errors="surrogateescape"), make_folder=True)
        lines += ["", *paragraph(f"Wrote {listing(files, 'and')}.")]
        lines += [f"Next: {command('compare', folder)}"] if named else []
    notes = [*table.notes, *(note for column in made.columns for note in column.notes)]
    columns = survey_records(made)
    content = {"files": files, "columns": columns, "warnings": [note.summary for note in notes]}
    result = InitResult(lines, content, columns, notes)
    sources = [Source(str(folder / name), made.files[name]) for name in (RULES_FILE, VARIABLES_FILE)]
    result.model = check(regather(sources), Path(RULES_FILE).stem)
    return result
