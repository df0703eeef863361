"""The commands that compute evidences."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from fuzzylang.cli.console import console
from fuzzylang.cli.options import Data, Json, Models, OneModel, assignments, with_groups
from fuzzylang.model.reading import Reading

if TYPE_CHECKING:
    from fuzzylang.analysis.comparison import Settings

Priors = Annotated[
    list[str] | None, Option("--prior", metavar="MODEL=WEIGHT", help="A model's prior weight. By default 1.")
]


@with_groups
def compare(
    models: Models, settings: "Settings", reading: Reading, data: Data = None, prior: Priors = None, json: Json = False
) -> None:
    """Rank models by their evidence.

    Example: fuzzylang compare models/*.fbl
    """
    from fuzzylang.analysis import comparison
    from fuzzylang.checking.files import load_contenders
    from fuzzylang.fitting.cases import bind
    from fuzzylang.report import machine, results, warnings

    weighted = comparison.with_weights(load_contenders(models), assignments(prior, "--prior"))
    ranking = comparison.compare(bind(weighted, data, reading), settings)
    if json:
        console.deliver(machine.json_text(machine.ranking_json(ranking)))
    else:
        console.show(results.ranking_lines(ranking))
    console.tell(
        *ranking._notes, *warnings.grouped((fit.name, note) for fit in ranking.models for note in fit._warnings)
    )


@with_groups
def fit(model: OneModel, settings: "Settings", reading: Reading, data: Data = None, json: Json = False) -> None:
    """Show one model's evidence and fitted parameters.

    Example: fuzzylang fit models/h_true.fbl
    """
    from fuzzylang.analysis.comparison import fit_one
    from fuzzylang.checking.files import load, require_rules
    from fuzzylang.fitting.cases import bind
    from fuzzylang.report import machine, results

    fitted = fit_one(bind([require_rules(load(model))], data, reading), settings)
    if json:
        console.deliver(machine.json_text(machine.fit_json(fitted)))
    else:
        console.show(results.fit_lines(fitted))
    console.tell(*fitted._warnings)
