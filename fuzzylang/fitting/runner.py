"""Running many tasks on all cores or on an executor, while the main thread stays free for progress and Ctrl-C."""

import math
import os
import signal
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import (
    FIRST_EXCEPTION,
    BrokenExecutor,
    CancelledError,
    Executor,
    Future,
    ThreadPoolExecutor,
    wait,
)
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import count
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import Any, Self, TypeVar

from threadpoolctl import ThreadpoolController

from fuzzylang.diagnostics import FuzzylangError, error, listing
from fuzzylang.diagnostics.settings import setting
from fuzzylang.fitting.checkpoints import Checkpoints
from fuzzylang.fitting.cluster import FEWEST_SHARED_ROWS, client_of
from fuzzylang.fitting.fit import Fit, Job
from fuzzylang.sampling.interface import Control

T = TypeVar("T")


class Processes:
    def __init__(self, workers: int) -> None:
        self._workers = workers
        self._lifeline = Pipe(duplex=False)  # Only we hold its writing end, which closes however we go.
        self._pool = self._new_pool()

    def _new_pool(self) -> Any:
        from loky import ProcessPoolExecutor  # Unlike the standard pool, it can kill its workers.

        return ProcessPoolExecutor(self._workers, initializer=_start_worker, initargs=(self._lifeline[0],))

    def submit(self, function: Callable[..., T], *arguments: Any) -> Future[T]:
        """Submit a call. A worker's death breaks the pool: every pending job fails, and the next gets a new pool."""
        from loky import BrokenProcessPool

        try:
            future: Future[T] = self._pool.submit(function, *arguments)
        except BrokenProcessPool:
            self._pool.shutdown(kill_workers=True)
            self._pool = self._new_pool()
            future = self._pool.submit(function, *arguments)
        return future

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown(kill_workers=True)
        for end in self._lifeline:
            end.close()


def _start_worker(lifeline: Connection) -> None:
    def end_with_parent() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv_bytes()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=end_with_parent, daemon=True).start()


Task = Callable[[Control, Executor], T]

_WORTH_PROCESSES = 12
_WAITING = "waiting"
_MOST_IN_HAND = 12  # Tasks that take turns on threads. Each holds its rows meanwhile.
_MOST_DEATHS = 3  # Of workers, with no task finished in between.


@dataclass(frozen=True)
class Progress:
    done: int
    total: int
    stages: tuple[tuple[str, str], ...]  # The name and the stage of each task in hand.
    figures: tuple[tuple[str, str], ...] = ()  # The name and the log evidence so far of each fit that has one.


