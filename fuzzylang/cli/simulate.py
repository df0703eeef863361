from pathlib import Path
from typing import Annotated

from typer import Option

import fuzzylang
from fuzzylang.cli.console import console
from fuzzylang.cli.options import CsvOutput, OneModel, Reader, Seed, Set, assignments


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
