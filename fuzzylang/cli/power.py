from typing import Annotated

from typer import Option

import fuzzylang
from fuzzylang.cli.console import console
from fuzzylang.cli.options import Data, Json, ModelsOrFits, Priors, Reader, Sampling, weights


def power(
    models: ModelsOrFits,
    sampling: Sampling,
    read: Reader,
    rows: Annotated[list[int] | None, Option(metavar="N", help="A total of rows to consider. Repeat it.")] = None,
    simulations: Annotated[int, Option(min=2, max=10_000, metavar="N", help="From each model.")] = 40,
    data: Data = None,
    prior: Priors = None,
    json: Json = False,
) -> None:
    """Estimate how many more rows would settle it.

    Example: fuzzylang power models/stackloss --rows 40 --rows 80
    """
    result = fuzzylang.power(
        models, rows=rows, simulations=simulations, data=read(data), priors=weights(prior), **sampling
    )
    console.present(result, json)
