"""The samplers' settings, and `integrate`, which runs one. Their Numba code is imported only when it is used."""

import math
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from importlib import import_module

import numpy as np

from fuzzylang.arrays import Array, Values
from fuzzylang.sampling.interface import IMPOSSIBLE, UNRESOLVED, Control, Evidence, Problem, Sampler, Samples

_FEWEST_STEPS = 1e4  # Floating-point numbers across a posterior.
_TOO_FAR = "the model misses the data by so much that rounding swamps the rest; check the units and the noise"
_TOO_NARROW = "a prior is too wide for floating point to resolve its posterior; narrow that prior"


@dataclass(frozen=True)
class Compiled:
    precision: float = 0.02
    holds_the_gil = False
    samples_every_parameter = False

    def __post_init__(self) -> None:
        if not 0.001 <= self.precision <= 10:
            raise ValueError("the precision must lie between 0.001 and 10")

    def prepare(self) -> None:
        import_module("fuzzylang.sampling.machine_code").prepare()

    def run(self, problem: Problem, seed: int, control: Control, threads: Executor) -> Evidence:
        from fuzzylang.sampling import growth, rounds

        return (growth.sample if problem.samples else rounds.sample)(problem, self.precision, seed, control, threads)


@dataclass(frozen=True)
class Nestle:
    """Nested sampling by nestle, with the paper's settings. Its error omits the bias of too tight ellipsoids."""

    method: str = "multi"
    live_points: int = 100
    tolerance: float = 0.5
    enlarge: float = 8.0
    holds_the_gil = True
    samples_every_parameter = True

    def __post_init__(self) -> None:
        if self.method not in ("single", "multi"):
            raise ValueError("nestle's method must be single or multi")
        if not (4 <= self.live_points <= 100_000 and 0 < self.tolerance <= 10 and 1 <= self.enlarge <= 1e6):
            raise ValueError(
                "nestle needs 4 to 100,000 live points, a tolerance in (0, 10] and an enlargement of 1 or more"
            )

    def prepare(self) -> None:
        import_module("fuzzylang.native").prepare(vars(import_module("fuzzylang.sampling.multistart")).values())

    def run(self, problem: Problem, seed: int, control: Control, threads: Executor) -> Evidence:
        from fuzzylang.sampling.nested import sample

        return sample(problem, self.method, self.live_points, self.tolerance, self.enlarge, seed, control)


def integrate(sampler: Sampler, problem: Problem, seed: int, control: Control, threads: Executor) -> Evidence:
    """Run a sampler for the evidence, handling problems with no dimensions and those beyond floating point."""
    if problem.dimensions == 0:
        value = problem.log_density(np.empty(0), problem.own_data())
        samples = Samples(np.empty((1, 0)), np.array([value]), np.ones(1))
        result = Evidence(value if value > IMPOSSIBLE else -math.inf, 0.0, samples, 1, np.empty(0))
    else:
        result = sampler.run(problem, seed, control, threads)
    if result.status == "unfinished" or not problem.dimensions:
        return result
    reason = _beyond_floating_point(result, problem)
    return replace(result, status="unreliable", reason=reason) if reason else result


def _beyond_floating_point(result: Evidence, problem: Problem) -> str:
    points, weights = result.samples.points, result.samples.weights
    if result.log_evidence == -math.inf:
        return "no parameters were found under which the data are possible"
    return rounding_trouble(result.log_evidence, np.delete(points, list(problem.switches), axis=1), weights, 1.0)


def rounding_trouble(log_evidence: float, points: Array, weights: Array, magnitudes: Values) -> str:
    """Why floating point cannot resolve a posterior whose coordinates come from numbers of this size, if it cannot."""
    if abs(log_evidence) > UNRESOLVED:
        return _TOO_FAR
    centre = weights @ points
    spacing = np.spacing(np.maximum(np.abs(centre), np.abs(magnitudes)))
    return _TOO_NARROW if (weights @ np.abs(points - centre) < _FEWEST_STEPS * spacing).any() else ""
