"""A Dask cluster: connecting to it, and sharing out the passes of one large fit among its workers."""

import logging
import re
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Executor
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache
from importlib.metadata import version
from typing import Any

import numpy as np

from fuzzylang.arrays import Array
from fuzzylang.diagnostics import FuzzylangError, error, listing
from fuzzylang.diagnostics.settings import require
from fuzzylang.model.parts import Model
from fuzzylang.sampling.interface import Data, Problem

FEWEST_SHARED_ROWS = 20_000  # A pass over fewer is quicker than a message.
_ROWS_A_TASK = 20_000_000  # About a tenth of a second, against Dask's few milliseconds.


def client_of(executor: Executor | None) -> Any:
    """The client behind Dask's executor, or None for any other."""
    return getattr(executor, "_client", None)


def shared_out(problem: Problem, model: Model, client: Any) -> Problem:
    """The problem, with its batches of points scored by the workers. Each is sent the rows once."""
    if (rows := problem.data[0].shape[1]) < FEWEST_SHARED_ROWS:
        return problem
    cores = sum(client.nthreads().values())

    @cache
    def sent() -> Any:
        return client.scatter([_Parcel(model, problem.data)], broadcast=True, hash=False)[0]

    def score(points: Array, tries: int = 3) -> Array:
        tasks = min(max(min(cores, 4 * len(points) * rows // _ROWS_A_TASK), 1), len(points))
        try:
            futures = client.map(_scored, np.array_split(points, tasks), parcel=sent(), pure=False)
            return np.concatenate(client.gather(futures))
        except CancelledError:
            # Dask drops idle copies of the rows, so the worker that died may have held the last.
            if tries == 1 or client.status != "running":
                raise
            sent.cache_clear()
            return score(points, tries - 1)

    return replace(problem, elsewhere=score)


class _Parcel:
    """Unlike a tuple, Dask passes this on whole."""

    def __init__(self, model: Model, data: Data) -> None:
        self.model, self.data = model, data


def _scored(points: Array, parcel: _Parcel) -> Array:
    from fuzzylang.compiler.problems import rebuilt  # Numba is slow to import.

    return rebuilt(parcel.model, parcel.data).at(points)


CONNECT_SECONDS = 5
WORKER_SECONDS = 15
_ADDRESS = re.compile(r"((tcp|tls|wss?)://)?([\w.-]+|\[[0-9a-fA-F:]+\]):[0-9]{1,5}")


@contextmanager
def connected(address: str, say: Callable[[str], None]) -> Iterator[tuple[Executor, Callable[[], None]]]:
    """Connect to a Dask cluster. Yields its executor, and a function to poll that raises if the cluster has gone."""
    distributed = require("distributed", "dask")
    logging.disable()  # Dask logs tracebacks of what is explained below, even as the command ends.
    remedy = "start one with dask scheduler, and give the address that it prints, such as tcp://10.0.0.5:8786"
    if not _ADDRESS.fullmatch(address) or int(address.rpartition(":")[2]) > 65535:
        raise FuzzylangError(error(f'"{address}" is not the address of a scheduler', None, remedy))
    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, RuntimeError):
        raise FuzzylangError(error(f"no Dask scheduler answers at {address}", None, remedy)) from None
    lost = FuzzylangError(error(f"the scheduler at {address} was lost", None, "start it again, and repeat the command"))
    checked = time.monotonic()

    def check() -> None:
        nonlocal checked
        if client.status != "running":
            raise lost
        if time.monotonic() > checked + 2:
            _require_workers(client, address, say)
            checked = time.monotonic()

    try:
        _require_workers(client, address, say)
        _require_our_version(client)
        yield client.get_executor(pure=False), check
    except distributed.KilledWorker:
        remedy = "look at their logs; they may be short of memory"
        raise FuzzylangError(error("several workers died while running the same job", None, remedy)) from None
    except (CancelledError, OSError):
        if client.status == "running":
            raise
        raise lost from None
    finally:
        with suppress(Exception):  # Nothing is at stake in saying goodbye.
            client.close(timeout=1)


def _require_workers(client: Any, address: str, say: Callable[[str], None]) -> None:
    if client.nthreads():
        return
    say("Waiting for a worker.")
    try:
        client.wait_for_workers(1, timeout=WORKER_SECONDS)
    except TimeoutError:
        remedy = f"start one on each machine with dask worker {address}"
        raise FuzzylangError(error(f"the scheduler at {address} has no workers", None, remedy)) from None


def _require_our_version(client: Any) -> None:
    found = client.run(version, "fuzzylang", on_error="return")
    ours = version("fuzzylang")
    if others := [name for name, theirs in found.items() if theirs != ours and not isinstance(theirs, OSError)]:
        message = f"fuzzylang {ours} is not what is installed on {listing(others, 'and', most=3)}"
        raise FuzzylangError(error(message, None, "install the same version wherever a worker runs"))
