"""What a fitted model says about rows, draw by draw."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from fuzzylang.arrays import Array, Values
from fuzzylang.compiler.program import Program
from fuzzylang.data.observations import Observations
from fuzzylang.fitting.fit import Fit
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
    """Arrays are draws by rows, and lists follow the model's scored outputs."""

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
        """Of each row's observations."""
        pairs = zip(self.model.scored, self.outputs, strict=True)
        parts = [
            likelihoods.log_density(law, self.seen.values[o.name], output, self.values) for (o, law), output in pairs
        ]
        total = np.sum(parts, axis=0)
        return np.where(np.isnan(total), -np.inf, total)

    def observe(self, rng: np.random.Generator) -> Array:
        pairs = zip(self.model.scored, self.outputs, strict=True)
        return np.array([likelihoods.observe(law, output, self.values, rng) for (_, law), output in pairs])


def predictive(model: Model, thetas: Array, seen: Observations) -> Predictive:
    outputs, covered = program_of(model).outputs(thetas, seen.stacked(model.inputs))
    by_name = dict(zip((output.name for output in model.predicted), outputs, strict=True))
    theta = {name: thetas[:, k, None] for k, name in enumerate(model.parameter_names)}
    scored = [by_name[output.name] for output, _ in model.scored]
    return Predictive(model, seen, known_values(model, theta, seen.values), scored, covered.min(axis=0))


def rows_at_once(draws: int) -> int:
    return max(_CELLS // draws, 1)


def row_chunks(rows: int, draws: int) -> Iterator[slice]:
    size = rows_at_once(draws)
    return (slice(start, start + size) for start in range(0, rows, size))


def weighted_draws(fit: Fit, most: int) -> tuple[Array, Array]:
    """At most so many distinct draws by parameters, and their weights."""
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
    parts = (predictive(fit.case.model, thetas, seen.subset(rows)).means for rows in row_chunks(len(seen.rows), draws))
    means, swayed = zip(*((weights @ part, is_swayed(part, weights)) for part in parts), strict=True)
    return np.hstack(means), np.concatenate(swayed)


def fitted_means(fit: Fit, seen: Observations, draws: int = 400) -> Array:
    return checked_means(fit, seen, draws)[0]
