from typing import Annotated, Literal

from typer import BadParameter, Option

import fuzzylang
from fuzzylang.cli.console import console
from fuzzylang.cli.options import Data, Json, ModelsOrFits, Priors, Reader, Sampling, weights


def sensitivity(
    models: ModelsOrFits,
    sampling: Sampling,
    read: Reader,
    prior_scale: Annotated[list[float] | None, Option(metavar="FACTOR", help="Widen written priors.")] = None,
    range_scale: Annotated[list[float] | None, Option(metavar="FACTOR", help="Widen output ranges.")] = None,
    input_range_scale: Annotated[list[float] | None, Option(metavar="FACTOR", help="Widen input ranges.")] = None,
    mark_shift: Annotated[list[float] | None, Option(metavar="SHARE", help="Move AT marks toward the next.")] = None,
    family: Annotated[list[str] | None, Option(metavar="NAME", help="A family for all TERMS.")] = None,
    noise: Annotated[list[str] | None, Option(metavar="NAME", help="A likelihood family.")] = None,
    sigma: Annotated[list[str] | None, Option(metavar="VALUE|learn", help="A noise scale.")] = None,
    drop: Annotated[list[int] | None, Option(metavar="N", help="Leave out the most influential rows.")] = None,
    data: Data = None,
    prior: Priors = None,
    json: Json = False,
) -> None:
    """Test whether the winner survives other settings.

    By default it changes one setting at a time. Settings that you name, each as often as you like, are
    tried in every combination instead.

    Example: fuzzylang sensitivity models/stackloss
    """
    result = fuzzylang.sensitivity(
        models,
        prior_scale=prior_scale,
        range_scale=range_scale,
        input_range_scale=input_range_scale,
        mark_shift=mark_shift,
        family=family,
        noise=noise,
        sigma=[_sigma(text) for text in sigma or ()],
        drop=drop,
        data=read(data),
        priors=weights(prior),
        **sampling,
    )
    console.present(result, json)


def _sigma(text: str) -> float | Literal["learn"]:
    try:
        return "learn" if text == "learn" else float(text)
    except ValueError:
        raise BadParameter("give a number above 0, or learn", param_hint="--sigma") from None
