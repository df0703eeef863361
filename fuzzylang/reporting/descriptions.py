"""What a model says once every `?` and default is spelt out, and what a spreadsheet holds."""

from typing import Any

from fuzzylang.checking.spelling import model_facts
from fuzzylang.data.table import Table
from fuzzylang.diagnostics import count, listing, number, numbers_apart
from fuzzylang.diagnostics.layout import display_width, paragraph, printable
from fuzzylang.diagnostics.settings import setting
from fuzzylang.model.parts import Model
from fuzzylang.reporting.grid import grid
from fuzzylang.rewrite.starter import Starter


def model_lines(model: Model, source: str) -> list[str]:
    if not model.outputs:
        return paragraph(f"{model.name}: has no rules and no formula, so compare passes over it")
    facts = model_facts(model)
    size = f"{count(len(model.inputs), 'input')}, {count(len(model.rules), 'rule') if model.rules else 'a formula'}"
    lines = paragraph(f"{model.name}: {size}, {count(len(model.parameters), 'parameter')}; {source}", "", "    ")
    laws = facts["priors"] | facts["likelihoods"]
    width = min(max(map(display_width, laws)), 32)
    lines += [printable(f"  {name}{' ' * (width - display_width(name))} ~ {law}") for name, law in laws.items()]
    notes = [f"restricted to {text}" for text in facts["restrictions"]]
    notes += [f"where no rule fires, {name} is {value}" for name, value in facts["defaults"].items()]
    if model.weight != 1:
        notes.append(f"the model's prior weight is {number(model.weight)}")
    return lines + [line for note in notes for line in paragraph(note, "  ", "    ")]


def survey_records(starter: Starter) -> list[dict[str, Any]]:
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
        role, missing = "target" if column is starter.target else "input", len(column.values) - len(column.present)
        records.append({"column": column.header, "role": role, "missing": missing, "values": held})
    return records


def survey_lines(table: Table, starter: Starter) -> list[str]:
    rows = [[str(cell or "") for cell in record.values()] for record in survey_records(starter)]
    title = f"{table.name}: {count(len(table.rows), 'row')}, {count(len(table.headers), 'column')}"
    if table.guess:
        title += f". It was read as {table.guess}, by a guess: if its letters look wrong, add {setting('encoding')}."
    return [*paragraph(title), "", *grid(["Column", "Role", "Missing", "Values"], rows, "<<><")]
