"""The commands that lead from a ranking to a decision."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from fuzzylang.cli.console import console
from fuzzylang.cli.options import Data, Force, Json, ModelsOrFits, Out, Priors, with_groups
from fuzzylang.diagnostics import listing
from fuzzylang.diagnostics.layout import paragraph
from fuzzylang.files.writing import prepare_to_write
from fuzzylang.model.reading import Reading

if TYPE_CHECKING:
    from fuzzylang.comparison.comparing import Settings


@with_groups
def predict(
    models: ModelsOrFits,
    new: Annotated[Path, Option(metavar="FILE", help="The cases to predict.", show_default=False)],
    settings: "Settings",
    reading: Reading,
    level: Annotated[float, Option(metavar="SHARE", help="What the intervals should cover.")] = 0.9,
    data: Data = None,
    prior: Priors = None,
    out: Out = None,
    force: Force = False,
    json: Json = False,
) -> None:
    """Predict new cases with intervals, as CSV.

    Several models are averaged by their probabilities.

    Example: fuzzylang predict ranking.fit --new cases.csv
    """
    from fuzzylang.analysis import prediction
    from fuzzylang.cli.rankings import obtain, tell_warnings
    from fuzzylang.comparison.figures import percent
    from fuzzylang.data.sources import read_table
    from fuzzylang.reporting import machine

    if not 0.01 <= level <= 0.995:
        raise typer.BadParameter("give a share from 0.01 to 0.995, such as 0.9", param_hint="--level")
    prepare_to_write([out], force)
    table = read_table(new, reading)
    ranking, _ = obtain(models, data, reading, prior, settings)
    made = prediction.predict(ranking, table, level, settings.seed)
    if json:
        facts = {"level": level, "weights": made.weights, "rows": list(table.rows), "columns": made.columns}
        console.deliver(machine.json_text(facts | {"warnings": [note.summary for note in made.notes]}), out)
    else:
        console.deliver(
            machine.csv_text([*table.headers, *made.columns], [*table.columns, *made.columns.values()]), out
        )
    mixture = listing((f"{name} ({percent(weight)})" for name, weight in made.weights.items()), "and")
    console.tell("\n".join(paragraph(f"Predicted by {mixture}, with {100 * level:g}% intervals.")), *made.notes)
    tell_warnings(ranking, only_status=True)


@with_groups
def explain(
    models: ModelsOrFits,
    settings: "Settings",
    reading: Reading,
    row: Annotated[int | None, Option(metavar="N", help="Explain just this row of the data.")] = None,
    case: Annotated[list[str] | None, Option(metavar="COLUMN=VALUE", help="Explain just this case. Repeat it.")] = None,
    data: Data = None,
    prior: Priors = None,
    json: Json = False,
) -> None:
    """Show what each rule is worth, and which rows decide.

    Example: fuzzylang explain models/h_true.fbl models/h3.fbl
    """
    from fuzzylang.analysis import explanation
    from fuzzylang.cli.rankings import obtain, tell_warnings
    from fuzzylang.data.table import Table
    from fuzzylang.reporting import analyses, machine

    pairs = [text.rpartition("=") for text in case or ()]
    if not all(name for name, _, _ in pairs) or (pairs and row is not None):
        raise typer.BadParameter("give either --row, or --case COLUMN=VALUE for each column")
    given = (
        Table("--case", tuple(p[0] for p in pairs), tuple([p[2]] for p in pairs), [1], Reading(decimal="point"))
        if pairs
        else None
    )
    ranking, _ = obtain(models, data, reading, prior, settings)
    if given or row is not None:
        accounts = [explanation.account(model, row, given) for model in ranking.models]
        content: dict[str, object] = {"cases": [asdict(account) for account in accounts]}
        blocks = [analyses.account_lines(account) for account in accounts]
    else:
        worths, contest = explanation.rule_worths(ranking.models, settings), explanation.contest(ranking, settings)
        content = {"rules": [asdict(worth) for worth in worths], "contest": contest and asdict(contest)}
        blocks = [analyses.worth_lines(worths), *([analyses.contest_lines(contest)] if contest else [])]
    if json:
        console.deliver(machine.json_text(content))
    else:
        console.show(["\n\n".join("\n".join(block) for block in blocks)])
    tell_warnings(ranking, only_status=True)


@with_groups
def sensitivity(
    models: ModelsOrFits,
    settings: "Settings",
    reading: Reading,
    prior_scale: Annotated[
        list[float] | None, Option(min=1e-6, max=1e6, metavar="FACTOR", help="Widen written priors.")
    ] = None,
    range_scale: Annotated[
        list[float] | None, Option(min=1e-6, max=1e6, metavar="FACTOR", help="Widen output ranges.")
    ] = None,
    family: Annotated[list[str] | None, Option(metavar="NAME", help="A family for all TERMS.")] = None,
    noise: Annotated[list[str] | None, Option(metavar="NAME", help="A likelihood family.")] = None,
    sigma: Annotated[list[str] | None, Option(metavar="VALUE|learn", help="A noise scale.")] = None,
    drop: Annotated[list[int] | None, Option(min=0, metavar="N", help="Leave out the most influential rows.")] = None,
    data: Data = None,
    prior: Priors = None,
    json: Json = False,
) -> None:
    """Test whether the winner survives other settings.

    By default it changes one setting at a time. Settings that you name, each as often as you like, are
    tried in every combination instead.

    Example: fuzzylang sensitivity models/stackloss
    """
    from fuzzylang.analysis import sensitivity as analysis
    from fuzzylang.cli.rankings import obtain, tell_warnings
    from fuzzylang.reporting import analyses, machine
    from fuzzylang.rewrite.variations import NOISES

    _one_of(family, ("triangles", "trapezoids", "partition", "gaussians"), "--family")
    _one_of(noise, NOISES, "--noise")
    chosen = (
        tuple(values or ())
        for values in (prior_scale, range_scale, family, noise, list(map(_sigma, sigma or ())), drop)
    )
    axes = analysis.Axes(*chosen)  # type: ignore[arg-type]
    ranking, _ = obtain(models, data, reading, prior, settings.roughly(0.1))
    result = analysis.sensitivity(ranking, axes, settings)
    if json:
        console.deliver(machine.json_text(analyses.sensitivity_json(result)))
    else:
        console.show(analyses.sensitivity_lines(result))
    tell_warnings(ranking, only_status=True)


def _one_of(given: list[str] | None, choices: tuple[str, ...], flag: str) -> None:
    if not set(given or ()) <= set(choices):
        raise typer.BadParameter(f"the choices are {listing(choices, 'and')}", param_hint=flag)


def _sigma(text: str) -> float | None:
    if text == "learn":
        return None
    try:
        if 1e-100 <= float(text) <= 1e100:
            return float(text)
    except ValueError:
        pass
    raise typer.BadParameter("give a number above 0, or learn", param_hint="--sigma")


@with_groups
def power(
    models: ModelsOrFits,
    settings: "Settings",
    reading: Reading,
    rows: Annotated[list[int] | None, Option(metavar="N", help="A total of rows to consider. Repeat it.")] = None,
    simulations: Annotated[int, Option(min=2, max=10_000, metavar="N", help="From each model.")] = 40,
    data: Data = None,
    prior: Priors = None,
    json: Json = False,
) -> None:
    """Estimate how many more rows would settle it.

    Example: fuzzylang power models/stackloss --rows 40 --rows 80
    """
    from fuzzylang.analysis import power as analysis
    from fuzzylang.cli.rankings import obtain, tell_warnings
    from fuzzylang.reporting import analyses, machine

    ranking, _ = obtain(models, data, reading, prior, settings.roughly(0.05))
    result = analysis.power(ranking, rows or (), simulations, settings)
    if json:
        console.deliver(machine.json_text({"rows": ranking.rows, **asdict(result)}))
    else:
        console.show(analyses.power_lines(result))
    tell_warnings(ranking, only_status=True)
