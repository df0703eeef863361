"""What a sampler is given and what it returns."""

import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Executor
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Literal, Protocol

import numpy as np

from fuzzylang.arrays import Array, Values

Status = Literal["ok", "unreliable", "unfinished"]
LogDensity = Callable[[Array, Array], float]

# A log-likelihood at or below this means zero. It may still slope towards where the likelihood is not.
IMPOSSIBLE = -1e200
# In a log-likelihood larger than this, rounding swamps the differences that a sampler works with.
UNRESOLVED = 1e11


@dataclass(frozen=True)
class Problem:
    log_density: LogDensity  # A Numba function of a point of the unit cube and `data`. It never returns NaN.
    data: Array
    dimensions: int
    # Coordinates of which all that matters is whether they lie above a threshold, with that threshold.
    switches: Mapping[int, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Samples:
    points: Array  # In the unit cube.
    log_likelihoods: Array
    weights: Array  # They sum to 1.


@dataclass(frozen=True)
class NestedRun:
    """The points of a nested run, from the least likely up."""

    points: Array
    log_likelihoods: Array
    births: Values  # For each, how many points had died when it was drawn.


@dataclass(frozen=True)
class Evidence:
    log_evidence: float
    error: float
    samples: Samples
    calls: int
    best: Array  # The most likely point that was seen.
    status: Status = "ok"
    reason: str = ""  # Why the status is not ok.
    runs: tuple[NestedRun, ...] = ()

    @property
    def information(self) -> float:
        """The divergence of the posterior from the prior, in nats."""
        kept = self.samples.weights > 0
        return max(float(self.samples.weights[kept] @ self.samples.log_likelihoods[kept]) - self.log_evidence, 0.0)


@dataclass
class Control:
    """How other threads watch a run and stop it. Compiled loops read `signal` as they go."""

    signal: Array = field(default_factory=lambda: np.zeros(1))
    stage: str = "sampling"

    def stop(self) -> None:
        self.signal[0] = 1.0

    @property
    def stopped(self) -> bool:
        return bool(self.signal[0])

    @contextmanager
    def stopping_after(self, seconds: float) -> Iterator[None]:
        timer = threading.Timer(min(seconds, threading.TIMEOUT_MAX), self.stop)
        timer.daemon = True
        timer.start()
        try:
            yield
        finally:
            timer.cancel()


class Sampler(Protocol):
    @property
    def holds_the_gil(self) -> bool:
        """Whether runs need a process each to use several cores."""

    def prepare(self) -> None:
        """Compile what it needs, before any clock starts."""

    def run(self, problem: Problem, seed: int, control: Control, threads: Executor) -> Evidence: ...


def generator(seed: int, *purpose: int) -> np.random.Generator:
    """A stream that depends on the seed and on what it is for, and not on which thread uses it."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=purpose))
