"""The state that the stages of one sampler run share."""

from collections.abc import Callable, Iterable
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from fuzzylang.sampling.interface import Control, generator

T = TypeVar("T")
U = TypeVar("U")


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
