"""A fitting job and its result: the evidence, the weighted posterior samples and their summaries."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from fuzzylang.arrays import Array, Values
from fuzzylang.diagnostics import Diagnostic
from fuzzylang.fitting.binding import BoundModel
from fuzzylang.fitting.predictive import INTERVAL, Predictive
from fuzzylang.model.parts import Model
from fuzzylang.sampling.interface import NestedRun, Sampler, Status, generator
from fuzzylang.sampling.weights import resample

TIME_LIMIT = 300.0
_LARGEST_SOUND_ERROR = 1.0  # In ln Z, if a run is not ok. Older saved fits have huge errors, not infinite ones.


def is_estimate(status: str, log_evidence: float, error: float) -> bool:
    """Whether a run's log evidence is worth reporting. -inf is, if the run ended without finding the data possible."""
    return status == "ok" or error <= _LARGEST_SOUND_ERROR or (status == "unreliable" and log_evidence == -math.inf)


@dataclass(frozen=True, eq=False)
class Job:
    bound: BoundModel
    sampler: Sampler
    seed: int = 0
    time_limit: float = TIME_LIMIT
    keeps_runs: bool = False  # Nested runs take megabytes, and an analysis makes hundreds of fits.


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Fit:
    """One model fitted to data: its evidence and its weighted posterior samples."""

    seed: int
    log_evidence: float
    log_evidence_error: float
    information: float
    calls: int
    status: Status
    reason: str  # Why the status is not ok.
    best: dict[str, float]  # The parameters of the highest likelihood found.
    samples: dict[str, Array]
    weights: Array
    bound: BoundModel
    notes: tuple[Diagnostic, ...] = ()
    runs: tuple[NestedRun, ...] = ()  # A saved file leaves them out.

    def with_model(self, model: Model) -> "Fit":
        """The same fit, for the same model under another name or prior weight."""
        return replace(self, bound=replace(self.bound, model=model))

    @property
    def model(self) -> Model:
        return self.bound.model

    @property
    def name(self) -> str:
        return self.model.name

    @property
    def rows(self) -> int:
        return self.bound.rows

    @property
    def has_estimate(self) -> bool:
        """Whether the evidence is usable. If not, it is rough and probably too low, and the samples have collapsed."""
        return is_estimate(self.status, self.log_evidence, self.log_evidence_error)

    @property
    def has_posterior(self) -> bool:
        return self.has_estimate and self.log_evidence > -math.inf

    def as_reported(self) -> Self:
        """The fit with NaN for each figure of which there is no estimate."""
        if self.has_estimate:
            return self
        unknown = {name: np.full_like(values, math.nan) for name, values in self.samples.items()}
        return replace(self, log_evidence=math.nan, log_evidence_error=math.inf, information=math.nan, samples=unknown)

    @property
    def warnings(self) -> list[str]:
        return [diagnostic.summary for diagnostic in self.notes]

    @property
    def parameters(self) -> dict[str, dict[str, Any]]:
        """Each parameter's posterior mean, standard deviation and central 90% interval."""
        learned = (p.name for p in self.model.parameters if p.role != "switch")
        return {name: _summary(self.samples[name], self.weights) for name in learned}

    @property
    def inclusion(self) -> dict[str, float]:
        """The posterior inclusion probability of each MAYBE rule."""
        switches = (p.name for p in self.model.parameters if p.role == "switch")
        return {name: float(np.average(self.samples[name], weights=self.weights)) for name in switches}

    def predictive(self, draws: int) -> Predictive:
        """The posterior predictive at `draws` equally weighted draws, which are the same on every call."""
        rng = generator(self.seed, 0, draws)
        return self._at(rng.permutation(resample(self.weights, draws, rng)), np.full(draws, 1 / draws))

    def weighted(self, most: int) -> Predictive:
        """The posterior predictive at up to `most` distinct weighted draws, which suits averages better."""
        if not self.samples and self.model.is_grouped:  # The offsets still vary.
            return self.predictive(most)
        if len(self.weights) <= most:
            return self._at(slice(None), self.weights)
        chosen, times = np.unique(resample(self.weights, most, generator(self.seed, 0, most)), return_counts=True)
        return self._at(chosen, times / most)

    def at_best(self) -> Predictive:
        return Predictive.at(self.bound, np.array([list(self.best.values())], dtype=float))

    def _at(self, chosen: Values, weights: Array) -> Predictive:
        theta = {name: values[chosen] for name, values in self.samples.items()}
        return Predictive(self.model, theta, weights, self.bound)


def weighted_quantiles(values: Array, weights: Array, levels: Values) -> Values:
    order = np.argsort(values)
    cumulative = np.cumsum(weights[order])
    return values[order][np.minimum(np.searchsorted(cumulative, np.multiply(levels, cumulative[-1])), len(values) - 1)]


def _summary(values: Array, weights: Array) -> dict[str, Any]:
    with np.errstate(all="ignore"):
        # Not a dot product, whose last digits depend on how many threads BLAS has.
        mean = float(np.sum(weights * values))
        sd = math.sqrt(np.sum(weights * (values - mean) ** 2))
    return {"mean": mean, "sd": sd, "interval": weighted_quantiles(values, weights, INTERVAL).tolist()}


def posterior_medians(fit: Fit) -> dict[str, float]:
    """Each parameter's posterior median. Parameters that are ordered in every sample have ordered medians too."""
    return {name: float(weighted_quantiles(values, fit.weights, 0.5)) for name, values in fit.samples.items()}
