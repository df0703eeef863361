"""From a command's arguments to a ranking: by fitting model files, or by reading saved fits."""

import platform
import sys
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import typer

from fuzzylang.checking.paths import load_contenders
from fuzzylang.cli.console import console
from fuzzylang.cli.options import assignments
from fuzzylang.comparison import comparing
from fuzzylang.comparison.comparing import Settings
from fuzzylang.comparison.ranking import Ranking, rank
from fuzzylang.comparison.saved import Origin, is_saved, load_saved
from fuzzylang.diagnostics.wording import command
from fuzzylang.fitting.cases import Case, bind
from fuzzylang.model.reading import Reading
from fuzzylang.reporting.warnings import grouped


def this_run() -> Origin:
    versions = {name: version(name) for name in ("fuzzylang", "numba", "numpy", "scipy")}
    return Origin(command(*sys.argv[1:]), versions | {"Python": platform.python_version()})


def obtain(
    paths: list[Path],
    data: Path | None,
    reading: Reading,
    priors: list[str] | None,
    settings: Settings,
    baselines: bool = False,
) -> tuple[Ranking, Origin]:
    weights, saved = assignments(priors, "--prior"), [path for path in paths if is_saved(path)]
    if not saved:
        study = bind(comparing.with_weights(load_contenders(paths), weights), data, reading)
        return comparing.compare(study, settings, baselines), this_run()
    if data or len(saved) < len(paths):
        raise typer.BadParameter(
            "a saved fit holds its own models and data, so it takes neither model files nor --data"
        )
    ranking, origin = load_saved(saved)
    models = comparing.with_weights([fit._case.model for fit in ranking.models], weights)
    fits = [
        replace(fit, _case=Case(model, fit._case.observations))
        for fit, model in zip(ranking.models, models, strict=True)
    ]
    commands = f"{origin.command}\n{this_run().command}"
    return rank(fits, ranking._study, ranking.baselines if baselines else ()), replace(origin, command=commands)


def tell_warnings(ranking: Ranking, only_status: bool = False) -> None:
    """With `only_status`, leave out the warnings about each model, unless its evidence is in doubt."""
    notes = [
        (fit.name, note)
        for fit in ranking.models
        for note in fit._warnings[: int(fit.status != "ok") if only_status else None]
    ]
    console.tell(*ranking._notes, *grouped(notes))
