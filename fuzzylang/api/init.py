"""Starter models for a table."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from fuzzylang import blocks
from fuzzylang.api.arguments import FilePath, data_and_reading, file_behind
from fuzzylang.api.monitor import announce
from fuzzylang.api.results import TableResult
from fuzzylang.blocks import Block, Paragraph, Verbatim
from fuzzylang.checking.checker import check
from fuzzylang.checking.loading import regather
from fuzzylang.checking.tables import rule_table
from fuzzylang.data.sources import read_table
from fuzzylang.data.table import Table
from fuzzylang.diagnostics import Source, Span, count, listing, numbers_apart
from fuzzylang.diagnostics.settings import SettingError, setting
from fuzzylang.diagnostics.wording import command
from fuzzylang.files.ledger import one_run
from fuzzylang.files.writing import write_all
from fuzzylang.model.parts import Model
from fuzzylang.rewrite.freezing import data_statement
from fuzzylang.rewrite.starter import RULES_FILE, TABLE_FILE, VARIABLES_FILE, Starter, empty_rule_table, starter


class InitResult(TableResult):
    model: Model


@one_run()
def init(
    data: Any,
    target: str,
    *,
    out: FilePath | None = ".",
    force: bool = False,
    table: bool = False,
    levels: Sequence[str] = (),
    adjusts: str | None = None,
    exposure: str | None = None,
    weights: str | None = None,
) -> InitResult:
    """Write a variables file and a rule file that predict the column `target`. With `out=None`, write nothing.

    `levels` lists the target's grades from low to high. `adjusts` names a column with a tariff or a forecast for the
    rules to change, which may be for a unit of `exposure`; `weights` says how many observations a row is the mean of.
    `table` adds an empty rule table for Excel. The result's `model` is the starter model, and its `files` holds
    the text of each .fbl file.
    """
    options = {"adjusts": adjusts, "exposure": exposure, "weights": weights}
    roles = {role: header for role, header in options.items() if header is not None}
    if roles and adjusts is None:
        raise SettingError(f"{setting(next(iter(roles)))} needs {setting('adjusts')}, the column to start from")
    given, reading = data_and_reading(data)
    rows, folder, nowhere = read_table(given, reading), Path(out or ""), Span(Source("", ""), 0, 0)
    if rows is given:
        reading = rows.reading
    reading = replace(reading, encoding=reading.encoding or rows.guess)
    named = data_statement(file_behind(rows.name), reading, folder, nowhere) if rows.is_file else None
    made = starter(rows, target, named, table, _grades(levels), roles)
    files, lines = (
        {str(folder / name): text for name, text in made.files.items()},
        _survey(rows, columns := _columns(made)),
    )
    lines += _misses(made.ratios)
    contents = {Path(path): text.encode(errors="surrogateescape") for path, text in files.items()}
    sources = [Source(str(folder / name), made.files[name]) for name in (RULES_FILE, VARIABLES_FILE)]
    if table:
        sheet = folder / TABLE_FILE
        contents[sheet] = empty_rule_table(made.terms)
        sources.append(rule_table(sheet, contents[sheet], nowhere))
    model = check(regather(sources), Path(RULES_FILE).stem)
    if out is not None:
        write_all(contents, force, make_folder=True)
        lines += [Paragraph(f"Wrote {listing(contents, 'and')}.")]
        lines += [Verbatim([f"Next: {command('compare', folder)}"], follows=True)] if named else []
    announce(rows.usage(len(rows.rows)))
    notes = [*rows.notes, *(note for column in made.columns for note in column.notes)]
    facts = {"files": files, "columns": columns, "warnings": [note.summary for note in notes]}
    facts |= {"actual_over_expected": made.ratios} if roles else {}
    result = InitResult(lines, facts, columns, notes)
    result.model = model
    return result


def _grades(levels: Sequence[str]) -> list[str]:
    words = [str(word).strip() for word in (levels.split(",") if isinstance(levels, str) else levels)]
    if len(words) == 1 or not all(words) or len(set(words)) < len(words):
        raise SettingError(f"{setting('levels')} takes two or more different words, from low to high")
    return words


def _columns(starter: Starter) -> list[dict[str, Any]]:
    """Each column's role, its count of missing values, and what it holds or why it was left out."""
    records: list[dict[str, Any]] = []
    for column in starter.columns:
        if column.values is None:
            records.append({"column": column.header, "role": "left out", "missing": None, "values": column.trouble})
            continue
        if column.levels:
            held = listing(column.levels, most=3)[:34]
        elif column.is_binary:
            held = "yes or no"
        else:
            held = " to ".join(numbers_apart([column.present.min(), column.present.max()], 5))
        role = "target" if column is starter.target else starter.roles.get(column.header, "input")
        role, missing = role.replace("adjusts", "start"), len(column.values) - len(column.present)
        records.append({"column": column.header, "role": role, "missing": missing, "values": held})
    return records


def _misses(ratios: dict[str, dict[str, float]]) -> list[Block]:
    lines = [
        ("", f"{name}: " + ", ".join(f"{word} {ratio:.2f}" for word, ratio in found.items() if math.isfinite(ratio)))
        for name, found in ratios.items()
    ]
    return [blocks.Items("Actual ÷ expected, under each word. Above 1, the start is too low.", lines)] if lines else []


def _survey(table: Table, columns: list[dict[str, Any]]) -> list[Block]:
    title = f"{table.name}: {count(len(table.rows), 'row')}, {count(len(table.headers), 'column')}"
    if table.guess:
        title += f". It was read as {table.guess}, by a guess: if its letters look wrong, add {setting('encoding')}."
    rows = [[str(cell or "") for cell in record.values()] for record in columns]
    return [Paragraph(title), blocks.Table(["Column", "Role", "Missing", "Values"], rows, "<<><")]
