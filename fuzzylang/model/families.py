"""Likelihood families: how observations may scatter around an output.

A `Family` holds all that is known of one, and the rest of the code asks it instead of comparing its name.
Its formulas are written out as arithmetic, so that the compiler finds the parts that depend on the data or on θ alone.
"""

import math
import sys
from collections.abc import Callable
from dataclasses import dataclass
from math import inf
from typing import Any

import numpy as np

from fuzzylang.arrays import Values
from fuzzylang.model.distributions import Prior
from fuzzylang.model.functions import (
    HALF_LOG_TWO_PI,
    clamp,
    exp,
    expit,
    if_positive,
    least,
    log,
    log1p,
    log_beta_tail,
    log_expit,
    log_gamma,
    log_gamma_tail,
    log_hazard_tail,
    log_ndtr,
    log_rising,
    most,
    ndtr,
    share,
    sqrt,
)
from fuzzylang.model.ir import ONE, ZERO, Node, apply

LINKS = ("identity", "log", "logit", "probit")
# An argument is a SCALE in the outcome's units, a SHAPE with no units, or the size of a row: its TRIALS or EXPOSURE.
SCALE, SHAPE, TRIALS, EXPOSURE = "scale", "shape", "trials", "exposure"
_LARGEST = sys.float_info.max


@dataclass(frozen=True)
class Argument:
    name: str
    role: str
    prior: Prior | None = None  # What `?` stands for. That of a SCALE follows the output's range.
    limits: tuple[float, float] = (0.0, inf)  # It lies strictly between these, unless it is a size.

    @property
    def is_size(self) -> bool:
        return self.role in (TRIALS, EXPOSURE)


@dataclass(frozen=True)
class Support:
    """The values that can be observed."""

    limits: tuple[float, float]
    complaint: str  # What an error says of any other value.
    is_discrete: bool = False
    has_zeros: bool = False  # Whether 0 has a probability, and other values a density.

    def excludes(self, y: Values) -> Values:
        return (y < self.limits[0]) | (y > self.limits[1]) | ((y % 1 != 0) & self.is_discrete)


REAL = Support((-_LARGEST, _LARGEST), "is not a number")
POSITIVE = Support((5e-324, _LARGEST), "is not above 0")
NON_NEGATIVE = Support((0.0, _LARGEST), "is below 0")
COUNTS = Support((0.0, _LARGEST), "is not a count", is_discrete=True)
BINARY = Support((0.0, 1.0), "is neither 0 nor 1", is_discrete=True)
SHARES = Support((5e-324, 1 - 2.0**-53), "is not a share strictly between 0 and 1")
GRADES = Support((0.0, _LARGEST), "is not one of its LEVELS", is_discrete=True)
CLASSES = Support((0.0, _LARGEST), "is not one of its CATEGORIES", is_discrete=True)


@dataclass(frozen=True)
class Mean:
    """An output after the inverse link, with logarithms that stay accurate where the value would underflow."""

    value: Node
    log: Node
    log_complement: Node
    slope: Node  # The derivative of the value with respect to the output.


def inverse_link(output: Node, link: str) -> Mean:
    if link == "logit":
        shared = log1p(exp(-abs(output)))
        logs = least(output, 0) - shared, least(-output, 0) - shared
        return Mean(expit(output), *logs, exp(logs[0] + logs[1]))
    if link == "probit":
        return Mean(ndtr(output), log_ndtr(output), log_ndtr(-output), exp(_normal(output, ONE)))
    value, log_value = (exp(output), output) if link == "log" else (output, log(output))
    return Mean(value, log_value, log1p(-least(value, 1)), value if link == "log" else ONE)


FAMILIES: dict[str, "Family"] = {}


