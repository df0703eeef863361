"""The commands that analyse fits: predict, diff, explain, sensitivity and power."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, BadParameter, Option

import fuzzylang
from fuzzylang.cli.console import console
from fuzzylang.cli.options import CsvOutput, Data, Json, ModelsOrFits, Priors, Reader, Sampling, weights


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
    from_prior: Annotated[bool, Option("--from-prior", help="What one model implies before any data.")] = False,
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
        from_prior=from_prior,
        data=read(data),
        priors=weights(prior),
        **sampling,
    )
    console.present_csv(result, *output)


def diff(
    old: Annotated[Path, Argument(metavar="OLD", help="A fixed model, or a saved fit.", show_default=False)],
    new: Annotated[Path, Argument(metavar="NEW", help="The one to replace it.", show_default=False)],
    data: Annotated[list[Path], Option(metavar="FILE", help="The rows to predict under both.", show_default=False)],
    read: Reader,
    json: Json = False,
) -> None:
    """Show which rules differ, and how far the rows move.

    Example: fuzzylang diff in_use.fbl proposed.fbl --data policies.csv
    """
    console.present(fuzzylang.diff(old, new, read(data)), json)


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
