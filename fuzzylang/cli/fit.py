from pathlib import Path
from typing import Annotated, Literal

from typer import BadParameter, Option

import fuzzylang
from fuzzylang.cli.console import Presentable, console
from fuzzylang.cli.options import Data, Force, Json, OneModel, Reader, Sampling, Save
from fuzzylang.cli.outputs import separate_outputs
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
    shown: Presentable = result
    fixed = None
    with separate_outputs() as output:
        if save:
            with output():
                result.save(save, force=force)
        if freeze:
            with output():
                fixed, distance = result.freeze(freeze_at or "best"), result.frozen_distance(freeze_at or "best")
                content = result.to_dict() | {"frozen": {"at": distance.at, "outputs": distance.outputs}}
                shown = Result([*result.blocks, *distance.blocks], content, result.messages)
        with output():
            console.present(shown, json)
        if freeze and fixed:
            write_new(freeze, fixed.text, force)
            console.tell(f"Wrote {freeze}.")
