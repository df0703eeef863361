"""What a model says once every `?` and default is spelt out, and what a spreadsheet holds."""

from typing import Any

from fuzzylang.analysis.starter import Starter
from fuzzylang.data.table import Table
from fuzzylang.diagnostics import count, listing, number
from fuzzylang.diagnostics.layout import display_width, paragraph, printable
from fuzzylang.model.expressions import FUNCTIONS, Apply, Expr, Ref
from fuzzylang.model.parts import Model
from fuzzylang.report.grid import grid


def spelt(expression: Expr, bracket: bool = False) -> str:
    if not isinstance(expression, Apply):
        return expression.name if isinstance(expression, Ref) else number(expression)
    if expression.operator in FUNCTIONS:
        return f"{expression.operator}({', '.join(map(spelt, expression.operands))})"
    parts = [spelt(operand, bracket=True) for operand in expression.operands]
    text = f"-{parts[0]}" if expression.operator == "neg" else f" {expression.operator} ".join(parts)
    return f"({text})" if bracket else text


def model_facts(model: Model) -> dict[str, Any]:
    """Of an essential model."""
    likelihoods = {}
    for output, law in model.scored:
        text = law.family + (f"({', '.join(map(spelt, law.arguments))})" if law.arguments else "")
        likelihoods[output.name] = text + ("" if law.link == "identity" else f" LINK {law.link}")
    ordered = [" < ".join(group) for group in model.sorted_groups]
    return {
        "priors": {parameter.name: str(parameter.prior) for parameter in model.parameters},
        "restrictions": ordered + [f"{spelt(o.lesser)} <= {spelt(o.greater)}" for o in model.orderings],
        "likelihoods": likelihoods,
        "defaults": {output.name: spelt(output.default) for output in model.predicted if output.formula is None},
    }


def model_lines(model: Model, source: str) -> list[str]:
    if not model.outputs:
        return paragraph(f"{model.name}: declares variables only")
    facts = model_facts(model)
    size = f"{count(len(model.inputs), 'input')}, {count(len(model.rules), 'rule') if model.rules else 'a formula'}"
    lines = paragraph(f"{model.name}: {size}, {count(len(model.parameters), 'parameter')}; {source}", "", "    ")
    laws = facts["priors"] | facts["likelihoods"]
    width = min(max(map(display_width, laws)), 32)
    lines += [printable(f"  {name}{' ' * (width - display_width(name))} ~ {law}") for name, law in laws.items()]
    notes = [f"restricted to {text}" for text in facts["restrictions"]]
    notes += [f"where no rule fires, {name} is {value}" for name, value in facts["defaults"].items()]
    notes += [f"the model's prior weight is {number(model.weight)}"] * (model.weight != 1)
    return lines + [line for note in notes for line in paragraph(note, "  ", "    ")]


def survey_lines(table: Table, starter: Starter) -> list[str]:
    rows = []
    for column in starter.columns:
        if column.values is None:
            rows.append([column.header, "left out", "", column.trouble])
            continue
        low, high = (number(float(end(column.present)), 5) for end in (min, max))
        held = (
            listing(column.levels, most=3)[:34]
            if column.levels
            else "yes or no"
            if column.is_binary
            else f"{low} to {high}"
        )
        missing = len(column.values) - len(column.present)
        rows.append([column.header, "target" if column is starter.target else "input", str(missing or ""), held])
    title = f"{table.name}: {count(len(table.rows), 'row')}, {count(len(table.headers), 'column')}"
    return [*paragraph(title), "", *grid(["Column", "Role", "Missing", "Values"], rows, "<<><")]
