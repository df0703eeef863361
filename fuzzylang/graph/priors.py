"""Priors in NumPy: each distribution's tails and quantiles, and the joint prior, sorted and cut to valid shapes."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from scipy import special

from fuzzylang.arrays import Array, Values
from fuzzylang.diagnostics import FuzzylangError, error, listing, number
from fuzzylang.graph.evaluation import evaluate
from fuzzylang.model.distributions import Prior
from fuzzylang.model.expressions import references
from fuzzylang.model.parts import Model, Ordering
from fuzzylang.model.usage import coupled_parameters, required_orderings

# The tails and the quantile function of every prior.
#
# A place in a distribution is given by both of its tails, as logarithms, since either may be too small for a float.

Tails = tuple[Values, Values]  # The logarithms of the chances below and above.
_TINY = 1e-260  # A smaller tail comes from the first term of its continued fraction, which is good to 0.1%.
_DISTANT = math.log(1e-5)  # A truncation that keeps less is inverted by bisection.


@dataclass(frozen=True)
class Curves:
    tails: Callable[..., Tails]  # (x, *arguments), for x inside the support
    quantile: Callable[..., Values]  # (u, *arguments)


def _shares(below: Values, above: Values) -> Tails:
    return np.log(below / (below + above)), np.log(above / (below + above))


def _normal(z: Values) -> Tails:
    return special.log_ndtr(z), special.log_ndtr(-z)


def _halfnormal(x: Values, sd: float) -> Tails:
    return np.log(special.erf(x / sd / 2**0.5)), math.log(2) + special.log_ndtr(-x / sd)


def _gamma(x: Values, k: float) -> Tails:
    below, above, front = special.gammainc(k, x), special.gammaincc(k, x), k * np.log(x) - x - special.gammaln(k)
    return (
        np.where(below > _TINY, np.log(below), front - np.log(k - k * x / (k + 1))),
        np.where(above > _TINY, np.log(above), front - np.log(x - k + 1)),
    )


def beta_tails(place: Tails, a: float, b: float) -> Tails:
    """The log lower and upper tails of beta(a, b) at x. `place` holds ln x and ln(1 - x)."""

    def below(log_x: Values, log_rest: Values, a: float, b: float) -> Values:
        x = np.exp(log_x)
        plain = np.where(x < 0.5, special.betainc(a, b, x), special.betaincc(b, a, np.exp(log_rest)))
        far = a * log_x + b * log_rest - special.betaln(a, b) - np.log(a - a * x * (a + b) / (a + 1))
        return np.where(plain > _TINY, np.log(plain), far)

    return below(*place, a, b), below(place[1], place[0], b, a)


def _student_t(t: Values, nu: float) -> Tails:
    beyond = beta_tails(_shares(nu, t * t), nu / 2, 0.5)[0] - math.log(2)
    within = np.log1p(-np.exp(beyond))
    return np.where(t < 0, beyond, within), np.where(t < 0, within, beyond)


def _triangular_tails(x: Values, a: float, b: float, c: float) -> Tails:
    below, above = np.divide((x - a) ** 2, (c - a) * (b - a)), np.divide((c - x) ** 2, (c - a) * (c - b))
    is_rising = (x < b) | (b == c)
    return np.log(np.where(is_rising, below, 1 - above)), np.log(np.where(is_rising, 1 - below, above))


def _triangular(u: Values, a: float, b: float, c: float) -> Values:
    rising, falling = a + np.sqrt(u * (c - a) * (b - a)), c - np.sqrt((1 - u) * (c - a) * (c - b))
    return np.where(u < (b - a) / (c - a), rising, falling)


def _pert_shape(a: float, b: float, c: float) -> tuple[float, float]:
    return 1 + 4 * (b - a) / (c - a), 1 + 4 * (c - b) / (c - a)


CURVES = {
    "uniform": Curves(lambda x, a, b: _shares(x - a, b - x), lambda u, a, b: a + u * (b - a)),
    "loguniform": Curves(lambda x, a, b: _shares(np.log(x / a), np.log(b / x)), lambda u, a, b: a * (b / a) ** u),
    "normal": Curves(lambda x, m, s: _normal((x - m) / s), lambda u, m, s: m + s * special.ndtri(u)),
    "halfnormal": Curves(_halfnormal, lambda u, s: s * 2**0.5 * special.erfinv(u)),
    "lognormal": Curves(lambda x, m, s: _normal((np.log(x) - m) / s), lambda u, m, s: np.exp(m + s * special.ndtri(u))),
    "student_t": Curves(
        lambda x, nu, m, s: _student_t((x - m) / s, nu), lambda u, nu, m, s: m + s * special.stdtrit(nu, u)
    ),
    "cauchy": Curves(
        lambda x, m, s: _shares(np.arctan2(s, m - x), np.arctan2(s, x - m)),
        lambda u, m, s: m + s * np.tan(np.pi * (u - 0.5)),
    ),
    "halfcauchy": Curves(
        lambda x, s: _shares(np.arctan2(x, s), np.arctan2(s, x)), lambda u, s: s * np.tan(np.pi * u / 2)
    ),
    "exponential": Curves(
        lambda x, rate: (np.log(-np.expm1(-rate * x)), -rate * x), lambda u, rate: -np.log1p(-u) / rate
    ),
    "gamma": Curves(lambda x, k, r: _gamma(r * x, k), lambda u, k, r: special.gammaincinv(k, u) / r),
    "beta": Curves(lambda x, a, b: beta_tails(_shares(x, 1 - x), a, b), lambda u, a, b: special.betaincinv(a, b, u)),
    # The middle of each value's share.
    "bernoulli": Curves(lambda x, p: _shares(1 - p + x, 1 + p - x), lambda u, p: np.where(u > 1 - p, 1.0, 0.0)),
    "triangular": Curves(_triangular_tails, _triangular),
    "pert": Curves(
        lambda x, a, b, c: beta_tails(_shares(x - a, c - x), *_pert_shape(a, b, c)),
        lambda u, a, b, c: a + (c - a) * special.betaincinv(*_pert_shape(a, b, c), u),
    ),
}


def log_between(lower: Tails, upper: Tails) -> Values:
    """The logarithm of the chance between two places, worked out in the nearer tail."""
    use_below = upper[0] < lower[1]
    greater: Values = np.where(use_below, upper[0], lower[1])
    lesser: Values = np.where(use_below, lower[0], upper[1])
    with np.errstate(all="ignore"):
        return np.where(lesser < greater, greater + np.log(-np.expm1(lesser - greater)), -np.inf)


def _untruncated(prior: Prior, x: Values) -> Tails:
    with np.errstate(all="ignore"):
        return CURVES[prior.distribution].tails(np.asarray(x, dtype=float), *prior.arguments)


def _ends(prior: Prior) -> tuple[Tails, Tails]:
    (low, high), (least, most) = prior.support, prior.natural_support
    start = _untruncated(prior, low) if low > least else (-math.inf, 0.0)
    return start, _untruncated(prior, high) if high < most else (0.0, -math.inf)


def window(prior: Prior) -> tuple[float, float, float]:
    """The logarithms of the chances that truncation cuts off below, keeps, and cuts off above."""
    start, end = _ends(prior)
    return float(start[0]), float(log_between(start, end)), float(end[1])


def tails(prior: Prior, x: Values) -> Tails:
    place = _untruncated(prior, x)
    if not prior.is_truncated:
        return place
    start, end = _ends(prior)
    kept = log_between(start, end)
    return log_between(start, place) - kept, log_between(place, end) - kept


def quantile(prior: Prior, u: Values) -> Values:
    below, kept, _ = window(prior)
    if kept < _DISTANT:
        return _bisected(prior, u)
    with np.errstate(all="ignore"):
        level = np.minimum(math.exp(below) + u * math.exp(kept), 1.0)
        return np.clip(CURVES[prior.distribution].quantile(level, *prior.arguments), *prior.support)


def _bisected(prior: Prior, u: Values) -> Values:
    low: Values = np.full(np.shape(u), max(prior.support[0], -1e150))
    high: Values = np.full(np.shape(u), min(prior.support[1], 1e150))
    for step in range(90):  # The order of magnitude first, and then the digits.
        middle = np.sinh((np.arcsinh(1e150 * low) + np.arcsinh(1e150 * high)) / 2) / 1e150
        middle = np.clip(middle if step < 30 else (low + high) / 2, low, high)
        is_short = np.exp(tails(prior, middle)[0]) < u
        low, high = np.where(is_short, middle, low), np.where(is_short, high, middle)
    return high


LEAST_VALID_SHARE = 1e-3
_LEAST_WINDOW = math.log(1e-10)  # Of the tail that it lies in.
_MASS_PRECISION = 5e-4


@dataclass(frozen=True)
class ValidMass:
    """The prior probability that every shape is valid, as its logarithm."""

    log: float = 0.0
    error: float = 0.0


def transform(model: Model, u: Array) -> dict[str, Values]:
    """The parameters at points of the unit cube, whose last axis follows `model.parameters`."""
    levels = {name: u[..., k] for k, name in enumerate(model.parameter_names)}
    for group in model.sorted_groups:
        # Each order statistic given the one before: a one-to-one map, where sorting would make n! modes.
        floor: Values = 0.0
        floor_rank = 0
        for rank, name in enumerate(group, 1):
            if name in levels:
                share = special.betaincinv(rank - floor_rank, len(group) - rank + 1, levels[name])
                floor = levels[name] = floor + (1 - floor) * share
                floor_rank = rank
    return {parameter.name: quantile(parameter.prior, levels[parameter.name]) for parameter in model.parameters}


def normal_scores(model: Model, theta: Mapping[str, Array]) -> Array:
    """The inverse of `transform`, as draws by parameters, with each level given as a standard normal quantile."""
    places = {p.name: tails(p.prior, theta[p.name]) for p in model.parameters}
    with np.errstate(all="ignore"):
        for group in model.sorted_groups:
            floor: Tails = (-math.inf, 0.0)
            floor_rank = 0
            for rank, name in enumerate(group, 1):
                if name in places:
                    share = log_between(floor, places[name]) - floor[1], places[name][1] - floor[1]
                    floor, places[name] = places[name], beta_tails(share, rank - floor_rank, len(group) - rank + 1)
                    floor_rank = rank
        scores = [np.where(a < b, special.ndtri_exp(a), -special.ndtri_exp(b)) for a, b in places.values()]
    # Rounding can put a value on the very edge of its prior, where the score is infinite.
    return np.asarray(np.nan_to_num(np.transpose(scores), posinf=8.0, neginf=-8.0))


def prior_medians(model: Model) -> dict[str, float]:
    """The parameters at the centre of the unit cube."""
    return {name: float(value) for name, value in transform(model, np.full(len(model.parameters), 0.5)).items()}


def holds(ordering: Ordering, theta: Mapping[str, Values]) -> Values:
    return evaluate(ordering.lesser, theta) <= evaluate(ordering.greater, theta)


def require_shapes(model: Model, theta: Mapping[str, float]) -> None:
    for ordering in (ordering for ordering in required_orderings(model) if not holds(ordering, theta)):
        given = (f"{name} = {number(theta[name])}" for name in references(ordering.lesser, ordering.greater))
        remedy = "corners must rise from left to right, and widths must be positive"
        raise FuzzylangError(error(f"with {listing(given, 'and')}, this is not a shape", ordering.span, remedy))


def _valid(model: Model, theta: Mapping[str, Values], draws: int) -> Values:
    return np.logical_and.reduce([np.ones(draws, bool), *(holds(o, theta) for o in model.orderings)])


def _parts(model: Model) -> list[Model]:
    """The restricted parameters, in sets that are independent of one another."""
    return [
        replace(
            model,
            parameters=tuple(parameter for parameter in model.parameters if parameter.name in names),
            orderings=tuple(o for o in model.orderings if names.intersection(references(o.lesser, o.greater))),
        )
        for names in coupled_parameters(model)
    ]


@lru_cache(maxsize=32)
def valid_mass(model: Model) -> ValidMass:
    """The prior mass of valid shapes, estimated by scrambled Sobol points. Refuses a prior that leaves almost none."""
    for p in model.parameters:
        below, kept, above = window(p.prior)
        if not kept > min(below, above) + _LEAST_WINDOW or kept < -1e10:
            message = f"floating point cannot resolve the range of {p.name} in {p.prior}"
            raise FuzzylangError(
                error(message, p.span, "widen the range, move the distribution nearer, or use uniform")
            )
    masses = [_mass(part) for part in _parts(model)]
    return ValidMass(sum(mass.log for mass in masses), math.hypot(*(mass.error for mass in masses)))


def _mass(part: Model) -> ValidMass:
    from scipy.stats import qmc  # Slow to import, and few models get here.

    engines = [qmc.Sobol(len(part.parameters), seed=seed) for seed in range(8)]
    hits, draws = np.zeros(len(engines)), 0
    while True:
        batch = min(max(draws, 2**12), 2**16)
        hits += [_valid(part, transform(part, engine.random(batch)), batch).sum() for engine in engines]
        draws += batch
        share = hits.mean() / draws
        if share < LEAST_VALID_SHARE:
            names = listing(part.parameter_names, "and")
            message = f"the priors of {names} give a valid shape less than once in {1 / LEAST_VALID_SHARE:,.0f} draws"
            remedy = "narrow them so that they overlap less, or sort them, as in PRIOR a < b < c ~ uniform(0, 10)"
            raise FuzzylangError(error(message, part.orderings[0].span, remedy))
        relative_error = hits.std(ddof=1) / hits.mean() / math.sqrt(len(engines))
        if relative_error <= _MASS_PRECISION or draws >= 2**18:
            return ValidMass(math.log(share), float(relative_error))


def draw(model: Model, draws: int, rng: np.random.Generator) -> dict[str, Array]:
    """Draws from the prior, restricted to valid shapes."""
    valid_mass(model)  # Refuses a prior on which the loop below would not end.
    theta = transform(model, rng.random((draws, len(model.parameters))))
    for part in _parts(model):
        kept = np.empty((0, len(part.parameters)))
        while len(kept) < draws:
            u = rng.random((4096, len(part.parameters)))
            kept = np.concatenate([kept, u[_valid(part, transform(part, u), len(u))]])
        theta |= transform(part, kept[:draws])
    return theta
