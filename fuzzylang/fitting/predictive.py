"""What a fitted model says about rows, draw by draw."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from fuzzylang.arrays import Array, Values
from fuzzylang.compiler.program import Program
from fuzzylang.data.observations import Observations
from fuzzylang.fitting.cases import Case
from fuzzylang.fitting.fit import Fit
from fuzzylang.fitting.groups import group_offsets
from fuzzylang.interpreter import likelihoods
from fuzzylang.interpreter.inference import known_values
from fuzzylang.model.parts import Model
from fuzzylang.sampling.interface import generator
from fuzzylang.sampling.weights import resample

_CELLS = 1_000_000  # Draws times rows in hand at once.
_FEW = 0.005  # The share of the draws, at each end, that counts as a few.


@lru_cache(maxsize=64)
def program_of(model: Model) -> Program:
    return Program(model)


@dataclass(frozen=True)
class Predictive:
    """Arrays are draws by rows, and lists follow the model's scored outputs.

    An output with CATEGORIES has a third axis, of their strengths.
    """

    model: Model
    seen: Observations
    values: dict[str, Values]
    outputs: list[Array]
    covered: Array  # 1 where some rule fires for every output.

    @property
    def means(self) -> Array:
        """The expected observations: outputs by draws by rows."""
        pairs = zip(self.model.scored, self.outputs, strict=True)
        return np.array([likelihoods.expected(law, output, self.values) for (_, law), output in pairs])

    @property
    def log_densities(self) -> Array:
        """Of each row's observations. Those of a grouped output are given the group's offset."""
        seen, total = self.seen.values, np.zeros(1)
        for (output, law), predicted in zip(self.model.scored, self.outputs, strict=True):
            side = likelihoods.censoring(self.model, law, seen)
            total = total + likelihoods.log_density(law, seen[output.name], predicted, self.values, side)
        return np.where(np.isnan(total), -np.inf, total)

    def chances(self, k: int) -> Array:
        """Of each grade or category of the k-th scored output, or of no and yes: draws by rows by classes."""
        return np.asarray(likelihoods.chances(self.model.scored[k][1], self.outputs[k], self.values))

    def zero_chance(self, k: int) -> Array:
        return np.asarray(likelihoods.zero_chance(self.model.scored[k][1], self.outputs[k], self.values))

    def chance_beyond(self, k: int, y: Values) -> Array:
        return np.asarray(likelihoods.tails(self.model.scored[k][1], y, self.outputs[k], self.values)[1])

    def observe(self, rng: np.random.Generator) -> Array:
        pairs = zip(self.model.scored, self.outputs, strict=True)
        return np.array([likelihoods.observe(law, output, self.values, rng) for (_, law), output in pairs])


def predictive(case: Case, thetas: Array, seen: Observations, typical_group: bool = False) -> Predictive:
    """What the case's model says of `seen`.

    A group that the case's own rows know has draws of its offset given those, and any other has draws from the spread.
    With `typical_group`, every offset is 0.
    """
    model, names = case.model, [output.name for output in case.model.predicted]
    outputs, covered = program_of(model).outputs(thetas, seen.stacked(model.inputs))
    by_name, strengths = dict(zip(names, outputs, strict=False)), outputs[len(names) :]
    theta = {name: thetas[:, k, None] for k, name in enumerate(model.parameter_names)}
    values = known_values(model, theta, seen.values) | by_name
    for output in (output for output in model.predicted if output.unordered):
        own, strengths = np.split(strengths, [len(output.levels)])
        by_name[output.name] = np.moveaxis(own, 0, -1)
    if not typical_group:
        for name, offsets in group_offsets(program_of(model), case, thetas, seen).items():
            by_name[name] = by_name[name] + offsets
    return Predictive(model, seen, values, [by_name[output.name] for output, _ in model.scored], covered.min(axis=0))


def rows_at_once(draws: int) -> int:
    return max(_CELLS // draws, 1)


def row_chunks(rows: int, draws: int) -> Iterator[slice]:
    size = rows_at_once(draws)
    return (slice(start, start + size) for start in range(0, rows, size))


def weighted_draws(fit: Fit, most: int) -> tuple[Array, Array]:
    """At most so many distinct draws by parameters, and their weights."""
    if not fit.samples and any(law.group for _, law in fit.case.model.scored):  # The offsets still vary.
        return np.empty((most, 0)), np.full(most, 1 / most)
    chosen, weights = np.arange(len(fit.weights)), fit.weights
    if len(chosen) > most:
        chosen, times = np.unique(resample(weights, most, generator(fit.seed, 0, most)), return_counts=True)
        weights = times / most
    thetas = np.array([values[chosen] for values in fit.samples.values()]).reshape(len(fit.samples), len(chosen))
    return thetas.T.copy(), weights


def is_swayed(means: Array, weights: Array | None = None) -> Values:
    """For each row of outputs by draws by rows, whether a few extreme draws decide the average of some output.

    They do if pulling them in would move it by over 2% of itself, and by over 3% of the width of its 90% interval.
    """
    with np.errstate(all="ignore"):
        size = np.abs(np.average(means, axis=1, weights=weights))
        swayed = _FEW * np.ptp(means, axis=1) > 0.02 * size  # This clears most rows without a sort.
        draws = np.moveaxis(means, 1, 0)[:, swayed]
        if weights is not None:
            draws = draws[resample(weights, len(weights), generator(0))]
        least, low, high, most = np.quantile(draws, [_FEW, 0.05, 0.95, 1 - _FEW], axis=0).reshape(4, -1)
        pull = np.abs(draws - np.clip(draws, least, most)).mean(axis=0)
        swayed[swayed.copy()] = (pull > 0.02 * size[swayed]) & (pull > 0.03 * (high - low))
    return swayed.any(axis=0)


def checked_means(fit: Fit, seen: Observations, draws: int = 400) -> tuple[Array, Values]:
    """The posterior mean prediction, as outputs by rows, and for each row whether a few draws decide it."""
    thetas, weights = weighted_draws(fit, draws)
    parts = (predictive(fit.case, thetas, seen.subset(rows)).means for rows in row_chunks(len(seen.rows), draws))
    means, swayed = zip(*((weights @ part, is_swayed(part, weights)) for part in parts), strict=True)
    return np.hstack(means), np.concatenate(swayed)


def fitted_means(fit: Fit, seen: Observations, draws: int = 400) -> Array:
    return checked_means(fit, seen, draws)[0]