@dataclass(frozen=True, eq=False, repr=False)
class Family:
    """A likelihood family. Making one adds it to the language.

    Its formulas take `mu`, a `Mean`; its arguments; for GRADES and CLASSES their number; for CLASSES each strength.
    """

    name: str
    arguments: tuple[Argument, ...]
    support: Support
    log_density: Callable[..., Node]  # (y, mu, ...)
    draw: Callable[..., Values] | None = None  # (generator, mu's value, ...) on arrays. Classes need none.
    # (side, y, mu, ...): the log of the chance of more than y where `side` is 1, and of y or less where it is -1.
    log_tail: Callable[..., Node] | None = None
    mean: Callable[..., Node] = lambda mu, *_: mu  # Of an observation, from (mu's value, ...).
    # (y, mu, ...): the part of the mean that comes from values above y. A family that has it can be truncated.
    upper_mean: Callable[..., Node] | None = None
    weighted: Callable[..., tuple[Node, ...]] | None = None  # (n, ...): the arguments for a mean of n observations.
    chances: Callable[..., list[Node]] | None = None  # (mu, ...): each class's probability, if had directly.
    # (y, mu, ...), for Fisher scoring: the score over the root of the information, and that root, both with respect to
    # the mean. They only shape a proposal, so a family may go without.
    scoring: Callable[..., tuple[Node, Node]] | None = None
    # Under the usual link, the function of the outcome that is normal around the output, if there is one.
    normalised: Callable[[Node], Node] | None = None
    output: str = "mean"  # What mu is, in words.
    domain: tuple[float, float] = (-inf, inf)  # Of mu.
    link: str = "identity"  # The usual link, which maps any output into the domain.
    # An estimate of the last argument from (y, mu), where that argument is the size of the noise.
    noise: Callable[[Values, Values], float] | None = None
    is_log_concave: bool = True  # If not, outliers can make several fits that are each the best nearby.
    has_kink: bool = False  # In its density.

    def __post_init__(self) -> None:
        FAMILIES[self.name] = self

    @property
    def is_binary(self) -> bool:
        return self.support == BINARY

    @property
    def has_classes(self) -> bool:
        return self.support in (GRADES, CLASSES)

    @property
    def has_words(self) -> bool:
        return self.is_binary or self.has_classes

    @property
    def alternatives(self) -> list["Family"]:
        """The families that could describe the same observations, this one included."""
        return [f for f in FAMILIES.values() if f.support == self.support and f.has(TRIALS) == self.has(TRIALS)]

    def has(self, role: str) -> bool:
        return any(argument.role == role for argument in self.arguments)

    def __repr__(self) -> str:
        return self.name

    def __reduce__(self) -> tuple[Any, ...]:
        return _named, (self.name,)


def _named(name: str) -> Family:
    return FAMILIES[name]


def _root_mean_square(values: Values) -> float:
    return float(np.sqrt(np.mean(values**2)))


def _log_factorial(n: Node) -> Node:
    return log_gamma(n + 1)


def _symmetric_tail(beyond: Node, log_outer: Node) -> Node:
    """The log tail of a symmetric distribution, given `log_outer`, the tail that lies away from the centre."""
    return if_positive(beyond, log_outer, log1p(-exp(log_outer)))


def _below_the_top(room: Node, side: Node, log_tail: Node) -> Node:
    """The log tail of a bounded outcome: at its highest value, where `room` is 0, nothing lies above."""
    return if_positive(room, log_tail, if_positive(side, -inf, 0))


def _scoring_by_variance(y: Node, mu: Node, variance: Node, size: Node = ONE) -> tuple[Node, Node]:
    """The Fisher scoring terms for a sum of `size` observations, each of this mean and variance."""
    return share(y - size * mu, 1 / sqrt(size * variance)), share(sqrt(size), 1 / sqrt(variance))


def _normal(deviation: Node, sigma: Node) -> Node:
    z = deviation * (1 / sigma)
    return z * z * -0.5 - (log(sigma) + HALF_LOG_TWO_PI)


