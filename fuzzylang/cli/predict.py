from pathlib import Path
from typing import Annotated

from typer import Option

import fuzzylang
from fuzzylang.cli.console import console
from fuzzylang.cli.options import CsvOutput, Data, ModelsOrFits, Priors, Reader, Sampling, weights


def predict(
    models: ModelsOrFits,
    new: Annotated[Path, Option(metavar="FILE", help="The cases to predict.", show_default=False)],
    output: CsvOutput,
    sampling: Sampling,
    read: Reader,
    level: Annotated[float, Option(metavar="SHARE", help="What the intervals should cover.")] = 0.9,
    beyond: Annotated[
        list[float] | None, Option(metavar="VALUE", help="Add the chance of passing this value. May be repeated.")
    ] = None,
    total: Annotated[bool, Option("--total", help="Print the total over the rows instead.")] = False,
    by: Annotated[str | None, Option(metavar="COLUMN", help="Print a total for each value of this column.")] = None,
    data: Data = None,
    prior: Priors = None,
) -> None:
    """Predict new cases with intervals, as CSV.

    Several models are averaged by their probabilities.

    Example: fuzzylang predict ranking.fit --new cases.csv
    """
    result = fuzzylang.predict(
        models,
        read(new),
        level=level,
        beyond=beyond,
        total=total,
        by=by,
        data=read(data),
        priors=weights(prior),
        **sampling,
    )
    console.present_csv(result, *output)
