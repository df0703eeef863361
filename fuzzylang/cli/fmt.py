from typing import Annotated

from typer import Exit, Option

import fuzzylang
from fuzzylang.cli.console import console
from fuzzylang.cli.options import Models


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
