"""The density of an observation around an output, from SciPy's distributions."""

import numpy as np
from scipy import special, stats

from reference.expressions import evaluate
from reference.inference import holds

INVERSE_LINKS = {"identity": np.asarray, "log": np.exp, "logit": special.expit, "probit": special.ndtr}
DISTRIBUTIONS = {
    "normal": stats.norm,
    "student_t": lambda mu, nu, sigma: stats.t(nu, mu, sigma),
    "laplace": stats.laplace,
    "lognormal": lambda mu, sigma: stats.lognorm(sigma, scale=mu),
    "gamma": lambda mu, shape: stats.gamma(shape, scale=mu / shape),
    "exponential": lambda mu: stats.expon(scale=mu),
    "weibull": lambda mu, shape: stats.weibull_min(shape, scale=mu),
    "beta": lambda mu, phi: stats.beta(mu * phi, (1 - mu) * phi),
    "bernoulli": stats.bernoulli,
    "binomial": lambda mu, trials: stats.binom(trials, mu),
    "poisson": lambda rate, exposure: stats.poisson(rate * exposure),
    "negative_binomial": lambda rate, phi, exposure: stats.nbinom(phi, phi / (phi + rate * exposure)),
}


def censoring(model, law, inputs):
    """1 where the true value lies above the recorded one, -1 where it lies at or below, and else 0."""
    return holds(model, law.right_censored, inputs) * 1.0 - holds(model, law.left_censored, inputs)


def _of_family(law, y, output, arguments):
    """The log density, and the chances of y or less and of more."""
    if law.family.name == "categorical":
        weights = output + np.asarray(arguments[0])[..., None]
        own = np.where(np.asarray(y)[..., None] == np.arange(law.classes), weights, 0.0)
        return np.log(own.sum(axis=-1) / weights.sum(axis=-1)), np.nan, np.nan
    if law.family.name == "ordinal":
        score = stats.logistic(output, *arguments)
        low, high = np.where(y > 0, y - 0.5, -np.inf), np.where(y < law.classes - 1, y + 0.5, np.inf)
        return np.log(score.cdf(high) - score.cdf(low)), score.cdf(high), score.sf(high)
    each = DISTRIBUTIONS[law.family.name](INVERSE_LINKS[law.link](output), *arguments)
    return each.logpmf(y) if law.family.support.is_discrete else each.logpdf(y), each.cdf(y), each.sf(y)


def log_density(law, y, output, values, side=0):
    """`side` is as `censoring` gives it. An empty cell scores 0."""
    zeros = 0.0 if law.zeros is None else evaluate(law.zeros, values)
    with np.errstate(all="ignore"):
        result, below, above = _of_family(law, y, output, [evaluate(argument, values) for argument in law.arguments])
        if law.zeros is not None:
            own = np.log1p(-zeros) + result
            at_zero = np.logaddexp(np.log(zeros), own) if law.family.support.is_discrete else np.log(zeros)
            result = np.where(y == 0, at_zero, own)
        below, above = (1 - zeros) * below + zeros * (y >= 0), (1 - zeros) * above + zeros * (y < 0)
        result = np.where(side == 0, result, np.log(np.where(side > 0, above, below)))
    return np.where(np.isnan(y), 0.0, result)
