"""A model at many draws of its parameters, worked out in NumPy so that it answers at once."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special
from scipy.stats import qmc

from fuzzylang.analysis.fuzzy_sets import SampledTerms, defuzzified, heights, sampled_terms
from fuzzylang.arrays import Array, Values
from fuzzylang.interpreter import inference, likelihoods, priors
from fuzzylang.interpreter.expressions import evaluate
from fuzzylang.model.expressions import references
from fuzzylang.model.parts import Is, Model, Output
from fuzzylang.model.usage import for_prediction

INTERVAL = (0.05, 0.95)
_COARSEST, _FINEST = 64, 2000  # Stretches of an output's range.
_MOST_POINTS = 100_000  # In a fuzzy set over all draws and cases, unless that would be coarser still.


def words_of(output: Output) -> tuple[str, ...]:
    """The grades, the categories, or the words for no and yes, if each has a chance."""
    law = output.likelihood
    return output.levels if law and (law.family.has_classes or law.family.is_binary) else ()


def prior_draws(model: Model, draws: int, rng: np.random.Generator) -> dict[str, Values]:
    """Sobol points, a power of two of them, so that an even prior looks even, in the first few draws too."""
    priors.valid_mass(model)  # It refuses a prior that cannot be drawn from.
    if model.orderings or not model.parameters:
        return dict(priors.draw(model, draws, rng))
    return priors.transform(model, qmc.Sobol(len(model.parameters), seed=rng).random(draws))


@dataclass(frozen=True, eq=False)
class Ensemble:
    model: Model
    theta: Mapping[str, Array]  # A column of equally weighted draws for each parameter.
    draws: int
    is_posterior: bool
    seed: int
    cases: int = 1  # How many it is meant to answer at once, which limits how finely shapes are sampled.

    def thinned(self, draws: int, cases: int) -> "Ensemble":
        theta = {name: values[:draws] for name, values in self.theta.items()}
        return Ensemble(self.model, theta, min(draws, self.draws), self.is_posterior, self.seed, cases)

    @cached_property
    def is_fixed(self) -> bool:
        """Whether the outputs are the same in every draw, though the noise may not be."""
        return not for_prediction(self.model).parameters

    @cached_property
    def terms(self) -> dict[str, SampledTerms]:
        sets = self.cases * (1 if self.is_fixed else self.draws)
        stretches = min(max(_MOST_POINTS // sets, _COARSEST), _FINEST)
        return {o.name: sampled_terms(o, self.theta, stretches) for o in self.model.predicted if o.is_fuzzy_set}

    def centre(self, values: Values) -> Values:
        """Over the draws: the mean of a posterior, and the median of a prior, which may be too wide to have a mean."""
        return np.mean(values, axis=0) if self.is_posterior else np.median(values, axis=0)

    def respond(self, inputs: Mapping[str, Values], cases: int) -> "Response":
        """Each input is a number, a row of cases, or draws by cases."""
        model, shape, empty = self.model, (self.draws, cases), dict[str, Values]()
        values = inference.known_values(model, self.theta, inputs)
        degrees, fired = inference.degrees_and_strengths(model, values)

        def from_set(output: Output) -> Values:
            terms = self.terms[output.name]
            value = defuzzified(output, terms, heights(model, output, terms, fired))
            empty[output.name] = np.isnan(value)
            return value

        values = inference.with_outputs(model, values, fired, from_set, shape)
        return Response(self, shape, values, degrees, fired, empty)


@dataclass(frozen=True)
class Response:
    """What an ensemble says of some cases. Arrays are draws by cases."""

    ensemble: Ensemble
    shape: tuple[int, int]
    values: Mapping[str, Values]
    degrees: Mapping[Is, Values]
    fired: Mapping[str, Values]
    empty: Mapping[str, Values]  # Where a fuzzy set has no area.

    def is_silent(self, output: Output) -> Values:
        """Where no rule fires, so that the output takes its default."""
        silent = self.empty.get(output.name)
        if silent is None:
            silent = np.full(self.shape, output.formula is None)
            for rule, _ in self.ensemble.model.rules_for(output):
                silent &= self.fired[rule.label] <= 0
        return np.broadcast_to(silent, self.shape)

    def expected(self, output: Output) -> Values:
        """The mean of an observation, or the value of an output that is not observed."""
        law = output.likelihood
        mean = likelihoods.expected(law, self._centre(output), self.values) if law else self.values[output.name]
        return np.broadcast_to(mean, self.shape)

    def chances(self, output: Output) -> Values:
        """Of each of `words_of(output)`, along a last axis."""
        assert output.likelihood
        return likelihoods.chances(output.likelihood, self._centre(output), self.values)

    def outcomes(self, output: Output, least: int) -> Array | None:
        """At least so many random observations of each case. None if the noise is unknown or impossible."""
        law = output.likelihood
        unsettled = {p.name for p in self.ensemble.model.parameters if p.prior.relative_to}
        if law is None or unsettled.intersection(references(*law.expressions)):
            return None
        centre, rng = self._centre(output), np.random.default_rng([self.ensemble.seed, 1])
        repeated = np.broadcast_to(centre, (-(-least // self.shape[0]), *centre.shape))
        try:
            return np.reshape(likelihoods.observe(law, repeated, self.values, rng), (-1, self.shape[1]))
        except ValueError:  # Such as a count whose mean overflows.
            return None

    def _centre(self, output: Output) -> Values:
        """What the likelihood scatters around. Under GROUPED BY, each case is in a new group."""
        law, draws = output.likelihood, self.shape[0]
        if output.unordered:
            strengths = inference.class_strengths(self.ensemble.model, output, self.fired)
            return np.broadcast_to(strengths, (*self.shape, len(output.levels)))
        if not law or law.spread is None:
            return self.values[output.name]
        levels = (np.random.default_rng(self.ensemble.seed).permutation(draws)[:, None] + 0.5) / draws
        return self.values[output.name] + evaluate(law.spread, self.values) * special.ndtri(levels)


def interval(draws: Values) -> Values:
    """Its ends are among the draws, so those of a count are counts."""
    return np.quantile(draws, INTERVAL, axis=0, method="inverted_cdf")
