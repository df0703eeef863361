from typing import Annotated

from typer import BadParameter, Option

import fuzzylang
from fuzzylang.cli.console import console
from fuzzylang.cli.options import Data, Json, ModelsOrFits, Priors, Reader, Sampling, weights


def explain(
    models: ModelsOrFits,
    sampling: Sampling,
    read: Reader,
    row: Annotated[int | None, Option(metavar="N", help="Explain just this row of the data.")] = None,
    case: Annotated[list[str] | None, Option(metavar="COLUMN=VALUE", help="Explain just this case. Repeat it.")] = None,
    data: Data = None,
    prior: Priors = None,
    json: Json = False,
) -> None:
    """Show what each rule is worth, and which rows decide.

    Example: fuzzylang explain models/h_true.fbl models/h3.fbl
    """
    cells = {name: value for name, _, value in (text.rpartition("=") for text in case or ())}
    if "" in cells or len(cells) < len(case or ()):
        raise BadParameter("give COLUMN=VALUE once for each column", param_hint="--case")
    result = fuzzylang.explain(models, row=row, case=cells or None, data=read(data), priors=weights(prior), **sampling)
    console.present(result, json)
