"""The commands that fit models: compare, fit and search."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, BadParameter, Option

import fuzzylang
from fuzzylang.cli.console import Presentable, console, separate_outputs
from fuzzylang.cli.options import Data, Force, Json, ModelsOrFits, OneModel, Priors, Reader, Sampling, Save, weights
from fuzzylang.files.writing import prepare_to_write, write_new
from fuzzylang.model import limits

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
    """Keep checkpoints of finished fits until the whole block is done, so that a stopped command can resume."""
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


def fit(
    model: OneModel,
    sampling: Sampling,
    read: Reader,
    data: Data = None,
    save: Save = None,
    freeze: Annotated[Path | None, Option(metavar="FILE", help="Write the fit as a fixed .fbl model.")] = None,
    freeze_at: Annotated[
        Literal["best", "typical"] | None,
        Option(help="By default typical, which predicts most like the whole fit. best is the likeliest."),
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
                fixed, distance = result.freeze(freeze_at or "typical"), result.frozen_distance(freeze_at or "typical")
                content = result.to_dict() | {"frozen": {"at": distance.at, "outputs": distance.outputs}}
                shown = Result([*result.blocks, *distance.blocks], content, result.messages)
        with output():
            console.present(shown, json)
        if freeze and fixed:
            write_new(freeze, fixed.text, force)
            console.tell(f"Wrote {freeze}.")


def search(
    model: Annotated[
        list[Path],
        Argument(metavar="FILE...", help="A model or variables to start from, or several to pool.", show_default=False),
    ],
    out: Annotated[
        Path, Option(metavar="FOLDER", help="For the results. Name it again to resume.", show_default=False)
    ],
    sampling: Sampling,
    read: Reader,
    seconds: Annotated[
        float | None, Option(min=0.1, metavar="N", help="The most time to take, roughly. By default 60.")
    ] = None,
    candidates: Annotated[
        int | None, Option(min=1, metavar="N", help="Stop after so many instead: repeatable.")
    ] = None,
    best: Annotated[int, Option(min=1, max=50, metavar="N", help="The most results to write.")] = 5,
    max_rules: Annotated[
        int | None, Option(min=1, max=limits.SEARCHED_RULES, metavar="N", help="By default 8.")
    ] = None,
    max_clauses: Annotated[
        int | None,
        Option(min=1, max=limits.SEARCHED_CLAUSES, metavar="N", help="In one rule. By default 4, or 3 for words."),
    ] = None,
    keep: Annotated[list[str] | None, Option(metavar="LABEL", help="A rule that must stay. Repeat it.")] = None,
    words: Annotated[bool, Option("--words", help="Conclude only the output's words: no numbers or lines.")] = False,
    new_terms: Annotated[bool, Option("--new-terms", help="Replace the terms that the file writes out.")] = False,
    chains: Annotated[
        int | None, Option(min=1, max=1024, metavar="N", help="Run at once. By default 8, or one a worker.")
    ] = None,
    holdout: Annotated[float | None, Option(metavar="SHARE", help="Hide this share of the rows, to test on.")] = None,
    test: Annotated[Path | None, Option(metavar="FILE", help="Independent rows to test on.")] = None,
    data: Data = None,
    force: Force = False,
    json: Json = False,
) -> None:
    """Find where a tariff is wrong, or whose rules to keep.

    Example: fuzzylang search models/h1.fbl --seconds 60 --out found
    """
    from fuzzylang.api.results import Unwritten  # It needs NumPy, which --help does without.

    console.farewell = "Stopped. The finished candidates are kept: run the same command to resume."
    show = console.show_json if json else console.show  # The warnings are told before the search begins.
    try:
        result = fuzzylang.search(
            model,
            read(data),
            out=out,
            seconds=seconds,
            candidates=candidates,
            best=best,
            max_rules=max_rules,
            max_clauses=max_clauses,
            keep=keep,
            words=words,
            new_terms=new_terms,
            chains=chains,
            holdout=holdout,
            test=test and read(test),
            force=force,
            **sampling,
        )
    except Unwritten as problem:
        show(problem.result)
        raise
    show(result)
