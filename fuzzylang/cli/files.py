"""The commands other than fitting and analysis: init, check, eval, simulate, convert, fmt, lsp and view."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

import fuzzylang
from fuzzylang.cli.console import console
from fuzzylang.cli.options import (
    CsvOutput,
    Data,
    Force,
    Jobs,
    Json,
    Models,
    ModelsOrFits,
    OneModel,
    Precision,
    Priors,
    Reader,
    Seed,
    Set,
    TimeLimit,
    assignments,
    weights,
)
from fuzzylang.diagnostics.settings import require


def init(
    data: Annotated[Path, Argument(metavar="DATA", help="A CSV, TSV or XLSX file.", show_default=False)],
    target: Annotated[str, Option(metavar="COLUMN", help="The column to predict.", show_default=False)],
    read: Reader,
    out: Annotated[Path, Option(metavar="FOLDER", help="Where to write the files.")] = Path(),
    table: Annotated[bool, Option("--table", help="Also write an empty rule table for Excel.")] = False,
    levels: Annotated[str | None, Option(metavar="A,B,C", help="The target's grades, from low to high.")] = None,
    adjusts: Annotated[str | None, Option(metavar="COLUMN", help="A tariff or forecast for rules to change.")] = None,
    exposure: Annotated[str | None, Option(metavar="COLUMN", help="The time or size that the tariff is per.")] = None,
    sizes: Annotated[
        str | None, Option("--weights", metavar="COLUMN", help="How many observations each row is the mean of.")
    ] = None,
    force: Force = False,
) -> None:
    """Write starter model files for a spreadsheet.

    Example: fuzzylang init claims.xlsx --target cost
    """
    result = fuzzylang.init(
        read(data),
        target,
        out=out,
        force=force,
        table=table,
        levels=levels or (),
        adjusts=adjusts,
        exposure=exposure,
        weights=sizes,
    )
    console.present(result)


def check(models: Models, read: Reader, data: Data = None, json: Json = False) -> None:
    """Find mistakes without sampling, and print every prior.

    Example: fuzzylang check models/h_true.fbl
    """
    result = fuzzylang.check(models, read(data))
    if json:
        console.show_json(result)
    else:
        console.show(result.output)
    console.tell(*result.messages)
    result.raise_errors()


def evaluate(model: OneModel, output: CsvOutput, read: Reader, data: Data = None, given: Set = None) -> None:
    """Print a fixed model's outputs as CSV.

    Example: fuzzylang eval models/glm1.fbl --set a0=45 --set a1=0.2
    """
    console.present_csv(fuzzylang.evaluate(model, read(data), set=assignments(given, "--set")), *output)


def simulate(
    model: OneModel,
    output: CsvOutput,
    read: Reader,
    rows: Annotated[
        int | None, Option(min=1, max=1_000_000, metavar="N", help="By default 100, or the rows of --data.")
    ] = None,
    data: Annotated[Path | None, Option(metavar="FILE", help="Take inputs from here, instead of drawing them.")] = None,
    given: Set = None,
    noise: Annotated[bool, Option(help="Scatter the outputs by the likelihood.")] = True,
    seed: Seed = 0,
) -> None:
    """Make data from a model, as CSV.

    Parameters that --set does not fix are drawn from the prior.

    Example: fuzzylang simulate models/h_true.fbl --rows 20
    """
    result = fuzzylang.simulate(model, read(data), rows=rows, set=assignments(given, "--set"), noise=noise, seed=seed)
    console.present_csv(result, *output)


def convert(
    source: Annotated[Path, Argument(metavar="IN", help=".fbl, .fis, .fcl, .fll, or a saved fit.", show_default=False)],
    target: Annotated[Path, Argument(metavar="OUT", help="One of those, .sql, .xlsx, .c or .py.", show_default=False)],
    read: Reader,
    learn: Annotated[bool, Option("--learn", help="Turn fixed corners into priors around their values.")] = False,
    matlab_grid: Annotated[bool, Option("--matlab-grid", help="Take centroids on 101 points, as MATLAB does.")] = False,
    draws: Annotated[
        int | None, Option(metavar="N", help="From a saved fit: draws to carry, for intervals. By default 200.")
    ] = None,
    dialect: Annotated[str | None, Option(metavar="NAME", help="For .sql: postgres, duckdb, sqlite, tsql...")] = None,
    table: Annotated[str | None, Option(metavar="NAME", help="For .sql: the table that it reads.")] = None,
    strengths: Annotated[bool, Option("--strengths", help="For .sql: add each rule's strength.")] = False,
    data: Annotated[Path | None, Option(metavar="FILE", help="For .sql, the columns' names; for .xlsx, cases.")] = None,
    force: Force = False,
) -> None:
    """Import a model, or export it as SQL, Excel, C and more.

    Example: fuzzylang convert fixed.fbl prices.sql --dialect postgres --table policies
    """
    result = fuzzylang.convert(
        source,
        target,
        learn=learn,
        matlab_grid=matlab_grid,
        draws=draws,
        dialect=dialect,
        table=table,
        strengths=strengths,
        data=read(data),
        force=force,
    )
    console.tell(*result.messages, result)


def fmt(
    models: Models,
    check: Annotated[bool, Option("--check", help="Change nothing, and fail if a file would change.")] = False,
) -> None:
    """Tidy the layout of model files.

    Example: fuzzylang fmt models
    """
    result = fuzzylang.fmt(models, check=check)
    console.show(result.output)
    result.raise_errors()
    if check and result.changed:
        raise Exit(1)


def lsp(stdio: Annotated[bool, Option("--stdio", hidden=True)] = True) -> None:
    """Serve errors, completion and more to an editor.

    It speaks the Language Server Protocol on standard input and output, and is for your editor to start.

    Example: fuzzylang lsp
    """
    require("pygls", "lsp")
    from fuzzylang.lsp.server import serve

    raise SystemExit(serve())


def view(
    models: ModelsOrFits,
    read: Reader,
    data: Data = None,
    port: Annotated[int | None, Option(min=0, max=65535, metavar="N", help="By default any free port.")] = None,
    browser: Annotated[bool, Option(help="Open the page in your browser.")] = True,
    prior: Priors = None,
    seed: Seed = 0,
    precision: Precision = None,
    time_limit: TimeLimit = None,
    jobs: Jobs = None,
) -> None:
    """Try rules in a browser, as you edit them.

    It prints the page's address, and serves this machine alone until Ctrl-C.

    Example: fuzzylang view models/stackloss
    """
    fuzzylang.view(
        models,
        read(data),
        port=port,
        browser=browser,
        priors=weights(prior),
        seed=seed,
        precision=precision,
        time_limit=time_limit,
        jobs=jobs,
    )
