from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import BadParameter, Option

import fuzzylang
from fuzzylang.cli.console import console
from fuzzylang.cli.options import Data, Force, Json, ModelsOrFits, Priors, Reader, Sampling, Save, weights
from fuzzylang.cli.outputs import separate_outputs
from fuzzylang.files.writing import prepare_to_write

if TYPE_CHECKING:
    from fuzzylang.fitting.checkpoints import Checkpoints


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
    fold_by: Annotated[str | None, Option(metavar="COLUMN", help="Keep each of its groups in one fold.")] = None,
    forward_by: Annotated[
        str | None, Option(metavar="COLUMN", help="Predict each period of it from the earlier ones.")
    ] = None,
    sequence_by: Annotated[
        str | None, Option(metavar="COLUMN", help="Follow the evidence as rows arrive in its order.")
    ] = None,
    test: Annotated[Path | None, Option(metavar="FILE", help="Independent rows to score the fits on.")] = None,
    report: Annotated[Path | None, Option(metavar="FILE", help="Write an HTML report.")] = None,
    worth: Annotated[bool, Option(help="In the report, refit the leaders without each rule.")] = True,
    sensitivity: Annotated[
        bool, Option("--sensitivity", help="In the report, refit under other settings. It is slow.")
    ] = False,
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
    if fold_by is not None and forward_by is not None:
        raise BadParameter("give either this or --forward-by, not both", param_hint="--fold-by")
    if sensitivity and not report:
        raise BadParameter("add --report FILE, or run fuzzylang sensitivity", param_hint="--sensitivity")
    prepare_to_write([report, save], force)
    number, tested = _folds(folds), test and fuzzylang.read_data(test, **read.options)
    has_column = any(name is not None for name in (fold_by, forward_by, sequence_by))
    with _resumable() as checkpoints, separate_outputs() as output:
        with _showing_what_finished(checkpoints, json):
            ranking = fuzzylang.compare(models, read(data), priors=weights(prior), baselines=baselines, **sampling)
        table = str(ranking)
        if not json:
            with output():
                console.show(table)
        if save:
            with output():
                ranking.save(save, force=force)
        if criteria or folds or test or has_column:  # They can take long, so the ranking is shown and saved first.
            ranking = fuzzylang.compare(
                ranking,
                read(data) if has_column else None,
                criteria=criteria,
                folds=number,
                fold_by=fold_by,
                forward_by=forward_by,
                test=tested,
                sequence_by=sequence_by,
                **sampling,
            )
        with output():
            if json:
                console.show_json(ranking)
            else:
                console.show(str(ranking)[len(table) + 1 :])
        console.tell(*(ranking.all_messages if all_warnings else ranking.messages))
        if report:
            console.status("drawing the report")
            fuzzylang.report(ranking, report, force=force, worth=worth, sensitivity=sensitivity, **sampling)
            console.tell(f"Wrote {report}.")


@contextmanager
def _resumable() -> Iterator["Checkpoints"]:
    """The fits are kept until all that follows the ranking is done too."""
    from fuzzylang.fitting.checkpoints import checkpointed

    with checkpointed() as checkpoints:
        try:
            yield checkpoints
        finally:
            if checkpoints.are_stored:
                console.farewell = "Stopped. The finished models are kept: run the same command to go on from there."


@contextmanager
def _showing_what_finished(checkpoints: "Checkpoints", as_json: bool) -> Iterator[None]:
    from fuzzylang.api.compare import incomplete

    try:
        yield
    except BaseException:
        if result := incomplete(checkpoints):
            console.present(result, as_json)
        raise


def _folds(text: str | None) -> int | Literal["loo"] | None:
    if text is None or text == "loo":
        return "loo" if text else None
    if not (text.isdecimal() and int(text[:10]) >= 2):
        raise BadParameter("give a number from 2 up, or loo", param_hint="--folds")
    return int(text[:10])
