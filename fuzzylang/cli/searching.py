"""The command that looks for better rules."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from fuzzylang.cli.console import console
from fuzzylang.cli.options import Data, Force, Json, with_groups
from fuzzylang.diagnostics import count
from fuzzylang.model import limits
from fuzzylang.model.reading import Reading

if TYPE_CHECKING:
    from fuzzylang.comparison.comparing import Settings
    from fuzzylang.searching.rounds import Search

_DEFAULT_SECONDS = 60.0


@with_groups
def search(
    model: Annotated[Path, Argument(metavar="FILE", help="A model to improve, or only variables.", show_default=False)],
    out: Annotated[
        Path, Option(metavar="FOLDER", help="For the results. Name it again to resume.", show_default=False)
    ],
    settings: "Settings",
    reading: Reading,
    seconds: Annotated[
        float | None, Option(min=0.1, metavar="N", help="About how long to take. By default 60.")
    ] = None,
    candidates: Annotated[
        int | None, Option(min=1, metavar="N", help="Stop after so many instead: repeatable.")
    ] = None,
    best: Annotated[int, Option(min=1, max=50, metavar="N", help="How many results to write.")] = 5,
    max_rules: Annotated[
        int | None, Option(min=1, max=limits.SEARCHED_RULES, metavar="N", help="By default 8.")
    ] = None,
    max_clauses: Annotated[
        int | None, Option(min=1, max=limits.SEARCHED_CLAUSES, metavar="N", help="In one rule. By default 3.")
    ] = None,
    keep: Annotated[list[str] | None, Option(metavar="LABEL", help="A rule that must stay. Repeat it.")] = None,
    holdout: Annotated[float | None, Option(metavar="SHARE", help="Hide this share of the rows, to test on.")] = None,
    test: Annotated[Path | None, Option(metavar="FILE", help="Independent rows to test on.")] = None,
    data: Data = None,
    force: Force = False,
    json: Json = False,
) -> None:
    """Look for better rules, and write the best as models.

    Example: fuzzylang search models/h1.fbl --seconds 60 --out found
    """
    from fuzzylang.checking.paths import load
    from fuzzylang.data.sources import read_table
    from fuzzylang.native import is_cached
    from fuzzylang.searching.options import SearchOptions

    if holdout is not None and (test or not 0 < holdout < 1):
        raise typer.BadParameter("give a share between 0 and 1, such as 0.25, and no --test", param_hint="--holdout")
    if seconds != seconds:
        raise typer.BadParameter("give a number", param_hint="--seconds")
    loaded, tested = load(model), read_table(test, reading) if test else None
    if not is_cached("fuzzylang.searching.annealing.anneal"):
        console.compiling()
    from fuzzylang.reporting import machine, searches  # Importing these compiles the search.
    from fuzzylang.searching.plan import plan_search, run_search

    seconds = seconds or (None if candidates else _DEFAULT_SECONDS)
    options = SearchOptions(
        max_rules, max_clauses, tuple(keep or ()), seconds, candidates, best, holdout, tested, force
    )
    plan = plan_search(loaded, data, reading, out, options, settings.seed)
    console.tell(*plan.notes)
    if done := plan.journal.candidates:
        console.note(f"Resuming from {plan.journal.path}, which holds {count(done, 'finished candidate')}.")
    console.farewell = "Stopped. The finished candidates are kept: run the same command to resume."
    announced: list[float] = []

    def report(state: "Search") -> None:
        console.headline = f"[{count(len(state.archive), 'candidate')}]"
        if state.archive and (leader := state.archive[state.ranked()[0]]).score > max(announced, default=-1e100) + 1:
            announced.append(leader.score)
            console.note(searches.progress_line(state))

    found, paths = run_search(plan, settings, report)
    if json:
        console.deliver(machine.json_text(searches.search_json(plan, found, paths)))
    else:
        console.show(searches.search_lines(plan, found, paths))
