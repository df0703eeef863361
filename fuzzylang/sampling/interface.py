"""What a sampler is given and what it returns."""

import math
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Executor
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Literal, Protocol

import numpy as np

from fuzzylang.arrays import Array, Values

Status = Literal["ok", "unreliable", "unfinished"]
# Columns by rows, and then a vector of whatever else a likelihood needs. It may write to the vector.
Data = tuple[Array, Array]
LogDensity = Callable[[Array, Data], float]

# A log-likelihood at or below this means zero. It may still slope towards where the likelihood is not.
IMPOSSIBLE = -1e200
# In a log-likelihood larger than this, rounding swamps the differences that a sampler works with.
UNRESOLVED = 1e11


@dataclass(frozen=True)
class Problem:
    """A likelihood to be averaged over a standard normal prior. Unlike the unit cube, that keeps both tails."""

    log_density: LogDensity  # A Numba function of a point and `data`. It never returns NaN.
    dimensions: int
    data: Data = field(default_factory=lambda: (np.empty((0, 0)), np.empty(0)))
    # Coordinates of which all that matters is whether they lie above a threshold, with that threshold.
    switches: Mapping[int, float] = field(default_factory=dict)
    starts: tuple[Array, ...] = ()  # Points near which there may be a mode.
    # How many of the last coordinates hardly matter. Given a point without them, `log_density` takes them as 0.
    auxiliary: int = 0
    samples: tuple["Problem", ...] = ()  # For a large table, the same problem on growing samples of its rows.
    share: float = 1.0  # Of the table's rows that this one reads.
    elsewhere: Callable[[Array], Array] | None = None  # Does what `at` does, on other machines.

    def own_data(self) -> Data:
        """The data with a private copy of its writable vector, for one thread."""
        return self.data[0], self.data[1].copy()

    def at(self, points: Array, is_stopped: Callable[[], bool] = lambda: False) -> Array:
        """The log-likelihood at each point."""
        data, points = self.own_data(), np.array(points, order="C")
        return np.array([IMPOSSIBLE if is_stopped() else self.log_density(point, data) for point in points])


@dataclass(frozen=True)
class Samples:
    points: Array
    log_likelihoods: Array
    weights: Array  # They sum to 1.


@dataclass(frozen=True)
class NestedRun:
    """The points of a nested sampling run, in order of rising likelihood."""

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


@dataclass
class Control:
    """How other threads watch a run and stop it. Compiled loops read `signal` as they go."""

    signal: Array = field(default_factory=lambda: np.zeros(1))
    stage: str = "sampling"
    figure: str = ""  # The log evidence so far, to be shown.
    give_way: Callable[[], None] = lambda: None  # Waits while other runs get their first figures.
    deadline: float = math.inf  # By `time.monotonic`.

    def report(self, log_evidence: float, error: float) -> None:
        """Show a rough figure. After the first, the clock stands while other runs have their turn."""
        is_first, digits = not self.figure, 0 if error > 1 else 1
        self.figure = f"about {log_evidence:,.{digits}f}"
        if is_first:
            left, self.deadline = self.deadline - time.monotonic(), math.inf
            self.give_way()
            self.deadline = time.monotonic() + left

    def stop(self) -> None:
        self.signal[0] = 1.0

    @property
    def stopped(self) -> bool:
        return bool(self.signal[0])

    @contextmanager
    def stopping_after(self, seconds: float) -> Iterator[None]:
        self.deadline, done = time.monotonic() + seconds, threading.Event()

        def watch() -> None:
            while not done.wait(min(self.deadline - time.monotonic(), 0.1)):
                if time.monotonic() >= self.deadline:
                    return self.stop()

        threading.Thread(target=watch, daemon=True).start()
        try:
            yield
        finally:
            done.set()


class Sampler(Protocol):
    @property
    def holds_the_gil(self) -> bool:
        """Whether runs need a process each to use several cores."""

    @property
    def samples_every_parameter(self) -> bool:
        """Whether the sampler must be given the problem as stated, with nothing integrated out."""

    def prepare(self) -> None:
        """Compile the sampler's code, before any clock starts."""

    def run(self, problem: Problem, seed: int, control: Control, threads: Executor) -> Evidence: ...


def generator(seed: int, *purpose: int) -> np.random.Generator:
    """A random stream that depends on the seed and on its purpose, and not on which thread uses it."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=purpose))
