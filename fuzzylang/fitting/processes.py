"""Worker processes that are replaced when one dies, and that end when their parent does."""

import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import Any, Self, TypeVar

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
        """A worker's death breaks the whole pool: every job in hand fails, and the next gets a new pool."""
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