NORMAL = Family(
    "normal",
    (Argument("sigma", SCALE),),
    REAL,
    log_density=lambda y, mu, sigma: _normal(y - mu.value, sigma),
    draw=lambda rng, mu, sigma: rng.normal(mu, sigma),
    log_tail=lambda side, y, mu, sigma: log_ndtr(side * (mu.value - y) / sigma),
    scoring=lambda y, mu, sigma: ((y - mu.value) * (1 / sigma), 1 / sigma),
    upper_mean=lambda y, mu, sigma: mu.value * ndtr(z := (mu.value - y) / sigma) + sigma * exp(_normal(z, ONE)),
    weighted=lambda n, sigma: (sigma / sqrt(n),),
    normalised=lambda y: y,
    noise=lambda y, mu: _root_mean_square(y - mu),
)


def _student_t(y: Node, mu: Mean, nu: Node, sigma: Node) -> Node:
    z = (y - mu.value) * (1 / sigma)
    constant = log_rising(nu * 0.5, 0.5) - log(sigma) - HALF_LOG_TWO_PI
    return constant - (nu + 1) * 0.5 * log1p(z * z * (1 / nu))


def _student_t_tail(side: Node, y: Node, mu: Mean, nu: Node, sigma: Node) -> Node:
    z = side * (y - mu.value) / sigma
    both = log_beta_tail(-(side * side), nu * 0.5, 0.5, nu / (nu + z * z), z * z / (nu + z * z))
    return _symmetric_tail(z, both - math.log(2))


def _student_t_upper_mean(y: Node, mu: Mean, nu: Node, sigma: Node) -> Node:
    beyond = (nu * sigma * sigma + (y - mu.value) * (y - mu.value)) / (nu - 1) * exp(_student_t(y, mu, nu, sigma))
    # With nu of 1 or less there is no mean, and the centre stands for it here as elsewhere.
    return mu.value * exp(_student_t_tail(ONE, y, mu, nu, sigma)) + if_positive(nu - 1, beyond, 0)


def _laplace_upper_mean(y: Node, mu: Mean, scale: Node) -> Node:
    outer = exp(-abs(y - mu.value) / scale) / 2
    return if_positive(y - mu.value, (y + scale) * outer, mu.value - (y - scale) * outer)


def _student_t_scoring(y: Node, mu: Mean, nu: Node, sigma: Node) -> tuple[Node, Node]:
    z, root = (y - mu.value) * (1 / sigma), sqrt((nu + 1) / (nu + 3))
    return z / (z * z + nu) * ((nu + 1) / root), root / sigma


