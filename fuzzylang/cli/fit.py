from pathlib import Path
from typing import Annotated

from typer import BadParameter, Option

import fuzzylang
from fuzzylang.cli.console import console
from fuzzylang.cli.options import Data, Force, Json, OneModel, Reader, Sampling, Save
from fuzzylang.files.writing import prepare_to_write, write_new


def fit(
    model: OneModel,
    sampling: Sampling,
    read: Reader,
    data: Data = None,
    save: Save = None,
    freeze: Annotated[Path | None, Option(metavar="FILE", help="Write the best fit as a fixed .fbl model.")] = None,
    force: Force = False,
    json: Json = False,
) -> None:
    """Show one model's evidence and fitted parameters.

    Example: fuzzylang fit models/h_true.fbl --save h_true.fit
    """
    if freeze and freeze.suffix.lower() != ".fbl":
        raise BadParameter("name a .fbl file; convert makes other formats of that", param_hint="--freeze")
    prepare_to_write([save, freeze], force)
    result = fuzzylang.fit(model, read(data), **sampling)
    if save:
        result.save(save, force=force)
    console.present(result, json)
    if freeze:
        write_new(freeze, result.freeze().text, force)
        console.tell(f"Wrote {freeze}.")
