"""Likelihood families: how observations may scatter around an output.

A `Family` holds all that is known of one, and the rest of the code asks it instead of comparing its name.
Only its compiled density is elsewhere, in `compiler/densities.py`.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from math import inf
from typing import Any

import numpy as np

from fuzzylang.arrays import Values
from fuzzylang.model.distributions import Prior

LINKS = ("identity", "log", "logit", "probit")
# An argument is a SCALE in the outcome's units, a SHAPE with no units, or the size of a row: its TRIALS or EXPOSURE.
SCALE, SHAPE, TRIALS, EXPOSURE = "scale", "shape", "trials", "exposure"
_LARGEST = sys.float_info.max


@dataclass(frozen=True)
class Argument:
    name: str
    role: str
    prior: Prior | None = None  # What `?` stands for. That of a SCALE follows the output's range.

    @property
    def is_size(self) -> bool:
        return self.role in (TRIALS, EXPOSURE)


@dataclass(frozen=True)
class Support:
    """The values that can be observed."""

    limits: tuple[float, float]
    complaint: str  # About any other value.
    is_discrete: bool = False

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


@dataclass(frozen=True, eq=False, repr=False)
class Family:
    """In its functions, `mu` is the output after the inverse link, and the family's arguments follow.

    For GRADES and CLASSES, their number comes last. For CLASSES, `mu` has a last axis, of their strengths.
    """

    name: str
    arguments: tuple[Argument, ...]
    support: Support
    log_density: Callable[..., Values]  # (y, mu, ...)
    draw: Callable[..., Values]  # (generator, mu, ...)
    tails: Callable[..., tuple[Values, Values]] | None = None  # (y, mu, ...): the chances of y or less, and of more.
    chances: Callable[..., Values] | None = None  # (mu, ...): of each grade or class, along a last axis.
    mean: Callable[..., Values] = lambda mu, *_: mu  # Of an observation.
    output: str = "mean"  # What mu is, in words.
    domain: tuple[float, float] = (-inf, inf)  # Of mu.
    link: str = "identity"  # The usual link, which maps any output into the domain.
    # An estimate of the last argument from (y, mu), where that argument is the size of the noise.
    noise: Callable[[Values, Values], float] | None = None
    is_log_concave: bool = True  # If not, outliers can make several fits that are each the best nearby.
    has_kink: bool = False  # In its density.

    @property
    def is_binary(self) -> bool:
        return self.support == BINARY

    @property
    def has_classes(self) -> bool:
        return self.support in (GRADES, CLASSES)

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


def _special() -> Any:
    """SciPy is slow to import, and checking a model does without it."""
    return import_module("scipy.special")


def _root_mean_square(values: Values) -> float:
    return float(np.sqrt(np.mean(values**2)))


def _normal(y: Values, mu: Values, sigma: Values) -> Values:
    return -0.5 * ((y - mu) / sigma) ** 2 - np.log(sigma * np.sqrt(2 * np.pi))


def _student_t(y: Values, mu: Values, nu: Values, sigma: Values) -> Values:
    constant = -_special().betaln(nu / 2, 0.5) - np.log(sigma * np.sqrt(nu))
    return constant - (nu + 1) / 2 * np.log1p(((y - mu) / sigma) ** 2 / nu)


def _binomial(y: Values, mu: Values, trials: Values) -> Values:
    ways = -np.log1p(trials) - _special().betaln(trials - y + 1, y + 1)
    return ways + _special().xlogy(y, mu) + _special().xlog1py(trials - y, -mu)


def _poisson(y: Values, mu: Values, exposure: Values) -> Values:
    return _special().xlogy(y, mu * exposure) - mu * exposure - _special().gammaln(y + 1)


def _negative_binomial(y: Values, rate: Values, phi: Values, exposure: Values) -> Values:
    mu = rate * exposure
    ways = -np.log(y + phi) - _special().betaln(phi, y + 1)
    return ways - phi * np.log1p(mu / phi) + _special().xlogy(y, mu / (mu + phi))


def _gamma(y: Values, mu: Values, shape: Values) -> Values:
    return shape * np.log(shape * y / mu) - shape * y / mu - np.log(y) - _special().gammaln(shape)


def _weibull(y: Values, mu: Values, shape: Values) -> Values:
    return np.log(shape / y) + shape * np.log(y / mu) - (y / mu) ** shape


def _beta(y: Values, mu: Values, phi: Values) -> Values:
    a, b = mu * phi, (1 - mu) * phi
    return (a - 1) * np.log(y) + (b - 1) * np.log1p(-y) - _special().betaln(a, b)


def _symmetric(cdf: Callable[[Values], Values], z: Values) -> tuple[Values, Values]:
    return cdf(z), cdf(-z)


def _laplace_cdf(z: Values) -> Values:
    return np.where(z < 0, 0.5 * np.exp(-np.abs(z)), 1 - 0.5 * np.exp(-np.abs(z)))


def _by_hazard(cumulative: Values) -> tuple[Values, Values]:
    return -np.expm1(-cumulative), np.exp(-cumulative)


def _gamma_tails(shape: Values, x: Values) -> tuple[Values, Values]:
    return _special().gammainc(shape, np.maximum(x, 0)), _special().gammaincc(shape, np.maximum(x, 0))


def _beta_tails(a: Values, b: Values, x: Values) -> tuple[Values, Values]:
    x = np.clip(x, 0, 1)
    return _special().betainc(a, b, x), _special().betainc(b, a, 1 - x)


def _binomial_tails(y: Values, mu: Values, trials: Values) -> tuple[Values, Values]:
    more, rest = _beta_tails(np.floor(y) + 1, np.maximum(trials - np.floor(y), 1), mu)
    return np.where(y < trials, rest, 1.0), np.where(y < trials, more, 0.0)


def _grade_tails(y: Values, mu: Values, spread: Values, grades: int) -> tuple[Values, Values]:
    cut = np.where(y >= grades - 1, inf, np.where(y < 0, -inf, np.floor(y) + 0.5))
    return _symmetric(_special().expit, (cut - mu) / spread)


def _grade_chances(mu: Values, spread: Values, grades: int) -> Values:
    below, above = _grade_tails(np.arange(-1, grades), np.expand_dims(mu, -1), np.expand_dims(spread, -1), grades)
    return np.where(below[..., 1:] < 0.5, np.diff(below), -np.diff(above))


def _class_chances(strengths: Values, floor: Values, classes: int) -> Values:
    weights = strengths + np.asarray(floor)[..., None]
    return weights / weights.sum(axis=-1, keepdims=True)


def _of_classes(name: str, argument: Argument, support: Support, chances: Callable[..., Values], **rest: Any) -> Family:
    """A family whose density, draws and mean all follow from the chance of each class."""

    def log_density(y: Values, *given: Any) -> Values:
        each = chances(*given)
        return np.log(np.where(np.asarray(y)[..., None] == np.arange(each.shape[-1]), each, 0.0).sum(axis=-1))

    def draw(rng: np.random.Generator, *given: Any) -> Values:
        cumulative = np.cumsum(chances(*given), axis=-1)[..., :-1]
        return (rng.random((*cumulative.shape[:-1], 1)) > cumulative).sum(axis=-1)

    def mean(*given: Any) -> Values:
        return chances(*given) @ np.arange(given[-1])

    return Family(name, (argument,), support, log_density, draw, chances=chances, mean=mean, **rest)


ORDINAL = _of_classes(
    "ordinal", Argument("spread", SHAPE, Prior("loguniform", (0.05, 5.0))), GRADES, _grade_chances, tails=_grade_tails
)
CATEGORICAL = _of_classes(
    "categorical", Argument("floor", SHAPE, Prior("loguniform", (0.001, 1.0))), CLASSES, _class_chances
)
NORMAL = Family(
    "normal",
    (Argument("sigma", SCALE),),
    REAL,
    _normal,
    draw=lambda rng, mu, sigma: rng.normal(mu, sigma),
    tails=lambda y, mu, sigma: _symmetric(_special().ndtr, (y - mu) / sigma),
    noise=lambda y, mu: _root_mean_square(y - mu),
)
_OTHERS = (
    Family(
        "student_t",
        (Argument("nu", SHAPE, Prior("gamma", (2.0, 0.1))), Argument("sigma", SCALE)),
        REAL,
        _student_t,
        draw=lambda rng, mu, nu, sigma: mu + sigma * rng.standard_t(nu, mu.shape),
        tails=lambda y, mu, nu, sigma: _symmetric(lambda z: _special().stdtr(nu, z), (y - mu) / sigma),
        noise=lambda y, mu: 1.35 * float(np.median(np.abs(y - mu))),
        is_log_concave=False,
    ),
    Family(
        "laplace",
        (Argument("scale", SCALE),),
        REAL,
        lambda y, mu, scale: -np.abs(y - mu) / scale - np.log(2 * scale),
        draw=lambda rng, mu, scale: rng.laplace(mu, scale),
        tails=lambda y, mu, scale: _symmetric(_laplace_cdf, (y - mu) / scale),
        noise=lambda y, mu: float(np.mean(np.abs(y - mu))),
        has_kink=True,
    ),
    Family(
        "lognormal",
        (Argument("sigma", SHAPE, Prior("loguniform", (0.005, 5.0))),),
        POSITIVE,
        lambda y, mu, sigma: _normal(np.log(y), np.log(mu), sigma) - np.log(y),
        draw=lambda rng, mu, sigma: mu * np.exp(sigma * rng.standard_normal(mu.shape)),
        tails=lambda y, mu, sigma: _symmetric(_special().ndtr, np.log(np.maximum(y, 0) / mu) / sigma),
        mean=lambda mu, sigma: mu * np.exp(sigma**2 / 2),
        output="median",
        domain=(0.0, inf),
        link="log",
        noise=lambda y, mu: _root_mean_square(np.log(y / mu)),
    ),
    Family(
        "gamma",
        (Argument("shape", SHAPE, Prior("loguniform", (0.1, 100.0))),),
        POSITIVE,
        _gamma,
        draw=lambda rng, mu, shape: rng.gamma(shape, mu / shape),
        tails=lambda y, mu, shape: _gamma_tails(shape, shape * y / mu),
        domain=(0.0, inf),
        link="log",
    ),
    Family(
        "exponential",
        (),
        NON_NEGATIVE,
        lambda y, mu: -y / mu - np.log(mu),
        draw=lambda rng, mu: rng.exponential(mu),
        tails=lambda y, mu: _by_hazard(np.maximum(y, 0) / mu),
        domain=(0.0, inf),
        link="log",
    ),
    Family(
        "weibull",
        (Argument("shape", SHAPE, Prior("loguniform", (0.2, 20.0))),),
        POSITIVE,
        _weibull,
        draw=lambda rng, mu, shape: mu * rng.standard_exponential(mu.shape) ** (1 / shape),
        tails=lambda y, mu, shape: _by_hazard((np.maximum(y, 0) / mu) ** shape),
        mean=lambda mu, shape: mu * _special().gamma(1 + 1 / shape),
        output="scale",
        domain=(0.0, inf),
        link="log",
    ),
    Family(
        "beta",
        (Argument("phi", SHAPE, Prior("loguniform", (0.1, 100.0))),),
        SHARES,
        _beta,
        draw=lambda rng, mu, phi: np.clip(rng.beta(mu * phi + 1e-300, (1 - mu) * phi + 1e-300), *SHARES.limits),
        tails=lambda y, mu, phi: _beta_tails(mu * phi, (1 - mu) * phi, y),
        domain=(0.0, 1.0),
        link="logit",
    ),
    Family(
        "bernoulli",
        (),
        BINARY,
        lambda y, mu: _binomial(y, mu, 1.0),
        draw=lambda rng, mu: rng.binomial(1, mu),
        output="chance",
        domain=(0.0, 1.0),
        link="logit",
    ),
    Family(
        "binomial",
        (Argument("trials", TRIALS),),
        COUNTS,
        _binomial,
        draw=lambda rng, mu, trials: rng.binomial(trials.astype(np.int64), mu),
        tails=_binomial_tails,
        mean=np.multiply,
        output="chance",
        domain=(0.0, 1.0),
        link="logit",
    ),
    Family(
        "poisson",
        (Argument("exposure", EXPOSURE),),
        COUNTS,
        _poisson,
        draw=lambda rng, mu, exposure: rng.poisson(mu * exposure),
        tails=lambda y, mu, exposure: _gamma_tails(np.floor(y) + 1, mu * exposure)[::-1],
        mean=np.multiply,
        output="rate",
        domain=(0.0, inf),
        link="log",
    ),
    Family(
        "negative_binomial",
        (Argument("phi", SHAPE, Prior("loguniform", (0.1, 100.0))), Argument("exposure", EXPOSURE)),
        COUNTS,
        _negative_binomial,
        draw=lambda rng, mu, phi, exposure: rng.poisson(rng.gamma(phi, mu * exposure / phi)),
        tails=lambda y, mu, phi, exposure: _beta_tails(phi, np.floor(y) + 1, phi / (phi + mu * exposure)),
        mean=lambda mu, phi, exposure: mu * exposure,
        domain=(0.0, inf),
        link="log",
    ),
)
FAMILIES = {family.name: family for family in (NORMAL, *_OTHERS, ORDINAL, CATEGORICAL)}