Family(
    "student_t",
    (Argument("nu", SHAPE, Prior("gamma", (2.0, 0.1))), Argument("sigma", SCALE)),
    REAL,
    log_density=_student_t,
    draw=lambda rng, mu, nu, sigma: mu + sigma * rng.standard_t(nu, mu.shape),
    log_tail=_student_t_tail,
    upper_mean=_student_t_upper_mean,
    scoring=_student_t_scoring,
    noise=lambda y, mu: 1.35 * float(np.median(np.abs(y - mu))),
    is_log_concave=False,
)
Family(
    "laplace",
    (Argument("scale", SCALE),),
    REAL,
    log_density=lambda y, mu, scale: -abs(y - mu.value) * (1 / scale) - log(scale * 2),
    draw=lambda rng, mu, scale: rng.laplace(mu, scale),
    log_tail=lambda side, y, mu, scale: _symmetric_tail(z := side * (y - mu.value) / scale, -abs(z) - math.log(2)),
    upper_mean=_laplace_upper_mean,
    scoring=lambda y, mu, scale: (clamp((y - mu.value) * (1 / scale) * 3, -1, 1), 1 / scale),
    noise=lambda y, mu: float(np.mean(np.abs(y - mu))),
    has_kink=True,
)
Family(
    "lognormal",
    (Argument("sigma", SHAPE, Prior("loguniform", (0.005, 5.0))),),
    POSITIVE,
    log_density=lambda y, mu, sigma: _normal(log(y) - mu.log, sigma) - log(y),
    draw=lambda rng, mu, sigma: mu * np.exp(sigma * rng.standard_normal(mu.shape)),
    log_tail=lambda side, y, mu, sigma: log_ndtr(side * (mu.log - most(log(y), -1e100)) / sigma),
    mean=lambda mu, sigma: mu * exp(sigma * sigma / 2),
    upper_mean=lambda y, mu, sigma: exp(mu.log + sigma * sigma / 2) * ndtr((mu.log - log(y)) / sigma + sigma),
    scoring=lambda y, mu, sigma: ((log(y) - mu.log) * (1 / sigma), 1 / (sigma * mu.value)),
    normalised=log,
    output="median",
    domain=(0.0, inf),
    link="log",
    noise=lambda y, mu: _root_mean_square(np.log(y / mu)),
)
Family(
    "gamma",
    (Argument("shape", SHAPE, Prior("loguniform", (0.1, 100.0))),),
    POSITIVE,
    log_density=lambda y, mu, k: k * (log(y) - mu.log - y / mu.value) + (k * log(k) - log_gamma(k)) - log(y),
    draw=lambda rng, mu, k: rng.gamma(k, mu / k),
    log_tail=lambda side, y, mu, k: log_gamma_tail(side, k, k * y / mu.value),
    upper_mean=lambda y, mu, k: mu.value * exp(log_gamma_tail(ONE, k + 1, k * y / mu.value)),
    weighted=lambda n, k: (k * n,),
    scoring=lambda y, mu, k: ((y / mu.value - 1) * sqrt(k), sqrt(k) / mu.value),
    domain=(0.0, inf),
    link="log",
)
Family(
    "exponential",
    (),
    NON_NEGATIVE,
    log_density=lambda y, mu: -(y / mu.value) - mu.log,
    draw=lambda rng, mu: rng.exponential(mu),
    log_tail=lambda side, y, mu: log_hazard_tail(side, y / mu.value),
    upper_mean=lambda y, mu: (y + mu.value) * exp(-y / mu.value),
    scoring=lambda y, mu: (y / mu.value - 1, 1 / mu.value),
    domain=(0.0, inf),
    link="log",
)
Family(
    "weibull",
    (Argument("shape", SHAPE, Prior("loguniform", (0.2, 20.0))),),
    POSITIVE,
    log_density=lambda y, mu, k: (log_hazard := k * (log(y) - mu.log)) - exp(log_hazard) + log(k) - log(y),
    draw=lambda rng, mu, k: mu * rng.standard_exponential(mu.shape) ** (1 / k),
    log_tail=lambda side, y, mu, k: log_hazard_tail(side, exp(k * (log(y) - mu.log))),
    mean=lambda mu, k: mu * exp(log_gamma(1 + 1 / k)),
    upper_mean=lambda y, mu, k: exp(
        mu.log + log_gamma(1 + 1 / k) + log_gamma_tail(ONE, 1 + 1 / k, exp(k * (log(y) - mu.log)))
    ),
    scoring=lambda y, mu, k: (least(exp(k * (log(y) - mu.log)) - 1, 5), k / mu.value),
    output="scale",
    domain=(0.0, inf),
    link="log",
)


def _compound(mu: Mean, phi: Node, power: Node) -> tuple[Node, Node, Node]:
    """A Tweedie outcome's mean number of gamma amounts, and the shape and the rate of each."""
    claims = exp((2 - power) * mu.log) / (phi * (2 - power))
    return claims, (2 - power) / (power - 1), exp((1 - power) * mu.log) / (phi * (power - 1))


def _tweedie(y: Node, mu: Mean, phi: Node, power: Node) -> Node:
    """The series has no mean in it, and comes last, so that the compiler can keep it to the rows above 0."""
    (claims, shape, rate), is_positive = _compound(mu, phi, power), if_positive(y, 1, 0)
    log_y = if_positive(y, log(y), 0)
    series = apply("log_wright", shape, shape * (log_y - log(phi * (power - 1))) - log(phi * (2 - power)))
    return -claims - share(y, rate) - log_y + share(is_positive, series)


