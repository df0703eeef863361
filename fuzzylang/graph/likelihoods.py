"""The distribution of an observation around an output, in NumPy, from the same formulas that fits compile."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache, partial

import numpy as np
from scipy import special

from fuzzylang.arrays import Array, Values
from fuzzylang.graph.evaluation import Named, censoring, evaluate, known_values
from fuzzylang.graph.lowering import expression_node
from fuzzylang.graph.numpy_backend import evaluator
from fuzzylang.graph.outcomes import (
    Outcome,
    given_miss,
    log_chance,
    log_likelihood,
    mean_within,
    narrowed,
    outcome_of,
    recorded_window,
    standard_miss,
)
from fuzzylang.graph.priors import prior_medians
from fuzzylang.model.expressions import Ref, references
from fuzzylang.model.families import CLASSES
from fuzzylang.model.functions import exp, if_positive
from fuzzylang.model.ir import ZERO, Node, Symbol, lift
from fuzzylang.model.parts import Likelihood, Model

_Y, _SIDE, _OUTPUT = range(3)  # Symbols that no name of the user's can be. The strengths of categories follow.
LINKS = {"identity": np.asarray, "log": np.log, "logit": special.logit, "probit": special.ndtri}

_REDRAWS = 30

Question = Callable[[Outcome], list[Node]]


@lru_cache(maxsize=128)
def _nodes(law: Likelihood, question: Question) -> list[Node]:
    strengths = [Symbol(_OUTPUT + k) for k in range(law.classes)] if law.family.support == CLASSES else []
    value = partial(expression_node, named=Symbol)
    return question(outcome_of(law, value, Symbol(_Y), Symbol(_OUTPUT), Symbol(_SIDE), strengths))


def _log_density(outcome: Outcome) -> list[Node]:
    return [log_likelihood(outcome)]


def _mean(outcome: Outcome) -> list[Node]:
    if outcome.likelihood.is_truncated:
        return [mean_within(outcome, outcome.window)]
    mean = outcome.likelihood.family.mean(outcome.mu.value, *outcome.arguments)
    return [mean if outcome.zeros is None else (1 - outcome.zeros) * mean]


def _chances(outcome: Outcome) -> list[Node]:
    law, given = outcome.likelihood, (outcome.mu, *outcome.arguments)
    if law.family.chances:
        return law.family.chances(*given)
    return [exp(law.family.log_density(lift(k), *given)) for k in range(law.classes)]


def _filled_in(outcome: Outcome) -> list[Node]:
    is_censored, window = recorded_window(outcome)
    return [if_positive(is_censored, mean_within(outcome, window), outcome.observed)]


def _chance_beyond(outcome: Outcome) -> list[Node]:
    beyond = log_chance(outcome, narrowed(outcome.window, outcome.observed, None))
    return [exp(beyond - log_chance(outcome, outcome.window) if outcome.likelihood.is_truncated else beyond)]


def _window(outcome: Outcome) -> list[Node]:
    return [outcome.window[0] or lift(-np.inf), outcome.window[1] or lift(np.inf)]


def _standard_miss(outcome: Outcome) -> list[Node]:
    return [standard_miss(outcome)]


def _given_miss(outcome: Outcome) -> list[Node]:
    given = given_miss(outcome, outcome.observed, outcome.side)  # Those two symbols are free to carry others.
    return [given.output, *given.arguments]


def _given(outcome: Outcome) -> list[Node]:
    return [outcome.zeros or ZERO, outcome.mu.value, *outcome.arguments]


@dataclass(frozen=True)
class OutcomeDistribution:
    """An outcome's distribution. `output` includes any group offset; for CATEGORIES its last axis is the strengths."""

    law: Likelihood
    output: Values
    values: Named  # Of the names that the likelihood reads.

    def _ask(self, question: Question, y: Values = 0.0, side: Values = 0.0) -> list[Values]:
        outputs = np.moveaxis(self.output, -1, 0) if self.law.family.support == CLASSES else [self.output]
        return evaluator(*_nodes(self.law, question))({**self.values, **dict(enumerate([y, side, *outputs]))})

    def log_density(self, y: Values, side: Values = 0.0) -> Values:
        """The log density of y, censored as `side` says (see `censoring`). A missing value scores 0."""
        if self.law.conditions and not np.any(side):
            return self._exact.log_density(y)
        return self._ask(_log_density, y, side)[0]

    @property
    def _exact(self) -> "OutcomeDistribution":
        return replace(self, law=replace(self.law, right_censored=None, left_censored=None, ends=()))

    def filled_in(self, y: Values) -> Values:
        """The mean, given the ends of a CENSORED BETWEEN."""
        return self._ask(_filled_in, y)[0]

    def mean(self) -> Values:
        return self.chances() @ np.arange(self.law.classes) if self.law.classes else self._ask(_mean)[0]

    def chances(self) -> Values:
        """The probability of each grade, category, or no and yes, along a last axis."""
        return np.stack(np.broadcast_arrays(*self._ask(_chances)), axis=-1)

    def chance_beyond(self, y: Values) -> Values:
        if self.law.family.log_tail is None:  # Words, taken for the numbers 0, 1 and so on.
            return (self.chances() * (np.arange(self.law.classes or 2) > np.expand_dims(y, -1))).sum(axis=-1)
        return self._ask(_chance_beyond, y)[0]

    def chance_of(self, y: Values) -> Values:
        """The probability of exactly y, which for a continuous outcome is 0 except at its ZEROS."""
        is_atom = self.law.family.support.is_discrete | (np.equal(y, 0) & self.law.has_zeros)
        low, high = self._ask(_window)
        return np.exp(np.where(is_atom & (low < y) & (y <= high), self._exact.log_density(y), -np.inf))

    def standard_miss(self, y: Values) -> Values:
        return self._ask(_standard_miss, y)[0]

    def given(self, miss: Values, correlation: Values) -> "OutcomeDistribution":
        """The distribution, given the standard miss of a row that this one is correlated with."""
        output, sigma = self._ask(_given_miss, miss, correlation)
        law = replace(self.law, link=self.law.family.link, arguments=(Ref("sigma"),), order=None, rho=None)
        return OutcomeDistribution(law, output, {"sigma": sigma})

    def sample(self, rng: np.random.Generator) -> Values:
        """Simulated observations, with no censoring. Truncated ones are redrawn, or else found from their tail."""
        drawn = self._untruncated(rng)
        low, high = (np.broadcast_to(end, drawn.shape) for end in self._ask(_window))
        for _ in range(_REDRAWS if self.law.is_truncated else 0):
            if not (outside := (drawn <= low) | (drawn > high)).any():
                return drawn
            drawn[outside] = self._on(outside)._untruncated(rng)
        if self.law.is_truncated and (outside := (drawn <= low) | (drawn > high)).any():
            drawn[outside] = self._on(outside)._value_exceeded(rng.random(outside.sum()))
        return drawn

    def _on(self, mask: Values) -> "OutcomeDistribution":
        names = references(*self.law.expressions)
        values = {name: np.broadcast_to(self.values[name], mask.shape)[mask] for name in names}
        return OutcomeDistribution(self.law, np.broadcast_to(self.output, mask.shape)[mask], values)

    def _value_exceeded(self, chances: Values) -> Values:
        low, high = np.full((2, len(chances)), [[-230.0], [230.0]])  # On the scale of asinh, which reaches 1e100.
        for _ in range(64):
            middle = (low + high) / 2
            is_above = self.chance_beyond(np.sinh(middle)) > chances
            low, high = np.where(is_above, middle, low), np.where(is_above, high, middle)
        return np.round(np.sinh(high)) if self.law.family.support.is_discrete else np.sinh(high)

    def _untruncated(self, rng: np.random.Generator) -> Values:
        if not self.law.family.draw:
            cumulative = np.cumsum(self.chances(), axis=-1)[..., :-1]
            return (rng.random((*cumulative.shape[:-1], 1)) > cumulative).sum(axis=-1).astype(float)
        zeros, *given = self._ask(_given)
        with np.errstate(all="ignore"):
            drawn = np.asarray(self.law.family.draw(rng, *given), dtype=float)
        return drawn if self.law.zeros is None else np.where(rng.random(drawn.shape) < zeros, 0.0, drawn)


def impossible(model: Model, law: Likelihood, y: Values, inputs: Named) -> Values:
    """Whether each row's outcome is outside the support. Censoring that says nothing, such as above 0, is allowed."""
    side = censoring(model, law, inputs)
    says_nothing = np.where(side > 0, y == 0, (side < 0) & (y == 1))
    return law.support.excludes(y) & ~np.isnan(y) & ~says_nothing


def rough_outputs(model: Model, columns: Array, observed: Array, shrinkage: float, is_working: bool = False) -> Array:
    """For each scored output and row, a rough value of the output, from that row's observation alone.

    With `is_working`, it is on the scale of the working link.
    Where an observation can lie on the edge of the link's domain, it is shrunk towards the overall mean by `shrinkage`.
    """
    inputs = {variable.name: column for variable, column in zip(model.inputs, columns, strict=False)}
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
            linked = LINKS[law.working_link if is_working else law.link](mean)
        is_usable = np.isfinite(linked)
        result.append(np.where(is_usable, linked, np.median(linked[is_usable]) if is_usable.any() else 0.0))
    return np.array(result)
