"""Exporting a fit as C or Python source that carries draws from its posterior."""

import math
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from fuzzylang.arrays import Array, Values
from fuzzylang.compiler.backends import c_source
from fuzzylang.compiler.backends import python as python_source
from fuzzylang.compiler.backends.draws import Draws
from fuzzylang.diagnostics import Diagnostic, FuzzylangError, error, warning
from fuzzylang.fitting.fit import Fit
from fuzzylang.graph.evaluation import evaluate
from fuzzylang.graph.numpy_backend import computed
from fuzzylang.model.expressions import references
from fuzzylang.model.parts import Model, Output
from fuzzylang.model.usage import for_prediction


def with_draws(fit: Fit, target: Path, size: int) -> list[str]:
    """The text of a .py file, or of a .c file and its header."""
    model = fit.model
    for output, law in ((output, law) for output, law in model.scored if law.family.has_classes):
        message = f"an export with draws gives means, and the {law.family.name} output {output.name} has none"
        raise FuzzylangError(
            error(message, law.span, "use predict for its chances, or freeze the fit and convert that")
        )
    names = for_prediction(model).parameter_names
    if not names:
        message = f"no prediction of {fit.name} depends on a parameter, so draws would add nothing"
        raise FuzzylangError(error(message, None, "convert its .fbl file instead"))
    theta = fit.predictive(size).theta
    factors, meanings = zip(*(_expected(output, theta) for output in model.predicted), strict=True)
    draws = Draws(
        thetas=np.array([theta[name] for name in names]).T,
        factors=np.array([np.broadcast_to(factor, size) for factor in factors], dtype=float).T,
        links=tuple(output.likelihood.link if output.likelihood else "identity" for output in model.predicted),
        meanings=meanings,
    )
    if target.suffix.lower() == ".c":
        return list(c_source.generate(model, target.stem, draws))
    return [python_source.generate(model, draws)]


def caveats(model: Model) -> Iterator[Diagnostic]:
    """Warnings for each output whose exported mean differs from the one that `predict` gives."""
    for output, law in model.scored:
        if not set(references(law.zeros)) <= set(model.parameter_names):
            message = f"the export gives the mean of {output.name} apart from its ZEROS, whose chance varies by row"
            yield warning(message, law.span, "for the overall mean, multiply by 1 minus that chance, or use predict")
        if law.group:
            message = f"the export gives {output.name} for a group with no offset"
            yield warning(message, law.span, "use predict for a known group, or for the spread between groups")


def _expected(output: Output, theta: Mapping[str, Array]) -> tuple[Values, str]:
    """The factor that turns the output, after its inverse link, into an expected observation, and its description."""
    law = output.likelihood
    if law is None:
        return 1.0, output.name
    meaning = f"the {'chance of' if law.family.is_binary else 'expected'} {output.name}"
    if law.family.is_binary and output.levels:
        meaning += f" being {output.levels[1]}"
    arguments: list[Values] = []
    for argument, given in zip(law.family.arguments, law.arguments, strict=True):
        if theta.keys() >= set(references(given)):
            arguments.append(evaluate(given, theta))
        else:  # It varies by row, and the exported code has no column for it.
            arguments.append(1.0 if argument.is_size else math.nan)
            meaning += f", where {argument.name} is 1" if argument.is_size else ""
    factor = computed(law.family.mean, 1.0, *arguments)
    if not np.isfinite(factor).all():
        message = f"the mean of {output.name} depends on a noise that varies by row or is vast, which no export carries"
        raise FuzzylangError(error(message, law.span, "use predict, or freeze the fit and convert that"))
    if law.zeros is not None and theta.keys() >= set(references(law.zeros)):
        factor = factor * (1 - evaluate(law.zeros, theta))
    elif law.zeros is not None:
        meaning += ", apart from its ZEROS"
    return factor, meaning + (", in a group with no offset" if law.group else "")
