from typing import Annotated

from typer import Option

import fuzzylang
from fuzzylang.cli.options import Data, Jobs, ModelsOrFits, Precision, Priors, Reader, Seed, TimeLimit, weights


def view(
    models: ModelsOrFits,
    read: Reader,
    data: Data = None,
    port: Annotated[int | None, Option(min=0, max=65535, metavar="N", help="By default any free port.")] = None,
    browser: Annotated[bool, Option(help="Open the page in your browser.")] = True,
    prior: Priors = None,
    seed: Seed = 0,
    precision: Precision = None,
    time_limit: TimeLimit = None,
    jobs: Jobs = None,
) -> None:
    """Try rules in a browser, as you edit them.

    It prints the page's address, and serves this machine alone until Ctrl-C.

    Example: fuzzylang view models/stackloss
    """
    fuzzylang.view(
        models,
        read(data),
        port=port,
        browser=browser,
        priors=weights(prior),
        seed=seed,
        precision=precision,
        time_limit=time_limit,
        jobs=jobs,
    )
