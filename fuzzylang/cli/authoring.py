"""The commands for writing a model and trying it out."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from fuzzylang.cli.console import console
from fuzzylang.cli.options import Data, Force, Json, Models, OneModel, Out, Seed, Set, assignments, with_groups
from fuzzylang.diagnostics import FuzzylangError, Source, Span, count, number, raise_errors
from fuzzylang.diagnostics.extras import require
from fuzzylang.diagnostics.layout import paragraph
from fuzzylang.diagnostics.wording import command
from fuzzylang.files.writing import prepare_to_write, write_atomically
from fuzzylang.model.reading import Reading


@with_groups
def init(
    data: Annotated[Path, Argument(metavar="DATA", help="A CSV, TSV or XLSX file.", show_default=False)],
    target: Annotated[str, Option(metavar="COLUMN", help="The column to predict.", show_default=False)],
    reading: Reading,
    out: Annotated[Path, Option(metavar="FOLDER", help="Where to write the two files.")] = Path(),
    force: Force = False,
) -> None:
    """Write starter model files for a spreadsheet.

    Example: fuzzylang init claims.xlsx --target cost
    """
    from fuzzylang.data.sources import read_table
    from fuzzylang.reporting.descriptions import survey_lines
    from fuzzylang.rewrite.inlining import data_statement
    from fuzzylang.rewrite.starter import starter

    table = read_table(data, reading)
    made = starter(table, target, data_statement(data, reading, out, Span(Source("", ""), 0, 0)))
    prepare_to_write([out / name for name in made.files], force, folders_exist=False)
    for name, text in made.files.items():
        write_atomically(out / name, text.encode(errors="surrogateescape"), make_folder=True)
    wrote = f"Wrote {' and '.join(str(out / name) for name in made.files)}."
    console.show([*survey_lines(table, made), "", *paragraph(wrote), f"Next: {command('compare', out)}"])
    console.tell(*table.notes, *(note for column in made.columns for note in column.notes))


@with_groups
def check(models: Models, reading: Reading, data: Data = None, json: Json = False) -> None:
    """Find mistakes without sampling, and print every prior.

    Example: fuzzylang check models/h_true.fbl
    """
    from fuzzylang.analysis.inspection import inspect
    from fuzzylang.checking.paths import load_each
    from fuzzylang.checking.spelling import model_facts
    from fuzzylang.reporting import descriptions, machine

    loaded, errors = load_each(models)
    found = []
    for model in loaded:
        try:
            found.append(inspect(model, data, reading))
        except FuzzylangError as problem:
            errors += problem.diagnostics
    errors = list(dict.fromkeys(errors))
    warnings = list(dict.fromkeys(warning for inspection in found for warning in inspection.warnings))
    if json:
        entries = [
            {
                "name": i.model.name,
                "rows": i.rows,
                **model_facts(i.model),
                "warnings": [w.summary for w in i.warnings],
            }
            for i in found
        ]
        faults = [
            {"message": e.message, "place": str(e.place or ""), "remedy": e.remedy}
            | (
                machine.attributes(e.place, "line", "column") | {"file": e.place.source.name}
                if isinstance(e.place, Span)
                else {}
            )
            for e in errors
        ]
        console.deliver(machine.json_text({"models": entries, "errors": faults}))
    elif found:
        blocks = ["\n".join(descriptions.model_lines(i.model, i.source)) for i in found]
        console.show(["\n\n".join(blocks + [f"No errors, {count(len(warnings), 'warning')}."] * (not errors))])
    console.tell(*warnings)
    raise_errors(errors)


def lsp(stdio: Annotated[bool, Option("--stdio", hidden=True)] = True) -> None:
    """Serve errors, completion and more to an editor.

    It speaks the Language Server Protocol on standard input and output, and is for your editor to start.

    Example: fuzzylang lsp
    """
    require("pygls", "lsp")
    from fuzzylang.lsp.server import serve

    raise SystemExit(serve())


@with_groups
def evaluate(
    model: OneModel,
    reading: Reading,
    data: Data = None,
    given: Set = None,
    out: Out = None,
    force: Force = False,
    json: Json = False,
) -> None:
    """Print a fixed model's outputs as CSV.

    Example: fuzzylang eval models/glm1.fbl --set a0=45 --set a1=0.2
    """
    from fuzzylang.analysis.evaluation import evaluate_rows
    from fuzzylang.checking.paths import load, require_rules
    from fuzzylang.fitting.cases import tables_for
    from fuzzylang.reporting.machine import sheet_text

    values, loaded = assignments(given, "--set"), require_rules(load(model))
    prepare_to_write([out], force)
    sheet = evaluate_rows(loaded, tables_for([loaded], data, reading)[0], values)
    console.deliver(sheet_text(sheet, json), out)
    console.tell(*sheet.notes)


@with_groups
def simulate(
    model: OneModel,
    reading: Reading,
    rows: Annotated[
        int | None, Option(min=1, max=1_000_000, metavar="N", help="By default 100, or the rows of --data.")
    ] = None,
    data: Annotated[Path | None, Option(metavar="FILE", help="Take inputs from here, instead of drawing them.")] = None,
    given: Set = None,
    noise: Annotated[bool, Option(help="Scatter the outputs by the likelihood.")] = True,
    seed: Seed = 0,
    out: Out = None,
    force: Force = False,
    json: Json = False,
) -> None:
    """Make data from a model, as CSV.

    Parameters that --set does not fix are drawn from the prior.

    Example: fuzzylang simulate models/h_true.fbl --rows 20
    """
    from fuzzylang.analysis import simulation
    from fuzzylang.checking.paths import load, require_rules
    from fuzzylang.fitting.cases import tables_for
    from fuzzylang.reporting.machine import sheet_text

    values, loaded = assignments(given, "--set"), require_rules(load(model))
    prepare_to_write([out], force)
    table = tables_for([loaded], data, reading)[0] if data or (loaded.data and simulation.needs_table(loaded)) else None
    sheet, theta = simulation.simulate(loaded, table, rows, values, noise, seed)
    console.deliver(sheet_text(sheet, json, simulated=True, seed=seed, parameters=theta), out)
    source = f"inputs from {table.name}" if table else "inputs drawn evenly from their ranges"
    chosen = "".join(f", {name}={number(value)}" for name, value in theta.items())
    console.tell(
        "\n".join(paragraph(f"Simulated from {loaded.name} with seed {seed}, {source}{chosen}.")), *sheet.notes
    )
