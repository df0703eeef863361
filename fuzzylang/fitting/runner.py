"""Running many fits on all cores, while the main thread stays free for progress and Ctrl-C."""

import os
import signal
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack
from dataclasses import dataclass

from threadpoolctl import threadpool_limits

from fuzzylang.fitting.fit import Fit, Job, run
from fuzzylang.sampling.interface import Control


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
        workers = self.workers or _cores()
        controls = [Control() for _ in jobs]
        with ExitStack() as cleanup:
            # BLAS's own threads would fight with ours, and could change the order of its sums.
            cleanup.enter_context(threadpool_limits(1))
            if min(workers, len(jobs)) > 1 and any(job.sampler.holds_the_gil for job in jobs):
                from loky import ProcessPoolExecutor  # Unlike the standard pool, it can kill its workers.

                processes = ProcessPoolExecutor(min(workers, len(jobs)), initializer=_ignore_interrupts)
                cleanup.callback(processes.shutdown, kill_workers=True)
                futures = [processes.submit(_run_alone, job) for job in jobs]
            else:
                # A fit's own thread mostly waits for the tasks that it hands to the shared ones.
                shared, own = ThreadPoolExecutor(workers), ThreadPoolExecutor(workers)
                cleanup.callback(shared.shutdown, wait=False)
                cleanup.callback(own.shutdown, wait=False, cancel_futures=True)
                for control in controls:
                    cleanup.callback(control.stop)
                futures = [own.submit(run, job, control, shared) for job, control in zip(jobs, controls, strict=True)]
            return self._results(jobs, controls, futures)

    def _results(self, jobs: Sequence[Job], controls: Sequence[Control], futures: Sequence[Future[Fit]]) -> list[Fit]:
        while True:
            done, waiting = wait(futures, timeout=0.1, return_when=FIRST_EXCEPTION)
            for future in done:
                future.result()
            active = [k for k, future in enumerate(futures) if future.running()][: self.workers or _cores()]
            stages = tuple((jobs[k].case.model.name, controls[k].stage) for k in active)
            self.watch(Progress(len(done), len(jobs), stages))
            if not waiting:
                return [future.result() for future in futures]


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _ignore_interrupts() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def _run_alone(job: Job) -> Fit:
    with threadpool_limits(1), ThreadPoolExecutor(1) as thread:
        return run(job, Control(), thread)
