"""The state that the stages of one sampler run share."""

from collections.abc import Callable, Iterable
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from fuzzylang.arrays import Array
from fuzzylang.sampling.interface import IMPOSSIBLE, Control, Problem, generator

T = TypeVar("T")
U = TypeVar("U")
BATCHES = 16  # Fixed, so that the result does not depend on the number of threads.


@dataclass
class SamplerContext:
    """A run's threads, its random streams and its count of likelihood calls."""

    seed: int
    control: Control
    threads: Executor
    calls: int = 0
    streams: int = 0

    def rng(self) -> np.random.Generator:
        self.streams += 1
        return generator(self.seed, self.streams)

    def map(self, task: Callable[[T, np.random.Generator], U], items: Iterable[T]) -> list[U]:
        """Run a task on each item in the thread pool, each with a random stream of its own."""
        items = list(items)
        return list(self.threads.map(task, items, [self.rng() for _ in items]))

    def evaluated(self, problem: Problem, points: Array) -> Array:
        """The log-likelihood at each point, wherever it is worked out. Once the run is stopped, it is IMPOSSIBLE."""
        self.calls += round(problem.share * len(points))
        if problem.elsewhere and not self.control.stopped:
            return np.maximum(problem.elsewhere(points), IMPOSSIBLE)
        parts = self.threads.map(lambda p: problem.at(p, lambda: self.control.stopped), np.array_split(points, BATCHES))
        return np.asarray(np.maximum(np.concatenate(list(parts)), IMPOSSIBLE))
