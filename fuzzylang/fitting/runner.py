"""Running many tasks on all cores or on an executor, while the main thread stays free for progress and Ctrl-C."""

import math
import os
import signal
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, Executor, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

from fuzzylang.fitting.fit import Fit, Job
from fuzzylang.sampling.interface import Control

T = TypeVar("T")
Task = Callable[[Control, Executor], T]

_WORTH_PROCESSES = 12


@dataclass(frozen=True)
class Progress:
    done: int
    total: int
    stages: tuple[tuple[str, str], ...]  # The name and the stage of each task in hand.


@dataclass(frozen=True)
class Runner:
    """Results do not depend on where tasks run, or on how many run at once."""

    workers: int | None = None  # All cores.
    executor: Executor | None = None  # It gets each task whole, and is left open.
    watch: Callable[[Progress], None] = lambda _: None
    processes: Executor | None = None  # Our own, from `in_processes`.

    @property
    def capacity(self) -> int:
        """How many tasks can run at once. Of an executor, only Dask's says."""
        client = getattr(self.executor, "_client", None)
        return sum(client.nthreads().values()) if client else self.workers or _cores()

    @contextmanager
    def in_processes(self) -> Iterator["Runner"]:
        """A runner that keeps its processes from one call to the next, for many short tasks that hold the GIL."""
        with ExitStack() as cleanup:
            is_settled = self.executor or self.capacity == 1
            yield self if is_settled else replace(self, processes=_processes(self.capacity, cleanup))

    def fits(self, jobs: Sequence[Job]) -> list[Fit]:
        workers = min(self.workers or _cores(), len(jobs))
        # Compiling holds the GIL too, so processes pay for their start-up when there are many models.
        many = len({job.case.model for job in jobs}) >= _WORTH_PROCESSES
        apart = workers > 1 and (many or any(job.sampler.holds_the_gil for job in jobs))
        with ExitStack() as cleanup:
            if not (apart or self.executor) and (self.workers or _cores()) > 1:
                from fuzzylang.sampling.machine_code import compiling_elsewhere  # It needs Numba.

                cleanup.enter_context(compiling_elsewhere())
            return self.run([(job.case.model.name, partial(_fit, job)) for job in jobs], apart)

    def run(self, tasks: Sequence[tuple[str, Task[T]]], in_processes: bool = False) -> list[T]:
        """The results of named tasks, in their order."""
        results: dict[int, T] = {}
        self.each(tasks, results.__setitem__, in_processes=in_processes)
        return [results[k] for k in range(len(tasks))]

    def each(
        self,
        tasks: Sequence[tuple[str, Task[T]]],
        finished: Callable[[int, T], None],
        deadline: float = math.inf,
        in_processes: bool = False,
    ) -> None:
        """Hand on each task's place and result as it comes. At the deadline, by `time.monotonic`, drop the rest."""
        controls = [Control() for _ in tasks]
        with ExitStack() as cleanup:
            futures = self._started([task for _, task in tasks], controls, in_processes, cleanup)
            waiting = {future: k for k, future in enumerate(futures)}
            while waiting and time.monotonic() < deadline:
                for future in wait(waiting, timeout=0.05, return_when=FIRST_EXCEPTION).done:
                    finished(waiting.pop(future), future.result())
                active = [k for future, k in waiting.items() if future.running()][: self.workers or _cores()]
                stages = tuple((tasks[k][0], controls[k].stage) for k in active)
                self.watch(Progress(len(tasks) - len(waiting), len(tasks), stages))

    def _started(
        self, tasks: Sequence[Task[T]], controls: Sequence[Control], in_processes: bool, cleanup: ExitStack
    ) -> list[Future[T]]:
        workers, futures = self.workers or _cores(), list[Future[T]]()
        # BLAS's own threads would fight with ours, and could change the order of its sums.
        cleanup.enter_context(_blas().limit(limits=1))
        if self.executor:
            for task in tasks:
                futures.append(self.executor.submit(_run_alone, task))
                cleanup.callback(futures[-1].cancel)
            return futures
        if in_processes or self.processes:
            processes = self.processes or _processes(min(workers, len(tasks)), cleanup)
            return [processes.submit(_run_alone, task) for task in tasks]
        # A task's own thread mostly waits for the parts that it hands to the shared ones.
        shared, own = ThreadPoolExecutor(workers), ThreadPoolExecutor(workers)
        cleanup.callback(shared.shutdown, wait=False)
        cleanup.callback(own.shutdown, wait=False, cancel_futures=True)
        for control in controls:
            cleanup.callback(control.stop)
        return [own.submit(task, control, shared) for task, control in zip(tasks, controls, strict=True)]


def _processes(workers: int, cleanup: ExitStack) -> Executor:
    from loky import ProcessPoolExecutor  # Unlike the standard pool, it can kill its workers.

    processes: Executor = ProcessPoolExecutor(workers, initializer=_ignore_interrupts)
    cleanup.callback(partial(processes.shutdown, kill_workers=True))  # type: ignore[call-arg]
    return processes


def _fit(job: Job, control: Control, threads: Executor) -> Fit:
    control.stage = "compiling"
    from fuzzylang.fitting.posterior import fitted  # Numba is slow to import, and `check` does without it.

    return fitted(job, control, threads)


@cache
def _blas() -> Any:
    return ThreadpoolController()


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _ignore_interrupts() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def _run_alone(task: Task[T]) -> T:
    with _blas().limit(limits=1), ThreadPoolExecutor(1) as thread:
        return task(Control(), thread)
