"""Checking, evaluating and simulating a model that has not been fitted."""

from collections.abc import Iterable, Mapping
from typing import Any

from fuzzylang.analysis import simulation
from fuzzylang.analysis.inspection import inspect
from fuzzylang.analysis.simulation import evaluate_rows
from fuzzylang.api.arguments import (
    ModelOrPath,
    as_list,
    as_models,
    as_numbers,
    as_seed,
    data_and_reading,
    require_within,
    with_rules,
)
from fuzzylang.api.monitor import announce
from fuzzylang.api.results import CsvResult, ResultWithErrors
from fuzzylang.blocks import Paragraph
from fuzzylang.comparison.expectations import broken, findings
from fuzzylang.data.table import MOST_ROWS
from fuzzylang.diagnostics import FuzzylangError, count, number
from fuzzylang.diagnostics.layout import paragraph
from fuzzylang.files.ledger import one_run
from fuzzylang.fitting.binding import tables_for


@one_run()
def evaluate(model: ModelOrPath, data: Any = None, *, set: Mapping[str, float] | None = None) -> CsvResult:
    """The inputs and outputs for each row of the data. `set` gives a value to each parameter that is not fixed."""
    values, model = as_numbers("set", set), with_rules(model)
    table = tables_for([model], *data_and_reading(data))[0]
    sheet = evaluate_rows(model, table, values)
    announce(table.usage(sheet.used))
    return CsvResult(sheet.json(), sheet.notes, table, data)


@one_run()
def simulate(
    model: ModelOrPath,
    data: Any = None,
    *,
    rows: int | None = None,
    set: Mapping[str, float] | None = None,
    noise: bool = True,
    seed: int = 0,
) -> CsvResult:
    """Simulate data. Parameters not in `set` are drawn from the prior, and inputs come from `data` or their ranges."""
    require_within("rows", rows, 1, MOST_ROWS)
    seed = as_seed(seed)
    values, model, (given, reading) = as_numbers("set", set), with_rules(model), data_and_reading(data)
    needs_table = given is not None or (model.data and simulation.needs_table(model))
    table = tables_for([model], given, reading)[0] if needs_table else None
    sheet, theta = simulation.simulate(model, table, rows, values, noise, seed)
    source = f"inputs from {table.name}" if table else "inputs drawn evenly from their ranges"
    chosen = "".join(f", {name}={number(value)}" for name, value in theta.items())
    summary = "\n".join(paragraph(f"Simulated from {model.name} with seed {seed}, {source}{chosen}."))
    content = {"simulated": True, "seed": seed, "parameters": theta, **sheet.json()}
    if table:
        announce(table.usage(sheet.used))
    return CsvResult(content, [summary, *sheet.notes], table)


def check(models: ModelOrPath | Iterable[ModelOrPath], data: Any = None) -> ResultWithErrors:
    """List each model's priors in full, and every fault found without sampling. Errors are returned, not raised."""
    loaded, errors = as_models(as_list(models))
    found = []
    for model in loaded:
        try:
            found.append(inspect(model, *data_and_reading(data)))
            errors += broken(model, findings(found[-1].model))
        except FuzzylangError as problem:
            errors += problem.diagnostics
    announce(*dict.fromkeys(line for each in found for line in each.usage))
    warnings = list(dict.fromkeys(warning for each in found for warning in each.warnings))
    blocks = [block for each in found for block in each.blocks()]
    blocks += [] if errors else [Paragraph(f"No errors, {count(len(warnings), 'warning')}.")]
    return ResultWithErrors(blocks, {"models": [each.json() for each in found]}, errors, warnings)
