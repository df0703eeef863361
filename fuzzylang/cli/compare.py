from pathlib import Path
from typing import Annotated, Literal

from typer import BadParameter, Option

import fuzzylang
from fuzzylang.cli.console import console
from fuzzylang.cli.options import Data, Force, Json, ModelsOrFits, Priors, Reader, Sampling, Save, weights
from fuzzylang.files.writing import prepare_to_write


def compare(
    models: ModelsOrFits,
    sampling: Sampling,
    read: Reader,
    data: Data = None,
    prior: Priors = None,
    baselines: Annotated[bool, Option(help="Add a constant and a linear model for reference.")] = True,
    criteria: Annotated[
        bool, Option("--criteria", help="Add AIC, BIC, the Occam factor and cross-validation.")
    ] = False,
    folds: Annotated[str | None, Option(metavar="N|loo", help="Folds of cross-validation. By default 5.")] = None,
    test: Annotated[Path | None, Option(metavar="FILE", help="Independent rows to score the fits on.")] = None,
    report: Annotated[Path | None, Option(metavar="FILE", help="Write an HTML report.")] = None,
    all_warnings: Annotated[
        bool, Option("--all-warnings", help="Also show the warnings about models that are far behind.")
    ] = False,
    save: Save = None,
    force: Force = False,
    json: Json = False,
) -> None:
    """Rank models by their evidence.

    Example: fuzzylang compare models/*.fbl --report ranking.html
    """
    prepare_to_write([report, save], force)
    number, tested = _folds(folds), test and fuzzylang.read_data(test, **read.options)
    ranking = fuzzylang.compare(models, read(data), priors=weights(prior), baselines=baselines, **sampling)
    if save:
        ranking.save(save, force=force)
    table = str(ranking)
    if not json:
        console.show(table)
    if criteria or folds or test:  # They can take long, so the ranking is saved and shown first.
        ranking = fuzzylang.compare(ranking, criteria=True, folds=number, test=tested, **sampling)
    if json:
        console.show_json(ranking)
    else:
        console.show(str(ranking)[len(table) + 1 :])
    console.tell(*(ranking.all_messages if all_warnings else ranking.messages))
    if report:
        console.status("drawing the report")
        fuzzylang.report(ranking, report, force=force)
        console.tell(f"Wrote {report}.")


def _folds(text: str | None) -> int | Literal["loo"] | None:
    if text is None or text == "loo":
        return "loo" if text else None
    if not (text.isdecimal() and int(text[:10]) >= 2):
        raise BadParameter("give a number from 2 up, or loo", param_hint="--folds")
    return int(text[:10])