def _tweedie_draw(rng: np.random.Generator, mu: Values, phi: Values, power: Values) -> Values:
    claims = rng.poisson(mu ** (2 - power) / (phi * (2 - power)))
    return rng.gamma(claims * (2 - power) / (power - 1), phi * (power - 1) * mu ** (power - 1))


Family(
    "tweedie",
    (
        Argument("phi", SHAPE, Prior("loguniform", (0.001, 1e6))),
        Argument("power", SHAPE, Prior("uniform", (1.1, 1.9)), (1.0, 2.0)),
    ),
    Support((0.0, _LARGEST), "is below 0", has_zeros=True),
    log_density=_tweedie,
    draw=_tweedie_draw,
    log_tail=lambda side, y, *given: log(apply("compound_tail", y, *_compound(*given))),  # Only NumPy has it.
    weighted=lambda n, phi, power: (phi / n, power),
    scoring=lambda y, mu, phi, power: _scoring_by_variance(y, mu.value, phi * exp(power * mu.log)),
    domain=(0.0, inf),
    link="log",
)


def _beta(y: Node, mu: Mean, phi: Node) -> Node:
    a, b = mu.value * phi, exp(mu.log_complement) * phi
    return (a - 1) * log(y) + (b - 1) * log1p(-y) + (log_gamma(phi) - log_gamma(a) - log_gamma(b))


Family(
    "beta",
    (Argument("phi", SHAPE, Prior("loguniform", (0.1, 100.0))),),
    SHARES,
    log_density=_beta,
    draw=lambda rng, mu, phi: np.clip(rng.beta(mu * phi + 1e-300, (1 - mu) * phi + 1e-300), *SHARES.limits),
    log_tail=lambda side, y, mu, phi: log_beta_tail(side, mu.value * phi, exp(mu.log_complement) * phi, y, 1 - y),
    upper_mean=lambda y, mu, phi: exp(mu.log + log_beta_tail(ONE, mu.value * phi + 1, (1 - mu.value) * phi, y, 1 - y)),
    domain=(0.0, 1.0),
    link="logit",
)
Family(
    "bernoulli",
    (),
    BINARY,
    log_density=lambda y, mu: share(y, mu.log) + share(1 - y, mu.log_complement),
    draw=lambda rng, mu: rng.random(np.shape(mu)) < mu,
    chances=lambda mu: [1 - mu.value, mu.value],
    scoring=lambda y, mu: _scoring_by_variance(y, mu.value, exp(mu.log + mu.log_complement)),
    output="chance",
    domain=(0.0, 1.0),
    link="logit",
)


def _beyond(y: Node, log_tail: Node) -> Node:
    """The share of a count's mean that lies above y, given its logarithm for y above 0."""
    return if_positive(y, exp(log_tail), 1)


def _binomial(y: Node, mu: Mean, trials: Node) -> Node:
    ways = _log_factorial(trials) - _log_factorial(y) - _log_factorial(trials - y)
    return share(y, mu.log) + share(trials - y, mu.log_complement) + ways


Family(
    "binomial",
    (Argument("trials", TRIALS),),
    COUNTS,
    log_density=_binomial,
    draw=lambda rng, mu, trials: rng.binomial(trials.astype(np.int64), mu),
    log_tail=lambda side, y, mu, trials: _below_the_top(
        trials - y, side, log_beta_tail(-side, y + 1, trials - y, mu.value, exp(mu.log_complement))
    ),
    mean=lambda mu, trials: mu * trials,
    upper_mean=lambda y, mu, trials: if_positive(
        trials - y, trials * mu.value * _beyond(y, log_beta_tail(-ONE, y, trials - y, mu.value, 1 - mu.value)), 0
    ),
    scoring=lambda y, mu, trials: _scoring_by_variance(y, mu.value, exp(mu.log + mu.log_complement), trials),
    output="chance",
    domain=(0.0, 1.0),
    link="logit",
)


def _poisson(y: Node, mu: Mean, exposure: Node) -> Node:
    return share(y, mu.log) - share(exposure, mu.value) + (share(y, log(exposure)) - _log_factorial(y))


