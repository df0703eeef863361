"""The density of an observation around an output, and random observations."""

from collections.abc import Callable, Mapping

import numpy as np
from scipy import special

from fuzzylang.arrays import Array, Values
from fuzzylang.interpreter.expressions import evaluate
from fuzzylang.interpreter.inference import known_values
from fuzzylang.interpreter.priors import prior_medians
from fuzzylang.model.parts import Likelihood, Model

INVERSE_LINKS: dict[str, Callable[[Values], Values]] = {
    "identity": lambda output: output,
    "log": np.exp,
    "logit": special.expit,
    "probit": special.ndtr,
}
_LINKS: dict[str, Callable[[Values], Values]] = {
    "identity": lambda mean: mean,
    "log": np.log,
    "logit": special.logit,
    "probit": special.ndtri,
}


def log_density(likelihood: Likelihood, y: Values, output: Values, values: Mapping[str, Values]) -> Values:
    arguments = [evaluate(argument, values) for argument in likelihood.arguments]
    with np.errstate(all="ignore"):
        return likelihood.family.log_density(y, INVERSE_LINKS[likelihood.link](output), *arguments)


def expected(likelihood: Likelihood, output: Values, values: Mapping[str, Values]) -> Values:
    arguments = [evaluate(argument, values) for argument in likelihood.arguments]
    with np.errstate(all="ignore"):
        return likelihood.family.mean(INVERSE_LINKS[likelihood.link](output), *arguments)


def observe(likelihood: Likelihood, output: Values, values: Mapping[str, Values], rng: np.random.Generator) -> Values:
    arguments = [evaluate(argument, values) for argument in likelihood.arguments]
    with np.errstate(all="ignore"):
        mean = INVERSE_LINKS[likelihood.link](output)
        return np.asarray(likelihood.family.draw(rng, mean, *arguments), dtype=float)


def rough_outputs(model: Model, columns: Array, observed: Array, shrinkage: float) -> Array:
    """For each scored output, a value that about explains each row alone.

    Where an observation can lie on the edge of what the link reaches, it is moved so far towards the overall mean.
    """
    inputs = {variable.name: column for variable, column in zip(model.inputs, columns, strict=True)}
    values, result = known_values(model, prior_medians(model), inputs), []
    for (_, law), y in zip(model.scored, observed, strict=True):
        given = [e for e, argument in zip(law.arguments, law.family.arguments, strict=True) if argument.is_size]
        size = evaluate(given[0], values) * np.ones(len(y)) if given else np.ones(len(y))
        with np.errstate(all="ignore"):
            mean = y
            if law.family.support.limits[0] == 0:
                extra = 0.5 if law.family.support.is_discrete else 0.0
                overall = (y.sum() + extra) / (size.sum() + 2 * extra)
                mean = (y + shrinkage * overall * size.mean()) / (size + shrinkage * size.mean())
            linked = _LINKS[law.link](mean)
        is_usable = np.isfinite(linked)
        result.append(np.where(is_usable, linked, np.median(linked[is_usable]) if is_usable.any() else 0.0))
    return np.array(result)
