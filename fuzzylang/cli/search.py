from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import fuzzylang
from fuzzylang.cli.console import console
from fuzzylang.cli.options import Data, Force, Json, Reader, Sampling
from fuzzylang.model import limits


def search(
    model: Annotated[Path, Argument(metavar="FILE", help="A model to improve, or only variables.", show_default=False)],
    out: Annotated[
        Path, Option(metavar="FOLDER", help="For the results. Name it again to resume.", show_default=False)
    ],
    sampling: Sampling,
    read: Reader,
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
    """Look for better rules, and write the best as models.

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
