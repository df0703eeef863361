"""The density of an observation around an output, and random observations."""

from collections.abc import Callable, Mapping

import numpy as np
from scipy import special

from fuzzylang.arrays import Array, Values
from fuzzylang.interpreter.expressions import evaluate
from fuzzylang.interpreter.inference import holds, known_values
from fuzzylang.interpreter.priors import prior_medians
from fuzzylang.model.expressions import references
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


def _given(law: Likelihood, output: Values, values: Mapping[str, Values]) -> list[Values]:
    """What the family's functions take: mu, and then its arguments."""
    with np.errstate(all="ignore"):
        arguments = (evaluate(argument, values) for argument in law.arguments)
        return [INVERSE_LINKS[law.link](output), *arguments, *([law.classes] if law.classes else [])]


def _zeros(law: Likelihood, values: Mapping[str, Values]) -> Values:
    return 0.0 if law.zeros is None else evaluate(law.zeros, values)


def censoring(model: Model, law: Likelihood, inputs: Mapping[str, Values]) -> Values:
    """1 where the true value lies above the recorded one, -1 where it lies at or below, and else 0."""
    return holds(model, law.right_censored, inputs) * 1.0 - holds(model, law.left_censored, inputs)


def impossible(model: Model, law: Likelihood, y: Values, inputs: Mapping[str, Values]) -> Values:
    """Whether the family cannot give each row. A life that is only known to be above 0 is no such row."""
    side = censoring(model, law, inputs)
    says_nothing = np.where(side > 0, y == 0, (side < 0) & (y == 1))
    return law.support.excludes(y) & ~np.isnan(y) & ~says_nothing


def tails(law: Likelihood, y: Values, output: Values, values: Mapping[str, Values]) -> tuple[Values, Values]:
    """The chances of y or less, and of more."""
    assert law.family.tails
    with np.errstate(all="ignore"):
        (below, above), zeros = law.family.tails(y, *_given(law, output, values)), _zeros(law, values)
    return (1 - zeros) * below + np.where(y >= 0, zeros, 0.0), (1 - zeros) * above + np.where(y < 0, zeros, 0.0)


def log_density(law: Likelihood, y: Values, output: Values, values: Mapping[str, Values], side: Values = 0) -> Values:
    """`side` is as `censoring` gives it. An empty cell scores 0."""
    with np.errstate(all="ignore"):
        result, zeros = law.family.log_density(y, *_given(law, output, values)), _zeros(law, values)
        if law.zeros is not None:
            own = np.log1p(-zeros) + result
            at_zero = np.logaddexp(np.log(zeros), own) if law.family.support.is_discrete else np.log(zeros)
            result = np.where(y == 0, at_zero, own)
        if np.any(side):
            below, above = tails(law, y, output, values)
            result = np.where(side == 0, result, np.log(np.where(side > 0, above, below)))
    return np.where(np.isnan(y), 0.0, result)


def zero_chance(law: Likelihood, output: Values, values: Mapping[str, Values]) -> Values:
    if law.family.support.is_discrete:
        return np.exp(log_density(law, 0.0, output, values))
    return _zeros(law, values) * np.ones(np.shape(output))


def chances(law: Likelihood, output: Values, values: Mapping[str, Values]) -> Values:
    """Of each grade, category, or no and yes, along a last axis."""
    given = _given(law, output, values)
    return law.family.chances(*given) if law.family.chances else np.stack([1 - given[0], given[0]], axis=-1)


def expected(law: Likelihood, output: Values, values: Mapping[str, Values]) -> Values:
    with np.errstate(all="ignore"):
        return (1 - _zeros(law, values)) * law.family.mean(*_given(law, output, values))


def observe(law: Likelihood, output: Values, values: Mapping[str, Values], rng: np.random.Generator) -> Values:
    """True values, with no censoring."""
    with np.errstate(all="ignore"):
        drawn = np.asarray(law.family.draw(rng, *_given(law, output, values)), dtype=float)
    return drawn if law.zeros is None else np.where(rng.random(drawn.shape) < _zeros(law, values), 0.0, drawn)


def rough_outputs(model: Model, columns: Array, observed: Array, shrinkage: float) -> Array:
    """For each scored output, a value that about explains each row alone.

    Where an observation can lie on the edge of what the link reaches, it is moved so far towards the overall mean.
    """
    inputs = {variable.name: column for variable, column in zip(model.inputs, columns, strict=True)}
    values, result = known_values(model, prior_medians(model), inputs), []
    for (_, law), y in zip(model.scored, observed, strict=True):
        given = [e for e, argument in zip(law.arguments, law.family.arguments, strict=True) if argument.is_size]
        is_known = bool(given) and values.keys() >= set(references(given[0]))
        size = evaluate(given[0], values) * np.ones(len(y)) if is_known else np.ones(len(y))
        with np.errstate(all="ignore"):
            mean = y
            if law.family.support.limits[0] == 0:
                extra = 0.5 if law.family.support.is_discrete else 0.0
                overall = (np.nansum(y) + extra) / (size.sum() + 2 * extra)
                mean = (y + shrinkage * overall * size.mean()) / (size + shrinkage * size.mean())
            linked = _LINKS[law.link](mean)
        is_usable = np.isfinite(linked)
        result.append(np.where(is_usable, linked, np.median(linked[is_usable]) if is_usable.any() else 0.0))
    return np.array(result)
