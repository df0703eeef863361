"""The density of an observation around an output, and random observations."""

from collections.abc import Callable, Mapping

import numpy as np
from scipy import special

from fuzzylang.arrays import Values
from fuzzylang.interpreter.expressions import evaluate
from fuzzylang.model.parts import Likelihood

INVERSE_LINKS: dict[str, Callable[[Values], Values]] = {
    "identity": lambda output: output,
    "log": np.exp,
    "logit": special.expit,
    "probit": special.ndtr,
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
