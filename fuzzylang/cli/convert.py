from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import fuzzylang
from fuzzylang.cli.console import console
from fuzzylang.cli.options import Force


def convert(
    source: Annotated[Path, Argument(metavar="IN", help=".fbl, .fis, .fcl, .fll, or a saved fit.", show_default=False)],
    target: Annotated[Path, Argument(metavar="OUT", help="One of those, .c or .py.", show_default=False)],
    learn: Annotated[bool, Option("--learn", help="Turn fixed corners into priors around their values.")] = False,
    matlab_grid: Annotated[bool, Option("--matlab-grid", help="Take centroids on 101 points, as MATLAB does.")] = False,
    draws: Annotated[
        int | None, Option(metavar="N", help="From a saved fit: draws to carry, for intervals. By default 200.")
    ] = None,
    force: Force = False,
) -> None:
    """Import, export, or write a model as C or Python.

    Example: fuzzylang convert tipper.fis tipper.fbl --learn
    """
    result = fuzzylang.convert(source, target, learn=learn, matlab_grid=matlab_grid, draws=draws, force=force)
    console.tell(*result.messages, result)
