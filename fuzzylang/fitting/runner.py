"""Running many fits on all cores, while the main thread stays free for progress and Ctrl-C."""

import os
import signal
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, Executor, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from threadpoolctl import threadpool_limits

from fuzzylang.fitting.fit import Fit, Job, run
from fuzzylang.sampling.interface import Control

T = TypeVar("T")
Task = Callable[[Control, Executor], T]

_WORTH_PROCESSES = 12


@dataclass(frozen=True)
class Progress:
    done: int
    total: int
    stages: tuple[tuple[str, str], ...]  # The name and the stage of each model in hand.


@dataclass(frozen=True)
class Runner:
    workers: int | None = None  # All cores.
    watch: Callable[[Progress], None] = lambda _: None

    def fits(self, jobs: Sequence[Job]) -> list[Fit]:
        """In the order of the jobs. The results do not depend on the number of workers."""
        workers = min(self.workers or _cores(), len(jobs))
        # Compiling holds the GIL too, so processes pay for their start-up when there are many models.
        many = len({job.case.model for job in jobs}) >= _WORTH_PROCESSES
        apart = workers > 1 and (many or any(job.sampler.holds_the_gil for job in jobs))
        return self.run([(job.case.model.name, partial(run, job)) for job in jobs], apart)

    def run(self, tasks: Sequence[tuple[str, Task[T]]], in_processes: bool = False) -> list[T]:
        """The results of named tasks, in their order."""
        workers = self.workers or _cores()
        controls = [Control() for _ in tasks]
        with ExitStack() as cleanup:
            # BLAS's own threads would fight with ours, and could change the order of its sums.
            cleanup.enter_context(threadpool_limits(1))
            if in_processes:
                from loky import ProcessPoolExecutor  # Unlike the standard pool, it can kill its workers.

                processes = ProcessPoolExecutor(min(workers, len(tasks)), initializer=_ignore_interrupts)
                cleanup.callback(processes.shutdown, kill_workers=True)
                futures = [processes.submit(_run_alone, task) for _, task in tasks]
            else:
                # A fit's own thread mostly waits for the parts that it hands to the shared ones.
                shared, own = ThreadPoolExecutor(workers), ThreadPoolExecutor(workers)
                cleanup.callback(shared.shutdown, wait=False)
                cleanup.callback(own.shutdown, wait=False, cancel_futures=True)
                for control in controls:
                    cleanup.callback(control.stop)
                futures = [
                    own.submit(task, control, shared) for (_, task), control in zip(tasks, controls, strict=True)
                ]
            return self._results([name for name, _ in tasks], controls, futures)

    def _results(self, names: Sequence[str], controls: Sequence[Control], futures: Sequence[Future[T]]) -> list[T]:
        while True:
            done, waiting = wait(futures, timeout=0.1, return_when=FIRST_EXCEPTION)
            for future in done:
                future.result()
            active = [k for k, future in enumerate(futures) if future.running()][: self.workers or _cores()]
            self.watch(Progress(len(done), len(futures), tuple((names[k], controls[k].stage) for k in active)))
            if not waiting:
                return [future.result() for future in futures]


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _ignore_interrupts() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def _run_alone(task: Task[T]) -> T:
    with threadpool_limits(1), ThreadPoolExecutor(1) as thread:
        return task(Control(), thread)
