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
    data: Data = None,
    prior: Priors = None,
) -> None:
    """Predict new cases with intervals, as CSV.

    Several models are averaged by their probabilities.

    Example: fuzzylang predict ranking.fit --new cases.csv
    """
    result = fuzzylang.predict(models, read(new), level=level, data=read(data), priors=weights(prior), **sampling)
    console.present_csv(result, *output)
