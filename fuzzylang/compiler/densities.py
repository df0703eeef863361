"""Each family's log density as nodes, under the family's own name.

They are written out as arithmetic, so that the passes find the parts that depend on the data or on θ alone.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from fuzzylang.compiler.ir import ONE, Node, apply
from fuzzylang.model.parts import Likelihood


@dataclass(frozen=True)
class Mean:
    """An output after the inverse link. The logarithms stay accurate where the value itself would underflow."""

    value: Node
    log: Node
    log_complement: Node


def log(x: Node) -> Node:
    return apply("log", x)


def log1p(x: Node) -> Node:
    return apply("log1p", x)


def log_factorial(n: Node) -> Node:
    return apply("log_gamma", n + 1)


def share(weight: Node, value: Node) -> Node:
    """Their product, which is 0 for a weight of 0 even where the value is infinite."""
    return apply("share", weight, value)


def inverse_link(output: Node, link: str) -> Mean:
    if link in ("logit", "probit"):
        curve = "expit" if link == "logit" else "ndtr"
        return Mean(apply(curve, output), apply(f"log_{curve}", output), apply(f"log_{curve}", -output))
    value = apply("exp", output) if link == "log" else output
    return Mean(value, output if link == "log" else log(value), log1p(-apply("least", value, 1)))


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


def _negative_binomial(y: Node, mu: Mean, phi: Node) -> Node:
    around_mean = share(y, mu.log) - (phi + y) * log1p(mu.value * (ONE / phi))
    return around_mean + apply("log_rising", phi, y) - log_factorial(y)


DENSITIES: dict[str, Callable[..., Node]] = {
    "normal": lambda y, mu, sigma: _normal(y - mu.value, sigma),
    "student_t": _student_t,
    "laplace": lambda y, mu, scale: -apply("fabs", y - mu.value) * (ONE / scale) - log(scale * 2),
    "lognormal": lambda y, mu, sigma: _normal(log(y) - mu.log, sigma) - log(y),
    "gamma": _gamma,
    "exponential": lambda y, mu: -(y / mu.value) - mu.log,
    "bernoulli": _bernoulli,
    "binomial": _binomial,
    "poisson": _poisson,
    "negative_binomial": _negative_binomial,
}


def log_density(likelihood: Likelihood, y: Node, output: Node, arguments: Sequence[Node]) -> Node:
    return DENSITIES[likelihood.family.name](y, inverse_link(output, likelihood.link), *arguments)