@dataclass(frozen=True)
class Runner:
    """Runs tasks on threads, processes or an executor. Results do not depend on where, or on how many at once."""

    workers: int | None = None  # All cores.
    executor: Executor | None = None  # It gets each task whole, and is left open.
    watch: Callable[[Progress], None] = lambda _: None
    processes: Processes | None = None  # Our own, from `in_processes`.

    @property
    def capacity(self) -> int:
        """How many tasks can run at once. Among executors, only Dask's reports its own capacity."""
        client = client_of(self.executor)
        return sum(client.nthreads().values()) if client else self.workers or _cores()

    @contextmanager
    def in_processes(self) -> Iterator["Runner"]:
        """A runner that keeps its processes from one call to the next, for many short tasks that hold the GIL."""
        with ExitStack() as cleanup:
            is_settled = self.executor or self.capacity == 1
            yield self if is_settled else replace(self, processes=cleanup.enter_context(Processes(self.capacity)))

    def fits(self, jobs: Sequence[Job], checkpoints: Checkpoints | None = None) -> list[Fit]:
        done = {job: fit for job in jobs if checkpoints and (fit := checkpoints.restore(job))}
        left, client = [job for job in jobs if job not in done], client_of(self.executor)
        if client and len(left) < self.capacity and all(job.bound.rows >= FEWEST_SHARED_ROWS for job in left):
            self = replace(self, executor=None)  # The samplers run here, and only their passes on the cluster.
        workers = min(self.workers or _cores(), len(left))
        # Compiling holds the GIL too, so processes pay for their start-up when there are many models.
        many = len({job.bound.model for job in left}) >= _WORTH_PROCESSES
        apart = workers > 1 and not client and (many or any(job.sampler.holds_the_gil for job in left))

        def finished(k: int, fit: Fit) -> None:
            done[left[k]] = fit
            if checkpoints:
                checkpoints.keep(left[k], fit)

        with ExitStack() as cleanup:
            if not (apart or self.executor) and (self.workers or _cores()) > 1:
                from fuzzylang.sampling import machine_code  # It needs Numba.

                if not machine_code.is_prepared():
                    machine_code.elsewhere.append(cleanup.enter_context(Processes(1)).submit(machine_code.prepare))
            tasks = [(job.bound.model.name, partial(_fit, job, None if self.executor else client)) for job in left]
            self.each(tasks, finished, in_processes=apart)
        return [done[job] for job in jobs]

    def on_threads(self, work: Callable[..., T], *arguments: Iterable[Any]) -> Iterator[T]:
        """Map array work over this machine's cores. Results come in order."""
        with _blas().limit(limits=1), ThreadPoolExecutor(self.workers or _cores()) as threads:
            yield from threads.map(work, *arguments)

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
        """Pass `finished` each task's index and result. At the deadline, by `time.monotonic`, drop the rest."""
        controls = [Control() for _ in tasks]
        with ExitStack() as cleanup:
            start, is_ours = self._starter(len(tasks), in_processes, cleanup)
            waiting = {start(task, controls[k]): k for k, (_, task) in enumerate(tasks)}
            deaths = 0
            while waiting and time.monotonic() < deadline:
                done = wait(waiting, timeout=0.05, return_when=FIRST_EXCEPTION).done
                lost = is_ours and any(isinstance(future.exception(), BrokenExecutor) for future in done)
                for future in wait(waiting).done if lost else done:  # A death ends every job in hand.
                    if not (lost and future.exception()):
                        finished(waiting.pop(future), future.result())
                        deaths = 0
                if lost:
                    if (deaths := deaths + 1) == _MOST_DEATHS:
                        raise _keep_dying([tasks[k][0] for k in waiting.values()])
                    waiting = {start(tasks[k][1], controls[k]): k for k in waiting.values()}
                active = [k for future, k in waiting.items() if future.running() and controls[k].stage != _WAITING]
                stages = tuple((tasks[k][0], controls[k].stage) for k in active[: self.workers or _cores()])
                figures = tuple((name, c.figure) for (name, _), c in zip(tasks, controls, strict=True) if c.figure)
                self.watch(Progress(len(tasks) - len(waiting), len(tasks), stages, figures))

    def _starter(
        self, tasks: int, in_processes: bool, cleanup: ExitStack
    ) -> tuple[Callable[[Task[T], Control], Future[T]], bool]:
        """A function that starts a task, and whether it does so in processes of our own."""
        workers = self.workers or _cores()
        # BLAS's own threads would fight with ours, and could change the order of its sums.
        cleanup.enter_context(_blas().limit(limits=1))
        if executor := self.executor:

            def on_executor(task: Task[T], _: Control) -> Future[T]:
                future = executor.submit(_run_alone, task)
                cleanup.callback(future.cancel)
                return future

            return on_executor, False
        if in_processes or self.processes:
            processes = self.processes or cleanup.enter_context(Processes(min(workers, tasks)))
            return lambda task, _: processes.submit(_run_alone, task), True
        # A task's own thread mostly waits for the parts that it hands to the shared ones.
        takes_turns = workers < tasks <= _MOST_IN_HAND
        shared, own = ThreadPoolExecutor(workers), ThreadPoolExecutor(tasks if takes_turns else workers)
        cleanup.callback(shared.shutdown, wait=False)
        cleanup.callback(own.shutdown, wait=False, cancel_futures=True)
        turns = _Turns(workers)

        def on_thread(task: Task[T], control: Control) -> Future[T]:
            cleanup.callback(control.stop)
            return own.submit(turns.run, task, control, shared) if takes_turns else own.submit(task, control, shared)

        return on_thread, False


class _Turns:
    """Lets so many tasks run at once, in order. One that gives way goes behind all that are waiting."""

    def __init__(self, places: int) -> None:
        self._places, self._tickets, self._changed = places, count(), threading.Condition()

    def run(self, task: Task[T], control: Control, threads: Executor) -> T:
        def give_way() -> None:
            self._leave()
            self._enter(control)

        control.give_way = give_way
        self._enter(control)
        try:
            if control.stopped:
                raise CancelledError
            return task(control, threads)
        finally:
            self._leave()

    def _enter(self, control: Control) -> None:
        with self._changed:
            ticket, stage, control.stage = next(self._tickets), control.stage, _WAITING
            self._changed.wait_for(lambda: ticket < self._places)
            control.stage = stage

    def _leave(self) -> None:
        with self._changed:
            self._places += 1
            self._changed.notify_all()


def _keep_dying(names: Sequence[str]) -> FuzzylangError:
    message = f"worker processes keep dying, with {listing(dict.fromkeys(names), 'and', most=4)} still to do"
    remedy = f"they may be short of memory: close other programs, or add {setting('jobs', 1)}. Finished work is kept"
    return FuzzylangError(error(message, None, remedy))


def _fit(job: Job, client: Any, control: Control, threads: Executor) -> Fit:
    control.stage = "compiling"
    from fuzzylang.fitting.posterior import fitted  # Numba is slow to import, and `check` does without it.

    fit = fitted(job, control, threads, client)
    control.figure = f"{fit.log_evidence:,.2f}" if fit.has_estimate else "no estimate"
    return fit


@cache
def _blas() -> Any:
    return ThreadpoolController()


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _run_alone(task: Task[T]) -> T:
    with _blas().limit(limits=1), ThreadPoolExecutor(1) as thread:
        return task(Control(), thread)
