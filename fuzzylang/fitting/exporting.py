"""Exporting a fit as C or Python source that carries draws from its posterior."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from fuzzylang.compiler.backends import c_source
from fuzzylang.compiler.backends import python as python_source
from fuzzylang.diagnostics import Diagnostic, FuzzylangError, error, warning
from fuzzylang.fitting.fit import Fit
from fuzzylang.graph.expectation import expectation
from fuzzylang.model.parts import Model
from fuzzylang.model.usage import for_prediction


def with_draws(fit: Fit, target: Path, size: int, verdict: str) -> list[str]:
    """The text of a .py file, or of a .c file and its header."""
    model = fit.model
    for output, law in ((output, law) for output, law in model.scored if law.family.has_classes):
        message = f"an export with draws gives means, and the {law.family.name} output {output.name} has none"
        raise FuzzylangError(
            error(message, law.span, "use predict for its chances, or freeze the fit and convert that")
        )
    if not for_prediction(model).parameters:
        message = f"no prediction of {fit.name} depends on a parameter, so draws would add nothing"
        raise FuzzylangError(error(message, None, "convert its .fbl file instead"))
    means, theta = expectation(model), fit.predictive(size).theta
    means = replace(means, thetas=np.array([theta[name] for name in means.model.parameter_names]).T, verdict=verdict)
    if target.suffix.lower() == ".c":
        return list(c_source.generate(model, target.stem, means))
    return [python_source.generate(model, means)]


def caveats(model: Model) -> Iterator[Diagnostic]:
    """Warnings for each output whose exported mean differs from the one that `predict` gives."""
    for output, law in model.scored:
        if law.group:
            message = f"the export gives {output.name} for a group with no offset"
            yield warning(message, law.span, "use predict for a known group, or for the spread between groups")
        if law.order:
            message = (
                f"the export gives {output.name} in the long run, without the last miss that CORRELATED ALONG carries"
            )
            yield warning(message, law.span, "use predict to forecast the next few rows")
