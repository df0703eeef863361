from pathlib import Path
from typing import Annotated, Literal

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
    freeze: Annotated[Path | None, Option(metavar="FILE", help="Write the fit as a fixed .fbl model.")] = None,
    freeze_at: Annotated[
        Literal["best", "typical"] | None,
        Option(help="By default best, the likeliest. Prefer typical, which predicts most like the whole fit."),
    ] = None,
    force: Force = False,
    json: Json = False,
) -> None:
    """Show one model's evidence and fitted parameters.

    Example: fuzzylang fit models/h_true.fbl --save h_true.fit
    """
    from fuzzylang.api.results import Result  # It needs NumPy, which --help does without.

    if freeze and freeze.suffix.lower() != ".fbl":
        raise BadParameter("name a .fbl file; convert makes other formats of that", param_hint="--freeze")
    if freeze_at and not freeze:
        raise BadParameter("add --freeze FILE, to say where the model goes", param_hint="--freeze-at")
    prepare_to_write([save, freeze], force)
    result = fuzzylang.fit(model, read(data), **sampling)
    if save:
        result.save(save, force=force)
    if not freeze:
        console.present(result, json)
        return
    try:
        fixed, distance = result.freeze(freeze_at or "best"), result.frozen_distance(freeze_at or "best")
    except fuzzylang.FuzzylangError:
        console.present(result, json)  # The fit took time, and its warnings say what went wrong.
        raise
    content = result.to_dict() | {"frozen": {"at": distance.at, "outputs": distance.outputs}}
    console.present(Result([str(result), "", str(distance)], content, result.messages), json)
    write_new(freeze, fixed.text, force)
    console.tell(f"Wrote {freeze}.")