Family(
    "poisson",
    (Argument("exposure", EXPOSURE),),
    COUNTS,
    log_density=_poisson,
    draw=lambda rng, mu, exposure: rng.poisson(mu * exposure),
    log_tail=lambda side, y, mu, exposure: log_gamma_tail(-side, y + 1, mu.value * exposure),
    mean=lambda mu, exposure: mu * exposure,
    upper_mean=lambda y, mu, exposure: (mean := mu.value * exposure) * _beyond(y, log_gamma_tail(-ONE, y, mean)),
    scoring=lambda y, mu, exposure: _scoring_by_variance(y, mu.value, mu.value, exposure),
    output="rate",
    domain=(0.0, inf),
    link="log",
)


def _negative_binomial(y: Node, mu: Mean, phi: Node, exposure: Node) -> Node:
    around_mean = share(y, mu.log) - (phi + y) * log1p(share(exposure, mu.value) * (1 / phi))
    return around_mean + log_rising(phi, y) + (share(y, log(exposure)) - _log_factorial(y))


def _negative_binomial_tail(side: Node, y: Node, mu: Mean, phi: Node, exposure: Node) -> Node:
    mean = mu.value * exposure
    return log_beta_tail(side, phi, y + 1, phi / (phi + mean), mean / (phi + mean))


Family(
    "negative_binomial",
    (Argument("phi", SHAPE, Prior("loguniform", (0.1, 100.0))), Argument("exposure", EXPOSURE)),
    COUNTS,
    log_density=_negative_binomial,
    draw=lambda rng, mu, phi, exposure: rng.poisson(rng.gamma(phi, mu * exposure / phi)),
    log_tail=_negative_binomial_tail,
    mean=lambda mu, phi, exposure: mu * exposure,
    upper_mean=lambda y, mu, phi, exposure: (
        (mean := mu.value * exposure)
        * _beyond(y, log_beta_tail(ONE, phi + 1, y, phi / (phi + mean), mean / (phi + mean)))
    ),
    scoring=lambda y, mu, phi, exposure: _scoring_by_variance(
        y, mu.value, mu.value * (mu.value * exposure * (1 / phi) + 1), exposure
    ),
    domain=(0.0, inf),
    link="log",
)


def _ordinal(y: Node, mu: Mean, spread: Node, grades: Node) -> Node:
    """The chance between two cuts is that below the upper, times that above the lower, times 1 - exp(-gap)."""
    has_lower, has_upper, scale = if_positive(y, 1, 0), if_positive(grades - 1 - y, 1, 0), 1 / spread
    below = share(has_upper, log_expit((y + 0.5 - mu.value) * scale))
    above = share(has_lower, log_expit((mu.value - (y - 0.5)) * scale))
    return below + above + share(has_lower * has_upper, log1p(-exp(-scale)))


ORDINAL = Family(
    "ordinal",
    (Argument("spread", SHAPE, Prior("loguniform", (0.05, 5.0))),),
    GRADES,
    log_density=_ordinal,
    log_tail=lambda side, y, mu, spread, grades: _below_the_top(
        grades - 1 - y, side, log_expit(side * (mu.value - (y + 0.5)) / spread)
    ),
)


def _categorical(y: Node, mu: Mean, floor: Node, classes: Node, *strengths: Node) -> Node:
    own = sum((share(if_positive(abs(y - k), 0, 1), s) for k, s in enumerate(strengths)), start=ZERO)
    return log((own + floor) / (sum(strengths, start=ZERO) + classes * floor))


def _class_chances(mu: Mean, floor: Node, classes: Node, *strengths: Node) -> list[Node]:
    total = sum(strengths, start=ZERO) + classes * floor
    return [(strength + floor) / total for strength in strengths]


CATEGORICAL = Family(
    "categorical",
    (Argument("floor", SHAPE, Prior("loguniform", (0.001, 1.0))),),
    CLASSES,
    log_density=_categorical,
    chances=_class_chances,
)
