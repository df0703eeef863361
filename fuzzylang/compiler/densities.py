"""Each family's log density as nodes, under the family's own name.

They are written out as arithmetic, so that the passes find the parts that depend on the data or on θ alone.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from fuzzylang.compiler.ir import ONE, ZERO, Node, apply, share
from fuzzylang.model.parts import Likelihood


@dataclass(frozen=True)
class Mean:
    """An output after the inverse link. The logarithms stay accurate where the value itself would underflow."""

    value: Node
    log: Node
    log_complement: Node
    slope: Node  # Of the value, in the output.


def log(x: Node) -> Node:
    return apply("log", x)


def exp(x: Node) -> Node:
    return apply("exp", x)


def if_positive(test: Node, then: Node | float, otherwise: Node | float) -> Node:
    return apply("if_positive", test, then, otherwise)


def log1p(x: Node) -> Node:
    return apply("log1p", x)


def log_factorial(n: Node) -> Node:
    return apply("log_gamma", n + 1)


def inverse_link(output: Node, link: str) -> Mean:
    if link in ("logit", "probit"):
        curve = "expit" if link == "logit" else "ndtr"
        logs = apply(f"log_{curve}", output), apply(f"log_{curve}", -output)
        log_slope = logs[0] + logs[1] if link == "logit" else _normal(output, ONE)
        return Mean(apply(curve, output), *logs, apply("exp", log_slope))
    value, log_value = (apply("exp", output), output) if link == "log" else (output, log(output))
    return Mean(value, log_value, log1p(-apply("least", value, 1)), value if link == "log" else ONE)


def _normal(deviation: Node, sigma: Node) -> Node:
    z = deviation * (ONE / sigma)
    return z * z * -0.5 - (log(sigma) + 0.5 * math.log(2 * math.pi))


def _student_t(y: Node, mu: Mean, nu: Node, sigma: Node) -> Node:
    z = (y - mu.value) * (ONE / sigma)
    constant = apply("log_rising", nu * 0.5, 0.5) - log(sigma) - 0.5 * math.log(2 * math.pi)
    return constant - (nu + 1) * 0.5 * log1p(z * z * (ONE / nu))


def _gamma(y: Node, mu: Mean, shape: Node) -> Node:
    constant = shape * log(shape) - apply("log_gamma", shape)
    return shape * (log(y) - mu.log - y / mu.value) + constant - log(y)


def _bernoulli(y: Node, mu: Mean) -> Node:
    return apply("if_positive", y, mu.log, mu.log_complement)


def _binomial(y: Node, mu: Mean, trials: Node) -> Node:
    ways = log_factorial(trials) - log_factorial(y) - log_factorial(trials - y)
    return share(y, mu.log) + share(trials - y, mu.log_complement) + ways


def _poisson(y: Node, mu: Mean, exposure: Node) -> Node:
    return share(y, mu.log) - share(exposure, mu.value) + (share(y, log(exposure)) - log_factorial(y))


def _negative_binomial(y: Node, mu: Mean, phi: Node, exposure: Node) -> Node:
    around_mean = share(y, mu.log) - (phi + y) * log1p(share(exposure, mu.value) * (ONE / phi))
    return around_mean + apply("log_rising", phi, y) + (share(y, log(exposure)) - log_factorial(y))


def _weibull(y: Node, mu: Mean, shape: Node) -> Node:
    log_hazard = shape * (log(y) - mu.log)
    return log_hazard - exp(log_hazard) + log(shape) - log(y)


def _beta(y: Node, mu: Mean, phi: Node) -> Node:
    a, b = mu.value * phi, exp(mu.log_complement) * phi
    constant = apply("log_gamma", phi) - apply("log_gamma", a) - apply("log_gamma", b)
    return (a - 1) * log(y) + (b - 1) * log1p(-y) + constant


def _ordinal(y: Node, mu: Mean, spread: Node, grades: Node) -> Node:
    """The chance between two cuts is that below the upper, times that above the lower, times 1 - exp(-gap)."""
    has_lower, has_upper, scale = if_positive(y, 1, 0), if_positive(grades - 1 - y, 1, 0), ONE / spread
    below = share(has_upper, apply("log_expit", (y + 0.5 - mu.value) * scale))
    above = share(has_lower, apply("log_expit", (mu.value - (y - 0.5)) * scale))
    return below + above + share(has_lower * has_upper, log1p(-exp(-scale)))


def _categorical(y: Node, mu: Mean, floor: Node, classes: Node, *strengths: Node) -> Node:
    own = sum((share(if_positive(apply("fabs", y - k), 0, 1), s) for k, s in enumerate(strengths)), start=ZERO)
    return log((own + floor) / (sum(strengths, start=ZERO) + classes * floor))


DENSITIES: dict[str, Callable[..., Node]] = {
    "normal": lambda y, mu, sigma: _normal(y - mu.value, sigma),
    "student_t": _student_t,
    "laplace": lambda y, mu, scale: -apply("fabs", y - mu.value) * (ONE / scale) - log(scale * 2),
    "lognormal": lambda y, mu, sigma: _normal(log(y) - mu.log, sigma) - log(y),
    "gamma": _gamma,
    "exponential": lambda y, mu: -(y / mu.value) - mu.log,
    "weibull": _weibull,
    "beta": _beta,
    "ordinal": _ordinal,
    "categorical": _categorical,
    "bernoulli": _bernoulli,
    "binomial": _binomial,
    "poisson": _poisson,
    "negative_binomial": _negative_binomial,
}


def _by_hazard(side: Node, cumulative: Node) -> Node:
    return if_positive(side, -cumulative, apply("log_one_less_exp", side, cumulative))


def _by_half(beyond: Node, log_outer: Node) -> Node:
    """Of a symmetric family: `log_outer` is the tail that lies away from the centre."""
    return if_positive(beyond, log_outer, log1p(-exp(log_outer)))


def _student_t_tail(side: Node, y: Node, mu: Mean, nu: Node, sigma: Node) -> Node:
    z = side * (y - mu.value) / sigma
    both = apply("log_beta_tail", -(side * side), nu * 0.5, 0.5, nu / (nu + z * z), z * z / (nu + z * z))
    return _by_half(z, both - math.log(2))


def _laplace_tail(side: Node, y: Node, mu: Mean, scale: Node) -> Node:
    z = side * (y - mu.value) / scale
    return _by_half(z, -apply("fabs", z) - math.log(2))


def _beta_tail(side: Node, y: Node, mu: Mean, phi: Node) -> Node:
    return apply("log_beta_tail", side, mu.value * phi, exp(mu.log_complement) * phi, y, ONE - y)


def _binomial_tail(side: Node, y: Node, mu: Mean, trials: Node) -> Node:
    inside = apply("log_beta_tail", -side, y + 1, trials - y, mu.value, exp(mu.log_complement))
    return if_positive(trials - y, inside, if_positive(side, -math.inf, 0))


def _negative_binomial_tail(side: Node, y: Node, mu: Mean, phi: Node, exposure: Node) -> Node:
    mean = mu.value * exposure
    return apply("log_beta_tail", side, phi, y + 1, phi / (phi + mean), mean / (phi + mean))


def _ordinal_tail(side: Node, y: Node, mu: Mean, spread: Node, grades: Node) -> Node:
    inside = apply("log_expit", side * (mu.value - (y + 0.5)) / spread)
    return if_positive(grades - 1 - y, inside, if_positive(side, -math.inf, 0))


# The log of the chance of more than y where `side` is 1, and of y or less where it is -1.
TAILS: dict[str, Callable[..., Node]] = {
    "normal": lambda side, y, mu, sigma: apply("log_ndtr", side * (mu.value - y) / sigma),
    "student_t": _student_t_tail,
    "laplace": _laplace_tail,
    "lognormal": lambda side, y, mu, sigma: apply("log_ndtr", side * (mu.log - apply("most", log(y), -1e100)) / sigma),
    "gamma": lambda side, y, mu, shape: apply("log_gamma_tail", side, shape, shape * y / mu.value),
    "exponential": lambda side, y, mu: _by_hazard(side, y / mu.value),
    "weibull": lambda side, y, mu, shape: _by_hazard(side, exp(shape * (log(y) - mu.log))),
    "beta": _beta_tail,
    "binomial": _binomial_tail,
    "poisson": lambda side, y, mu, exposure: apply("log_gamma_tail", -side, y + 1, mu.value * exposure),
    "negative_binomial": _negative_binomial_tail,
    "ordinal": _ordinal_tail,
}


def log_density(likelihood: Likelihood, y: Node, output: Node, arguments: Sequence[Node]) -> Node:
    """Of the family alone."""
    return DENSITIES[likelihood.family.name](y, inverse_link(output, likelihood.link), *arguments)


def _root(x: Node) -> Node:
    return apply("sqrt", x)


def _by_variance(y: Node, mu: Node, variance: Node, size: Node = ONE) -> tuple[Node, Node]:
    """For a sum of `size` observations, each of this mean and variance."""
    return share(y - size * mu, ONE / _root(size * variance)), share(_root(size), ONE / _root(variance))


def _student_t_scoring(y: Node, mu: Mean, nu: Node, sigma: Node) -> tuple[Node, Node]:
    z, root = (y - mu.value) * (ONE / sigma), _root((nu + 1) / (nu + 3))
    return z / (z * z + nu) * ((nu + 1) / root), root / sigma


# For Fisher scoring: the score over the root of the information, and that root, both with respect to the mean.
# They only shape a proposal, so a family may go without.
SCORING: dict[str, Callable[..., tuple[Node, Node]]] = {
    "normal": lambda y, mu, sigma: ((y - mu.value) * (ONE / sigma), ONE / sigma),
    "student_t": _student_t_scoring,
    "laplace": lambda y, mu, scale: (apply("clamp", (y - mu.value) * (ONE / scale) * 3, -1, 1), ONE / scale),
    "lognormal": lambda y, mu, sigma: ((log(y) - mu.log) * (ONE / sigma), ONE / (sigma * mu.value)),
    "gamma": lambda y, mu, shape: ((y / mu.value - 1) * _root(shape), _root(shape) / mu.value),
    "weibull": lambda y, mu, shape: (apply("least", exp(shape * (log(y) - mu.log)) - 1, 5), shape / mu.value),
    "exponential": lambda y, mu: (y / mu.value - 1, ONE / mu.value),
    "bernoulli": lambda y, mu: _by_variance(y, mu.value, apply("exp", mu.log + mu.log_complement)),
    "binomial": lambda y, mu, trials: _by_variance(y, mu.value, apply("exp", mu.log + mu.log_complement), trials),
    "poisson": lambda y, mu, exposure: _by_variance(y, mu.value, mu.value, exposure),
    "negative_binomial": lambda y, mu, phi, exposure: _by_variance(
        y, mu.value, mu.value * (mu.value * exposure * (ONE / phi) + 1), exposure
    ),
}
# With these families and links, the outcome becomes one that is normal around the output.
NORMAL_OUTCOMES: dict[tuple[str, str], Callable[[Node], Node]] = {
    ("normal", "identity"): lambda y: y,
    ("lognormal", "log"): log,
}
