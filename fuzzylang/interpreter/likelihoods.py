"""The density of an observation around an output, and random observations."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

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


@dataclass(frozen=True)
class Law:
    log_density: Callable[..., Values]  # (y, mean, *arguments)
    draw: Callable[..., Values]  # (generator, mean, *arguments)
    expected: Callable[..., Values] = lambda mean, *_: mean  # The mean observation, from (mean, *arguments).


def _normal(y: Values, mean: Values, sigma: Values) -> Values:
    return -0.5 * ((y - mean) / sigma) ** 2 - np.log(sigma * np.sqrt(2 * np.pi))


def _student_t(y: Values, mean: Values, nu: Values, sigma: Values) -> Values:
    constant = -special.betaln(nu / 2, 0.5) - np.log(sigma * np.sqrt(nu))
    return constant - (nu + 1) / 2 * np.log1p(((y - mean) / sigma) ** 2 / nu)


def _binomial(y: Values, chance: Values, trials: Values) -> Values:
    ways = -np.log1p(trials) - special.betaln(trials - y + 1, y + 1)
    return ways + special.xlogy(y, chance) + special.xlog1py(trials - y, -chance)


def _poisson(y: Values, rate: Values, exposure: Values) -> Values:
    return special.xlogy(y, rate * exposure) - rate * exposure - special.gammaln(y + 1)


def _negative_binomial(y: Values, mean: Values, phi: Values) -> Values:
    ways = -np.log(y + phi) - special.betaln(phi, y + 1)
    return ways - phi * np.log1p(mean / phi) + special.xlogy(y, mean / (mean + phi))


LAWS = {
    "normal": Law(_normal, lambda rng, mean, sigma: rng.normal(mean, sigma)),
    "student_t": Law(_student_t, lambda rng, mean, nu, sigma: mean + sigma * rng.standard_t(nu, mean.shape)),
    "laplace": Law(
        lambda y, mean, scale: -np.abs(y - mean) / scale - np.log(2 * scale),
        lambda rng, mean, scale: rng.laplace(mean, scale),
    ),
    "lognormal": Law(
        lambda y, median, sigma: _normal(np.log(y), np.log(median), sigma) - np.log(y),
        lambda rng, median, sigma: median * np.exp(sigma * rng.standard_normal(median.shape)),
        lambda median, sigma: median * np.exp(sigma**2 / 2),
    ),
    "bernoulli": Law(lambda y, chance: _binomial(y, chance, 1.0), lambda rng, chance: rng.binomial(1, chance)),
    "binomial": Law(_binomial, lambda rng, chance, trials: rng.binomial(trials.astype(np.int64), chance), np.multiply),
    "poisson": Law(_poisson, lambda rng, rate, exposure: rng.poisson(rate * exposure), np.multiply),
    "negative_binomial": Law(_negative_binomial, lambda rng, mean, phi: rng.poisson(rng.gamma(phi, mean / phi))),
}


def log_density(likelihood: Likelihood, y: Values, output: Values, values: Mapping[str, Values]) -> Values:
    arguments = [evaluate(argument, values) for argument in likelihood.arguments]
    with np.errstate(all="ignore"):
        return LAWS[likelihood.family].log_density(y, INVERSE_LINKS[likelihood.link](output), *arguments)


def expected(likelihood: Likelihood, output: Values, values: Mapping[str, Values]) -> Values:
    arguments = [evaluate(argument, values) for argument in likelihood.arguments]
    with np.errstate(all="ignore"):
        return LAWS[likelihood.family].expected(INVERSE_LINKS[likelihood.link](output), *arguments)


def observe(likelihood: Likelihood, output: Values, values: Mapping[str, Values], rng: np.random.Generator) -> Values:
    arguments = [evaluate(argument, values) for argument in likelihood.arguments]
    with np.errstate(all="ignore"):
        mean = INVERSE_LINKS[likelihood.link](output)
        return np.asarray(LAWS[likelihood.family].draw(rng, mean, *arguments), dtype=float)
