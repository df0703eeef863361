"""The commands that compute evidences."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from fuzzylang.cli.console import console
from fuzzylang.cli.options import Data, Force, Json, ModelsOrFits, OneModel, Priors, with_groups
from fuzzylang.diagnostics import FuzzylangError, count, error
from fuzzylang.files.writing import prepare_to_write, write_atomically
from fuzzylang.model.reading import Reading

if TYPE_CHECKING:
    from fuzzylang.comparison.comparing import Settings

Save = Annotated[
    Path | None, Option("--save", metavar="FILE", help="Keep the fit, to use in place of the models later.")
]


@with_groups
def compare(
    models: ModelsOrFits,
    settings: "Settings",
    reading: Reading,
    data: Data = None,
    prior: Priors = None,
    baselines: Annotated[bool, Option(help="Add a constant and a linear model for reference.")] = True,
    criteria: Annotated[
        bool, Option("--criteria", help="Add AIC, BIC, the Occam factor and cross-validation.")
    ] = False,
    folds: Annotated[str | None, Option(metavar="N|loo", help="Folds of cross-validation. By default 5.")] = None,
    test: Annotated[Path | None, Option(metavar="FILE", help="Independent rows to score the fits on.")] = None,
    report: Annotated[Path | None, Option(metavar="FILE", help="Write an HTML report.")] = None,
    save: Save = None,
    force: Force = False,
    json: Json = False,
) -> None:
    """Rank models by their evidence.

    Example: fuzzylang compare models/*.fbl --report ranking.html
    """
    from fuzzylang.cli.rankings import obtain, tell_warnings
    from fuzzylang.comparison.saved import packed
    from fuzzylang.data.sources import read_table
    from fuzzylang.reporting import analyses, machine, results

    if folds is not None and folds != "loo" and not (folds.isdecimal() and int(folds[:10]) >= 2):
        raise typer.BadParameter("give a number from 2 up, or loo", param_hint="--folds")
    prepare_to_write([report, save], force)
    tested = read_table(test, reading) if test else None
    ranking, origin = obtain(models, data, reading, prior, settings, baselines)
    if save:
        write_atomically(save, packed(ranking, origin))
    if not json:
        console.show(results.ranking_lines(ranking))
    found, content = None, machine.ranking_json(ranking) if json else {}
    if criteria or folds or test:
        from fuzzylang.analysis.criteria import criteria as other_criteria

        found = other_criteria(ranking, settings, 0 if folds == "loo" else int(folds[:10]) if folds else None, tested)
        content = machine.ranking_json(ranking, found.figures)
        content["criteria"] = machine.attributes(found, "folds", "test_rows", "disagreements", "summary")
    if json:
        console.deliver(machine.json_text(content))
    elif found:
        console.show(["", *analyses.criteria_lines(ranking, found)])
    tell_warnings(ranking)
    console.tell(*(found.notes if found else ()))
    if report:
        from fuzzylang.reporting.page import page

        console.status("drawing the report")
        write_atomically(report, page(ranking, origin, found).encode(errors="backslashreplace"))
        console.tell(f"Wrote {report}.")


@with_groups
def fit(
    model: OneModel,
    settings: "Settings",
    reading: Reading,
    data: Data = None,
    save: Save = None,
    freeze: Annotated[Path | None, Option(metavar="FILE", help="Write the best fit as a fixed .fbl model.")] = None,
    force: Force = False,
    json: Json = False,
) -> None:
    """Show one model's evidence and fitted parameters.

    Example: fuzzylang fit models/h_true.fbl --save h_true.fit
    """
    from fuzzylang.checking.paths import load, require_rules
    from fuzzylang.cli.rankings import this_run
    from fuzzylang.comparison.comparing import compare, with_data_notes
    from fuzzylang.comparison.saved import packed
    from fuzzylang.fitting.cases import bind
    from fuzzylang.reporting import machine, results

    if freeze and freeze.suffix.lower() != ".fbl":
        raise typer.BadParameter("name a .fbl file; convert makes other formats of that", param_hint="--freeze")
    prepare_to_write([save, freeze], force)
    loaded = require_rules(load(model))
    ranking = compare(bind([loaded], data, reading), settings, baselines=False)
    if save:
        write_atomically(save, packed(ranking, this_run()))
    fitted = with_data_notes(ranking.models[0], ranking._study)
    if json:
        console.deliver(machine.json_text(machine.fit_json(fitted)))
    else:
        console.show(results.fit_lines(fitted))
    console.tell(*fitted._warnings)
    if freeze:
        from fuzzylang.rewrite.freezing import frozen

        if fitted.log_evidence == -math.inf:
            raise FuzzylangError(error(f"there is no fit of {fitted.name} to freeze", None, "see the warning above"))
        source = Path(fitted._case.observations.source).name
        heading = f"{model.name}, frozen at its best fit to {count(fitted.rows, 'row')} of {source}."
        doubt = [f"The fit was {fitted.status}: {fitted.reason}."] * (fitted.status != "ok")
        write_atomically(freeze, frozen(loaded, fitted.best, [heading, *doubt]).encode(errors="backslashreplace"))
        console.tell(f"Wrote {freeze}.")
